"""Finding names in a large tree before each command. Only folders that have changed are read again."""

import os
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

Wanted = Callable[[str, bool], bool]  # given a name, and whether it is a folder's
_INSTALLED = {".git", "node_modules", "site-packages", "dist-packages"}  # too large to search
_SETTLED_NS = 2 * 10**9  # a folder can change twice within one tick of its file system's clock


def find(root: Path, wanted: Wanted, but_not_in: Collection[Path] = ()) -> Iterator[Path]:
    """Symlinks, virtual environments and the inside of what is found are left out."""
    waiting, skipped, settled = [str(root)], set(map(str, but_not_in)), time.time_ns() - _SETTLED_NS
    while waiting:
        if (folder := waiting.pop()) not in skipped:
            with suppress(OSError):
                changed = os.stat(folder).st_ctime_ns
                found, below = (_read if changed < settled else _read.__wrapped__)(folder, changed, wanted)
                waiting += below
                yield from found


@lru_cache(maxsize=100_000)
def _read(folder: str, changed: int, wanted: Wanted) -> tuple[tuple[Path, ...], tuple[str, ...]]:
    found, below = [], []
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.name == "pyvenv.cfg":
                return (), ()
            is_folder = entry.is_dir(follow_symlinks=False)
            if wanted(entry.name, is_folder) and not entry.is_symlink():
                found.append(Path(entry))
            elif is_folder and entry.name not in _INSTALLED:
                below.append(entry.path)
    return tuple(found), tuple(below)
