"""What a turn is handed by whoever wakes the seat."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol

from engine.core.halt import Halt
from engine.models.router import Evidence
from engine.org.chart import Seat
from engine.tools.tool import Tool
from engine.turn.handbook import Handbook
from engine.turn.prompt import Section
from engine.turn.submissions import Work
from engine.turn.text_protocol import Expected
from engine.workspace.clone import Clone
from store.records import Json, Run, Turn
from store.table import Record


@dataclass(kw_only=True)
class Assignment:
    """A stage and a message each subclass this. Everything else about their turns is the same."""

    turn: Turn  # a draft with no id; Turns.take replaces it with the stored turn of the same key
    halt: Halt
    tools: Sequence[Tool]  # the built-in tools on offer, before the seat's grants
    submission: type[Work] = Work  # what the executor closes with
    review: bool = True  # whether a second conversation judges what it did
    expected: Expected = "answer"
    is_question: bool = False  # a reply in plain text is the answer
    continues: str = ""  # the turn whose conversation it goes on with, if that is possible
    owes_change: bool = False
    is_followed: bool = False  # a later step can make up for what this one leaves undone
    timeout: float | None = None  # seconds of working time
    run: Run | None = None
    purpose: str = "default"  # the key of the role's `llm` map that the executor runs on
    stage_kind: str = ""
    evidence: Evidence = field(default_factory=Evidence)
    temperature: float | None = None
    files_written: int = 0
    images: Sequence[Json] = field(default_factory=list)

    async def clone(self) -> Clone:
        """The turn's private copy of the workspace."""
        raise NotImplementedError

    async def private_clone(self) -> Clone | None:
        """A copy that no other turn reads, for a program that may write anywhere in it."""
        return None

    async def handbook(self) -> Handbook:
        """The project's own guides and skills."""
        raise NotImplementedError

    async def gathered_paths(self, window: int) -> Sequence[str]:
        """The files that `context` shows."""
        return ()

    async def changed_paths(self, *, own: bool) -> Sequence[str]:
        """The files that this turn has changed or, without `own`, that its run had before it."""
        return ()

    async def context(self, window: int, text_protocol: bool) -> list[Section]:
        """What the executor reads above the task, on a model with a window of so many tokens."""
        raise NotImplementedError

    async def follow_up(self, text_protocol: bool) -> list[Section]:
        """In place of the context and the task, for a conversation that it continues."""
        raise NotImplementedError

    def task(self, text_protocol: bool) -> str:
        return self.turn.task

    def guidance(self, text_protocol: bool) -> str:
        """How to go about the task and finish it, where that depends on the protocol."""
        return ""

    async def subject(self) -> str:
        """What it is about, without the engine's own instructions."""
        return self.turn.task

    def usable(self, tool: str) -> bool:
        """Whether the turn may use a tool that it is offered."""
        return True

    async def diff(self) -> str:
        """What the turn has changed so far."""
        return ""

    async def objection(self, submission: Json) -> str:
        """Why the submission cannot stand, with the remedy, or ""."""
        return ""

    async def conclude(self) -> Sequence[Record]:
        """Records to commit together with the turn's end, however it ended."""
        return ()


class Backdrop(Protocol):
    """What a seat knows from outside the turn."""

    async def onboarding_pages(self, seat: Seat) -> list[Section]: ...

    async def recall(self, seat: Seat, turn: Turn) -> list[Section]:
        """Memories and pages that bear on the turn's task, found at no model cost."""

    async def remember(self, turn: Turn) -> Sequence[Record]:
        """What the seat keeps of a turn, to commit with its end."""

    async def tools(self, seat: Seat, turn: Turn) -> Sequence[Tool]:
        """Tools for any phase of any turn: they read pages and keep memories, and wake nobody."""
