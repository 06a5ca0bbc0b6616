"""Entering a phase by its id: finished returns its record, open re-enters it, absent starts it."""

import json
import time
from dataclasses import dataclass

from engine.core.errors import Failure
from engine.core.halt import working
from engine.turn import rounds, tracing, window
from engine.turn.active import ActiveTurn
from engine.turn.advisers import Advisers
from engine.turn.conversation import Conversation
from engine.turn.phase import ActivePhase, OutsideExecutor, Plan
from engine.turn.prompt import BYTES_PER_TOKEN, assemble, fill
from engine.turn.surface import Surface
from store.records import Phase


@dataclass
class Phases:
    """The phases of one turn."""

    turn: ActiveTurn
    outside: OutsideExecutor

    def __post_init__(self) -> None:
        self.advisers = Advisers(self.turn, self.run)
        self.active: dict[str, ActivePhase] = {}

    async def run(self, plan: Plan) -> Conversation:
        """Raises Failure if the phase failed, now or on the record, and TimeoutError past its timeout."""
        store = self.turn.services.store
        record = await store.get(Phase, plan.id)
        if record and record.status == "failed":
            raise Failure(record.error_kind, record.error)
        if record and record.status == "done":
            return await Conversation.load(store, record)
        phase = self.active[plan.id] = await (self._reenter(plan, record) if record else self._open(plan))
        record = phase.record
        try:
            with tracing.span(f"agent.turn.{plan.kind}", phase=plan.id, iteration=plan.iteration):
                record.ending = await self._converse(phase)
            record.status, record.ended_at = "done", time.time()
        except Failure as failure:
            record.status, record.ended_at = "failed", time.time()
            record.error_kind, record.error = failure.kind, str(failure)
            raise
        finally:
            del self.active[plan.id]
            await store.save(record)
        return phase.conversation

    async def _converse(self, phase: ActivePhase) -> str:
        head = phase.plan.chain[0]
        async with working(phase.plan.timeout, worked=phase.record.worked_seconds) as clock:
            try:
                if head.type == "cli-agent":
                    return await self.outside(phase, head)
                return await rounds.converse(phase, self.advisers)
            finally:
                phase.record.worked_seconds = clock.worked

    def _surface(self, plan: Plan, record: Phase) -> Surface:
        return Surface(self.turn, record, plan.tools, plan.closing, plan.chain[0].window)

    async def _reenter(self, plan: Plan, record: Phase) -> ActivePhase:
        surface = self._surface(plan, record)
        await surface.restore()
        conversation = await Conversation.load(self.turn.services.store, record)
        if record.ending == "cancelled":
            record.ending = ""
        if not record.cap:  # reopened: its caps and allowances count afresh
            used = len(conversation.rounds)
            record.first_round, record.grace = used + 1, 0
            record.cap, record.ceiling = used + plan.cap, used + max(plan.cap, plan.ceiling)
            await self.turn.services.store.save(record)
        return ActivePhase(self.turn, plan, record, conversation, surface)

    async def _open(self, plan: Plan) -> ActivePhase:
        turn = self.turn
        record = Phase(
            id=plan.id,
            turn_id=turn.record.id,
            kind=plan.kind,
            iteration=plan.iteration,
            title=plan.title,
            host=plan.host,
            cap=plan.cap,
            ceiling=max(plan.cap, plan.ceiling),
        )
        phase = ActivePhase(turn, plan, record, Conversation(record), self._surface(plan, record))
        clean = turn.services.secrets.clean
        system_sections, user_sections = await plan.opening(phase.surface)
        system = assemble([s.cleaned(clean) for s in system_sections], phase.window * BYTES_PER_TOKEN // 5)
        record.system, record.outline = system.text, system.outline
        user = assemble(
            [s.cleaned(clean) for s in user_sections], window.room_for_opening(phase, plan.chain[0])
        )
        tools = json.dumps([[spec.name, spec.description, spec.schema] for spec in phase.surface.specs])
        parts = {"system_bytes": system.text, "user_bytes": user.text, "tool_bytes": tools}
        record.size = {part: len(text.encode()) for part, text in parts.items()}
        draft = phase.conversation.draft
        messages = [draft("task", user.text, outline=user.outline, images=list(plan.images))]
        for note in await turn.services.notes.binding(turn.record) if plan.reads_notes else ():
            carried = "note" if note.turn_id == turn.record.id else "carried_note"
            messages.append(draft("note", fill(carried, note=note.text, seat=note.seat), after=len(messages)))
        await turn.services.store.save(record, *messages)
        phase.conversation.add(messages)
        return phase
