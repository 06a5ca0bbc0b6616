"""One seat: its profile, turns, inbox, memory and spend."""

from operator import methodcaller
from typing import ClassVar

from textual.app import ComposeResult
from textual.containers import Container, Vertical
from textual.content import Content
from textual.widget import Widget
from textual.widgets import Static

from crewlet_tui.console import places
from crewlet_tui.console.actions import Action
from crewlet_tui.console.look import badge, mark, toned
from crewlet_tui.console.office import shelves
from crewlet_tui.console.office.profile import Profile
from crewlet_tui.console.office.shelves import Row, Shelf
from crewlet_tui.console.office.talk import Talk
from crewlet_tui.console.office.wording import ending
from crewlet_tui.console.widgets import asking
from crewlet_tui.console.widgets.flow import Flow
from crewlet_tui.console.widgets.page import LivePage
from crewlet_tui.wording import joined, one_line
from engine.core.events import Event, OrgReloaded
from store.office import Mail, Memory
from store.records import Charge, Setting, Turn

_PANES = ("profile", "turns", "inbox", "memory")
_EMPTY = (
    "No turn yet. Press m to message this seat.",
    "No mail yet. Press m to send some.",
    "Nothing is remembered yet. Each turn leaves an episode. Press n to write in the diary.",
)


def _never_runs(page: "SeatPage") -> str:
    if not (seat := page.app.org.seats.get(page.handle)):
        return f"@{page.handle} is not in the org."
    return f"@{seat.handle} is a person, and never runs." * (seat.kind == "human")


def _paused(page: "SeatPage") -> bool:
    return page.handle in page.crew.office.paused


def _cannot_open(page: "SeatPage") -> str:
    if not (row := page.row):
        return "Choose a turn, a mail or a memory first: 2, 3 or 4."
    return "No turn is behind this memory." * (not row.whole.turn_id and isinstance(row.record, Memory))


def _no_memory(page: "SeatPage") -> bool:
    return not (page.row and isinstance(page.row.record, Memory))


def _no_open_work(page: "SeatPage") -> bool:
    match page.row and page.row.record:
        case Mail(status="waiting") | Turn(run_id="", status="queued" | "running" | "parked"):
            return False
    return True


class SeatPage(LivePage):
    AUTO_FOCUS = ""
    REST_SECONDS = 0.5
    DEFAULT_CSS = """
    SeatPage #state, SeatPage #tabs { height: 1; padding: 0 1; text-wrap: nowrap; text-overflow: ellipsis; }
    SeatPage #body { layout: horizontal; }
    SeatPage #profile { width: 5fr; }
    SeatPage #shelves { width: 8fr; }
    SeatPage #talk { width: 6fr; }
    SeatPage Shelf { height: 1fr; }
    SeatPage.-wide #tabs { display: none; }
    SeatPage.-narrow #body { layout: vertical; }
    SeatPage.-narrow #profile, SeatPage.-narrow #shelves, SeatPage.-narrow #talk { width: 1fr; }
    SeatPage.-narrow Shelf, SeatPage.-narrow #profile { display: none; }
    SeatPage.-narrow Shelf.-chosen, SeatPage.-narrow #profile.-chosen { display: block; }
    SeatPage.-narrow.-profile #shelves, SeatPage.-narrow.-profile #talk { display: none; }
    """
    ACTIONS: ClassVar[tuple[Action, ...]] = (
        Action("enter", "open", "Open the turn; for a mail, its thread", _cannot_open),
        Action("e", "edit", "Edit the memory in $EDITOR", hidden=_no_memory),
        Action("x", "delete", "Delete the memory, with confirmation", hidden=_no_memory),
        Action("x", "cancel", "Give up a waiting mail, or an open turn outside a run", hidden=_no_open_work),
        Action("m", "message", "Message the seat", _never_runs),
        Action("p", "pause", "Pause the seat outside runs. It keeps its mail", _never_runs, hidden=_paused),
        Action("p", "resume", "Let the seat take up its mail again", hidden=lambda page: not _paused(page)),
        Action("]", "next seat", "Go to the next seat", run=lambda page: page.step(1)),
        Action("[", "seat before", "Go to the seat before", run=lambda page: page.step(-1), footer=False),
        Action("escape", "back", "Go back"),
        Action("n", "diary", "Write an entry in its diary", _never_runs),
        Action("tab", "next pane", "Go to the next pane", footer=False),
        Action("J", "read on", "Scroll the chosen row's text", run=lambda p: p.talk.turn(1), footer=False),
        Action("K", "read back", "Scroll it back", run=lambda page: page.talk.turn(-1), footer=False),
        Action("c", "copy", "Copy the chosen row's text", footer=False),
        *(
            Action(str(at + 1), pane, f"Go to its {pane}", run=methodcaller("choose", at), footer=False)
            for at, pane in enumerate(_PANES)
        ),
    )

    def __init__(self, handle: str) -> None:
        super().__init__()
        self.handle, self.at = handle, 0
        self.profile: Flow[Content] = Flow("1 Profile", lambda line, _: line, id="profile")
        readers = (shelves.turns, shelves.inbox, shelves.memories)
        self.shelves = [
            Shelf(f"{at + 2} {_PANES[at + 1].capitalize()}", read, _EMPTY[at], self._moved)
            for at, read in enumerate(readers)
        ]
        self.talk = Talk()
        self.talk.can_focus = False
        self._panes: list[Widget] = [self.profile, *self.shelves]
        self._state, self._tabs = Static(id="state"), Static(id="tabs")

    def compose(self) -> ComposeResult:
        yield self._state
        yield self._tabs
        yield Container(self.profile, Vertical(*self.shelves, id="shelves"), self.talk, id="body")

    def on_mount(self) -> None:
        self.choose(0)

    @property
    def row(self) -> Row | None:
        return self.shelves[self.at - 1].current if self.at else None

    def on_crew_event(self, event: Event) -> None:
        own = isinstance(event, Turn | Mail | Memory | Charge) and event.seat == self.handle
        if own or isinstance(event, Setting | OrgReloaded):
            self.reload(at_once=not isinstance(event, Turn | Charge))  # those come in floods

    def on_descendant_focus(self) -> None:
        if self.focused in self._panes:
            self.choose(self._panes.index(self.focused))

    async def load(self) -> None:
        handle = self.handle
        self.title, self.sub_title = f"@{handle}", ""
        self._state.display = handle in self.app.org.seats
        seat = self.app.org.seat(handle)
        self.title, self.sub_title = seat.name, joined(f"@{seat.handle}", seat.unit)
        profile = await Profile.read(self.crew, seat)
        read = [await shelf.read(self.crew, handle) for shelf in self.shelves]
        waiting = (await self.crew.office.waiting()).get(handle, 0)
        if handle == self.handle:
            self.profile.flow(profile.lines)
            for shelf, rows in zip(self.shelves, read, strict=True):
                shelf.fill(rows)
            spent = f"{profile.spend.text} spent" * bool(profile.spend.calls)
            facts = joined(f"{waiting} waiting in its inbox" * bool(waiting), spent)
            self._state.update(self._doing() + Content.styled(f" · {facts}" * bool(facts), "$muted"))
            self._preview()

    def _doing(self) -> Content:
        turns = [turn for turn in self.app.scene.turns.values() if turn.seat == self.handle]
        turn = min(turns, key=lambda turn: turn.status != "running", default=None)
        if _paused(self) and not (turn and turn.status == "running"):
            return toned([mark("paused"), (" · p resumes it", "muted")])
        if turn is None:
            return badge("idle", "a person" if _never_runs(self) else "idle")
        paused = (" · paused once this stops" * _paused(self), "stopped")
        return toned([ending(turn), paused, (f" · {one_line(turn.title, 50)}", "")])

    def choose(self, at: int) -> None:
        self.at = at % len(self._panes)
        self.set_class(self.at == 0, "-profile")
        for index, pane in enumerate(self._panes):
            pane.set_class(index == self.at, "-chosen")
        self.set_focus(self._panes[self.at])
        self._preview()

    def step(self, by: int) -> None:
        handles = list(self.app.org.seats)
        at = handles.index(self.handle) + by if self.handle in handles else 0
        self.handle = handles[at % len(handles)]
        self.profile.put_on_top(0)
        for shelf in self.shelves:
            shelf.clear()
        self.reload(at_once=True)

    def _moved(self) -> None:
        self._preview()
        if any(shelf.wants_more for shelf in self.shelves):
            self.reload(at_once=True)

    def _preview(self) -> None:
        labels = ["1 Profile", *(f"{shelf.label} ({shelf.count})" for shelf in self.shelves)]
        styles = ["bold reverse $primary" if at == self.at else "$muted" for at in range(len(labels))]
        self._tabs.update(Content.assemble(*((f" {a} ", b) for a, b in zip(labels, styles, strict=True))))
        if row := self.shelves[max(0, self.at - 1)].current:
            title = {Turn: "Turn", Mail: "Mail", Memory: "Memory"}[type(row.record)]
            self.talk.tell(row.record.id, title, [row.whole])
        else:
            self.talk.say("The turn, mail or memory that you choose will show here.")

    def action_next_pane(self) -> None:
        self.choose(self.at + 1)

    def action_open(self) -> None:
        if self.row and isinstance(mail := self.row.record, Mail):
            places.go(self.app, "mail", mail.seat, mail.thread)
        elif self.row:
            self.app.show_turn(self.row.whole.turn_id)

    def action_copy(self) -> None:
        if entry := self.talk.current:
            self.app.copy(entry.text)

    async def action_message(self) -> None:
        if await asking.message(self.app, self.handle, "m"):
            self.choose(_PANES.index("inbox" if _paused(self) else "turns"))

    async def action_pause(self) -> None:
        await self.crew.pause_seat(self.handle)

    async def action_resume(self) -> None:
        await self.crew.resume_seat(self.handle)

    async def action_diary(self) -> None:
        seat, memory = self.handle, self.crew.office.memory
        title, hint = f"In the diary of @{seat}", "Something that it should remember."

        async def save(text: str) -> None:
            self.shelves[-1].wanted = (await memory.add(seat, text)).id
            self.choose(_PANES.index("memory"))
            self.reload(at_once=True)

        await asking.write(self.app, title, "n", title, hint, save)

    async def action_edit(self) -> None:
        if row := self.row:
            id, memory = row.record.id, self.crew.office.memory
            await asking.edit(self.app, f"memory {id}", "e", row.whole.text, lambda t: memory.edit(id, t))

    async def action_delete(self) -> None:
        if (row := self.row) and await asking.confirm(self.app, f"Delete this memory?\n{_gist(row)}"):
            await self.crew.office.memory.delete(row.record.id)

    async def action_cancel(self) -> None:
        if (row := self.row) and await asking.confirm(
            self.app, f"Give up this {row.record.type}?\n{_gist(row)}"
        ):
            await self.crew.office.cancel(row.record.id)


def _gist(row: Row) -> str:
    return one_line(row.line.plain, 200)
