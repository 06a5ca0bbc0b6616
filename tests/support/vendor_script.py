"""What a test sees of a request to the loopback vendor, and the replies and faults it may answer with."""

import json
import re
import threading
from dataclasses import dataclass, field
from functools import cached_property

IMAGE_TOKENS = 1_000
FRAMING_TOKENS = 3
STOPS = (None, "max_tokens", "refusal", "context_exceeded", "paused")
DIALECTS = {
    "index_zero": "parallel calls all carry index 0",
    "empty_tool_calls": "text arrives beside `tool_calls: []`",
    "stop_with_calls": "calls end with the finish reason `stop`",
    "reasoning_content": "thinking arrives as `reasoning_content`, and must be sent back with its calls",
    "no_stream": "a request to stream gets one JSON document",
}


def tokens(text):
    return (len(text.encode(errors="replace")) + 3) // 4


@dataclass
class Part:
    """One block of a request or a reply, in no vendor's terms."""

    role: str  # tools, system, user, assistant
    kind: str  # tool, text, image, thinking, redacted, call, result
    text: str = ""
    id: str = ""
    name: str = ""
    seal: str = ""  # the signature of thinking
    breakpoint: bool = False
    attached: bool = False  # belongs to the tool result before it

    @property
    def tokens(self):
        return IMAGE_TOKENS if self.kind == "image" else tokens(self.name + self.text)

    @property
    def thinks(self):
        return self.kind in ("thinking", "redacted")

    @property
    def identity(self):
        return "\0".join((self.role, self.kind, self.id, self.name, self.text, "")).encode(errors="replace")


@dataclass
class Seen:
    """A request that the vendor accepted."""

    wire: str
    model: str
    key: str
    max_output: int  # 0: the request set no cap
    body: dict = field(repr=False)
    parts: list[Part] = field(repr=False)

    def _texts(self, role, kind, start=0):
        return [part.text for part in self.parts[start:] if (part.role, part.kind) == (role, kind)]

    @cached_property
    def _reply_ends(self):
        roles = [part.role for part in self.parts] + [""]
        return [at for at in range(1, len(roles)) if roles[at - 1] == "assistant" != roles[at]]

    @property
    def system(self):
        return "\n".join(self._texts("system", "text"))

    @property
    def tools(self):
        return [part.name for part in self.parts if part.kind == "tool"]

    @property
    def said(self):
        """Every user text in order, without the tool results. A shared prefix is one with what follows it."""
        texts, joins = [], False
        for part in self.parts:
            if (part.role, part.kind) == ("user", "text"):
                texts.append(texts.pop() + part.text if joins else part.text)
                joins = part.breakpoint
        return texts

    @property
    def task(self):
        return next(iter(self.said), "")

    @property
    def latest_task(self):
        """What this turn was told, if it goes on with an earlier turn's conversation."""
        return next((text for text in reversed(self.said) if "## Task\n" in text), self.task)

    @property
    def turn_round(self):
        """The round, counted from the latest task."""
        start = max(
            (at for at, p in enumerate(self.parts) if p.role == "user" and "## Task\n" in p.text), default=0
        )
        return sum(end > start for end in self._reply_ends) + 1

    @property
    def seat(self):
        found = re.search(r"You are .+ \(@([\w-]+)\)", f"{self.system}\n{self.task}")
        return found[1] if found else ""

    @property
    def text(self):
        """Everything in the request, unescaped, as one string."""
        return "\n".join(f"{p.name} {p.text}" if p.name else p.text for p in self.parts if p.kind != "image")

    @property
    def round(self):
        return len(self._reply_ends) + 1

    @property
    def results(self):
        """The text of each tool result since the last assistant message."""
        return self._texts("user", "result", max(self._reply_ends, default=0))

    @property
    def all_results(self):
        return self._texts("user", "result")

    @property
    def images(self):
        return sum(part.kind == "image" for part in self.parts)

    @property
    def input_tokens(self):
        return sum(part.tokens + FRAMING_TOKENS for part in self.parts)


@dataclass(frozen=True)
class Call:
    name: str
    arguments: str


@dataclass(frozen=True)
class Say:
    text: str = ""
    calls: tuple[Call, ...] = ()
    thinking: str = ""
    redacted: bool = False  # adds a block of redacted thinking
    stop: str | None = None  # one of STOPS. OpenAI has no pause, and spells context_exceeded as a 400
    output_tokens: int | None = None  # billed in place of the reply's size, like hidden reasoning
    usage: bool = True  # false: billed, but not reported
    reads: int = 0  # Chat only: the server reads and counts no more input than this, and does not say so
    tier: tuple[str, str] = ("", "1")  # a dearer way of serving it, and the factor on its price
    chunks: int = 3  # deltas for each block
    pace: float = 0  # seconds between deltas
    delay: float = 0  # seconds before the first byte
    gate: threading.Event | None = None  # the deltas stream, but the reply does not end until this is set
    dialect: tuple[str, ...] = ()  # of DIALECTS; only Chat has them

    def pieces(self, text):
        size = max(1, -(-len(text) // self.chunks))
        return [text[at : at + size] for at in range(0, len(text), size)]


@dataclass(frozen=True)
class HttpError:
    status: int
    retry_after: float | None = None
    message: str = ""
    code: str | None = None
    in_stream: bool = False  # sent as the first event of a 200


@dataclass(frozen=True)
class Broken:
    say: Say
    how: str


Fault = HttpError | Broken


def say(text="", *calls, dialect=(), **options):
    """A reply. The options are the fields of Say; `dialect` is one name or several."""
    if isinstance(text, Call):
        text, calls = "", (text, *calls)
    reply = Say(text, calls, dialect=(dialect,) if isinstance(dialect, str) else tuple(dialect), **options)
    assert reply.stop in STOPS, f"stop is one of {STOPS}"
    assert set(reply.dialect) <= set(DIALECTS), f"dialects are {list(DIALECTS)}"
    return reply


def call(name, /, **arguments):
    return Call(name, json.dumps(arguments, ensure_ascii=False))


def raw_call(name, text):
    """A call whose arguments are exactly `text`, which need not be JSON."""
    return Call(name, text)


def http_error(status, retry_after=None, message="", code=None, in_stream=False):
    return HttpError(status, retry_after, message, code, in_stream)


def broken(reply, how="error_event"):
    """`reply` breaks off half-way: with an error inside the 200, a clean end, or a dropped connection."""
    assert how in ("error_event", "eof", "drop")
    return Broken(reply, how)
