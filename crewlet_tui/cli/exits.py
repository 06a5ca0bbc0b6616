"""Exit statuses, and which one a refusal gets."""

from collections.abc import Iterator
from contextlib import contextmanager

from engine.core.errors import Broken, Misuse, Refused

DONE, FAILED, MISUSED, PAUSED, INTERRUPTED = 0, 1, 2, 3, 130


@contextmanager
def as_misuse() -> Iterator[None]:
    try:
        yield
    except Broken:
        raise
    except Refused as refusal:
        raise Misuse(str(refusal)) from None
