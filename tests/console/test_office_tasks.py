"""What the operator does on the office screens, against the real engine."""

import pytest

from store.office import Comment, Item, Mail, Memory, Page
from store.records import Turn
from tests.office.rig import ROLES, THE_WHOLE
from tests.support.console import screen_text, sees
from tests.support.office import (
    NINE,
    STANDUP,
    Editor,
    a_morning,
    after,
    exchange,
    opened,
    sees_no,
    set_clock,
    small_org,
)
from tests.support.world import FIXED, VERIFY, until


@pytest.fixture
def editor(tmp_path, monkeypatch):
    return Editor(tmp_path, monkeypatch)


async def test_a_paused_seat_keeps_its_mail_until_resumed_and_its_turn_can_be_opened(world):
    small_org(world)
    async with opened(world, "s", (80, 24)) as (app, _):
        await after(app, "p", see="■ paused")
        await after(app, "m", "Never mind", "enter", see=["○ waiting You Never mind", "1 waiting"])
        await after(app, "x", "y", see="✓ handled You Never mind")
        await after(app, "m", "Hello there", "enter", see="○ waiting You Hello there")
        assert not world.vendor.requests
        await after(app, "p", "2", see=["✓ you        Hello there", "Noted.", "spent"])
        await after(app, "3", "enter", see=["› Threads", "You wrote to @ben", "Noted."])
        await after(app, "escape", "]", see=["› Cy Marsh", "No mail yet"])
        await after(app, "[", "2", see="✓ you        Hello there")
        await after(app, "enter", see="1 Floor")
        [turn] = await world.find(Turn)
        await until(lambda: app.main.view.follows == "nothing" and app.main.view.turn.id == turn.id)


async def test_a_memory_is_written_edited_and_deleted_and_a_refused_edit_is_kept(world, editor):
    small_org(world)
    async with opened(world, "s") as (app, _):
        await after(app, "n", "Use tabs", "escape", "n", " always", "enter", see="diary   Use tabs always")
        editor.types("long " * 500)
        await after(app, "e", see=["the limit is", "Your text is kept: press e."])
        editor.types("Use spaces.")
        await after(app, "e", see="diary   Use spaces.")
        assert editor.shown == "long " * 500
        await after(app, "x", "n", see="diary   Use spaces.")
        assert [memory.body for memory in await app.crew.office.memory.of("ben")] == ["Use spaces."]
        await after(app, "x", "y", see="Nothing is remembered yet.")
    assert [(memory.body, memory.gone) for memory in await world.find(Memory)] == [("", True)]


async def test_a_request_is_followed_through_threads_to_the_diff_of_its_job(world):
    small_org(world, workspace={"verify": VERIFY})
    world.vendor.script = THE_WHOLE
    async with opened(world, "m", (160, 48)) as (app, _):
        await after(app, "n", "enter", "add is wrong.", "enter", see=["Filed ENG-1 for Ben.", "3 threads"])
        await app.crew.office.idle()
        story = ["@ben asked @cy", "Which sign", "@cy answered @ben", "Coding job #1", "The fix is ready."]
        await until(lambda: [(t.name, t.open) for t in app.screen.list.rows[:1]] == [("ENG-1", 0)])
        screen = await after(app, "home", see=[*story, "verified · d to review"])
        assert sorted(story, key=screen.rindex) == story
        await after(app, "m", "Thank you", "enter", see=["You wrote to @ben", "Noted."])
        sent = await app.crew.store.last(Mail)
        assert (sent.seat, sent.thread, sent.item) == ("ben", "ENG-1", "ENG-1")
        await after(app, "d", see=["calc.py", FIXED.splitlines()[1].strip()])
        await after(app, "escape", "enter", "k", "k", "enter", see="1 Floor")
        await until(lambda: app.main.view.turn.artifact == "The fix is ready.")


async def test_long_lists_are_read_a_page_at_a_time(world):
    small_org(world)
    async with opened(world, "m", (80, 24)) as (app, pilot):
        talk = (
            exchange(n, "ben", "operator", "operator", f"Ask {n}.", f"Reply {n}.", 2 * n) for n in range(130)
        )
        await app.crew.store.save(*(record for records in talk for record in records))
        await sees(app, "Reply 129.", "↑ for earlier messages")
        assert len(app.screen.talk.entries) == 100
        await after(app, "enter", "home", see="Ask 80.")
        await until(lambda: len(app.screen.talk.rows) > 500)
        await app.crew.store.save(*exchange(130, "ben", "operator", "operator", "Ask 130.", "Late.", 300))
        await until(lambda: app.screen.talk.entries[-1].text == "Late.")
        await pilot.pause()
        assert "Ask 80." in screen_text(app)
        await after(app, "home", see="Ask 31.")
        await until(lambda: len(app.screen.talk.rows) > 700)
        await after(app, "home", see="Ask 0.")
        await sees_no(app, "earlier messages")
        await after(app, "g", "s", "2", see="Turns (100+)")
        await after(app, "end", see="Turns (131)")
        await after(app, "end", see="Reply 0.")


async def test_an_item_is_filed_assigned_moved_edited_and_commented_on(world, editor):
    small_org(world)
    async with opened(world, "b", (80, 24)) as (app, _):
        for seat in ("ben", "cy"):
            await app.crew.pause_seat(seat)
        await after(app, "n", "word " * 41, "enter", see="Who gets it?")
        await after(app, "enter", see=["The title has 204 characters", "Your text is kept: press n."])
        await after(app, "n", see="word word")
        assert app.focused.text == "word " * 41
        app.focused.clear()
        await after(app, "Fix add", "ctrl+j", "It subtracts.", "enter", see="Who gets it?")
        await after(app, "j", "j", "enter", see=["WORK-1", "You filed it for @ben", "It subtracts."])
        await after(app, "@", "j", "enter", see="Assignee  @cy")
        await after(app, "s", "j", "enter", see="Status    ● in progress")
        await after(app, "p", "home", "enter", see="‼ Fix add")
        editor.types("Mend add\n\nIt subtracts.\n")
        await after(app, "e", see="‼ Mend add")
        await after(app, "m", "Ask @b", "tab", "enter", see=["You commented", "Ask @ben", "✎ 1"])
    [item] = await world.find(Item)
    assert (item.title, item.body, item.assignee) == ("Mend add", "It subtracts.", "cy")
    assert (item.status, item.priority) == ("in_progress", "urgent")
    woken = [(mail.seat, mail.trigger) for mail in await world.find(Mail)]
    assert woken == [("ben", "assignment"), ("cy", "assignment"), ("ben", "mention")]


async def test_the_cursor_stays_on_its_item_through_columns_moves_and_resizes(world, monkeypatch):
    await a_morning(world, monkeypatch)
    async with opened(world, "b", (160, 48)) as (app, pilot):
        await after(app, "j", see="─ ENG-3 ─")
        await after(app, "l", "l", see=["─ ENG-1 ─", "$0.54 in 4 turns", "✎ 1 · $0.54"])
        await app.crew.office.tracker.update("ENG-1", status="done")
        await sees(app, "in review · 0", "closed · 3", "▎ENG-1")
        await after(app, "h", see=["─ ENG-2 ─", "▎ENG-2"])
        await pilot.click(offset=(5, 8))
        await sees(app, "─ ENG-3 ─", "▎ENG-3")
        await pilot.resize_terminal(80, 24)
        await sees(app, "▎○ to do       ENG-3")
        await after(app, "j", see="─ ENG-2 ─")
        await pilot.resize_terminal(120, 36)
        await sees(app, "▎ENG-2", "in progress · 1")


async def test_a_page_is_written_and_edited_without_losing_anyones_version(world, monkeypatch, editor):
    await a_morning(world, monkeypatch)
    async with opened(world, "p") as (app, _):
        pages = app.crew.office.pages
        await after(app, "j", see="Short functions.")
        await after(app, "e", see="This page is the file")
        await after(app, "m", "Too terse", "enter", see=["You commented", "Too terse"])
        editor.types("# Mine\n\nThe **first** text.")
        await after(app, "n", *"Style", "enter", see=["already has that", "Your text is kept: press n."])
        editor.types("The **second** text.")
        await after(app, "n", " guide", "enter", see=["─ Style guide ─", "The second text."])
        assert editor.shown == "# Mine\n\nThe **first** text."

        page = await pages.get("Style guide")
        await after(app, "e", see="Style guide")
        await until(lambda: editor.shown == page.body)
        await pages.save(page.id, 1, "Saved meanwhile.")
        editor.types("My edit.")
        await sees(app, "saved version 2 since you began")
        await after(app, "n", see=["Your text is kept: press e.", "Saved meanwhile."])
        editor.types("Both edits.")
        await after(app, "e", see="saved version 2 since you began")
        assert editor.shown == "My edit."
        await after(app, "y", see=["version 3", "Both edits."])
        await after(app, "x", "y", see="2 pages")
    assert [page.title for page in await world.find(Page, "NOT gone")] == ["Releasing", "Style"]
    assert (await world.find(Comment))[-1].body == "Too terse"
    assert (world.org_file.parent / "notes" / "style.md").read_text() == "# Style\n\nShort functions.\n"


async def test_a_schedule_shows_its_next_firing_and_then_how_that_ended(world, monkeypatch):
    small_org(world, roles=[ROLES[1] | {"schedules": [STANDUP]}])
    set_clock(monkeypatch, NINE - 600)
    async with opened(world, "a", (80, 24)) as (app, _):
        await sees(app, "◷ Mon Mar 05 09:00  standup  @ben", "not fired yet", "Monday through Friday")
        await app.crew.office.idle()
        set_clock(monkeypatch, NINE + 1)
        await app.crew.resume_seat("ben")  # anything that makes the office look at the clock
        screen = await sees(app, "◷ Tue Mar 06 09:00", "@ben  ✓ done", "Noted.")
        assert "not fired yet" not in screen
        await after(app, "enter", "j", "enter", see="1 Floor")
        await until(lambda: app.main.view.follows == "nothing" and app.main.view.turn.trigger == "schedule")
