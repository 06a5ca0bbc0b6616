"""What a stage's turn is told of the run: artifacts and the engine's record, never transcripts."""

from engine.core.errors import Refused
from engine.org.chart import Org
from engine.runs import commands
from engine.runs.active import ActiveRun
from engine.turn.prompt import Section, bullets, head_and_tail
from engine.workspace.workspace import Change, Workspace
from store.records import Artifact, Check, Stage

LONGEST_ARTIFACT = 24_000
LONGEST_DIFF = 120_000
LONGEST_OUTPUT = 6_000
MOST_FILES = 100


async def of_run(run: ActiveRun, stage: Stage, kind: str, head: str) -> list[Section]:
    overview = await run.once(_overview, run.equipment.workspace, head)
    sections = [Section("files", "The workspace", overview, elastic=True)]
    for n, (name, content) in enumerate(await run.attached(), 1):
        text = content.get("text", "The image is with this message.")
        sections.append(Section(f"attachment_{n}", f"Attached: {name}", text, elastic=True))
    sections += await _artifacts(run, stage)
    if head != run.record.base:
        sections += await _changes(run, head, with_diff=kind in ("review", "test"))
    if kind in ("plan", "architect"):
        seats = (run.org.seats[handle] for handle in builders(run, stage) if handle in run.org.seats)
        split = bullets(f"{w['owner']}: {w['task']}" for w in run.record.workstreams if w["task"])
        sections += [
            Section(
                "builders", "The builders", bullets(f"{s.handle}: {s.name}. {s.role.goal}" for s in seats)
            ),
            Section("workstreams", "The workstreams so far", split, elastic=True),
        ]
    if kind in ("architect", "build", "review", "test", "integrate", "report"):
        sections.append(Section("verification", "Verification", await _verification(run), elastic=True))
    return sections


def builders(run: ActiveRun, stage: Stage) -> list[str]:
    builds = (later for later in run.after(stage) if later.kind == "build")
    return list(dict.fromkeys(seat for later in builds for seat in run.seats(later)))


def handle_of(org: Org, name: str) -> str:
    try:
        return org.seat(name).handle
    except Refused:
        return name


def listing(changes: list[Change]) -> str:
    return bullets(f"{c.path} ({c.status}, +{c.added} -{c.removed})" for c in changes)


async def _artifacts(run: ActiveRun, stage: Stage) -> list[Section]:
    earlier = {other.id for other in run.stages[: stage.position - 1] if other.status == "done"}
    found = await run.store.find(Artifact, "run_id = ? AND path = ''", run.record.id)
    return [
        Section(
            f"artifact_{n}",
            f"From {one.title}" + ", as the operator edited it (it overrides all else)" * one.edited,
            one.body if one.edited else head_and_tail(one.body, LONGEST_ARTIFACT),
            elastic=True,
        )
        for n, one in enumerate((one for one in found if one.stage_id in earlier), 1)
    ]


async def _changes(run: ActiveRun, head: str, *, with_diff: bool) -> list[Section]:
    workspace, base = run.equipment.workspace, run.record.base
    changes = await run.once(workspace.changes, base, head)
    listed = listing(changes[:MOST_FILES])
    diff = (await run.once(workspace.diff, base, head)).decode(errors="replace") if with_diff else ""
    return [
        Section("changes", f"Files changed so far ({len(changes)})", listed, elastic=True),
        Section("diff", "The diff", diff, elastic=True, most=LONGEST_DIFF),
    ]


async def _overview(workspace: Workspace, commit: str) -> str:
    """Saves every seat a first round of looking around."""
    paths = await workspace.files(commit)
    if len(paths) <= MOST_FILES:
        return "\n".join(paths) or "It is empty."
    top = list(dict.fromkeys("".join(path.partition("/")[:2]) for path in paths))
    return "\n".join([f"{len(paths):,} files. At the top level:", *top[:MOST_FILES]])


async def _verification(run: ActiveRun) -> str:
    record = run.record
    shared = [f"Already installed, so they need no setup: {', '.join(record.share)}."] if record.share else []
    if not record.verify:
        return "\n".join(["The run has no verify command, so the engine has tested nothing.", *shared])
    # A setup that passed, as each turn's does, must not take the place of the output that matters.
    where = "run_id = ? AND (status IN ('failed', 'denied') OR status = 'passed' AND purpose != 'setup')"
    checks = await run.store.find(Check, where, record.id)
    lines = [f"The engine runs `{record.verify}` on the merged work after every change.", *shared]
    lines += [f"- {commands.describe(check)}" for check in checks]
    if checks and checks[-1].output.strip():
        lines += ["The last of these printed:", head_and_tail(checks[-1].output, LONGEST_OUTPUT)]
    return "\n".join(lines)
