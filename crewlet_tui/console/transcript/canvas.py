"""Lines on the screen: their colours, the cursor's mark and text selection. A frame costs only its lines."""

from rich.segment import Segment
from textual.selection import Selection
from textual.strip import Strip

from crewlet_tui.console.text.lines import Line, cut, text_of
from crewlet_tui.console.widgets.painted import Painted


class Canvas(Painted):
    DEFAULT_CSS = "Canvas { overflow-x: hidden; scrollbar-gutter: stable; }"

    def __init__(self) -> None:
        super().__init__()
        self.lines: list[Line] = []

    @property
    def lit(self) -> bool:
        return self.has_focus

    def _marked(self) -> range:
        """The lines that the cursor is on."""
        raise NotImplementedError

    def get_selection(self, selection: Selection) -> tuple[str, str]:
        spans = ((line, selection.get_span(y)) for y, line in enumerate(self.lines))
        return "\n".join(
            text_of(cut(line, *_bounds(line, span))).rstrip() for line, span in spans if span
        ), "\n"

    def selection_updated(self, selection: Selection | None) -> None:
        self.refresh()

    def render_line(self, y: int) -> Strip:
        y += self.scroll_offset.y
        width = self.scrollable_content_region.width
        if y >= len(self.lines):
            return Strip.blank(width, self.rich_style)
        line, marked = self.lines[y], self._marked()
        ground = " cursor" if y == marked.start and marked and self.lit else ""
        if (selection := self.text_selection) and (span := selection.get_span(y)):
            start, end = _bounds(line, span)
            chosen = [(text, f"{tone} reverse") for text, tone in cut(line, start, end)]
            line = [*cut(line, 0, start), *chosen, *cut(line, end, len(text_of(line)))]
        bar = Segment("▎" if y in marked else " ", self.paint(("primary" if self.lit else "muted") + ground))
        body = Strip([Segment(text, self.paint(tone + ground)) for text, tone in line]).apply_offsets(0, y)
        return Strip([bar, *body]).adjust_cell_length(width, self.paint(ground))


def _bounds(line: Line, span: tuple[int, int]) -> tuple[int, int]:
    return span[0], len(text_of(line)) if span[1] == -1 else span[1]
