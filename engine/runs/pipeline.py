"""Walking a run through its stages."""

import re
import time

from engine.core.errors import Parked, Refused
from engine.core.events import Notice
from engine.core.text import gist
from engine.org.schema import StageSpec
from engine.runs import baseline, casting, context, drafting, memory, modes
from engine.runs.active import ActiveRun, StageFailed, decisions, restore
from engine.runs.kinds import KINDS
from engine.runs.stage import Steps
from engine.turn.prompt import shortened
from store.records import Artifact, Stage

LONGEST_SUMMARY = 6_000


async def walk(run: ActiveRun) -> None:
    """Returns when every stage is behind it. Raises StageFailed or Parked."""
    async with baseline.tried(run):
        await _walk(run)
    if run.record.verification in ("verified", "tests_changed"):
        await memory.learn(run, run.record.head, passed=True)


async def _walk(run: ActiveRun) -> None:
    record = run.record
    for stage in run.stages:
        if stage.status in ("pending", "running"):
            run.halt.check()
            if stage.started_at or run.wants(stage):
                await _perform(run, stage)
            else:
                stage.status = "skipped"
                await run.store.save(stage)
        if stage.name == record.until:
            record.until = ""
            edit = "You may edit its artifact, then resume." if stage.status == "done" else "Resume to go on."
            raise Parked("until", f"Stopped after {stage.name}, as you asked. {edit}")
    if record.verification == "failed":
        raise StageFailed("The work does not pass its verify command.")
    tree = run.equipment.workspace.tree
    built = any(s.kind == "build" and s.status == "done" for s in run.stages)
    if built and await tree(record.head) == await tree(record.base):
        raise StageFailed("The run was to build, and in the end it changed nothing.")


async def _perform(run: ActiveRun, stage: Stage) -> None:
    record = run.record
    if record.model and record.model not in run.org.file.providers.llm:
        raise Parked("org", f"This run uses the provider {record.model}, which is no longer in the org file.")
    if stage.started_at:
        restore(record, stage.before)
    else:
        _recast(run, stage)
        await _heed_an_edited_plan(run)
        stage.started_at, stage.base, stage.before = time.time(), record.head, decisions(record)
    stage.status, stage.error = "running", ""
    await run.store.save(stage)
    run.release_reading_clone()
    steps = Steps(run, stage)
    try:
        text = await modes.perform(steps)
    except StageFailed as failure:
        stage.status, stage.error, stage.ended_at = "failed", str(failure), time.time()
        stage.spec["spared"] = [id for id in stage.spec.get("spared", ()) if id != failure.turn]
        if not stage.spec["optional"]:
            raise StageFailed(f'Stage "{stage.name}" failed. {failure}') from None
        restore(record, stage.before)
        await run.store.save(stage, record)
        return
    artifacts = await _artifacts(run, stage, text)
    stage.status, stage.commit, stage.ended_at = "done", record.head, time.time()
    stage.summary = shortened(text, LONGEST_SUMMARY)
    added = await drafting.grow(run) if steps.crew_wanted else []
    await run.store.save(stage, *artifacts, *added, record)
    if added:
        reason = gist(text.partition(": ")[2], 300)
        grown = (
            f"@{stage.seats[0]} called in the crew, and run {record.id} is now {record.pipeline}: {reason}"
        )
        run.equipment.turns.services.bus.publish(Notice(grown))


def _recast(run: ActiveRun, stage: Stage) -> None:
    """The org file may have changed since the run was cast."""
    gone = [seat for seat in stage.seats if seat not in run.org.seats]
    if not gone:
        return
    try:
        kept = {name: stage.spec.get(name) for name in ("kind", "mode", "roles", "max_seats")}
        stage.seats = casting.cast(run.org, StageSpec.model_validate(kept))
    except Refused:
        if len(gone) == len(stage.seats):
            raise Parked(
                "org", f'Stage "{stage.name}" needs @{gone[0]}, who is no longer in the org file.'
            ) from None
        stage.seats = [seat for seat in stage.seats if seat not in gone]


async def _heed_an_edited_plan(run: ActiveRun) -> None:
    """Its old tasks would contradict it. Their owners, and builders that it names, work from its text."""
    record = run.record
    if not record.workstreams:
        return
    source = run.stages[record.workstreams[0]["stage"] - 1]
    if plan := await run.store.last(Artifact, "run_id = ? AND stage_id = ? AND edited", record.id, source.id):
        words = set(re.findall(r"[\w-]+", plan.body.casefold()))
        named = [seat for seat in context.builders(run, source) if seat in words]
        owners = dict.fromkeys([*(workstream["owner"] for workstream in record.workstreams), *named])
        record.workstreams = [{"owner": owner, "task": "", "stage": source.position} for owner in owners]


async def _artifacts(run: ActiveRun, stage: Stage, text: str) -> list[Artifact]:
    """One of the stage's own kind, and one for each file that it wrote."""
    made = [(KINDS[stage.kind].artifact, stage.name, text, "")]
    if run.record.head != stage.base:
        for change in await run.once(run.equipment.workspace.changes, stage.base, run.record.head):
            made.append(("file", change.path, f"{change.status}, {change.size}", change.path))
    return [
        Artifact(
            id=f"{stage.id}/{n}",
            run_id=stage.run_id,
            stage_id=stage.id,
            kind=kind,
            title=title,
            body=body,
            path=path,
        )
        for n, (kind, title, body, path) in enumerate(made)
    ]
