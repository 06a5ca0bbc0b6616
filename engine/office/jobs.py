"""The two ways in which a seat gets code changed. Each is a run, found again by the call that started it."""

import math
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field

from engine.budget.limits import limits
from engine.core.errors import Parked, Refused
from engine.core.needs import Ask
from engine.models import retries
from engine.office.desks import STORE_RETRY_SECONDS
from engine.org.chart import Seat
from engine.runs.context import listing
from engine.runs.options import Options, checked_text
from engine.runs.runs import Runs
from engine.tools.tool import Arguments, Context, Output, Tool, ToolError, tool
from engine.turn.active import Services
from engine.turn.prompt import shortened
from store.money import dollars, nanos
from store.records import Run

MOST_FILES_NAMED = 40


class Brief(Arguments):
    brief: str


@dataclass(frozen=True)
class Jobs:
    services: Services
    runs: Runs
    prepare: Callable[[], Awaitable[None]]
    _retry_at: dict[str, float] = field(default_factory=dict)  # by run

    async def resume(self, run: Run) -> None:
        self._retry_at.pop(run.id, None)
        with suppress(Refused):  # with no key, it stays paused
            await self.prepare()
            await self.runs.resume(run.id)

    async def follow(self, stored: list[Run], now: float) -> tuple[bool, float]:
        """Resume the jobs whose wait is over. Returns whether any run goes on, and when to look again."""
        going, waits = False, {}
        for record in stored:
            run = await self.runs.get(record.id)  # a store that has failed still calls it running
            going |= record.status == "running" and run.paused_for != "store"
            if run.job_of and run.paused_for in ("budget", "store", "provider"):
                midnight = limits(self.services.org(), now, None)[0].resets_at  # every window turns at one
                wait = STORE_RETRY_SECONDS if run.paused_for == "store" else retries.PAUSE_SECONDS
                at = midnight if run.paused_for == "budget" else now + wait
                if (at := min(at, self._retry_at.get(run.id, at))) > now:
                    waits[run.id] = at
                else:
                    await self.resume(run)
                    going |= (await self.runs.get(run.id)).status == "running"
        self._retry_at.clear()
        self._retry_at.update(waits)
        return going, min(waits.values(), default=math.inf)

    def tools(self, seat: Seat) -> list[Tool]:
        job = [tool(self.run_sandbox, "reentrant")] if seat.role.sandbox.enabled else []
        return [*job, tool(self.start_run, "reentrant", ask=self._confirm)]

    async def run_sandbox(self, context: Context, asked: Brief) -> Output:
        """Have a coder, who knows only your brief, change a fresh copy of the workspace. You get a report."""
        turn = context.turn
        run = await self._started_by(context)
        if run is None:
            _, tokens = await self.services.meter.left(None, turn.seat)
            if tokens < context.org.file.turn_engine.sandbox_min_budget_tokens:
                raise ToolError(f"Not started: only {tokens:,} tokens of your budget are left.")
            options = Options(
                pipeline="solo", builder=turn.seat, job_of=turn.id, origin=context.call.id, item=turn.item
            )
            run = await self.runs.start(asked.brief, options)
        if run.status in ("running", "paused"):
            raise Parked("job", f"Waiting for its coding job, run {run.id}.")
        return Output(await self._report(run), ok=run.status == "done")

    async def start_run(self, context: Context, asked: Brief) -> str:
        """Start the whole crew on a larger brief, if the operator agrees. You get no report."""
        run = await self._started_by(context) or await self.runs.start(
            asked.brief, Options(origin=context.call.id, item=context.turn.item)
        )
        return (
            f"Run {run.id} has started, on the pipeline {run.pipeline}. The operator will review its result."
        )

    async def _confirm(self, context: Context, asked: Brief) -> Ask:
        limit = dollars(nanos(context.org.file.budget.run_usd))
        reason = f"@{context.turn.seat} wants to start a run on this brief. It may spend up to {limit}."
        return Ask("spend", checked_text(asked.brief, "brief"), reason)

    async def _started_by(self, context: Context) -> Run | None:
        return await self.services.store.last(Run, "origin = ?", context.call.id)

    async def _report(self, run: Run) -> str:
        changes = await self.runs.equipment.workspace.changes(run.base, run.head)
        files = listing(changes[:MOST_FILES_NAMED])
        parts = [
            f"Run {run.id}: {run.status}. Verification: {run.verification}. {run.error}".strip(),
            f"Files changed ({len(changes)}), in a diff that waits for the operator to apply it:\n{files}"
            if changes
            else "No file was changed.",
            shortened(run.outcome, 4_000),
        ]
        return "\n\n".join(filter(None, parts))
