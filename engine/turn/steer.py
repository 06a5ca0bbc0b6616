"""The operator's notes to a turn in flight. Each ends on the record as read or expired."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from engine.core.errors import Refused
from engine.core.text import bounded
from store.database import Store
from store.errors import StoreError
from store.records import IS_OPEN, OPEN, Note, Phase, Turn
from store.table import Record

LONGEST_NOTE = 2_000
MOST_UNREAD = 5


class Notes:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._unread: dict[str, list[Note]] = {}  # by turn, so that a round need not ask the store
        self._lock = asyncio.Lock()

    async def recover(self) -> None:
        open_turns = f"SELECT id FROM turns WHERE {IS_OPEN}"
        for note in await self._store.find(Note, f"status = 'queued' AND turn_id IN ({open_turns})"):
            self._unread.setdefault(note.turn_id, []).append(note)

    async def offer(self, turn_id: str, text: str) -> Note:
        text = bounded(self._store.scrub(text.strip()), "note", LONGEST_NOTE)
        async with self._lock:
            turn = await self._store.get(Turn, turn_id)
            if turn is None or turn.status not in OPEN:
                raise Refused("That turn is not running, so it cannot read a note.")
            if turn.route.get("external"):
                raise Refused("That turn runs in an outside coding agent, which cannot take a note.")
            if len(self._unread.get(turn.id, ())) >= MOST_UNREAD:
                raise Refused(f"That turn already has {MOST_UNREAD} unread notes. Wait for its next round.")
            id = await self._store.new_id(Note)
            note = Note(id=id, turn_id=turn.id, run_id=turn.run_id, seat=turn.seat, text=text)
            await self._store.save(note)
            self._unread.setdefault(turn.id, []).append(note)
        return note

    @contextmanager
    def reading(self, phase: Phase, round: int) -> Iterator[list[Note]]:
        """Take the unread notes, for the caller to commit with the messages that carry them."""
        with self._taking(phase.turn_id) as notes:
            yield [replace(note, status="read", phase_id=phase.id, round=round) for note in notes]

    async def binding(self, turn: Turn) -> list[Note]:
        """Notes already read in this turn or anywhere in its run, so that later work does not undo them."""
        column, id = ("run_id", turn.run_id) if turn.run_id else ("turn_id", turn.id)
        return await self._store.find(Note, f"{column} = ? AND status = 'read'", id)

    async def close(self, turn: Turn, *records: Record) -> None:
        """Commit the end of a turn, expiring the notes that it never read."""
        async with self._lock:
            with self._taking(turn.id) as notes:
                await self._store.save(*(replace(note, status="expired") for note in notes), turn, *records)

    @contextmanager
    def _taking(self, turn_id: str) -> Iterator[list[Note]]:
        """If their commit fails, the notes are unread still."""
        notes = self._unread.pop(turn_id, [])
        try:
            yield notes
        except StoreError:
            self._unread.setdefault(turn_id, [])[:0] = notes
            raise
