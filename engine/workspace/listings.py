"""Which files a commit holds. The last few answers are kept, and the next is derived from the latest."""

import asyncio
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar, cast

from engine.workspace.git import GitError, split
from engine.workspace.repository import Entry, Repository, checked

T = TypeVar("T")
_KEPT = 4


@dataclass(frozen=True)
class Listing:
    regular: Mapping[str, Entry]  # in no set order
    links: frozenset[str]
    # Commits that differ only in what their files hold share these two.
    paths: list[str]
    _derived: dict[Callable[..., Any], tuple[object, Any]] = field(default_factory=dict)

    async def derive(self, function: Callable[..., T], *arguments: object) -> T:
        known = self._derived.get(function)
        if known is None or known[0] != arguments:
            known = arguments, await asyncio.to_thread(function, self.paths, *arguments)
            self._derived[function] = known
        return cast(T, known[1])


class Listings:
    def __init__(self, repository: Repository) -> None:
        self._repository = repository
        self._known: dict[str, Listing] = {}  # by commit, the latest last
        self._lock = asyncio.Lock()

    async def of(self, commit: str) -> Listing:
        async with self._lock:
            listing = self._known.pop(commit, None) or await self._list(commit)
            self._known = dict([*self._known.items(), (commit, listing)][-_KEPT:])
            return listing

    async def _list(self, commit: str) -> Listing:
        if self._known:
            latest = next(reversed(self._known))
            with suppress(GitError):  # that commit has been pruned
                changed = await self._repository.differences(latest, commit)
                entries = {path: new for path, (_, new) in changed.items()}
                return await asyncio.to_thread(_changed, self._known[latest], entries)
        return await asyncio.to_thread(
            _parsed, await self._repository.git.run("ls-tree", "-rz", checked(commit))
        )


def _parsed(output: bytes) -> Listing:
    entries = {row[row.index("\t") + 1 :]: Entry(int(row[:6], 8), row[12:52]) for row in split(output)}
    return _changed(Listing({}, frozenset(), []), entries)


def _changed(old: Listing, entries: Mapping[str, Entry | None]) -> Listing:
    regular, links, grown = dict(old.regular), set(old.links.difference(entries)), False
    for path, entry in entries.items():
        if entry and entry.mode >> 12 == 0o10:
            grown |= path not in regular
            regular[path] = entry
        else:
            regular.pop(path, None)
            links.update([path] if entry else [])
    if not grown and len(regular) == len(old.regular) and links == old.links:
        return replace(old, regular=regular)
    return Listing(regular, frozenset(links), sorted([*regular, *links]))
