"""The turn loop: executor, checks, reviewer, and round again until the work stands.

It is replayed from the top whenever the turn is re-entered. Finished phases and recorded decisions
come back from the store, so only what is left to do is done.
"""

from collections.abc import Collection

from engine.core.errors import Failure
from engine.tools.tool import Tool
from engine.turn import ledger
from engine.turn.assignment import Backdrop
from engine.turn.checks import Checks
from engine.turn.iteration import Attempt, Iterations
from engine.turn.onboarding import onboard
from engine.turn.phases import Phases
from engine.turn.workers import delegate_tool
from store.records import Phase, TurnStatus

_GUARDS = {"repeating": "stall", "exhausted": "max_iter", "declined": "error", "answered": "error"}


async def work(phases: Phases, backdrop: Backdrop) -> TurnStatus:
    """Returns `done` or `skipped`. Any other end raises Failure, with the work so far on the turn."""
    turn = phases.turn
    record, settings = turn.record, turn.org.file.turn_engine
    if record.depth >= settings.delegation_depth_limit:
        raise Failure(
            "depth_cap", f"Seats have woken each other {record.depth} times over: {' → '.join(record.chain)}."
        )
    shared = await backdrop.tools(turn.seat, turn.record)
    await onboard(phases, backdrop, shared)
    grants = turn.seat.role.tools
    offered = (*turn.assignment.tools, *shared, delegate_tool(phases))
    tools = [tool for tool in offered if grants is None or _granted(tool, grants)]
    iterations = Iterations(phases, backdrop, tools, Checks(turn, tools))

    earlier: list[Attempt] = []
    while True:
        number = len(earlier) + 1
        attempt = await iterations.execute(number, earlier)
        record.outcome, record.summary, record.artifact = attempt.outcome, attempt.summary, attempt.artifact
        record.submission = attempt.phase.submission
        decision = await _decide(iterations, attempt, earlier)
        if decision in ("done", "skipped"):
            record.artifact = attempt.review.get("final_artifact") or attempt.artifact
            return "done" if decision == "done" else "skipped"
        # A resume has forgiven the earlier ones, and a cap lowered since cannot refuse one that has begun.
        judged = [one for one in earlier[record.first_iteration - 1 :] if one.phase.decision != "restart"]
        forgiven = decision == "restart" or number < record.first_iteration
        if not forgiven and not await iterations.has_begun(number + 1):
            _guard(attempt, judged, settings.max_iterations)
        earlier.append(attempt)


def _granted(tool: Tool, grants: Collection[str]) -> bool:
    return ("write_file" if tool.text_only else tool.name) in grants


async def _decide(iterations: Iterations, attempt: Attempt, earlier: list[Attempt]) -> str:
    """Decide once, on the executor's phase: the workspace may have changed by the next replay."""
    turn, phase, checks = iterations.phases.turn, attempt.phase, iterations.checks
    store = turn.services.store
    if phase.decision:
        reviewed = await store.get(Phase, iterations.review_id(attempt))
        attempt.review = reviewed.submission if reviewed else {}
        return phase.decision
    decision, notes = (
        ("restart", "") if phase.ending == "restarted" else await checks.before_review(attempt.outcome)
    )
    if not decision:
        if await _needs_review(iterations, attempt, earlier):
            attempt.review = await iterations.review(attempt, earlier)
            decision, notes = attempt.review["decision"], attempt.review["notes"]
        elif attempt.outcome != "incomplete" or await _leaves_something(iterations, attempt):
            decision = "done"
        else:
            decision, notes = "failed", attempt.summary
        if decision == "done" and (missing := await checks.after_review(attempt.outcome)):
            decision, notes = "self_iterate", f"{notes}\n{missing}".strip()
    phase.decision, phase.notes = decision, notes
    if decision == "self_iterate":
        phase.fingerprint = ledger.digest(attempt.artifact + await turn.assignment.diff())
    await store.save(phase)
    return decision


async def _needs_review(iterations: Iterations, attempt: Attempt, earlier: list[Attempt]) -> bool:
    """A turn that is blocked, or that changed nothing, leaves a reviewer nothing to judge."""
    turn = iterations.phases.turn
    assignment = turn.assignment
    if await turn.services.store.get(Phase, iterations.review_id(attempt)):
        return True  # it was begun under other settings, and has been paid for
    if not assignment.review or attempt.outcome == "blocked":
        return False
    if assignment.run:
        return attempt.outcome != "no_action"
    calls = (call for one in (*earlier, attempt) for call in one.calls)
    return attempt.outcome == "incomplete" or any(
        call.status != "error" and (call.surface or call.effect == "write") for call in calls
    )


async def _leaves_something(iterations: Iterations, attempt: Attempt) -> bool:
    """Work that was never submitted goes on as it is, marked incomplete, for later steps to judge."""
    assignment = iterations.phases.turn.assignment
    if assignment.owes_change:
        return bool(await assignment.diff())
    if assignment.stage_kind == "review":  # it has not approved, which is no reason to fail the work
        return True
    if attempt.phase.ending == "declined":
        return bool(attempt.artifact)
    return assignment.is_followed


def _guard(attempt: Attempt, earlier: list[Attempt], max_iterations: int) -> None:
    phase = attempt.phase
    if phase.decision == "failed":
        # A reviewer's own `failed` is a judgement. No guard fired, so it has no kind.
        raise Failure(
            "" if attempt.review else _GUARDS[phase.ending], phase.notes or "The reviewer failed the work."
        )
    told = f"The seat was told: {phase.notes}"
    if earlier and earlier[-1].phase.fingerprint == phase.fingerprint:
        raise Failure("stall", f"Two iterations in a row produced the same work. {told}")
    if len(earlier) + 1 >= max_iterations:
        raise Failure("max_iter", f"The work was still not accepted after iteration {max_iterations}. {told}")
