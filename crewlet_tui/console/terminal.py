"""The terminal around the console: its title, its bell, its signals, and lending it to an editor."""

import asyncio
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

from crewlet_tui.literal import literal
from crewlet_tui.wording import GLYPHS, one_line, standing
from engine.core.events import Event
from store.records import Approval, Run

if TYPE_CHECKING:
    from crewlet_tui.console.app import Console

_SAVE_TITLE, _RESTORE_TITLE = "\x1b[22;0t", "\x1b[23;0t"


class Terminal:
    def __init__(self, app: "Console") -> None:
        self._app = app
        self._lent = False
        self._running: set[str] = set()
        self.title = ""

    async def run(self) -> str | None:
        """Run the app, and leave a last word on the shell's screen."""
        app, loop = self._app, asyncio.get_running_loop()
        loop.add_signal_handler(signal.SIGTERM, self._stop, signal.SIGTERM)
        loop.add_signal_handler(signal.SIGHUP, self._hang_up)
        loop.add_signal_handler(signal.SIGINT, lambda: None if self._lent else self._stop(signal.SIGINT))
        print(_SAVE_TITLE * sys.stderr.isatty(), end="", file=sys.stderr, flush=True)
        try:
            result = await app.run_async()
        finally:
            await app.connection.close()
            print(_RESTORE_TITLE * sys.stderr.isatty(), end="", file=sys.stderr, flush=True)
        if app.connection.failure:
            print(literal(str(app.connection.failure)), file=sys.stderr)
        for run_id in () if app.launch.demo else app.connection.interrupted:
            print(f"Run {run_id} is paused. Open the console again to go on with it.", file=sys.stderr)
        return result

    def feed(self, event: Event) -> None:
        if isinstance(event, Approval) and event.status == "open":
            self._call(f"@{event.seat} needs you ({event.kind})" if event.seat else "A run needs you")
        elif isinstance(event, Run) and event.status == "running":
            self._running.add(event.id)
        elif isinstance(event, Run) and event.id in self._running:
            self._running.remove(event.id)
            self._call(f"Run {event.id} is {standing(event)}")

    def retitle(self) -> None:
        app = self._app
        waiting, busy = len(app.scene.needs), app.scene.busy_seats
        sign = f"{GLYPHS['needs']} {waiting} " if waiting else f"{GLYPHS['working']} " if busy else ""
        title = f"{sign}{one_line(app.org.name, 60)}{' (demo)' * app.launch.demo} · crewlet-tui"
        if title != self.title:
            self.title = title
            self._write(f"\x1b]2;{title}\x07")

    @contextmanager
    def lent(self) -> Iterator[None]:
        """Nothing is drawn meanwhile."""
        with ExitStack() as stack:
            stack.enter_context(self._app.batch_update())
            stack.enter_context(self._app.suspend())
            self._lent = True
            try:
                yield
            finally:
                self._lent, self.title = False, ""
                stack.close()  # `suspend` takes the terminal back only if it sees no error

    def _call(self, text: str) -> None:
        """Only when the operator is looking elsewhere. OSC 9 is a desktop notification."""
        if not self._app.app_focus and not self._lent:
            self._app.bell()
            self._write(f"\x1b]9;crewlet-tui: {one_line(text)}\x07")

    def _write(self, sequence: str) -> None:
        if self._app._driver and not self._lent:
            self._app._driver.write(sequence)

    def _stop(self, number: int) -> None:
        self._app.exit(return_code=128 + number)

    def _hang_up(self) -> None:
        """The terminal has gone, so the last word has nowhere to go."""
        with open(os.devnull, "w") as nowhere:
            os.dup2(nowhere.fileno(), 1)
            os.dup2(nowhere.fileno(), 2)
        self._stop(signal.SIGHUP)
