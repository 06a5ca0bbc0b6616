"""Responses that no well-behaved vendor sends, byte for byte."""

import asyncio
import json
import random
import time
from email.utils import formatdate

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from engine.core.errors import Failure, Parked
from engine.models import transport
from engine.models.messages import Usage
from tests.models.rig import GREP, READ, until


class Canned:
    """Answers every request with `body`, and then hangs if `hang` is set."""

    def __init__(self):
        self.status, self.headers, self.body, self.hang = 200, {}, b"", False
        self.requests, self.request_headers = [], []

    async def handle(self, request):
        self.requests.append(await request.json())
        self.request_headers.append(request.headers)
        response = web.StreamResponse(status=self.status, headers=self.headers)
        await response.prepare(request)
        await response.write(self.body)
        if self.hang:
            await asyncio.Event().wait()
        return response

    def entry(self, type="openai-compatible", **extra):
        return {"type": type, "model": "local", "base_url": self.url, **extra}

    def stream(self, *events):
        lines = (event if isinstance(event, str) else json.dumps(event) for event in events)
        self.body = "".join(f"data: {line}\n\n" for line in lines).encode()


@pytest.fixture
async def server():
    canned = Canned()
    async with RawTestServer(canned.handle) as running:
        canned.url = str(running.make_url(""))
        yield canned


def delta(finish=None, **fields):
    return {"choices": [{"delta": fields, "finish_reason": finish}]}


def fragment(name=None, arguments="", **fields):
    return delta(tool_calls=[{"function": {"name": name, "arguments": arguments}, **fields}])


def failed(code):
    return {"type": "response.failed", "response": {"error": {"code": code, "message": "No."}, "output": []}}


CREATED = {"type": "response.created", "response": {}}
THINKS = {"type": "response.output_item.added", "item": {"type": "reasoning"}}
A, B = '{"a": 1}', '{"b": 2}'
FRAGMENTS = {
    "no ids": [fragment("f", A, index=0), fragment("f", B, index=1)],
    "no ids or indexes": [fragment("f", A), fragment("f", B[:3]), fragment(None, B[3:])],
    "one id for both": [fragment("f", A, index=0, id="x"), fragment("f", B, index=1, id="x")],
    "one id and index for both": [fragment("f", A, index=0, id="x"), fragment("f", B, index=0, id="x")],
    "objects for arguments": [fragment("f", {"a": 1}, id="x"), fragment("f", {"b": 2}, id="y")],
    "interleaved": [
        *(fragment("f", A[:3], index=0, id="x"), fragment("f", B[:3], index=1, id="y")),
        *(fragment(None, A[3:], index=0), fragment(None, B[3:], index=1)),
    ],
    "named in every piece": [
        *(fragment("f", piece, index=0, id="x") for piece in ("", A[:3], A[3:], "")),
        fragment("f", B, index=1, id="y"),
    ],
    "a new id for every piece": [
        *(fragment("f", A[:3], index=0, id="x"), fragment(None, A[3:], index=0, id="y")),
        fragment("f", B, index=1, id="z"),
    ],
}


@pytest.mark.parametrize("shape", FRAGMENTS)
async def test_calls_are_told_apart_and_get_ids_unique_in_the_conversation(rig, server, shape):
    await rig.use(server.entry())
    server.stream(*FRAGMENTS[shape], delta("stop"), "[DONE]")
    calls = [call for _ in range(3) for call in (await rig.step()).reply.message.calls]
    assert [(call.name, call.arguments) for call in calls] == [("f", A), ("f", B)] * 3
    assert len({call.id for call in calls}) == 6
    sent = server.requests[-1]["messages"]
    replayed = [call["id"] for message in sent for call in message.get("tool_calls", ())]
    assert replayed == [m["tool_call_id"] for m in sent if m["role"] == "tool"] == [c.id for c in calls[:4]]


async def test_what_a_server_attaches_goes_back_to_it_alone(rig, server):
    await rig.use(server.entry(), server.entry())
    detail = {"type": "reasoning.text", "index": 0}
    server.stream(
        delta(reasoning="H", reasoning_details=[detail | {"text": "H"}]),
        delta(reasoning="m", reasoning_details=[detail | {"text": "m", "signature": "s"}]),
        fragment("f", A, id="x", extra_content={"thought_signature": "t"}),
        delta("tool_calls"),
    )
    await rig.step()
    await rig.ask()
    await rig.ask(rig.chain[1:])
    own, other = (request["messages"][2] for request in server.requests[1:])
    assert own["reasoning_details"] == [detail | {"text": "Hm", "signature": "s"}]
    assert own["tool_calls"][0]["extra_content"] == {"thought_signature": "t"}
    assert set(other) == {"role", "content", "tool_calls"}
    assert set(other["tool_calls"][0]) == {"id", "type", "function"}


async def test_a_character_split_between_chunks_is_mended(rig, server):
    await rig.use(server.entry())
    server.stream(delta(content="\ud83d"), delta(content="\ude00"), "[DONE]")
    assert (await rig.ask()).reply.message.text == "😀"


async def test_reasoning_left_out_of_the_output_count_is_still_counted(rig, server):
    await rig.use(server.entry())
    usage = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 65, "prompt_cache_hit_tokens": 4}
    server.stream(delta("stop", content="Hi."), {"choices": [], "usage": usage})
    assert (await rig.ask()).reply.message.usage == Usage(10, 55, 4)


UNKNOWN = {"type": "new_kind", "n": 10**30}
WHOLE = {
    "anthropic": {
        "content": [
            UNKNOWN,
            {"type": "text", "text": "Hi."},
            {"type": "tool_use", "name": "f", "input": {"a": 1}},
        ],
        "stop_reason": "end_turn",
    },
    "openai": {
        "status": "completed",
        "output": [
            UNKNOWN,
            {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Hi."}]},
            {"type": "function_call", "name": "f", "arguments": A},
        ],
    },
}


@pytest.mark.parametrize("type", WHOLE)
async def test_an_answer_that_is_not_streamed_is_read_and_replayed_whole(rig, server, type):
    await rig.use(server.entry(type))
    server.body = json.dumps(
        WHOLE[type] | {"usage": {"input_tokens": 7, "output_tokens": 3}}, indent=1
    ).encode()
    reply = (await rig.step()).reply
    await rig.ask()
    [call] = reply.message.calls
    assert (reply.stop, reply.message.text, reply.message.usage) == ("tool_use", "Hi.", Usage(7, 3))
    replayed = json.dumps(server.requests[1])
    assert (call.arguments, replayed.count(call.id), json.dumps(UNKNOWN) in replayed) == (A, 2, True)


async def test_thinking_is_kept_for_a_model_that_does_not_check_it_and_shed_for_one_that_does(rig, server):
    await rig.use(*(server.entry("anthropic", model=id) for id in ("claude-opus-4-8", "claude-opus-5-6")))
    blocks = [{"type": "thinking", "thinking": "Hm.", "signature": "s"}, {"type": "text", "text": "Hi."}]
    server.body = json.dumps({"content": blocks}).encode()
    await rig.step()
    rig.tools = (READ, GREP)
    await rig.step()
    await rig.step(rig.chain[1:])
    assert [json.dumps(request).count("Hm.") for request in server.requests] == [0, 1, 0]


@pytest.mark.parametrize(
    "events",
    [
        [fragment("f", A[:4], id="x"), "[DONE]"],
        [fragment("f", A, id="x"), delta("error")],
        ["{not json", delta("stop")],
        [{"choices": [3]}],
        [],
    ],
)
async def test_a_garbled_stream_is_a_counted_failure(rig, server, events):
    await rig.use(server.entry())
    server.stream(*events)
    with pytest.raises(Parked, match="llm_unavailable") as failure:
        await rig.ask()
    assert (failure.value.until, await rig.statuses()) == (0, ["estimated"] * 4)


@pytest.mark.parametrize(
    "type, events, kind, status",
    [
        ("openai", [CREATED, failed("insufficient_quota")], "auth", "released"),
        ("openai", [CREATED, failed("bio_policy")], "refusal", "released"),
        ("openai", [CREATED, THINKS, failed("misalignment_policy_violation")], "refusal", "estimated"),
        ("openai", [CREATED, failed("image_too_large")], "bad_request", "released"),
        ("openai-compatible", [{"error": {"code": 402, "message": "Pay."}}], "auth", "released"),
        ("openai-compatible", [delta(content="So"), {"error": {"code": 400}}], "bad_request", "estimated"),
    ],
)
async def test_an_error_event_is_free_until_the_model_starts(rig, server, type, events, kind, status):
    await rig.use(server.entry(type))
    server.stream(*events)
    with pytest.raises(Failure) as failure:
        await rig.ask()
    assert (failure.value.kind, await rig.statuses()) == (kind, [status])


async def test_a_stream_past_the_limit_is_refused(rig, server, monkeypatch):
    monkeypatch.setattr(transport, "MAX_STREAM_BYTES", 2**20)
    await rig.use(server.entry())
    server.body, server.hang = b"data: " + b"x" * 2**21, True
    with pytest.raises(Failure, match="passed 1 MiB"):
        await rig.ask()
    assert await rig.statuses() == ["estimated"]


async def test_a_finished_reply_is_kept_though_the_server_never_hangs_up(rig, server):
    await rig.use(server.entry())
    server.stream(delta("stop", content="Hi."), "[DONE]")
    server.hang = True
    assert (await rig.ask()).reply.message.text == "Hi."


@pytest.mark.parametrize("type", ["anthropic", "openai"])
async def test_a_stalled_stream_times_out_and_is_counted(rig, server, type):
    await rig.use(server.entry(type, timeout_seconds=0.1))
    server.body, server.hang = b": hello\n\n", True
    with pytest.raises(Parked, match="sent nothing") as failure:
        await rig.ask()
    assert (failure.value.kind, await rig.statuses()) == ("provider", ["estimated"] * 2)


@pytest.mark.parametrize("status", [200, 403, 404])
async def test_a_web_page_where_a_model_has_answered_is_an_outage(rig, server, status):
    await rig.use(server.entry(retry_seconds=0))
    server.stream(delta("stop", content="Hi."))
    await rig.ask()
    server.status, server.headers, server.body = status, {"content-type": "text/html"}, b"<html>Back soon"
    with pytest.raises(Parked, match="answered with a web page"):
        await rig.ask()


@pytest.mark.parametrize(
    "status, words", [(498, "No capacity"), (400, "The model is overloaded"), (403, "rateLimitExceeded")]
)
async def test_a_busy_server_with_an_unusual_status_is_an_outage(rig, server, status, words):
    await rig.use(server.entry(retry_seconds=0))
    server.status, server.body = status, json.dumps({"error": {"message": words}}).encode()
    with pytest.raises(Parked, match=words):
        await rig.ask()


async def test_a_web_page_is_named_as_a_wrong_address(rig, server):
    await rig.use(server.entry())
    server.headers, server.body = {"content-type": "text/html"}, b"<html>"
    with pytest.raises(Failure, match=f"{server.url} answered with a web page"):
        await rig.ask()
    assert await rig.statuses() == ["released"]


@pytest.mark.parametrize("type", ["anthropic", "openai", "openai-compatible"])
async def test_a_local_server_gets_nothing_that_the_environment_holds_for_a_vendor(
    rig, server, monkeypatch, type
):
    for vendor in ("ANTHROPIC", "OPENAI"):
        for name in ("API_KEY", "AUTH_TOKEN", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
            monkeypatch.setenv(f"{vendor}_{name}", "private-1")
        monkeypatch.setenv(f"{vendor}_CUSTOM_HEADERS", "X-Gateway: private-2\nAuthorization: private-3")
    await rig.use(server.entry(type))
    server.status = 400
    with pytest.raises(Failure):
        await rig.ask()
    [headers] = server.request_headers
    assert "private" not in str(headers) and "Authorization" not in headers


@pytest.mark.parametrize("name", ["retry-after", "retry-after-ms"])
async def test_retry_after_is_read_as_a_date_or_in_milliseconds(rig, server, name):
    await rig.use(server.entry())
    later = time.time() + 3600
    server.status = 429
    server.headers = {name: "3600000" if name.endswith("ms") else formatdate(later, usegmt=True)}
    asking = asyncio.create_task(rig.ask())
    await until(lambda: rig.waits)
    assert rig.waits[0].until == pytest.approx(later, abs=120)
    rig.halt.request(Parked("operator", "Paused."))
    with pytest.raises(Parked):
        await asking


@pytest.mark.parametrize("seed", range(30))
def test_events_are_the_same_wherever_the_bytes_are_split(seed):
    chance = random.Random(seed)
    payloads = [
        "".join(chance.choices("a{é:\u2028\x85😀", k=chance.randint(1, 9))).encode() for _ in range(8)
    ]
    end = chance.choice([b"\n", b"\r\n"])
    fields = [b"", b": comment" + end, b"event: x" + end]
    stream = b"".join(
        chance.choice(fields) + chance.choice([b"data:", b"data: "]) + p + end * 2 for p in payloads
    )
    cuts = sorted(chance.choices(range(len(stream)), k=20))
    events = transport.Events()
    chunks = [stream[start:stop] for start, stop in zip([0, *cuts], [*cuts, None], strict=True)]
    assert [data for chunk in chunks for data in events.feed(chunk)] == payloads
