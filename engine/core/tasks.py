"""Running work side by side, and in the background."""

import asyncio
import contextvars
from collections.abc import Awaitable, Coroutine, Iterable
from typing import Any, TypeVar

T = TypeVar("T")


def detached(work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
    """A task that does not inherit the deadlines of whatever started it."""
    return asyncio.create_task(work, context=contextvars.Context())


async def side_by_side(jobs: Iterable[Awaitable[T]]) -> list[T]:
    """Like gather, but an error is raised only once every job has ended, so no paid call is cut short."""
    results: list[T] = []
    for result in await asyncio.gather(*jobs, return_exceptions=True):
        if isinstance(result, BaseException):
            raise result
        results.append(result)
    return results
