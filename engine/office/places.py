"""The office's `max_concurrency` places. A turn gives its place up while it waits for somebody else."""

import asyncio
from collections.abc import Callable
from typing import Any

from engine.core.halt import Halt


class Places:
    def __init__(self, most: Callable[[], int], freed: Callable[[], None]) -> None:
        self._most = most
        self._freed = freed
        self._taken: set[Halt] = set()
        self._change: asyncio.Future[None] | None = None

    def free_for(self, halt: Halt | None = None) -> bool:
        return halt in self._taken or len(self._taken) < self._most()

    def take(self, halt: Halt) -> None:
        self._taken.add(halt)

    def leave(self, halt: Halt) -> None:
        self._taken.discard(halt)
        if change := self._change:
            self._change = None
            change.set_result(None)
        self._freed()

    def change(self) -> asyncio.Future[None]:
        self._change = self._change or asyncio.get_running_loop().create_future()
        return self._change


class PlacedHalt(Halt):
    """A back-off waits for no future and keeps its place, so a rate limit lets no more turns in."""

    def __init__(self, places: Places) -> None:
        super().__init__()
        self._places = places

    async def wait(self, future: asyncio.Future[Any] | None = None, *, timeout: float | None = None) -> bool:
        if future is None or future.done():
            return await super().wait(future, timeout=timeout)
        self._places.leave(self)
        if not await super().wait(future, timeout=timeout):
            return False
        while not self._places.free_for(self):
            await super().wait(self._places.change())
        self._places.take(self)
        return True
