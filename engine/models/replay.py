"""What the wire formats share in writing a request. Each part is encoded once, and then only joined."""

import hashlib
import json
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from engine.models.catalogue import Model
from engine.models.messages import Assistant, Call, Entry, Json, Request, Result, ToolSpec, User

# Vendors refuse an empty message, and leaving it out would break the turn-taking that some demand.
NO_REPLY = "(no reply)"
MIXED = "+"  # after a binding: the thinking before this reply was written under another one
_NO_TEXT = "(empty)"
_NO_VISION = "[An image is left out here: this model cannot see images.]"
_PORTABLE_ID = re.compile(r"[A-Za-z0-9_-]{1,40}")
_KEPT_PREAMBLES = 128
_encoder = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"))


def encode(value: Any) -> bytes:
    return _encoder.encode(value).encode(errors="replace")


def array(parts: Iterable[bytes]) -> bytes:
    return b"[%b]" % b",".join(parts)


def document(settings: Json, encoded: bytes, name: bytes, items: Iterable[bytes]) -> bytes:
    """A request body: `settings`, then members that are `encoded` already, then the list `name`."""
    return b'%b%b,"%b":%b}' % (encode(settings)[:-1], encoded, name, array(items))


def once(message: Entry, form: str, build: Callable[..., list[Json]], *arguments: Any) -> bytes:
    """The items that `build` makes of a message, encoded and comma-separated."""
    encoded: bytes | None = message.memo.get(form)
    if encoded is None:
        encoded = message.memo[form] = encode(build(message, *arguments))[1:-1]
    return encoded


@dataclass(slots=True)
class Preamble:
    """The system prompt and tools of a request."""

    system: str
    tools: tuple[ToolSpec, ...]
    binding: str
    text: bytes  # all of it, for measuring
    _forms: dict[str, bytes] = field(default_factory=dict)

    def members(self, wire: str, build: Callable[["Preamble"], Json]) -> bytes:
        """What `build` makes of it, encoded to follow other members of an object."""
        if wire not in self._forms:
            members = build(self)
            self._forms[wire] = b"," + encode(members)[1:-1] if members else b""
        return self._forms[wire]


_preambles: dict[tuple[int, str], Preamble] = {}


def preamble(request: Request) -> Preamble:
    # An entry holds on to its tuple of tools, so no other tuple can take that id.
    key = (id(request.tools), request.system)
    found = _preambles.pop(key, None)
    if found is None:
        tools = sorted(encode([tool.name, tool.description, tool.schema]) for tool in request.tools)
        text = array([encode(request.system), *tools])
        found = Preamble(request.system, request.tools, _digest(text), text)
        if len(_preambles) >= _KEPT_PREAMBLES:
            del _preambles[next(iter(_preambles))]
    _preambles[key] = found
    return found


def earlier_preamble(binding: str) -> Preamble | None:
    return next((found for found in _preambles.values() if found.binding == binding), None)


def effort(model: Model, request: Request) -> str:
    """The reasoning effort to ask for, or "" for the model's own."""
    entry = model.provider
    lowered = request.effort == "low" or (request.effort == "frugal" and not entry.sets_reasoning)
    return "low" if lowered else entry.reasoning_effort


def written_by(message: Assistant, wire: str, model: Model) -> bool:
    """Whether `raw` may go back to this model: another would refuse its signatures and extra fields."""
    if message.wire != wire or not message.raw or "disowned" in message.memo:
        return False
    # Claude models read each other's blocks, and the API drops any that one cannot.
    kin = wire == "anthropic" and "claude" in message.model and "claude" in model.id
    return kin or (message.provider, message.model) == (model.key, model.id)


def disown(request: Request) -> bool:
    """Have every reply so far rebuilt from its text and calls. False if that changes nothing."""
    replies = [m for m in request.messages if isinstance(m, Assistant) and m.raw and "disowned" not in m.memo]
    for message in replies:
        message.memo["disowned"] = True
    return bool(replies)


def content(message: User | Result, vision: bool) -> tuple[str, list[Json]]:
    """A message's text, never empty, and the images that the model can take."""
    text = message.text if message.text.strip() else _NO_TEXT
    if message.images and not vision:
        return f"{text}\n{_NO_VISION}", []
    return text, list(message.images)


def data_url(image: Json) -> str:
    return f"data:{image['media_type']};base64,{image['data']}"


def portable_id(id: str) -> str:
    """A call id that every vendor accepts, and the same one each time."""
    return id if _PORTABLE_ID.fullmatch(id) else f"call_{_digest(encode(id))}"


def portable_name(call: Call) -> str:
    """A model may call a tool by a name that its own vendor would refuse to be sent."""
    return re.sub(r"[^A-Za-z0-9_-]", "_", call.name)[:64] or "unnamed"


def parse_arguments(arguments: str) -> Json | None:
    """None unless they are one strict JSON object."""
    try:
        value = json.loads(arguments)
        json.dumps(value, allow_nan=False, ensure_ascii=False).encode()
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def portable_arguments(call: Call) -> str:
    """Servers parse the arguments of past calls, and refuse the whole request if they cannot."""
    return "{}" if parse_arguments(call.arguments) is None else call.arguments


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:24]
