"""Help: what the keys do here and now, and what the glyphs mean."""

from itertools import groupby
from typing import Any, ClassVar

from textual.app import ComposeResult
from textual.containers import VerticalScroll
from textual.content import Content
from textual.screen import Screen
from textual.widgets import Static

from crewlet_tui.console.actions import Action, Offer, offers
from crewlet_tui.console.dialogs import Dialog
from crewlet_tui.console.look import GLYPHS, one_line

_WORDS = {"needs": "needs you"}


class Help(Dialog[None]):
    DEFAULT_CSS = "Help > .frame { width: 96; padding: 0 1; } Help Static { text-wrap: nowrap; }"
    ACTIONS: ClassVar[tuple[Action, ...]] = (
        Action("escape,?,q", "close", "Close help", run=lambda dialog: dialog.close(None)),
        Action("j", "down", "Scroll down", run=lambda d: d.focused.scroll_down(animate=False)),
        Action("k", "up", "Scroll up", run=lambda d: d.focused.scroll_up(animate=False)),
    )

    def __init__(self, screen: Screen[Any]) -> None:
        super().__init__()
        legend = (Content.styled(f"{g} {_WORDS.get(s, s)}", f"$state-{s}") for s, g in GLYPHS.items())
        self._lines = [Content(" ").join(legend)]
        for owner, group in groupby(offers(screen), lambda offer: offer.owner):
            heading = (
                "Everywhere" if owner is screen.app else "This screen" if owner is screen else "This pane"
            )
            self._lines += [Content(), Content.styled(heading, "bold"), *map(_line, group)]

    def compose(self) -> ComposeResult:
        with VerticalScroll(classes="frame") as frame:
            frame.border_title = "Keys"
            yield Static(Content("\n").join(self._lines))


def _line(offer: Offer) -> Content:
    keys = (f"{' '.join(offer.action.shown_keys[:2]):>10}  ", "bold $primary")
    help = offer.action.help.replace("`", "")
    if obstacle := offer.obstacle:
        return Content.assemble(keys, (f"{help}\n{'':12}Not now: {one_line(obstacle)}", "$muted"))
    return Content.assemble(keys, help)
