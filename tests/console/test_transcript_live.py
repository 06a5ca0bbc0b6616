"""The turn pane beside the real engine."""

import threading
from contextlib import asynccontextmanager

import pytest

from engine.runs.options import Options
from store.records import Phase
from tests.support.console import console, screen_text, sees
from tests.support.vendor import call, http_error, say
from tests.support.world import fix, submit, until


@pytest.fixture
def gate():
    gate = threading.Event()
    yield gate
    gate.set()


def replies(*said):
    waiting = list(said)
    return lambda seen: waiting.pop(0)


@asynccontextmanager
async def running(world, pipeline="bare"):
    async with console(world, (160, 48)) as (app, pilot):
        await app.crew.start("Fix add.", Options(pipeline=pipeline))
        await pilot.press("2", "z")
        yield app, pilot


def drawn(pane):
    return ["".join(text for text, _ in line) for line in pane.lines]


async def test_a_turn_streams_takes_a_note_and_reads_the_same_after_a_restart(world, gate):
    first = say("The **sign** is wrong.", fix(), thinking="Minus.\nIt should be plus.", gate=gate)
    world.vendor.script = replies(first, say("", submit("Fixed the sign.")))
    async with running(world) as (app, pilot):
        pane = app.main.turn
        screen = await sees(app, "The sign is wrong.▌", "▸ Reasoning  Minus.", "execute 1/24")
        assert "should be plus" not in screen
        pane.show("")
        await sees(app, "Press b to give")
        pane.show("t1")
        await sees(app, "The sign is wrong.▌")
        await app.crew.steer("ben", "keep the name")
        await sees(app, "You: keep the name", "queued")
        gate.set()
        await sees(app, "read in round 2", "-    return a - b", "+    return a + b", "Done · delivered")
        await until(lambda: pane._timer is None and not pane._drawing)
        live = drawn(pane)
        assert pane.following
    async with console(world, (160, 48)) as (app, pilot):
        app.show_turn("t1", "t1.e1.1")
        await sees(app, "It should be plus.")
        await pilot.press("z", "enter")
        await until(lambda: drawn(app.main.turn) == live)
        await pilot.press("i")
        await sees(app, "System prompt", "Your turn", "Task, before round 1", "Note, before round 2")
        await pilot.press("k", "c")
        assert app.clipboard == (await app.crew.store.get(Phase, "t1.e1")).system


async def test_a_running_command_and_a_running_verify_show_their_last_lines(world):
    command = call(
        "run_shell", command="touch hold; seq -f '[b]row %g' 9; while [ -e hold ]; do sleep 0.02; done"
    )
    world.vendor.script = replies(say(command, fix(), submit()))
    async with console(world, (160, 48)) as (app, _):
        verify = "grep -q 'a + b' calc.py && seq -f 'case %g' 2 && sleep 60"
        await app.crew.start("Fix add.", Options(pipeline="bare", verify=verify))
        assert "row 4" not in await sees(app, "│ [b]row 5", "│ [b]row 9")
        next(world.state.rglob("hold")).unlink()
        assert "row 9" not in await sees(app, "── verify", "│ case 2")


async def test_a_retry_counts_down_and_a_note_never_read_expires(world):
    world.vendor.script = lambda seen: http_error(429, retry_after=50, message="slow down")
    async with running(world) as (app, _):
        await sees(app, "↻", "slow down", "retry in 4")
        await app.crew.steer("ben", "hurry")
        await app.crew.cancel("1")
        assert "retry in" not in await sees(app, "expired unread", "Cancelled")


async def test_workers_sit_under_the_round_that_made_them(world, gate):
    tasks = [
        {"id": name, "prompt": f"Look {name}.", "system_prompt": "You look."} for name in ("left", "right")
    ]

    def script(seen):
        if "submit_result" in seen.tools:
            return say("Looking closely.", call("submit_result", result="Nothing there."), gate=gate)
        return (
            say("Splitting up.", call("delegate", tasks=tasks)) if seen.round == 1 else say(fix(), submit())
        )

    world.vendor.script = script
    async with running(world) as (app, pilot):
        await sees(
            app, "delegate  2 workers", "worker left  Looking closely.", "worker right  Looking closely."
        )
        gate.set()
        screen = await sees(app, "✓ worker left  Nothing there.", "Done ·")
        assert screen.index("Splitting up.") < screen.index("worker right") < screen.index("write_file")
        await pilot.press("home", "j", "j", "j", "enter")
        await sees(app, "┊   1  Looking closely.")


async def test_correctives_the_judge_and_the_reviewer_are_all_told(world):
    stages = {"checked": {"stages": [{"kind": "build", "review": True}]}}
    world.org(pipelines=stages, turn_engine={"max_tool_rounds": 2})
    world.vendor.script = replies(
        say("I am done."),
        say(fix()),
        say("EXTEND 2: it is nearly there."),
        say(submit()),
        say(call("submit_review", decision="self_iterate", notes="Add a docstring.")),
        *[say("Half a", stop="max_tokens")] * 5,
    )
    async with running(world, "checked") as (app, _):
        screen = await sees(app, "▸ Corrective", "judge  EXTEND 2", "▸ More rounds", "Failed · max_tokens")
        assert "Add a docstring." in screen and "The reviewer sent the work back" in screen
        assert "execute, iteration 2" in screen and "did not finish (max_tokens)" in screen
        assert "The engine sent" not in screen


async def test_a_call_shows_that_it_waits_for_approval_and_then_that_it_was_denied(world):
    world.org(approvals={"shell": "ask"})
    world.vendor.script = replies(say(call("run_shell", command="ls")), say(fix(), submit()))
    async with running(world) as (app, pilot):
        await sees(app, "◆ run_shell  ls")
        await app.crew.answer("a1", yes=False)
        await sees(app, "■ run_shell  ls", "denied", "Done ·")
        await pilot.press("f")
        await until(lambda: app.main.turn.cursor == "t1.e1.1.1")


async def test_markup_and_escapes_from_a_model_or_tool_stay_text(world):
    odd = "[/src/x] list[int] range [b + more <b>List<T></b> \x1b[2J\x1b]0;t\x07\x9b \u202e &#x202e;"
    shown = "[/src/x] list[int] range [b + more <b>List<T></b> ␛[2J␛]0;t␇\\u009b \\u202e &#x202e;"
    world.org(roles=[{"name": "[/Ben] [b]", "handle": "ben"}])
    first = say(
        odd, call("write_file", path="odd.txt", content=odd), call("read_file", path=odd), thinking=odd
    )
    world.vendor.script = replies(first, say(submit(odd)))
    async with running(world) as (app, pilot):
        await sees(app, "Done ·", "Turn · [/Ben] [b]")
        pane = app.main.turn
        assert sum(shown in line for line in drawn(pane)) >= 3
        pane.folds |= {block.key: True for block in pane.blocks}
        pane.redraw()
        await until(lambda: any("result ·" in line for line in drawn(pane)))
        assert not set("".join(drawn(pane))) & set("\x1b\x07\x9b\u202e")
        await pilot.press("/", *"[/src")
        await sees(app, "[/src/x] list[int]", "␛[2J")
        assert "\x1b" not in screen_text(app)


async def test_a_long_live_turn_holds_a_bounded_window_and_leaves_a_reader_in_place(world, gate, monkeypatch):
    monkeypatch.setattr("crewlet_tui.console.transcript.transcript.WINDOW", 40)
    world.org(turn_engine={"max_tool_rounds": 90, "execute_max_tool_rounds_ceiling": 90})

    def script(seen):
        step = say(
            f"Step {seen.round}.",
            call("glob", pattern=f"{seen.round}*"),
            gate=gate if seen.round == 45 else None,
        )
        return step if seen.round < 80 else say(fix(), submit())

    world.vendor.script = script
    async with running(world) as (app, pilot):
        pane = app.main.turn
        await sees(app, "Step 45.")
        await pilot.press("k", "k")
        top = pane.in_sight[0].key
        gate.set()
        await sees(app, "· done ·")
        assert (pane.following, pane.in_sight[0].key) == (False, top)
        assert len(pane.transcript.rounds) <= 40
        await pilot.press("end")
        await sees(app, "Step 79.", "80 rounds")
        assert pane.following and len(pane.transcript.rounds) <= 40
