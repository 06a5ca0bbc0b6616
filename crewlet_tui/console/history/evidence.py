"""What the engine's own record says about a run's work."""

from textual.content import Content

from crewlet_tui.console.look import badge, mark
from crewlet_tui.console.widgets.flow import Part
from crewlet_tui.wording import duration, ending, sign, verdict, verification
from engine.runs import candidates, evidence
from store.records import Check, Json, Run
from store.reports import RunDetail


def badges(run: Run) -> list[Content]:
    """For a run that has changed files."""
    if run.head == run.base:
        return []
    shown = [badge(run.verification, verification(run))]
    if run.verdict:
        shown.append(badge(run.verdict, verdict(run)))
    return shown + [Content(word) for word in whereabouts(run)]


def whereabouts(run: Run) -> list[str]:
    applied = "applied" if run.applied == run.head else "applied before its revision"
    return [applied] * bool(run.applied) + ["on a branch"] * bool(run.branch)


def of_check(check: Check) -> list[Part]:
    _, tone = sign(check.status)
    return [
        Part(f"$ {check.command}", tone="bold"),
        Part(f"{ending(check)} · {duration(check.seconds)}", tone=tone, close=True),
        Part(evidence.ORIGINS[check.chosen_by], tone="muted", close=True),
        Part(check.output),
    ]


def of_work(detail: RunDetail) -> list[Part]:
    """The short answers first, since a small pane shows nothing else."""
    run = detail.run
    reviewed, review_tone = mark(run.verdict, verdict(run))
    review = next((s for s in reversed(detail.stages) if s.mode == "review-loop" and s.summary), None)
    since = ", changed since" * bool(run.verdict and review and review.commit != run.head)
    check = _deciding(detail, run)
    if check is None and run.verification in ("verified", "failed"):
        check = next(reversed(_of_the_work(detail)), None)
    parts = [
        *_verification(run),
        Part(reviewed + since, tone=f"bold {review_tone}", close=True),
        Part(f"✓ {whereabouts(run)[0]}" if run.applied else "○ not applied", tone="bold", close=True),
        Part(run.branch and f"✓ on the branch {run.branch}", tone="bold", close=True),
        Part(f"The run is {run.status}. {run.error}" * (run.status != "done"), tone="needs", close=True),
    ]
    if run.objection:
        parts += [Part("The objection", tone="bold"), Part(run.objection, "markdown", close=True)]
    parts += [*_findings(run), *_attempts(run, run.head), *_command(run, check)]
    if review and not run.objection:
        parts += [Part("The reviewers", tone="bold"), Part(review.summary, "markdown", close=True)]
    return parts + _output(check)


def of_attempt(detail: RunDetail, attempt: Run) -> list[Part]:
    """`attempt` is the run as `candidates.as_attempt` gives it."""
    check = _deciding(detail, attempt)
    return [
        *_verification(attempt),
        Part("○ not the run's result", tone="bold", close=True),
        *_findings(attempt),
        *_attempts(attempt, attempt.head),
        *_command(attempt, check),
        *_output(check),
    ]


def _verification(run: Run) -> list[Part]:
    verified, tone = mark(run.verification, verification(run))
    return [
        Part(verified, tone="bold needs" if run.verification == "unverified" else f"bold {tone}"),
        Part(evidence.warning(run), tone="needs", close=True),
    ]


def _findings(run: Run) -> list[Part]:
    return [Part(line, close=at > 0) for at, line in enumerate(evidence.findings(run))]


def _attempts(run: Run, on_view: str) -> list[Part]:
    def row(one: Json) -> str:
        facts = candidates.describe(one)
        return f"{one['number']}. " + (f"**▸ {facts}**" if one["commit"] == on_view else facts)

    listing = Part("\n".join(map(row, run.candidates)), "markdown", close=True)
    return [Part("The attempts (t compares)", tone="bold"), listing] if run.candidates else []


def _deciding(detail: RunDetail, run: Run) -> Check | None:
    """The last check of the run's head or, if that passes only with changed tests, the one that showed it."""
    if shown_by := run.evidence.get("shown_by"):  # a fork's copy has a prefix
        return next((check for check in detail.checks if check.id.rpartition("<")[2] == shown_by), None)
    return next((check for check in reversed(_of_the_work(detail)) if check.commit == run.head), None)


def _of_the_work(detail: RunDetail) -> list[Check]:
    return [check for check in detail.checks if check.stage_id and check.purpose in ("verify", "setup")]


def _command(run: Run, check: Check | None) -> list[Part]:
    if check is None:
        why = "No verify command has run on this work." if run.verify else "This run has no verify command."
        return [Part(why, tone="muted")]
    how = "with the tests as they were" if run.evidence.get("shown_by") else ""
    command, *facts, _ = of_check(check)
    return [command, Part(how, tone="needs", close=True), *facts]


def _output(check: Check | None) -> list[Part]:
    if not (check and check.output.strip()):
        return []
    return [Part("The command's output", tone="bold"), Part(check.output, close=True)]
