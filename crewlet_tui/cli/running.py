"""`run`, `resume`, `revise` and `fork`: one run with no screen, from its start to its exit status."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from decimal import Decimal
from typing import TYPE_CHECKING, Any

from crewlet_tui.cli import exits, report, steering
from crewlet_tui.cli.exits import as_misuse
from crewlet_tui.cli.holding import headless
from crewlet_tui.cli.output import Output
from crewlet_tui.cli.place import Place
from crewlet_tui.cli.saying import say_changes
from engine.core.errors import Refused
from engine.core.needs import SOFT_GATE
from engine.runs.options import Options
from engine.runs.results import Results
from store.records import Approval, Run
from store.reports import run_detail

if TYPE_CHECKING:
    from engine.crew import Crew


@dataclass(frozen=True, kw_only=True)
class Job:
    out: Output
    place: Place
    budget: Decimal | None
    approve: frozenset[str]
    apply: bool
    require_verified: bool

    async def drive(self, begin: Callable[["Crew"], Awaitable[Run]]) -> int:
        run = None
        approve = self.approve | ({SOFT_GATE} if self.budget else set())
        try:
            async with headless(self.place, self.out, approve) as crew:
                run = await begin(crew)
                while (run := await crew.runs.wait(run)).paused_for == "approval" and await _answered(
                    crew, run
                ):
                    run = await crew.resume(run.id)
        except asyncio.CancelledError:
            if run is None:
                raise
            return await self.conclude(run, interrupted=True)
        return await self.conclude(run)

    async def conclude(self, run: Run, *, interrupted: bool = False) -> int:
        out, refusal = self.out, ""
        status = {"done": exits.DONE, "paused": exits.PAUSED}.get(run.status, exits.FAILED)
        status = exits.INTERRUPTED if interrupted else status
        async with self.place.store() as store:
            detail = await run_detail(store, run)
            report.say_ending(out, detail)
            try:
                if status == exits.DONE:
                    await self._take(Results(store, await self.place.workspace()), run)
            except Refused as error:
                status, refusal = exits.FAILED, str(error)
                out.warn(refusal)
        report.say_next(out, self.place, detail)
        out.data(
            {
                "type": "result",
                **report.detail_json(detail),
                "refusal": refusal or None,
                "exit_status": status,
            }
        )
        return status

    async def _take(self, results: Results, run: Run) -> None:
        kept_back = ", so it was not applied" if self.apply else ""
        if self.require_verified and run.verification != "verified":
            why = (
                "is unverified"
                if run.verification == "unverified"
                else "passes only with its changes to the tests"
            )
            raise Refused(f"Run {run.id} {why}{kept_back}.")
        if run.verdict == "revise" and (self.apply or self.require_verified):
            raise Refused(f"The review still objects to run {run.id}{kept_back}.")
        if self.apply and run.head not in (run.base, run.applied):
            say_changes(self.out, "\nApplied", await results.apply(run))


async def _answered(crew: "Crew", run: Run) -> bool:
    """Another process may answer after a turn has parked, while the rest of the run still works."""
    last = await crew.store.last(Approval, "run_id = ? AND status != 'withdrawn'", run.id)
    return last is not None and all(one.run_id != run.id for one in await crew.needs.open())


async def run(brief: str, **given: Any) -> int:
    chosen = {
        name: given.pop(name) for name in ("pipeline", "verify", "attach", "until", "attempts", "model")
    }
    job = Job(**given)
    options = Options(budget=job.budget, **chosen)

    async def begin(crew: "Crew") -> Run:
        with as_misuse():
            return await crew.start(brief, options)

    return await job.drive(begin)


async def resume(ref: str, **given: Any) -> int:
    job = Job(**given)
    if ref.startswith("@"):
        return await steering.resume_seat(job.out, job.place, ref)
    found = await _find(job, ref)
    if found.status == "done":
        return await job.conclude(found)
    return await job.drive(lambda crew: crew.resume(found.id, job.budget))


async def revise(ref: str, text: str, **given: Any) -> int:
    job = Job(**given)
    found = await _find(job, ref)
    return await job.drive(lambda crew: crew.revise(found.id, text, job.budget))


async def fork(ref: str, stage: str, note: str, **given: Any) -> int:
    job = Job(**given)
    found = await _find(job, ref)

    async def begin(crew: "Crew") -> Run:
        with as_misuse():
            forked = await crew.fork(found.id, stage, note)
        if job.budget:
            await crew.runs.set_limit(forked, job.budget)
        return forked

    return await job.drive(begin)


async def _find(job: Job, ref: str) -> Run:
    async with job.place.store() as store:
        return await job.place.run(store, ref)
