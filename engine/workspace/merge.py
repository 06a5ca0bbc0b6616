"""Merging two commits in the private repository, with no work tree."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from engine.workspace.disk import temporary
from engine.workspace.git import split
from engine.workspace.repository import Entry, Repository, checked, set_entries

_MARKER = re.compile(rb"^(?:<{7,}|>{7,}) [^\r\n]*", re.MULTILINE)
_NO_ENTRY = Entry(0, "0" * 40)  # removes a path from an index


@dataclass(frozen=True)
class Merge:
    commit: str
    conflicts: list[str]


async def merge(repository: Repository, ours: str, theirs: str) -> Merge:
    git = repository.git
    common = await git.line("merge-base", checked(ours), checked(theirs), ok=(0, 1))
    if common in (ours, theirs):
        return Merge(theirs if common == ours else ours, [])
    options = "--write-tree", "-z", "--no-messages", "--allow-unrelated-histories"
    # Exit status 1 means conflicts.
    tree, *records = split(await git.run("merge-tree", *options, ours, theirs, ok=(0, 1)))
    sides: dict[str, dict[str, Entry]] = {}
    for record in filter(None, records):
        about, _, path = record.partition("\t")
        mode, object_id, stage = about.split()
        sides.setdefault(path, {})[stage] = Entry(int(mode, 8), object_id)
    dropped = await _dropped(repository, tree, sides, theirs)
    if dropped:
        async with temporary(repository.path) as folder:
            git = git.using(GIT_INDEX_FILE=folder / "index")
            await git.run("read-tree", tree)
            await set_entries(git, dropped)
            tree = await git.line("write-tree")
    return Merge(await repository.commit(tree, [ours, theirs], "Merge"), sorted([*sides, *dropped]))


async def _dropped(
    repository: Repository, tree: str, sides: dict[str, dict[str, Entry]], theirs: str
) -> dict[str, Entry]:
    """Binary files and symlinks can hold no markers, so git keeps ours. Theirs is put beside it."""
    merged = await repository.entries(tree, sides)
    return {
        f"{path}~{theirs[:8]}": side["3"]
        for path, side in sides.items()
        if "2" in side and "3" in side and path in merged and merged[path].id == side["2"].id != side["3"].id
    }


async def overlay(
    repository: Repository, commit: str, source: str, paths: Sequence[str], contents: Mapping[str, bytes]
) -> str:
    """`commit` with `paths` as `source` has them, or without those that it lacks, and with new `contents`."""
    entries, modes = await repository.entries(source, paths), await repository.entries(commit, contents)
    for path, content in contents.items():
        blob = await repository.git.line("hash-object", "-w", "--no-filters", "--stdin", stdin=content)
        entries[path] = Entry(modes[path].mode if path in modes else 0o100644, blob)
    async with temporary(repository.path) as folder:
        git = repository.git.using(GIT_INDEX_FILE=folder / "index")
        await git.run("read-tree", checked(commit))
        await set_entries(git, dict.fromkeys(paths, _NO_ENTRY) | entries)
        tree = await git.line("write-tree")
    return (
        commit
        if tree == await repository.tree(commit)
        else await repository.commit(tree, [commit], "Overlay")
    )


async def markers(repository: Repository, commit: str, paths: Sequence[str]) -> list[str]:
    """Markers that the snapshot already had, as a page about git may, do not count."""
    found = {path: _markers(data) for path, data in (await repository.read(commit, paths)).items()}
    suspects = [path for path in paths if found.get(path)]
    if not suspects:
        return []
    first = (await repository.git.line("rev-list", "--max-parents=0", commit)).split()[0]
    before = await repository.read(first, suspects) if first != commit else {}
    return [path for path in suspects if found[path] - _markers(before.get(path, b""))]


def _markers(data: bytes) -> Counter[bytes]:
    return Counter(_MARKER.findall(data))
