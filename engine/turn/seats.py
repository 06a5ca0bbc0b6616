"""A seat executes one turn at a time. The rest queue in order."""

import asyncio
from collections import defaultdict, deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from engine.core.halt import Halt


class Seats:
    def __init__(self) -> None:
        self._queues: defaultdict[str, deque[asyncio.Future[None]]] = defaultdict(deque)
        self._new: set[asyncio.Future[None]] = set()

    @asynccontextmanager
    async def hold(self, handle: str, halt: Halt, *, rejoining: bool) -> AsyncIterator[None]:
        """The head of a queue has the seat. A turn that had parked rejoins ahead of the new ones."""
        queue = self._queues[handle]
        place: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        behind = [other for other in queue if rejoining and other in self._new and not other.done()]
        queue.insert(len(queue) - len(behind), place)
        if not rejoining:
            self._new.add(place)
        try:
            if queue[0] is place:
                place.set_result(None)
            await halt.wait(place)
            yield
        finally:
            queue.remove(place)
            self._new.discard(place)
            if queue and not queue[0].done():
                queue[0].set_result(None)
