"""Briefing, steering, pausing and browsing from the main screen."""

import threading
from decimal import Decimal

import pytest
from textual import events

from engine.runs.options import Options
from store.money import nanos
from store.records import Artifact, Note, Run, Turn
from tests.support import history
from tests.support.console import build, console, notices, screen_text, sees, type_ahead
from tests.support.vendor import call, say
from tests.support.world import VERIFY, agreeable, fix, submit, until

BARE = Options(pipeline="bare")
PAIR = [{"name": name, "handle": name.lower(), "plays": ["builder"]} for name in ("Ben", "Fay")]


@pytest.fixture
def gate():
    gate = threading.Event()
    yield gate
    gate.set()


def held(gate, text="Reading the model."):
    """The first round streams and then waits at the gate."""
    return lambda seen: say(text, fix(), gate=gate) if seen.round == 1 else say("", submit("Fixed."))


async def test_keys_typed_before_the_engine_is_open_start_the_run(world):
    world.vendor.script = agreeable
    app = build(world, options=BARE)
    async with app.run_test(size=(80, 24)):
        assert not app.ready.is_set()
        type_ahead(app, "b", *"Fix xy, qp.", "enter")
        await sees(app, "#1 Fix xy, qp.", "Run #1 is done.", "d shows its diff")


async def test_the_terms_of_a_brief_can_be_changed_and_are_remembered(world):
    world.vendor.script = agreeable
    async with console(world) as (app, pilot):
        type_ahead(app, "b", *"Fix @cal")
        await sees(app, "▸ @calc.py", " change  chosen from the brief", "build\u00a0ben › review")
        await pilot.press("tab", "tab", "left", "left")
        await sees(app, "solo  One builder")
        await pilot.press(*"jjjj", "enter", *"no", "enter")
        await sees(app, "'no' is not an amount")
        await pilot.press("ctrl+u", "2", "enter", "down", "enter")
        app.post_message(events.Paste(VERIFY))
        await pilot.press("enter", "ctrl+s")
        await sees(app, "✓ verified")
        [run] = await app.crew.store.find(Run)
        assert (run.brief, run.pipeline, run.limit, run.verify) == ("Fix @calc.py", "solo", nanos(2), VERIFY)
        await pilot.press("b", "up", "tab", "left", "left")
        await sees(app, VERIFY, "The last solo run cost $0.0", "│  Fix @calc.py")


async def test_a_refused_brief_is_still_a_draft(world):
    async with console(world, options=Options(pipeline="nosuch")) as (app, pilot):
        type_ahead(app, "b", *"One", "ctrl+j", *"two", "enter")
        await until(lambda: any("no pipeline called 'nosuch'" in notice for notice in notices(app)))
        await pilot.press("b")
        assert app.focused.text == "One\ntwo"


async def test_a_paste_while_text_streams_is_one_draft_and_steers_once_sent(world, gate):
    world.vendor.script = held(gate)
    async with console(world, brief="Fix add.", options=BARE) as (app, pilot):
        await sees(app, "Reading the model.")
        type_ahead(app, "s")
        app.post_message(events.Paste("列の順序\rkeep [b]it[/b]\r\n三行目"))
        await sees(app, "Steer Ben Okafor", "三行目")
        await pilot.press("escape")
        assert not await app.crew.store.find(Note)
        await pilot.press("s", "enter")
        [note] = await until(lambda: app.crew.store.find(Note))
        assert note.text == "列の順序\nkeep [b]it[/b]\n三行目"
        gate.set()
        await sees(app, "Run #1 is done.")
        assert note.text in world.vendor.requests[-1].text


async def test_a_note_for_a_turn_that_ended_meanwhile_is_kept(world, gate):
    world.vendor.script = held(gate)
    async with console(world, brief="Fix add.", options=BARE) as (app, pilot):
        await sees(app, "Reading the model.")
        type_ahead(app, "s", *"Too late")
        await sees(app, "Too late")
        gate.set()
        await sees(app, "Run #1 is done.")
        await pilot.press("enter")
        await until(lambda: any("Your text is kept" in notice for notice in notices(app)))
        assert app.main.drafts.texts["steer"] == "Too late"


async def test_a_run_pauses_resumes_and_is_cancelled_only_on_a_yes(world, gate):
    world.vendor.script = held(gate)
    async with console(world, brief="Fix add.", options=BARE) as (app, pilot):
        await sees(app, "Reading the model.")
        await pilot.press("p")
        await sees(app, "pausing")
        await pilot.press("p")
        await sees(app, "Run #1 is paused. p resumes it.")
        await pilot.press("p")
        await sees(app, "1 seat busy")
        await pilot.press("x", "n")
        assert app.crew.runs.active
        await pilot.press("x", "y")
        await sees(app, "Run #1 is cancelled.")


async def test_quitting_pauses_the_run_and_the_next_start_offers_it(world, gate):
    world.vendor.script = held(gate)
    async with console(world, brief="Fix add.", options=BARE) as (app, pilot):
        await sees(app, "Reading the model.")
        await pilot.press("q")
    assert [(run.status, run.paused_for) for run in await world.find(Run)] == [("paused", "quit")]
    gate.set()
    async with console(world) as (app, pilot):
        await sees(app, "#1 Fix add.", "Run #1 is paused")
        await pilot.press("a", "y")
        await sees(app, "Run #1 is done.")


async def test_after_a_restart_the_last_run_is_on_view_and_its_turns_can_be_stepped(world):
    world.vendor.script = lambda seen: say("", submit(artifact=f"Artifact {len(world.vendor.requests)}."))
    await world.run("Why?", pipeline="quick-answer")
    async with console(world) as (app, pilot):
        await sees(app, "#1 Why?", "intake ✓  research ✓  report ✓", "Artifact 3.")
        for key, number in ("[", 2), ("[", 1), ("]", 2):
            await pilot.press(key)
            await sees(app, f"Artifact {number}.")


async def test_the_view_stays_with_the_first_builder_until_another_is_picked(world, gate):
    pipelines = {"bare": {"stages": [{"kind": "build", "mode": "parallel", "review": False}]}}
    world.org(roles=PAIR, pipelines=pipelines)
    world.vendor.script = held(gate)
    async with console(world, brief="Fix add.", options=BARE) as (app, pilot):
        await until(lambda: len(app.scene.lines) == 2 and app.seat)
        assert app.seat == "ben"
        spot = app.main.floor._drawing.plan.desks["fay"]
        await pilot.click(app.main.floor, (spot.x + 3, spot.y + 2))
        await sees(app, "Turn · Fay", "F follow")
        await pilot.press("F")
        assert "F follow" not in screen_text(app)


async def test_the_plan_is_edited_before_the_run_goes_on(world, monkeypatch):
    monkeypatch.setenv("VISUAL", "sh -c 'echo Only touch calc. > \"$0\"'")
    world.vendor.script = agreeable
    async with console(world, brief="Fix.", options=Options(pipeline="code-change", until="plan")) as (
        app,
        pilot,
    ):
        await sees(app, "Stopped after plan")
        await pilot.press("a", "e")
        await until(lambda: app.crew.store.find(Artifact, "edited"))
        await sees(app, "y resume")
        await pilot.press("y")
        await until(lambda: "Only touch calc." in world.vendor.requests[-1].text)


async def test_a_run_stopped_by_its_limit_resumes_only_with_a_higher_one(world):
    world.vendor.script = agreeable
    options = Options(pipeline="bare", budget=Decimal("0.01"))
    async with console(world, brief="Fix add.", options=options) as (app, pilot):
        await sees(app, "The run limit has no room")
        await pilot.press("p")
        await sees(app, "New limit for run #1")
        await pilot.press(*"0.01", "enter")
        await sees(app, "Give a higher one.")
        await pilot.press("ctrl+u", "3", "enter")
        await sees(app, "Run #1 is done.", "/ $3.00")


async def test_a_message_goes_to_the_seat_named_first_and_waits_while_it_is_paused(world):
    world.org(roles=PAIR)
    world.vendor.script = lambda seen: (
        say("", call("submit_review", decision="done"))
        if "submit_review" in seen.tools
        else say("", submit(artifact="Nothing is stuck."))
    )
    async with console(world) as (app, pilot):
        await pilot.press("down", "down", "P")
        await sees(app, "■ Fay")
        await pilot.press("up")
        type_ahead(app, "m", *"@fay Stuck?", "enter")
        await sees(app, "1 queued")
        await pilot.press("P")
        await sees(app, "Turn · Fay", "Nothing is stuck.")


async def test_a_run_stopped_by_the_days_limit_is_not_asked_for_a_higher_limit_of_its_own(world):
    world.org(budget={"day_usd": 0.01})
    world.vendor.script = agreeable
    async with console(world, brief="Fix add.", options=BARE) as (app, _):
        await sees(app, "The day limit has no room")
        world.org(budget={"day_usd": 100})
        await sees(app, "/ $100.00")
        type_ahead(app, "p")
        await sees(app, "Run #1 is done.")


async def test_the_operator_picks_the_builders(world):
    world.org(roles=[*PAIR, {"name": "Cy", "handle": "cy"}])
    world.vendor.script = agreeable
    async with console(world, options=BARE) as (app, _):
        type_ahead(app, "b", *"Fix add.")
        await sees(app, "build\u00a0ben")
        type_ahead(app, "tab", "down", "enter")
        await sees(app, "[✓] Ben", "[ ] Fay")
        type_ahead(app, "space", "down", "space", "down", "space", "enter")
        await sees(app, "build\u00a0fay,cy")
        type_ahead(app, "ctrl+s")
        await sees(app, "Run #1 is done.")
        assert {turn.seat for turn in await app.crew.store.find(Turn)} == {"fay", "cy"}


async def test_a_run_that_changed_nothing_is_never_called_applied(world):
    same = {"base": "a", "head": "a", "applied": "a"}
    await history.save(world, history.run(1, **same), history.run(2, **same | {"base": "b"}))
    async with console(world) as (app, _):
        await sees(app, "Run #2 is applied.")
        app.show_run("1")
        await sees(app, "Run #1 is done. b starts another.")


async def test_a_message_to_a_seat_leaves_the_run_on_view(world):
    world.org(roles=PAIR)
    world.vendor.script = agreeable
    await world.run("First.", builders=("fay",))
    await world.run("Second.")
    async with console(world) as (app, _):
        await app.crew.pause_seat("fay")
        await sees(app, "#2 Second.")
        type_ahead(app, "m", *"@fay Stuck?", "enter")
        await sees(app, "1 queued", "No turn to show.", "#2 Second.")
