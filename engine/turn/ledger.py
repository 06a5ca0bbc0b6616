"""Tool calls written out for a model that did not make them, or no longer remembers them.

Structure is kept whole. A long value is condensed, or shown by its head and tail. Only text that was
written to a file is shown by its size alone.
"""

import hashlib
import json
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from engine.tools.spellings import meant
from engine.turn.prompt import shortened
from store.records import ToolCall

SHORT_VALUE = 200  # characters; always shown as it is
LONGEST_VALUE = 2_000
MOST_READS = 12
Condense = Callable[[str], Awaitable[str]]  # gives "" if it cannot


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:12]


async def render(
    calls: Sequence[ToolCall], condense: Condense | None = None, *, results: bool = False
) -> str:
    """One line for each call. Only reads are ever left out, as they can be made again.

    `condense` is spent only on calls that reached somebody: what went into a file is still in the file.
    With `results`, the end of what each write returned is added as evidence.
    """
    reads = [call.id for call in calls if call.effect == "read"]
    omitted = set(reads[:-MOST_READS])
    lines = [f"({len(omitted)} earlier reads are not shown)"] if omitted else []
    for call in calls:
        if call.id not in omitted:
            lines.append(await _line(call, condense if call.surface else None, results))
    return "\n".join(lines)


async def _line(call: ToolCall, condense: Condense | None, results: bool) -> str:
    wrote_a_file = call.status == "ok" and (call.name in ("write_file", "edit_file") or bool(call.diff))

    async def payload(value: Any, name: str = "") -> Any:
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, sort_keys=True)
        if len(text) <= SHORT_VALUE:
            return value
        if wrote_a_file and meant(name, ("content", "new")):
            return f"({len(text):,} characters, written to the file)"
        if condense and (short := await condense(text)):
            return short
        return value if len(text) <= LONGEST_VALUE else shortened(text, LONGEST_VALUE)

    try:
        arguments = {key: await payload(value, key) for key, value in json.loads(call.arguments).items()}
    except (ValueError, AttributeError, RecursionError):
        arguments = await payload(call.arguments)
    status = {"ok": "success", "interrupted": "interrupted, outcome unknown"}.get(call.status, call.status)
    line = f"- {call.name} {json.dumps(arguments, ensure_ascii=False, sort_keys=True)} → {status}"
    if call.effect == "read" and call.status == "ok":
        return line + " (read)"
    if results:
        return f"{line}, ending: {json.dumps(call.result[-SHORT_VALUE:], ensure_ascii=False)}"
    return line if call.status == "ok" else f"{line}: {await payload(call.result)}"


def transcript_of(calls: Sequence[ToolCall]) -> str:
    return "\n\n".join(f"{c.name} {c.arguments}\n→ {c.status}: {c.shown or c.result}" for c in calls)
