"""A seat executes one turn at a time. The rest queue in order."""

import asyncio
from collections import defaultdict, deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from engine.core.halt import Halt


class Seats:
    def __init__(self) -> None:
        self._queues: defaultdict[str, deque[asyncio.Future[None]]] = defaultdict(deque)

    @asynccontextmanager
    async def hold(self, handle: str, halt: Halt, *, rejoining: bool) -> AsyncIterator[None]:
        """The head of a queue has the seat. A turn that had parked rejoins right behind it."""
        queue = self._queues[handle]
        place: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        queue.insert(1 if rejoining else len(queue), place)
        try:
            if queue[0] is place:
                place.set_result(None)
            await halt.wait(place)
            yield
        finally:
            queue.remove(place)
            if queue and not queue[0].done():
                queue[0].set_result(None)
