"""A phase's record, read as the conversation that the model sees. It only grows."""

from collections.abc import Sequence
from itertools import islice, takewhile
from typing import Any, Self

from engine.models.messages import Assistant, Call, Result, Usage, User
from engine.turn import text_protocol
from engine.turn.prompt import shared_length
from store.database import Store
from store.records import UNANSWERED, Message, MessageKind, Phase, Round, ToolCall


class Conversation:
    def __init__(self, phase: Phase, earlier: Self | None = None) -> None:
        self.phase = phase
        self.earlier = earlier  # the conversation that this one continues
        self.messages: list[Message] = []
        self.rounds: list[Round] = []
        self.calls: list[list[ToolCall]] = []  # for each round
        self.entries: list[User | Assistant | Result] = []  # since the last opening
        self._owed: list[ToolCall] = []  # calls whose results are not in `entries` yet
        if earlier:
            earlier.take_results()
            self.entries += earlier.entries

    @classmethod
    async def load(cls, store: Store, phase: Phase) -> Self:
        where = ("turn_id = ? AND phase_id = ?", phase.turn_id, phase.id)
        continued = await store.get(Phase, phase.continues) if phase.continues else None
        conversation = cls(phase, await cls.load(store, continued) if continued else None)
        messages, calls = await store.find(Message, *where), await store.find(ToolCall, *where)
        for round in [*await store.find(Round, *where), None]:
            number = conversation.next_round
            conversation.add([message for message in messages if message.before_round == number])
            if round:
                conversation.add_round(round, [call for call in calls if call.round == number])
        return conversation

    @property
    def next_round(self) -> int:
        return len(self.rounds) + 1

    @property
    def all_calls(self) -> list[ToolCall]:
        return [call for calls in self.calls for call in calls]

    @property
    def lineage(self) -> list[Self]:
        """Those that it continues, oldest first, and itself."""
        return [*self.earlier.lineage, self] if self.earlier else [self]

    @property
    def unanswered(self) -> list[ToolCall]:
        return [call for call in self._owed if call.status in UNANSWERED]

    @property
    def opened_at(self) -> int:
        """The first round of the present conversation."""
        return next(m.before_round for m in reversed(self.messages) if m.kind in ("task", "reopening"))

    def draft(self, kind: MessageKind, text: str, *, after: int = 0, **fields: Any) -> Message:
        """A message for the next round. `after` counts the drafts that will be added ahead of it."""
        phase = self.phase
        id = f"{phase.id}.m{len(self.messages) + after + 1}"
        return Message(
            id=id,
            turn_id=phase.turn_id,
            phase_id=phase.id,
            before_round=self.next_round,
            kind=kind,
            text=text,
            **fields,
        )

    def add(self, messages: Sequence[Message]) -> None:
        self.take_results()
        for message in messages:
            if message.kind == "reopening":
                self.entries = []
            self.messages.append(message)
            self.entries.append(
                User(message.text, message.images, shared_length(message.text, message.outline))
            )

    def add_round(self, round: Round, calls: list[ToolCall]) -> None:
        self.take_results()
        self.rounds.append(round)
        self.calls.append(calls)
        if not round.discarded:
            self.entries.append(_as_written(round, [] if self.phase.text_protocol else calls))
            self._owed = calls

    def take_results(self) -> None:
        """Once every call of the last round is answered, the answers join the conversation."""
        if not self._owed or self.unanswered:
            return
        if self.phase.text_protocol:
            images = [image for call in self._owed for image in call.images]
            self.entries.append(User(text_protocol.results(self._owed), images))
        else:
            self.entries += [
                Result(c.call_id, c.shown or c.result, c.status == "ok", c.images) for c in self._owed
            ]
        self._owed = []

    def heard(self) -> list[str]:
        """What the model had been told when it gave its latest reply, since the last opening."""
        return [entry.text for entry in self.entries if not isinstance(entry, Assistant)]

    def has_native_calls(self) -> bool:
        replies = (entry for entry in self.entries if isinstance(entry, Assistant))
        return any(not call.id.startswith(text_protocol.ID_PREFIX) for one in replies for call in one.calls)

    def cut_off_streak(self) -> int:
        """How many of the latest replies in a row stopped at the output cap."""
        latest = reversed(self.rounds[self.phase.first_round - 1 :])
        return len(list(takewhile(lambda round: round.stop == "max_tokens", latest)))

    def prose(self) -> str:
        """What the model said. Its repeats in answer to a finishing corrective are left out."""
        said, reported = [], False
        for round, calls in zip(self.rounds, self.calls, strict=True):
            text = "" if round.discarded else round.text.strip()
            if text and (calls or not reported):
                said.append(text)
            reported = not calls and (reported or bool(text))
        return "\n\n".join(said)

    def idle_rounds(self, skip: int = 0) -> list[Round]:
        """The finished rounds since the last that called a tool, the last `skip` rounds aside."""
        latest = islice(zip(reversed(self.rounds), reversed(self.calls), strict=True), skip, None)
        return [round for round, _ in takewhile(lambda made: not made[1], latest) if not round.discarded]

    def last_words(self) -> str:
        """The fullest thing said since the last round that did any work."""
        said = [round.text.strip() for round in (*self.rounds[-1:], *self.idle_rounds(skip=1))]
        return max(said, key=len, default="")


def _as_written(round: Round, calls: list[ToolCall]) -> Assistant:
    usage = Usage(round.input_tokens, round.output_tokens, round.cache_read_tokens, round.cache_write_tokens)
    return Assistant(
        text=round.text,
        reasoning=round.reasoning,
        calls=[Call(call.call_id, call.name, call.arguments) for call in calls],
        raw=round.raw,
        wire=round.wire,
        binding=round.binding,
        provider=round.provider,
        model=round.model,
        usage=usage if round.input_tokens else None,
    )
