"""The one way into a turn, for new work and for every kind of resume."""

import asyncio
import logging
import time
from collections.abc import Sequence

from engine.core.errors import Failure, Parked, Refused
from engine.core.events import Notice
from engine.core.halt import working
from engine.core.tasks import detached
from engine.org.chart import Org
from engine.tools.skills import Library
from engine.turn import loop, tracing
from engine.turn.active import ActiveTurn, Services
from engine.turn.assignment import Assignment, Backdrop
from engine.turn.handbook import Handbook
from engine.turn.phase import OutsideExecutor
from engine.turn.phases import Phases
from engine.turn.seats import Seats
from engine.workspace.workspace import Workspace
from store.errors import StoreError
from store.records import IS_OPEN, OPEN, Phase, Setting, Turn
from store.table import Record

log = logging.getLogger(__name__)


class Turns:
    def __init__(self, services: Services, backdrop: Backdrop, outside: OutsideExecutor) -> None:
        self.services = services
        self._store = services.store
        self._backdrop = backdrop
        self._outside = outside
        self._seats = Seats()
        self._library: tuple[Org, asyncio.Task[Library]] | None = None
        self._reported: set[str] = set()

    async def take(self, assignment: Assignment) -> Turn:
        """The turn with this key, finished: as recorded, by re-entering it, or by starting it.

        A failure is a result. Parked is raised, and taking the turn again carries on from there.
        """
        stored = await self._store.last(Turn, '"key" = ?', assignment.turn.key)
        turn = assignment.turn = stored or assignment.turn
        if turn.status not in OPEN:
            return turn
        turn.id = turn.id or await self._store.new_id(Turn)
        turn.status, turn.parked_for, turn.error = "queued", "", ""
        # A coding job works in the name of the seat that waits for it, and must not queue behind that seat.
        # Nor does one candidate wait for another.
        seat = turn.id if turn.candidate or (assignment.run and assignment.run.job_of) else turn.seat
        ending = None
        try:
            await self._store.save(turn)
            async with self._seats.hold(seat, assignment.halt, rejoining=turn.started_at > 0):
                await self._work(assignment)
                turn.ended_at = time.time()
                records = [*await assignment.conclude(), *await self._backdrop.remember(turn)]
                ending = detached(self._end(turn, records))
                await asyncio.shield(ending)
        except Parked as parked:
            await self._park(turn, parked)
            raise
        except asyncio.CancelledError:
            await (ending or self._park(turn, assignment.halt.cause or Parked("quit", "Stopped.")))
            raise
        return turn

    async def recover(self) -> None:
        """Turns that a dead process left running are parked, like any others that wait to be re-entered."""
        await self.services.notes.recover()
        for turn in await self._store.find(Turn, IS_OPEN):
            if turn.status != "parked":
                await self._park(turn, Parked("crash", "The process ended in the middle of this turn."))

    async def reopen(self, turn: Turn) -> None:
        """Make a failed or cancelled turn open again, with fresh caps."""
        phases = await self._store.find(Phase, "turn_id = ? AND kind IN ('execute', 'review')", turn.id)
        unfinished = [phase for phase in phases if phase.status != "done"]
        for phase in unfinished:
            phase.status, phase.error_kind, phase.error, phase.ended_at = "open", "", "", 0
            phase.worked_seconds = 0
            phase.cap = 0  # Phases sets it again on re-entry
        turn.first_iteration = 1 + sum(
            p.kind == "execute" and p.decision in ("self_iterate", "failed", "restart") for p in phases
        )
        turn.status, turn.error_kind, turn.error, turn.ended_at, turn.worked_seconds = "parked", "", "", 0, 0
        await self._store.save(*unfinished, turn)

    async def cancel(self, turn: Turn, reason: str, *records: Record) -> None:
        """End a turn that is open but not running. `records` commit with its end."""
        turn.status, turn.parked_for, turn.error, turn.ended_at = "cancelled", "", reason, time.time()
        await self._end(turn, records)

    async def handbook(self, workspace: Workspace, commit: str, run_id: str) -> Handbook:
        """A run's guides and skills, the same whenever it asks."""
        id = f"guides/{run_id}"
        kept = await self._store.get(Setting, id)
        handbook = await Handbook.load(workspace, commit, kept.value if kept else None)
        if not kept and (value := handbook.to_keep()):
            await self._store.save(Setting(id=id, value=value))
        for problem in handbook.problems:
            if problem not in self._reported:
                self._reported.add(problem)
                self.services.bus.publish(Notice(problem, "warning"))
        return handbook

    async def _end(self, turn: Turn, records: Sequence[Record] = ()) -> None:
        """Nothing is left waiting on a turn that is over: no phase, no request and no note."""
        phases = await self._store.find(Phase, "turn_id = ? AND status = 'open'", turn.id)
        for phase in phases:
            if phase.kind == "worker":
                phase.ending = "cancelled"
            elif turn.status == "failed":
                phase.status, phase.ended_at = "failed", turn.ended_at
                phase.error_kind, phase.error = turn.error_kind, turn.error
        await self.services.needs.withdraw("turn_id = ? AND kind != 'message'", turn.id)
        await self.services.notes.close(turn, *phases, *records)

    async def _work(self, assignment: Assignment) -> None:
        turn, clock = assignment.turn, None
        try:
            async with working(assignment.timeout, worked=turn.worked_seconds) as clock:
                with tracing.span(
                    "agent.turn", turn=turn.id, seat=turn.seat, trigger=turn.trigger, run=turn.run_id
                ):
                    phases = Phases(await self._enter(assignment), self._outside)
                    turn.status = await loop.work(phases, self._backdrop)
        except (Parked, StoreError):
            raise
        except Failure as failure:
            turn.status, turn.error_kind, turn.error = "failed", failure.kind, str(failure)
        except Refused as refusal:
            turn.status, turn.error_kind, turn.error = "failed", "error", str(refusal)
        except Exception as error:
            if clock and clock.expired:
                turn.error_kind = "scheduled_timeout"
                turn.error = f"The turn worked past its {assignment.timeout:g} seconds."
            else:
                log.exception("Turn %s crashed", turn.id)
                turn.error_kind, turn.error = "unhandled_exception", f"{type(error).__name__}: {error}"
            turn.status = "failed"
        finally:
            turn.worked_seconds = clock.worked if clock else turn.worked_seconds

    async def _enter(self, assignment: Assignment) -> ActiveTurn:
        org, turn = self.services.org(), assignment.turn
        if turn.seat not in org.seats:
            raise Parked("org", f"@{turn.seat} has an unfinished turn. Put the seat back in the org file.")
        models, skills = await self.services.models(), await self._skills(org)
        active = ActiveTurn(self.services, assignment, org, org.seats[turn.seat], models, skills)
        await active.record_route()
        turn.status, turn.started_at = "running", turn.started_at or time.time()
        await self._store.save(turn)
        return active

    async def _skills(self, org: Org) -> Library:
        """Read once for each version of the org file."""

        async def load() -> Library:
            library = await asyncio.to_thread(Library.load, org)
            for problem in library.problems:
                self.services.bus.publish(Notice(problem, "warning"))
            return library

        if self._library is None or self._library[0] is not org:
            self._library = org, detached(load())
        return await asyncio.shield(self._library[1])

    async def _park(self, turn: Turn, cause: Parked) -> None:
        turn.error_kind, turn.ended_at = "", 0
        turn.status, turn.parked_for, turn.error = "parked", cause.kind, str(cause)
        await self._store.save(turn)
