"""The part of a turn's record that is held for reading: all its phases, and a window on its rounds."""

import json
import re
from collections import defaultdict
from typing import Self

from store.database import Store
from store.records import Approval, Charge, Message, Note, Phase, Round, ToolCall, Turn
from store.table import Record

WINDOW = 120  # rounds
_ROUND = re.compile(r"[js]?(\d*)")
# Those of the turns after ?1 come first.
_FAILURES = """
SELECT t.id, c.id FROM turns t CROSS JOIN tool_calls c ON c.turn_id = t.id
WHERE (t.id = ?1 OR (t.run_id = ?2 AND ?2 != ''))
AND (c.status IN ('error', 'denied', 'interrupted') OR (c.status = 'running' AND t.status != 'running'))
ORDER BY t.rowid < (SELECT rowid FROM turns WHERE id = ?1), t.rowid, c.rowid
"""


class Transcript:
    """A round's position counts the rounds of the turn's own phases before it.

    A worker, judge or summary shares the position of the round that it serves.
    """

    def __init__(self, store: Store, turn: Turn) -> None:
        self.store = store
        self.turn = turn
        self.phases: dict[str, Phase] = {}
        self.notes: dict[str, Note] = {}
        self.asks: dict[str, Approval] = {}  # the open ones, by key
        self.counts: dict[str, int] = defaultdict(int)  # of rounds, by phase
        self.start = 0  # the window's first position
        self.rounds: dict[tuple[str, int], Round] = {}  # by phase and round, as are the next two
        self.calls: dict[tuple[str, int], dict[str, ToolCall]] = {}
        self.messages: dict[tuple[str, int], dict[str, Message]] = {}
        self._spend: tuple[int, int, int] | None = None

    @classmethod
    async def load(cls, store: Store, turn_id: str) -> Self | None:
        """Without its rounds: `move_to` brings those."""
        if (turn := await store.get(Turn, turn_id)) is None:
            return None
        transcript = cls(store, turn)
        records = [
            *await store.find(Phase, "turn_id = ?", turn_id),
            *await store.find(Note, "turn_id = ?", turn_id),
            *await store.find(Approval, "status = 'open' AND turn_id = ?", turn_id),
        ]
        for record in records:
            transcript.take(record)
        counts = "SELECT phase_id, count(*) FROM rounds WHERE turn_id = ? GROUP BY phase_id"
        transcript.counts.update(await store.rows(counts, turn_id))
        return transcript

    @property
    def own(self) -> list[tuple[Phase, int]]:
        """The turn's own phases, each with the position of its first round."""
        phases, position = [], 0
        for phase in self.phases.values():
            if not phase.host:
                phases.append((phase, position))
                position += self.counts[phase.id]
        return phases

    @property
    def total(self) -> int:
        return sum(self.counts[phase.id] for phase in self.phases.values() if not phase.host)

    @property
    def end(self) -> int:
        return self.start + WINDOW

    def position(self, id: str) -> int | None:
        """Of anything whose id begins with its round's, or with its phase's."""
        for phase, first in self.own:
            if id == phase.id or id.startswith(phase.id + "."):
                number = _ROUND.match(id, len(phase.id) + 1)
                return first + int((number and number[1]) or 1) - 1
        return None

    def centred_on(self, position: int) -> int:
        """Where a window around `position` starts."""
        return max(0, min(position, self.total) - WINDOW // 2)

    async def move_to(self, position: int) -> None:
        self.start = self.centred_on(position)
        self.rounds, self.calls, self.messages = {}, {}, {}
        own = [(p.id, self.start - first + 1, self.end - first) for p, first in self.own]
        spans = [span for span in own if span[1] <= self.counts[span[0]] + 1 and span[2] > 0]
        near = tuple(f"{id}." for id, _, _ in spans)
        hosted = [
            p.id for p in self.phases.values() if p.host and p.id.startswith(near) and self._holds(p.id)
        ]
        spans += [(id, 1, self.counts[id] + 1) for id in hosted]
        for kind, number in ((Round, "number"), (ToolCall, "round"), (Message, "before_round")):
            table = f"{kind.type}s"
            where = (
                f"rowid IN (SELECT r.rowid FROM json_each(?) s CROSS JOIN {table} r WHERE r.turn_id = ?"
                f" AND r.phase_id = s.value ->> 0 AND r.{number} BETWEEN s.value ->> 1 AND s.value ->> 2)"
            )
            for record in await self.store.find(kind, where, json.dumps(spans), self.turn.id):
                self._keep(record)

    def take(self, record: Record) -> None:
        match record:
            case Turn():
                self.turn = record
            case Phase():
                self.phases[record.id] = record
            case Note():
                self.notes[record.id] = record
            case Approval(status="open"):
                self.asks[record.key] = record
            case Approval():
                self.asks.pop(record.key, None)
            case Charge():
                self._spend = None
            case Round() | ToolCall():
                if isinstance(record, Round):
                    self.counts[record.phase_id] = max(self.counts[record.phase_id], record.number)
                if self._holds(record.id):
                    self._keep(record)
            case Message() if self._holds(f"{record.phase_id}.{record.before_round}"):
                self._keep(record)

    def _holds(self, id: str) -> bool:
        return self.start <= (self.position(id) or 0) < self.end

    def _keep(self, record: Record) -> None:
        match record:
            case Round():
                self.rounds[record.phase_id, record.number] = record
            case ToolCall():
                self.calls.setdefault((record.phase_id, record.round), {})[record.id] = record
            case Message():
                self.messages.setdefault((record.phase_id, record.before_round), {})[record.id] = record

    async def spend(self) -> tuple[int, int, int]:
        """The cost so far, and how many calls were unpriced and how many estimated. Failed attempts count."""
        if self._spend is None:
            [self._spend] = await self.store.rows(
                "SELECT ifnull(sum(cost), 0), total(cost IS NULL), total(status = 'estimated') FROM charges"
                " WHERE run_id = ? AND turn_id = ? AND status IN ('settled', 'estimated')",
                self.turn.run_id,
                self.turn.id,
            )
        return self._spend or (0, 0, 0)

    async def failure_after(self, key: str) -> tuple[str, str] | None:
        """The turn and id of the run's next call that went wrong after the block `key`, going round."""
        rows = await self.store.rows(_FAILURES, self.turn.id, self.turn.run_id)
        order = {phase.id: at for at, (phase, _) in enumerate(self.own)}

        def place(id: str) -> list[int]:
            phase = ".".join(id.split(".")[:2])
            return [order.get(phase, -1), *map(int, re.findall(r"\d+", id[len(phase) :]))]

        own = sorted((place(id), id) for turn, id in rows if turn == self.turn.id)
        later = [(self.turn.id, id) for at, id in own if at > place(key)]
        elsewhere = [(turn, id) for turn, id in rows if turn != self.turn.id]
        return next(iter(later + elsewhere + [(self.turn.id, id) for _, id in own]), None)
