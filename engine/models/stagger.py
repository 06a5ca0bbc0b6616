"""Conversations that open together with the same prefix go one first, so that the cache is written once."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from engine.core.halt import Halt
from engine.models.catalogue import Model
from engine.models.messages import Assistant, Request, User

LONGEST_WAIT = 8  # seconds; past this, the delay costs more than a second cache write


class Stagger:
    def __init__(self) -> None:
        self._first: dict[tuple[str, str, str], asyncio.Future[None]] = {}

    @asynccontextmanager
    async def admit(self, model: Model, request: Request, halt: Halt) -> AsyncIterator[Callable[[], None]]:
        """Gives a function to call when the reply begins: a vendor's cache entry can be read from then on."""
        opening = request.messages[0] if request.messages else None
        begun = any(isinstance(message, Assistant) for message in request.messages)
        if begun or not (isinstance(opening, User) and opening.shared):
            yield lambda: None
            return
        prefix = (model.key, request.system, opening.text[: opening.shared])
        if first := self._first.get(prefix):
            await halt.wait(first, timeout=LONGEST_WAIT)
            yield lambda: None
            return
        first = self._first[prefix] = asyncio.get_running_loop().create_future()

        def release() -> None:
            if not first.done():
                first.set_result(None)
                del self._first[prefix]

        try:
            yield release
        finally:
            release()
