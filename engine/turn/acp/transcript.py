"""An agent's stream, cut into the rounds and tool calls that any phase is made of."""

import time
from typing import Any, Literal

from engine.core.events import Activity, Delta
from engine.models.catalogue import Model
from engine.turn.phase import ActivePhase
from store.records import UNANSWERED, Round, ToolCall
from store.table import Record

EXTERNAL = "external"  # the origin of a call that the agent made with a tool of its own


class Transcript:
    """A round is what the agent says up to a call, and the calls that it makes before those are answered.

    Nothing here waits, so records are made in the order of the stream. The caller commits them.
    """

    def __init__(self, phase: ActivePhase, model: Model) -> None:
        self._phase = phase
        self._model = model
        self._services = phase.turn.services
        self._pieces: dict[str, list[str]] = {}
        self._began = 0.0  # when the round being written did

    @property
    def _calls_open(self) -> bool:
        made = self._phase.conversation.calls
        return bool(made) and any(call.status in UNANSWERED for call in made[-1])

    def expect_round(self) -> None:
        if not self._calls_open:
            self._begin()

    def write(self, kind: Literal["text", "reasoning"], text: str) -> None:
        self._begin()
        self._pieces.setdefault(kind, []).append(text)
        record = self._phase.record
        self._services.bus.publish(Delta(record.turn_id, record.id, kind, self._services.secrets.clean(text)))

    def add_call(self, **fields: Any) -> tuple[ToolCall, list[Record]]:
        """The call, and the round that it closes, if it closes one."""
        conversation = self._phase.conversation
        closed = self._close("tool_use") if self._pieces or not self._calls_open else []
        round, made = conversation.rounds[-1], conversation.calls[-1]
        id = f"{round.id}.{len(made) + 1}"
        call = ToolCall(
            id=id,
            turn_id=round.turn_id,
            phase_id=round.phase_id,
            round=round.number,
            call_id=id.replace(".", "_"),
            **fields,
        )
        made.append(call)
        return call, closed

    def finish(self, stop: str = "end") -> list[Record]:
        """The round that no call closed, if anything was said in it."""
        return self._close(stop) if self._pieces else []

    def announce(
        self, state: Literal["thinking", "working"], text: str, round: int, call_id: str = ""
    ) -> None:
        record, seat = self._phase.record, self._phase.turn.seat.handle
        self._services.bus.publish(Activity(record.turn_id, record.id, seat, state, text, round, call_id))

    def _begin(self) -> None:
        if not self._began:
            self._began = time.time()
            self.announce("thinking", self._model.id, self._phase.conversation.next_round)

    def _close(self, stop: str) -> list[Record]:
        record, number = self._phase.record, self._phase.conversation.next_round
        said = {kind: self._services.secrets.clean("".join(pieces)) for kind, pieces in self._pieces.items()}
        began = self._began or time.time()
        round = Round(
            id=f"{record.id}.{number}",
            turn_id=record.turn_id,
            phase_id=record.id,
            number=number,
            text=said.get("text", ""),
            reasoning=said.get("reasoning", ""),
            provider=self._model.key,
            model=self._model.id,
            stop=stop,
            started_at=began,
            seconds=time.time() - began,
        )
        self._pieces, self._began = {}, 0
        self._phase.conversation.add_round(round, [])
        return [round]
