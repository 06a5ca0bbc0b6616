"""The shape that most office screens share: a list, and beside or below it the chosen row in full."""

from collections.abc import Awaitable, Callable, Hashable, Sequence
from typing import Any, ClassVar, Generic

from textual.app import ComposeResult
from textual.containers import Container

from crewlet_tui.console import places
from crewlet_tui.console.actions import Action
from crewlet_tui.console.office.talk import Talk
from crewlet_tui.console.widgets.page import LivePage
from crewlet_tui.console.widgets.rows import Picker, T
from engine.core.events import Event, OrgReloaded
from store.records import Run, Turn


def needs_row(otherwise: str) -> Callable[["Browser[Any]"], str]:
    return lambda page: otherwise * (page.list.current is None)


def _cannot_open(page: "Browser[Any]") -> str:
    if not (entry := page.talk.current):
        return "There is nothing to open."
    return "No turn is behind this entry." * (page.talk.has_focus and not (entry.turn_id or entry.run_id))


DIFF = Action(
    "d",
    "diff",
    "Review the diff of the chosen coding job, or of the latest",
    lambda page: "No coding job was started here." * (not page.job),
    lambda page: places.go(page.app, "diff", page.job),
)


class Browser(LivePage, Generic[T]):
    SHOWS: ClassVar[tuple[type, ...]] = ()  # the events after which it reads again
    DEFAULT_CSS = """
    Browser #body { layout: horizontal; }
    Browser #list { width: 2fr; height: 1fr; }
    Browser #talk { width: 3fr; height: 1fr; }
    Browser.-narrow #body { layout: vertical; }
    Browser.-narrow #list { width: 1fr; height: auto; min-height: 4; max-height: 40%; }
    Browser.-narrow #talk { width: 1fr; }
    Browser.-narrow.-reading #list { display: none; }
    """
    ACTIONS: ClassVar[tuple[Action, ...]] = (
        Action("enter", "open", "Go into the row; there, open the turn behind an entry", _cannot_open),
        Action("escape", "back", "Back to the list, then to the screen before"),
        Action("tab", "other pane", "Go to the other pane", footer=False),
        Action("c", "copy", "Copy the chosen entry's text", footer=False),
    )
    list: Picker[T]
    talk: Talk
    wanted: Hashable = None  # the key of the row to put the cursor on at the next read
    _pages, more = 1, False  # of the chosen row's entries: how many are read, and whether others remain

    def compose(self) -> ComposeResult:
        yield Container(self.list, self.talk, id="body")

    @property
    def selected(self) -> T:
        return self.list.rows[self.list.index]

    @property
    def job(self) -> str:
        entries = [self.talk.current] * self.talk.has_focus + [*reversed(self.talk.entries)]
        return next((entry.run_id for entry in entries if entry and entry.run_id), "")

    def on_crew_event(self, event: Event) -> None:
        if isinstance(event, (OrgReloaded, *self.SHOWS)):
            self.reload(at_once=not isinstance(event, Turn | Run))  # those come in floods

    def on_descendant_focus(self) -> None:
        self.set_class(self.focused is self.talk, "-reading")

    async def list_rows(self, reading: Awaitable[Sequence[T]]) -> None:
        """A row that comes to be wanted during the read may not be in it, so it waits for the next."""
        wanted, self.wanted = self.wanted, None
        self.list.show(await reading, wanted)

    def pages_of(self, subject: object) -> int:
        self._pages = self._pages if subject == self.talk.subject else 1
        return self._pages

    def read_further(self) -> None:
        if self.more and self.talk.near_the_oldest:
            self._pages, self.more = self._pages + 1, False
            self.reload(at_once=True)

    def chose(self) -> None:
        self.reload(at_once=True)

    def focus_list(self) -> None:
        self.remove_class("-reading")
        self.set_focus(self.list)

    def action_other_pane(self) -> None:
        if self.focused is self.talk:
            self.focus_list()
        else:
            self.set_focus(self.talk)

    def action_back(self) -> None:
        if self.focused is self.talk:
            self.focus_list()
        else:
            super().action_back()

    def action_open(self) -> None:
        if self.focused is not self.talk:
            self.set_focus(self.talk)
        elif (entry := self.talk.current) and entry.turn_id:
            self.app.show_turn(entry.turn_id)
        elif entry:
            self.app.show_run(entry.run_id)

    def action_copy(self) -> None:
        if entry := self.talk.current:
            self.app.copy(entry.text or "\n".join(f"{name}: {value}" for name, value in entry.facts if value))
