"""The box in which the operator writes: several lines, history, `@` completion and $EDITOR."""

import re
from collections.abc import Sequence
from heapq import nsmallest
from typing import ClassVar

from textual import events
from textual.content import Content
from textual.widgets import Static, TextArea

from crewlet_tui.console.actions import Action
from crewlet_tui.console.wired import console_of
from crewlet_tui.literal import literal
from crewlet_tui.wording import one_line

_MENTION = re.compile(r"(?:^|\s)@(\S*)$")
_MOST_OFFERED = 5


def completions(typed: str, names: Sequence[str]) -> list[str]:
    """Names that start with what was typed, then those whose last part does, then any that hold it."""
    typed = typed.casefold()

    def rank(name: str) -> tuple[bool, bool]:
        name = name.casefold()
        return not name.startswith(typed), not name.rpartition("/")[2].startswith(typed)

    return nsmallest(_MOST_OFFERED, (name for name in names if typed in name.casefold()), key=rank)


class TextBox(TextArea):
    """Enter and Esc are for its parent's actions. Put `menu` in the layout to show the completions."""

    DEFAULT_CSS = """
    TextBox, TextBox:focus {
        height: auto; max-height: 8; border: none; padding: 0; background: transparent;
        scrollbar-size-vertical: 1;
    }
    TextBox .text-area--placeholder { color: $muted; }
    """
    ACTIONS: ClassVar[tuple[Action, ...]] = (
        Action(
            "tab", "complete", "Take the seat or file offered after `@`", hidden=lambda box: not box.offered
        ),
        Action("ctrl+j,shift+enter", "new line", "Add a line", run=lambda box: box.insert("\n")),
        Action("ctrl+o", "editor", "Write it in $EDITOR"),
        Action("up", "up", "On the first line: what you sent before", run=lambda b: b.step(-1), footer=False),
        Action("down", "down", "On the last line: back to the draft", run=lambda b: b.step(1), footer=False),
    )

    def __init__(self, text: str = "", placeholder: str = "") -> None:
        super().__init__(literal(text), placeholder=Content(placeholder), highlight_cursor_line=False)
        self.cursor_blink = False
        self.menu = Static(classes="menu")
        self.menu.display = False
        self.names: Sequence[str] = ()
        self.earlier: Sequence[str] = ()  # newest first
        self.offered: list[str] = []
        self._choice = 0
        self._recalled = -1
        self._draft = ""

    def on_mount(self) -> None:
        self.move_cursor(self.document.end)

    @property
    def draft(self) -> str:
        """What the operator was writing, even while an earlier text is on view."""
        return self._draft if self._recalled >= 0 and self._draft and self._untouched else self.text

    @property
    def _untouched(self) -> bool:
        return self.text in map(literal, self.earlier)

    def write(self, text: str) -> None:
        self._recalled = -1
        self._show(text)

    async def _on_key(self, event: events.Key) -> None:
        if event.key == "tab":
            self.offer()  # it may have been typed ahead of the menu
        if console_of(self).keyboard.press(event):
            event.stop()
            event.prevent_default()

    async def _on_paste(self, event: events.Paste) -> None:
        event.text = literal(event.text.replace("\r\n", "\n").replace("\r", "\n"))  # terminals paste CR
        event.stop()

    def on_text_area_selection_changed(self) -> None:
        self.offer()

    def offer(self) -> None:
        typed = self._typed()
        offered = [] if typed is None or typed in self.names else completions(typed, self.names)
        if offered != self.offered:
            self.offered, self._choice = offered, 0
            self._draw_menu()
            self.refresh_bindings()

    def action_complete(self) -> None:
        row, column = self.cursor_location
        start = column - len(self._typed() or "")
        self.replace(f"{one_line(self.offered[self._choice])} ", (row, start), (row, column))

    async def action_editor(self) -> None:
        if (text := await console_of(self).edit(self.text)) is not None:
            self.write(text.rstrip("\n"))

    def step(self, by: int) -> None:
        """Through the completions if there are any, else through the lines, and past them through history."""
        at_edge = self.navigator.is_first_wrapped_line if by < 0 else self.navigator.is_last_wrapped_line
        if self.offered:
            self._choice = (self._choice + by) % len(self.offered)
            self._draw_menu()
        elif not at_edge(self.cursor_location):
            (self.action_cursor_up if by < 0 else self.action_cursor_down)()
        elif -1 <= self._recalled - by < len(self.earlier):
            self._draft = self.text if self._recalled < 0 or not self._untouched else self._draft
            self._recalled -= by
            self._show(self._draft if self._recalled < 0 else self.earlier[self._recalled])

    def _show(self, text: str) -> None:
        self.text = literal(text)
        self.move_cursor(self.document.end)

    def _typed(self) -> str | None:
        row, column = self.cursor_location
        match = _MENTION.search(self.document[row][max(0, column - 200) : column])
        return match[1] if match else None

    def _draw_menu(self) -> None:
        self.menu.display = bool(self.offered)
        lines = (
            Content.styled(
                f"{'▸' if chosen else ' '} @{one_line(name)}", "bold $primary" if chosen else "$muted"
            )
            for at, name in enumerate(self.offered)
            for chosen in [at == self._choice]
        )
        self.menu.update(Content("\n").join(lines))
