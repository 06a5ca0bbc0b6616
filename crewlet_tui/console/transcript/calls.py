"""How a tool call is drawn: one telling line, and under it the arguments, the diff and the result."""

from collections.abc import Iterator
from typing import Any

from crewlet_tui.console.text.lines import Line, Span, clean, hang, indent, plain, shorten, spread, wrap
from crewlet_tui.console.text.markdown import markdown
from crewlet_tui.console.transcript.block import PART, arrow
from crewlet_tui.tool_calls import DECISIVE, summary, understood
from crewlet_tui.wording import arguments_of, counted, duration, flat, headline, sign
from store.records import UNANSWERED, Json, ToolCall

NARROW = 56  # below this width, a quick call's time gives way to its arguments
PREVIEW = 8  # lines of a folded edit
_PROSE = ("summary", "artifact", "notes", "result")  # they need no label
_TODO = {"completed": ("✓ ", "done"), "in_progress": ("● ", "working")}
_DIFF = {"+": "done", "-": "error", "@": "muted", "\\": "muted"}


def is_submission(call: ToolCall) -> bool:
    """Only stored turns of version 0.1 have `submit_verdict`."""
    return call.name in ("submit_work", "submit_review", "submit_verdict", "submit_result")


def whole(call: ToolCall) -> str:
    """To copy or edit: a submission's document, an edit's diff, or else the result."""
    if is_submission(call):
        arguments = arguments_of(call.arguments)
        return str(next(filter(None, map(arguments.get, ("artifact", *_PROSE))), call.arguments))
    return call.diff or call.result or call.arguments


def draw_call(width: int, call: ToolCall, open: bool, glyph: Span, state: Span) -> list[Line]:
    """`glyph` and `state` stand in for the record's while the call has no result."""
    arguments, room = arguments_of(call.arguments), width - 7
    failed = call.status in ("error", "denied", "interrupted")
    if not glyph[0]:
        glyph = sign(call.status)
        timed = duration(call.seconds) if call.started_at and (width >= NARROW or call.seconds >= 1) else ""
        state = (call.status, "stopped") if failed and call.status != "error" else (timed, "muted")
    name = (f" {headline(call.name, 64)}  ", "bold error" if call.status == "error" else "bold")
    changes = _changes(call.diff)
    right = [*changes, *[("  ", "")] * bool(changes), state] if state[0] else changes
    head = spread([arrow(open), glyph, name, (summary(call.name, arguments), "")], right, width - 3)
    if open:
        body = list(_unfolded(call, arguments, room))
    elif failed:
        # A missed edit gives its reason first, and then a passage of the file.
        reason = call.result.partition("\n")[0] if call.name == "edit_file" else call.result
        said = [line for line in reason[-2_000:].splitlines() if line.strip()]
        body = plain("\n".join(said[-3:]), room, "error" if call.status == "error" else "stopped")[-4:]
    else:
        body = _preview(call, arguments, room)
    return indent([head, *indent(body, "    ")], "   ")


def draw_output(width: int, text: str, most: int = 5) -> list[Line]:
    """The last lines of a command that is still running, each cut to one row."""
    lines = [line for line in text.split("\n") if line.strip()][-most:]
    return indent([shorten([("│ ", "line"), (clean(line), "muted")], width - 7) for line in lines], " " * 7)


def _hunks(diff: str) -> list[str]:
    lines = diff.removesuffix("\n").split("\n")
    return lines[2:] if diff.startswith("--- ") else lines


def _changes(diff: str) -> Line:
    marks = [line[:1] for line in _hunks(diff)]
    return [(f"+{marks.count('+')}", "done"), (f" −{marks.count('-')}", "error")] if diff else []


def _diff_line(line: str) -> Line:
    return [(clean(line.removesuffix("\r")), _DIFF.get(line[:1], ""))]


def _preview(call: ToolCall, arguments: Json, width: int) -> list[Line]:
    if call.diff:
        changed = [line for line in _hunks(call.diff) if line[:1] in ("+", "-")]
        rest = [[(f"… {counted(len(changed) - PREVIEW, 'more line')}", "muted")]] * (len(changed) > PREVIEW)
        return [*(shorten(_diff_line(line[:500]), width) for line in changed[:PREVIEW]), *rest]
    todos = understood(call.name, arguments).get("todos") if call.name == "todo_write" else None
    return [
        shorten(
            [_TODO.get(str(todo.get("status")), ("○ ", "muted")), (headline(str(todo.get("content"))), "")],
            width,
        )
        for todo in (todos[:PREVIEW] if isinstance(todos, list) else ())
        if isinstance(todo, dict)
    ]


def _unfolded(call: ToolCall, arguments: Json, width: int) -> Iterator[Line]:
    if is_submission(call):
        yield from _submission(arguments, width)
        if call.status == "ok":
            return
    elif call.diff:  # it says all that the arguments do
        for line in _hunks(call.diff[:PART]):
            [(text, tone)] = _diff_line(line)
            yield from hang((text[:1], tone), wrap([(text[1:], tone)], width - 1))
        yield from _cut_short(call.diff)
    else:
        for key, value in arguments.items():
            yield from _field(key, value, width)
    if call.status in UNANSWERED:
        return
    facts = [counted(call.result.count("\n") + 1, "line") if call.result else "empty"]
    facts += [counted(len(call.images), "image")] * bool(call.images)
    facts += [f"the model got {len(call.shown):,} characters"] * bool(call.shown)
    yield spread([(" · ".join(["result", *facts]), "muted")], [], width, "╌")
    yield from plain(call.result[:PART], width)


def _cut_short(text: str) -> list[Line]:
    return [[(f"… {len(text) - PART:,} more characters; e opens it all", "muted")]] * (len(text) > PART)


def _submission(arguments: Json, width: int) -> list[Line]:
    lines: list[Line] = []
    for key, value in arguments.items():
        if key in _PROSE and isinstance(value, str) and value.strip():
            lines += [[]] * bool(lines) + markdown(value, width)
        elif key not in DECISIVE and value not in ("", [], None):
            lines += _field(key.replace("_", " "), value, width)
    return lines


def _field(key: str, value: Any, width: int, depth: int = 0) -> list[Line]:
    label = (f"{headline(key, 64)}: ", "muted")
    if isinstance(value, list) and all(isinstance(item, str) and len(item) < 30 for item in value):
        value = ", ".join(value)
    if isinstance(value, dict | list) and value and depth < 4:
        items = value.items() if isinstance(value, dict) else enumerate(value, 1)
        inner = (line for name, item in items for line in _field(str(name), item, width - 2, depth + 1))
        return [[label], *indent(inner)]
    text = flat(value)
    if "\n" in text:
        return [[label], *indent(plain(text, width - 2))]
    return wrap([label, (clean(text), "")], width)
