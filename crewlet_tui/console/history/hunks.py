"""A patch as numbered, highlighted rows, and the pane that shows them."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import PurePosixPath
from typing import NamedTuple

from rich.cells import chop_cells
from rich.syntax import Syntax
from textual.content import Content

from crewlet_tui.console.look import toned
from crewlet_tui.console.text.code import highlight
from crewlet_tui.console.widgets.flow import Flow
from crewlet_tui.literal import literal
from crewlet_tui.wording import one_line
from engine.workspace.workspace import Change

LONGEST_HIGHLIGHTED = 500  # characters in a line
_HUNK = re.compile(r"@@ -(\d+)\S* \+(\d+)")
_WORTH_SAYING = re.compile(r"(old|new) mode|new file mode (?!100644)")
_SIGNS = {"+": "$state-done", "-": "$state-error"}


class Line(NamedTuple):
    file: int
    kind: str  # "+", "-", " ", or else "file", "hunk", "note" or "gap"
    number: int  # in the old file for a removed line, else in the new
    text: str


class Row(NamedTuple):
    """The part of a line that fits."""

    line: int
    start: int
    end: int


@dataclass(frozen=True)
class Patch:
    changes: Sequence[Change]
    parts: Sequence[str]
    lines: list[Line]
    digits: int

    @classmethod
    def read(cls, files: Sequence[tuple[Change, str]]) -> "Patch":
        lines: list[Line] = []
        for file, (change, part) in enumerate(files):
            _language(PurePosixPath(change.path).suffix)  # here, since a lexer is slow to load
            lines += [Line(file - 1, "gap", 0, "")] * bool(lines)
            lines += [Line(file, "file", 0, _shown(change.path)), *_lines(file, part)]
        changes, parts = zip(*files, strict=True)
        return cls(changes, parts, lines, len(str(max((line.number for line in lines), default=0))))

    def rows(self, width: int) -> list[Row]:
        """Long lines wrap, so that no change hides past the edge."""
        room, rows = max(4, width - self.digits - 3), []
        for at, (_, _, _, text) in enumerate(self.lines):
            if text.isascii():
                rows += [Row(at, start, start + room) for start in range(0, len(text) or 1, room)]
                continue
            start = 0
            for piece in chop_cells(text, room):
                rows.append(Row(at, start, start := start + len(piece)))
        return rows

    def draw(self, row: Row, width: int) -> Content:
        line, first = self.lines[row.line], row.start == 0
        change, piece = self.changes[line.file], line.text[row.start : row.end]
        if line.kind == "file":
            title = Content.assemble((piece, "bold"), "  ", counts(change) if first else "")
            return title.truncate(width, pad=True).stylize_before("on $panel")
        if len(line.kind) > 1:
            return Content.styled(f"{'':{self.digits}}   {piece}", "$muted")
        code = Content(piece)
        if len(line.text) <= LONGEST_HIGHLIGHTED:
            code = _highlighted(line.text, _language(PurePosixPath(change.path).suffix))[row.start : row.end]
        tone = _SIGNS.get(line.kind, "$muted")
        number = f"{line.number if first else '↪':>{self.digits}} {line.kind} "
        drawn = Content.assemble((number, tone), code).truncate(width, pad=True)
        return drawn.stylize_before(f"on {tone} 13%") if line.kind in _SIGNS else drawn


def counts(change: Change) -> Content:
    if change.binary:
        return Content.styled("binary", "$muted")
    return tally(change.added, change.removed)


def tally(added: int, removed: int) -> Content:
    signed = {"+": added, "-": removed}
    return Content(" ").join(Content.styled(f"{s}{n:,}", _SIGNS[s]) for s, n in signed.items() if n)


def _lines(file: int, part: str) -> Iterator[Line]:
    old = new = 0
    in_hunk = False
    for text in part.removesuffix("\n").split("\n"):
        sign = text[:1]
        if hunk := _HUNK.match(text):
            old, new, in_hunk = int(hunk[1]), int(hunk[2]), True
            yield Line(file, "hunk", 0, one_line(text))
        elif in_hunk and sign in ("+", "-", " "):
            # A changed line keeps its carriage return in sight, since that may be the whole change.
            code = text[1:].removesuffix("\r") if sign == " " else text[1:]
            yield Line(file, sign, old if sign == "-" else new, _shown(code))
            old, new = old + (sign != "+"), new + (sign != "-")
        elif sign == "\\" or _WORTH_SAYING.match(text):
            yield Line(file, "note", 0, _shown(text.removeprefix("\\ ")))
        else:
            in_hunk = False


def _shown(text: str) -> str:
    return literal(text).replace("\n", "␊").expandtabs(4)


@cache
def _language(suffix: str) -> str:
    language = Syntax.guess_lexer(f"file{suffix}")
    list(highlight("", language))
    return language


@lru_cache(maxsize=512)
def _highlighted(text: str, language: str) -> Content:
    """Only the colours are taken from the lexer, so that it can never change what a line says."""
    return Content(text).add_spans(toned(highlight(text, language)).spans)


class PatchView(Flow[Row]):
    """`scrolled` is told the file at the top when the operator scrolls."""

    patch: Patch = Patch((), (), [], 1)

    def __init__(self, scrolled: Callable[[int], None]) -> None:
        super().__init__("Diff", lambda row, width: self.patch.draw(row, width), id="patch")
        self._scrolled = scrolled
        self._coming = self.patch
        self._quiet = False

    def open(self, patch: Patch) -> None:
        self._coming = patch
        self.flow(patch.rows)

    def show(self, rows: Sequence[Row]) -> None:
        """The line at the top stays there."""
        top = self.rows[min(self.scroll_offset.y, len(self.rows) - 1)].line if self.rows else 0
        self.patch = self._coming
        super().show(rows)
        self._jump(bisect_right(rows, top - 1, key=lambda row: row.line))

    def go_to(self, file: int) -> None:
        self._jump(bisect_right(self.rows, file - 1, key=lambda row: self.patch.lines[row.line].file))

    def _jump(self, index: int) -> None:
        self._quiet = True
        self.put_on_top(index)
        self._quiet = False

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        if not self._quiet and round(new_value) < len(self.rows):
            self._scrolled(self.patch.lines[self.rows[round(new_value)].line].file)
