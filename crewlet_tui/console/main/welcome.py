"""What stands in for the turn pane while no model has a key."""

from textual.content import Content
from textual.widgets import Static

from crewlet_tui.console.wired import console_of
from crewlet_tui.wording import one_line
from engine.models.access import needed_variables


class Welcome(Static, can_focus=True):
    DEFAULT_CSS = "Welcome { height: 1fr; padding: 0 1; content-align: center middle; }"

    def __init__(self) -> None:
        super().__init__(classes="pane")
        self.border_title = "2 Welcome"

    def render(self) -> Content:
        entries = console_of(self).org.file.providers.llm.values()
        names = list(dict.fromkeys(name for entry in entries for name in needed_variables(entry)))
        return Content.assemble(
            ("See it work first\n", "bold"),
            "Press ",
            (" D ", "bold reverse $primary"),
            " for the demo: a scripted\ncrew on a scratch project. It is free.\n\n",
            ("Put this crew to work\n", "bold"),
            f"No model has a key. Set {'one of these' if len(names) > 1 else 'this'},\nthen start again:\n",
            *((f"  export {one_line(name)}=…\n", "$state-working") for name in names[:4]),
            ("\nOr use a local model\n", "bold"),
            ("  crewlet-tui init --ollama", "$state-working"),
        )
