"""How things look everywhere in the console.

A tone is a state, a theme variable such as `muted`, or a kind of code, with effects such as `bold` beside it.
"""

from collections.abc import Iterable
from datetime import datetime
from pathlib import Path
from typing import Any

from rich.style import Style
from textual.app import App
from textual.content import Content

from crewlet_tui.wording import GLYPHS, one_line, sign
from engine.org.chart import Org

_VARIABLES = {
    **{state: f"state-{state}" for state in GLYPHS},
    **{name: name for name in ("foreground", "muted", "line", "primary")},
    # Code has no red and no green: in a diff they mean removed and added.
    "keyword": "primary",
    "code": "state-working",
    "string": "state-thinking",
}


def style(app: App[Any], tones: str) -> Style:
    """For code that draws with Rich. The tone `cursor` is a background."""
    colours, result = app.theme_variables, Style()
    for tone in tones.split():
        if tone == "cursor":
            result += Style(bgcolor=colours["panel"][:7])
        else:
            result += Style(color=colours[_VARIABLES[tone]][:7]) if tone in _VARIABLES else Style.parse(tone)
    return result


def toned(spans: Iterable[tuple[str, str]]) -> Content:
    """For code that draws with Textual: pieces of text, each with its tones."""

    def variables(tones: str) -> str:
        return " ".join(f"${_VARIABLES[tone]}" if tone in _VARIABLES else tone for tone in tones.split())

    return Content.assemble(*((text, variables(tones)) for text, tones in spans))


def mark(status: str, text: str = "") -> tuple[str, str]:
    """A record's status as its glyph and a word, and its tone."""
    glyph, state = sign(status)
    return f"{glyph} {one_line(text or status)}", state


def badge(status: str, text: str = "") -> Content:
    return toned([mark(status, text)])


def glyph(status: str) -> Content:
    """With a space after it."""
    return badge(status)[:2]


def key_hint(key: str, words: str) -> Content:
    return Content.assemble((key, "bold $primary"), " ", words)


def when(org: Org, at: float) -> str:
    return f"{datetime.fromtimestamp(at, org.zone):%b %d %H:%M}"


def short_path(path: Path) -> str:
    home = Path.home()
    return one_line(str("~" / path.relative_to(home) if path.is_relative_to(home) else path))


def spread(left: Content, right: Content, width: int) -> Content:
    """One line with `right` at its end. `left` gives way."""
    room = max(0, width - right.cell_length - bool(right))
    return left.truncate(room, ellipsis=True, pad=True) + " " * bool(right) + right
