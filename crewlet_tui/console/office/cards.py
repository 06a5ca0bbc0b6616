"""Work items as they are drawn: a line in a list, or a card in a column."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar

from textual.content import Content
from textual.strip import Strip

from crewlet_tui.console.actions import Action
from crewlet_tui.console.look import spread
from crewlet_tui.console.office.wording import who
from crewlet_tui.console.widgets.rows import Picker
from crewlet_tui.wording import GLYPHS, joined, one_line
from store.office import Item

CARD = 5  # lines, with the gap below
STATUSES = {
    status: Content.styled(f"{GLYPHS[state]} {words}", f"$state-{state}")
    for status, state, words in [
        ("todo", "idle", "to do"),
        ("in_progress", "working", "in progress"),
        ("in_review", "thinking", "in review"),
        ("done", "done", "done"),
        ("cancelled", "stopped", "cancelled"),
    ]
}
PRIORITIES = {
    "urgent": Content.styled("‼ urgent", "bold $state-error"),
    "high": Content.styled("↑ high", "$state-needs"),
    "normal": Content("· normal"),
    "low": Content.styled("↓ low", "$muted"),
}
CLOSED = ("done", "cancelled")
_CLOSED_TITLE = Content.styled(f"{GLYPHS['done']} closed", "$state-done")


@dataclass(frozen=True)
class Card:
    item: Item
    comments: int
    spend: str

    @property
    def rank(self) -> tuple[int, int]:
        """Open items go by priority. Closed ones stay in the order of their last change."""
        urgency = list(PRIORITIES).index(self.item.priority) * (self.item.status not in CLOSED)
        return list(STATUSES).index(self.item.status), urgency

    @property
    def priority(self) -> Content:
        return Content() if self.item.priority == "normal" else PRIORITIES[self.item.priority]

    @property
    def owner(self) -> Content:
        return Content(who(self.item.assignee)) if self.item.assignee else Content.styled("nobody", "$muted")

    @property
    def remarks(self) -> str:
        return f"✎ {self.comments}" * bool(self.comments)


def draw_line(card: Card, width: int) -> Content:
    item = card.item
    left = Content.assemble(
        STATUSES[item.status].truncate(14, pad=True),
        (f"{one_line(item.id):<7} ", "$muted"),
        card.priority.truncate(2, pad=True),
        one_line(item.title),
    )
    right = Content.assemble(
        card.owner.truncate(8, ellipsis=True, pad=True),
        (f" {card.remarks:<4}{card.spend:>6}", "$muted"),
    )
    return spread(left, right, width)


def _draw_card(row: tuple[Card, int], width: int) -> Content:
    card, line = row
    sign = STATUSES["cancelled"] if card.item.status == "cancelled" else card.priority
    first, *rest = Content(one_line(card.item.title)).wrap(width)
    lines = [
        spread(Content.styled(one_line(card.item.id), "bold"), sign, width),
        first,
        *([Content(" ").join(part.rstrip() for part in rest)] if rest else []),
        spread(card.owner, Content.styled(joined(card.remarks, card.spend), "$muted"), width),
    ]
    return lines[line] if line < len(lines) else Content()


class Column(Picker[tuple[Card, int]]):
    """Each card is CARD rows, and the cursor is on the first of them."""

    ACTIONS: ClassVar[tuple[Action, ...]] = (
        Action("j,down", "down", "The card below", run=lambda column: column.move(CARD), footer=False),
        Action("k,up", "up", "The card above", run=lambda column: column.move(-CARD), footer=False),
    )

    def __init__(self, statuses: Sequence[str], moved: Callable[["Column"], object]) -> None:
        super().__init__("", _draw_card, lambda row: row[0].item.id, lambda: moved(self))
        self.statuses = statuses

    def deal(self, cards: Sequence[Card], at: str) -> None:
        mine = [card for card in cards if card.item.status in self.statuses]
        name = STATUSES[self.statuses[0]] if len(self.statuses) == 1 else _CLOSED_TITLE
        self.border_title = name + f" · {len(mine)}"
        self.can_focus = bool(mine)
        if mine:
            rows = [(card, line) for card in mine for line in range(CARD)]
            self.show(rows, at if any(card.item.id == at for card in mine) else None)
        else:
            self.say("Nothing here.")

    def point_at(self, index: int) -> None:
        first = max(0, min(index, len(self.rows) - 1)) // CARD * CARD
        super().point_at(first + CARD - 1)
        super().point_at(first)

    def _row(self, index: int) -> Strip:
        line = self._draw(self.rows[index], self.room)
        if self.has_class("-chosen") and 0 <= index - self.index < CARD and line:
            return self._under_cursor(line)
        return self._strip(line)
