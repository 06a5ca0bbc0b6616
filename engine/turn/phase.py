"""A phase is data: a prompt, a tool surface, a closing tool and a round cap."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Protocol

from engine.budget.limits import Slice
from engine.models.catalogue import Model
from engine.models.messages import Effort, Request, User
from engine.tools.background import Background
from engine.tools.tool import Tool
from engine.turn import text_protocol
from engine.turn.active import ActiveTurn
from engine.turn.conversation import Conversation
from engine.turn.prompt import Section
from engine.turn.surface import Surface
from engine.turn.text_protocol import Expected
from store.records import Json, Message, Phase, PhaseKind
from store.table import Record

Opening = tuple[list[Section], list[Section]]  # the system prompt, and the first message


@dataclass(frozen=True, kw_only=True)
class Plan:
    id: str  # stable, so that asking again finds the phase
    kind: PhaseKind
    chain: Sequence[Model]
    opening: Callable[[Surface], Awaitable[Opening]]  # asked for only if the phase is new
    cap: int
    ceiling: int = 0  # the most that the judge may raise the cap to
    tools: Sequence[Tool] = ()
    closing: Tool | None = None  # with none, an answer in prose ends the phase
    iteration: int = 1
    title: str = ""
    host: str = ""
    max_output: int = 0
    effort: Effort = "configured"
    temperature: float | None = None
    expected: Expected | None = None  # in the text protocol; with none, even the closing call is written out
    prose_answers: bool = False  # a reply with no call ends the phase, although it has a closing tool
    continues: str = ""  # the phase whose conversation it goes on with, if that still fits
    follow_up: Callable[[Surface], Awaitable[list[Section]]] | None = None  # in place of `opening`, if so
    slice: Slice | None = None
    timeout: float | None = None
    images: Sequence[Json] = field(default_factory=list)

    @property
    def reads_notes(self) -> bool:
        return self.kind in ("execute", "review")


@dataclass
class ActivePhase:
    turn: ActiveTurn
    plan: Plan
    record: Phase
    conversation: Conversation
    surface: Surface
    on_trial: bool = False  # its model has yet to show that it calls tools
    background: Background = field(default_factory=Background)

    @property
    def chain(self) -> Sequence[Model]:
        return self.plan.chain

    @property
    def window(self) -> int:
        return self.chain[0].window

    def request(self) -> Request:
        plan, conversation = self.plan, self.conversation
        conversation.take_results()
        return Request(
            self.record.system,
            () if self.record.text_protocol else self.surface.specs,
            conversation.entries,
            0 if conversation.cut_off_streak() else plan.max_output,
            plan.effort,
            plan.temperature,
            self._enough(),
        )

    def _enough(self) -> Callable[[str], bool] | None:
        """A local model writes slowly. A paid one is left to finish, so that its bill is known."""
        if not all(model.free for model in self.chain):
            return None
        if self.record.text_protocol:
            shown = "".join(entry.text for entry in self.conversation.entries if isinstance(entry, User))
            return partial(text_protocol.is_complete, self.plan.expected, " ".join(shown.split()))
        untried = self.on_trial and self.plan.expected == "edits" and not self.conversation.has_native_calls()
        return text_protocol.only_talks if untried else None

    async def say(self, messages: Sequence[Message], *records: Record) -> None:
        await self.turn.services.store.save(*messages, *records)
        self.conversation.add(messages)


class OutsideExecutor(Protocol):
    """Runs a phase inside another program's own loop, for a `cli-agent` model."""

    async def __call__(self, phase: ActivePhase, model: Model) -> str:
        """Returns the phase's ending: submitted, answered or declined."""
