"""Side questions put to a cheap model: more rounds, a summary, a shorter payload.

Each is a small phase, so it is metered, recorded, and never paid for twice. None can fail its turn.
"""

import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Literal

from engine.core.errors import Failure
from engine.turn import ledger
from engine.turn.active import ActiveTurn
from engine.turn.conversation import Conversation
from engine.turn.phase import ActivePhase, Opening, Plan
from engine.turn.prompt import Section, fill, head_and_tail
from engine.turn.surface import Surface

JUDGED_CALLS = 12
_EXTEND = re.compile(r"\W*(?:(?:decision|verdict)\W+)?extend\b\W*(?:(?:by|\w*rounds)\W+)?(\d{1,9})?", re.I)


@dataclass(frozen=True)
class Advisers:
    turn: ActiveTurn
    run: Callable[[Plan], Awaitable[Conversation]]

    async def more_rounds(self, phase: ActivePhase) -> int:
        """The extension judge. Anything but a clear yes is a no."""
        record, calls = phase.record, phase.conversation.all_calls
        most = min(self.turn.org.file.turn_engine.extension_round_step, record.ceiling - record.cap)
        recent = calls[-JUDGED_CALLS:]
        evidence = [
            Section("task", "The task", self.turn.record.task, elastic=True),
            Section(
                "calls",
                f"The last {len(recent)} of {len(calls)} calls",
                await ledger.render(recent),
                elastic=True,
            ),
            Section("said", "What it last said", phase.conversation.last_words(), elastic=True),
        ]
        id = f"{record.id}.j{len(phase.conversation.rounds)}"
        asked = await self._ask(id, "judge", fill("judge", most=most), evidence, host=phase)
        if asked is None:
            return 0
        extend = _EXTEND.match(asked.last_words())
        granted = min(most, int(extend[1] or most)) if extend else 0
        asked.phase.decision, asked.phase.notes = "extend" if granted else "rescue", asked.last_words()
        await self.turn.services.store.save(asked.phase)
        return granted

    async def summarise(self, phase: ActivePhase) -> str:
        conversation = phase.conversation
        start = conversation.opened_at - 1
        opening = next(m for m in reversed(conversation.messages) if m.kind in ("task", "reopening"))
        rounds = zip(conversation.rounds[start:], conversation.calls[start:], strict=True)
        transcript = "\n\n".join(f"{round.text}\n{ledger.transcript_of(calls)}" for round, calls in rounds)
        sections = [
            Section("opening", "How it began", opening.text, elastic=True),
            Section("transcript", "What happened", transcript, elastic=True),
        ]
        id = f"{phase.record.id}.s{len(conversation.rounds)}"
        asked = await self._ask(id, "summary", fill("summary"), sections, host=phase)
        return asked.last_words() if asked else head_and_tail(conversation.prose(), 4_000)

    async def condense(self, text: str, words: int = 30) -> str:
        """The same payload is condensed once in a turn, however often it is shown."""
        id = f"{self.turn.record.id}.c{ledger.digest(f'{words} {text}')}"
        sections = [Section("text", "Text", text, elastic=True)]
        asked = await self._ask(id, "summary", fill("condense", words=words), sections)
        short = asked.last_words() if asked else ""
        return f"(condensed) {short}" if 0 < len(short) < len(text) else ""

    async def _ask(
        self,
        id: str,
        kind: Literal["judge", "summary"],
        instructions: str,
        sections: list[Section],
        host: ActivePhase | None = None,
    ) -> Conversation | None:
        async def opening(surface: Surface) -> Opening:
            return [Section("instructions", "Instructions", instructions, headed=False)], sections

        try:
            route = await self.turn.route("judge" if kind == "judge" else "auxiliary")
            return await self.run(
                Plan(
                    id=id,
                    kind=kind,
                    chain=route.chain,
                    opening=opening,
                    cap=1 if kind == "judge" else 2,
                    iteration=host.record.iteration if host else 1,
                    host=host.record.id if host else "",
                    slice=host.plan.slice if host else None,
                    max_output=4_000,
                    effort="low",
                )
            )
        except Failure:
            return None
