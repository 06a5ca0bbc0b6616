"""One process holds a state folder's engine, by a lock that dies with it."""

import fcntl
import os
import time
from pathlib import Path

from engine.core.errors import Refused
from store.database import private_folder

_FILE = "engine.lock"


class EngineBusy(Refused):
    pass


def acquire(state: Path) -> int:
    """Returns the descriptor that holds the lock. It may block for a moment."""
    private_folder(state)
    descriptor = os.open(state / _FILE, os.O_CREAT | os.O_RDWR, 0o600)
    for _ in range(10):  # `is_held` in another process takes the lock for an instant
        if _try(descriptor, fcntl.LOCK_EX):
            os.ftruncate(descriptor, 0)
            os.write(descriptor, str(os.getpid()).encode())
            return descriptor
        time.sleep(0.02)
    holder = os.read(descriptor, 20).decode()
    os.close(descriptor)
    raise EngineBusy(
        f"Another crewlet-tui (process {holder}) is running the engine of {state}. Use that one, or stop it."
        " From here you can still read, send, steer, approve, deny, pause and cancel."
    )


def is_held(state: Path) -> bool:
    try:
        with (state / _FILE).open("rb") as file:
            return not _try(file.fileno(), fcntl.LOCK_SH)
    except OSError:
        return False


def _try(descriptor: int, mode: int) -> bool:
    try:
        fcntl.flock(descriptor, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
