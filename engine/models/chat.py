"""The Chat Completions format, in the dialects of the servers that offer it."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from engine.models import replay, size
from engine.models.catalogue import Model
from engine.models.families import is_reasoning_gpt
from engine.models.messages import Assistant, Call, Json, Reply, Request, Result, Stop, User
from engine.models.progress import Progress
from engine.models.reading import Reading, conclude, joined, openai_usage
from engine.models.transport import Transport
from engine.models.wire import broken, cut_short

WIRE = "chat"
_STOPS: dict[str, Stop] = {
    "length": "max_tokens",
    "content_filter": "refusal",
    "model_length": "context_exceeded",
}
_BROKEN = ("error", "abort", "insufficient_system_resource")
_PAUSE = re.compile(r"[\n.`]")
_IN_PIECES = ("content", "refusal", "reasoning_content", "reasoning")


class ChatWire:
    def __init__(self, transport: Transport) -> None:
        self._transport = transport

    async def send(
        self, model: Model, key: str, request: Request, max_output: int, progress: Progress
    ) -> Reply:
        # OpenAI's reasoning models refuse the old name, and many other servers ignore the new one.
        cap = "max_completion_tokens" if is_reasoning_gpt(model.id) else "max_tokens"
        settings = {
            "model": model.id,
            cap: max_output,
            "stream": True,
            "stream_options": {"include_usage": True},
        }
        if model.provider.reasoning_effort:
            settings["reasoning_effort"] = model.provider.reasoning_effort
        elif request.temperature is not None and not is_reasoning_gpt(model.id):
            settings["temperature"] = request.temperature
        if request.tools and model.id.startswith("anthropic/") and "//openrouter.ai/" in model.base_url:
            settings["cache_control"] = {"type": "ephemeral"}
        tools = replay.preamble(request).members(WIRE, _tools)
        body = replay.document(settings, tools, b"messages", _messages(model, request))
        return await self._transport.exchange(
            model, key, "/chat/completions", body, _Reader(request, progress)
        )


def _tools(preamble: replay.Preamble) -> Json:
    functions = [
        {"name": t.name, "description": t.description, "parameters": t.schema} for t in preamble.tools
    ]
    return {"tools": [{"type": "function", "function": f} for f in functions]} if functions else {}


def _messages(model: Model, request: Request) -> Iterator[bytes]:
    if request.system:
        yield replay.encode({"role": "system", "content": request.system})
    own = False
    # A tool message cannot hold an image, and nothing may come between the results of one round.
    pictures: list[bytes] = []
    for message in request.messages:
        if isinstance(message, Result):
            yield replay.once(message, f"{WIRE}{own}{model.vision}", _result, own, model.vision)
            if message.images and model.vision:
                pictures.append(replay.once(message, f"{WIRE} pictures", _pictures))
            continue
        yield from pictures
        pictures.clear()
        if isinstance(message, Assistant):
            own = replay.written_by(message, WIRE, model)
            yield replay.once(message, f"{WIRE}{own}", _assistant, own)
        else:
            yield replay.once(message, f"{WIRE}{model.vision}", _user, model.vision)
    yield from pictures


def _user(message: User, vision: bool) -> list[Json]:
    text, images = replay.content(message, vision)
    pictures = [{"type": "image_url", "image_url": {"url": replay.data_url(image)}} for image in images]
    return [{"role": "user", "content": [{"type": "text", "text": text}, *pictures] if pictures else text}]


def _pictures(message: Result) -> list[Json]:
    return _user(User("These images came with a tool result above.", message.images), vision=True)


def _result(message: Result, own: bool, vision: bool) -> list[Json]:
    id = message.call_id if own else replay.portable_id(message.call_id)
    return [{"role": "tool", "tool_call_id": id, "content": replay.content(message, vision)[0]}]


def _assistant(message: Assistant, own: bool) -> list[Json]:
    said: Json = message.raw[0] if own else {"role": "assistant", "content": message.text or None}
    if not message.calls:
        return [said if message.text.strip() else said | {"content": replay.NO_REPLY}]
    if own:
        return [said]
    return [said | {"tool_calls": [_tool_call(call, replay.portable_id(call.id)) for call in message.calls]}]


def _tool_call(call: Call, id: str) -> Json:
    function = {"name": replay.portable_name(call), "arguments": replay.portable_arguments(call)}
    return {"id": id, "type": "function", "function": function}


@dataclass
class _Draft:
    """A call that is still arriving."""

    index: Any
    id: Any
    name: str = ""
    pieces: list[str] = field(default_factory=list)
    extras: Json = field(default_factory=dict)

    def ended_by(self, name: str, arguments: str) -> bool:
        """Whether a fragment with no new id starts another call. Some servers name the tool in each."""
        if not (name and self.name):
            return False
        whole = replay.parse_arguments("".join(self.pieces)) is not None
        return name != self.name or (whole and (arguments.lstrip().startswith("{") or not self.id))


class _Reader(Reading):
    def __init__(self, request: Request, progress: Progress) -> None:
        super().__init__(request, progress)
        self._pieces: defaultdict[str, list[str]] = defaultdict(list)
        self._extras: Json = {}  # whatever else the server attached, which it may need back
        self._drafts: list[_Draft] = []
        self._usage: Json | None = None
        self._reason = ""
        self._tier = ""

    def event(self, event: Json) -> None:
        self._usage = event.get("usage") or self._usage
        self._tier = event.get("service_tier") or self._tier
        for choice in event.get("choices") or ():
            self._delta(choice.get("delta") or {})
            if reason := choice.get("finish_reason"):
                if reason in _BROKEN:
                    raise broken(choice.get("error") or reason)
                self._reason, self.finished = reason, True
            self.started = True

    def _hang_up_if_enough(self, piece: str) -> None:
        enough, pieces = self._request.enough, self._pieces["content"]
        if enough and not self._drafts and _PAUSE.search(piece) and enough(joined(pieces)):
            self.finished = self.closed = True
            written = sum(map(len, self._pieces.values()))  # a piece is about a token
            self._usage = {"prompt_tokens": size.estimate(self._request), "completion_tokens": written}

    def whole(self, body: Json) -> None:
        choice = body["choices"][0]
        calls = [call | {"index": n} for n, call in enumerate(choice["message"].get("tool_calls") or ())]
        self.event(body | {"choices": [choice | {"delta": choice["message"] | {"tool_calls": calls}}]})
        self.finished = True

    def _delta(self, delta: Json) -> None:
        for name, value in delta.items():
            if value is None or name == "role":
                continue
            if name == "tool_calls":
                for fragment in value:
                    self._fragment(fragment)
            elif name == "content" and isinstance(value, list):
                self._delta({name: "".join(part.get("text") or "" for part in value)})
            elif name in _IN_PIECES and isinstance(value, str):
                self._pieces[name].append(value)
                if name == "content":
                    self.show("text", value)
                    self._hang_up_if_enough(value)
                elif name == "reasoning_content" or (
                    name == "reasoning" and not delta.get("reasoning_content")
                ):
                    self.show("reasoning", value)
            elif isinstance(value, list):
                for item in value:
                    _extend(self._extras.setdefault(name, []), item)
            else:
                self._extras[name] = value

    def _fragment(self, fragment: Json) -> None:
        index, id, function = fragment.get("index"), fragment.get("id"), fragment.get("function") or {}
        name, arguments = function.get("name") or "", function.get("arguments")
        if not isinstance(arguments, str):
            arguments = "" if arguments is None else json.dumps(arguments, ensure_ascii=False)
        # Parallel calls may all carry one index, or none, so an id outranks it.
        alike = [draft for draft in self._drafts if index in (None, draft.index)]
        draft = next((draft for draft in reversed(alike) if id and draft.id == id), None)
        if draft is None and alike and not (id and alike[-1].id and name):
            draft = alike[-1]
        if draft is None or draft.ended_by(name, arguments):
            self._drafts.append(draft := _Draft(index, id))
        draft.id, draft.name = draft.id or id, draft.name or name
        draft.pieces.append(arguments)
        self.progress.count(arguments)
        known = ("index", "id", "type", "function")
        draft.extras |= {k: v for k, v in fragment.items() if k not in known and v is not None}

    def reply(self) -> Reply:
        texts = {name: joined(pieces) for name, pieces in self._pieces.items()}
        drafts = [draft for draft in self._drafts if draft.name or any(draft.pieces)]
        # With no reason given, the end marker is believed only if no call is half written.
        if not self.finished and not (
            self.closed and all(replay.parse_arguments(joined(draft.pieces)) is not None for draft in drafts)
        ):
            raise cut_short()
        calls = [self.call(draft.id, draft.name, joined(draft.pieces)) for draft in drafts]
        refusal = texts.pop("refusal", "")
        raw = {"role": "assistant", **self._extras, **texts, "content": texts.get("content") or None}
        if calls:
            raw["tool_calls"] = [d.extras | _tool_call(c, c.id) for d, c in zip(drafts, calls, strict=True)]
        message = Assistant(
            text=texts.get("content", ""),
            reasoning=texts.get("reasoning_content") or texts.get("reasoning", ""),
            calls=tuple(calls),
            raw=[raw],
            wire=WIRE,
            usage=openai_usage(self._usage, "prompt_tokens", "completion_tokens", self._tier),
        )
        return conclude(message, "refusal" if refusal else _STOPS.get(self._reason), refusal)


def _extend(items: list[Any], item: Any) -> None:
    """OpenRouter streams a signed block of reasoning as many items, and needs it back as one."""
    last = items[-1] if items else None
    if isinstance(item, dict) and isinstance(last, dict) and not last.get("signature"):
        text = {"reasoning.text": "text", "reasoning.summary": "summary"}.get(item.get("type", ""))
        if text and (item["type"], item.get("index")) == (last.get("type"), last.get("index")):
            whole = (last.get(text) or "") + (item.get(text) or "")
            last |= {name: value for name, value in item.items() if value} | {text: whole}
            return
    items.append(item)
