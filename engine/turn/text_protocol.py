"""The text protocol, for a model that does not call tools: calls and edits are read from what it writes."""

import json
import re
from collections.abc import Collection, Iterator, Sequence
from typing import Literal, NamedTuple

from engine.models.messages import Json, ToolSpec
from store.records import ToolCall

Expected = Literal["edits", "verdict", "answer"]  # what a reply with no call in it stands for
ID_PREFIX = "text_"

_THINKING = re.compile(r"\A.*</think>", re.S)
_FENCE = re.compile(
    r"^(?P<indent> *)(?P<fence>`{3,}|~{3,})(?P<info>[^`\n]*)\n(?P<body>.*?)^(?P=indent)(?P=fence)[ \t]*$",
    re.S | re.M,
)
_QUOTED = re.compile(rf"{_FENCE.pattern}|`[^`\n]+`", re.S | re.M)
_CALL_TAG = re.compile(
    r"<(?P<tag>tool_call|function_call|tool_use)>(?P<body>.*?)(?:</(?P=tag)>|\Z)"
    r"|(?P<bare><(?:function=|invoke name=).*?</(?:function|invoke)>|\[TOOL_CALLS\].*)",
    re.S,
)
_XML_NAME = re.compile(r"<(?:function=|invoke name=\"?)([\w-]+)")
_XML_PARAMETER = re.compile(r"<parameter(?:=| name=\"?)([\w-]+)\"?>\n?(.*?)\n?</parameter>", re.S)
_REPLACEMENT = re.compile(r"^<{5,} SEARCH\n(.*?)^={5,}\n(.*?)^>{5,} REPLACE$", re.S | re.M)
_PATH = re.compile(r"(?<![\w./-])((?:[\w.-]+/)*(?:[\w.-]*\.[A-Za-z]\w{0,9}|Makefile|Dockerfile))(?![\w/(])")
_PATH_COMMENT = re.compile(rf"\s*(?:#|//|--|/\*|<!--)?\s*(?:[Ff]ile\w*: )?{_PATH.pattern}\s*(?:\*/|-->)?")
_NOT_A_FILE = {"bash", "sh", "shell", "console", "text", "plaintext", "output", "diff"}
_VERDICT = re.compile(r"(?<!not )(?<!n't )\b(APPROVE|REVISE)D?\b", re.I)


class Written(NamedTuple):
    """A call that was found in a reply's text."""

    name: str
    arguments: str


def describe(tools: Sequence[ToolSpec]) -> str:
    """A line for each tool, such as `read_file(path, limit?): Read a file.`"""

    def line(tool: ToolSpec) -> str:
        names = (
            "|".join(map(str, schema["enum"])).join([f"{name}: ", ""]) if "enum" in schema else name
            for name, schema in tool.schema.get("properties", {}).items()
            if name in tool.schema.get("required", ())
        )
        return f"{tool.name}({', '.join(names)}): {tool.description.partition('. ')[0].removesuffix('.')}."

    return "\n".join(map(line, tools))


def results(calls: Sequence[ToolCall]) -> str:
    """One round's results, as the message that answers it."""
    return "\n\n".join(
        f"[{call.name}{'' if call.status == 'ok' else ' failed'}] {call.shown or call.result}"
        for call in calls
    )


def calls_in(text: str, tools: Collection[str]) -> tuple[list[Written], str]:
    """The calls in any of the forms that models are trained to write, and the text without them."""
    text = _THINKING.sub("", text).strip()
    quoted = [match.span() for match in _QUOTED.finditer(text)]
    marked = [m for m in _CALL_TAG.finditer(text) if not any(a <= m.start() < b for a, b in quoted)]
    if marked:
        calls = [call for match in marked for call in _marked(match["body"] or match["bare"] or "")]
        return calls, text[: marked[0].start()].strip()
    # With no markup, only JSON that names one of the tools is a call.
    for start, body in [(0, text), *((m.start(), m["body"]) for m in _FENCE.finditer(text))]:
        if (calls := list(_from_json(body))) and all(call.name in tools for call in calls):
            return calls, text[:start].strip()
    return [], text


def implied_calls(text: str, expected: Expected) -> list[Written]:
    """What a reply with no call asks for: its edits, if any are expected, and then its submission."""
    said = _FENCE.sub("", _REPLACEMENT.sub("", text)).strip()
    if expected == "edits":
        edits = list(_edits(text))
        summary = " ".join(
            line for line in said.splitlines() if not _PATH_COMMENT.fullmatch(line.strip("*`#: "))
        )
        return (
            [*edits, _submission(summary=" ".join(summary.split()) or "Changed the code.")] if edits else []
        )
    if expected == "verdict":
        verdicts = _VERDICT.findall(said)
        return [_submission(summary=text, verdict=verdicts[-1].lower())] if verdicts else []
    return [_submission(summary=said[:200], artifact=text)] if text else []


def has_code(text: str) -> bool:
    return bool(_FENCE.search(text))


def _submission(**fields: str) -> Written:
    return _written("submit_work", {"outcome": "delivered"} | fields)


def _written(name: str, arguments: Json) -> Written:
    return Written(name, json.dumps(arguments, ensure_ascii=False))


def _marked(body: str) -> list[Written]:
    """Markup that cannot be read is still a call, so that the model is told and it never passes for prose."""
    if name := _XML_NAME.search(body):
        return [_written(name[1], dict(_XML_PARAMETER.findall(body)))]
    named = re.search(r'"name"\s*:\s*"([\w-]+)"', body)
    calls = list(_from_json(body.removeprefix("[TOOL_CALLS]")))
    return calls or [Written(named[1] if named else "unnamed", body.strip() or "?")]


def _from_json(text: str) -> Iterator[Written]:
    try:
        value = json.loads(text, strict=False)
    except (ValueError, RecursionError):
        return
    for call in value if isinstance(value, list) else [value]:
        if isinstance(call, dict) and isinstance(name := call.get("name") or call.get("tool"), str):
            keys = (key for key in ("arguments", "parameters", "input", "args") if key in call)
            arguments = call.get(next(keys, ""), {})
            yield Written(name, arguments) if isinstance(arguments, str) else _written(name, arguments)


def _edits(text: str) -> Iterator[Written]:
    """Each code block, with the path that stands on it, in it or just before it."""
    blocks = [(m.start(), m.end(), m["info"], m["indent"], m["body"]) for m in _FENCE.finditer(text)]
    blocks = blocks or [(m.start(), m.end(), "", "", m[0]) for m in _REPLACEMENT.finditer(text)]
    after = 0
    for start, end, info, indent, body in blocks:
        body = re.sub(rf"^{indent}", "", body, flags=re.M)
        lead_in = text[after:start].strip().rpartition("\n")[2]
        after = end
        first, _, rest = body.partition("\n")
        if inside := _PATH_COMMENT.fullmatch(first):
            body = rest
        paths = [*_PATH.findall(info), *([inside[1]] if inside else []), *_PATH.findall(lead_in)[::-1]]
        path = paths[0] if paths else ""
        if replacements := _REPLACEMENT.findall(body):
            for old, new in replacements:
                yield _written("edit_file", {"path": path, "old": old, "new": new})
        elif info.strip().lower() not in _NOT_A_FILE or (
            path and _PATH_COMMENT.fullmatch(lead_in.strip("*`: "))
        ):
            yield _written("update_file", {"path": path, "content": body})
