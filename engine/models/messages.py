"""What the engine says to a model and hears back, in no vendor's terms."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

Json = dict[str, Any]
Stop = Literal["end", "tool_use", "max_tokens", "refusal", "context_exceeded", "paused", "prompt_cut"]
OnDelta = Callable[[Literal["text", "reasoning"], str], None]  # first called with "", as the reply begins
# `frugal` is low unless the org file says how the model should think. `low` is low whatever it says.
Effort = Literal["configured", "frugal", "low"]


@dataclass(frozen=True, slots=True)
class ToolSpec:
    name: str
    description: str
    schema: Json


@dataclass(frozen=True, slots=True)
class Call:
    id: str
    name: str
    arguments: str  # as the model wrote them, which may not be JSON


@dataclass(frozen=True, slots=True)
class Usage:
    """`input` includes cache reads and writes. `output` includes reasoning."""

    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    surcharges: tuple[str, ...] = ()  # the dearer tiers and regions that served it, such as `priority`


@dataclass(slots=True)
class Entry:
    """A message never changes, so this layer may keep what it works out about one in `memo`."""

    memo: dict[str, Any] = field(default_factory=dict, init=False, repr=False, compare=False)


@dataclass(slots=True)
class User(Entry):
    text: str
    images: Sequence[Json] = ()  # {media_type, data}, the data in base64
    shared: int = 0  # characters at its start with which other conversations open too


@dataclass(slots=True)
class Assistant(Entry):
    text: str = ""
    reasoning: str = ""
    calls: Sequence[Call] = ()
    raw: list[Json] = field(default_factory=list)  # the vendor's blocks, replayed verbatim
    wire: str = ""  # the format of `raw`
    binding: str = ""  # a digest of the system prompt and tools that it was written under
    provider: str = ""  # the org file's key
    model: str = ""
    usage: Usage | None = None  # None: the server reported none


@dataclass(slots=True)
class Result(Entry):
    call_id: str
    text: str
    ok: bool = True
    images: Sequence[Json] = ()


@dataclass(frozen=True, slots=True)
class Request:
    """There is no tool choice: current models refuse a forced one."""

    system: str
    tools: tuple[ToolSpec, ...]  # the same tuple from round to round, until the set changes
    messages: Sequence[User | Assistant | Result]
    max_output: int = 0  # 0 is the model's own cap
    effort: Effort = "configured"
    temperature: float | None = None  # sent only in the Chat format, to models that do not reason
    # Hang up once this is true of the reply's text. Only the Chat format does, and no usage comes back.
    enough: Callable[[str], bool] | None = None


@dataclass(frozen=True, slots=True)
class Reply:
    message: Assistant
    stop: Stop
    detail: str = ""  # the vendor's explanation of a refusal
