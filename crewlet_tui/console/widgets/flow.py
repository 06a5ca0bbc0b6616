"""Text of any length, wrapped to its pane off the event loop."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from textual import work
from textual.content import Content

from crewlet_tui.console.look import toned
from crewlet_tui.console.text.lines import Line, plain
from crewlet_tui.console.text.markdown import markdown
from crewlet_tui.console.widgets.rows import Rows, T


class Flow(Rows[T]):
    """Its rows depend on its width, so they are laid out again when that changes."""

    _lay_out: Callable[[int], Sequence[T]] | None = None
    _laid: tuple[object, int] = (None, 0)
    _laying = False

    def flow(self, lay_out: Callable[[int], Sequence[T]]) -> None:
        self._lay_out = lay_out
        self.on_resize()

    def say(self, message: Content | str) -> None:
        self._lay_out = None
        super().say(message)

    def on_resize(self) -> None:
        if not self._laying:
            self._laying = True
            self._catch_up()

    @work
    async def _catch_up(self) -> None:
        """One layout at a time, so that a held key or a dragged window never queues work."""
        while (
            (lay_out := self._lay_out) and self.size.width and (wanted := (lay_out, self.room)) != self._laid
        ):
            rows = await asyncio.to_thread(lay_out, self.room)
            if lay_out is self._lay_out:
                self._laid = wanted
                self.show(rows)
        self._laying = False


@dataclass(frozen=True)
class Part:
    """A piece of a text: anyone's words as they are or as Markdown, or a heading in a tone."""

    text: str
    kind: Literal["plain", "markdown"] = "plain"
    tone: str = ""
    close: bool = False  # no blank line before it


class Prose(Flow[Line]):
    def __init__(self, title: str, *, id: str | None = None) -> None:
        super().__init__(title, lambda line, _: toned(line), id=id)
        self.parts: Sequence[Part] = ()

    def read(self, parts: Sequence[Part]) -> None:
        if parts != self.parts or not self._lay_out:
            self.parts = parts
            self.flow(lambda width: _lines(parts, width))


def _lines(parts: Sequence[Part], width: int) -> list[Line]:
    lines: list[Line] = []
    for part in parts:
        if part.text.strip():
            lines += [[]] * bool(lines and not part.close)
            lines += (
                markdown(part.text, width) if part.kind == "markdown" else plain(part.text, width, part.tone)
            )
    return lines or [[("There is no text here.", "muted")]]
