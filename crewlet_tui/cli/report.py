"""One run, as `show` prints it and as a headless run ends."""

import math

from crewlet_tui.cli.output import Output, indented
from crewlet_tui.cli.place import Place
from crewlet_tui.cli.saying import mark, say_requests
from crewlet_tui.wording import counted, joined, result, standing
from engine.core.errors import RAISE_RUN_LIMIT
from engine.runs import evidence
from store.money import dollars, usd
from store.records import Approval, Json, Run, Stage, Turn
from store.reports import RunDetail, Spend


def run_json(run: Run, spend: Spend) -> Json:
    return {
        "id": run.id,
        "status": run.status,
        "paused_for": run.paused_for or None,
        "brief": run.brief,
        "pipeline": run.pipeline,
        "model": run.model or None,
        "outcome": run.outcome,
        "error": run.error or None,
        "verification": run.verification,
        "evidence": run.evidence or None,
        "verify": {"command": run.verify, "chosen_by": run.verify_by} if run.verify else None,
        "verdict": run.verdict or None,
        "objection": run.objection or None,
        "attempts": run.candidates,
        "budget": {
            "limit_usd": usd(run.limit),
            "spent_usd": usd(spend.cost),
            "tokens": spend.tokens,
            "unpriced_tokens": spend.unpriced,
            "estimated_calls": spend.estimated,
            "external_turns": spend.external,
        },
        "changed": run.head != run.base,
        "applied": run.applied == run.head,
        "branch": run.branch or None,
        "forked_from": run.forked_from or None,
        "created_at": run.created_at,
        "ended_at": run.ended_at or None,
    }


def detail_json(detail: RunDetail) -> Json:
    stages = [
        {
            "name": stage.name,
            "kind": stage.kind,
            "status": stage.status,
            "summary": stage.summary,
            "error": stage.error or None,
            "turns": [_turn_json(detail, turn) for turn in detail.turns_of(stage)],
        }
        for stage in detail.stages
    ]
    checks = [
        {name: getattr(check, name) for name in ("purpose", "command", "chosen_by", "status", "exit_code")}
        for check in detail.checks
    ]
    approvals = [approval_json(approval) for approval in detail.approvals]
    return run_json(detail.run, detail.spend) | {"stages": stages, "checks": checks, "approvals": approvals}


def approval_json(approval: Approval) -> Json:
    return {
        name: getattr(approval, name) or None for name in ("id", "kind", "seat", "subject", "reason", "like")
    }


def _turn_json(detail: RunDetail, turn: Turn) -> Json:
    spend = detail.spend_by_turn[turn.id]
    return {
        "id": turn.id,
        "seat": turn.seat,
        "title": turn.title,
        "status": _turn_status(detail, turn),
        "outcome": turn.outcome or None,
        "error_kind": turn.error_kind or None,
        "error": turn.error or None,
        "spent_usd": usd(spend.cost),
        "tokens": spend.tokens,
    }


def _turn_status(detail: RunDetail, turn: Turn) -> str:
    """The record of a process that died still says that its turns are running."""
    return "parked" if turn.status == "running" and detail.run.status == "paused" else turn.status


def say_stages(out: Output, detail: RunDetail) -> None:
    for stage in detail.stages:
        status = _stage_status(detail, stage)
        glyph, colour = mark(status)
        turns = detail.turns_of(stage)
        out.say(joined(f"{glyph} {stage.name}", status, turns and detail.spend_of(stage).text), colour)
        for turn in turns:
            came_to = result(turn) if turn.status == "done" else turn.error_kind
            ending = joined(turn.id, _turn_status(detail, turn), came_to != "delivered" and came_to)
            out.say(
                f"    @{turn.seat} {turn.title} ({ending}) {out.gist(turn.error or turn.summary)}".rstrip()
            )


def _stage_status(detail: RunDetail, stage: Stage) -> str:
    return "paused" if stage.status == "running" and detail.run.status == "paused" else stage.status


def say_ending(out: Output, detail: RunDetail) -> None:
    run, spend = detail.run, detail.spend
    if run.outcome:
        out.say(f"\n{indented(run.outcome, '  ')}")
    suspect = (standing(run), run.verification) == ("done", "tests_changed")
    glyph, colour = mark(run.verification if suspect else standing(run))
    reason = "" if run.paused_for == "approval" and detail.approvals else run.error
    out.say(
        f"\n{glyph} Run {run.id} {'failed' if run.status == 'failed' else f'is {standing(run)}'}.", colour
    )
    if reason:
        out.say(indented(reason, "  "))
    out.say(f"  Verification: {_verification(run)}")
    out.say(f"  Spend: {spend.text} of {dollars(run.limit)}, {counted(spend.tokens, 'token')}")


def say_next(out: Output, place: Place, detail: RunDetail) -> None:
    run = detail.run
    say_requests(out, place, detail.approvals)
    steps: dict[str, tuple[str, ...]] = {}
    if run.paused_for == "until":
        steps["Read or edit it"] = ("edit", run.id)
    if run.paused_for == "budget" and run.error.endswith(RAISE_RUN_LIMIT):
        steps["Go on"] = ("resume", run.id, "--budget", str(math.ceil(2 * usd(run.limit))))
    elif run.status in ("paused", "failed", "cancelled"):
        steps["Then go on" if detail.approvals else "Go on"] = ("resume", run.id)
    if run.head != run.base and run.applied != run.head:
        steps["Read the diff"] = ("diff", run.id)
        if other := next((one for one in run.candidates if one["files"] and not one["chosen"]), None):
            steps["Compare another attempt"] = ("diff", run.id, "--attempt", str(other["number"]))
        if run.status == "done":
            doubted = run.verdict == "revise" or run.verification == "tests_changed"
            steps["Apply it anyway" if doubted else "Apply it"] = ("apply", run.id)
    elif run.applied:
        steps["Undo the apply"] = ("undo", run.id)
    if steps:
        out.say()
    for label, words in steps.items():
        out.say(f"{label}: {place.command(*words)}")


def _verification(run: Run) -> str:
    if not run.verify:
        return "unverified (the run has no verify command)"
    chosen = "" if run.verify_by == "operator" else f", {evidence.ORIGINS[run.verify_by]}"
    but = ", passes only with the run's changes to the tests" if run.verification == "tests_changed" else ""
    return f"{run.verification} (`{run.verify}`{chosen}{but})"
