"""Text laid out as lines. A span names its tones, and the view gives them their colours."""

from collections.abc import Iterable
from itertools import pairwise

from rich._wrap import divide_line
from rich.cells import cell_len, set_cell_size

from crewlet_tui.literal import literal

Span = tuple[str, str]  # text, and tones with spaces between
Line = list[Span]
LEAST_WIDTH = 8


def text_of(line: Line) -> str:
    return "".join(text for text, _ in line)


def width_of(line: Line) -> int:
    return cell_len(text_of(line))


def clean(text: str) -> str:
    return literal(text).expandtabs(4)


def plain(text: str, width: int, tone: str = "") -> list[Line]:
    """Anyone's text, whole and as it is."""
    return wrap([(clean(text.strip("\n")), tone)], width) if text else []


def wrap(spans: Iterable[Span], width: int) -> list[Line]:
    rows: list[Line] = [[]]
    for text, tone in spans:
        first, *rest = text.split("\n")
        rows[-1].append((first, tone))
        rows += ([(part, tone)] for part in rest)
    return [line for row in rows for line in _fold(row, max(width, LEAST_WIDTH))]


def _fold(row: Line, width: int) -> list[Line]:
    text = text_of(row)
    if cell_len(text) <= width:
        return [row]
    cuts = [0, *divide_line(text, width), len(text)]
    return [cut(row, start, start + len(text[start:end].rstrip())) for start, end in pairwise(cuts)]


def cut(line: Line, start: int, end: int) -> Line:
    """The characters from `start` up to `end`."""
    kept, at = [], 0
    for text, tone in line:
        if at >= end:
            break
        if part := text[max(0, start - at) : end - at]:
            kept.append((part, tone))
        at += len(text)
    return kept


def shorten(line: Line, width: int) -> Line:
    if width_of(line) <= width:
        return line
    kept = cut(line, 0, len(set_cell_size(text_of(line), max(0, width - 1)).rstrip()))
    return [*kept, ("…", kept[-1][1] if kept else "")]


def spread(left: Line, right: Line, width: int, fill: str = " ") -> Line:
    """One line with `right` at its far end. `left` gives way."""
    room = width - width_of(right) - 2 * bool(right)
    left = shorten(left, room)
    if not right and fill == " ":
        return left
    gap = width - width_of(left) - width_of(right)
    before, after = " " * bool(left), " " * bool(right)
    return [*left, (before + fill * (gap - len(before + after)) + after, "line"), *right]


def hang(first: Span, lines: list[Line]) -> list[Line]:
    """`first` leads the first line, and the others line up under it."""
    margin = (" " * cell_len(first[0]), "")
    return [[margin if i else first, *line] for i, line in enumerate(lines)]


def indent(lines: Iterable[Line], margin: str = "  ") -> list[Line]:
    return [[(margin, "line"), *line] for line in lines]


def labelled(label: Span, text: str, width: int, tone: str = "") -> list[Line]:
    return hang(label, plain(text, width - cell_len(label[0]), tone) or [[]])
