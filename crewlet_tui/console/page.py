"""The base of every screen beyond the main one."""

from typing import TYPE_CHECKING, ClassVar

from textual.screen import Screen

from crewlet_tui.console.actions import Action
from crewlet_tui.console.footer import Footer
from crewlet_tui.console.header import Header
from crewlet_tui.console.wired import console_of
from engine.core.events import Event

if TYPE_CHECKING:
    from crewlet_tui.console.app import Console
    from engine.crew import Crew


class Page(Screen[None]):
    """Write `compose` for the body alone, and set TITLE. `title` and `sub_title` show in the header.

    A widget with the class `pane` gets the console's border, which lights up with the focus.
    """

    ACTIONS: ClassVar[tuple[Action, ...]] = (Action("escape", "back", "Go back"),)

    if TYPE_CHECKING:

        @property
        def app(self) -> "Console": ...

    @property
    def crew(self) -> "Crew":
        return console_of(self).crew

    def on_mount(self) -> None:
        self.mount(Header(), Footer())

    def on_crew_event(self, event: Event) -> None:
        """Called for every event while the page is open, so it must be quick."""

    def action_back(self) -> None:
        if self.is_active:
            self.app.pop_screen()
