"""Snapshots of the main screen. UPDATE_SNAPSHOTS=1 writes them anew."""

from pathlib import Path

import pytest

from crewlet_tui.console.main.screen import DEMO
from engine.core.needs import Ask
from store.database import Store
from tests.support.console import at_home, console, screen_text, sees, snapshot, type_ahead
from tests.support.world import VERIFY, agreeable, until

SAMPLE = Path(__file__).parents[2] / "sample_org.yaml"


@pytest.fixture
def sample(world, monkeypatch):
    at_home(world, monkeypatch)
    monkeypatch.delenv("NO_COLOR", raising=False)
    world.org_file = SAMPLE
    return world


async def test_the_first_screen_with_no_key_offers_the_demo(sample):
    async with console(sample, (160, 48)) as (app, pilot):
        await snapshot(app, "first-160x48", colour=True)
        await pilot.resize_terminal(80, 24)
        await snapshot(app, "first-80x24", colour=True)
        app.theme = "light"
        await snapshot(app, "first-80x24-light", colour=True)
        type_ahead(app, "D")
        await until(lambda: app.return_value == DEMO)


async def test_the_first_screen_without_colour(sample, monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    async with console(sample, (80, 24)) as (app, _):
        await snapshot(app, "first-80x24-no-colour", colour=True)
        assert "┏━ 1 Floor" in screen_text(app)


async def test_a_request_and_a_brief_over_a_finished_run(world, monkeypatch):
    at_home(world, monkeypatch)
    world.vendor.script = agreeable
    await world.run(verify=VERIFY)
    async with await Store.open(world.state) as store:  # what a prompt costs changes with its wording
        await store.execute("UPDATE charges SET cost = 9e8, input_tokens = 100, cache_read_tokens = 87")
    async with console(world, (80, 24)) as (app, pilot):
        ask = Ask("network", "pip install tomli", "It needs the network.", "pip install")
        await app.crew.store.save(await app.crew.needs.draft("pip", ask, seat="ben"))
        app.main.turn.show("")
        type_ahead(app, "a")
        await snapshot(app, "request-80x24")
        await pilot.resize_terminal(160, 48)
        await snapshot(app, "request-160x48")
        await pilot.resize_terminal(80, 24)
        type_ahead(app, "b", *"Add a test.")
        await sees(app, "chosen from the brief")
        await snapshot(app, "brief-80x24")
