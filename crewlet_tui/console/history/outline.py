"""One run as rows: its result, then each stage with its turns, checks and artifacts."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from textual.content import Content

from crewlet_tui.console.history import evidence
from crewlet_tui.console.look import badge, glyph, spread
from crewlet_tui.console.widgets.flow import Part
from crewlet_tui.wording import GLYPHS, counted, duration, ending, headline, joined, one_line, result
from engine.runs import candidates
from engine.runs.evidence import check_name
from store.money import dollars
from store.records import Approval, Artifact, Check, Stage, Turn
from store.reports import RunDetail, Spend
from store.table import Record

_HEADINGS = re.compile(r"^#+ .*", re.MULTILINE)


@dataclass(frozen=True)
class Entry:
    key: str
    left: Content
    title: str
    parts: Sequence[Part]
    right: str = ""
    stage: Stage | None = None
    record: Record | None = None
    attempt: int = 0


def draw(entry: Entry, width: int) -> Content:
    return spread(entry.left, Content.styled(entry.right, "$muted"), width)


def entries(detail: RunDetail) -> list[Entry]:
    rows = [*_summary(detail), *map(_request, detail.approvals)]
    rows += [_check(check, None, detail) for check in detail.checks if not check.stage_id]
    for stage in detail.stages:
        rows += _stage(detail, stage)
    return rows


def story(detail: RunDetail) -> list[Part]:
    run = detail.run
    parts = [Part("Brief", tone="bold keyword"), Part(run.brief, close=True)]
    parts += [Part(f"Your note: {note}", tone="muted") for note in run.notes]
    parts.append(Part(run.error, tone="error" if run.status == "failed" else "needs"))
    for turn in _callers(detail):
        parts += [Part(f"@{turn.seat} {result(turn)}", tone="bold keyword"), Part(turn.summary, close=True)]
    if run.outcome:
        parts += [Part("Outcome", tone="bold keyword"), Part(run.outcome, "markdown", close=True)]
    return parts


def _callers(detail: RunDetail) -> list[Turn]:
    return [turn for turn in detail.turns if turn.outcome == "needs_crew"]


def _summary(detail: RunDetail) -> Iterator[Entry]:
    run, spend, parts = detail.run, detail.spend, story(detail)
    cache = f"{spend.cache_share:.0%} from cache"
    took = duration(run.ended_at - run.created_at) if run.ended_at else ""
    spent = [f"{spend.text} of {dollars(run.limit)}", f"{spend.tokens:,} tokens", cache, took]
    lines = {
        "Result": Content.styled(" · ", "$muted").join([badge(run.status), *evidence.badges(run)]),
        "Outcome": Content(headline(run.error or run.outcome)),
        "Crew": Content(
            joined(*(f"called in by @{t.seat}: {headline(t.summary)}" for t in _callers(detail)))
        ),
        "Spend": Content(joined(*spent)),
    }
    for name, line in lines.items():
        if line:
            yield Entry(name, Content.assemble((f"{name:9}", "$muted"), line), "Brief and outcome", parts)


def _request(approval: Approval) -> Entry:
    left = Content.assemble((f"{GLYPHS['needs']} needs you  ", "$state-needs"), one_line(approval.subject))
    parts = [Part(approval.subject, tone="bold"), Part(approval.reason)]
    return Entry(f"approval {approval.id}", left, "Needs you", parts, record=approval)


def _stage(detail: RunDetail, stage: Stage) -> Iterator[Entry]:
    turns, made = detail.turns_of(stage), detail.artifacts_of(stage)
    main = next((artifact for artifact in made if not artifact.path), None)
    about = [
        stage.status * (stage.status != "done"),
        "reused" * (stage.status == "done" and not turns),
        stage.mode * (stage.mode not in ("single", stage.name)),
        stage.error,
    ]
    left = Content.assemble(badge(stage.status, stage.name).stylize("bold"), _aside(joined(*about)))
    cast = f"{stage.status} · {stage.mode} · " + ", ".join(f"@{seat}" for seat in stage.seats)
    parts = [Part(cast, tone="muted"), Part(stage.error, tone="error")]
    parts.append(Part(main.body if main else stage.summary, "markdown"))
    seconds = stage.ended_at and stage.ended_at - stage.started_at
    right = _figures(seconds, detail.spend_of(stage)) if turns else ""
    yield Entry(f"stage {stage.id}", left, f"Stage {stage.name}", parts, right, stage, stage)
    steps = [(t.created_at, _turn(t, stage, detail)) for t in turns]
    steps += [(check.started_at, _check(check, stage, detail)) for check in detail.checks_of(stage)]
    yield from (entry for _, entry in sorted(steps, key=lambda step: step[0]))
    if main:
        yield _artifact(main, stage)
    if files := [artifact for artifact in made if artifact.path]:
        names = ", ".join(artifact.path for artifact in files[:20])
        left = Content.assemble(("  ± ", "$muted"), counted(len(files), "file"), _aside(names))
        listing = Part("\n".join(f"{artifact.path}: {artifact.body}" for artifact in files))
        yield Entry(f"files {stage.id}", left, f"Files of {stage.name}", [listing], "", stage, files[0])


def _turn(turn: Turn, stage: Stage, detail: RunDetail) -> Entry:
    name, spend = f"@{turn.seat} {turn.title}", detail.spend_by_turn[turn.id]
    attempt = next((one for one in detail.run.candidates if one["turn"] == turn.id), None)
    standing = candidates.describe(attempt) if attempt else ""
    came_to = result(turn) if turn.status == "done" else turn.status
    aside = joined(standing, came_to != "delivered" and came_to, turn.error or turn.summary)
    left = Content.assemble("  ", glyph(turn.status), one_line(name), _aside(aside))
    parts = [
        Part(f"{turn.status} · {counted(spend.calls, 'model call')} · {spend.text}", tone="muted"),
        Part(standing and f"{standing}. Press d for this attempt's diff.", tone="bold"),
        Part(turn.error, tone="error"),
        Part(turn.summary, "markdown"),
        Part(turn.artifact * (turn.artifact != turn.summary), "markdown"),
    ]
    right = _figures(turn.worked_seconds, spend)
    return Entry(
        f"turn {turn.id}", left, name, parts, right, stage, turn, attempt["number"] if attempt else 0
    )


def _check(check: Check, stage: Stage | None, detail: RunDetail) -> Entry:
    tried = detail.run.candidates if check.purpose == "verify" else []
    attempt = next((one["number"] for one in tried if one["commit"] == check.commit), 0)
    name = check_name(check) + (f" attempt {attempt}" if attempt else "")
    name += " (model-chosen)" if check.chosen_by == "model" else ""
    left = Content.assemble("  " * bool(stage), glyph(check.status), name, _aside(check.command))
    return Entry(
        f"check {check.id}", left, name, evidence.of_check(check), ending(check), stage, check, attempt
    )


def _artifact(artifact: Artifact, stage: Stage) -> Entry:
    name = artifact.kind + ", edited by you" * artifact.edited
    gist = _HEADINGS.sub("", artifact.body[:1000]).strip() or artifact.body
    left = Content.assemble(("  ≡ ", "$muted"), one_line(name), _aside(gist))
    parts = [Part(artifact.body, "markdown")]
    return Entry(f"artifact {artifact.id}", left, f"Artifact: {name}", parts, "", stage, artifact)


def _aside(text: str) -> Content:
    return Content.styled(f"  {headline(text)}", "$muted")


def _figures(seconds: float, spend: Spend) -> str:
    return f"{duration(seconds) if seconds else ''} {spend.text if spend.calls else '':>8}"
