"""What the engine's own record says about a run's work."""

from textual.content import Content

from crewlet_tui.console.look import badge, mark
from crewlet_tui.console.widgets.flow import Part
from crewlet_tui.wording import duration, ending, sign, verdict, verification
from engine.runs import candidates, evidence
from store.records import Check, Run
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
    chosen = "chosen by a model" if check.chosen_by == "model" else "chosen by you"
    return [
        Part(f"$ {check.command}", tone="bold"),
        Part(f"{ending(check)} · {duration(check.seconds)}", tone=tone, close=True),
        Part(chosen, tone="muted", close=True),
        Part(check.output),
    ]


def of_work(detail: RunDetail) -> list[Part]:
    """The short answers first, since a small pane shows nothing else."""
    run = detail.run
    verified, verify_tone = mark(run.verification, verification(run))
    reviewed, review_tone = mark(run.verdict, verdict(run))
    review = next((s for s in reversed(detail.stages) if s.mode == "review-loop" and s.summary), None)
    since = ", changed since" * bool(run.verdict and review and review.commit != run.head)
    parts = [
        Part(verified, tone="bold needs" if run.verification == "unverified" else f"bold {verify_tone}"),
        Part(evidence.warning(run), tone="needs", close=True),
        Part(reviewed + since, tone=f"bold {review_tone}", close=True),
        Part(f"✓ {whereabouts(run)[0]}" if run.applied else "○ not applied", tone="bold", close=True),
        Part(run.branch and f"✓ on the branch {run.branch}", tone="bold", close=True),
        Part(f"The run is {run.status}. {run.error}" * (run.status != "done"), tone="needs", close=True),
    ]
    parts += [Part(line, close=at > 0) for at, line in enumerate(evidence.findings(run))]
    wanted = ("own_tests",) if run.verification == "tests_changed" else ("verify", "setup")
    ran = [c for c in reversed(detail.checks) if c.stage_id and c.purpose in wanted]
    check = next((c for c in ran if c.commit == run.head), ran[0] if ran else None)
    if check and (run.verification != "unverified" or check.commit == run.head):
        *command, output = of_check(check)
    else:
        why = "No verify command has run on this work." if run.verify else "This run has no verify command."
        command, output = [Part(why, tone="muted")], Part("")
    parts += command
    if said := run.objection or (review and review.summary):
        parts += [Part("The reviewers", tone="bold"), Part(said, "markdown", close=True)]
    parts += of_attempts(run)
    if output.text.strip():
        parts += [Part("The command's output", tone="bold"), Part(output.text, close=True)]
    return parts


def of_attempts(run: Run, on_view: int = 0) -> list[Part]:
    rows = (
        Part(
            f"{one['number']}  {candidates.describe(one)}",
            tone="bold" if one["number"] == on_view else "",
            close=True,
        )
        for one in run.candidates
    )
    return [Part("The attempts", tone="bold"), *rows] if run.candidates else []


def doubts(run: Run) -> list[str]:
    """What the operator should know before they take the work."""
    found = {
        "This work FAILED its verify command.": run.verification == "failed",
        evidence.warning(run): run.verification == "tests_changed",
        "This work is UNVERIFIED: no verify command that counts has passed on it.": run.verification
        == "unverified",
        "A model chose the verify command that it passed.": (run.verification, run.verify_by)
        == ("verified", "model"),
        "The reviewers object to it.": run.verdict == "revise",
        f"The run did not finish: it is {run.status}.": run.status != "done",
    }
    return [doubt for doubt, holds in found.items() if holds]
