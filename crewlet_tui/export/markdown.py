"""A document as Markdown. Long text goes inside a fence that it cannot close, and short text is escaped."""

import re
from collections.abc import Iterator, Sequence

from crewlet_tui.export.blocks import Block, Line, Passage, Section, Table
from crewlet_tui.literal import literal
from crewlet_tui.wording import joined

# `:`, `@` and `www.` would otherwise become links.
_SPECIAL = re.compile(r"[\\`*_\[\]<>&|#~$!@]|:(?=[^\s\d])|(?<=www)\.", re.IGNORECASE)


def render(document: Section) -> Iterator[str]:
    for at, text in enumerate(_block(document, 1)):
        yield "\n" * bool(at) + f"{text}\n"


def _block(block: Block, level: int) -> Iterator[str]:
    match block:
        case Line(text):
            yield f"*{_inline(text)}*"
        case Passage(text, kind, label):
            if label:
                yield f"**{_inline(label)}**"
            yield _fenced(literal(text).rstrip("\n"), "diff" if kind == "diff" else "text")
        case Table(head, rows):
            yield "\n".join([_row(head), "|" + " --- |" * len(head), *map(_row, rows)])
        case Section(title, blocks, status, about):
            yield f"{'#' * min(level, 6)} {_inline(title)}"
            if status or about:
                yield joined(status and f"**{status}**", _inline(about))
            for inner in blocks:
                yield from _block(inner, level + 1)


def _inline(text: str) -> str:
    return _SPECIAL.sub(r"\\\g<0>", " ".join(literal(text).split()))


def _row(cells: Sequence[str]) -> str:
    return f"| {' | '.join(map(_inline, cells))} |"


def _fenced(text: str, language: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text}\n{fence}"
