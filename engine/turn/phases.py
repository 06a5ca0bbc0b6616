"""Entering a phase by its id: finished returns its record, open re-enters it, absent starts it."""

import json
import time
from dataclasses import dataclass

from engine.core.errors import Failure
from engine.core.halt import working
from engine.models import size
from engine.models.messages import Request
from engine.tools import shell
from engine.turn import rounds, text_protocol, tracing, window
from engine.turn.active import ActiveTurn
from engine.turn.advisers import Advisers
from engine.turn.conversation import Conversation
from engine.turn.phase import ActivePhase, OutsideExecutor, Plan
from engine.turn.prompt import BYTES_PER_TOKEN, Section, assemble, fill
from engine.turn.surface import Surface
from store.records import Phase

_IMPLIED = ("write_file", "edit_file")
FULLEST_TO_CONTINUE = 0.6  # of the window; a fuller conversation would soon have to be summarised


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
                await phase.background.stop_all()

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
        phase = ActivePhase(self.turn, plan, record, conversation, surface)
        if shell.used_background(conversation.all_calls):
            phase.background.tell_of_end("when this turn was interrupted")
        return phase

    async def _open(self, plan: Plan) -> ActivePhase:
        turn = self.turn
        record = Phase(
            id=plan.id,
            turn_id=turn.record.id,
            kind=plan.kind,
            iteration=plan.iteration,
            title=plan.title,
            host=plan.host,
            text_protocol=bool(plan.closing) and await turn.services.quirks.needs_text(plan.chain[0]),
            cap=plan.cap,
            ceiling=max(plan.cap, plan.ceiling),
        )
        if earlier := await self._continued(plan, record):
            before = earlier.phase
            record.continues, record.system, record.outline = before.id, before.system, before.outline
            record.activated, record.loaded_skills = list(before.activated), list(before.loaded_skills)
        phase = ActivePhase(turn, plan, record, Conversation(record, earlier), self._surface(plan, record))
        clean = turn.services.secrets.clean
        if earlier and plan.follow_up:
            await phase.surface.restore()
            sections, images = await plan.follow_up(phase.surface), []
        else:
            (system_sections, sections), images = await plan.opening(phase.surface), list(plan.images)
            system_sections += [_calls_as_text(phase)] if record.text_protocol else []
            system = assemble(
                [s.cleaned(clean) for s in system_sections], phase.window * BYTES_PER_TOKEN // 5
            )
            record.system, record.outline = system.text, system.outline
        room = window.room_for_opening(phase, plan.chain[0])
        user = assemble([s.cleaned(clean) for s in sections], room // 2 if earlier else room)
        tools = json.dumps([[spec.name, spec.description, spec.schema] for spec in phase.request().tools])
        parts = {"system_bytes": record.system, "user_bytes": user.text, "tool_bytes": tools}
        record.size = {part: len(text.encode()) for part, text in parts.items()}
        draft = phase.conversation.draft
        messages = [draft("task", user.text, outline=user.outline, images=images)]
        heard = [m.text for each in phase.conversation.lineage for m in each.messages if m.kind == "note"]
        for note in await turn.services.notes.binding(turn.record) if plan.reads_notes else ():
            if not any(text.endswith(f"\n{note.text}") for text in heard):
                carried = "note" if note.turn_id == turn.record.id else "carried_note"
                messages.append(
                    draft("note", fill(carried, note=note.text, seat=note.seat), after=len(messages))
                )
        if is_noted := plan.kind == "execute" and record.text_protocol:
            turn.record.route["text_protocol"] = True
        await turn.services.store.save(record, *messages, *([turn.record] if is_noted else []))
        phase.conversation.add(messages)
        return phase

    async def _continued(self, plan: Plan, record: Phase) -> Conversation | None:
        """The conversation that the plan would go on with, if this model can take it as it is."""
        store, head = self.turn.services.store, plan.chain[0]
        before = await store.get(Phase, plan.continues) if plan.continues else None
        if before is None or before.text_protocol != record.text_protocol or head.type == "cli-agent":
            return None
        earlier = await Conversation.load(store, before)
        earlier.take_results()
        tokens = size.estimate(Request(before.system, (), earlier.entries))
        return earlier if tokens < head.window * FULLEST_TO_CONTINUE else None


def _calls_as_text(phase: ActivePhase) -> Section:
    """Where the reply is the submission and its code blocks are the edits, no tool is listed for those."""
    implied = {phase.surface.closing.name, *_IMPLIED} if phase.plan.expected and phase.surface.closing else ()
    unlisted = {*implied, shell.OUTPUT_TOOL.name}  # no optional argument is listed, so `background` is not
    listed = [t.spec for name, t in phase.surface.tools.items() if not t.text_only and name not in unlisted]
    return Section(
        "tools", "Tools", fill("text_calls", tools=text_protocol.describe(listed)) if listed else ""
    )
