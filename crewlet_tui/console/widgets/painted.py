"""The base of a view that draws its own lines."""

from rich.style import Style
from textual.scroll_view import ScrollView

from crewlet_tui.console import look


class Painted(ScrollView, can_focus=True, inherit_bindings=False):
    def __init__(self) -> None:
        self._by_tones: dict[str, Style] = {}
        super().__init__(classes="pane")

    def notify_style_update(self) -> None:
        super().notify_style_update()
        self._by_tones = {}

    def paint(self, tones: str) -> Style:
        if tones not in self._by_tones:
            self._by_tones[tones] = self.rich_style + look.style(self.app, tones)
        return self._by_tones[tones]
