"""Threads: what each seat was sent and replied, whom it asked, and the coding jobs that it started."""

import json
import math
from typing import ClassVar

from textual.content import Content

from crewlet_tui.console.actions import Action
from crewlet_tui.console.look import spread, when
from crewlet_tui.console.office.browser import DIFF, Browser
from crewlet_tui.console.office.talk import Said, Talk
from crewlet_tui.console.office.wording import of_mail, of_run, of_turn, who
from crewlet_tui.console.widgets import asking
from crewlet_tui.console.widgets.choosing import Choose, seat_choices
from crewlet_tui.console.widgets.rows import Picker
from crewlet_tui.wording import GLYPHS, counted, joined, one_line
from engine.office.threads import OPERATOR_THREAD, Thread
from store.office import Mail
from store.records import Run, Turn
from store.reports import spend_by_turn

PAGE = 100
_AMONG = "IN (SELECT value FROM json_each(?))"


def _cannot_write(page: "ThreadsPage") -> str:
    if not (thread := page.list.current):
        return "There is no thread yet. Press n to start one."
    if not (seat := page.app.org.seats.get(thread.seat)):
        return f"@{thread.seat} has left the org."
    return f"@{seat.handle} is a person: you. Press a to answer for them." * (seat.kind == "human")


def _topic(name: str) -> str:
    if name.startswith("@"):
        return f"asked by {one_line(name.partition('/')[0])}"
    if name.startswith("schedule:"):
        return f"◷ {one_line(name.partition('/')[2])}"
    return "with you" if name == OPERATOR_THREAD else one_line(name)


class ThreadsPage(Browser[Thread]):
    TITLE = "Threads"
    SHOWS = (Mail, Turn, Run)
    ACTIONS: ClassVar[tuple[Action, ...]] = (
        Action("m", "message", "Write in this thread", _cannot_write),
        Action("n", "new", "Message any seat"),
        DIFF,
    )

    def __init__(self, seat: str = "", thread: str = "") -> None:
        super().__init__()
        self.list = Picker("Threads", self._draw, lambda row: (row.seat, row.name), self.chose, id="list")
        self.talk = Talk(from_end=True, moved=self.read_further)
        self.wanted = (seat, thread) if seat else None

    async def load(self) -> None:
        await self.list_rows(self.crew.office.threads.of())
        threads = self.list.rows
        waiting = sum(bool(thread.open) for thread in threads)
        self.sub_title = joined(counted(len(threads), "thread"), f"{waiting} open" * bool(waiting))
        if thread := self.list.current:
            key = thread.seat, thread.name
            self.talk.tell(key, joined(who(thread.seat), _topic(thread.name)), await self._entries(thread))
            self.talk.border_subtitle = "↑ for earlier messages" * self.more
        else:
            self.list.say("No seat has had a message yet. Press n to write one.")
            self.talk.say("Messages and replies, colleagues' questions and coding jobs will show here.")

    async def _entries(self, thread: Thread) -> list[Said]:
        org, store = self.app.org, self.crew.store
        limit = PAGE * self.pages_of((thread.seat, thread.name))
        records = await self.crew.office.threads.read(thread.seat, thread.name, limit)
        self.more = len(records) == limit
        turns = [record for record in records if isinstance(record, Turn)]
        ids, spent = json.dumps([turn.id for turn in turns]), await spend_by_turn(store, turns)
        mails = [record for record in records if isinstance(record, Mail)]
        mails += await store.find(Mail, f"trigger = 'ask' AND from_turn {_AMONG}", ids)
        runs = await store.find(Run, f"origin IN (SELECT id FROM tool_calls WHERE turn_id {_AMONG})", ids)
        timed = [
            *((mail.created_at, of_mail(org, mail)) for mail in mails),
            *((run.created_at, of_run(org, run)) for run in runs),
            *((turn.ended_at or math.inf, of_turn(org, turn, spent.get(turn.id))) for turn in turns),
        ]
        return [entry for _, entry in sorted(timed, key=lambda pair: pair[0])]

    def _draw(self, thread: Thread, width: int) -> Content:
        state = "stopped" if thread.seat in self.crew.office.paused else "working"
        glyph = (f"{GLYPHS[state]} ", f"$state-{state}") if thread.open else "  "
        name = Content.assemble((f"{who(thread.seat):<5}", "bold"), " ", _topic(thread.name))
        left = Content.assemble(
            glyph,
            name.truncate(min(24, width * 2 // 5), ellipsis=True, pad=True),
            " ",
            (one_line(thread.latest), "$muted"),
        )
        return spread(left, Content.styled(when(self.app.org, thread.at), "$muted"), width)

    async def action_message(self) -> None:
        thread = self.selected
        if await asking.message(self.app, thread.seat, "m", thread.name * (thread.name != OPERATOR_THREAD)):
            self.talk.follow()

    async def action_new(self) -> None:
        at = self.list.current.seat if self.list.current else self.app.org.lead.handle
        seat = await self.app.push_screen_wait(Choose("Message whom?", seat_choices(self.app.org.agents), at))
        if seat and await asking.message(self.app, seat, "n"):
            self.wanted = seat, OPERATOR_THREAD
            self.chose()
