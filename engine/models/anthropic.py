"""Anthropic's Messages format."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from itertools import groupby

from engine.models import replay
from engine.models.catalogue import Model
from engine.models.families import claude_version
from engine.models.messages import Assistant, Call, Json, Reply, Request, Result, Stop, Usage, User
from engine.models.progress import Progress
from engine.models.reading import Reading, conclude, count, joined, surcharges
from engine.models.transport import Transport
from engine.models.wire import broken, cut_short

WIRE = "anthropic"
_CACHE = {"cache_control": {"type": "ephemeral"}}
_THINKING = ("thinking", "redacted_thinking")
_LEAST_BUDGET = 1024
_USUAL_BUDGET = 10_000
_STOPS: dict[str, Stop] = {
    "max_tokens": "max_tokens",
    "refusal": "refusal",
    "model_context_window_exceeded": "context_exceeded",
    "pause_turn": "paused",
}
_DELTA_FIELDS = {
    "text_delta": "text",
    "thinking_delta": "thinking",
    "input_json_delta": "partial_json",
}


class AnthropicWire:
    def __init__(self, transport: Transport) -> None:
        self._transport = transport

    async def send(
        self, model: Model, key: str, request: Request, max_output: int, progress: Progress
    ) -> Reply:
        preamble = replay.preamble(request)
        settings = {"model": model.id, "max_tokens": max_output, "stream": True}
        settings |= _thinking(model, request, max_output)
        if request.tools:  # without tools there is no next round to read the cache
            settings |= _CACHE
        stale = _stale(request, preamble.binding)
        shed = stale if _checks_binding(model) else 0
        members = preamble.members(f"{WIRE}{model.live}", partial(_preamble, live=model.live))
        body = replay.document(settings, members, b"messages", _messages(model, request, shed))
        reply = await self._transport.exchange(model, key, "/v1/messages", body, _Reader(request, progress))
        if stale > shed and any(_has_thinking(message) for message in request.messages[:stale]):
            # Written after thinking that a stricter model will not be sent, so it must be shed with it.
            reply.message.binding = preamble.binding + replay.MIXED
        return reply


def _thinking(model: Model, request: Request, max_output: int) -> Json:
    entry, version = model.provider, claude_version(model.id)
    wanted = entry.reasoning and request.effort != "low"
    if version < (4, 6):
        budget = min(entry.reasoning_budget_tokens or _USUAL_BUDGET, max_output - _LEAST_BUDGET)
        enabled = wanted and budget >= _LEAST_BUDGET
        return {"thinking": {"type": "enabled", "budget_tokens": budget}} if enabled else {}
    settings: Json = {}
    if wanted or version >= (5, 0):
        # These models write their commentary as thinking, which is blank unless it is asked for.
        settings["thinking"] = {"type": "adaptive", "display": "summarized"}
    if effort := replay.effort(model, request):
        settings["output_config"] = {"effort": "low" if effort in ("none", "minimal") else effort}
    return settings


def _checks_binding(model: Model) -> bool:
    """Whether it refuses thinking written under another system prompt or other tools."""
    version = claude_version(model.id)
    return not (0, 0) < version <= (5, 0)


def _stale(request: Request, binding: str) -> int:
    """How many messages from the front must lose their thinking: the one removal that is accepted."""
    for index in range(len(request.messages), 0, -1):
        message = request.messages[index - 1]
        if isinstance(message, Assistant) and message.binding != binding:
            return index
    return 0


def _has_thinking(message: User | Assistant | Result) -> bool:
    return isinstance(message, Assistant) and any(block.get("type") in _THINKING for block in message.raw)


def _preamble(preamble: replay.Preamble, live: bool) -> Json:
    members: Json = {}
    if preamble.system.strip():
        members["system"] = [_text(preamble.system) | _CACHE]
    if preamble.tools:
        # Otherwise the server is silent until the model has written the whole of a long argument.
        eager = {"eager_input_streaming": True} if live else {}
        members["tools"] = [
            {"name": tool.name, "description": tool.description, "input_schema": tool.schema, **eager}
            for tool in preamble.tools
        ]
        members["tools"][-1] |= _CACHE
    return members


def _messages(model: Model, request: Request, shed: int) -> Iterator[bytes]:
    for role, group in groupby(_blocks(model, request, shed), key=lambda pair: pair[0]):
        yield b'{"role":"%b","content":%b}' % (role, replay.array([blocks for _, blocks in group]))


def _blocks(model: Model, request: Request, shed: int) -> Iterator[tuple[bytes, bytes]]:
    own = False
    for index, message in enumerate(request.messages):
        if isinstance(message, Assistant):
            own = replay.written_by(message, WIRE, model)
            bare = index < shed
            yield b"assistant", replay.once(message, f"{WIRE}{own}{bare}", _assistant, own, bare)
        else:
            yield b"user", replay.once(message, f"{WIRE}{own}{model.vision}", _user, own, model.vision)


def _assistant(message: Assistant, own: bool, bare: bool) -> list[Json]:
    blocks = message.raw
    if not own:
        blocks = [
            _text(message.text),
            *(_tool_use(call, replay.portable_id(call.id)) for call in message.calls),
        ]
    blocks = [
        block
        for block in blocks
        if not (bare and block["type"] in _THINKING) and (block["type"] != "text" or block["text"].strip())
    ]
    return (
        blocks
        if any(block["type"] not in _THINKING for block in blocks)
        else [*blocks, _text(replay.NO_REPLY)]
    )


def _user(message: User | Result, own: bool, vision: bool) -> list[Json]:
    text, images = replay.content(message, vision)
    pictures = [
        {
            "type": "image",
            "source": {"type": "base64", "media_type": image["media_type"], "data": image["data"]},
        }
        for image in images
    ]
    if isinstance(message, User):
        shared, own_part = text[: message.shared], text[message.shared :]
        return [*([_text(shared) | _CACHE] if shared else []), *pictures, _text(own_part)]
    result: Json = {
        "type": "tool_result",
        "tool_use_id": message.call_id if own else replay.portable_id(message.call_id),
        "content": [_text(text), *pictures] if pictures else text,
    }
    if message.ok:
        return [result]
    # A failed result may hold nothing but text.
    return [result | {"content": text, "is_error": True}]


def _text(text: str) -> Json:
    return {"type": "text", "text": text}


def _tool_use(call: Call, id: str) -> Json:
    input = replay.parse_arguments(call.arguments) or {}
    return {"type": "tool_use", "id": id, "name": replay.portable_name(call), "input": input}


class _Reader(Reading):
    def __init__(self, request: Request, progress: Progress) -> None:
        super().__init__(request, progress)
        self._blocks: dict[int, Json] = {}
        self._pieces: defaultdict[tuple[int, str], list[str]] = defaultdict(list)
        self._usage: Json = {}
        self._ending: Json = {}

    def event(self, event: Json) -> None:
        match event.get("type"):
            case "content_block_delta":
                self._delta(event["index"], event["delta"])
            case "content_block_start":
                self._blocks[event["index"]] = event["content_block"]
            case "message_start":
                # The output count here is a first guess, and must not pass for the bill.
                self._usage = (event["message"].get("usage") or {}) | {"output_tokens": None}
                self.started = True
                if usage := self._reported():
                    self.progress.input, self.progress.surcharges = usage, usage.surcharges
            case "message_delta":
                self._ending |= event.get("delta") or {}
                self._usage |= {k: v for k, v in (event.get("usage") or {}).items() if v is not None}
            case "message_stop":
                self.finished = self.closed = True

    def _delta(self, index: int, delta: Json) -> None:
        if name := _DELTA_FIELDS.get(delta["type"]):
            self._pieces[index, name].append(delta[name])
            if name == "text":
                self.show("text", delta[name])
            elif name == "thinking":
                self.show("reasoning", delta[name])
            else:
                self.progress.count(delta[name])
        elif delta["type"] == "signature_delta":
            self._blocks[index]["signature"] = delta["signature"]
        elif delta["type"] == "citations_delta":
            block = self._blocks[index]
            block["citations"] = [*(block.get("citations") or ()), delta["citation"]]

    def whole(self, body: Json) -> None:
        self._blocks = dict(enumerate(body["content"]))
        self._usage, self._ending = body.get("usage") or {}, body
        self.started = self.finished = True

    def reply(self) -> Reply:
        if not self.finished:
            raise cut_short()
        reason = self._ending.get("stop_reason") or ""
        if reason == "schema_enforcement_failed":
            raise broken(reason)
        for (index, name), pieces in self._pieces.items():
            self._blocks[index][name] = joined([self._blocks[index].get(name) or "", *pieces])
        raw, calls = list(self._blocks.values()), []
        for block in raw:
            written = block.pop("partial_json", "")
            if block["type"] == "tool_use":
                calls.append(self.call(block.get("id"), block.get("name"), written or block.get("input")))
                block |= _tool_use(calls[-1], calls[-1].id)
        message = Assistant(
            text="".join(block["text"] for block in raw if block["type"] == "text"),
            reasoning="\n\n".join(filter(None, (block.get("thinking") for block in raw))),
            calls=tuple(calls),
            raw=raw,
            wire=WIRE,
            usage=None if self._usage.get("output_tokens") is None else self._reported(),
        )
        details = self._ending.get("stop_details") or {}
        detail = ": ".join(filter(None, (details.get("category"), details.get("explanation"))))
        return conclude(message, _STOPS.get(reason), detail)

    def _reported(self) -> Usage | None:
        read = count(self._usage, "cache_read_input_tokens")
        written = count(self._usage, "cache_creation_input_tokens")
        input = count(self._usage, "input_tokens") + read + written
        # Its `service_tier: priority` is capacity that was bought in advance, and has no price per token.
        dearer = surcharges(self._usage.get("speed"), self._usage.get("inference_geo"))
        return Usage(input, count(self._usage, "output_tokens"), read, written, dearer) if input else None
