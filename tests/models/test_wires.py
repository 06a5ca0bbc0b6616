"""Each wire format, through its real SDK, against the strict vendor."""

import json
import random

import pytest

from engine.core.errors import Failure
from engine.core.events import Delta
from engine.models.messages import Assistant, Call, Result, User
from store.money import nanos
from tests.models.rig import GREP, IMAGE, READ
from tests.support.vendor import WIRES, broken, call, http_error, raw_call, say

every_wire = pytest.mark.parametrize("wire", WIRES)
LOOK = call("read_file", path="é.py")


@every_wire
async def test_a_tool_round_trip_streams_and_costs_what_the_vendor_bills(rig, vendor, wire):
    await rig.use(vendor.provider(wire))
    rig.system = "Be brief. " * 600
    vendor.play(say("Looking \u2028 now.", LOOK, call("grep"), thinking="Hm."), say("Done."))
    first = await rig.step(result="print(1)")
    second = await rig.step()
    message = first.reply.message
    assert (first.reply.stop, second.reply.stop) == ("tool_use", "end")
    assert (message.text, message.reasoning) == ("Looking \u2028 now.", "Hm.")
    assert [(c.name, json.loads(c.arguments)) for c in message.calls] == [
        ("read_file", {"path": "é.py"}),
        ("grep", {}),
    ]
    assert (message.provider, message.model, message.wire) == ("m1", "test-model", wire)
    deltas = [event for event in rig.events if isinstance(event, Delta)]
    assert "".join(d.text for d in deltas if d.kind == "text") == "Looking \u2028 now.Done."
    assert "".join(d.text for d in deltas if d.kind == "reasoning") == "Hm."
    assert vendor.requests[1].results == ["print(1)"] * 2
    assert "Hm." in vendor.requests[1].text
    assert second.reply.message.usage.cache_read > 1000
    assert first.cost + second.cost == await rig.spent() == nanos(vendor.bill)


async def test_anthropic_caches_the_growing_conversation(rig, vendor):
    await rig.use(vendor.provider())
    rig.messages = [User("Read this. " * 1000)]
    vendor.play(say(LOOK), say("Done."))
    first, second = await rig.step(), await rig.step()
    assert second.reply.message.usage.cache_read == first.reply.message.usage.input


@every_wire
@pytest.mark.parametrize("how", ["error_event", "eof", "drop"])
async def test_a_reply_that_breaks_off_is_counted_and_tried_again(rig, vendor, wire, how):
    await rig.use(vendor.provider(wire))
    vendor.play(broken(say(call("write_file", content="x" * 200)), how), say("Done."))
    answer = await rig.ask()
    assert (answer.reply.message.text, answer.reply.message.calls) == ("Done.", ())
    assert len(answer.attempts) == 1
    assert await rig.statuses() == ["estimated", "settled"]
    assert await rig.spent() >= nanos(vendor.bill)


@every_wire
async def test_a_call_cut_by_the_output_cap_is_not_returned(rig, vendor, wire):
    await rig.use(vendor.provider(wire, max_output_tokens=20))
    vendor.play(say(call("write_file", content="x" * 400)))
    answer = await rig.ask()
    assert (answer.reply.stop, answer.reply.message.calls, answer.starved) == ("max_tokens", (), False)
    assert "write_file" in answer.reply.detail


@every_wire
@pytest.mark.parametrize(
    "arguments", ['{"path": "a', "[1]", '{"n": NaN}', '{"n": 1e999}', '{"s": "\\ud83d"}']
)
async def test_unreadable_arguments_are_returned_as_written_and_replayed_as_none(
    rig, vendor, wire, arguments
):
    await rig.use(vendor.provider(wire))
    vendor.play(say(raw_call("no such.tool", arguments)), say("Done."))
    [made] = (await rig.step()).reply.message.calls
    await rig.step()
    assert (made.name, made.arguments) == ("no such.tool", arguments)
    assert [(p.name, p.text) for p in vendor.requests[1].parts if p.kind == "call"] == [
        ("no_such_tool", "{}")
    ]


@every_wire
async def test_empty_replies_and_results_are_accepted_on_replay(rig, vendor, wire):
    await rig.use(vendor.provider(wire))
    vendor.play(say(""), say(" \n"), say(thinking="Only this."), say("\n", LOOK), say("Done."))
    for _ in range(5):
        answer = await rig.step(result="")
    assert (answer.reply.message.text, vendor.rejected) == ("Done.", [])


@every_wire
@pytest.mark.parametrize("vision, seen", [(None, 3), (False, 0)])
async def test_images_reach_a_model_that_can_see(rig, vendor, wire, vision, seen):
    await rig.use(vendor.provider(wire, vision=vision))
    rig.messages = [
        User("Look \ud83d.", [IMAGE]),
        Assistant(calls=[Call("a", "read_file", "{}"), Call("b", "read_file", "{}")]),
        Result("a", "", images=[IMAGE]),
        Result("b", "shot.png", images=[IMAGE]),
    ]
    await rig.ask()
    assert vendor.requests[0].images == seen
    assert ("cannot see images" in vendor.requests[0].text) == (not seen)


async def test_a_model_that_refuses_images_goes_on_without_them(rig, vendor):
    await rig.use(vendor.provider("chat"))
    rig.messages = [User("Look.", [IMAGE])]
    vendor.play(http_error(500, message="image input is not supported"), say("Done."), say("Again."))
    await rig.step()
    await rig.step()
    assert [seen.images for seen in vendor.requests] == [1, 0, 0]
    assert any("cannot see images" in event.text for event in rig.events if event.type == "notice")


@every_wire
async def test_a_refusal_is_charged_and_never_passed_down_the_chain(rig, vendor, wire):
    await rig.use(vendor.provider(wire), vendor.provider(wire, "other"))
    vendor.play(say("I will not.", stop="refusal"))
    answer = await rig.ask()
    assert (answer.reply.stop, answer.reply.detail) == ("refusal", "I will not.")
    assert await rig.spent() == nanos(vendor.bill) > 0


@every_wire
async def test_a_prompt_that_the_vendor_finds_too_long_fails_by_name(rig, vendor, wire):
    await rig.use(vendor.provider(wire, context_window=1000) | {"context_window": 100_000})
    with pytest.raises(Failure) as failure:
        await rig.ask()
    assert failure.value.kind == "context_exceeded"
    assert await rig.statuses() == ["released"]


@every_wire
async def test_a_reply_without_usage_counts_at_its_worst(rig, vendor, wire):
    await rig.use(vendor.provider(wire))
    vendor.play(say("Done.", usage=False))
    answer = await rig.ask()
    assert answer.estimated and answer.reply.message.usage is None
    assert answer.cost == await rig.spent() > nanos(vendor.bill)


@pytest.mark.parametrize(
    "dialect", ["index_zero", "empty_tool_calls", "stop_with_calls", "reasoning_content", "no_stream"]
)
async def test_chat_dialects_give_the_calls_that_arrived(rig, vendor, dialect):
    await rig.use(vendor.provider("chat"))
    vendor.play(
        say(
            "Two.", call("read_file", path="a"), call("read_file", path="b"), thinking="Hm.", dialect=dialect
        ),
        say("Done.", dialect=dialect),
    )
    first, second = await rig.step(), await rig.step()
    assert [json.loads(c.arguments)["path"] for c in first.reply.message.calls] == ["a", "b"]
    assert (first.reply.stop, second.reply.stop, first.reply.message.reasoning) == ("tool_use", "end", "Hm.")


def thoughts(seen):
    return [part.text for part in seen.parts if part.kind == "thinking"]


def thinker(seen):
    return say(LOOK, thinking=f"t{seen.round}", redacted=True)


async def test_thinking_is_shed_from_the_front_when_the_tools_change(rig, vendor):
    await rig.use(vendor.provider(model="claude-sonnet-5-6"))
    vendor.script = thinker
    for rig.tools in [(READ,), (READ,), (READ, GREP), (GREP, READ), (READ,)]:
        await rig.step()
    assert [thoughts(seen) for seen in vendor.requests] == [[], ["t1"], [], ["t3"], []]
    assert not vendor.rejected


async def test_one_claude_model_is_sent_the_thinking_of_another(rig, vendor):
    await rig.use(vendor.provider(model="claude-sonnet-5-6"), vendor.provider(model="claude-opus-5-6"))
    vendor.script = thinker
    await rig.step(rig.chain[:1])
    await rig.step(rig.chain[1:])
    assert thoughts(vendor.requests[1]) == ["t1"]


@pytest.mark.parametrize("wire, field", [("anthropic", "signature"), ("responses", "encrypted_content")])
async def test_reasoning_that_the_vendor_refuses_is_left_out_from_then_on(rig, vendor, wire, field):
    await rig.use(vendor.provider(wire))
    vendor.script = thinker
    (await rig.step()).reply.message.raw[0][field] = "damaged"
    await rig.step()
    await rig.step()
    assert len(vendor.rejected) == 1
    assert [thoughts(seen)[:1] for seen in vendor.requests] == [[], [], ["t2"]]


@every_wire
async def test_another_servers_call_ids_are_made_acceptable(rig, vendor, wire):
    await rig.use(vendor.provider(wire))
    ids = ["functions.read_file:0", "functions.read_file.0", "x" * 90]
    rig.messages += [
        Assistant(calls=[Call(id, "read_file", "{}") for id in ids]),
        *(Result(id, id) for id in ids),
    ]
    await rig.ask()
    assert vendor.requests[0].results == ids
    assert max(len(part.id) for part in vendor.requests[0].parts) <= 40


@pytest.mark.parametrize("seed", range(3))
async def test_any_mix_of_vendors_tools_and_replies_is_accepted(rig, vendors, seed):
    chance = random.Random(seed)
    await rig.use(*(vendors[wire].provider(wire, id) for wire in WIRES for id in ("claude-a", "claude-b")))
    for vendor in vendors.values():
        vendor.script = lambda seen: say(
            chance.choice(["", "Text."]),
            *chance.choices([LOOK, raw_call("grep", "{oops")], k=chance.randrange(3)),
            thinking=chance.choice(["", "Hm."]),
        )
    for _ in range(25):
        if chance.random() < 0.2:
            rig.tools = chance.choice([(READ,), (READ, GREP)])
        await rig.step([chance.choice(rig.chain)], result=chance.choice(["", "A result."]))
    assert [vendor.rejected for vendor in vendors.values()] == [[]] * 3


ADAPTIVE = {"type": "adaptive", "display": "summarized"}


@pytest.mark.parametrize(
    "wire, model, entry, expected",
    [
        ("anthropic", "claude-opus-5-6", {}, {"thinking": ADAPTIVE, "output_config": None}),
        ("anthropic", "claude-fable-5", {"reasoning_effort": "max"}, {"output_config": {"effort": "max"}}),
        ("anthropic", "claude-opus-4-8", {}, {"thinking": None}),
        ("anthropic", "claude-opus-4-8", {"reasoning": True}, {"thinking": ADAPTIVE}),
        (
            "anthropic",
            "claude-haiku-4-5-20251001",
            {"reasoning": True, "reasoning_effort": "high", "max_output_tokens": 4000},
            {"thinking": {"type": "enabled", "budget_tokens": 2976}, "output_config": None},
        ),
        ("responses", "gpt-6.2-sol", {"reasoning": True}, {"reasoning": {"summary": "auto"}}),
        ("responses", "gpt-4o", {}, {"reasoning": None, "include": None, "max_output_tokens": 16_384}),
        ("chat", "gpt-5.5", {}, {"max_completion_tokens": 32_000, "max_tokens": None}),
        ("chat", "gpt-oss:20b", {}, {"max_completion_tokens": None, "max_tokens": 32_000}),
    ],
)
async def test_settings_suit_the_model(rig, vendor, wire, model, entry, expected):
    await rig.use(vendor.provider(wire, model, **entry))
    await rig.ask()
    assert {name: vendor.requests[0].body.get(name) for name in expected} == expected


@pytest.mark.parametrize(
    "settings, sent", [({}, 0.7), ({"reasoning_effort": "high"}, None), ({"model": "gpt-6.2-sol"}, None)]
)
async def test_a_temperature_goes_only_to_a_chat_model_that_does_not_reason(rig, vendor, settings, sent):
    await rig.use(vendor.provider("chat", **settings))
    await rig.ask(temperature=0.7)
    assert vendor.requests[0].body.get("temperature") == sent
