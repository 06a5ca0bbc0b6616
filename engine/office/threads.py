"""Threads: what a seat was sent in one conversation, and what it did and said there."""

from dataclasses import dataclass

from engine.core.text import gist
from engine.turn import ledger
from engine.turn.prompt import fill, shortened
from store.database import Store
from store.office import Mail
from store.records import UNANSWERED, ToolCall, Turn

OPERATOR_THREAD = "operator"
LEDGER_ENTRIES = 20
_IN_THREAD = "seat = ? AND thread = ? AND run_id = ''"


@dataclass(frozen=True)
class Thread:
    seat: str
    name: str
    latest: str  # the start of its latest mail
    at: float  # when that came
    mails: int
    open: int  # those that the seat has not finished with


@dataclass(frozen=True)
class Threads:
    store: Store

    async def of(self, seat: str = "") -> list[Thread]:
        """One seat's, or everyone's. Latest first."""
        rows = await self.store.rows(
            "SELECT seat, thread, substr(text, 1, 400), max(created_at), count(*), sum(status != 'done')"
            " FROM mails WHERE ? IN ('', seat) GROUP BY seat, thread ORDER BY 4 DESC",
            seat,
        )
        return [Thread(handle, name, gist(text, 100), *rest) for handle, name, text, *rest in rows]

    async def read(self, seat: str, thread: str, limit: int = 200) -> list[Mail | Turn]:
        """The latest mail and turns, oldest first. A turn's `artifact` is its reply."""
        latest = {"order": "rowid DESC", "limit": limit}
        entries: list[Mail | Turn] = [
            *await self.store.find(Mail, "seat = ? AND thread = ?", seat, thread, **latest),  # type: ignore[arg-type]
            *await self.store.find(Turn, _IN_THREAD, seat, thread, **latest),  # type: ignore[arg-type]
        ]
        return sorted(entries, key=lambda entry: entry.created_at)[-limit:]

    async def replies(self, mail: Mail) -> list[Turn]:
        """The finished turns of the mail's thread, from the one that took it onwards."""
        return await self.store.find(
            Turn,
            "id IN (SELECT later.turn_id FROM mails sent JOIN mails later USING (seat, thread)"
            " WHERE sent.id = ? AND later.rowid >= sent.rowid AND later.status = 'done')",
            mail.id,
        )

    async def ledger(self, turn: Turn) -> str:
        """The seat's other turns in this thread, for its prompt. The latest is kept at greater length."""
        where = f"{_IN_THREAD} AND id != ?"
        turns = await self.store.find(
            Turn, where, turn.seat, turn.thread, turn.id, order="rowid DESC", limit=LEDGER_ENTRIES
        )
        entries = [await self._entry(one, 2_000 if age else 8_000) for age, one in enumerate(turns)]
        return "\n\n".join([fill("ledger", "engine.office"), *reversed(entries)]) if entries else ""

    async def _entry(self, turn: Turn, characters: int) -> str:
        async def start_of(payload: str) -> str:
            return gist(payload, 400)

        where = "turn_id = ? AND name NOT LIKE 'submit%' AND phase_id GLOB '*.e[0-9]*'"
        calls = await self.store.find(ToolCall, where, turn.id)
        finished = [call for call in calls if call.status not in UNANSWERED]
        parts = {
            "Trigger": shortened(turn.task, characters),
            "Calls": await ledger.render(finished, start_of),
            "Your reply": shortened(turn.artifact, characters),
            "Blocked on": gist(turn.submission.get("evidence", ""), 400) * (turn.outcome == "blocked"),
            "Still open, and will go on by itself" if turn.status == "parked" else "Ended": gist(
                turn.error, 400
            ),
        }
        lines = (f"{label}:\n{text}" for label, text in parts.items() if text)
        return "\n".join([f"### Turn {turn.id}: {turn.status}", *lines])
