"""Starting, pausing, resuming and ending runs."""

import asyncio
import logging
import time
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal

from engine.core.errors import Parked, Refused
from engine.core.events import Notice
from engine.core.tasks import detached
from engine.runs import drafting, pipeline
from engine.runs.active import ActiveRun, Equipment, StageFailed
from engine.runs.assignment import commit_message
from engine.runs.options import Options, checked_budget, checked_text
from engine.runs.results import find_run
from engine.turn.turns import OPEN
from store.errors import StoreError
from store.money import nanos
from store.records import Check, Run, Stage, Turn
from store.table import Record

log = logging.getLogger(__name__)


@dataclass
class _Driven:
    run: ActiveRun
    work: asyncio.Task[None]  # may be cancelled
    whole: asyncio.Task[None]  # the work, and then the record of how it ended


class Runs:
    def __init__(self, equipment: Equipment) -> None:
        self.equipment = equipment
        self._turns = equipment.turns
        self._services = equipment.turns.services
        self._store = self._services.store
        self._driven: dict[str, _Driven] = {}
        self._commands = asyncio.Lock()  # so that two resumes cannot drive one run twice

    @property
    def active(self) -> list[Run]:
        return [driven.run.record for driven in self._driven.values()]

    async def recover(self) -> None:
        """Runs that a dead process left running are paused."""
        for run in await self._store.find(Run, "status IN ('running', 'paused') AND status = 'running'"):
            checks = await self._store.find(Check, "run_id = ? AND status = 'running'", run.id)
            for check in checks:
                check.status = "interrupted"
            run.status, run.paused_for, run.error = (
                "paused",
                "crash",
                "The process ended in the middle of this run.",
            )
            await self._store.save(run, *checks)

    async def get(self, ref: str) -> Run:
        run = await find_run(self._store, ref)
        return self._driven[run.id].run.record if run.id in self._driven else run

    async def wait(self, run: Run) -> Run:
        """The run, once it has ended or paused."""
        if driven := self._driven.get(run.id):
            await asyncio.wait([driven.whole])
            return driven.run.record
        return run if run.status != "running" else await self.get(run.id)

    async def start(self, brief: str, options: Options) -> Run:
        return await self._drive(*await drafting.new_run(self.equipment, brief, options))

    async def fork(self, ref: str, stage: str, note: str = "") -> Run:
        return await self._drive(*await drafting.fork(self.equipment, await self.get(ref), stage, note))

    async def resume(self, ref: str, budget: Decimal | None = None) -> Run:
        async with self._commands:
            run = await self._at_rest(ref)
            if budget is not None:
                await self.set_limit(run, budget)
            if run.status in ("running", "done"):
                return run
            return await self._drive(run, [] if run.status == "paused" else await self._reopen(run))

    async def revise(self, ref: str, text: str, budget: Decimal | None = None) -> Run:
        async with self._commands:
            run = await self._at_rest(ref)
            if run.status in ("running", "paused"):
                raise Refused(f"Run {run.id} is {run.status}. Steer it, or let it end before you revise it.")
            text = self._services.secrets.clean(checked_text(text, "revision"))
            if budget is not None:
                await self.set_limit(run, budget)
            stages = await self._store.find(Stage, "run_id = ?", run.id)
            passed_over = [stage for stage in stages if stage.status == "pending"]
            for stage in passed_over:
                stage.status = "skipped"
            run.reopened, run.verdict = run.reopened + 1, ""
            return await self._drive(
                run, [*passed_over, drafting.revision(self._services.org(), run, stages, text)]
            )

    async def set_limit(self, run: Run, budget: Decimal) -> None:
        run.limit = nanos(checked_budget(budget))
        await self._store.save(run)
        self._services.meter.wake()

    async def pause(self, ref: str) -> Run:
        """Calls and tools in flight finish first. Asked a second time, it cuts them short."""
        run = await self.get(ref)
        driven = self._driven.get(run.id)
        if driven is None:
            raise Refused(f"Run {run.id} is {run.status}, so there is nothing to pause.")
        if driven.run.halt.cause:
            driven.work.cancel()
        driven.run.halt.request(Parked("operator", "You paused this run."))
        return run

    async def cancel(self, ref: str, reason: str = "You cancelled this run.") -> Run:
        async with self._commands:
            run = await self.get(ref)
            if run.status not in ("running", "paused"):
                raise Refused(f"Run {run.id} is already {run.status}.")
            if driven := self._driven.get(run.id):
                driven.run.halt.request(Parked("declined", reason))
                driven.work.cancel()
                run = await self.wait(run)
            if run.status == "paused":
                await self._end(await self._activate(run), Parked("declined", reason))
            return run

    async def stop(self, grace: float) -> None:
        """Pause everything, giving what is in flight a moment to land."""
        driven = list(self._driven.values())
        for one in driven:
            one.run.halt.request(Parked("quit", "The engine was stopped in the middle of this run."))
        if driven:
            await asyncio.wait([one.work for one in driven], timeout=grace)
            for one in driven:
                one.work.cancel()
            await asyncio.wait([one.whole for one in driven])

    async def _at_rest(self, ref: str) -> Run:
        """The run, after any pause or ending that is already under way."""
        run = await self.get(ref)
        driven = self._driven.get(run.id)
        return await self.wait(run) if driven and (driven.work.done() or driven.run.halt.cause) else run

    async def _reopen(self, run: Run) -> list[Stage]:
        """The stage that stopped the run goes on, with fresh caps, and the ones after it are pending again."""
        stages = await self._store.find(Stage, "run_id = ?", run.id)
        last = max((i for i, stage in enumerate(stages) if stage.started_at), default=0)
        reopened = [stage for stage in stages[last:] if stage.status != "done"]
        for stage in reopened:
            where = "run_id = ? AND stage_id = ? AND status IN ('failed', 'cancelled')"
            turns = await self._store.find(Turn, where, run.id, stage.id)
            for turn in turns:
                await self._turns.reopen(turn)
            stage.attempt += stage.status == "failed" and not turns
            stage.status, stage.error, stage.ended_at = "pending", "", 0
        run.reopened += 1
        return reopened

    async def _activate(self, run: Run) -> ActiveRun:
        return ActiveRun(self.equipment, run, await self._store.find(Stage, "run_id = ?", run.id))

    async def _drive(self, run: Run, records: Sequence[Record]) -> Run:
        run.status, run.paused_for, run.error, run.outcome, run.ended_at = "running", "", "", "", 0
        await self._store.save(run, *records)
        active = await self._activate(run)
        work = detached(pipeline.walk(active))
        self._driven[run.id] = _Driven(active, work, detached(self._see_through(active, work)))
        return run

    async def _see_through(self, run: ActiveRun, work: asyncio.Task[None]) -> None:
        record = run.record
        await asyncio.wait([work])
        cause = (run.halt.cause or Parked("quit", "Stopped.")) if work.cancelled() else work.exception()
        try:
            await self._end(run, Parked("store", str(cause)) if isinstance(cause, StoreError) else cause)
        except StoreError as error:
            record.status, record.paused_for, record.error = "paused", "store", str(error)
            self._services.bus.publish(Notice(f"Run {record.id} is paused. {error}", "error"))
            self._services.bus.publish(record)
        finally:
            del self._driven[record.id]

    async def _end(self, run: ActiveRun, cause: BaseException | None) -> None:
        record = run.record
        if isinstance(cause, Parked) and cause.kind != "declined":
            record.status, record.paused_for, record.error = "paused", cause.kind, str(cause)
            await self._store.save(record)
            return
        cancelled, error = isinstance(cause, Parked), str(cause or "")
        if cause and not isinstance(cause, Parked | StageFailed | Refused):
            log.error("Run %s crashed", record.id, exc_info=cause)
            error = f"The engine crashed: {type(cause).__name__}: {cause}"
        kept = await self._cancel_turns(run, error)
        for stage in run.stages:
            if cancelled and stage.status in ("pending", "running"):
                stage.status, stage.error = "skipped", drafting.CANCELLED
            elif stage.status == "running":
                stage.status, stage.error, stage.ended_at = "failed", error, time.time()
        await self._services.needs.withdraw("run_id = ?", record.id)
        record.outcome = await pipeline.outcome(run)
        record.status = "cancelled" if cancelled else "failed" if cause else "done"
        record.paused_for, record.error, record.ended_at = "", error, time.time()
        await self._store.save(*(stage for stage in run.stages if stage.error), record)
        if kept:
            await self.equipment.workspace.discard(record.id)

    async def _cancel_turns(self, run: ActiveRun, reason: str) -> bool:
        """Their work so far becomes a commit. True if none is left only in a clone."""
        kept = True
        for turn in await self._store.find(
            Turn, f"run_id = ? AND ({OPEN} OR status = 'failed')", run.record.id
        ):
            if turn.status == "failed":
                kept &= bool(turn.commit) or not turn.base
                continue
            try:
                if turn.base:
                    clone = await run.clone(turn.seat, turn.commit or turn.base, keep=True)
                    turn.commit = await clone.commit(commit_message(turn.id))
            except Refused:
                kept = False
            await self._turns.cancel(turn, reason)
        return kept
