"""Records in glyphs and words, the same in the console, in an export and on the command line."""

import json

from crewlet_tui.literal import literal
from engine.core.text import gist
from engine.runs import evidence
from store.records import Check, Json, Run, Turn

# Every theme gives each state a colour.
GLYPHS = {
    "idle": "○",
    "thinking": "◐",
    "working": "●",
    "talking": "◉",
    "needs": "◆",
    "stopped": "■",
    "error": "✗",
    "done": "✓",
}
_STATES = {
    "running": "working",
    **dict.fromkeys(["paused", "parked", "cancelled", "interrupted", "denied"], "stopped"),
    **dict.fromkeys(["failed", "error", "revise", "objected to"], "error"),
    "tests_changed": "needs",
    **dict.fromkeys(["done", "ok", "passed", "verified", "approve"], "done"),
}
_WAITS = {
    "approval": "waits for you",
    "budget": "out of budget",
    "job": "waits for a job",
    "provider": "model unavailable",
    "error": "needs a fix",
}
_DECISIONS = {
    "approve": "approves",
    "revise": "objects",
    "needs_crew": "called in the crew",
    "no_action": "no action",
    "self_iterate": "send back",
}


def sign(status: str) -> tuple[str, str]:
    """The glyph and the state of any record's status, or of a run's verification or verdict."""
    state = _STATES.get(status, "idle")
    return "–" if status == "skipped" else GLYPHS[state], state


def parked_for(cause: str) -> str:
    return _WAITS.get(cause, "paused")


def one_line(text: str, most: int = 400) -> str:
    """The start of any text, literal and on one line."""
    return " ".join(literal(text[:most]).split())


def headline(text: str, most: int = 300) -> str:
    """The first line, fit to show."""
    first = text.lstrip()[: most + 1].partition("\n")[0]
    return " ".join(literal(first[:most]).split()) + "…" * (len(first) > most)


def joined(*parts: object) -> str:
    """The parts that are not empty or false."""
    return " · ".join(str(part) for part in parts if part)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def tokens(amount: int) -> str:
    size, suffix = next(
        ((n, s) for n, s in ((10**9, "B"), (10**6, "M"), (10**3, "k")) if amount >= n), (1, "")
    )
    return f"{amount / size:.1f}".removesuffix(".0") + suffix


def duration(seconds: float) -> str:
    if seconds < 0.9995:
        return f"{seconds * 1000:.0f} ms"
    if seconds < 59.5:
        return f"{seconds:.{1 if seconds < 9.95 else 0}f} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} m {rest:02} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60:02} m"


def verification(run: Run) -> str:
    by_model = run.verify_by == "model" and run.verification != "unverified"
    return evidence.state(run.verification) + (" (model-chosen)" if by_model else "")


def standing(run: Run) -> str:
    """Its status, unless that would hide an objection."""
    return "objected to" if run.status == "done" and run.verdict == "revise" else run.status


def verdict(run: Run) -> str:
    return {"approve": "reviewers approve", "revise": "reviewers object", "": "no review verdict"}[
        run.verdict
    ]


def doubts(run: Run) -> list[str]:
    """What the operator should know before they take the work, the gravest first."""
    by_model = (run.verification, run.verify_by) == ("verified", "model")
    found = {
        "This work FAILED its verify command.": run.verification == "failed",
        evidence.warning(run): run.verification == "tests_changed",
        f"The review still objects to this work. {gist(run.objection, 300)}".strip(): run.verdict == "revise",
        "This work is UNVERIFIED: no verify command that counts has passed on it.": run.verification
        == "unverified",
        "A model chose the verify command that it passed.": by_model,
        f"The run did not finish: it is {run.status}.": run.status != "done",
    }
    return [doubt for doubt, holds in found.items() if holds]


def terms(run: Run) -> str:
    """The pipeline, and what else the operator chose for the run."""
    return joined(
        run.pipeline, run.attempts > 1 and f"{run.attempts} attempts", run.model and f"on {run.model}"
    )


def decided(value: str) -> str:
    """A submission's verdict, outcome or decision."""
    return _DECISIONS.get(value, value)


def result(turn: Turn) -> str:
    """What a finished turn came to: its verdict, if it gave one, or else its outcome."""
    return decided((turn.outcome == "delivered" and turn.submission.get("verdict")) or turn.outcome)


def ending(check: Check) -> str:
    return check.status if check.exit_code is None else f"exit status {check.exit_code}"


def arguments_of(written: str) -> Json:
    """A tool call's arguments. What is not a JSON object stands as one argument."""
    try:
        arguments = json.loads(written or "{}")
    except (ValueError, RecursionError):
        arguments = None
    return arguments if isinstance(arguments, dict) else {"arguments": written}


def flat(value: object) -> str:
    """An argument's value, with text as it is and not as JSON escapes it."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
