"""Stopping work gently, and deadlines that count working time only."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from contextvars import ContextVar
from typing import Any

from engine.core.errors import Parked


class Halt:
    """A request to park, shared by all the work of one run or one seat.

    Work looks at it between steps and while it waits, so a model call or a tool in flight finishes.
    """

    def __init__(self) -> None:
        self.cause: Parked | None = None
        self._requested: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    def request(self, cause: Parked) -> None:
        if self.cause is None:
            self.cause = cause
            self._requested.set_result(None)

    def check(self) -> None:
        if self.cause is not None:
            raise self.cause

    async def wait(self, future: asyncio.Future[Any] | None = None, *, timeout: float | None = None) -> bool:
        """Wait, off the working clock, for `future` or `timeout`. True if the future is done."""
        self.check()
        with busy(-1):
            awaited = [self._requested] if future is None else [self._requested, future]
            await asyncio.wait(awaited, timeout=timeout, return_when=asyncio.FIRST_COMPLETED)
        self.check()
        return future is not None and future.done()


class Clock:
    """Working time: it stands still while everything under it is in `Halt.wait`."""

    def __init__(self, timeout: asyncio.Timeout, limit: float | None, worked: float) -> None:
        self._timeout = timeout
        self._limit = limit
        self._worked = worked
        self._since = 0.0
        self._busy = 0

    @property
    def worked(self) -> float:
        return self._worked + (asyncio.get_running_loop().time() - self._since if self._busy > 0 else 0)

    @property
    def expired(self) -> bool:
        return self._timeout.expired()

    def count(self, more_busy: int) -> None:
        self._worked, self._since = self.worked, asyncio.get_running_loop().time()
        self._busy += more_busy
        if self._limit is not None and not self.expired:
            self._timeout.reschedule(self._since + self._limit - self._worked if self._busy > 0 else None)


_clocks: ContextVar[tuple[Clock, ...]] = ContextVar("clocks", default=())


@asynccontextmanager
async def working(limit: float | None = None, *, worked: float = 0) -> AsyncIterator[Clock]:
    """Raise TimeoutError once the block has worked for `limit` seconds, `worked` of them earlier."""
    async with asyncio.timeout(None) as timeout:
        clock = Clock(timeout, limit, worked)
        token = _clocks.set((*_clocks.get(), clock))
        clock.count(1)
        try:
            yield clock
        finally:
            clock.count(-1)
            _clocks.reset(token)


@contextmanager
def busy(change: int) -> Iterator[None]:
    """Count one thing fewer (-1) or more (1) as working, on every clock that the block is under."""
    clocks = _clocks.get()
    for clock in clocks:
        clock.count(change)
    try:
        yield
    finally:
        for clock in clocks:
            clock.count(-change)
