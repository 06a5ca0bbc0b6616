"""Starting, pausing, resuming and cancelling runs."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import Decimal

from engine.core import full_disk
from engine.core.errors import Parked, Refused
from engine.core.events import Notice
from engine.core.tasks import detached
from engine.runs import drafting, ending, pipeline
from engine.runs.active import ActiveRun, Equipment
from engine.runs.options import Options, checked_budget, checked_text
from engine.runs.results import find_run
from store.deletion import can_lose_clones
from store.errors import StoreError
from store.money import nanos
from store.records import Approval, Check, Run, Stage
from store.table import Record

_STOPPED = "The engine was stopped in the middle of this run."


@dataclass
class _Driven:
    run: ActiveRun
    work: asyncio.Task[None]  # may be cancelled
    whole: asyncio.Task[None]  # the work, and then the record of how it ended

    def cut_short(self, cause: Parked) -> None:
        self.run.halt.request(cause)
        if not self.work.cancelling():  # a second cancellation would interrupt its clearing up
            self.work.cancel()


class Runs:
    def __init__(self, equipment: Equipment) -> None:
        self.equipment = equipment
        self._services = equipment.turns.services
        self._store = self._services.store
        self._driven: dict[str, _Driven] = {}
        self._unsaved: dict[str, Run] = {}  # paused by a store that could not record even that
        self._commands: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)  # one at a time, by run
        self._limit_set: dict[str, float] = {}  # when, by run
        self._stopping = False
        self._sweeping: asyncio.Task[None] | None = None

    @property
    def active(self) -> list[Run]:
        return [driven.run.record for driven in self._driven.values()]

    async def recover(self) -> None:
        """Runs that a dead process left running are paused, and the clones of finished ones removed."""
        # The first condition is the index's own.
        for run in await self._store.find(Run, "status IN ('running', 'paused') AND status = 'running'"):
            checks = await self._store.find(Check, "run_id = ? AND status = 'running'", run.id)
            for check in checks:
                check.status = "interrupted"
            run.status, run.paused_for = "paused", "crash"
            run.error = "The process ended in the middle of this run."
            await self._store.save(run, *checks)
        for id in self.equipment.workspace.cloned():
            if await can_lose_clones(self._store, id):
                await self.equipment.workspace.discard(id)
        self._sweep()

    async def get(self, ref: str) -> Run:
        driven = dict(self._driven)  # one may end during the read, which would then be stale
        run = await find_run(self._store, ref)
        live = self._driven.get(run.id) or driven.get(run.id)
        return live.run.record if live else self._unsaved.get(run.id, run)

    async def wait(self, run: Run) -> Run:
        """The run, once it has ended or paused."""
        if driven := self._driven.get(run.id):
            await asyncio.wait([driven.whole])
            return driven.run.record
        return await self.get(run.id)

    async def start(self, brief: str, options: Options) -> Run:
        return await self._drive(*await drafting.new_run(self.equipment, brief, options))

    async def fork(self, ref: str, stage: str, note: str = "") -> Run:
        return await self._drive(*await drafting.fork(self.equipment, await self.get(ref), stage, note))

    async def resume(self, ref: str, budget: Decimal | None = None) -> Run:
        id = (await self.get(ref)).id
        async with self._commands[id]:
            run = await self._at_rest(id)
            if budget is not None:
                await self.set_limit(run, budget)
            if run.status in ("running", "done"):
                return run
            return await self._drive(run, await ending.reopen(self.equipment.turns, run))

    async def revise(self, ref: str, text: str, budget: Decimal | None = None) -> Run:
        id = (await self.get(ref)).id
        async with self._commands[id]:
            run = await self._at_rest(id)
            if run.status in ("running", "paused"):
                raise Refused(f"Run {run.id} is {run.status}. Steer it, or let it end before you revise it.")
            text = self._services.secrets.clean(checked_text(text, "revision"))
            if budget is not None:
                await self.set_limit(run, budget)
            stages = await self._store.find(Stage, "run_id = ?", run.id)
            revision = drafting.revision(self._services.org(), run, stages, text)
            passed_over = [stage for stage in stages if stage.status == "pending"]
            for stage in passed_over:
                stage.status = "skipped"
            run.reopened, run.verdict, run.objection, run.until = run.reopened + 1, "", "", ""
            return await self._drive(run, [*passed_over, *revision])

    async def set_limit(self, run: Run, budget: Decimal) -> None:
        run.limit, self._limit_set[run.id] = nanos(checked_budget(budget)), time.time()
        await self._store.save(run)
        self._services.meter.wake()

    async def pause(self, ref: str) -> Run:
        """Calls and tools in flight finish first. Asked a second time, it cuts them short."""
        run = await self.get(ref)
        driven, cause = self._driven.get(run.id), Parked("operator", "You paused this run.")
        if driven is None:
            raise Refused(f"Run {run.id} is {run.status}, so there is nothing to pause.")
        if driven.run.halt.cause:
            driven.cut_short(cause)
        driven.run.halt.request(cause)
        return run

    async def cancel(self, ref: str, reason: str = "You cancelled this run.") -> Run:
        run, cause = await self.get(ref), Parked("declined", reason)
        if run.status not in ("running", "paused"):
            raise Refused(f"Run {run.id} is already {run.status}.")
        if driven := self._driven.get(run.id):  # not behind a resume that waits for a slow pause
            driven.cut_short(cause)
        async with self._commands[run.id]:
            if driven := self._driven.get(run.id):
                driven.cut_short(cause)
            run = await self.wait(run)
            if run.status == "paused":
                await self._end(await self._activate(run), cause)
            return run

    async def landed(self, id: str) -> Run:
        """The run, after any pause or ending that has only to be recorded."""
        run = await self.get(id)
        driven = self._driven.get(id)
        return await self.wait(run) if driven and driven.work.done() else run

    async def stop(self, grace: float) -> None:
        """Pause everything, giving what is in flight a moment to land."""
        self._stopping = True
        driven, cause = list(self._driven.values()), Parked("quit", _STOPPED)
        for one in driven:
            one.run.halt.request(cause)
        if driven:
            await asyncio.wait([one.work for one in driven], timeout=grace)
            for one in driven:
                one.cut_short(cause)
            await asyncio.wait([one.whole for one in driven])
        if self._sweeping:
            await asyncio.wait([self._sweeping])

    async def _end(self, run: ActiveRun, cause: BaseException | None) -> None:
        await ending.end(run, cause)
        self._unsaved.pop(run.record.id, None)
        self._sweep()

    def _sweep(self) -> None:
        """In the background: the clones of a large project take many seconds to delete."""
        if self._sweeping is None or self._sweeping.done():
            self._sweeping = detached(self.equipment.workspace.sweep())

    async def _at_rest(self, id: str) -> Run:
        """The run, after any pause or ending that is already under way."""
        run = await self.landed(id)
        driven = self._driven.get(id)
        return await self.wait(run) if driven and driven.run.halt.cause else run

    async def _activate(self, run: Run, changed: Sequence[Record] = ()) -> ActiveRun:
        stored = await self._store.find(Stage, "run_id = ?", run.id)
        stages = {stage.position: stage for stage in (*stored, *changed) if isinstance(stage, Stage)}
        return ActiveRun(self.equipment, run, list(stages.values()))

    async def _drive(self, run: Run, records: Sequence[Record]) -> Run:
        """The run is driven from the instant that its save is asked for, whatever becomes of the caller."""
        active = await self._activate(run, records)
        if self._stopping:
            raise Refused("The engine is stopping.")
        if run.id in self._unsaved:  # that one stays paused if this save fails too
            run = active.record = replace(run)
        run.status, run.paused_for, run.error, run.outcome, run.ended_at = "running", "", "", "", 0
        saved = self._store.save(run, *records)
        work = detached(self._walk(active, saved))
        self._driven[run.id] = _Driven(active, work, detached(self._see_through(active, work, saved)))
        await asyncio.shield(saved)
        return run

    async def _walk(self, run: ActiveRun, saved: asyncio.Future[None]) -> None:
        """A turn that parks waits for those beside it. If its cause has gone by then, the run goes on."""
        await asyncio.shield(saved)
        while True:
            began = time.time()
            try:
                return await pipeline.walk(run)
            except Parked as parked:
                raised = parked.kind == "budget" and self._limit_set.get(run.record.id, 0) >= began
                if not (raised or (parked.kind == "approval" and await self._answered(run.record, began))):
                    raise

    async def _answered(self, run: Run, since: float) -> bool:
        asked = await self._store.find(Approval, "run_id = ? AND kind != 'message'", run.id)
        return any(one.answered_at >= since for one in asked) and all(one.status != "open" for one in asked)

    async def _see_through(
        self, run: ActiveRun, work: asyncio.Task[None], saved: asyncio.Future[None]
    ) -> None:
        record = run.record
        await asyncio.wait([work, saved])
        cause = (run.halt.cause or Parked("quit", _STOPPED)) if work.cancelled() else work.exception()
        try:
            if saved.exception():  # it never started, and whoever asked for it is told why
                return
            if isinstance(cause, StoreError):
                cause = Parked("store", str(cause))
            elif not isinstance(cause, Parked) and full_disk.caused(cause):
                cause = full_disk.pause()
            await self._end(run, cause)
        except StoreError as error:
            record.status, record.paused_for, record.error = "paused", "store", str(error)
            self._unsaved[record.id] = record
            self._services.bus.publish(Notice(f"Run {record.id} is paused. {error}", "error"))
            self._services.bus.publish(record)
        finally:
            del self._driven[record.id]
