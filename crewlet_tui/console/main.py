"""The main screen."""

from typing import TYPE_CHECKING

from textual.app import ComposeResult
from textual.screen import Screen
from textual.widgets import Static

from crewlet_tui.console.footer import Footer
from crewlet_tui.console.header import Header
from crewlet_tui.console.view import View
from engine.core.events import Event
from store.records import Run

if TYPE_CHECKING:
    from crewlet_tui.console.app import Console

try:
    from crewlet_tui.console.transcript.pane import TurnPane
except ImportError:

    class TurnPane(Static):
        following, turn_id = True, ""

        def show(self, turn_id, round_id=""):
            self.turn_id = turn_id

        def feed(self, event):
            pass


class MainScreen(Screen[None]):
    def __init__(self, console: "Console") -> None:
        super().__init__()
        self.console = console
        self.turn = TurnPane()
        self.turn.add_class("pane")
        self.view = View(console, self.turn.show, lambda: not self.turn.following)

    def compose(self) -> ComposeResult:
        yield Header()
        yield self.turn
        yield Footer()

    async def begin(self) -> None:
        if await self.console.crew.store.last(Run):
            await self.view.pick_run("last")

    def feed(self, event: Event) -> None:
        self.turn.feed(event)
        self.view.feed(event)

    def redraw(self) -> None:
        self.query(Header).refresh()

    def focus_pane(self, number: int) -> None:
        self.set_focus(self.turn)

    def focus_requests(self) -> None:
        pass
