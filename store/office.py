"""The records of the office: mail, work items, pages and memories.

Wherever a field names a seat, "" is the operator.
"""

import time
from dataclasses import dataclass, field
from typing import ClassVar, Literal

from store.records import Json, Obligation
from store.table import Record

OPERATOR = ""
Trigger = Literal["operator", "external", "ask", "answer", "assignment", "mention", "schedule"]
ItemStatus = Literal["todo", "in_progress", "in_review", "done", "cancelled"]
Priority = Literal["urgent", "high", "normal", "low"]
MemoryKind = Literal["long", "short", "episode", "skill"]


@dataclass(kw_only=True, slots=True)
class Mail(Record):
    """Something that wakes a seat. It is `taken` once a turn has it, and `done` when that turn is over."""

    type: ClassVar[str] = "mail"
    prefix: ClassVar[str] = "m"
    seat: str
    sender: str = OPERATOR
    trigger: Trigger
    thread: str
    text: str
    reply: Obligation = "none"
    surface: str = ""  # where a `tool` reply is owed, or the source of an outside event
    depth: int = 0
    chain: list[str] = field(default_factory=list)
    item: str = ""
    from_turn: str = ""  # the turn that sent it
    timeout: float = 0  # seconds of working time that its turn may take
    status: Literal["waiting", "taken", "done"] = "waiting"
    turn_id: str = ""  # the turn that took it
    approval_id: str = ""  # for a person, the request that carries it
    retries: int = 0
    retry_at: float = 0  # when its failed turn is tried again
    created_at: float = field(default_factory=time.time)


@dataclass(kw_only=True, slots=True)
class Item(Record):
    """A work item. Its id is its key, such as ENG-42."""

    type: ClassVar[str] = "item"
    project: str
    number: int
    title: str
    body: str = ""
    status: ItemStatus = "todo"
    priority: Priority = "normal"
    assignee: str = ""  # "": nobody
    parent: str = ""
    author: str = OPERATOR
    created_at: float = field(default_factory=time.time)
    updated_at: float = field(default_factory=time.time)


@dataclass(kw_only=True, slots=True)
class Comment(Record):
    """A remark on an item or a page, or the engine's line about a change to an item."""

    type: ClassVar[str] = "comment"
    prefix: ClassVar[str] = "k"
    subject: str  # the item's or the page's id
    kind: Literal["comment", "change"] = "comment"
    author: str
    body: str
    turn_id: str = ""
    created_at: float = field(default_factory=time.time)


@dataclass(kw_only=True, slots=True)
class Page(Record):
    """A page written here or, if it has a `path`, a copy of a Markdown file that is only ever read."""

    type: ClassVar[str] = "page"
    prefix: ClassVar[str] = "p"
    title: str
    body: str
    author: str = OPERATOR  # of this version
    version: int = 1
    earlier: list[Json] = field(default_factory=list)  # {version, author, body, updated_at}, oldest first
    units: list[str] = field(default_factory=list)  # the units that it belongs to; none is the whole org
    path: str = ""
    stamp: str = ""  # tells when the file has changed
    gone: bool = False  # its file has left the knowledge folders, or the operator deleted it
    updated_at: float = field(default_factory=time.time)


@dataclass(kw_only=True, slots=True)
class Memory(Record):
    """A diary entry (`long` or `short`), the episode of a turn, or a skill, whose name is its title."""

    type: ClassVar[str] = "memo"
    seat: str
    kind: MemoryKind
    title: str = ""
    body: str
    turn_id: str = ""
    run_id: str = ""
    edited: bool = False  # by the operator, so no seat replaces it
    gone: bool = False  # deleted: its text is erased, and the row stays only to announce that
    created_at: float = field(default_factory=time.time)
