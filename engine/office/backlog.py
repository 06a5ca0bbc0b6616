"""Everything in the office that is not finished, and which of it can go on."""

import json
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Self

from store.database import Store
from store.office import Mail
from store.records import Approval, Run, Turn

MOST_MERGED = 20
LONGEST_MERGED = 6_000  # characters; a longer mail gets a turn to itself


@dataclass(frozen=True)
class Backlog:
    mails: list[Mail]  # oldest first
    turns: dict[str, Turn]  # those that have taken any of them
    runs: list[Run]  # started by seats, and not over
    requests: list[Approval]  # open

    @classmethod
    async def read(cls, store: Store) -> Self:
        mails = await store.find(Mail, "status != 'done'", order="+rowid")
        taken = json.dumps([mail.turn_id for mail in mails if mail.turn_id])  # some may have ended since
        turns = await store.find(Turn, "id IN (SELECT value FROM json_each(?))", taken)
        runs = await store.find(Run, "status IN ('running', 'paused') AND origin != ''")
        return cls(
            mails, {turn.id: turn for turn in turns}, runs, await store.find(Approval, "status = 'open'")
        )

    @property
    def remains(self) -> bool:
        """Mail that waits for a person holds no work up."""
        return bool(self.runs) or any(not mail.approval_id for mail in self.mails)

    def answered(self) -> list[Mail]:
        """Mail to people, whose requests the operator has dealt with."""
        waiting = {request.id for request in self.requests}
        return [mail for mail in self.mails if mail.approval_id and mail.approval_id not in waiting]

    def of_turn(self, id: str) -> list[Mail]:
        return [mail for mail in self.mails if mail.turn_id == id]

    def ready(self, granted: frozenset[str], held: Collection[str]) -> Iterator[list[Mail]]:
        """The mail of each seat's next turn: one that can be re-entered, or else its oldest thread's."""
        offered = set()
        for mail in sorted(self.mails, key=lambda mail: not mail.turn_id):
            if mail.seat in offered or mail.approval_id or mail.turn_id in held:
                continue
            if not mail.turn_id or not self._held_up(self.turns[mail.turn_id], granted):
                offered.add(mail.seat)
                yield self.of_turn(mail.turn_id) if mail.turn_id else self._merged(mail)

    def unanswered(self, granted: frozenset[str], *, turn_id: str = "", run_id: str = "") -> bool:
        return any(
            request.kind not in ("message", *granted)
            and (request.turn_id == turn_id if turn_id else request.run_id == run_id)
            for request in self.requests
        )

    def _held_up(self, turn: Turn, granted: frozenset[str]) -> bool:
        if turn.parked_for == "job":
            return any(run.job_of == turn.id for run in self.runs)
        return turn.parked_for == "approval" and self.unanswered(granted, turn_id=turn.id)

    def _merged(self, first: Mail) -> list[Mail]:
        merged: list[Mail] = []
        for mail in self.mails:
            if (mail.seat, mail.thread, mail.status) == (first.seat, first.thread, "waiting"):
                size = sum(len(one.text) for one in [*merged, mail])
                if merged and (len(merged) == MOST_MERGED or size > LONGEST_MERGED):
                    break
                merged.append(mail)
        return merged
