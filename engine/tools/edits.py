"""Replacing text in a file's bytes so that every other byte survives, and showing the change."""

import difflib
import re

from engine.core.secrets import MASK
from engine.tools.tool import ToolError

_LINE = re.compile(r"[^\n]*\n|[^\n]+")
_LINE_END = re.compile(r"(\r?\n)")
_LARGEST_DIFF = 1_000_000  # bytes; comparing takes up to the square of the length


def replace(data: bytes, old: str, new: str, *, everywhere: bool) -> tuple[bytes, int]:
    """The edited bytes and the number of replacements. A bare line feed in `old` matches either line end."""
    text = data.decode(errors="surrogateescape")
    pattern = re.compile(r"(?:\r\n|(?<!\r)\n)".join(map(re.escape, re.split(r"(?<!\r)\n", old))))
    first = pattern.search(text)
    if first is None:
        raise ToolError(f"`old` was not found. {_hint(text, old)}")
    if not everywhere and (second := pattern.search(text, first.start() + 1)):
        one, other = (text.count("\n", 0, match.start()) + 1 for match in (first, second))
        raise ToolError(
            f"`old` occurs more than once, first at lines {one} and {other}. "
            "Include more of the text around it, or set replace_all."
        )

    def replacement(match: re.Match[str]) -> str:
        if "\n" not in new or old.replace("\r", "") == new.replace("\r", ""):  # a change of line ends alone
            return new
        end = text.find("\n", match.end())
        end = text.rfind("\n") if end < 0 else end
        return _with_line_ends(new, match[0], "\r\n" if end > 0 and text[end - 1] == "\r" else "\n")

    edited, count = pattern.subn(replacement, text)
    return edited.encode(errors="surrogateescape"), count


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


def _hint(text: str, old: str) -> str:
    if MASK in old or "\ufffd" in old:
        return "It holds a stand-in for a secret or for bytes that are not UTF-8: edit around that."
    if old.strip() and "".join(old.split()) in "".join(text.split()):
        return "The file has that text with different whitespace. Read it again and copy it exactly."
    return "Read the file again and copy the text exactly."


def unified_diff(name: str, before: bytes | None, after: bytes) -> str:
    if max(len(before or b""), len(after)) > _LARGEST_DIFF or b"\0" in (before or b""):
        return f"--- a/{name}\n+++ b/{name}\nThe file is binary or too large to compare.\n"
    old, new = (_LINE.findall(data.decode(errors="replace")) for data in (before or b"", after))
    lines = difflib.unified_diff(old, new, "/dev/null" if before is None else f"a/{name}", f"b/{name}")
    return "".join(
        line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines
    )
