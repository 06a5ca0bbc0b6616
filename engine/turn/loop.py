"""The turn loop: executor, checks, reviewer, and round again until the work stands.

It is replayed from the top whenever the turn is re-entered. Finished phases and recorded decisions
come back from the store, so only what is left to do is done.
"""

from engine.core.errors import Failure
from engine.turn import ledger
from engine.turn.assignment import Backdrop
from engine.turn.checks import Checks
from engine.turn.iteration import Attempt, Iterations
from engine.turn.onboarding import onboard
from engine.turn.phases import Phases
from engine.turn.submissions import Verdict
from engine.turn.workers import delegate_tool
from store.records import Phase, TurnStatus

_GUARDS = {"repeating": "stall", "exhausted": "max_iter", "declined": "error"}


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
    tools = [tool for tool in offered if grants is None or tool.name in grants]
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
        if number >= record.first_iteration and not await iterations.has_begun(number + 1):
            _guard(attempt, earlier[record.first_iteration - 1 :], settings.max_iterations)
        earlier.append(attempt)


async def _decide(iterations: Iterations, attempt: Attempt, earlier: list[Attempt]) -> str:
    """Decide once, on the executor's phase: the workspace may have changed by the next replay."""
    turn, phase, checks = iterations.phases.turn, attempt.phase, iterations.checks
    store = turn.services.store
    if phase.decision:
        reviewed = await store.get(Phase, iterations.review_id(attempt))
        attempt.review = reviewed.submission if reviewed else {}
        return phase.decision
    decision, notes = await checks.before_review(attempt.outcome)
    if not decision and turn.assignment.review:
        attempt.review = await iterations.review(attempt, earlier)
        decision, notes = attempt.review["decision"], attempt.review["notes"]
        if decision == "done" and (missing := await checks.after_review(attempt.outcome)):
            decision, notes = "self_iterate", f"{notes}\n{missing}".strip()
    elif not decision:
        stands = await _stands_unreviewed(iterations, attempt)
        decision, notes = ("done", "") if stands else ("failed", attempt.summary)
    phase.decision, phase.notes = decision, notes
    if decision == "self_iterate":
        phase.fingerprint = ledger.digest(attempt.artifact + await turn.assignment.diff())
    await store.save(phase)
    return decision


async def _stands_unreviewed(iterations: Iterations, attempt: Attempt) -> bool:
    """With no reviewer, rescued work stands only if the model stopped by itself and left something."""
    if attempt.outcome != "incomplete" or iterations.phases.turn.assignment.submission is Verdict:
        return True
    return (
        attempt.phase.ending == "declined" and bool(attempt.artifact) and not await iterations.checks.unmet()
    )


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
