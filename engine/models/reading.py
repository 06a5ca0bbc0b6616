"""What the wire formats share in putting a reply together."""

import json
import uuid
from collections.abc import Iterable
from functools import cached_property
from typing import Any, Literal

from engine.models.messages import Assistant, Call, Json, Reply, Request, Stop, Usage
from engine.models.prices import SURCHARGES
from engine.models.progress import Progress


class Reading:
    """The base of each format's reader."""

    def __init__(self, request: Request, progress: Progress) -> None:
        self.started = False
        self.finished = False
        self.closed = False
        self._request = request
        self.progress = progress

    def begin(self) -> None:
        self.progress("text", "")

    def show(self, kind: Literal["text", "reasoning"], text: str) -> None:
        if text:
            self.progress(kind, text)

    def call(self, id: Any, name: Any, arguments: Any) -> Call:
        """A call with an id of its own, whether the server gave none, or the same one as before."""
        if not id or not isinstance(id, str) or id in self._ids:
            id = f"call_{uuid.uuid4().hex[:24]}"
        self._ids.add(id)
        if arguments is not None and not isinstance(arguments, str):
            arguments = json.dumps(arguments, ensure_ascii=False)
        return Call(id, str(name or ""), arguments if arguments and arguments.strip() else "{}")

    @cached_property
    def _ids(self) -> set[str]:
        replies = (message for message in self._request.messages if isinstance(message, Assistant))
        return {call.id for message in replies for call in message.calls}


def joined(pieces: Iterable[str]) -> str:
    """Some servers split a character's surrogate pair between two chunks."""
    text = "".join(pieces)
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def conclude(message: Assistant, stop: Stop | None, detail: str = "") -> Reply:
    """`stop` is None for a reply that finished: then the calls that arrived decide, whatever was said."""
    if stop is None:
        return Reply(message, "tool_use" if message.calls else "end")
    if message.calls:
        detail = detail or f"It stopped while writing a call to {message.calls[-1].name}."
        message.calls, message.raw = (), []
    return Reply(message, stop, detail)


def count(report: Json | None, name: str) -> int:
    return max(int((report or {}).get(name) or 0), 0)


def surcharges(*reported: Any) -> tuple[str, ...]:
    return tuple(name for name in SURCHARGES if name in reported)


def openai_usage(report: Json | None, inward: str, outward: str, tier: Any) -> Usage | None:
    """Both OpenAI formats, which differ in their names. The input total includes the cache."""
    input = count(report, inward)
    if not report or not input:
        return None
    details = report.get(f"{inward}_details")
    read = min(count(details, "cached_tokens") or count(report, "prompt_cache_hit_tokens"), input)
    written = min(count(details, "cache_write_tokens"), input - read)
    # Some servers leave reasoning out of the output count, but not out of the total or the bill.
    output = max(count(report, outward), count(report, "total_tokens") - input)
    return Usage(input, output, read, written, surcharges(tier))
