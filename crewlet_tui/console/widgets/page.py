"""The base of every screen beyond the main one."""

import asyncio
from typing import TYPE_CHECKING, ClassVar

from textual import work
from textual.content import Content
from textual.dom import NoScreen
from textual.screen import Screen

from crewlet_tui.console.actions import Action
from crewlet_tui.console.widgets.footer import Footer
from crewlet_tui.console.widgets.header import Header
from crewlet_tui.console.widgets.rows import Rows
from crewlet_tui.console.wired import console_of
from crewlet_tui.literal import literal
from engine.core.errors import Refused
from engine.core.events import Event
from store.errors import StoreError
from store.records import Approval, Artifact, Charge, Check, Run, Stage, Turn

if TYPE_CHECKING:
    from crewlet_tui.console.app import Console
    from engine.crew import Crew


class Page(Screen[None]):
    """Write `compose` for the body alone, and set TITLE. `title` and `sub_title` show in the header.

    A widget with the class `pane` gets the console's border, which lights up with the focus.
    """

    ACTIONS: ClassVar[tuple[Action, ...]] = (Action("escape", "back", "Go back"),)

    app: "Console"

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


class LivePage(Page):
    """It reads the store in `load`, and again after `reload`."""

    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (130, "-wide")]  # noqa: RUF012
    REST_SECONDS: ClassVar[float] = 0.3  # after each read, so that a busy crew cannot keep it reading
    _stale = _reading = False
    _hurry: asyncio.Event | None = None

    async def load(self) -> None:
        raise NotImplementedError

    def on_screen_resume(self) -> None:
        self.reload(at_once=True)

    def reload(self, *, at_once: bool = False) -> None:
        self._stale = True
        if at_once and self._hurry:
            self._hurry.set()
        if not self._reading:
            self._reading = True
            self._read()

    @work
    async def _read(self) -> None:
        while self._stale and self.is_current:
            self._stale, self._hurry = False, asyncio.Event()
            try:
                await self.load()
            except (Refused, StoreError) as error:
                self.fail(literal(str(error)))
            except NoScreen:  # the page was closed during the read
                return
            self.refresh_bindings()
            rest = asyncio.get_running_loop().call_later(self.REST_SECONDS, self._hurry.set)
            await self._hurry.wait()
            rest.cancel()
        self._reading = False

    def fail(self, cause: str) -> None:
        again = ("\nOpen this screen again to retry.", "$muted")
        for pane in self.query(Rows):
            pane.say(Content.assemble(("✗ This could not be read. ", "bold $state-error"), cause, again))


def run_of(record: Run | Stage | Turn | Artifact | Check | Approval | Charge) -> str:
    return record.id if isinstance(record, Run) else record.run_id
