"""OpenAI's Responses format, with nothing stored at the vendor."""

from collections.abc import Iterator

from engine.models import replay
from engine.models.catalogue import Model
from engine.models.families import is_reasoning_gpt
from engine.models.messages import Assistant, Call, Json, Reply, Request, Result, Stop, User
from engine.models.progress import Progress
from engine.models.reading import Reading, conclude, count, openai_usage, surcharges
from engine.models.transport import Transport
from engine.models.wire import broken, cut_short

WIRE = "responses"
_STOPS: dict[str, Stop] = {"max_output_tokens": "max_tokens", "content_filter": "refusal"}


class ResponsesWire:
    def __init__(self, transport: Transport) -> None:
        self._transport = transport

    async def send(
        self, model: Model, key: str, request: Request, max_output: int, progress: Progress
    ) -> Reply:
        preamble = replay.preamble(request)
        settings = {"model": model.id, "max_output_tokens": max_output, "stream": True, "store": False}
        settings |= {"prompt_cache_key": preamble.binding} | _reasoning(model, request)
        body = replay.document(settings, preamble.members(WIRE, _preamble), b"input", _items(model, request))
        return await self._transport.exchange(model, key, "/responses", body, _Reader(request, progress))


def _reasoning(model: Model, request: Request) -> Json:
    entry = model.provider
    if not (entry.sets_reasoning or is_reasoning_gpt(model.id)):
        return {}
    reasoning = {"summary": "auto"} if model.live else {}
    if effort := replay.effort(model, request):
        reasoning["effort"] = effort
    return {"include": ["reasoning.encrypted_content"]} | ({"reasoning": reasoning} if reasoning else {})


def _preamble(preamble: replay.Preamble) -> Json:
    tools = [
        {
            "type": "function",
            "name": tool.name,
            "description": tool.description,
            "parameters": tool.schema,
            "strict": False,
        }
        for tool in preamble.tools
    ]
    return {name: value for name, value in (("instructions", preamble.system), ("tools", tools)) if value}


def _items(model: Model, request: Request) -> Iterator[bytes]:
    own = False
    for message in request.messages:
        if isinstance(message, Assistant):
            own = replay.written_by(message, WIRE, model)
            yield replay.once(message, f"{WIRE}{own}", _assistant, own)
        else:
            yield replay.once(message, f"{WIRE}{own}{model.vision}", _user, own, model.vision)


def _assistant(message: Assistant, own: bool) -> list[Json]:
    said = bool(message.text.strip())
    if own and (said or message.calls):
        items = list(message.raw)
        while items[-1]["type"] == "reasoning":  # refused without the item that it led to
            items.pop()
        return items
    calls = [_function_call(call, replay.portable_id(call.id)) for call in message.calls]
    if calls and not said:
        return calls
    return [
        {"type": "message", "role": "assistant", "content": message.text if said else replay.NO_REPLY},
        *calls,
    ]


def _function_call(call: Call, id: str) -> Json:
    name, arguments = replay.portable_name(call), replay.portable_arguments(call)
    return {"type": "function_call", "call_id": id, "name": name, "arguments": arguments}


def _user(message: User | Result, own: bool, vision: bool) -> list[Json]:
    text, images = replay.content(message, vision)
    pictures = [{"type": "input_image", "image_url": replay.data_url(i), "detail": "auto"} for i in images]
    content = [{"type": "input_text", "text": text}, *pictures] if pictures else text
    if isinstance(message, User):
        return [{"role": "user", "content": content}]
    id = message.call_id if own else replay.portable_id(message.call_id)
    return [{"type": "function_call_output", "call_id": id, "output": content}]


class _Reader(Reading):
    def __init__(self, request: Request, progress: Progress) -> None:
        super().__init__(request, progress)
        self._items: list[Json] = []
        self._response: Json = {}

    def event(self, event: Json) -> None:
        match event.get("type"):
            case "response.output_text.delta":
                self.show("text", event["delta"])
            case "response.reasoning_summary_text.delta" | "response.reasoning_text.delta":
                self.show("reasoning", event["delta"])
            case "response.function_call_arguments.delta":
                self.progress.count(event["delta"])
            case "response.created" if (tier := event["response"].get("service_tier")) != "auto":
                self.progress.surcharges = surcharges(tier)
            case "response.output_item.added":
                self.started = True
            case "response.output_item.done":
                self._items.append(event["item"])
            case "response.completed" | "response.incomplete" | "response.failed":
                self.whole({"status": event["type"].removeprefix("response.")} | event["response"])

    def whole(self, body: Json) -> None:
        self.started |= bool(self._items or body.get("output") or count(body.get("usage"), "input_tokens"))
        if body.get("status") not in ("completed", "incomplete", None):
            raise broken(body.get("error") or body["status"])
        if len(output := body.get("output") or []) > len(self._items):
            self._items = output
        self._response = body
        self.finished = self.closed = "output" in body or "status" in body

    def reply(self) -> Reply:
        if not self.finished:
            raise cut_short()
        calls = []
        for item in self._items:
            if item["type"] == "function_call":
                calls.append(self.call(item.get("call_id"), item.get("name"), item.get("arguments")))
                item |= _function_call(calls[-1], calls[-1].id)
        message = Assistant(
            text=self._parts("message", "content", "text"),
            reasoning=self._parts("reasoning", "summary", "text")
            or self._parts("reasoning", "content", "text"),
            calls=tuple(calls),
            raw=self._items,
            wire=WIRE,
            usage=openai_usage(
                self._response.get("usage"),
                "input_tokens",
                "output_tokens",
                self._response.get("service_tier"),
            ),
        )
        if refusal := self._parts("message", "content", "refusal"):
            return conclude(message, "refusal", refusal)
        if self._response.get("status") != "incomplete":
            return conclude(message, None)
        reason = (self._response.get("incomplete_details") or {}).get("reason") or "max_output_tokens"
        return conclude(message, _STOPS.get(reason, "paused"), "" if reason in _STOPS else reason)

    def _parts(self, type: str, group: str, field: str) -> str:
        parts = (part for item in self._items if item["type"] == type for part in item.get(group) or ())
        return "\n\n".join(part[field] for part in parts if part.get(field))
