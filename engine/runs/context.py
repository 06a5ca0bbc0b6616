"""What a stage's turn is told of the run: artifacts and the engine's record, never transcripts."""

from engine.core.errors import Refused
from engine.org.chart import Org
from engine.runs import commands
from engine.runs.active import ActiveRun
from engine.turn.prompt import Section, bullets, head_and_tail
from store.records import Artifact, Check, Stage

LONGEST_ARTIFACT = 24_000
LONGEST_DIFF = 120_000
LONGEST_OUTPUT = 6_000
MOST_FILES = 100


async def of_run(run: ActiveRun, stage: Stage, kind: str, head: str) -> list[Section]:
    record, workspace = run.record, run.equipment.workspace
    earlier = {other.id for other in run.stages[: stage.position - 1] if other.status == "done"}
    artifacts = [
        a
        for a in await run.store.find(Artifact, "run_id = ? AND path = ''", record.id)
        if a.stage_id in earlier
    ]
    sections = [Section("files", "The workspace", _overview(await workspace.files(head)), elastic=True)]
    sections += [
        Section(
            f"attachment_{n}",
            f"Attached: {one['name']}",
            one.get("text", "The image is with this message."),
            elastic=True,
        )
        for n, one in enumerate(record.attachments, 1)
    ]
    sections += [
        Section(
            f"artifact_{n}",
            f"From {artifact.title}"
            + ", as the operator edited it (it overrides all else)" * artifact.edited,
            artifact.body if artifact.edited else head_and_tail(artifact.body, LONGEST_ARTIFACT),
            elastic=True,
        )
        for n, artifact in enumerate(artifacts, 1)
    ]
    if head != record.base:
        changes = await workspace.changes(record.base, head)
        listed = bullets(f"{c.path} ({c.status}, +{c.added} -{c.removed})" for c in changes[:MOST_FILES])
        sections.append(Section("changes", f"Files changed so far ({len(changes)})", listed, elastic=True))
        if kind in ("review", "test"):
            diff = (await workspace.diff(record.base, head)).decode(errors="replace")
            sections.append(Section("diff", "The diff", head_and_tail(diff, LONGEST_DIFF), elastic=True))
    if kind in ("plan", "architect"):
        seats = (run.org.seats[handle] for handle in builders(run, stage) if handle in run.org.seats)
        sections.append(
            Section(
                "builders", "The builders", bullets(f"{s.handle}: {s.name}. {s.role.goal}" for s in seats)
            )
        )
    if kind in ("architect", "build", "review", "test", "integrate", "report"):
        sections.append(Section("verification", "Verification", await _verification(run), elastic=True))
    return sections


def builders(run: ActiveRun, stage: Stage) -> list[str]:
    return list(
        dict.fromkeys(seat for later in run.after(stage) if later.kind == "build" for seat in later.seats)
    )


def handle_of(org: Org, name: str) -> str:
    try:
        return org.seat(name).handle
    except Refused:
        return name


def _overview(paths: list[str]) -> str:
    """Saves every seat a first round of looking around."""
    if len(paths) <= MOST_FILES:
        return "\n".join(paths) or "It is empty."
    top = list(dict.fromkeys("".join(path.partition("/")[:2]) for path in paths))
    return "\n".join([f"{len(paths):,} files. At the top level:", *top[:MOST_FILES]])


async def _verification(run: ActiveRun) -> str:
    record = run.record
    if not record.verify:
        return "The run has no verify command, so the engine has tested nothing."
    checks = await run.store.find(Check, "run_id = ? AND status != 'interrupted'", record.id)
    lines = [f"The engine runs `{record.verify}` on the merged work after every change."]
    lines += [f"- {commands.describe(check)}" for check in checks]
    if checks and checks[-1].output.strip():
        lines += ["The last of these printed:", head_and_tail(checks[-1].output, LONGEST_OUTPUT)]
    return "\n".join(lines)
