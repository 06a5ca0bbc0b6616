"""How a run's record is put in words, in an export and on the history screens alike."""

from crewlet_tui.literal import literal
from store.records import Check, Run

# The glyph and the tone of every status that a run, stage, turn, tool call or check can have.
STATES = {
    **dict.fromkeys(["done", "ok", "passed"], ("✓", "success")),
    **dict.fromkeys(["failed", "error"], ("✗", "error")),
    **dict.fromkeys(["paused", "parked"], ("‖", "warning")),
    **dict.fromkeys(["denied", "interrupted"], ("!", "warning")),
    **dict.fromkeys(["pending", "queued"], ("○", "muted")),
    "running": ("●", "accent"),
    "cancelled": ("⊘", "muted"),
    "skipped": ("–", "muted"),
}


def headline(text: str, most: int = 300) -> str:
    """The first line, fit to show."""
    first = text.lstrip()[: most + 1].partition("\n")[0]
    return " ".join(literal(first[:most]).split()) + "…" * (len(first) > most)


def duration(seconds: float) -> str:
    if seconds < 0.9995:
        return f"{seconds * 1000:.0f} ms"
    if seconds < 59.5:
        return f"{seconds:.{1 if seconds < 9.95 else 0}f} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} m {rest:02} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60:02} m"


def verification(run: Run) -> str:
    state = "verify failed" if run.verification == "failed" else run.verification
    chosen = " (model-chosen)" * (run.verify_by == "model" and run.verification != "unverified")
    return state + chosen


def verdict(run: Run) -> str:
    return {"approve": "reviewers approve", "revise": "reviewers object", "": "no review verdict"}[
        run.verdict
    ]


def ending(check: Check) -> str:
    return check.status if check.exit_code is None else f"exit status {check.exit_code}"
