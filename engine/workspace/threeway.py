"""Carrying changes onto files that may have moved on. Only a file that needs a merge is read."""

import stat
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from engine.workspace.disk import temporary, to_the_end
from engine.workspace.git import Git
from engine.workspace.repository import Entry, blobs

LARGEST_MERGE = 20_000_000  # bytes
_NAMED = 20

# A file before a change, after it, and as it is now. The last may have any permissions.
Versions = tuple[Entry | None, Entry | None, Entry | None]


def named(paths: Iterable[str]) -> str:
    names = sorted(paths)
    return ", ".join(names[:_NAMED]) + (f" and {len(names) - _NAMED} more" if len(names) > _NAMED else "")


def same(one: Entry | None, other: Entry | None) -> bool:
    """As git sees it, which of the permissions knows only the owner's right to execute."""
    if one is None or other is None:
        return one is other
    kept = 0o170100 if stat.S_ISREG(one.mode) else 0o170000
    return one.id == other.id and one.mode & kept == other.mode & kept


def is_file(entry: Entry | None) -> bool:
    return entry is not None and stat.S_ISREG(entry.mode)


async def carry(git: Git, scratch: Path, files: Mapping[str, Versions]) -> dict[str, Entry | None]:
    """What each file becomes. One in which both sides changed the same thing is left out."""
    results: dict[str, Entry | None] = {}
    merges: dict[str, tuple[Entry, Entry, Entry]] = {}
    for path, (old, new, now) in files.items():
        if same(now, new) or same(old, new):
            results[path] = now
        elif old and new and now and all(map(is_file, (old, new, now))):
            now = now._replace(mode=carried_mode(old.mode, new.mode, now.mode))
            if len({old.id, new.id, now.id}) == 3:
                merges[path] = now, old, new
            else:
                results[path] = now._replace(id=new.id) if now.id == old.id else now
        elif same(now, old):
            results[path] = new
    return results | (await _merged(git, scratch, merges) if merges else {})


def carried_mode(old: int, new: int, now: int) -> int:
    if not (old ^ new) & 0o100:
        return now
    return now | (now & 0o444) >> 2 if new & 0o100 else now & ~0o111


async def _merged(git: Git, scratch: Path, merges: dict[str, tuple[Entry, Entry, Entry]]) -> dict[str, Entry]:
    ids = list({entry.id for sides in merges.values() for entry in sides})
    listing = await git.line("cat-file", "--batch-check=%(objectsize)", stdin="\n".join([*ids, ""]).encode())
    size = dict(zip(ids, map(int, listing.split()), strict=True))
    sizes = {path: max(size[entry.id] for entry in sides) for path, sides in merges.items()}
    clean: dict[str, Path] = {}
    async with temporary(scratch) as folder:
        for batch in _batches({path: size for path, size in sizes.items() if size <= LARGEST_MERGE}):
            contents = await blobs(git, (entry for path in batch for entry in merges[path]))
            for path in batch:
                files = [folder / str(len(clean)), folder / "old", folder / "new"]
                await to_the_end(_write, files, [contents[entry.id] for entry in merges[path]])
                code, _, _ = await git.attempt("merge-file", *map(str, files))
                if not code:  # else the edits overlap, or the file is binary
                    clean[path] = files[0]
        stored = await store_files(git, clean.values())
    return {path: merges[path][0]._replace(id=id) for path, id in zip(clean, stored, strict=True)}


def _batches(sizes: dict[str, int]) -> Iterator[list[str]]:
    """As many at a time as may be held in memory."""
    batch: list[str] = []
    total = 0
    for path, size in sizes.items():
        if total + size > LARGEST_MERGE:
            yield batch
            batch, total = [], 0
        batch.append(path)
        total += size
    yield batch


def _write(files: list[Path], contents: list[bytes]) -> None:
    for file, data in zip(files, contents, strict=True):
        file.write_bytes(data)


async def store_files(git: Git, files: Iterable[Path]) -> list[str]:
    """Put the files' bytes into the repository, and return their ids."""
    quoted = ("".join(f"\\{byte:03o}" for byte in bytes(file)) for file in files)  # a name may hold anything
    if not (names := "".join(f'"{name}"\n' for name in quoted)):
        return []
    # Large files are streamed into a pack, which git loses if it syncs by the batch.
    git = git.using(f"core.bigFileThreshold={LARGEST_MERGE}", "core.fsyncMethod=fsync")
    return (
        await git.line("hash-object", "-w", "--no-filters", "--stdin-paths", stdin=names.encode())
    ).split()
