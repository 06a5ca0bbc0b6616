"""A run's outcome, which the engine writes from the record."""

import re
from contextlib import suppress

from engine.core.errors import Refused
from engine.runs import candidates, commands, context, evidence
from engine.runs.active import ActiveRun
from engine.runs.stage import CALLED_IN
from engine.turn.prompt import bullets
from store.records import Artifact, Check, Run, Stage

_NEXT_SPEAKER = re.compile(r"\n\n(?=@[\w-]+ |The revision failed)")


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
    ran = bullets(
        map(commands.describe, _latest(record, await run.store.find(Check, "run_id = ?", record.id)))
    )
    attempts = bullets(
        f"Attempt {one['number']} by @{one['seat']}: {candidates.describe(one)}" for one in record.candidates
    )
    standing = record.objection if record.verdict == "revise" else ""
    parts = [
        f"Not approved. {standing}".strip() if record.verdict == "revise" else "",
        evidence.warning(record),
        *(texts[stage.id] for stage in spoken[:-1] if texts[stage.id].startswith(CALLED_IN)),
        texts[spoken[-1].id] if spoken else "",
        *(_without(standing, texts[stage.id]) for stage in judged),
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


def _without(objection: str, exchange: str) -> str:
    told = _NEXT_SPEAKER.split(objection)
    return "\n\n".join(said for said in _NEXT_SPEAKER.split(exchange) if said not in told)


def _latest(record: Run, checks: list[Check]) -> list[Check]:
    """One of each kind, and none on work that was since repaired, taken back or passed over."""
    final = next((c for c in reversed(checks) if (c.purpose, c.commit) == ("verify", record.head)), None)
    latest, current = {}, final is None
    for check in checks:
        if final and check.purpose == "verify":  # the checks that probe a result follow its verify
            current = check.commit == record.head
        follows = current and not (final and check.purpose == "setup")
        if follows or check.purpose == "baseline" or check.commit == record.head:
            latest[check.purpose] = check
    return list(latest.values())
