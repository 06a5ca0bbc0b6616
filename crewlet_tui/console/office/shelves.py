"""A seat's turns, inbox and memory: each a list whose rows can be read in full."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace

from textual.content import Content

from crewlet_tui.console.look import spread, toned, when
from crewlet_tui.console.office.talk import Said
from crewlet_tui.console.office.wording import ending, of_mail, of_turn, sender
from crewlet_tui.console.widgets.rows import Picker
from crewlet_tui.wording import GLYPHS, joined, one_line
from engine.crew import Crew
from store.office import Mail, Memory
from store.records import Turn
from store.reports import spend_by_turn

PAGE = 100
_KINDS = {"long": "diary", "short": "diary", "episode": "episode", "skill": "skill"}
_MAIL = {
    "waiting": (f"{GLYPHS['idle']} waiting ", "$state-needs"),
    "taken": (f"{GLYPHS['working']} in hand ", "$state-working"),
    "done": (f"{GLYPHS['done']} handled ", "$muted"),
}


@dataclass(frozen=True)
class Row:
    record: Turn | Mail | Memory
    line: Content
    aside: str
    whole: Said


Reader = Callable[[Crew, str, int], Awaitable[list[Row]]]


class Shelf(Picker[Row]):
    """It reads another page of rows whenever its cursor nears the end."""

    def __init__(self, label: str, read: Reader, empty: str, moved: Callable[[], object]) -> None:
        super().__init__(label, _draw, lambda row: row.record.id, moved)
        self.label, self._read, self._empty = label, read, empty
        self._limit = PAGE
        self.wanted = ""  # the record to put the cursor on, once it is listed

    @property
    def count(self) -> str:
        return f"{len(self.rows)}{'+' * (len(self.rows) == self._limit)}"

    @property
    def wants_more(self) -> bool:
        return len(self.rows) == self._limit < max(self.index, self.scroll_offset.y) + PAGE // 2

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        if self.wants_more:
            self._moved()

    def clear(self) -> None:
        self._limit = PAGE
        self.say("Reading…")

    async def read(self, crew: Crew, seat: str) -> list[Row]:
        self._limit += PAGE * self.wants_more
        return await self._read(crew, seat, self._limit)

    def fill(self, rows: list[Row]) -> None:
        """The cursor stays in its place if its row has gone, and on the latest turn if it is there."""
        chosen, ids = self.current and self.current.record, [row.record.id for row in rows]
        if not rows:
            self.say(self._empty)
        elif self.wanted in ids:
            self.show(rows, self.wanted)
            self.wanted = ""
        elif chosen and (chosen.id not in ids or (isinstance(chosen, Turn) and not self.index)):
            self.show(rows, ids[min(self.index, len(ids) - 1)])
        else:
            self.show(rows)
        self.border_title = Content(f"{self.label} · {self.count}")


def _draw(row: Row, width: int) -> Content:
    return spread(row.line, Content.styled(row.aside, "$muted"), width)


async def turns(crew: Crew, seat: str, limit: int) -> list[Row]:
    found = await crew.store.find(Turn, "seat = ?", seat, order="rowid DESC", limit=limit)
    spent = await spend_by_turn(crew.store, found)

    def row(turn: Turn) -> Row:
        (state, tone), spend = ending(turn), spent.get(turn.id)
        cause = f"run #{turn.run_id}" if turn.run_id else turn.trigger.replace("operator", "you")
        line = toned([(state[:2], tone), (f"{cause:<10} ", "muted"), (one_line(turn.title), "")])
        facts = (("Task", turn.title), ("Woken by", cause), ("Item", turn.item))
        aside = f"{when(crew.org, turn.created_at)} {spend.text if spend else '':>6}"
        return Row(turn, line, aside, replace(of_turn(crew.org, turn, spend), facts=facts))

    return [row(turn) for turn in found]


async def inbox(crew: Crew, seat: str, limit: int) -> list[Row]:
    """What is still to do comes first, in the order in which it came. Then what is done, latest first."""
    order = "status = 'done', iif(status = 'done', -rowid, rowid)"
    return [
        Row(
            mail,
            Content.assemble(_MAIL[mail.status], (f"{sender(mail)} ", "bold"), one_line(mail.text)),
            when(crew.org, mail.created_at),
            of_mail(crew.org, mail),
        )
        for mail in await crew.store.find(Mail, "seat = ?", seat, order=order, limit=limit)
    ]


async def memories(crew: Crew, seat: str, limit: int) -> list[Row]:
    """Skills, then the diary, then episodes. Every turn leaves an episode, which would bury the rest."""
    memory, found = crew.office.memory, list[Memory]()
    found += await memory.of(seat, ("skill",), limit)
    found += await memory.of(seat, ("long", "short"), limit - len(found))
    found += await memory.of(seat, ("episode",), limit - len(found))

    def row(one: Memory) -> Row:
        kind, at = _KINDS[one.kind], when(crew.org, one.created_at)
        line = Content.assemble((f"{kind:<8}", "$muted"), one_line(one.title or one.body))
        heading = ((kind.capitalize(), "bold"), (" · in your words" * one.edited, "muted"))
        facts = (
            ("Name" if kind == "skill" else "About", one.title),
            ("Kept", "for seven days" * (one.kind == "short" and not one.edited)),
        )
        whole = Said(one.id, heading, at, one.body, facts=facts, turn_id=one.turn_id)
        return Row(one, line, joined("yours" * one.edited, at), whole)

    return [row(one) for one in found]
