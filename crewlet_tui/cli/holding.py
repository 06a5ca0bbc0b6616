"""Holding the engine with no screen, or reaching the process that holds it."""

import asyncio
import sys
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from typing import TYPE_CHECKING

from crewlet_tui.cli import signals
from crewlet_tui.cli.asking import asking
from crewlet_tui.cli.output import Output
from crewlet_tui.cli.place import Place
from crewlet_tui.cli.progress import Progress
from crewlet_tui.cli.stream import Stream
from crewlet_tui.handover import Desk, NoEngine, hand_over
from engine.core import lock
from engine.core.errors import Misuse
from store.records import Json

if TYPE_CHECKING:
    from engine.crew import Crew

# An engine holds its lock for a moment before it listens, and for a moment after.
_CHANGEOVER_SECONDS = 20


@asynccontextmanager
async def headless(
    place: Place, out: Output, approve: frozenset[str], *, patient: bool = False
) -> AsyncIterator["Crew"]:
    """The engine, with its events printed. With no terminal, only a `patient` one waits for answers."""
    from engine.models.access import missing_keys

    launch = await place.launch(approve)
    if missing := missing_keys(launch.org):
        raise Misuse(f"{missing} `crewlet-tui --demo` needs none.")
    terminal = sys.stdin.isatty()
    async with AsyncExitStack() as stack:
        crew = await stack.enter_async_context(launch.crew(attended=terminal or patient, handover=False))
        stack.callback(signals.ignore)  # closing is what ends the child processes
        out.clean = crew.secrets.clean
        crew.bus.subscribe(Stream(out) if out.json else Progress(out))
        if terminal:
            await stack.enter_async_context(asking(crew, out))
        desk = await stack.enter_async_context(Desk(crew))
        yield crew
        await desk.finish()


async def reach(place: Place, command: Json, alone: Callable[[], Awaitable[Json]]) -> Json:
    """Hand the command to the running engine or, if there is none, do it `alone`."""
    deadline = time.monotonic() + _CHANGEOVER_SECONDS
    while True:
        late = time.monotonic() > deadline
        try:
            if lock.is_held(place.state):
                return await hand_over(place.state, command)
            return await alone()
        except (NoEngine, lock.EngineBusy):
            if late:
                raise lock.EngineBusy(
                    f"Another crewlet-tui holds the engine of {place.state}, but does not answer."
                ) from None
        await asyncio.sleep(0.1)
