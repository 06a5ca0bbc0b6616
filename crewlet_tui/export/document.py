"""A run's records, arranged as a document."""

import asyncio
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

from crewlet_tui.export.blocks import Block, Line, Passage, Section, Table
from crewlet_tui.export.patch import read_patch
from crewlet_tui.wording import arguments_of, duration, ending, flat, headline, terms, verdict, verification
from engine.core.errors import Refused
from engine.runs.evidence import ORIGINS, check_name
from engine.workspace.workspace import Workspace
from store.database import Store
from store.money import dollars
from store.records import Check, Note, Phase, Round, Run, Stage, ToolCall, Turn
from store.reports import RunDetail, Spend, run_detail


async def gather(store: Store, workspace: Workspace, run: Run) -> Section:
    detail = await run_detail(store, run)
    turns = {turn.id: await _read_turn(store, turn, detail.spend_by_turn[turn.id]) for turn in detail.turns}
    outcome = [*_passages(run.error, label=run.status.capitalize()), *_passages(run.outcome)]
    parts: dict[str, Sequence[Block]] = {
        "Brief": [Passage(run.brief), *(Passage(note, label="The operator's note") for note in run.notes)],
        "Outcome": outcome,
        "Stages": [_stage(detail, stage, turns) for stage in detail.stages],
        "Commands that the engine ran": [_check(check) for check in detail.checks],
        "Spend": _spend(detail),
        "Diff": await _diff(store, workspace, run),
    }
    sections = [Section(title, blocks) for title, blocks in parts.items() if blocks]
    return Section(f"Run {run.id}: {headline(run.brief, 100)}", [_facts(detail), *sections], run.status)


def _facts(detail: RunDetail) -> Table:
    run = detail.run
    facts = {
        "Pipeline": terms(run),
        "Started": f"{datetime.fromtimestamp(run.created_at, UTC):%Y-%m-%d %H:%M} UTC",
        "Took": duration(run.ended_at - run.created_at) if run.ended_at else "",
        "Spend": f"{detail.spend.text} of {dollars(run.limit)}",
        "Verification": verification(run),
        "Review": verdict(run),
        "Forked from": run.forked_from and f"run {run.forked_from}",
        "Attached": ", ".join(attachment["name"] for attachment in run.attachments),
    }
    facts = {name: value for name, value in facts.items() if value}
    return Table(list(facts), [list(facts.values())])


def _stage(detail: RunDetail, stage: Stage, turns: dict[str, Section]) -> Section:
    blocks: list[Block] = [*_passages(stage.error, label="Error")]
    artifacts = detail.artifacts_of(stage)
    for artifact in artifacts:
        if not artifact.path:
            label = f"Artifact: {artifact.kind}" + ", edited by the operator" * artifact.edited
            blocks += _passages(artifact.body, label=label)
    if files := [(artifact.path, artifact.body) for artifact in artifacts if artifact.path]:
        blocks.append(Table(["File", "Change"], files))
    blocks += [turns[turn.id] for turn in detail.turns_of(stage)]
    cast = ", ".join(f"@{seat}" for seat in stage.seats)
    about = f"{stage.mode} · {cast} · {detail.spend_of(stage).text}"
    return Section(f"{stage.position}. {stage.name}", blocks, stage.status, about)


async def _read_turn(store: Store, turn: Turn, spend: Spend) -> Section:
    where = ("turn_id = ?", turn.id)
    phases, rounds = await store.find(Phase, *where), await store.find(Round, *where)
    calls, notes = await store.find(ToolCall, *where), await store.find(Note, *where)
    blocks = await asyncio.to_thread(lambda: list(_turn(turn, phases, rounds, calls, notes)))
    about = f"{duration(turn.worked_seconds)} · {spend.text}"
    return Section(f"@{turn.seat}: {turn.title}", blocks, turn.status, about, folded=True)


def _turn(
    turn: Turn, phases: list[Phase], rounds: list[Round], calls: list[ToolCall], notes: list[Note]
) -> Iterator[Block]:
    made: dict[tuple[str, int], list[ToolCall]] = defaultdict(list)
    for call in calls:
        made[call.phase_id, call.round].append(call)
    unread = list(notes)
    for phase in phases:
        blocks: list[Block] = []
        for round in (round for round in rounds if round.phase_id == phase.id):
            for note in [n for n in unread if (n.phase_id, n.round) == (phase.id, round.number)]:
                unread.remove(note)
                blocks.append(Passage(note.text, label=f"The operator's note, read in round {note.round}"))
            blocks += _round(round, [] if round.discarded else made[phase.id, round.number])
        blocks += _passages(phase.notes, label="Notes")
        title = " ".join(filter(None, [phase.kind.capitalize(), phase.title]))
        yield Section(title, blocks, about=phase.decision and f"decision: {phase.decision}")
    yield from (Passage(note.text, label=f"The operator's note, {note.status}") for note in unread)
    yield from _passages(turn.error, label=f"Error {turn.error_kind}".strip())


def _round(round: Round, calls: Sequence[ToolCall]) -> Iterator[Block]:
    cost = dollars(round.cost) + " (estimated)" * round.estimated
    cut = f" · cut off: {round.stop}" * round.discarded
    yield Line(f"Round {round.number} · {round.model} · {duration(round.seconds)} · {cost}{cut}")
    if round.reasoning.strip():
        yield Section("Reasoning", [Passage(round.reasoning)], folded=True)
    yield from _passages(round.text)
    for call in calls:
        arguments = _arguments(call.arguments)
        blocks = [Passage(arguments, "code", "Arguments")]
        blocks += [Passage(call.diff, "diff", "Change")] if call.diff else []
        blocks += [Passage(call.result, "code", "Result")] if call.result else []
        about = f"{headline(arguments, 80)} · {duration(call.seconds)}"
        yield Section(call.name, blocks, call.status, about, folded=True)


def _arguments(written: str) -> str:
    values = ((name, flat(value)) for name, value in arguments_of(written).items())
    return "\n".join(name + (":\n" if "\n" in value else ": ") + value for name, value in values) or written


def _check(check: Check) -> Section:
    blocks = [
        Passage(check.command, "code", "Command"),
        *([Passage(check.output, "code")] * bool(check.output)),
    ]
    about = f"{ending(check)} · {ORIGINS[check.chosen_by]} · {duration(check.seconds)}"
    return Section(
        f"{check_name(check)}: {headline(check.command, 80)}", blocks, check.status, about, folded=True
    )


def _spend(detail: RunDetail) -> list[Block]:
    seats: dict[str, Spend] = defaultdict(Spend)
    for turn in detail.turns:
        seats[f"@{turn.seat}"] += detail.spend_by_turn[turn.id]
    rows = [
        (name, spend.text, f"{spend.calls:,}", f"{spend.tokens:,}", f"{spend.cache_share:.0%}")
        for name, spend in [*seats.items(), ("Total", detail.spend)]
    ]
    return [Table(["Seat", "Cost", "Model calls", "Tokens", "Input from cache"], rows)]


async def _diff(store: Store, workspace: Workspace, run: Run) -> list[Block]:
    if run.head == run.base:
        return [Line("This run changed no files.")]
    try:
        files = await read_patch(store, workspace, run)
    except Refused as error:  # the rest of the record is still worth having
        return [Line(f"The diff could not be read: {error}")]
    return [
        Section(
            change.path,
            [Passage(part, "diff")],
            about=f"{change.status}, "
            + ("binary" if change.binary else f"+{change.added} −{change.removed}"),
        )
        for change, part in files
    ]


def _passages(text: str, label: str = "") -> list[Block]:
    return [Passage(text, label=label)] if text.strip() else []
