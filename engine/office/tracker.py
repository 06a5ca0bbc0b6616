"""Work items. The operator and the seats change them by the same rules."""

import asyncio
import time
import typing
from dataclasses import dataclass, replace

from engine.core.errors import Refused
from engine.core.text import gist
from engine.office.post import Post, author, mentioned
from engine.office.text import one_line, who
from engine.org.chart import Org
from engine.org.names import slug, suggest
from engine.runs.options import checked_text
from engine.turn.prompt import shortened
from store.office import Comment, Item, ItemStatus, Mail, Priority
from store.records import Run, Turn
from store.table import Record

DEFAULT_PROJECT = "WORK"
_CHOICES = {"status": typing.get_args(ItemStatus), "priority": typing.get_args(Priority)}
_FIELDS = ("title", "body", "status", "priority", "assignee", "parent")
# A run that a seat started counts towards the item of the turn that started it, even one named later.
_TURN_ITEMS = """
    SELECT t.id, t.run_id, coalesce(nullif(t.item, ''), starter.item, '') AS item FROM turns t
    LEFT JOIN runs ON runs.id = t.run_id
    LEFT JOIN tool_calls origin ON origin.id = runs.origin
    LEFT JOIN turns starter ON starter.id = origin.turn_id
"""

Change = tuple[Item, list[Record]]  # the item as it will be, and everything to commit


@dataclass(frozen=True)
class Spend:
    cost: int = 0  # nanodollars, over the calls that have a price
    tokens: int = 0
    unpriced: int = 0  # calls that have none


class Tracker:
    def __init__(self, post: Post) -> None:
        self.post = post
        self.lock = asyncio.Lock()  # held from reading an item until its change has committed
        self._store = post.services.store

    async def items(self) -> list[Item]:
        """Latest change first."""
        return await self._store.find(Item, order="updated_at DESC")

    async def get(self, key: str) -> Item:
        item = await self._store.get(Item, self._store.scrub(key).strip().removeprefix("#").upper())
        if item is None:
            raise Refused(f"There is no item {gist(key, 40)!r}.")
        return item

    async def history(self, key: str) -> list[Comment]:
        return await self._store.find(Comment, "subject = ?", key)

    async def turns(self, key: str) -> list[Turn]:
        """The turns that are charged to the item."""
        return await self._store.find(Turn, f"id IN (SELECT id FROM ({_TURN_ITEMS}) WHERE item = ?)", key)

    async def runs(self, key: str) -> list[Run]:
        return await self._store.find(Run, f"id IN (SELECT run_id FROM ({_TURN_ITEMS}) WHERE item = ?)", key)

    async def spend(self) -> dict[str, Spend]:
        """By item. One that has cost nothing is left out."""
        rows = await self._store.rows(
            f"SELECT item, coalesce(sum(cost), 0), sum(tokens), sum(cost IS NULL) FROM ({_TURN_ITEMS}) t"
            " JOIN charges c ON c.run_id = t.run_id AND c.turn_id = t.id"
            " WHERE item != '' AND c.status IN ('settled', 'estimated') GROUP BY item"
        )
        return {key: Spend(*sums) for key, *sums in rows}

    async def create(self, title: str, project: str = "", **fields: str) -> Item:
        """As the operator. `fields` are body, status, priority, assignee and parent."""
        async with self.lock:
            return await self._commit(await self.creation(None, project, {"title": title, **fields}))

    async def update(self, key: str, **fields: str) -> Item:
        async with self.lock:
            return await self._commit(await self.revision(None, key, fields))

    async def comment(self, key: str, body: str) -> Item:
        async with self.lock:
            return await self._commit(await self.remark(None, key, body))

    async def creation(self, by: Turn | None, project: str, fields: dict[str, str]) -> Change:
        org = self.post.services.org()
        item = await self._with(Item(id="", project="", number=0, title="", author=author(by)), fields)
        filed = "title = ? AND id IN (SELECT subject FROM comments WHERE turn_id = ? AND body LIKE 'filed%')"
        if by and (twin := await self._store.last(Item, filed, item.title, by.id)):
            raise Refused(f"This turn has already filed that, as {twin.id}.")
        implied = (
            item.parent.rpartition("-")[0] or _project_of(org, item.assignee) or _project_of(org, item.author)
        )
        item.project = _project_key(gist(project, 40) or implied or DEFAULT_PROJECT)
        [(last,)] = await self._store.rows("SELECT max(number) FROM items WHERE project = ?", item.project)
        item.number = (last or 0) + 1
        item.id = f"{item.project}-{item.number}"
        line = await self._log(by, item, "filed it" + f" for @{item.assignee}" * bool(item.assignee))
        woken = item.assignee or _lead_of(org, item.project)
        return item, [item, line, *await self._wake(by, item, woken, mentioned(org, item.body))]

    async def revision(self, by: Turn | None, key: str, fields: dict[str, str]) -> Change:
        org, old = self.post.services.org(), await self.get(key)
        item = await self._with(old, fields)
        changed = [name for name in _FIELDS if getattr(item, name) != getattr(old, name)]
        if not changed:
            return old, []
        said = (f"set {name} to {getattr(item, name) or 'none'}" for name in changed if name != "body")
        rewrote = [f"rewrote the body, which was:\n{old.body or '(empty)'}"] * ("body" in changed)
        line = await self._log(by, item, ", ".join([*said, *rewrote]))
        woken = item.assignee if "assignee" in changed else ""
        named = [seat for seat in mentioned(org, item.body) if seat not in mentioned(org, old.body)]
        return item, [item, line, *await self._wake(by, item, woken, named)]

    async def remark(self, by: Turn | None, key: str, body: str) -> Change:
        """A comment of the operator's that mentions nobody is meant for the assignee."""
        org, item = self.post.services.org(), await self.get(key)
        comment = await self.post.comment(by, item.id, body)
        seats = mentioned(org, comment.body) or [item.assignee] * (by is None and item.assignee in org.seats)
        item.updated_at = time.time()
        return item, [item, comment, *await self.post.mention(by, seats, item.id, comment.body, "work")]

    async def describe(self, item: Item, *, characters: int = 200_000) -> str:
        """For a model. `characters` bounds the body and each comment."""
        children = await self._store.find(Item, "parent = ?", item.id)
        parts = [
            headline(item),
            f"Filed by {who(item.author)}." + f" Part of {item.parent}." * bool(item.parent),
            shortened(item.body, characters),
            *(f"Sub-item {headline(child)}" for child in children),
            *(
                f"{who(c.author)}: {shortened(c.body, characters)}"
                for c in await self.history(item.id)
                if c.kind == "comment"
            ),
        ]
        return "\n".join(filter(None, parts))

    async def _with(self, item: Item, fields: dict[str, str]) -> Item:
        """A copy with these values, each checked."""
        item = replace(item, updated_at=time.time())
        for name, given in fields.items():
            value = self._store.scrub(given).strip()
            if name not in _FIELDS:
                raise Refused(f"An item has no field {name!r}. {suggest(name, _FIELDS)}")
            if name in _CHOICES and value not in _CHOICES[name]:
                raise Refused(f"There is no {name} {gist(value, 40)!r}. {suggest(value, _CHOICES[name])}")
            if name == "title":
                value = one_line(value, "title")
            elif name == "body" and value:
                value = checked_text(value, "body")
            elif name == "assignee" and value not in ("", item.assignee):
                value = self.post.services.org().seat(value).handle
            elif name == "parent" and value:
                value = await self._parent(item, value)
            setattr(item, name, value)
        return item

    async def _parent(self, item: Item, key: str) -> str:
        above = parent = await self.get(key)
        while above.id != item.id:
            if not above.parent:
                return parent.id
            above = await self.get(above.parent)
        raise Refused(f"{item.id} cannot be a part of itself.")

    async def _log(self, by: Turn | None, item: Item, body: str) -> Comment:
        line = Comment(id=await self._store.new_id(Comment), subject=item.id, author=author(by), body=body)
        line.kind, line.turn_id = "change", by.id if by else ""
        return line

    async def _wake(self, by: Turn | None, item: Item, owner: str, named: list[str]) -> list[Record]:
        """`owner` gets the item to do or, if it has no assignee, to place. A closed item is nobody's work."""
        text = f"{item.id}: {item.title}\n\n{item.body}".strip()
        owner = "" if item.status in ("done", "cancelled") else owner
        records = await self.post.mention(by, [s for s in named if s != owner], item.id, text, "work")
        if not owner:
            return records
        mail = Mail(id="", seat=owner, trigger="assignment", thread=item.id, text=text, item=item.id)
        mail.reply = "tool" if item.assignee else "none"
        return [*await self.post.address(by, mail), *records]

    async def _commit(self, change: Change) -> Item:
        await self._store.save(*change[1])
        return change[0]


def headline(item: Item) -> str:
    owner = f"@{item.assignee}" if item.assignee else "unassigned"
    return f"{item.id} [{item.status}, {item.priority}, {owner}] {item.title}"


def _project_key(name: str) -> str:
    return slug(name).replace("-", "_").upper() or DEFAULT_PROJECT


def _project_of(org: Org, handle: str) -> str:
    path = org.seats[handle].path if handle in org.seats else ()
    return next(filter(None, (org.units[name].spec.project for name in reversed(path))), "")


def _lead_of(org: Org, project: str) -> str:
    units = (unit for unit in org.units.values() if unit.spec.project and unit.lead)
    return next((u.lead for u in units if _project_key(u.spec.project) == project), org.lead.handle)
