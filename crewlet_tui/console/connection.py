"""The engine's life inside the console: opened after the first frame, closed after the last."""

import asyncio
import contextvars
import gc
from contextlib import AsyncExitStack
from typing import TYPE_CHECKING

from engine.core.errors import Refused
from engine.core.events import Event
from engine.core.imports import load
from store.errors import StoreError

if TYPE_CHECKING:
    from crewlet_tui.console.app import Console


class Connection:
    """One task enters the engine and leaves it, and the app's own tasks cannot cut that short."""

    def __init__(self, app: "Console") -> None:
        self._app = app
        self._task: asyncio.Task[None] | None = None
        self._leave = asyncio.Event()
        self.failure: Exception | None = None
        self.interrupted: list[str] = []  # the runs that closing paused

    def open(self) -> None:
        if not self._leave.is_set():
            self._task = asyncio.create_task(self._hold())

    async def close(self) -> None:
        self._leave.set()
        if self._task:
            await asyncio.shield(self._task)

    async def _hold(self) -> None:
        app, context = self._app, contextvars.copy_context()
        try:
            await load("crewlet_tui.console.later")
            gc.enable()
            async with AsyncExitStack() as stack:
                crew = await stack.enter_async_context(app.launch.crew())
                await app.scene.load(crew)
                # Events come from the engine's tasks, which know nothing of the app that widgets look up.
                stack.callback(crew.bus.subscribe(lambda event: context.copy().run(self._pass_on, event)))
                if not self._leave.is_set():
                    app.attempt(app.begin(crew))
                await self._leave.wait()
                self.interrupted = [run.id for run in crew.runs.active]
        except (Refused, StoreError) as error:
            self.failure = error
            app.exit(return_code=2 if isinstance(error, Refused) else 1)
        except Exception as error:
            self.failure = error
            app.exit(return_code=1)
            raise

    def _pass_on(self, event: Event) -> None:
        if self._app.is_running:
            self._app.feed(event)
