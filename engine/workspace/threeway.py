"""Carrying one file's change onto a version of it that may have moved on."""

import stat
from collections.abc import Iterable
from typing import NamedTuple

from engine.workspace.disk import temporary, to_the_end
from engine.workspace.repository import Entry, Repository

_NAMED = 20


class Item(NamedTuple):
    """What is at a path: its full mode, and a file's bytes or a symlink's target."""

    mode: int
    data: bytes = b""


class Conflict(Exception):
    """Both sides changed the same thing."""


def item(entry: Entry | None, contents: dict[str, bytes]) -> Item | None:
    return Item(entry.mode, contents[entry.id]) if entry else None


def named(paths: Iterable[str]) -> str:
    names = sorted(paths)
    return ", ".join(names[:_NAMED]) + (f" and {len(names) - _NAMED} more" if len(names) > _NAMED else "")


async def carry(repository: Repository, old: Item | None, new: Item | None, now: Item | None) -> Item | None:
    """What `now` becomes when the change from `old` to `new` is made to it."""
    if same(now, new) or same(old, new):
        return now
    if old and new and now and all(stat.S_ISREG(version.mode) for version in (old, new, now)):
        return Item(
            _mode(old.mode, new.mode, now.mode), await _lines(repository, old.data, new.data, now.data)
        )
    if same(now, old):
        return new
    raise Conflict


def same(one: Item | None, other: Item | None) -> bool:
    """As git sees it, which of the permissions knows only the owner's right to execute."""
    if one is None or other is None:
        return one is other
    kept = 0o170100 if stat.S_ISREG(one.mode) else 0o170000
    return one.data == other.data and one.mode & kept == other.mode & kept


def _mode(old: int, new: int, now: int) -> int:
    if old == new:
        return now
    return now | (now & 0o444) >> 2 if new & 0o100 else now & ~0o111


async def _lines(repository: Repository, old: bytes, new: bytes, now: bytes) -> bytes:
    if now in (old, new):
        return new
    if old == new:
        return now
    async with temporary(repository.path) as folder:
        files = {folder / "now": now, folder / "old": old, folder / "new": new}
        await to_the_end(lambda: [file.write_bytes(data) for file, data in files.items()])
        code, merged, _ = await repository.git.attempt("merge-file", "--stdout", *map(str, files))
    if code:  # overlapping edits, or a binary file
        raise Conflict
    return merged
