"""Each action is declared once. Keys, the footer, the palette, help and the manual derive from that.

    class RunsPage(Page):
        ACTIONS = (Action("r", "resume", "Go on with this run", unavailable=lambda page: page.why_not()),)

        async def action_resume(self) -> None: ...

Any screen or widget may have ACTIONS, and inherits those of its bases. The focused widget's come first,
then its parents', the screen's and the app's. An async action runs through `app.attempt`, so it may wait
for a dialog and may raise Refused. Call `refresh_bindings()` when what is available has changed.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

from textual.dom import DOMNode
from textual.screen import Screen

_SHOWN = {"escape": "Esc", "up": "↑", "down": "↓", "left": "←", "right": "→", "pageup": "PgUp"}
_SHOWN |= {"pagedown": "PgDn", "enter": "Enter", "tab": "Tab", "space": "Space", "home": "Home", "end": "End"}


@dataclass(frozen=True)
class Action:
    key: str  # as typed: "b", "?", "enter", "ctrl+j"; "j,down" for either; "g r" for one after the other
    name: str  # a word or two for the footer; without `run`, the owner's `action_NAME` is called
    help: str
    unavailable: Callable[[Any], str] | None = None  # given the owner: why not now, or ""
    run: Callable[[Any], object] | None = None  # given the owner
    footer: bool = True
    hidden: Callable[[Any], bool] | None = None  # given the owner: true while the key means nothing there

    @property
    def keys(self) -> list[str]:
        return self.key.split(",")

    @property
    def shown_keys(self) -> list[str]:
        return [_SHOWN.get(key, key) for key in self.keys]

    @property
    def label(self) -> str:
        return self.name.replace("_", " ")


@dataclass(frozen=True)
class Offer:
    """An action, and the screen or widget that offers it."""

    action: Action
    owner: DOMNode

    @property
    def obstacle(self) -> str:
        return self.action.unavailable(self.owner) if self.action.unavailable else ""

    def run(self) -> object:
        if self.action.run:
            return self.action.run(self.owner)
        return getattr(self.owner, f"action_{self.action.name.replace(' ', '_')}")()


@cache
def declared(kind: type) -> tuple[Action, ...]:
    return tuple(action for base in kind.__mro__ for action in vars(base).get("ACTIONS", ()))


def chain(screen: Screen[Any]) -> Iterator[DOMNode]:
    """Who is asked about a key, in order. Nothing behind a dialog is."""
    for node in (screen.focused or screen).ancestors_with_self:
        yield node
        if node.is_modal:
            return


def offers_of(node: DOMNode) -> list[Offer]:
    return [Offer(a, node) for a in declared(node.__class__) if not (a.hidden and a.hidden(node))]


def offers(screen: Screen[Any]) -> list[Offer]:
    """What the keys do now. An action whose key is taken nearer the focus is left out."""
    found: dict[str, Offer] = {}
    for node in chain(screen):
        for offer in offers_of(node):
            found.setdefault(offer.action.keys[0], offer)
    return list(found.values())
