"""Replacing text in a file's bytes so that every other byte survives, and showing the change."""

import difflib
import re

from engine.core.secrets import MASK, Secrets
from engine.tools.near_match import closest, near_match
from engine.tools.reading import numbered
from engine.tools.tool import ToolError

_LINE = re.compile(r"[^\n]*\n|[^\n]+")
_LINE_END = re.compile(r"(\r?\n)")
_LARGEST_DIFF = 1_000_000  # bytes; comparing takes up to the square of the length
_LONGEST_LINE = 300  # characters, in an excerpt
_ADAPTED = "`old` matched apart from whitespace, quotes or line numbers, and `new` was fitted to the file."


def replace(data: bytes, old: str, new: str, *, everywhere: bool, secrets: Secrets) -> tuple[bytes, str]:
    """The edited bytes, and an account of the edit for the model."""
    text = data.decode(errors="surrogateescape")
    spans, note = _exact(text, old, everywhere), ""
    if not spans:
        skip = 1 if text.startswith("\ufeff") else 0
        if (near := near_match(text[skip:], old, new)) is None:
            raise ToolError(f"`old` was not found. {_hint(text, old, secrets)}")
        spans, new, note = [(near[0] + skip, near[1] + skip)], near[2], f" {_ADAPTED}"
    verbatim = "\n" not in new or (not note and old.replace("\r", "") == new.replace("\r", ""))
    parts, changed, done, line = [], [], 0, 0
    for start, end in spans:
        put = new if verbatim else _with_line_ends(new, text[start:end], _line_end(text, end))
        line += text.count("\n", done, start)
        changed.append(range(line, line + put.removesuffix("\n").count("\n") + 1))
        line += put.count("\n")
        parts += [text[done:start], put]
        done = end
    edited = "".join([*parts, text[done:]])
    if note and edited == text:
        raise ToolError("Nothing changed: `old` was not found exactly, and the file already reads as `new`.")
    return edited.encode(errors="surrogateescape"), _account(edited, changed, note, secrets)


def _exact(text: str, old: str, everywhere: bool) -> list[tuple[int, int]]:
    """A bare line feed in `old` matches either line end."""
    if old.replace("\r", "") not in text.replace("\r", ""):  # far quicker than the pattern on a miss
        return []
    pattern = re.compile(r"(?:\r\n|(?<!\r)\n)".join(map(re.escape, re.split(r"(?<!\r)\n", old))))
    first = pattern.search(text)
    if first and not everywhere and (second := pattern.search(text, first.start() + 1)):
        one, other = (text.count("\n", 0, match.start()) + 1 for match in (first, second))
        raise ToolError(
            f"`old` occurs more than once, first at lines {one} and {other}. "
            "Include more of the text around it, or set replace_all."
        )
    return [match.span() for match in pattern.finditer(text)]


def _line_end(text: str, at: int) -> str:
    end = text.find("\n", at)
    end = text.rfind("\n") if end < 0 else end
    return "\r\n" if end > 0 and text[end - 1] == "\r" else "\n"


def _with_line_ends(new: str, found: str, otherwise: str) -> str:
    """`new`, with each line ending as the line that it keeps or replaces did."""
    before, after = _LINE_END.split(found), _LINE_END.split(new)
    ends = before[1::2] or [otherwise]
    lines = difflib.SequenceMatcher(None, before[::2], after[::2], autojunk=False)
    for _, start, _, first, last in lines.get_opcodes():
        for line in range(first, min(last, len(after) // 2)):
            if after[2 * line + 1] == "\n":
                after[2 * line + 1] = ends[min(start + line - first, len(ends) - 1)]
    return "".join(after)


def _account(edited: str, changed: list[range], note: str, secrets: Secrets) -> str:
    """The model knows what it wrote, so it is shown where that landed and how it joins its neighbours."""
    if len(changed) > 1:
        starts = ", ".join(str(lines.start + 1) for lines in changed[:20])
        return f" in {len(changed)} places, at lines {starts}{'…' if len(changed) > 20 else '.'}"
    lines = _lines(edited, secrets)
    around = range(max(changed[0].start - 1, 0), min(changed[0].stop + 1, len(lines)))
    shown = [around] if len(around) <= 7 else [around[:3], around[-3:]]
    return f".{note}\n" + "\n…\n".join(_excerpt(lines, part) for part in shown)


def _hint(text: str, old: str, secrets: Secrets) -> str:
    if MASK in old or "\ufffd" in old:
        return "It holds a stand-in for a secret or for bytes that are not UTF-8: edit around that."
    lines = _lines(text, secrets)
    if not (like := closest(lines, old)):
        return "Nothing in the file is much like it. Check the path, or read the file."
    around = range(max(like.start - 1, 0), min(like.stop + 2, len(lines)))
    return f"This is the closest passage.\n{_excerpt(lines, around[:40])}"


def _lines(text: str, secrets: Secrets) -> list[str]:
    readable = text.encode(errors="surrogateescape").decode("utf-8-sig", errors="replace")
    return secrets.clean(readable, keep_lines=True).removesuffix("\n").split("\n")


def _excerpt(lines: list[str], which: range) -> str:
    cut = (lines[at] if len(lines[at]) <= _LONGEST_LINE else f"{lines[at][:_LONGEST_LINE]}…" for at in which)
    return numbered("".join(f"{line}\n" for line in cut), which.start + 1)


def unified_diff(name: str, before: bytes | None, after: bytes) -> str:
    if max(len(before or b""), len(after)) > _LARGEST_DIFF or b"\0" in (before or b""):
        return f"--- a/{name}\n+++ b/{name}\nThe file is binary or too large to compare.\n"
    old, new = (_LINE.findall(data.decode(errors="replace")) for data in (before or b"", after))
    lines = difflib.unified_diff(old, new, "/dev/null" if before is None else f"a/{name}", f"b/{name}")
    return "".join(
        line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines
    )
