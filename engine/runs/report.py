"""A run's outcome, which the engine writes from the record."""

from contextlib import suppress

from engine.core.errors import Refused
from engine.runs import candidates, commands, context, evidence
from engine.runs.active import ActiveRun
from engine.turn.prompt import bullets
from store.records import Artifact, Check, Stage


async def outcome(run: ActiveRun) -> str:
    """What stands against the work comes first, then the crew's account, then what the engine itself saw."""
    record = run.record
    found = await run.store.find(Artifact, "run_id = ? AND path = ''", record.id)
    texts = {artifact.stage_id: artifact.body for artifact in found}
    done = [stage for stage in run.stages if stage.status == "done" and stage.id in texts]
    judged = [stage for stage in done if _judges(stage)]
    spoken = [stage for stage in done if not _judges(stage)]
    changes = []
    if record.head != record.base:
        with suppress(Refused):  # a run that git has failed must still be ended
            changes = await run.once(run.equipment.workspace.changes, record.base, record.head)
    checks = await run.store.find(Check, "run_id = ?", record.id)
    passed_over = {one["commit"] for one in record.candidates if not one["chosen"]} - {
        record.head,
        record.base,
    }
    ran = bullets(commands.describe(check) for check in checks if check.commit not in passed_over)
    attempts = bullets(
        f"Attempt {one['number']} by @{one['seat']}: {candidates.describe(one)}" for one in record.candidates
    )
    standing = record.objection if record.verdict == "revise" else ""
    parts = [
        f"Not approved. {standing}".strip() if record.verdict == "revise" else "",
        evidence.warning(record),
        texts[spoken[-1].id] if spoken else "",
        *(texts[stage.id].removesuffix(standing).strip() for stage in judged),
        f"Files changed:\n\n{context.listing(changes)}" if changes else "",
        f"Evidence:\n\n{bullets(shown)}" if (shown := evidence.findings(record)) else "",
        attempts and f"Attempts:\n\n{attempts}",
        ran and f"Commands that the engine ran:\n\n{ran}",
    ]
    said = "\n\n".join(filter(None, parts))
    ignored = (note for note in run.equipment.workspace.ignored_notes(record.id) if note not in said)
    return "\n\n".join(filter(None, [said, *ignored]))


def _judges(stage: Stage) -> bool:
    return stage.mode == "review-loop" or stage.kind in ("review", "test")
