"""Exit statuses, and which one a refusal gets."""

from collections.abc import Iterator
from contextlib import contextmanager

from engine.core.errors import Refused

DONE, FAILED, MISUSED, PAUSED, INTERRUPTED = 0, 1, 2, 3, 130


class Misuse(Refused):
    """Something that the command was given cannot be used. Any other refusal exits with FAILED."""


@contextmanager
def as_misuse() -> Iterator[None]:
    try:
        yield
    except Refused as refusal:
        raise Misuse(str(refusal)) from None
