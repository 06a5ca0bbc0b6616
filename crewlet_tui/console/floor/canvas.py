"""A grid of cells to draw on, with lines that join where they meet."""

from collections.abc import Iterator
from itertools import groupby

from rich.cells import cell_len, set_cell_size
from textual.geometry import Region

Point = tuple[int, int]
NORTH, EAST, SOUTH, WEST = 1, 2, 4, 8
STEPS = {NORTH: (0, -1), EAST: (1, 0), SOUTH: (0, 1), WEST: (-1, 0)}
OPPOSITE = {NORTH: SOUTH, EAST: WEST, SOUTH: NORTH, WEST: EAST}
# Indexed by the sum of the directions in which a line leaves the cell.
HEAVY = " ╹╺┗╻┃┏┣╸┛━┻┓┫┳╋"
ROUND = " ╵╶╰╷│╭├╴╯─┴╮┤┬┼"
Lines = dict[Point, int]


def outline(region: Region, lines: Lines) -> Lines:
    """Add a rectangle to `lines`."""
    left, top, right, bottom = region.x, region.y, region.right - 1, region.bottom - 1
    for y in (top, bottom):
        for x in range(left, right + 1):
            lines[x, y] = lines.get((x, y), 0) | EAST * (x < right) | WEST * (x > left)
    for x in (left, right):
        for y in range(top, bottom + 1):
            lines[x, y] = lines.get((x, y), 0) | SOUTH * (y < bottom) | NORTH * (y > top)
    return lines


def clipped(text: str, width: int) -> str:
    return text if cell_len(text) <= width else set_cell_size(text, width - 1) + "…" if width > 0 else ""


class Canvas:
    """An ink is the tones of a cell."""

    def __init__(self, width: int, height: int) -> None:
        self.width = width
        self.cells = [[" "] * width for _ in range(height)]
        self.inks = [[""] * width for _ in range(height)]

    def copy(self) -> "Canvas":
        other = Canvas(self.width, 0)
        other.cells, other.inks = [row[:] for row in self.cells], [row[:] for row in self.inks]
        return other

    def write(self, x: int, y: int, text: str, ink: str = "", most: int = 1000) -> int:
        """Returns the column after the text."""
        if not (0 <= y < len(self.cells) and 0 <= x < self.width):
            return x
        text = clipped(text, min(most, self.width - x))
        # The text sits whole in its first cell unless every character is one cell wide.
        width = cell_len(text)
        narrow = text.isascii() or all(cell_len(char) == 1 for char in text)
        if width:
            self._erase(x, x + width, y)
            self.cells[y][x : x + width] = text if narrow else [text, *[""] * (width - 1)]
            self.inks[y][x : x + width] = [ink] * width
        return x + width

    def stroke(self, lines: Lines, glyphs: str, ink: str) -> None:
        for (x, y), directions in lines.items():
            if 0 <= y < len(self.cells) and 0 <= x < self.width:
                self._erase(x, x + 1, y)
                self.cells[y][x], self.inks[y][x] = glyphs[directions], ink

    def runs(self, y: int) -> Iterator[tuple[str, str]]:
        """A row as pieces of text, each with its ink."""
        x = 0
        for ink, same in groupby(self.inks[y]):
            start, x = x, x + len(list(same))
            yield "".join(self.cells[y][start:x]), ink

    def _erase(self, start: int, end: int, y: int) -> None:
        """Wide text that is partly drawn over goes whole, so that the row keeps its width."""
        row = self.cells[y]
        if row[start] and (end == self.width or row[end]):
            return
        while not row[start]:
            start -= 1
        while end < self.width and not row[end]:
            end += 1
        row[start:end] = " " * (end - start)
