"""The one queue of things that need the operator."""

import asyncio
import time
from dataclasses import dataclass
from typing import Literal

from engine.core.errors import Parked, Refused
from engine.core.halt import Halt
from store.database import Store
from store.records import Approval, ApprovalKind

SOFT_GATE = "soft gate"  # may be granted in advance like a kind, without the rest of `spend`


@dataclass(frozen=True)
class Ask:
    """A request for the operator. The fields are those of Approval."""

    kind: ApprovalKind
    subject: str
    reason: str = ""
    like: str = ""


class Needs:
    def __init__(self, store: Store, *, granted: frozenset[str] = frozenset(), attended: bool = True) -> None:
        self._store = store
        self.granted = granted  # kinds approved in advance
        self.attended = attended  # false: nobody is there to answer, so work parks at once
        self.timeout = 600.0
        self._answers: dict[str, asyncio.Future[Approval]] = {}
        self._lock = asyncio.Lock()

    async def open(self) -> list[Approval]:
        return await self._store.find(Approval, "status = 'open'")

    async def draft(self, key: str, ask: Ask, *, seat: str, run_id: str = "", turn_id: str = "") -> Approval:
        """An open request that the caller commits itself, and does not wait for."""
        id = await self._store.new_id(Approval)
        return Approval(id=id, key=key, seat=seat, run_id=run_id, turn_id=turn_id, **vars(ask))

    async def ask(
        self,
        key: str,
        ask: Ask,
        halt: Halt,
        *,
        seat: str,
        run_id: str = "",
        turn_id: str = "",
        granted: bool = False,
    ) -> Approval:
        """The operator's answer, approved or denied. Asking by the same key again gives the same answer.

        Raises Parked if none comes in time. The request then stays open.
        """
        async with self._lock:
            approval = await self._store.last(Approval, "key = ? AND status != 'withdrawn'", key)
            if approval and approval.status != "open":
                return approval
            known = approval is not None
            approval = approval or await self.draft(key, ask, seat=seat, run_id=run_id, turn_id=turn_id)
            if granted or ask.kind in self.granted or await self._covered(approval):
                await self._close(approval, "approved")
                return approval
            if not known:
                await self._store.save(approval)
            answer = self._answers.setdefault(approval.id, asyncio.get_running_loop().create_future())
        if not (self.attended and await halt.wait(answer, timeout=self.timeout)):
            raise Parked("approval", f"Waiting for your answer to {approval.id} ({ask.kind}): {ask.subject}")
        if answer.result().status == "withdrawn":
            return await self.ask(key, ask, halt, seat=seat, run_id=run_id, turn_id=turn_id)
        return answer.result()

    async def answer(self, id: str, *, yes: bool, text: str = "", like: bool = False) -> Approval:
        async with self._lock:
            approval = await self._store.get(Approval, id)
            if approval is None:
                raise Refused(f"There is no request {id}.")
            if approval.status != "open":
                raise Refused(f"Request {id} is already {approval.status}.")
            approval.answer = self._store.scrub(text)
            approval.standing = yes and like and bool(approval.like)
            await self._close(approval, "approved" if yes else "denied")
            if approval.standing:
                for other in await self.open():
                    if await self._covered(other):
                        await self._close(other, "approved")
            return approval

    async def withdraw(self, where: str, *parameters: object) -> None:
        """Take back the open requests that match an SQL condition: nothing waits for them any more."""
        async with self._lock:
            for approval in await self._store.find(Approval, f"status = 'open' AND {where}", *parameters):
                await self._close(approval, "withdrawn")

    async def _covered(self, approval: Approval) -> bool:
        """A standing yes holds for its run or, outside runs, for its turn."""
        return bool(approval.like) and bool(
            await self._store.last(
                Approval,
                "run_id = ? AND (run_id != '' OR turn_id = ?) AND standing AND kind = ? AND \"like\" = ?",
                approval.run_id,
                approval.turn_id,
                approval.kind,
                approval.like,
            )
        )

    async def _close(self, approval: Approval, status: Literal["approved", "denied", "withdrawn"]) -> None:
        approval.status, approval.answered_at = status, time.time()
        await self._store.save(approval)
        if answer := self._answers.pop(approval.id, None):
            answer.set_result(approval)
