"""One text on the whole screen: an artifact, a brief, a command's output."""

from collections.abc import Sequence
from typing import ClassVar

from textual.app import ComposeResult
from textual.screen import Screen

from crewlet_tui.console.actions import Action
from crewlet_tui.console.history.flow import Part, Prose
from crewlet_tui.console.look import counted, one_line
from crewlet_tui.console.page import Page
from crewlet_tui.literal import literal


class ReaderPage(Page):
    ACTIONS: ClassVar[tuple[Action, ...]] = (
        Action("c", "copy", "Copy the text", run=lambda page: copy(page, whole(page.parts))),
    )

    def __init__(self, run_id: str, title: str, parts: Sequence[Part]) -> None:
        super().__init__()
        self.title, self.parts = f"Run #{run_id}", parts
        self._prose = Prose(one_line(title))

    def compose(self) -> ComposeResult:
        yield self._prose

    def on_mount(self) -> None:
        self._prose.read(self.parts)


def whole(parts: Sequence[Part]) -> str:
    return "\n\n".join(part.text for part in parts if part.text)


def copy(screen: Screen[None], text: str) -> None:
    """What is pasted into a terminal must be as harmless as what was shown in one."""
    screen.app.copy_to_clipboard(literal(text))
    screen.notify(f"Copied {counted(len(text), 'character')}.", timeout=2)
