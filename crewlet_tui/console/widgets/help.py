"""Help: what the keys do here and now, and what the glyphs mean."""

from itertools import groupby
from typing import Any, ClassVar

from rich.table import Table
from rich.text import Text
from textual.app import ComposeResult
from textual.containers import VerticalScroll
from textual.content import Content
from textual.screen import Screen
from textual.widgets import Static

from crewlet_tui.console import look
from crewlet_tui.console.actions import Action, offers
from crewlet_tui.console.widgets.dialogs import Dialog
from crewlet_tui.wording import GLYPHS, one_line

_WORDS = {"needs": "needs you"}
_HEADINGS = ("This screen", "This pane", "Everywhere")


class Help(Dialog[None]):
    DEFAULT_CSS = "Help > .frame { width: 96; padding: 0 1; }"
    ACTIONS: ClassVar[tuple[Action, ...]] = (
        Action("escape,?,q", "close", "Close help", run=lambda dialog: dialog.close(None)),
        Action("j", "down", "Scroll down", run=lambda d: d.query_one(".frame").scroll_down(animate=False)),
        Action("k", "up", "Scroll up", run=lambda d: d.query_one(".frame").scroll_up(animate=False)),
    )

    def __init__(self, screen: Screen[Any]) -> None:
        super().__init__()
        places = ((0 if o.owner is screen else 2 if o.owner is screen.app else 1, o) for o in offers(screen))
        self._rows = sorted(((place, o.action, o.obstacle) for place, o in places), key=lambda row: row[0])

    def compose(self) -> ComposeResult:
        legend = (Content.styled(f"{g} {_WORDS.get(s, s)}", f"$state-{s}") for s, g in GLYPHS.items())
        muted, primary = look.style(self.app, "muted"), look.style(self.app, "primary")
        table = Table.grid(padding=(0, 2))
        table.add_column(justify="right", no_wrap=True, style=primary)
        for place, rows in groupby(self._rows, lambda row: row[0]):
            table.add_row("", Text(f"\n{_HEADINGS[place]}", "bold"))
            for _, action, obstacle in rows:
                help = Text(action.help.replace("`", ""))
                help.append(f"\nNot now: {one_line(obstacle)}" * bool(obstacle), muted)
                table.add_row(Text(" ".join(action.shown_keys[:2]), "bold"), help)
        with VerticalScroll(classes="frame") as frame:
            frame.border_title = "Keys"
            yield Static(Content(" ").join(legend))
            yield Static(table)
