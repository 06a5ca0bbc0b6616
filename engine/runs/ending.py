"""Putting on the record how a run stopped, and opening it again."""

import logging
import time

from engine.core.errors import Parked, Refused
from engine.runs import drafting, report
from engine.runs.active import ActiveRun, StageFailed
from engine.runs.assignment import clone_name, commit_message
from engine.turn.turns import Turns
from store.records import IS_OPEN, Run, Stage, Turn

log = logging.getLogger(__name__)


async def end(run: ActiveRun, cause: BaseException | None) -> None:
    record = run.record
    if isinstance(cause, Parked) and cause.kind != "declined":
        record.status, record.paused_for, record.error = "paused", cause.kind, str(cause)
        await run.store.save(record)
        return
    cancelled, error = isinstance(cause, Parked), str(cause or "")
    if cause and not isinstance(cause, Parked | StageFailed | Refused):
        log.error("Run %s crashed", record.id, exc_info=cause)
        error = f"The engine crashed: {type(cause).__name__}: {cause}"
    kept = await _cancel_turns(run, error)
    for stage in run.stages:
        if cancelled and stage.status in ("pending", "running"):
            stage.status, stage.error = "skipped", drafting.CANCELLED
        elif stage.status == "running":
            stage.status, stage.error, stage.ended_at = "failed", error, time.time()
    await run.equipment.turns.services.needs.withdraw("run_id = ?", record.id)
    record.outcome = await report.outcome(run)
    record.status = "cancelled" if cancelled else "failed" if cause else "done"
    record.paused_for, record.error, record.ended_at = "", error, time.time()
    await run.store.save(*(stage for stage in run.stages if stage.error), record)
    if kept or not cause:
        try:
            await run.equipment.workspace.discard(record.id)
        except OSError:
            log.exception("The clones of run %s could not be removed", record.id)


async def reopen(turns: Turns, run: Run) -> list[Stage]:
    """The stage that stopped the run goes on with fresh caps, and the ones after it are pending again."""
    store = turns.services.store
    stages = await store.find(Stage, "run_id = ?", run.id)
    if run.status == "paused":
        reopened = [stage for stage in stages if stage.status == "running"]
    else:
        last = max((i for i, s in enumerate(stages) if s.started_at or "revision" in s.spec), default=0)
        reopened = [stage for stage in stages[last:] if stage.status != "done"]
        run.reopened += 1
    for stage in reopened:
        where = "run_id = ? AND stage_id = ? AND status IN ('failed', 'cancelled')"
        spared = stage.spec.get("spared", ())
        stopped = [turn for turn in await store.find(Turn, where, run.id, stage.id) if turn.id not in spared]
        for turn in stopped:
            await turns.reopen(turn)
        stage.attempt += stage.status == "failed" and not stopped
        if stage.status != "running":
            stage.status, stage.error, stage.ended_at = "pending", "", 0
    return reopened


async def _cancel_turns(run: ActiveRun, reason: str) -> bool:
    """Their work so far becomes a commit. True if none is left only in a clone."""
    kept = True
    await run.store.rows_in_order("SELECT 1")  # a turn that was cut short may have a write on its way
    for turn in await run.store.find(Turn, f"run_id = ? AND ({IS_OPEN} OR status = 'failed')", run.record.id):
        if turn.status == "failed":
            kept &= bool(turn.commit) or not turn.base
            continue
        try:
            if turn.base:
                clone = await run.clone(clone_name(turn), turn.commit or turn.base, keep=True)
                turn.commit = await clone.commit(commit_message(turn.id))
                await run.equipment.workspace.keep_ignored(clone)
        except Refused:
            kept = False
        await run.equipment.turns.cancel(turn, reason)
    return kept
