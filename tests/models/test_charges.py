"""Calls whose bill is not the plain price of their reported usage."""

import asyncio
import random
import threading
from decimal import Decimal
from types import SimpleNamespace

import pytest

from engine.models import progress, transport
from engine.models.messages import User
from store.money import nanos
from store.records import Charge
from tests.models.rig import until
from tests.support.vendor import WIRES, broken, call, http_error, say
from tests.support.world import fix, submit

SOL = {"input": 2, "output": 10}


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=0.0, monotonic=lambda: clock.now)
    monkeypatch.setattr(progress, "time", clock)
    return clock


@pytest.mark.parametrize("wire", WIRES)
@pytest.mark.parametrize("unseen", [0, 5000])
async def test_a_cancelled_call_counts_near_its_bill_except_at_a_gateway(rig, vendor, clock, wire, unseen):
    await rig.use(vendor.provider(wire))
    rig.messages = [User("word " * 3000)]
    writing = call("read_file", path="x" * 2000)
    vendor.play(say("Slow.", writing, output_tokens=510 + unseen, gate=threading.Event()))
    asking = asyncio.create_task(rig.ask())
    await until(lambda: any(event.type == "delta" for event in rig.events))
    clock.now += 5 + unseen / 100
    asking.cancel()
    await asyncio.wait([asking])
    assert await rig.statuses() == ["estimated"]
    if wire == "chat":
        assert await rig.spent() > nanos(Decimal(32_000 * 15) / 10**6)
    else:
        assert 1 <= await rig.spent() / nanos(vendor.bill) <= 4


@pytest.mark.parametrize("wire", ["anthropic", "responses"])
async def test_a_reply_that_the_vendor_breaks_off_counts_near_its_bill(rig, vendor, clock, wire):
    await rig.use(vendor.provider(wire))
    vendor.play(broken(say("", call("read_file", path="x" * 40_000))), say("Done."))
    await rig.ask()
    assert 1 <= await rig.spent() / nanos(vendor.bill) <= 4


async def test_a_gateways_own_error_before_any_output_is_not_counted_as_a_whole_reply(rig, vendor, clock):
    await rig.use(vendor.provider("chat"))
    rig.messages = [User("word " * 3000)]
    vendor.play(broken(say()), say("Done."))
    await rig.ask()
    assert await rig.statuses() == ["estimated", "settled"]
    assert 1 <= await rig.spent() / nanos(vendor.bill) <= 4


@pytest.mark.parametrize(
    "status, seconds, first",
    [(504, 100, "estimated"), (524, 100, "estimated"), (504, 1, "released"), (529, 100, "released")],
)
async def test_a_proxy_that_gives_up_on_a_model_at_work_is_not_free(
    rig, vendor, clock, monkeypatch, status, seconds, first
):
    def late(seen):
        clock.now += seconds
        return http_error(status)

    monkeypatch.setattr(transport, "time", clock)
    await rig.use(vendor.provider())
    vendor.play(late, say("Done."))
    await rig.ask()
    assert await rig.statuses() == [first, "settled"]


@pytest.mark.parametrize("seed", range(20))
def test_the_output_of_a_cut_reply_is_counted_at_one_to_four_times(clock, seed):
    rng = random.Random(seed)
    speed, thinking, writing = rng.uniform(50, 150), rng.choice([0, 5, 120]), rng.choice([0, 3, 200])
    reply = progress.Progress(lambda kind, text: None)
    for _ in range(thinking):
        clock.now += 1
        reply("reasoning", "x" * rng.choice([0, 40]))
    for _ in range(writing * 4):
        clock.now += 0.25
        reply.count("x" * int(speed))
    billed = speed * (thinking + writing + rng.uniform(1.5, 2))
    assert 1 <= reply.output(1) / billed <= 4


@pytest.mark.parametrize(
    "wire, id, price, tier",
    [
        ("responses", "gpt-6.2-sol", SOL, ("priority", "2")),
        ("responses", "gpt-6.2-sol", SOL, ("", "1")),
        ("chat", "gpt-5.5", {"input": 5, "output": 30}, ("priority", "2.5")),
        ("anthropic", "claude-sonnet-5-6", SOL, ("us", "1.1")),
        ("anthropic", "claude-opus-5-6", {"input": 4, "output": 20}, ("fast", "2")),
    ],
)
async def test_a_dearer_tier_or_region_is_counted_at_its_surcharge(rig, vendor, wire, id, price, tier):
    entry = vendor.provider(wire, id, price=price)
    await rig.use({key: value for key, value in entry.items() if key != "price"})
    vendor.play(say("Hi.", output_tokens=1000, tier=tier))
    await rig.ask()
    assert await rig.spent() == nanos(vendor.bill)


@pytest.mark.parametrize(
    "wire, id, tier",
    [("responses", "gpt-6.2-sol", ("priority", "2")), ("anthropic", "claude-sonnet-5-6", ("us", "1.1"))],
)
async def test_a_surcharge_that_the_account_brings_on_is_reserved_for_from_the_first_call(
    rig, vendor, wire, id, tier
):
    await rig.use(vendor.provider(wire, id, price=SOL), budget={"day_usd": 0.2})
    vendor.play(say("Long.", output_tokens=32_000, tier=tier))
    await rig.ask()
    assert 0.18 < vendor.bill <= 0.2


async def test_the_run_limit_binds_a_model_newer_than_the_catalogue(world):
    entry = world.vendor.provider(model="claude-opus-9", price={"input": 25, "output": 125})
    world.org(providers={"llm": {"default": entry | {"price": None}}})
    world.vendor.script = lambda seen: say("", call("glob", pattern=f"*{seen.round}"), output_tokens=900)
    run = await world.run(budget=Decimal(1))
    assert run.paused_for == "budget" and "claude-opus-9 has no known price" in run.error
    assert 0 < world.vendor.bill <= 1
    assert {charge.status for charge in await world.find(Charge)} == {"estimated"}


async def test_such_a_models_reported_usage_still_bounds_its_next_call(world):
    world.org(providers={"llm": {"default": world.vendor.provider(model="claude-opus-9", price=None)}})
    world.vendor.play(say(fix()), broken(say("Half"), "drop"), say(submit()))
    await world.run(budget=Decimal(19))
    seen, lost = world.vendor.requests[1], (await world.find(Charge))[1]  # it is counted as it was reserved
    assert seen.input_tokens <= lost.tokens - seen.max_output < 1.3 * seen.input_tokens
