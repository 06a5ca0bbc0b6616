"""Taking a text or a choice from the operator. A text that is left or refused is kept as a draft."""

from collections.abc import Awaitable, Callable, Mapping
from typing import TYPE_CHECKING, ClassVar

from textual.app import ComposeResult
from textual.content import Content
from textual.widgets import Static

from crewlet_tui.console.actions import Action
from crewlet_tui.console.dialogs import Dialog
from crewlet_tui.console.history.rows import Picker
from crewlet_tui.console.look import one_line
from crewlet_tui.console.textbox import TextBox
from crewlet_tui.console.wired import console_of
from engine.org.chart import Seat

if TYPE_CHECKING:
    from crewlet_tui.console.app import Console

Save = Callable[[str], Awaitable[object]]


class _Write(Dialog[bool]):
    ACTIONS: ClassVar[tuple[Action, ...]] = (
        Action("enter", "accept", "Accept the text", run=lambda dialog: dialog.close(True)),
        Action("escape", "keep draft", "Close, and keep the draft", run=lambda dialog: dialog.close(False)),
    )

    def __init__(self, kind: str, title: str, hint: str) -> None:
        super().__init__()
        app = console_of(self)
        self._kind, self._heading, self._hint = kind, title, hint
        self._drafts = app.main.drafts.texts
        self._box = TextBox(self._drafts.get(kind, ""))
        self._box.names = list(app.org.seats)

    def compose(self) -> ComposeResult:
        with self.frame(self._heading):
            yield Static(Content.styled(f"{one_line(self._hint)}\n", "$muted"))
            yield self._box
            yield self._box.menu

    def on_mount(self) -> None:
        self.set_focus(self._box)

    def close(self, result: bool) -> None:
        self._drafts[self._kind] = self._box.text
        super().close(result and bool(self._box.text.strip()))


async def draft(app: "Console", kind: str, title: str, hint: str) -> str:
    """Empty if it was not accepted. Either way the text stays the draft of `kind` until it has been sent."""
    return app.main.drafts.texts[kind] if await app.push_screen_wait(_Write(kind, title, hint)) else ""


async def write(app: "Console", kind: str, key: str, title: str, hint: str, save: Save) -> bool:
    """True once it is saved. `key` is the one that brings the draft back."""
    if text := await draft(app, kind, title, hint):
        with app.main.drafts.sending(kind, text, key):
            await save(text)
    return bool(text)


async def edit(app: "Console", kind: str, key: str, original: str, save: Save) -> None:
    """Like `write`, in $EDITOR. Saving an empty file gives up the draft."""
    drafts = app.main.drafts
    text = await app.edit(drafts.texts.get(kind, original))
    if text is None:
        app.notify("Nothing was saved: the editor ended with an error.", severity="warning")
    elif text.strip() in ("", original.strip()):
        drafts.texts.pop(kind, None)
        app.notify("No change.", timeout=2)
    else:
        with drafts.sending(kind, text, key):
            await save(text)


async def message(app: "Console", handle: str, key: str, thread: str = "") -> bool:
    seat = app.org.seat(handle)
    return await write(
        app,
        f"message {handle} {thread}",
        key,
        f"Message {seat.name}" + f" in {thread}" * bool(thread),
        "It wakes the seat, which replies in this thread.",
        lambda text: app.crew.send(handle, text, thread=thread),
    )


class _Choose(Dialog[str | None]):
    DEFAULT_CSS = """
    _Choose > .frame { padding: 0 1; }
    _Choose Picker { height: auto; max-height: 16; background: $surface; scrollbar-size-vertical: 1; }
    """
    ACTIONS: ClassVar[tuple[Action, ...]] = (
        Action("enter", "choose", "Take this one"),
        Action("escape", "cancel", "Leave it as it is", run=lambda dialog: dialog.close(None)),
    )

    def __init__(self, title: str, choices: Mapping[str, Content], at: str) -> None:
        super().__init__()
        self._heading, self._choices, self._at = title, list(choices), at
        self._picker: Picker[str] = Picker("", lambda choice, _: choices[choice], str)
        self._picker.remove_class("pane")

    def compose(self) -> ComposeResult:
        with self.frame(self._heading):
            yield self._picker

    def on_mount(self) -> None:
        self._picker.show(self._choices, self._at)
        self.set_focus(self._picker)

    def action_choose(self) -> None:
        self.close(self._picker.current)


async def choose(app: "Console", title: str, choices: Mapping[str, Content], at: str = "") -> str | None:
    return await app.push_screen_wait(_Choose(title, choices, at))


def seat_choices(seats: list[Seat]) -> dict[str, Content]:
    def line(seat: Seat) -> Content:
        name = Content(one_line(f"{seat.name} @{seat.handle}")).truncate(30, ellipsis=True, pad=True)
        return name + Content.styled(
            f" {'a person' if seat.kind == 'human' else one_line(seat.role.goal)}", "$muted"
        )

    return {seat.handle: line(seat) for seat in seats}
