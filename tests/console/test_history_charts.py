import random
import re
import threading
import time
from dataclasses import replace

import pytest

from crewlet_tui.console.history.costs import CostsPage
from crewlet_tui.console.history.lanes import KINDS, Lane, Scale, Span
from engine.runs.options import Options
from store.money import dollars, nanos
from store.records import Charge, Run
from tests.support import history
from tests.support.console import console, screen_text, sees
from tests.support.vendor import call, say
from tests.support.world import VERIFY, agreeable, fix, submit, until


def test_each_moment_counts_once_as_its_most_active_kind():
    dice = random.Random(11)
    for _ in range(100):
        starts = (dice.randrange(50) for _ in range(dice.randrange(12)))
        spans = [Span(dice.choice(KINDS), start, start + dice.randrange(15)) for start in starts]
        lane, seconds = Lane(spans), []
        for second in range(70):
            kinds = [span.kind for span in spans if span.start <= second < span.end]
            seconds.append(min(kinds, key=KINDS.index, default=""))
        assert [lane.busiest(second, second + 1) for second in range(70)] == seconds
        assert [lane.total(kind) for kind in KINDS] == [seconds.count(kind) for kind in KINDS]


def test_a_night_of_waiting_does_not_crush_the_work():
    whole = Lane([Span("model", 0, 60), Span("tools", 40_000, 40_060), Span("waiting", 0, 40_060)])
    scale = Scale(whole, 0, 40_060)
    drawn = [whole.busiest(*column) for column in scale.columns(100)]
    assert scale.folds == [(60, 40_000)]
    assert min(drawn.count("model"), drawn.count("tools")) > 45 and "waiting" in drawn


async def test_the_timeline_adds_up_model_tool_check_and_waiting_time(world):
    await history.a_week(world)
    async with console(world, (160, 48)) as (app, pilot):
        await until(lambda: app.run_id)
        await pilot.press("g", "t")
        text = await sees(
            app, "Where 4 m 45 s went", "checks 28 s 10%", "your answer 25 s 9%", "@ben Repair 1"
        )
        assert sum(map(int, re.findall(r"(\d+)%", text))) == 100
        await pilot.press("end", "enter")
        await until(lambda: app.screen is app.main and app.main.view.turn.title == "Verdict")


async def test_the_timeline_follows_a_live_run_through_an_approval_and_a_check(world):
    world.org(approvals={"shell": "ask"})
    gate = threading.Event()
    world.vendor.play(
        say("", call("ask_operator", question="Which sign?"), gate=gate), say("", fix(), submit())
    )
    async with console(world, (160, 40), approve=frozenset({"shell"})) as (app, pilot):
        await app.crew.start("Fix add.", Options(pipeline="bare", verify=VERIFY))
        await until(lambda: world.vendor.requests and app.run_id)
        await pilot.press("g", "t")
        await sees(app, "under way", "● @ben Build", "✗ baseline")
        gate.set()
        [asked] = await until(app.crew.needs.open)
        await app.crew.answer(asked.id, yes=True, text="Plus.")
        await until(lambda: app.crew.store.last(Run, "status = 'done'"))
        await sees(app, "✓ @ben Build", "✓ verify")
        await until(lambda: not re.search("under way|none", screen_text(app)))


async def test_costs_follow_a_live_run_and_match_the_vendors_bill(world, monkeypatch):
    monkeypatch.setattr(CostsPage, "REST_SECONDS", 0.05)
    world.vendor.script = agreeable
    async with console(world, (80, 24)) as (app, pilot):
        await pilot.press("g", "c")
        await sees(app, "Nothing has been spent. Press Esc")
        await app.crew.runs.wait(await app.crew.start("Fix add.", Options(pipeline="bare")))
        bill = dollars(nanos(world.vendor.bill))
        await until(lambda: screen_text(app).count(f"▆ {bill} 100%") == 4)
        await sees(app, "#1 Fix add.", "@ben", "test-model")
        await pilot.press("enter")
        await sees(app, "Runs", "#1 · bare")


async def test_costs_by_period_say_what_is_unpriced_estimated_or_outside_runs(world):
    await history.a_week(world)
    old = (await world.find(Charge))[-1]
    fresh = {"id": "c1", "run_id": "", "status": "estimated", "cost": nanos(0.5)}
    await history.save(world, replace(old, **fresh, created_at=time.time() - 3 * history.DAY))
    async with console(world, (160, 48)) as (app, pilot):
        await pilot.press("g", "c")
        text = await sees(app, "outside runs", "$0.50 (estimated)", "1 call counted at the upper bound")
        assert re.search(r"qwen3-coder +no known price +unpriced", text) and "$0.00" not in text
        await pilot.press("p")
        await sees(app, "Nothing has been spent today.")
        await pilot.press("p", "3", "z")
        await sees(app, "the last 7 days", "$0.50 (estimated) 100%")
        await until(lambda: not re.search("qwen3|By seat", screen_text(app)))


@pytest.mark.parametrize("seconds", [0, 0.001])
def test_a_run_that_took_no_time_has_a_scale(seconds):
    assert len(Scale(Lane([]), 5, 5 + seconds).columns(40)) == 40
