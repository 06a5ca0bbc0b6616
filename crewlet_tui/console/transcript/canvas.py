"""Lines on the screen: their colours, the cursor's mark and text selection. A frame costs only its lines."""

from typing import ClassVar

from rich.segment import Segment
from rich.style import Style
from textual.scroll_view import ScrollView
from textual.selection import Selection
from textual.strip import Strip

from crewlet_tui.console.transcript.lines import Line, cut, text_of

_TONES = ("muted", "faint", "accent", "success", "warning", "error", "keyword", "string", "code", "cursor")


class Canvas(ScrollView, can_focus=True, inherit_bindings=False):
    COMPONENT_CLASSES: ClassVar[set[str]] = {f"tone--{tone}" for tone in _TONES}
    DEFAULT_CSS = """
    Canvas {
        overflow-x: hidden;
        scrollbar-gutter: stable;
        & > .tone--muted { color: $muted; }
        & > .tone--faint { color: $line; }
        & > .tone--accent { color: $primary; }
        & > .tone--success { color: $state-done; }
        & > .tone--warning { color: $state-needs; }
        & > .tone--error { color: $state-error; }
        & > .tone--keyword { color: $state-thinking; }
        & > .tone--string { color: $state-done; }
        & > .tone--code { color: $state-working; }
        & > .tone--cursor { background: $panel; }
    }
    """

    def __init__(self, *, id: str | None = None, classes: str | None = None) -> None:
        super().__init__(id=id, classes=classes)
        self.lines: list[Line] = []
        self._styles: dict[str, Style] = {}

    @property
    def lit(self) -> bool:
        return self.has_focus

    def _marked(self) -> range:
        """The lines that the cursor is on."""
        raise NotImplementedError

    def notify_style_update(self) -> None:
        super().notify_style_update()
        self._styles = {}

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
        bar = Segment("▎" if y in marked else " ", self._style(("accent" if self.lit else "muted") + ground))
        body = Strip([Segment(text, self._style(tone + ground)) for text, tone in line]).apply_offsets(0, y)
        return Strip([bar, *body]).adjust_cell_length(width, self._style(ground))

    def _style(self, tones: str) -> Style:
        if tones not in self._styles:
            style = self.rich_style
            for tone in tones.split():
                if tone not in _TONES:
                    style += Style.parse(tone)
                    continue
                themed = self.get_component_rich_style(f"tone--{tone}")
                style += Style(bgcolor=themed.bgcolor) if tone == "cursor" else Style(color=themed.color)
            self._styles[tones] = style
        return self._styles[tones]


def _bounds(line: Line, span: tuple[int, int]) -> tuple[int, int]:
    return span[0], len(text_of(line)) if span[1] == -1 else span[1]
