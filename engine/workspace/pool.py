"""Finished checkouts of a large project, kept so that the next clone writes only the files that differ."""

import uuid
from contextlib import suppress
from pathlib import Path

from engine.workspace.disk import remove, to_the_end
from engine.workspace.git import GitError, locked
from engine.workspace.repository import Repository
from engine.workspace.traces import READY, REUSED, remove_traces

MOST = 4  # it holds only as many as were once in use together
LEAST_FILES = 2_000  # fewer are checked out in a moment
_USED, _CLEAN = ".used", ".clean"


class Pool:
    def __init__(self, repository: Repository, folder: Path) -> None:
        self._repository, self._folder = repository, folder

    def offer(self, home: Path) -> None:
        """Move a clone's folder in, if it is whole and large and there is room."""
        with suppress(OSError):
            if (home / READY).exists() and _count(home / "index") >= LEAST_FILES and len(self._all()) < MOST:
                self._folder.mkdir(mode=0o700, exist_ok=True)
                home.rename(self._folder / f"{uuid.uuid4().hex}{_USED}")

    async def take(self, home: Path) -> bool:
        """Move a work tree and its index into a new clone's folder. Some of its files may be missing."""
        while waiting := self._all():
            if waiting[0].suffix == _CLEAN:
                taken = waiting[0].rename(home / "taken")
                for name in REUSED:
                    (taken / name).replace(home / name)
                remove(taken)
                return True
            await self._clean(waiting[0])
        return False

    async def clean(self) -> None:
        while used := next(self._folder.glob(f"*{_USED}"), None):
            await self._clean(used)

    async def empty(self, but_for: int = 0) -> None:
        for one in self._all()[but_for:]:
            await to_the_end(remove, one)

    async def _clean(self, used: Path) -> None:
        async with locked(self._repository.path / "pool+lock"):
            try:
                if used.exists():  # else whoever had the lock has cleaned it
                    await remove_traces(self._repository, used)
                    used.rename(used.with_suffix(_CLEAN))
            except (GitError, OSError):
                await to_the_end(remove, used)

    def _all(self) -> list[Path]:
        """By suffix, as a state folder may be one that the operator keeps other things in."""
        return [*self._folder.glob(f"*{_CLEAN}"), *self._folder.glob(f"*{_USED}")]


def _count(index: Path) -> int:
    """The number of files, from the header of a git index."""
    with index.open("rb") as file:
        return int.from_bytes(file.read(12)[8:])
