"""The bound on a request's tokens, and the estimate."""

import random

import pytest

from engine.models.messages import Assistant, Request, ToolSpec, Usage, User
from engine.models.size import bound, estimate
from tests.models.rig import IMAGE, READ
from tests.support.vendor import WIRES, call, say

BIG = ToolSpec("big", "word " * 1000, {"type": "object"})


@pytest.mark.parametrize("seed", range(2))
async def test_the_bound_is_never_below_the_vendors_count(rig, vendors, seed):
    chance, counts = random.Random(seed), []

    def script(seen):
        counts.append(seen.input_tokens)
        text = "語" * chance.randrange(300)
        return say(text, call("read_file"), thinking="Hm. " * 90, usage=chance.random() < 0.7)

    for vendor in vendors.values():
        vendor.script = script
    await rig.use(*(vendors[wire].provider(wire) for wire in WIRES))
    rig.messages = [User("Look.", [IMAGE])]
    for _ in range(15):
        rig.tools, model = chance.choice([(READ,), (READ, BIG)]), chance.choice(rig.chain)
        request = Request(rig.system, rig.tools, rig.messages)
        most = bound(request, model)
        await rig.step([model], result="x" * chance.randrange(5000))
        assert most >= counts[-1]


async def test_the_bound_is_the_last_count_and_a_token_for_each_new_byte(rig, vendor):
    await rig.use(vendor.provider(), vendor.provider(model="other"))
    rig.messages = [User("word " * 20_000)]
    usage = (await rig.step(result="")).reply.message.usage
    rig.messages.append(User("語" * 1000))
    counted = usage.input + usage.output + 3000
    same, more = (Request(rig.system, tools, rig.messages) for tools in (rig.tools, (READ, BIG)))
    assert counted < bound(same, rig.chain[0]) < counted + 300
    assert bound(more, rig.chain[0]) > counted + 5000
    assert bound(same, rig.chain[1]) > 103_000


@pytest.mark.parametrize("wire", WIRES)
async def test_the_estimate_is_a_little_over_the_vendors_count(rig, vendor, wire):
    await rig.use(vendor.provider(wire))
    rig.system = "Be brief. " * 800
    vendor.script = lambda seen: say("Looking.", call("read_file"), thinking="Hm.")
    for _ in range(4):
        likely = estimate(Request(rig.system, rig.tools, rig.messages))
        await rig.step(result="word " * 500)
        assert 1 < likely / vendor.requests[-1].input_tokens < 1.6


async def test_a_new_tool_adds_only_itself_to_the_estimate(rig, vendor):
    await rig.use(vendor.provider())
    rig.tools = (BIG,)
    await rig.step()
    before, after = (estimate(Request(rig.system, tools, rig.messages)) for tools in ((BIG,), (BIG, READ)))
    assert 0 < after - before < 100


def test_the_estimate_allows_a_token_for_each_digit():
    earlier = Assistant("Hi.", usage=Usage(500, 5))
    assert estimate(Request("", (), [User("Go."), earlier, User("7" * 3000)])) > 3505
