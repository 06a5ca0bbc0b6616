"""The budget pane."""

from copy import copy

import pytest

from crewlet_tui.console.main import budget
from crewlet_tui.console.widgets.gauge import bar
from store.money import dollars, nanos
from tests.support.console import console, sees
from tests.support.vendor import say
from tests.support.world import fix, submit


@pytest.mark.parametrize(
    ("spent", "reserved", "soft", "drawn"),
    [
        (0, 0, 0, "░" * 10),
        (1, 0, 0, "█" + "░" * 9),
        (20, 0, 10, "█┊" + "░" * 8),
        (999, 0, 0, "█" * 9 + "░"),
        (500, 200, 300, "███┊█▒▒░░░"),
    ],
)
def test_any_spend_shows_and_only_the_limit_fills_the_bar(spent, reserved, soft, drawn):
    assert bar(spent, reserved, soft, 1000, 10).plain == drawn


async def test_unpriced_and_estimated_spend_and_armed_schedules_say_so(world):
    schedule = {"name": "new-year", "cron": "0 9 29 2 *", "task": "Look back."}
    world.org(
        providers={"llm": {"default": world.vendor.provider("chat", price=None)}},
        roles=[{"name": "Ben", "schedules": [schedule]}],
    )
    world.vendor.play(say("", fix(), usage=False), say("", submit()))
    await world.run()
    async with console(world, (160, 48)) as (app, _):
        await sees(
            app,
            "unpriced / $5.00",
            "/ 5M tok",
            "1 call estimated",
            "tokens unpriced",
            "◷ 1 armed",
            "new-year",
        )


async def test_the_day_gauge_follows_what_other_projects_spend(world, monkeypatch):
    monkeypatch.setattr(budget, "_REFRESH_SECONDS", 0.05)
    other = copy(world)
    other.state = world.state.with_name("other")
    world.vendor.play(say("", fix(), submit(), output_tokens=20_000))
    async with console(world, (160, 48)) as (app, _):
        await sees(app, "$0.00 / $20.00")
        await other.run()
        spent = dollars(nanos(world.vendor.bill))
        await sees(app, f"{spent} / $20.00", f"{spent} in other projects")
