"""How state looks everywhere: a glyph, and the theme variable `$state-NAME`.

Themes also define `$muted`, for secondary text, and `$line`, for walls and rules.
"""

from pathlib import Path
from typing import Any

from rich.style import Style
from textual.app import App
from textual.content import Content

from crewlet_tui.literal import literal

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
    "working": ("running",),
    "stopped": ("paused", "parked", "cancelled", "interrupted", "denied"),
    "error": ("failed", "error"),
    "done": ("done", "ok", "passed", "verified", "approved"),
}


def state_of(status: str) -> str:
    """The state that a record's status is drawn as."""
    return next((state for state, statuses in _STATES.items() if status in statuses), "idle")


def badge(status: str, text: str = "") -> Content:
    """A record's status as its glyph and a word, in its colour."""
    state = state_of(status)
    return Content.styled(f"{GLYPHS[state]} {one_line(text or status)}", f"$state-{state}")


def style(app: App[Any], name: str) -> Style:
    """For code that draws with Rich. `name` is a state, or a theme variable such as `muted`."""
    return Style(color=app.theme_variables[f"state-{name}" if name in GLYPHS else name][:7])


def one_line(text: str, most: int = 400) -> str:
    """The start of any text, literal and on one line."""
    return " ".join(literal(text[:most]).split())


def short_path(path: Path) -> str:
    home = Path.home()
    return one_line(str("~" / path.relative_to(home) if path.is_relative_to(home) else path))


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def spread(left: Content, right: Content, width: int) -> Content:
    """One line with `right` at its end. `left` gives way."""
    room = max(0, width - right.cell_length - bool(right))
    return left.truncate(room, ellipsis=True, pad=True) + " " * bool(right) + right
