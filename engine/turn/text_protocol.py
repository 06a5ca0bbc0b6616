"""The text protocol, for a model that does not call tools: calls and edits are read from what it writes."""

import json
import re
from collections.abc import Collection, Iterator, Sequence
from typing import Literal, NamedTuple

from engine.code.gaps import GAP
from engine.models.messages import Call, Json, ToolSpec
from store.records import ToolCall

# What a reply with no call in it stands for. An `edit` is one block, and a `revision` may have none.
Expected = Literal["edits", "edit", "revision", "verdict", "answer"]
_CODE = ("edits", "edit", "revision")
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
_VERDICT = re.compile(r"(?<!not )(?<!n't )\b(APPROV|REVIS)(?:ED?|AL|ION)\b", re.I)
_BARE_CODE = re.compile(
    r"(async |export |pub )*(def|class|function|fn|func) \w+.*[:{(]$|from \S+ import (?s:.*)\ndef ", re.M
)
_SHOULD_BE = re.compile(r"\b(?:should be|to|with):?\s*?(?:`([^`\n]+)`|\n((?: {4}.*\n?)+))")
# Code with no fence ends where prose begins or, if one function was asked for, where anything else does.
_BARE_CODE_ENDS = [
    re.compile(rf"^([ \t]+\S.*|\}};?)\n\n+(?={follows})", re.M)
    for follows in (r"[A-Z][a-z']*,? [a-z`]", r"[^\s}]")
]
_DIFF_HEADER = re.compile(r"(diff --git|index|---|\+\+\+|@@) ")
_CALL_BEGUN = re.compile(r"<(tool_|function|invoke)|\[TOOL_CALLS\]|\A\s*[{\[]")
_CODE_BEGUN = re.compile(r"```|~~~|<{5}")
_RULED = re.compile(r"\W*(Verdict\W*)?APPROVED?\W*[.\n]")
_LONGEST_VERDICT = 600
_LONGEST_AFTERWORD = 200  # characters of prose after a reply's last code block
_LONGEST_PREAMBLE = 1_000  # and before a first call or block
_LONGEST_DIAGNOSIS = 600  # and before the one block that was asked for
_LOOP = 150  # a reply that has written its last so many characters four times will not stop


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


def with_calls(text: str, calls: Sequence[Call]) -> str:
    written = (f'<tool_call>{{"name": "{c.name}", "arguments": {c.arguments}}}</tool_call>' for c in calls)
    return "\n".join([text, *written]).strip()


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
    if expected in _CODE:
        if not has_code(text) and _BARE_CODE.match(text):
            ended = _BARE_CODE_ENDS[expected == "edit"].search(text)
            text = f"```\n{text[: ended.end()].rstrip() if ended else text}\n```"
        elif not has_code(text) and expected == "edit" and (lines := _SHOULD_BE.findall(text)):
            text = f"```\n{''.join(lines[-1]).rstrip()}\n```"
        edits = list(_edits(text))
        if not edits and said and expected == "revision":
            return [_submission(outcome="no_action", summary=said)]
        before = text[: block.start()] if (block := _FENCE.search(text)) else said
        prose = (line for line in before.splitlines() if not _PATH_COMMENT.fullmatch(line.strip("*`#: ")))
        summary = " ".join(" ".join(prose).split()) or "Changed the code."
        return [*edits, _submission(summary=summary)] if edits else []
    if expected == "verdict":
        said = said.replace("APPROVE or REVISE", "")  # the form, copied
        # A reply that opens with its verdict may go on to use either word.
        found = _VERDICT.match(re.sub(r"\A\W*(Verdict\W*)?", "", said)) or next(
            reversed([*_VERDICT.finditer(said)]), None
        )
        return [_submission(summary=text, verdict=f"{found[1].lower()}e")] if found else []
    return [_submission(summary=said[:200], artifact=text)] if text else []


def is_complete(expected: Expected | None, shown: str, text: str) -> bool:
    """Whether the rest of a reply is not worth the wait. `shown` is the prompt, with single spaces."""
    if "<think>" in text and "</think>" not in text:
        return False
    text = _THINKING.sub("", text).lstrip()
    if text.count(text[-_LOOP:]) >= 4 and len(set(text[-_LOOP:])) > 15:
        return True
    if expected == "verdict":
        return (len(text) > _LONGEST_VERDICT and not _CALL_BEGUN.search(text)) or bool(_RULED.match(text))
    blocks = list(_FENCE.finditer(text))
    if expected not in _CODE or _CALL_BEGUN.search(text):
        return False
    if expected == "edit" and not blocks and f" {GAP}\n" in text and text.startswith("```"):
        return True  # it has copied the gap that it was to fill
    if not blocks and _BARE_CODE.match(text):
        return bool(_BARE_CODE_ENDS[expected == "edit"].search(text))
    if not blocks:
        longest = _LONGEST_DIAGNOSIS if expected == "edit" else _LONGEST_PREAMBLE
        return len(text) > longest and not _CODE_BEGUN.search(text)
    after = text[blocks[-1].end() :]
    code = [block["body"] for block in blocks if _BARE_CODE.search(block["body"])]
    new = [body for body in code if " ".join(body.split()) not in shown]
    # A copy of the old code may be a quotation before the new, unless the reply opens with it.
    answered = new or (code and not blocks[0].start())
    if (answered and expected == "edit") or len(code) > len(set(code)):
        return True
    if begun := re.search(r"(```|~~~).*\n(?s:(.{80,}))", after):
        again = any(body.startswith(begun[2]) for body in new)
        copies_on = not new and " ".join(begun[2].split()) in shown and begun[2][:80] not in "".join(code)
        return again or (bool(code) and copies_on)
    in_code = "```" in after or "~~~" in after
    return not in_code and len(after) > _LONGEST_AFTERWORD and not _PATH.search(after[-_LONGEST_AFTERWORD:])


def only_talks(text: str) -> bool:
    """Whether a model that was offered tools is well into a reply that calls none."""
    return len(text) > _LONGEST_PREAMBLE and "<think>" not in text and not _CALL_BEGUN.search(text)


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
    lines = [{line.strip() for line in block[-1].splitlines()} - {""} for block in blocks]
    after = 0
    for n, (start, end, info, indent, body) in enumerate(blocks):
        body = re.sub(rf"^{indent}", "", body, flags=re.M)
        lead_in = text[after:start].strip().rpartition("\n")[2]
        after = end
        if len(lines[n]) <= 3 and any(lines[n] < later for later in lines[n + 1 :]):
            continue  # the changed lines, before the whole function
        if info.strip().lower() == "diff":
            info, body = " ".join(re.findall(r"^\+\+\+ (?:b/)?(\S+)", body, re.M)), _after_the_diff(body)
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


def _after_the_diff(body: str) -> str:
    """A diff without hunk headers is a small model's, which marks only the lines that it changes."""
    lines = [line for line in body.splitlines(keepends=True) if not _DIFF_HEADER.match(line)]
    margin = 1 if all(line[0] in " +-\n" for line in lines) and "\n@@" in f"\n{body}" else 0
    kept = (re.sub(r"^\+", " ", line) for line in lines if line[0] != "-")
    shifted = (line[margin:] or "\n" for line in kept)
    return "".join(line if margin else _on_a_stop(line) for line in shifted)


def _on_a_stop(line: str) -> str:
    """A sign and its space push a line one or two columns past its indentation."""
    return line[(len(line) - len(line.lstrip(" "))) % 4 :]
