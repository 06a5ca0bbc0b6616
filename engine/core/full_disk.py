"""Telling a full disk from other failures. Work pauses for it, since the operator can mend it."""

import errno
import os
import re
import shutil
from pathlib import Path

from engine.core.errors import Parked

_NO_ROOM = 256_000  # bytes
_LITTLE_ROOM = 200_000_000  # a program that runs out of space often deletes what it had written
_SAYS_FULL = re.compile(r"No space left on device|Dis[kc] quota exceeded|Out of diskspace|\bENOSPC\b", re.I)
_GIT_CANNOT_WRITE = re.compile(
    r"^(error|fatal): unable to write (file|new.index)", re.M
)  # it gives no reason


def says_full(text: str) -> bool:
    return bool(_SAYS_FULL.search(text))


def behind(output: str, folder: Path) -> OSError | None:
    """The cause, if a program that worked in this folder and failed with this output ran out of space.

    Its words are not enough: a test may only quote them, and a program may leave them out.
    """
    try:
        free = shutil.disk_usage(folder).free
    except OSError:
        return None
    full = free < _NO_ROOM or (
        free < _LITTLE_ROOM and (says_full(output) or _GIT_CANNOT_WRITE.search(output))
    )
    return OSError(errno.ENOSPC, os.strerror(errno.ENOSPC)) if full else None


def caused(error: BaseException | None) -> bool:
    while error:
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            return True
        error = error.__cause__ or error.__context__
    return False


def pause() -> Parked:
    return Parked("store", "The disk is full. Free some space on the state folder's disk, then resume.")
