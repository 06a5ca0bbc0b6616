"""The queue of things that need the operator."""

import pytest
from textual import events

from engine.core.events import Notice
from engine.core.needs import Ask
from engine.runs.options import Options
from store.money import nanos
from store.records import Approval, Run, Turn
from tests.office.rig import ROLES, answer, mails, seats, steps
from tests.support.console import console, notices, screen_text, sees, type_ahead
from tests.support.vendor import call, say
from tests.support.world import agreeable, fix, submit, until

BARE = Options(pipeline="bare")


async def ask(app, subject, kind="shell", seat="ben"):
    request = await app.crew.needs.draft(subject[:20], Ask(kind, subject), seat=seat)
    await app.crew.store.save(request)
    return request.id


async def statuses(app):
    return [request.status for request in await app.crew.store.find(Approval)]


async def test_the_soft_gate_is_answered_together_with_a_new_limit(world):
    world.org(budget={"soft_usd": 0.0001})
    world.vendor.script = agreeable
    async with console(world, (80, 24), "Fix add.", BARE) as (app, pilot):
        await sees(app, "The run asks to spend more", "needs you: spend")
        await pilot.press("a", "+", "9", "enter")
        await sees(app, "Run #1 is done.")
        assert (await app.crew.store.last(Run)).limit == nanos(9)


async def test_a_refusal_with_its_note_and_a_typed_answer_reach_the_model(world):
    world.org(approvals={"shell": "ask"})
    world.vendor.play(
        say("", call("run_shell", command="echo one")),
        say("", call("ask_operator", question="Which sign?")),
        say("", fix()),
        say("", submit()),
    )
    async with console(world, brief="Fix add.", options=BARE) as (app, _):
        await sees(app, "Ben Okafor asks to run a command")
        type_ahead(app, "a", "n", *"Not yet", "enter")
        await sees(app, "Ben Okafor has a question")
        type_ahead(app, "a", "r", *"Plus", "enter")
        await sees(app, "Run #1 is done.")
    refused, answered = world.vendor.requests[-1].all_results[:2]
    assert "Not yet" in refused
    assert answered == "The operator answered: Plus"


async def test_yes_to_its_like_covers_the_next_such_command(world):
    world.org(approvals={"shell": "ask"})
    shell = [say("", call("run_shell", command="ls")) for _ in range(2)]
    world.vendor.play(*shell, say("", fix()), say("", submit()))
    async with console(world, brief="Fix add.", options=BARE) as (app, pilot):
        await sees(app, "Its like: ")
        await pilot.press("a", "A")
        await sees(app, "Run #1 is done.")
        assert await statuses(app) == ["approved", "approved"]


async def test_a_second_request_neither_moves_the_cursor_nor_takes_a_second_yes(world):
    async with console(world) as (app, pilot):
        await ask(app, "echo first")
        await sees(app, "echo first")
        await pilot.press("y")
        assert app.focused is app.main.floor
        await pilot.press("a")
        await ask(app, "echo second", seat="fay")
        await sees(app, "Needs you (2)", "echo second")
        type_ahead(app, "y", "y")
        await sees(app, "Needs you (1)")
        assert await statuses(app) == ["approved", "open"]


async def test_a_yes_for_a_request_that_was_withdrawn_does_not_fall_on_the_next(world):
    async with console(world) as (app, pilot):
        first, _ = await ask(app, "echo first"), await ask(app, "echo second")
        await sees(app, "echo second")
        await pilot.press("a")
        await app.crew.needs.withdraw("id = ?", first)
        await sees(app, "Needs you (1)")
        await pilot.press("y")
        assert await statuses(app) == ["withdrawn", "open"]


async def test_a_long_command_must_be_read_to_its_end_before_a_yes(world):
    async with console(world, (80, 24)) as (app, pilot):
        await ask(app, "echo harmless" + "\n" * 14 + "rm -r build")
        await sees(app, "more lines")
        await pilot.press("a", "y")
        assert notices(app) == ["Read all of it first: Space shows more."]
        await pilot.press("space")
        await sees(app, "rm -r build")
        await pilot.press("y")
        await sees(app, "Nothing needs you.")
        assert await statuses(app) == ["approved"]


async def test_a_message_is_dismissed_or_replied_to_once(world):
    world.org(roles=ROLES)
    asks = [call("a2a_ask", target="dee", brief=brief) for brief in ("The build is red.", "Shall I look?")]
    world.vendor.script = seats(ben={"Ask Dee": steps(*asks, answer("Asked."))})
    async with console(world) as (app, pilot):
        await app.crew.send("ben", "Ask Dee.")
        await sees(app, "Needs you (2)")
        await pilot.press("a", "y")
        await sees(app, "Needs you (1)")
        type_ahead(app, "a", "r", *"Please do", "enter")
        await sees(app, "Nothing. Approvals")
        await app.crew.office.idle()
        assert [mail.status for mail in await mails(app.crew) if mail.text == "Please do"] == ["done"]
        assert sum("Please do" in turn.task for turn in await app.crew.store.find(Turn)) == 1
        assert sum("Please do" in seen.latest_task for seen in world.vendor.requests) == 1


async def test_the_bell_rings_only_while_the_terminal_is_not_focused(world, monkeypatch):
    async with console(world) as (app, _):
        rung = []
        monkeypatch.setattr(app, "bell", lambda: rung.append(True))
        await ask(app, "echo first")
        assert not rung
        app.app_focus = False
        await ask(app, "echo second")
        assert rung
        await until(lambda: app.terminal.title == "◆ 2 Acme · crewlet-tui")


@pytest.mark.parametrize("text", ["[/src/x]", "list[int] [b + c", "\x1b[2J\x9b\u202ez"])
async def test_markup_and_escapes_stay_text_everywhere(world, text):
    shown = text.replace("\x1b", "␛").replace("\x9b", "\\u009b").replace("\u202e", "\\u202e")
    name = f"N{shown}"  # the org file itself refuses control characters in names
    world.org(name=name, roles=[], units=[{"name": name, "roles": [{"name": name, "handle": "ben"}]}])
    world.vendor.play(say("", call("ask_operator", question=f"Q{text}")))
    async with console(world, (160, 48), f"B{text}", BARE) as (app, pilot):
        await sees(app, f"#1 B{shown}", f"◆ {name} has a question", f"│ Q{shown}", f"━ {name} ")
        app.crew.bus.publish(Notice(f"T{text}"))
        await sees(app, f"T{shown}")
        await pilot.press("s")
        await sees(app, f"Steer {name}")
        await pilot.press("escape", "x")
        await sees(app, f"“B{shown}”")
        assert not {"\x1b", "\x9b", "\u202e"} & set(screen_text(app) + app.terminal.title)


async def test_a_short_answer_left_as_a_draft_is_written_on_and_not_typed_over(world):
    async with console(world) as (app, _):
        await ask(app, "Which sign?", "question")
        await sees(app, "Which sign?")
        type_ahead(app, "a", "r", *"Pl", "escape")
        await until(lambda: "Pl" in app.main.drafts.texts.values() and app.screen is app.main)
        type_ahead(app, "a", "r", *"us", "enter")
        await sees(app, "Nothing. Approvals")
        assert (await app.crew.store.last(Approval)).answer == "Plus"


@pytest.mark.parametrize("text", ["A short notice.", "A notice that is long. " * 9 + "Its end."])
async def test_a_notice_hides_no_text_of_a_request(world, text):
    async with console(world, (80, 24)) as (app, _):
        await ask(app, "echo first\necho last")
        app.notify(text, timeout=60)
        await sees(app, text[:15], text[-8:], "1 Floor", "echo first", "echo last", "a answer", "? help")
        type_ahead(app, "escape")
        await until(lambda: text[:15] not in screen_text(app))


async def test_a_paste_outside_a_box_answers_nothing_and_says_so(world):
    async with console(world) as (app, _):
        await ask(app, "echo first")
        await sees(app, "echo first")
        app.post_message(events.Paste("ay"))
        await sees(app, "Pasted text is never taken as keys.")
        assert await statuses(app) == ["open"]
