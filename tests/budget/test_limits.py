import asyncio
import threading
from datetime import datetime
from decimal import Decimal
from zoneinfo import ZoneInfo

import pytest

from engine.budget.limits import limits
from engine.core.errors import Refused
from engine.core.needs import SOFT_GATE
from engine.org.load import load
from engine.runs.options import Options
from store.money import nanos
from store.records import Approval, Charge, Round
from tests.support.vendor import WIRES, broken, call, http_error, say
from tests.support.world import agreeable, fix, submit, until

BUILDERS = [{"name": f"Builder {n}", "handle": f"b{n}", "plays": ["builder"]} for n in range(4)]
WIDE = {"bare": {"stages": [{"kind": "build", "mode": "parallel", "review": False}]}}
LONG = {"max_tool_rounds": 500, "execute_max_tool_rounds_ceiling": 500}


def spending(tokens):
    """A model that never finishes, and is billed for `tokens` of output in each round if it is let."""
    return lambda seen: say("", call("glob", pattern=f"*{seen.round}"), output_tokens=tokens)


def all_it_may_spend(seen):
    """Its long result then leaves no room for a second call."""
    if seen.round > 1:
        return say("", submit())
    return say("", fix(), call("run_shell", command="seq 3000"), output_tokens=seen.max_output)


async def metered(world):
    return sum(charge.cost or 0 for charge in await world.find(Charge))


@pytest.mark.parametrize("wire", WIRES)
async def test_four_calls_that_could_each_cost_most_of_the_limit_stay_within_it(world, wire):
    world.org(wire, roles=BUILDERS, pipelines=WIDE)
    world.vendor.script = spending(26_000)
    run = await world.run(budget=Decimal("0.50"))
    assert (run.status, run.paused_for) == ("paused", "budget")
    assert Decimal("0.45") <= world.vendor.bill <= Decimal("0.50")
    assert await metered(world) == nanos(world.vendor.bill)


async def test_with_the_default_limits_four_builders_work_at_once_and_spend_nine_tenths(world):
    world.org(roles=BUILDERS, pipelines=WIDE, budget={"soft_usd": 0}, turn_engine=LONG)
    gate = threading.Event()
    world.vendor.script = lambda seen: say(
        "", call("glob", pattern=f"*{seen.round}"), output_tokens=9_000, gate=gate
    )
    running = asyncio.create_task(world.run())
    await until(lambda: world.vendor.in_flight == 4)
    gate.set()
    assert (await running).paused_for == "budget"
    assert Decimal("4.50") <= world.vendor.bill <= 5


async def test_a_higher_limit_carries_on_from_the_same_round(world):
    world.vendor.script = all_it_may_spend
    run = await world.run(budget=Decimal("0.3"))
    assert (run.paused_for, len(world.vendor.requests)) == ("budget", 1)
    assert (await world.resume()).paused_for == "budget"
    assert (await world.resume(budget=Decimal(1))).status == "done"
    assert [seen.round for seen in world.vendor.requests] == [1, 2]


async def test_a_reply_cut_by_a_lowered_cap_pauses_and_runs_none_of_its_calls(world):
    world.vendor.play(say("", fix(), output_tokens=20_000), say("", fix()), say("", submit()))
    run = await world.run(budget=Decimal("0.10"))
    assert (run.paused_for, run.head) == ("budget", run.base)
    assert (await world.resume(budget=Decimal(1))).status == "done"
    assert [round.discarded for round in await world.find(Round)] == [True, False, False]


async def test_the_day_limit_holds_across_concurrent_runs_and_restarts(world):
    world.org(roles=BUILDERS, pipelines=WIDE, budget={"day_usd": 1})
    world.vendor.script = spending(8_000)
    async with world.crew() as crew:
        runs = [await crew.start("Work.", Options(pipeline="bare")) for _ in range(3)]
        assert {(await crew.runs.wait(run)).paused_for for run in runs} == {"budget"}
    assert "day_usd" in (await world.run()).error
    assert Decimal("0.9") <= world.vendor.bill <= 1


@pytest.mark.parametrize(
    ("keys", "named"),
    [
        ({"budget": {"run_tokens": 60_000}}, "run_tokens"),
        ({"budget": {"day_tokens": 60_000}}, "day_tokens"),
        ({"token_budget": {"week": 60_000}}, "company week"),
        ({"token_budget": 60_000}, "company lifetime"),
        ({"roles": [{"name": "Ben", "token_budget": {"month": 60_000}}]}, "ben month"),
    ],
)
async def test_each_token_window_bounds_the_vendors_count(world, keys, named):
    world.org(**keys)
    world.vendor.script = spending(5_000)
    assert named in (await world.run()).error
    assert 50_000 <= world.vendor.tokens <= 60_000


async def test_an_unpriced_model_is_bounded_by_the_default_token_limit(world):
    provider = world.vendor.provider("chat", price=None, context_window=2_000_000, max_output_tokens=500_000)
    world.org(providers={"llm": {"default": provider}})
    world.vendor.script = lambda seen: say("", call("glob", pattern=f"*{seen.round}"), usage=False)
    assert "run_tokens" in (await world.run()).error
    charges = await world.find(Charge)
    assert {charge.cost for charge in charges} == {None}
    assert sum(charge.tokens for charge in charges) <= 5_000_000


async def test_a_rejection_is_free_and_a_broken_stream_counts_in_full(world):
    world.vendor.play(
        http_error(500), broken(say("Half a thought"), how="eof"), say("", fix()), say("", submit())
    )
    assert (await world.run()).status == "done"
    rejected, cut, *_ = await world.find(Charge)
    assert (rejected.status, rejected.cost) == ("released", 0)
    assert cut.status == "estimated"
    assert cut.cost > nanos(Decimal(32_000 * 15) / 10**6)


@pytest.mark.parametrize(
    ("now", "name", "hours"),
    [
        ("2027-03-14 12:00", "company day", 23),
        ("2027-11-07 23:30", "company day", 25),
        ("2027-03-14 12:00", "company week", 167),
        ("2027-02-28 23:59", "company month", 672),
    ],
)
def test_windows_turn_at_local_midnight(world, now, name, hours):
    world.org(timezone="America/New_York", token_budget={"day": 1, "week": 1, "month": 1})
    zone = ZoneInfo("America/New_York")
    moment = datetime.fromisoformat(now).replace(tzinfo=zone).timestamp()
    [scope] = [limit.scope for limit in limits(load(world.org_file), moment, None) if limit.name == name]
    assert scope.since <= moment < scope.until == scope.since + hours * 3600
    assert datetime.fromtimestamp(scope.since, zone).hour == 0


async def test_a_new_day_has_a_new_limit(world):
    world.org(budget={"day_usd": 0.3})
    world.vendor.script = all_it_may_spend
    async with world.crew() as crew:
        assert (
            await crew.runs.wait(await crew.start("Fix.", Options(pipeline="bare")))
        ).paused_for == "budget"
        tomorrow = crew.meter.now() + 25 * 3600
        crew.meter.now = lambda: tomorrow
        assert (await crew.runs.wait(await crew.resume("last"))).status == "done"


def past_the_soft_mark(world, **keys):
    world.org(roles=BUILDERS, pipelines=WIDE, budget={"soft_usd": 0.01}, **keys)
    world.vendor.script = lambda seen: (
        say("", fix(), output_tokens=1_000) if seen.round == 1 else agreeable(seen)
    )


async def test_the_soft_gate_asks_once_for_all_seats_and_can_raise_the_limit(world):
    past_the_soft_mark(world)
    async with world.crew() as crew:
        run = await crew.start("Fix.", Options(pipeline="bare"))
        [asked] = await until(crew.needs.open)
        assert asked.kind == "spend"
        assert {seen.round for seen in world.vendor.requests} == {1}
        await crew.answer(asked.id, yes=True, budget=Decimal(9))
        run = await crew.runs.wait(run)
    assert (run.status, run.limit, len(await world.find(Approval))) == ("done", nanos(9), 1)


async def test_declining_the_soft_gate_cancels_and_a_resume_asks_again(world):
    past_the_soft_mark(world)
    async with world.crew() as crew:
        run = await crew.start("Fix.", Options(pipeline="bare"))
        await crew.answer((await until(crew.needs.open))[0].id, yes=False)
        assert (await crew.runs.wait(run)).status == "cancelled"
    calls = len(world.vendor.requests)
    assert (await world.resume()).paused_for == "approval"
    assert len(world.vendor.requests) == calls


async def test_a_refused_answer_leaves_the_limit_as_it_was(world):
    past_the_soft_mark(world, approvals={"timeout_seconds": 0.05})
    async with world.crew() as crew:
        run = await crew.runs.wait(await crew.start("Fix.", Options(pipeline="bare")))
        [asked], limit = await crew.needs.open(), run.limit
        await crew.answer(asked.id, yes=True, go_on=False)
        with pytest.raises(Refused, match="already approved"):
            await crew.answer(asked.id, yes=True, budget=Decimal(500))
        assert (await crew.runs.get(run.id)).limit == limit


async def test_an_unanswered_soft_gate_pauses_with_nothing_reserved_and_a_late_yes_goes_on(world):
    past_the_soft_mark(world, approvals={"timeout_seconds": 0.05})
    async with world.crew() as crew:
        run = await crew.runs.wait(await crew.start("Fix.", Options(pipeline="bare")))
        assert run.paused_for == "approval"
        assert not any(gauge.reserved for gauge in await crew.meter.gauges(run))
        await crew.answer((await crew.needs.open())[0].id, yes=True)
        assert (await crew.runs.wait(await crew.runs.get(run.id))).status == "done"


async def test_a_grant_of_the_soft_gate_does_not_let_a_seat_start_a_run(world):
    past_the_soft_mark(world)
    async with world.crew(approve=frozenset({SOFT_GATE}), attended=False) as crew:
        assert (await crew.runs.wait(await crew.start("Fix.", Options(pipeline="bare")))).status == "done"
        world.vendor.play(say("", call("start_run", brief="Rewrite it all.")))
        await crew.send("b0", "Anything to do?")
        assert await crew.office.idle()
        assert [asked.subject for asked in await crew.needs.open()] == ["Rewrite it all."]
