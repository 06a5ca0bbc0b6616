"""Small dialogs."""

from collections.abc import Callable
from typing import ClassVar, TypeVar

from textual.app import ComposeResult
from textual.containers import Vertical
from textual.content import Content
from textual.screen import ModalScreen
from textual.widgets import Static

from crewlet_tui.console.actions import Action
from crewlet_tui.console.widgets.footer import Footer
from crewlet_tui.console.wired import console_of
from crewlet_tui.literal import literal
from crewlet_tui.wording import one_line
from engine.core.errors import Refused

T = TypeVar("T")


class Dialog(ModalScreen[T]):
    """Its keys show in the footer, as any screen's do."""

    DEFAULT_CSS = """
    Dialog { align: center middle; background: $background 55%; }
    Dialog > .frame {
        width: 76; max-width: 100%; height: auto; max-height: 100%; padding: 1 2; background: $surface;
        border: round $primary; border-title-style: bold; border-subtitle-color: $muted;
        scrollbar-size-vertical: 1; margin-top: 1;
    }
    Dialog .problem { color: $state-error; }
    """

    def on_mount(self) -> None:
        self.mount(Footer())

    def frame(self, title: str) -> Vertical:
        frame = Vertical(classes="frame")
        frame.border_title = Content(one_line(title))
        return frame

    def close(self, result: T) -> None:
        if self.is_active:
            self.dismiss(result)


class Confirm(Dialog[bool]):
    ACTIONS: ClassVar[tuple[Action, ...]] = (
        Action("y", "yes", "Do it", run=lambda dialog: dialog.close(True)),
        Action("n,escape", "no", "Leave it", run=lambda dialog: dialog.close(False)),
    )

    def __init__(self, question: str) -> None:
        super().__init__()
        self._question = question

    def compose(self) -> ComposeResult:
        with self.frame("Are you sure?"):
            yield Static(Content(literal(self._question)))
            yield Static(Content.from_markup("\n[b $primary]y[/] yes   [b $primary]n[/] no"))


class AskText(Dialog[str | None]):
    """With `draft`, what is written stays the draft of that kind until `Drafts.sending` takes it."""

    DEFAULT_CSS = "AskText .detail { margin-bottom: 1; max-height: 8; color: $muted; }"
    ACTIONS: ClassVar[tuple[Action, ...]] = (
        Action("enter", "accept", "Accept the text"),
        Action("escape", "keep draft", "Close, and keep the draft", hidden=lambda dialog: not dialog.draft),
        Action("escape", "cancel", "Leave without it", run=lambda dialog: dialog.close(None)),
    )

    def __init__(
        self,
        title: str,
        text: str = "",
        *,
        placeholder: str = "",
        detail: str = "",
        check: Callable[[str], object] = str,  # if it raises Refused, the dialog shows why and stays open
        draft: str = "",
        selected: bool = False,  # so that a figure is typed over
    ) -> None:
        from crewlet_tui.console.widgets.textbox import TextBox  # not needed for the first frame

        super().__init__()
        app = console_of(self)
        self._heading, self._detail, self._check, self._selected = title, detail, check, selected
        self.draft, self._drafts = draft, app.main.drafts.texts
        self._box = TextBox(self._drafts.get(draft, text), one_line(placeholder))
        self._box.names = list(app.org.seats) if draft else ()
        self._problem = Static(classes="problem")
        self._problem.display = False

    def compose(self) -> ComposeResult:
        with self.frame(self._heading):
            if self._detail:
                yield Static(Content(literal(self._detail)), classes="detail")
            yield self._box
            yield self._box.menu
            yield self._problem

    def on_mount(self) -> None:
        self.set_focus(self._box)
        if self._selected:
            self._box.select_all()

    def close(self, result: str | None) -> None:
        if self.draft:
            self._drafts[self.draft] = self._box.text
        super().close(result)

    def action_keep_draft(self) -> None:
        self.close(None)

    def action_accept(self) -> None:
        try:
            self._check(self._box.text)
        except Refused as refusal:
            self._problem.update(Content(literal(str(refusal))))
            self._problem.display = True
        else:
            self.close(self._box.text)
