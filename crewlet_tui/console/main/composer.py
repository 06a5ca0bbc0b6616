"""The box under the turn in which the operator steers a turn or messages a seat."""

import re
from typing import ClassVar

from textual.app import ComposeResult
from textual.containers import Vertical
from textual.content import Content

from crewlet_tui.console.actions import Action
from crewlet_tui.console.widgets.textbox import TextBox
from crewlet_tui.console.wired import console_of
from crewlet_tui.wording import one_line
from store.records import Turn

_ADDRESS = re.compile(r"\s*@(\S+?)[,:]?\s+(.*)", re.DOTALL)


class Composer(Vertical):
    DEFAULT_CSS = "Composer { height: auto; padding: 0 1; display: none; }"
    ACTIONS: ClassVar[tuple[Action, ...]] = (
        Action("enter", "send", "Send it"),
        Action("escape", "keep draft", "Close the box, and keep the draft"),
    )

    def __init__(self) -> None:
        super().__init__(classes="pane")
        self._box = TextBox()
        self._turn: Turn | None = None  # the one to steer, fixed when the box opens
        self._seat = ""

    def compose(self) -> ComposeResult:
        yield self._box
        yield self._box.menu

    @property
    def _kind(self) -> str:
        return "steer" if self._turn else "message"

    def open(self, seat: str, turn: Turn | None = None) -> None:
        app = console_of(self)
        if self.display:
            self._keep()
        self._seat, self._turn, self.display = seat, turn, True
        self._box.write(app.main.drafts.texts.get(self._kind, ""))
        hint = "It reads this at its next round." if turn else "Start with @handle for another seat."
        self._box.placeholder = Content(hint)
        self._retitle()
        self.screen.set_focus(self._box)
        app.attempt(app.main.drafts.equip(self._box, self._kind))

    def on_text_area_changed(self) -> None:
        self._retitle()

    def action_keep_draft(self) -> None:
        console_of(self).main.focus_back()
        self.close()

    def close(self) -> None:
        self._keep()
        self.display = False
        console_of(self).main.view.catch_up()

    def action_send(self) -> None:
        if text := self._box.text.strip():
            sending = self._steer(self._turn, text) if self._turn else self._message(*self._addressed(), text)
            self.action_keep_draft()
            console_of(self).attempt(sending)

    async def _steer(self, turn: Turn, text: str) -> None:
        app = console_of(self)
        with app.main.drafts.sending("steer", text, "s"):
            if turn.id in app.scene.turns:
                await app.crew.steer_turn(turn.id, text)
            else:  # it ended while the note was being written
                await app.crew.steer(turn.seat, text)

    async def _message(self, seat: str, body: str, text: str) -> None:
        app = console_of(self)
        with app.main.drafts.sending("message", text, "m"):
            await app.crew.send(seat, body)
        app.main.view.pick_seat(seat, in_runs=False)
        await app.main.read_office()

    def _keep(self) -> None:
        console_of(self).main.drafts.texts[self._kind] = self._box.draft

    def _addressed(self) -> tuple[str, str]:
        match = None if self._turn else _ADDRESS.match(self._box.text)
        if match and match[1].casefold() in console_of(self).org.seats:
            return match[1].casefold(), match[2]
        return self._seat, self._box.text.strip()

    def _retitle(self) -> None:
        handle = self._addressed()[0]
        seat = console_of(self).org.seats.get(handle)
        title = f"{self._kind.capitalize()} {seat.name if seat else handle}"
        title = one_line(f"{title} · {self._turn.title}" if self._turn else title)
        if self._border_title is None or title != self._border_title.plain:
            self.border_title = Content(title)
