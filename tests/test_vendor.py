"""The loopback vendor, seen through the vendors' own SDKs."""

import asyncio
import copy
import threading
from decimal import Decimal

import anthropic
import openai
import pytest

from tests.support.vendor import KEY, WIRES, Vendor, broken, call, http_error, say

HI = {"role": "user", "content": "hi"}
OBJECT = {"type": "object", "properties": {}}
MARK = {"cache_control": {"type": "ephemeral"}}


class Clients:
    def __init__(self, vendor):
        self.anthropic = anthropic.Anthropic(base_url=vendor.url, api_key=KEY, max_retries=0)
        self.openai = openai.OpenAI(base_url=f"{vendor.url}/v1", api_key=KEY, max_retries=0)

    def send(self, wire, messages=(HI,), cap=100, **extra):
        """The final message, or with `stream=True` the raw events."""
        extra = {"model": "test-model"} | extra
        api, extra = {
            "anthropic": (self.anthropic.messages, {"messages": messages, "max_tokens": cap} | extra),
            "responses": (
                self.openai.responses,
                {"input": messages, "max_output_tokens": cap, "store": False} | extra,
            ),
            "chat": (self.openai.chat.completions, {"messages": messages, "max_tokens": cap} | extra),
        }[wire]
        return api.create(**extra)


@pytest.fixture
def vendor():
    with Vendor() as vendor:
        yield vendor


@pytest.fixture
def sdk(vendor):
    clients = Clients(vendor)
    with clients.anthropic, clients.openai:
        yield clients


def tool(wire, name="look", schema=OBJECT):
    return {
        "anthropic": {"name": name, "input_schema": schema},
        "responses": {"type": "function", "name": name, "parameters": schema, "strict": False},
        "chat": {"type": "function", "function": {"name": name, "parameters": schema}},
    }[wire]


def called(wire, id="c1"):
    function = {"name": "look", "arguments": "{}"}
    return {
        "anthropic": {
            "role": "assistant",
            "content": [{"type": "tool_use", "id": id, "name": "look", "input": {}}],
        },
        "responses": {"type": "function_call", "call_id": id} | function,
        "chat": {"role": "assistant", "tool_calls": [{"id": id, "type": "function", "function": function}]},
    }[wire]


def result(wire, id="c1", text="seen"):
    return {
        "anthropic": {
            "role": "user",
            "content": [{"type": "tool_result", "tool_use_id": id, "content": text}],
        },
        "responses": {"type": "function_call_output", "call_id": id, "output": text},
        "chat": {"role": "tool", "tool_call_id": id, "content": text},
    }[wire]


def refused(sdk, vendor, reason, wire, *messages, **extra):
    bill = vendor.bill
    with pytest.raises((anthropic.BadRequestError, openai.BadRequestError), match=reason):
        sdk.send(wire, *messages, **extra)
    assert reason in vendor.rejected.pop()
    assert vendor.bill == bill


def test_each_sdk_assembles_a_streamed_reply(vendor, sdk):
    vendor.script = lambda seen: say("Héllo there", call("look", at="x"), thinking="Hmm, well")
    with sdk.anthropic.messages.stream(model="m", max_tokens=99, messages=[HI]) as stream:
        thinking, text, use = stream.get_final_message().content
    assert (thinking.thinking, text.text, use.input) == ("Hmm, well", "Héllo there", {"at": "x"})
    with sdk.openai.responses.stream(model="m", input="hi", store=False) as stream:
        response = stream.get_final_response()
    assert (response.output_text, response.output[2].arguments) == ("Héllo there", '{"at": "x"}')
    with sdk.openai.chat.completions.stream(model="m", messages=[HI]) as stream:
        message = stream.get_final_completion().choices[0].message
    assert (message.content, message.tool_calls[0].function.arguments) == ("Héllo there", '{"at": "x"}')


@pytest.mark.parametrize("wire", WIRES)
def test_a_script_sees_the_conversation_in_neutral_terms(vendor, sdk, wire):
    messages = [HI, called(wire), result(wire), called(wire, "c2"), result(wire, "c2", "again")]
    sdk.send(wire, [*messages, {"role": "user", "content": "a note"}], tools=[tool(wire)])
    (seen,) = vendor.requests
    assert (seen.wire, seen.key, seen.round, seen.tools, seen.max_output) == (wire, KEY, 3, ["look"], 100)
    assert (seen.task, seen.said) == ("hi", ["hi", "a note"])
    assert (seen.results, seen.all_results) == (["again"], ["seen", "again"])


@pytest.mark.parametrize("wire", WIRES)
def test_requests_that_any_vendor_refuses_get_a_400(vendor, sdk, wire):
    pair = [called(wire), result(wire)]
    refused(sdk, vendor, "without a result", wire, [HI, called(wire)])
    refused(sdk, vendor, "without a result", wire, [HI, called(wire), HI, result(wire)])
    refused(sdk, vendor, "has no call", wire, [HI, result(wire)])
    refused(sdk, vendor, "ids must be unique", wire, [HI, *pair, *pair])
    refused(sdk, vendor, "forced", wire, tool_choice={"type": "any"} if wire == "anthropic" else "required")
    refused(sdk, vendor, "invalid tool name", wire, tools=[tool(wire, "a.b")])
    refused(sdk, vendor, "names must be unique", wire, tools=[tool(wire)] * 2)
    refused(sdk, vendor, "must have the type", wire, tools=[tool(wire, schema={"type": "string"})])
    refused(sdk, vendor, "top level", wire, tools=[tool(wire, schema=OBJECT | {"anyOf": [OBJECT]})])
    refused(sdk, vendor, "non-empty", wire, [{"role": "user", "content": " "}])
    refused(sdk, vendor, "non-empty", wire, [HI, {"role": "assistant", "content": []}, HI])
    vendor.provider(wire, context_window=1_000)
    refused(sdk, vendor, "1000", wire, cap=999)
    assert not vendor.requests


def test_each_format_has_rules_of_its_own(vendor, sdk):
    refused(sdk, vendor, "at most 4", "anthropic", system=[{"type": "text", "text": "x"} | MARK] * 5)
    spaced = {"type": "object", "properties": {"a b": {}}}
    refused(sdk, vendor, "property key", "anthropic", tools=[tool("anthropic", schema=spaced)])
    refused(sdk, vendor, "store must be false", "responses", store=True)
    refused(sdk, vendor, "tool_calls", "chat", [HI, {"role": "assistant", "content": "x", "tool_calls": []}])


def test_thinking_may_be_shed_from_the_front_and_changed_in_no_other_way(vendor, sdk):
    vendor.script = lambda seen: say("", call("look"), thinking="Hmm", redacted=True)
    setting = {"system": "Be brief.", "tools": [tool("anthropic"), tool("anthropic", "other")]}
    messages = [HI]
    for _ in range(3):
        content = [block.to_dict() for block in sdk.send("anthropic", messages, **setting).content]
        messages += [{"role": "assistant", "content": content}, result("anthropic", content[-1]["id"])]

    def edited(at, edit):
        changed = copy.deepcopy(messages)
        changed[at]["content"] = edit(changed[at]["content"])
        return changed

    sdk.send("anthropic", edited(1, lambda c: c[2:]), **setting | {"tools": setting["tools"][::-1]})
    for reason, conversation, change in [
        ("altered", edited(3, lambda c: [c[0] | {"thinking": "Aha"}, *c[1:]]), {}),
        ("out of order", edited(3, lambda c: [c[1], c[0], c[2]]), {}),
        ("gap", edited(3, lambda c: c[2:]), {}),
        ("gap", edited(5, lambda c: c[2:]), {}),
        ("different conversation", edited(0, lambda c: "hello"), {}),
        ("different conversation", messages, {"system": "Be long."}),
        ("different conversation", messages, {"tools": setting["tools"][:1]}),
    ]:
        refused(sdk, vendor, reason, "anthropic", conversation, **setting | change)


def test_reasoning_must_go_back_to_openai_and_its_imitators_as_it_came(vendor, sdk):
    vendor.script = lambda seen: say("", call("look"), thinking="Hmm", dialect="reasoning_content")
    reasoning, use = (item.to_dict() for item in sdk.send("responses").output)
    answer = result("responses", use["call_id"])
    sdk.send("responses", [HI, reasoning, use, answer])
    refused(sdk, vendor, "altered", "responses", [HI, reasoning | {"encrypted_content": "x"}, use, answer])
    refused(sdk, vendor, "without its reasoning", "responses", [HI, use, answer])
    refused(sdk, vendor, "following item", "responses", [HI, reasoning, HI])
    message = sdk.send("chat").choices[0].message.to_dict()
    answer = result("chat", message["tool_calls"][0]["id"])
    sdk.send("chat", [HI, message, answer])
    refused(sdk, vendor, "passed back", "chat", [HI, message | {"reasoning_content": None}, answer])


def test_compatible_servers_have_dialects(vendor, sdk):
    quirks = ("index_zero", "empty_tool_calls", "stop_with_calls")
    vendor.play(say("Hi", call("a"), call("b"), dialect=quirks), say("Hi", dialect="no_stream"))
    choices = [chunk.choices[0] for chunk in sdk.send("chat", stream=True)]
    assert choices[1].delta.tool_calls == []
    assert [c.index for choice in choices for c in choice.delta.tool_calls if c.id] == [0, 0]
    assert choices[-1].finish_reason == "stop"
    with sdk.send("chat", stream=True) as stream:
        assert stream.response.headers["content-type"].startswith("application/json")


def test_a_reply_past_the_output_cap_is_cut(vendor, sdk):
    vendor.script = lambda seen: say("word" * 100)
    message, response, chat = (sdk.send(wire, cap=20) for wire in WIRES)
    assert message.content[0].text == response.output_text == chat.choices[0].message.content == "word" * 20
    assert (message.stop_reason, message.usage.output_tokens) == ("max_tokens", 20)
    assert response.incomplete_details.reason == "max_output_tokens"
    assert chat.choices[0].finish_reason == "length"


def test_anthropic_caches_only_up_to_a_breakpoint_and_reports_it_apart(vendor, sdk):
    vendor.script = lambda seen: say("x", output_tokens=10)
    system = {"type": "text", "text": "word" * 1_997}
    usages = [sdk.send("anthropic", system=[system | mark]).usage for mark in ({}, MARK, MARK)]
    counts = [(u.input_tokens, u.cache_creation_input_tokens, u.cache_read_input_tokens) for u in usages]
    assert counts == [(2_004, 0, 0), (4, 2_000, 0), (4, 0, 2_000)]
    assert vendor.bill == Decimal(2_012 * 3 + 7_500 + 600 + 30 * 15) / 10**6
    assert (vendor.tokens, vendor.input_tokens, vendor.cache_read_tokens) == (6_042, 6_012, 2_000)


def test_openai_caches_long_prefixes_unasked_and_counts_them_as_input(vendor, sdk):
    vendor.provider("chat", price={"input": 10, "output": 0, "cache_read": 1})
    long = [{"role": "user", "content": "word" * 1_277}]
    usages = [sdk.send("chat", messages).usage for messages in ([HI], [HI], long, [*long, HI])]
    counts = [(u.prompt_tokens, u.prompt_tokens_details.cached_tokens) for u in usages]
    assert counts == [(4, 0), (4, 0), (1_280, 0), (1_284, 1_280)]
    assert vendor.bill == Decimal(1_292 * 10 + 1_280) / 10**6


def test_faults_reach_the_sdk_as_the_vendors_do(vendor, sdk):
    reply = say("word" * 10)
    vendor.play(
        http_error(429, retry_after=3600), *(broken(reply, h) for h in ("error_event", "drop", "eof"))
    )
    with pytest.raises(anthropic.RateLimitError) as limited:
        sdk.send("anthropic")
    assert (limited.value.response.headers["retry-after"], vendor.bill) == ("3600", 0)
    for error in (anthropic.APIStatusError, anthropic.APIConnectionError):
        with pytest.raises(error):
            list(sdk.send("anthropic", stream=True))
    assert list(sdk.send("anthropic", stream=True))[-1].type == "content_block_delta"
    assert vendor.tokens - vendor.input_tokens == 3 * 5


def test_a_vendor_that_is_down_refuses_connections_until_it_is_up(vendor, sdk):
    sdk.send("chat")
    vendor.down()
    with pytest.raises(openai.APIConnectionError):
        sdk.send("chat")
    vendor.up()
    assert sdk.send("chat").choices[0].message.content == "OK."


def test_clients_that_hang_up_on_gated_replies_are_billed(vendor, sdk):
    async def script(seen):
        await asyncio.sleep(0)
        return say("Hi", output_tokens=50, gate=threading.Event())

    vendor.script = script
    for stream in [sdk.send(wire, stream=True) for wire in WIRES]:
        stream.close()
    assert (vendor.peak, vendor.tokens - vendor.input_tokens) == (3, 150)


def test_a_script_that_fails_fails_the_test():
    with pytest.raises(AssertionError, match="after its 0 scripted replies"), Vendor() as vendor:
        vendor.play()
        with pytest.raises(openai.BadRequestError):
            Clients(vendor).send("chat")
