"""Keys are taken strictly in order, so that typing ahead of the screen does what typing slowly would."""

import asyncio
import inspect
import time
from contextlib import suppress
from typing import TYPE_CHECKING

from textual import events
from textual.widget import AwaitMount
from textual.worker import Worker, WorkerError

from crewlet_tui.console.actions import Offer, chain, offers, offers_of

if TYPE_CHECKING:
    from crewlet_tui.console.app import Console

TYPING_SECONDS = 0.6


def _spelling(event: events.Key) -> str:
    return event.character if event.character and event.is_printable and event.key != "space" else event.key


class Keyboard:
    def __init__(self, app: "Console") -> None:
        self._app = app
        self.prefix = ""  # the first key of a pair, once it has been pressed
        self._opening: Worker[None] | None = None
        self._typed_at = -TYPING_SECONDS

    def spare(self, seconds: float) -> float:
        """How long a repaint of the crew's work waits: longer while the operator writes."""
        return max(seconds, TYPING_SECONDS) if time.monotonic() < self._typed_at + TYPING_SECONDS else seconds

    def after(self, opening: Worker[None]) -> None:
        """The next key waits for this worker, which is opening a screen."""
        self._opening = opening

    async def settle(self) -> bool:
        """Wait for the screen that the last key asked for. False if the app is closing."""
        await asyncio.sleep(0)  # an action that has just been started gets as far as opening its dialog
        with suppress(WorkerError):
            if opening := self._opening:
                self._opening = None
                await opening.wait()
        if self._app.is_running and not self._app.screen.is_mounted:
            await AwaitMount(self._app.screen, [self._app.screen])
        return self._app.is_running

    @property
    def typing(self) -> bool:
        """A text box gets each key first, and in turn."""
        focused = self._app.focused
        return focused is not None and focused.check_consume_key("a", "a")

    def press(self, event: events.Key) -> bool:
        """True if the key was used up."""
        screen, key = self._app.screen, _spelling(event)
        if self.prefix:
            pair = f"{self.prefix} {key}"
            self.set_prefix("")
            if offer := next((offer for offer in offers(screen) if pair in offer.action.keys), None):
                self.perform(offer)
            return True
        if screen.focused and screen.focused.check_consume_key(event.key, event.character):
            self._typed_at = time.monotonic()
            return False
        for node in chain(screen):
            for offer in offers_of(node):
                if key in offer.action.keys:
                    self.perform(offer)
                    return True
            if event.key in node._bindings.key_to_bindings:
                break
        return False

    def perform(self, offer: Offer) -> None:
        if obstacle := offer.obstacle:
            self._app.notify(obstacle, severity="warning")
        elif inspect.iscoroutine(work := offer.run()):
            self._app.attempt(work)
        self._app.screen.refresh_bindings()

    def set_prefix(self, key: str) -> None:
        self.prefix = key
        self._app.screen.refresh_bindings()
