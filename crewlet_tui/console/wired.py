"""The way from any screen or widget to the console that it is in."""

from typing import TYPE_CHECKING, cast

from textual.dom import DOMNode

if TYPE_CHECKING:
    from crewlet_tui.console.app import Console


def console_of(node: DOMNode) -> "Console":
    return cast("Console", node.app)
