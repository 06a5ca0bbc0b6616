"""The tracker, as a seat's tools."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import BeforeValidator

from engine.office.tracker import Change, Tracker, headline
from engine.org.names import fold, slug
from engine.tools.tool import Arguments, Context, Output, Tool, ToolError, tool
from engine.turn.prompt import bullets
from store.office import ItemStatus, Priority

MOST_LISTED = 50
_ALSO = {"medium": "normal", "critical": "urgent", "to_do": "todo", "canceled": "cancelled"}


def _usual(value: object) -> str:
    """Models bring the words of other trackers."""
    word = slug(str(value)).replace("-", "_")
    return _ALSO.get(word, word)


AnyStatus = Annotated[ItemStatus, BeforeValidator(_usual)]
AnyPriority = Annotated[Priority, BeforeValidator(_usual)]


class Filter(Arguments):
    assignee: str = ""
    status: AnyStatus | None = None
    query: str = ""


class Key(Arguments):
    item: str


class NewItem(Arguments):
    title: str
    body: str = ""
    project: str = ""
    assignee: str = ""
    priority: AnyPriority | None = None
    parent: str = ""


class Update(Key):
    status: AnyStatus | None = None
    assignee: str | None = None
    priority: AnyPriority | None = None
    title: str | None = None
    body: str | None = None
    parent: str | None = None


class Remark(Key):
    body: str


@dataclass(frozen=True)
class TrackerTools:
    tracker: Tracker

    def tools(self) -> list[Tool]:
        writes = (self.create_work_item, self.update_work_item, self.comment_on_work_item)
        return [
            tool(self.list_work_items, "read"),
            tool(self.get_work_item, "read"),
            *(tool(write, "record", surface="work", lock=self.tracker.lock) for write in writes),
        ]

    async def list_work_items(self, context: Context, asked: Filter) -> str:
        """List the tracker's items: the open ones, unless you name a status."""
        assignee = asked.assignee and context.org.seat(asked.assignee).handle
        statuses = [asked.status] if asked.status else ["todo", "in_progress", "in_review"]
        found = [
            item
            for item in await self.tracker.items()
            if item.status in statuses
            and assignee in ("", item.assignee)
            and all(
                word in f"{item.id} {item.title} {item.body}".casefold() for word in fold(asked.query).split()
            )
        ]
        more = f"\n{len(found) - MOST_LISTED} more. Narrow the search." * (len(found) > MOST_LISTED)
        return (bullets(map(headline, found[:MOST_LISTED])) or "No item matches.") + more

    async def get_work_item(self, context: Context, asked: Key) -> str:
        """Read an item, such as ENG-42, with its comments."""
        return await self.tracker.describe(await self.tracker.get(asked.item))

    async def create_work_item(self, context: Context, asked: NewItem) -> Output:
        """File an item. It wakes its assignee or, with none, the lead."""
        fields = asked.model_dump(exclude_none=True, exclude={"project"})
        return self._done("Filed", await self.tracker.creation(context.turn, asked.project, fields))

    async def update_work_item(self, context: Context, asked: Update) -> Output:
        """Change the fields that you give. A new assignee is woken."""
        fields = asked.model_dump(exclude_none=True, exclude={"item"})
        item, records = await self.tracker.revision(context.turn, asked.item, fields)
        if not records:  # an error, so that it does not count as having reached anybody
            raise ToolError(f"Nothing changed: {headline(item)}")
        return self._done("Updated", (item, records))

    async def comment_on_work_item(self, context: Context, asked: Remark) -> Output:
        """Comment on an item. An @handle wakes that seat, so use one only when you need them to act."""
        return self._done("Commented on", await self.tracker.remark(context.turn, asked.item, asked.body))

    def _done(self, verb: str, change: Change) -> Output:
        item, records = change
        return Output(f"{verb} {item.id}.{self.tracker.post.receipt(records)}", records=records)
