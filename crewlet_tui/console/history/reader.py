"""One text on the whole screen: an artifact, a brief, a command's output."""

from collections.abc import Sequence
from typing import ClassVar

from textual.app import ComposeResult

from crewlet_tui.console.actions import Action
from crewlet_tui.console.widgets.flow import Part, Prose
from crewlet_tui.console.widgets.page import Page
from crewlet_tui.wording import one_line


class ReaderPage(Page):
    ACTIONS: ClassVar[tuple[Action, ...]] = (
        Action("c", "copy", "Copy the text", run=lambda page: page.app.copy(whole(page.parts))),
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
