"""The console on a test world: opened, read as text, and pictured."""

import os
import re
from contextlib import asynccontextmanager
from pathlib import Path

from textual import events
from textual._context import visible_screen_stack
from textual.keys import _character_to_key

from crewlet_tui.console.app import Console
from crewlet_tui.launch import Launch
from engine.org.load import load
from tests.support.world import until

SNAPSHOTS = Path(__file__).parent.parent / "console" / "snapshots"
MANUAL = Path(__file__).parents[2] / "docs"
_ELAPSED = re.compile(r" *\d[\d.,]* ?(?:ms|s)\b")
_CLOCK = re.compile(r"\b\d\d:\d\d\b")
_SPINNER = re.compile("[⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏]")


def build(world, brief="", options=None, **launch):
    places = {"workspace": world.workspace, "state": world.state}
    return Console(Launch(org=load(world.org_file), **places | launch), brief, options)


@asynccontextmanager
async def console(world, size=(120, 36), brief="", options=None, **launch):
    """Yields the app and its pilot, with the crew open. `launch` is further fields of Launch."""
    app = build(world, brief, options, **launch)
    async with app.run_test(size=size) as pilot:
        await until(lambda: app.ready.is_set() or app.connection.failure)
        assert app.connection.failure is None
        await pilot.pause()
        yield app, pilot


def screen_text(app):
    """What is on the screen now, a line for each row."""
    visible_screen_stack.set(app._background_screens)  # or what is behind a dialog is drawn, and kept, blank
    return "\n".join(strip.text.rstrip() for strip in app.screen._compositor.render_strips())


async def sees(app, *texts, seconds=20):
    """Wait until every text is on the screen, and return the screen."""

    def look():
        screen = screen_text(app)
        return all(text in screen for text in texts) and screen

    try:
        return await until(look, seconds)
    except TimeoutError:
        raise AssertionError(f"Not all of {texts} are on the screen:\n{screen_text(app)}") from None


def notices(app):
    return list(app.notices.severities)


def picture(app):
    """The screen as text, with durations, times of day and spinners blanked."""
    text = _ELAPSED.sub(lambda match: "~".rjust(len(match[0])), screen_text(app))
    return _SPINNER.sub("⠿", _CLOCK.sub("--:--", text)) + "\n"


async def snapshot(app, name):
    """Wait until the screen matches tests/console/snapshots/NAME.txt.

    UPDATE_SNAPSHOTS=1 writes the file instead. Use the `at_home` helper so that no temporary path shows.
    """
    await _matches(SNAPSHOTS / f"{name}.txt", lambda: picture(app))


async def pane_snapshot(pane, name):
    """Like `snapshot`, for one pane alone and with its figures as they are."""

    def take():
        return "".join(f"{strip.text}\n" for strip in pane.render_lines(pane.outer_size.region))

    await _matches(SNAPSHOTS / f"{name}.txt", take)


async def _matches(path, take):
    if os.environ.get("UPDATE_SNAPSHOTS"):
        await still(take)
        path.write_text(take())
    expected = path.read_text()
    try:
        await until(lambda: take() == expected, 10)
    except TimeoutError:
        assert take() == expected


def assert_keys_listed(page, sections):
    """The manual's page ends with a table of these actions for each heading. UPDATE_SNAPSHOTS=1 writes it."""
    path, lines = MANUAL / page, []
    for heading, actions in sections.items():
        lines += ["", f"### {heading}", "", "| Key | Action |", "|---|---|"]
        lines += [f"| {', '.join(f'`{key}`' for key in a.shown_keys)} | {a.help} |" for a in actions]
    before, heading, _ = path.read_text().partition("\n## Keys\n")
    expected = before + heading + "\n".join(lines) + "\n"
    if os.environ.get("UPDATE_SNAPSHOTS"):
        path.write_text(expected)
    assert path.read_text() == expected


def at_home(world, monkeypatch):
    """The workspace shows as ~/shop."""
    monkeypatch.setenv("HOME", str(world.workspace.parent))


async def still(take):
    seen = []
    await until(lambda: seen.append(take()) or (len(seen) > 40 and len(set(seen[-40:])) == 1))


def type_ahead(app, *keys):
    """Send keys all at once, as a terminal does for someone who types faster than the screen is drawn."""
    for key in keys:
        character = key if len(key) == 1 else {"enter": "\r", "tab": "\t"}.get(key)
        app.post_message(events.Key(_character_to_key(key) if len(key) == 1 else key, character))
