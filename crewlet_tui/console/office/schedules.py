"""Schedules: what is armed, for whom, when it fires next, and how it went before."""

from dataclasses import dataclass, replace
from datetime import datetime
from itertools import islice

from cronsim import CronSim
from textual.content import Content

from crewlet_tui.console.look import mark, spread, toned
from crewlet_tui.console.office.browser import Browser
from crewlet_tui.console.office.talk import Said, Talk
from crewlet_tui.console.office.wording import ending, of_mail, of_turn, who
from crewlet_tui.console.text.lines import Span
from crewlet_tui.console.widgets.rows import Picker
from crewlet_tui.wording import joined, one_line
from engine.office.schedules import Armed
from store.office import Mail
from store.records import Setting, Turn
from store.reports import spend_by_turn

PAGE = 30
_OF_SCHEDULE = "trigger = 'schedule' AND seat = ? AND thread = ?"
_EXAMPLE = """\
Give a role or a unit a schedule in the org file. It is armed as soon as you save.

schedules:
  - name: standup
    cron: "0 9 * * 1-5"
    task: Sum up what changed yesterday."""


@dataclass(frozen=True)
class Listed:
    armed: Armed
    last: Span


class SchedulesPage(Browser[Listed]):
    TITLE = "Schedules"
    SHOWS = (Mail, Turn, Setting)
    DEFAULT_CSS = "SchedulesPage.-wide #list { width: 3fr; }"

    def __init__(self) -> None:
        super().__init__()
        self.list = Picker(
            "Armed, soonest first", self._draw, lambda row: row.armed.key, self.chose, id="list"
        )
        self.talk = Talk(moved=self.read_further)

    async def load(self) -> None:
        self.list.show([Listed(one, await self._last(one)) for one in self.crew.office.armed()])
        self.sub_title = f"{len(self.list.rows)} armed · they fire only while the crew is up"
        if row := self.list.current:
            one = row.armed
            self.talk.tell(one.key, joined(one.name, one.owner), await self._story(one))
        elif self.app.org.file.scheduling.enabled:
            self.list.say("Nothing is armed: the org file has no enabled schedule. Esc goes back.")
            self.talk.say(_EXAMPLE)
        else:
            self.list.say("Nothing is armed: scheduling.enabled is false in the org file. Esc goes back.")
            self.talk.say("Set it to true and save, and the org's schedules are armed at once.")

    async def _firings(self, one: Armed, limit: int) -> list[tuple[Mail, Turn | None]]:
        """The latest for each of its seats, newest first."""
        store, thread, mails = self.crew.store, f"schedule:{one.owner}/{one.name}", []
        for seat in one.seats:
            mails += await store.find(Mail, _OF_SCHEDULE, seat, thread, order="rowid DESC", limit=limit)
        mails.sort(key=lambda mail: -mail.created_at)
        return [(mail, await store.get(Turn, mail.turn_id)) for mail in mails]

    async def _last(self, one: Armed) -> Span:
        """Of several seats, one that did not finish speaks for all."""
        firings = await self._firings(one, 1)
        if not firings:
            return "not fired yet", "muted"
        endings = [_ending(mail, turn) for mail, turn in firings]
        return next((span for span in endings if span != mark("done")), endings[0])

    async def _story(self, one: Armed) -> list[Said]:
        limit = PAGE * self.pages_of(one.key)
        org, firings = self.app.org, await self._firings(one, limit)
        self.more = len(firings) >= limit
        spent = await spend_by_turn(self.crew.store, [turn for _, turn in firings if turn])
        later = [self._at(at + one.jitter) for at in islice(one.times(one.next_at), 2)]
        facts = {
            "When": f"{CronSim(one.cron, datetime.now(one.zone)).explain()} ({one.cron}, {one.zone})",
            "Next": ", ".join([self._at(one.next_at), *later]),
            "Last": self._at(firings[0][0].created_at) if firings else "It has not fired yet.",
            "Wakes": f"{', '.join(map(who, one.seats))}, for at most {one.spec.timeout_seconds:g} s",
            "Task": one.task,
        }
        heading = ((one_line(one.name), "bold"),)
        last = next((turn.id for _, turn in firings if turn), "")
        return [
            Said("schedule", heading, facts=tuple(facts.items()), turn_id=last),
            *(
                replace(of_turn(org, turn, spent.get(turn.id)), key=mail.id) if turn else of_mail(org, mail)
                for mail, turn in firings
            ),
        ]

    def _at(self, at: float) -> str:
        return f"{datetime.fromtimestamp(at, self.app.org.zone):%a %b %d %H:%M}"

    def _draw(self, row: Listed, width: int) -> Content:
        one = row.armed
        left = Content.assemble(
            (f"◷ {self._at(one.next_at)}  ", "$muted"),
            (one_line(one.name), "bold"),
            f"  {' '.join(map(who, one.seats))}",
        )
        return spread(left, toned([row.last]), width)


def _ending(mail: Mail, turn: Turn | None) -> Span:
    if turn:
        return ending(turn)
    return mark("cancelled") if mail.status == "done" else mark("queued", "waiting")
