import re
from pathlib import Path

import pytest

from crewlet_tui.console import places
from tests.support import history
from tests.support.console import at_home, console, screen_text, sees, snapshot
from tests.support.vendor import call, say
from tests.support.world import submit, until

SCREENS = {"runs": ("g", "r"), "diff": ("d",), "timeline": ("g", "t"), "costs": ("g", "c")}
MARKUP = "[/src/x] list[int] range [b + more"
ESCAPES = "\x1b[2J\x9b\u202e"


@pytest.mark.parametrize("size", [(80, 24), (160, 48)])
async def test_each_screen_looks_as_it_did(world, monkeypatch, size):
    at_home(world, monkeypatch)
    await history.a_week(world)
    async with console(world, size) as (app, pilot):
        await until(lambda: app.run_id)
        for name, keys in SCREENS.items():
            await pilot.press(*keys)
            await until(lambda: "Reading…" not in screen_text(app))
            await snapshot(app, f"history_{name}_{size[0]}x{size[1]}")
            await pilot.press("escape")


async def test_markup_and_escapes_in_any_text_are_shown_literally(world):
    text = f"{MARKUP} {ESCAPES}"
    world.org(providers={"llm": {"default": world.vendor.provider(model="[/m]\x1b")}})
    world.vendor.play(
        say(text, call("write_file", path="[/b]/x[i].py", content=text)),
        say("", submit(text, artifact=text, verify=f"grep -F '{text}' ./*/*/*.py")),
    )
    assert (await world.run(text)).verification == "verified"
    # The engine drops a command's own escape sequences from its output.
    shown = re.compile(rf"{re.escape(MARKUP)} (?:␛\[2J)?\\u009b\\u202e")
    steps = [
        (("g", "r"), 3),
        (("enter", "j", "j", "j", "enter"), 1),
        (("escape", "j", "j", "enter"), 2),
        (("escape", "f"), 1),
        (("escape", "d"), 3),
        (("v",), 2),
        (("g", "t"), 1),
        (("g", "c"), 0),
    ]
    async with console(world, (200, 60)) as (app, pilot):
        for keys, times in steps:
            await pilot.press(*keys)
            await until(lambda: "Reading…" not in screen_text(app))
            await until(lambda: len(shown.findall(screen_text(app))) >= times)  # noqa: B023
            assert not set("\x1b\x9b\u202e") & set(screen_text(app))
            if keys[-1] == "d":
                await sees(app, "A [/b]/x[i].py", "─ [/b]/x[i].py ─")
        await sees(app, "[/m]␛", "#1 [/src/x] list[int]")


async def test_empty_screens_say_why_and_what_to_press(world):
    async with console(world, (80, 24)) as (app, pilot):
        await pilot.press("g", "r")
        await sees(app, "No run yet. Press Esc, then b")
        await pilot.press(*"jdtrxfeEwc", "enter")
        await app.crew.store.save(history.run(1, status="cancelled"))
        await sees(app, "#1 ■ cancelled")
        await pilot.press("t")
        app.notices.clear()
        await sees(app, "nobody has worked on it yet")


async def test_a_store_that_cannot_be_read_is_a_failure_and_not_an_empty_screen(world):
    await history.a_week(world)
    async with console(world) as (app, pilot):
        await until(lambda: app.run_id)
        await app.crew.store.execute("ALTER TABLE charges RENAME TO aside")
        for keys in SCREENS.values():
            await pilot.press(*keys)
            await sees(app, "✗ This could not be read.", "charges")
            await pilot.press("j", "enter", "escape")
        await app.crew.store.execute("ALTER TABLE aside RENAME TO charges")
        await pilot.press("g", "r")
        await sees(app, "6 runs", "Result")


@pytest.mark.parametrize("place", ["runs", "diff", "costs"])
def test_the_manual_has_every_key_in_a_screens_footer(place):
    manual = (Path(__file__).parents[2] / "docs/history.md").read_text()
    section = manual.split(f"## {place.capitalize()}\n")[1].split("\n## ")[0]
    listed = " ".join(row.split("|")[1] for row in section.splitlines() if row.startswith("|"))
    page = next(one for one in places.PLACES if one.name == place).load()
    keys = {action.shown_keys[0] for action in page.ACTIONS if action.footer} - {"Esc"}
    assert keys <= set(listed.replace("`", " ").replace(",", " ").split())
