"""What holds for every office screen: its picture and keys, literal text, empty and failed states."""

import random

import pytest

from crewlet_tui.console.office.board import BoardPage
from crewlet_tui.console.office.browser import Browser
from crewlet_tui.console.office.pages import PagesPage
from crewlet_tui.console.office.seat import SeatPage
from crewlet_tui.console.office.threads import ThreadsPage
from tests.office.rig import answer, seats, steps
from tests.support.console import assert_keys_listed, at_home, screen_text, sees, snapshot, type_ahead
from tests.support.office import NINE, STANDUP, a_morning, after, opened, sees_no, set_clock, small_org
from tests.support.world import until

SECTIONS = {
    "A seat": SeatPage,
    "Threads, the board, pages and schedules": Browser,
    "Threads": ThreadsPage,
    "The board": BoardPage,
    "Pages": PagesPage,
}
SCREENS = {"s": "Ben Okafor", "m": "Threads", "b": "Board", "p": "Pages", "a": "Schedules"}
MARKUP = "[/src/x] list[int] range [b + more"
ESCAPES = "\x1b[2J\x9b\u202e"


def test_the_manual_lists_the_keys_as_they_are_declared():
    assert_keys_listed("office-screens.md", {name: screen.ACTIONS for name, screen in SECTIONS.items()})


@pytest.mark.parametrize("size", [(80, 24), (160, 48)])
async def test_each_screen_looks_as_it_did(world, monkeypatch, size):
    at_home(world, monkeypatch)
    await a_morning(world, monkeypatch)
    pictures = [
        ("threads", (), "ready for review"),
        ("seat", ("g", "s"), "Token windows"),
        ("seat_memory", ("4", "j"), "in your words"),
        ("board", ("g", "b"), "Assignee"),
        ("pages", ("g", "p"), "Thursdays"),
        ("schedules", ("g", "a"), "rate limit"),
    ]
    async with opened(world, "m", size) as (app, _):
        app.crew.meter.now = lambda: NINE + 7200
        for name, keys, text in pictures:
            await after(app, *keys, see=text)
            await snapshot(app, f"office_{name}_{size[0]}x{size[1]}")


async def test_markup_and_escapes_in_any_text_are_shown_literally(world, monkeypatch):
    text, name = f"{MARKUP} {ESCAPES}", "[/n] [b]\u202e"
    role = {
        "name": name,
        "handle": "ben",
        "goal": text,
        "schedules": [STANDUP | {"name": name, "task": text}],
    }
    small_org(world, roles=[], units=[{"name": "[/u]", "roles": [role]}])
    set_clock(monkeypatch, NINE + 60)
    world.vendor.script = seats(ben=steps(answer(text)))
    shown = f"{MARKUP} ␛[2J\\u009b\\u202e"
    async with opened(world, "m", (260, 48)) as (app, _):
        office = app.crew.office
        await app.crew.send("ben", text, source="[/s]", thread=name)
        await office.idle()
        item = await office.tracker.create(text, body=text, status="done")
        await office.tracker.comment(item.id, text)
        await office.pages.comment((await office.pages.write(text, text)).id, text)
        await office.memory.add("ben", text)
        await sees(app, "✓ done")
        for keys, times, title in [
            (("m",), 2, "Message [/n] [b]\\u202e in [/s]:[/n]"),
            (("escape", "g", "s"), 5, "› [/n] [b]\\u202e · @ben · [/u]"),
            (("4", "x"), 5, "Delete this memory?"),
            (("n", "g", "b"), 3, "WORK-1"),
            (("@",), 1, "[/n] [b]\\u202e @ben"),
            (("escape", "g", "p"), 3, "1 page"),
            (("x",), 4, "Delete the page “[/src/x]"),
            (("n", "g", "a"), 1, "[/n] [b]\\u202e · @ben"),
        ]:
            await after(app, *keys, see=title)
            await until(lambda: screen_text(app).count(shown) >= times)  # noqa: B023
            assert not set("\x1b\x9b\u202e") & set(screen_text(app))


async def test_an_empty_screen_says_what_to_press_and_an_unreadable_one_says_why(world, monkeypatch):
    small_org(world)
    async with opened(world, "m", (80, 24)) as (app, _):
        await after(app, "j", "enter", "d", "c", "m", see="No seat has had a message yet. Press n")
        await after(app, "g", "b", *"jl@spem", see=["No work item yet. Press n", "There is no item yet."])
        await after(app, "g", "p", *"exm", see=["No page yet. Press n", "There is no page yet."])
        await after(app, "g", "a", see=["Nothing is armed", 'cron: "0 9 * * 1-5"'])
        await after(app, "g", "s", "2", see="No turn yet. Press m")
        await after(app, "3", see="No mail yet. Press m")
        await after(app, "4", see="Nothing is remembered yet.")
        await after(app, "]", "]", "m", see=["› Dee", "@dee is a person, and never runs."])

        small_org(world, roles=[{"name": "Ben", "handle": "ben", "schedules": [STANDUP]}])
        app.notices.clear()
        await sees(app, "✗ This could not be read. No seat is called")
        for table in ("charges", "comments", "mails"):
            await app.crew.store.execute(f"ALTER TABLE {table} RENAME TO aside_{table}")
        app.main.view.seat = "ben"
        for key in "mbpas":
            await after(
                app, "g", key, see=[f"› {SCREENS[key][:3]}", "This could not be read.", "no such table"]
            )
        for table in ("charges", "comments", "mails"):
            await app.crew.store.execute(f"ALTER TABLE aside_{table} RENAME TO {table}")
        await after(app, "escape", see="not fired yet")
        await sees_no(app, "could not be read")


async def test_random_keys_clicks_and_resizes_never_crash_a_screen(world, monkeypatch):
    await a_morning(world, monkeypatch)
    monkeypatch.setenv("VISUAL", "true")
    chance = random.Random(1)
    keys = [
        *"jjkkhlnmsp@exyc[]1234JK",
        "enter",
        "enter",
        "tab",
        "home",
        "end",
        "pageup",
        "pagedown",
        "escape",
    ]
    async with opened(world, "m") as (app, pilot):
        for key, title in SCREENS.items():
            type_ahead(app, "escape", "escape")
            await pilot.pause()
            app.trail.go_home()
            app.main.view.pick_seat("ben")
            await after(app, "escape", "g", key, see=f"› {title}")
            page = app.screen
            for _ in range(2):
                for pressed in chance.choices(keys, k=10):
                    if page in app.screen_stack:
                        type_ahead(app, pressed)
                await pilot.resize_terminal(*chance.choice([(80, 24), (120, 36), (170, 30)]))
                await pilot.click(offset=(chance.randrange(80), chance.randrange(1, 12)))
        assert app.is_running
        assert app.connection.failure is None
