"""What a stage's turn is told of the run so far: artifacts and the engine's record, never transcripts."""

import re

from engine.code.failures import failure_digest
from engine.code.generated import generated
from engine.core.errors import Refused
from engine.core.text import plain
from engine.org.chart import Org
from engine.runs import commands, evidence
from engine.runs.active import ActiveRun
from engine.turn.prompt import Section, bullets, head_and_tail
from engine.workspace.workspace import Change, Workspace
from store.records import Artifact, Check, Stage

LONGEST_ARTIFACT = 24_000
LONGEST_DIFF = 120_000
LONGEST_OUTPUT = 6_000
LONGEST_OUTPUT_AS_TEXT = 1_000  # a small model reads slowly, and loses the thread in more
MOST_FILES = 100
_FILE_IN_DIFF = re.compile(r"^(?=diff --git )", re.M)


async def of_run(run: ActiveRun, stage: Stage, kind: str, head: str, text_protocol: bool) -> list[Section]:
    sections = [await changed_tests(run, head)]
    if not (text_protocol and kind == "review"):  # a small model takes an account of the bug for a new one
        sections += await _artifacts(run, stage)
    if head != run.record.base:
        sections += await changes(run, run.record.base, head, "The run's changes so far", kind != "report")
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
        sections.append(await verification(run, head, text_protocol))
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
    more = [f"and {len(changes) - MOST_FILES:,} more"] if len(changes) > MOST_FILES else []
    return bullets([*(f"{c.path} ({c.status}, {c.size})" for c in changes[:MOST_FILES]), *more])


async def changes(run: ActiveRun, base: str, head: str, title: str, with_diff: bool = True) -> list[Section]:
    """A diff names its files itself, unless it is so long that its middle may be left out."""
    workspace = run.equipment.workspace
    diff = await run.once(readable_diff, workspace, base, head) if with_diff else ""
    listed = "" if 0 < len(diff) < LONGEST_OUTPUT else listing(await run.once(workspace.changes, base, head))
    return [Section("diff", title, f"{listed}\n\n{diff}", elastic=True, most=LONGEST_DIFF)]


async def readable_diff(workspace: Workspace, base: str, head: str) -> str:
    """The diff for a model to read, in which a lock file or any other generated file is one line."""
    patch = (await workspace.diff(base, head)).decode(errors="replace")
    return "".join(map(_readable, filter(None, _FILE_IN_DIFF.split(patch))))


def _readable(patch: str) -> str:
    header, _, body = patch.partition("\n")
    path = header.rpartition(" b/")[2].rstrip('"')
    top = re.search(r"^@@ -[01]\b.*\n", body, re.M)  # only a file's first lines can say that it is generated
    if generated(path, body[top.end() : top.end() + 1_000].encode() if top else b""):
        return f"{header}\n[A generated file: {body.count(chr(10)):,} lines of its diff are left out.]\n"
    return f"{header}\n" + re.sub(r"\Aindex .*\n", "", body)


async def verification(run: ActiveRun, head: str, text_protocol: bool) -> Section:
    """The latest result of each command, and the output of a failure on the files at hand."""
    record = run.record
    found = await run.store.find(Check, "run_id = ? AND status IN ('passed', 'failed', 'denied')", record.id)
    # Of other trees, only the untouched snapshot is of interest here.
    tree = await run.once(run.equipment.workspace.tree, head)
    checks = [
        c for c in found if (c.tree == tree or not c.stage_id) and c.command in (record.verify, record.setup)
    ]
    latest = list({check.purpose: check for check in checks}.values())
    replaceable = record.verify_by == "earlier" and not record.authors and not text_protocol
    lines = [
        f"The engine runs `{record.verify}` on the work after every change."
        if record.verify
        else "The run has no verify command, so the engine has tested nothing.",
        *(["It is an earlier run's. If it would not test this change, give another."] if replaceable else []),
        *(f"- {commands.describe(check)}" for check in latest),
        *(evidence.findings(record) if head == record.head else ()),
    ]
    if text_protocol:  # its task says the rest
        lines = lines[len(latest) + 1 :] if record.verification != "failed" else []
    failed = [c for c in latest if c.status == "failed" and c.stage_id and c.purpose in ("verify", "setup")]
    if failed and (record.verification == "failed" or not record.evidence):
        room = LONGEST_OUTPUT_AS_TEXT if text_protocol else LONGEST_OUTPUT
        last = max(failed, key=lambda check: check.started_at)
        lines += [f"The {last.purpose} command printed:", failure_digest(plain(last.output), room)]
    return Section("verification", "Verification", "\n".join(lines), elastic=True)


async def changed_tests(run: ActiveRun, head: str) -> Section:
    warning = evidence.warning(run.record) if head == run.record.head else ""
    check = await run.store.get(Check, run.record.evidence.get("shown_by", "")) if warning else None
    shown = failure_digest(check.output, LONGEST_OUTPUT // 2) if check and check.status == "failed" else ""
    body = "\n\n".join([warning, "That is right only if the brief asks for the change in behaviour.", shown])
    return Section("changed_tests", "The run has changed the tests", body if warning else "", elastic=True)


async def _artifacts(run: ActiveRun, stage: Stage) -> list[Section]:
    earlier = {other.id for other in run.stages[: stage.position - 1] if other.status == "done"}
    found = await run.store.find(Artifact, "run_id = ? AND path = ''", run.record.id)
    return [
        Section(
            f"artifact_{n}",
            f"From {one.title}"
            + (", as the operator edited it (it overrides all else)" if one.edited else ""),
            one.body if one.edited else head_and_tail(one.body, LONGEST_ARTIFACT),
            elastic=True,
        )
        for n, one in enumerate((one for one in found if one.stage_id in earlier), 1)
    ]
