"""The base of a screen that reads the store, and reads it again when the record changes."""

import asyncio
from typing import ClassVar

from textual.content import Content

from crewlet_tui.console.history.rows import Rows
from crewlet_tui.console.page import Page
from crewlet_tui.literal import literal
from engine.core.errors import Refused
from store.errors import StoreError
from store.records import Approval, Artifact, Charge, Check, Run, Stage, Turn


def run_of(record: Run | Stage | Turn | Artifact | Check | Approval | Charge) -> str:
    return record.id if isinstance(record, Run) else record.run_id


class LivePage(Page):
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (130, "-wide")]  # noqa: RUF012
    REST_SECONDS: ClassVar[float] = 0.3  # after each read, so that a busy crew cannot keep it reading
    _stale = _reading = False
    _hurry: asyncio.Event | None = None

    async def load(self) -> None:
        raise NotImplementedError

    def on_screen_resume(self) -> None:
        self.reload(at_once=True)

    def reload(self, *, at_once: bool = False) -> None:
        self._stale = True
        if at_once and self._hurry:
            self._hurry.set()
        if not self._reading:
            self._reading = True
            self.run_worker(self._read)  # type: ignore[arg-type]

    async def _read(self) -> None:
        while self._stale and self.is_current:
            self._stale, self._hurry = False, asyncio.Event()
            try:
                await self.load()
            except (Refused, StoreError) as error:
                self.fail(literal(str(error)))
            self.refresh_bindings()
            rest = asyncio.get_running_loop().call_later(self.REST_SECONDS, self._hurry.set)
            await self._hurry.wait()
            rest.cancel()
        self._reading = False

    def fail(self, cause: str) -> None:
        again = ("\nOpen this screen again to retry.", "$muted")
        for pane in self.query(Rows):
            pane.say(Content.assemble(("✗ This could not be read. ", "bold $state-error"), cause, again))
