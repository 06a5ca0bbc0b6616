"""Snapshots of the main screen. UPDATE_SNAPSHOTS=1 renews the text ones, and --snapshot-update the rest."""

from dataclasses import replace
from pathlib import Path

import pytest

from crewlet_tui.console.main.screen import DEMO
from engine.core.needs import Ask
from store.database import Store
from tests.support.console import at_home, build, console, screen_text, sees, snapshot, still, type_ahead
from tests.support.world import VERIFY, agreeable, until

SAMPLE = Path(__file__).parents[2] / "sample_org.yaml"


@pytest.fixture
def sample(world, monkeypatch):
    at_home(world, monkeypatch)
    monkeypatch.delenv("NO_COLOR", raising=False)
    world.org_file = SAMPLE
    return world


@pytest.mark.parametrize(
    ("size", "look"),
    [((160, 48), "dark"), ((80, 24), "dark"), ((80, 24), "light"), ((80, 24), "no-colour")],
    ids=lambda value: value if isinstance(value, str) else "{}x{}".format(*value),
)
def test_the_first_screen(sample, snap_compare, monkeypatch, size, look):
    if look == "no-colour":
        monkeypatch.setenv("NO_COLOR", "1")

    async def opened(pilot):
        await pilot.app.ready.wait()
        if look == "light":
            pilot.app.theme = look
        await sees(pilot.app, "┏━ 1 Floor" if look == "no-colour" else "1 Floor", "$20")
        await still(lambda: screen_text(pilot.app))

    assert snap_compare(build(sample), terminal_size=size, run_before=opened)


async def test_the_first_screen_with_no_key_offers_the_demo(sample):
    async with console(sample, (80, 24)) as (app, _):
        await sees(app, "ANTHROPIC_API_KEY")
        type_ahead(app, "D")
        await until(lambda: app.return_value == DEMO)


async def test_a_request_and_a_brief_over_a_finished_run(world, monkeypatch):
    at_home(world, monkeypatch)
    # A prompt's size changes with its wording, so only the replies cost anything.
    price = {"input": 0, "output": 30, "cache_read": 0, "cache_write": 0}
    world.org(providers={"llm": {"default": world.vendor.provider(price=price)}})
    world.vendor.script = lambda seen: replace(agreeable(seen), output_tokens=10_000)
    await world.run(verify=VERIFY)
    async with await Store.open(world.state) as store:
        await store.execute("UPDATE charges SET input_tokens = 100, cache_read_tokens = 87")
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
