"""The work board: items by status, and the story of the chosen one."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.containers import Container, Horizontal
from textual.content import Content

from crewlet_tui.console.actions import Action
from crewlet_tui.console.office.browser import DIFF, Browser, needs_row
from crewlet_tui.console.office.cards import CLOSED, PRIORITIES, STATUSES, Card, Column, draw_line
from crewlet_tui.console.office.talk import Said, Talk
from crewlet_tui.console.office.wording import of_comment, of_run, who
from crewlet_tui.console.widgets import asking
from crewlet_tui.console.widgets.choosing import Choose, seat_choices
from crewlet_tui.console.widgets.rows import Picker
from crewlet_tui.wording import counted, joined, one_line
from store.office import Comment, Item
from store.records import Run, Turn
from store.reports import Spend, spend_by_turn

COLUMNS_FROM = 110  # cells
_NEEDS_ITEM = needs_row("There is no item yet. Press n to file one.")


def _as_list(page: "BoardPage") -> bool:
    return not page.has_class("-columns")


class BoardPage(Browser[Card]):
    TITLE = "Board"
    SHOWS = (Item, Comment, Turn, Run)
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (COLUMNS_FROM, "-middling"), (160, "-wide")]  # noqa: RUF012
    DEFAULT_CSS = """
    BoardPage #columns { display: none; width: 7fr; height: 1fr; }
    BoardPage Column { width: 1fr; }
    BoardPage.-narrow #list { max-height: 50%; }
    BoardPage.-columns #columns { display: block; }
    BoardPage.-columns #list { display: none; }
    BoardPage.-middling #body { layout: vertical; }
    BoardPage.-middling #list { width: 1fr; height: 3fr; }
    BoardPage.-middling #columns { width: 1fr; height: 3fr; }
    BoardPage.-middling #talk { width: 1fr; height: 2fr; }
    BoardPage.-middling.-reading #talk { height: 6fr; }
    """
    ACTIONS: ClassVar[tuple[Action, ...]] = (
        Action("n", "new", "File an item, and choose who gets it"),
        Action("s", "move", "Move the item to another status", _NEEDS_ITEM),
        Action("@", "assign", "Give the item to a seat, which wakes it", _NEEDS_ITEM),
        Action("m", "comment", "Comment on the item", _NEEDS_ITEM),
        Action("p", "priority", "Change its priority", _NEEDS_ITEM),
        Action("e", "edit", "Edit its title and description in $EDITOR", _NEEDS_ITEM, footer=False),
        DIFF,
        Action("h,left", "left", "The column to the left", None, lambda p: p.step(-1), False, _as_list),
        Action("l,right", "right", "The column to the right", None, lambda p: p.step(1), False, _as_list),
    )

    def __init__(self) -> None:
        super().__init__()
        # The list holds the cursor even while it is hidden, and the columns follow it.
        self.list = Picker("Items", draw_line, lambda card: card.item.id, self.chose, id="list")
        self.talk = Talk()
        groups = [*((status,) for status in STATUSES if status not in CLOSED), CLOSED]
        self.columns = [Column(statuses, self._pick_from) for statuses in groups]

    def compose(self) -> ComposeResult:
        yield Container(self.list, Horizontal(*self.columns, id="columns"), self.talk, id="body")

    async def _cards(self) -> list[Card]:
        tracker = self.crew.office.tracker
        items, spent = await tracker.items(), await tracker.spend()
        sql = "SELECT subject, count(*) FROM comments WHERE kind = 'comment' GROUP BY subject"
        comments = dict(await self.crew.store.rows(sql))
        costs = {key: Spend(sums.cost, sums.tokens, sums.unpriced).text for key, sums in spent.items()}
        cards = (Card(item, comments.get(item.id, 0), costs.get(item.id, "")) for item in items)
        return sorted(cards, key=lambda card: card.rank)

    async def load(self) -> None:
        await self.list_rows(self._cards())
        items = [card.item for card in self.list.rows]
        still_open = sum(item.status not in CLOSED for item in items)
        self.sub_title = joined(counted(len(items), "item"), f"{still_open} open" * bool(items))
        self._arrange()
        if card := self.list.current:
            self.talk.tell(card.item.id, card.item.id, await self._story(card.item))
        else:
            self.list.say("No work item yet. Press n to file one, or ask a seat to.")
            self.talk.say("An item's description, comments, coding jobs and spend will show here.")

    async def _story(self, item: Item) -> list[Said]:
        org, tracker = self.app.org, self.crew.office.tracker
        turns = await tracker.turns(item.id)
        spend = sum((await spend_by_turn(self.crew.store, turns)).values(), Spend())
        facts = {
            "Status": joined(STATUSES[item.status].plain, f"{item.priority} priority"),
            "Assignee": who(item.assignee) if item.assignee else "nobody",
            "Part of": item.parent,
            "Parts": ", ".join(card.item.id for card in self.list.rows if card.item.parent == item.id),
            "Spend": f"{spend.text} in {counted(len(turns), 'turn')}" * bool(spend.calls),
        }
        head = Said(
            item.id,
            ((one_line(item.title), "bold"),),
            text=item.body,
            is_markdown=True,
            facts=tuple(facts.items()),
            turn_id=turns[-1].id if turns else "",
        )
        timed = [
            *((comment.created_at, of_comment(org, comment)) for comment in await tracker.history(item.id)),
            *((run.created_at, of_run(org, run)) for run in await tracker.runs(item.id)),
        ]
        return [head, *(entry for _, entry in sorted(timed, key=lambda pair: pair[0]))]

    def fail(self, cause: str) -> None:
        super().fail(cause)
        self._arrange()

    def on_resize(self) -> None:
        self._arrange()

    def on_descendant_focus(self) -> None:
        if isinstance(self.focused, Column) and not self.focused.has_class("-chosen"):
            self._pick_from(self.focused)

    def _arrange(self) -> None:
        card = self.list.current
        self.set_class(card is not None and self.app.size.width >= COLUMNS_FROM, "-columns")
        for column in self.columns:
            column.deal(self.list.rows, card.item.id if card else "")
            column.set_class(card is not None and card.item.status in column.statuses, "-chosen")
        if self.focused is not self.talk:
            self.focus_list()

    def focus_list(self) -> None:
        if _as_list(self):
            super().focus_list()
        else:
            self.set_focus(next(column for column in self.columns if column.has_class("-chosen")))

    def _pick_from(self, column: Column) -> None:
        if column.current:
            self.list.show(self.list.rows, column.current[0].item.id)
            if not column.has_class("-chosen"):
                self._arrange()
            self.chose()

    def step(self, by: int) -> None:
        filled = [column for column in self.columns if column.rows]
        at = next(at for at, column in enumerate(filled) if column.has_class("-chosen"))
        self._pick_from(filled[max(0, min(at + by, len(filled) - 1))])

    async def _choose_seat(self, title: str, nobody: str, at: str) -> str | None:
        seats = seat_choices(list(self.app.org.seats.values()))
        return await self.app.push_screen_wait(Choose(title, {"": Content(nobody), **seats}, at))

    async def action_new(self) -> None:
        hint = "The title. Any further lines are its description."
        if not (text := await asking.draft(self.app, "item", "New item", hint)):
            return
        seat = await self._choose_seat("Who gets it?", "Nobody yet: the lead is woken to place it", "")
        if seat is not None:
            title, _, body = text.strip().partition("\n")
            with self.app.main.drafts.sending("item", text, "n"):
                self.wanted = (await self.crew.office.tracker.create(title, body=body, assignee=seat)).id
            self.chose()

    async def action_move(self) -> None:
        item = self.selected.item
        if status := await self.app.push_screen_wait(Choose(f"Move {item.id} to", STATUSES, item.status)):
            await self.crew.office.tracker.update(item.id, status=status)

    async def action_priority(self) -> None:
        item = self.selected.item
        if priority := await self.app.push_screen_wait(
            Choose(f"Priority of {item.id}", PRIORITIES, item.priority)
        ):
            await self.crew.office.tracker.update(item.id, priority=priority)

    async def action_assign(self) -> None:
        item = self.selected.item
        if (seat := await self._choose_seat(f"Assign {item.id} to", "Nobody", item.assignee)) is not None:
            await self.crew.office.tracker.update(item.id, assignee=seat)

    async def action_comment(self) -> None:
        item, tracker = self.selected.item, self.crew.office.tracker
        hint = (
            "It wakes the seats that you @mention" + f", or else @{item.assignee}" * bool(item.assignee) + "."
        )
        title = f"Comment on {item.id}"
        if await asking.write(self.app, title, "m", title, hint, lambda text: tracker.comment(item.id, text)):
            self.talk.follow()

    async def action_edit(self) -> None:
        item = self.selected.item

        async def save(text: str) -> None:
            title, _, body = text.strip().partition("\n")
            given = {"title": title.strip(), "body": body.strip()}
            # Only what the operator changed, since a seat may have changed the rest meanwhile.
            changed = {name: value for name, value in given.items() if value != getattr(item, name)}
            await self.crew.office.tracker.update(item.id, **changed)

        await asking.edit(self.app, f"item {item.id}", "e", f"{item.title}\n\n{item.body}\n", save)
