"""The private repository that holds every snapshot and every piece of work."""

import asyncio
import hashlib
import json
import os
import re
import zlib
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from engine.workspace.disk import temporary, write_whole
from engine.workspace.git import Git, GitError, check_version, joined, lines, signed, split

# These outrank every .gitattributes, so git stores and restores bytes exactly as they are.
RAW_BYTES = "* -text !eol !crlf !filter !ident !working-tree-encoding !diff !merge !conflict-marker-size\n"
EMPTY_TREE = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"
SUBMODULE = 0o160000
_LARGEST_READ = 32_000_000
_SETTINGS = (
    "core.quotePath=false",
    "core.fsync=objects",
    "core.fsyncMethod=batch",
    "core.compression=1",
    "core.bigFileThreshold=32m",  # larger files are streamed, and count as binary in a diff
    "core.packedGitWindowSize=32m",
    "core.packedGitLimit=256m",
    "checkout.workers=0",
    "merge.directoryRenames=false",
)


@dataclass(frozen=True)
class Change:
    path: str
    status: Literal["added", "modified", "deleted"]
    added: int
    removed: int
    binary: bool

    @property
    def size(self) -> str:
        return "binary" if self.binary else f"+{self.added} -{self.removed}"


class Entry(NamedTuple):
    """A path's mode and object in a tree or an index."""

    mode: int
    id: str


class Repository:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.git = Git(path).using(*_SETTINGS, GIT_DIR=path, **signed(DATE="946684800 +0000"))
        self._trees: dict[str, str] = {}

    async def create(self) -> None:
        if self.path.exists():
            return
        await check_version()
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        async with temporary(self.path.parent) as draft:
            await initialise(draft, "--bare")
            (draft / "refs/kept").mkdir()
            (draft / "info").mkdir()
            (draft / "info/attributes").write_text(RAW_BYTES)
            try:
                draft.rename(self.path)
            except OSError:
                if not self.path.exists():  # else another task or process was first
                    raise

    async def commit(self, tree: str, parents: Sequence[str], message: str) -> str:
        """The one commit of this tree on these parents. Its ref is written without git's lock files."""
        ref = self.path / "refs/kept" / hashlib.sha256(" ".join([tree, *parents]).encode()).hexdigest()
        if ref.exists():
            return ref.read_text().strip()
        links = (part for parent in parents for part in ("-p", parent))
        commit = await self.git.line("commit-tree", *links, tree, stdin=message_bytes(message))
        await asyncio.to_thread(write_whole, ref, f"{commit}\n".encode())
        self._trees[commit] = tree
        return commit

    async def tree(self, commit: str) -> str:
        if commit not in self._trees:
            self._trees[commit] = await self.git.line("rev-parse", "--verify", f"{checked(commit)}^{{tree}}")
        return self._trees[commit]

    async def entries(self, commit: str, paths: Iterable[str]) -> dict[str, Entry]:
        return await entries(self.git, checked(commit), paths)

    async def read(self, commit: str, paths: Sequence[str], limit: int = _LARGEST_READ) -> dict[str, bytes]:
        """The first `limit` bytes of each of the files that exists."""
        return {
            path: (await self.git.run("cat-file", "blob", entry.id, most=limit + 1))[:limit]
            for path, entry in (await self.entries(commit, paths)).items()
        }

    async def read_many(self, files: Mapping[str, Entry], each: int, total: int) -> dict[str, bytes]:
        wanted, known = {}, await sizes(self.git, {entry.id for entry in files.values()})
        for path, entry in files.items():
            size = known.get(entry.id, 0)  # to read one that is missing is an error
            if size <= min(each, total):
                wanted[path] = entry
                total -= size
        contents = await blobs(self.git, wanted.values())
        return {path: contents[entry.id] for path, entry in wanted.items()}

    async def compare(self, base: str, head: str, *options: str, paths: Sequence[str] = ()) -> bytes:
        git = self.git.using(GIT_LITERAL_PATHSPECS="1")
        commits = checked(base), checked(head)
        return await git.run("diff-tree", "-r", "--no-renames", *options, *commits, "--", *paths)

    async def differences(self, base: str, head: str) -> dict[str, tuple[Entry | None, Entry | None]]:
        return await differences(self.git, base, head)

    async def changes(self, base: str, head: str) -> list[Change]:
        fields = split(await self.compare(base, head, "-z", "--raw", "--numstat"))
        count = len(fields) // 3  # two fields a path from --raw, then one from --numstat
        found = []
        for record, numbers in zip(fields[: 2 * count : 2], fields[2 * count :], strict=True):
            added, removed, path = numbers.split("\t", 2)
            counts = (0, 0) if added == "-" else (int(added), int(removed))
            found.append(Change(path, _STATUS.get(record[-1], "modified"), *counts, binary=added == "-"))
        return found


_STATUS: dict[str, Literal["added", "modified", "deleted"]] = {"A": "added", "D": "deleted"}


async def differences(git: Git, base: str, head: str) -> dict[str, tuple[Entry | None, Entry | None]]:
    """Each changed path, with what it was and what it became."""
    fields = split(await git.run("diff-tree", "-r", "-z", "--no-renames", checked(base), checked(head)))
    found = {}
    for record, path in zip(fields[::2], fields[1::2], strict=True):
        old_mode, new_mode, old, new, _ = record[1:].split()
        found[path] = (_entry(old_mode, old), _entry(new_mode, new))
    return found


def _entry(mode: str, object_id: str) -> Entry | None:
    return Entry(int(mode, 8), object_id) if int(mode, 8) else None


def checked(commit: str) -> str:
    if not re.fullmatch(r"[0-9a-f]{40}", commit):
        raise GitError(f"{commit!r} is not a commit id.")
    return commit


def message_bytes(message: str) -> bytes:
    return f"{message.strip()}\n".replace("\0", "").encode(errors="replace")


async def initialise(folder: Path, *options: str) -> None:
    git = Git(folder).using(GIT_DEFAULT_REF_FORMAT="files")
    await git.run("init", "--quiet", "--template=", "--object-format=sha1", "--initial-branch=work", *options)


async def entries(git: Git, tree: str, paths: Iterable[str]) -> dict[str, Entry]:
    """What a tree holds at each of `paths`, where that is a file, a symlink or a submodule."""
    wanted = set(paths)
    # A few paths are looked up directly; many would not fit on a command line.
    direct = [path for path in wanted if not {"", ".", ".."} & set(path.split("/")) and "\0" not in path]
    if not direct:
        return {}
    limit = direct if len(direct) <= 100 else []
    listing = await git.using(GIT_LITERAL_PATHSPECS="1").run(
        "ls-tree", "-rz", "--full-tree", tree, *("--", *limit)
    )
    records = await asyncio.to_thread(lambda: [record.partition("\t") for record in split(listing)])
    return {path: Entry(int(about[:6], 8), about.split()[2]) for about, _, path in records if path in wanted}


async def sizes(git: Git, ids: Collection[str], atom: str = "objectsize") -> dict[str, int]:
    """Of those objects that exist."""
    output = (
        await git.run("cat-file", f"--batch-check=%({atom})", "--buffer", stdin=lines(ids)) if ids else b""
    )
    return {id: int(size) for id, size in zip(ids, output.splitlines(), strict=True) if size.isdigit()}


async def blobs(git: Git, wanted: Iterable[Entry | None]) -> dict[str, bytes]:
    return await contents(git, {entry.id for entry in wanted if entry})


async def contents(git: Git, ids: Collection[str]) -> dict[str, bytes]:
    """Of many objects, from one process."""
    if not ids:
        return {}
    output = await git.run("cat-file", "--batch", "--buffer", stdin=lines(ids))
    found, start = {}, 0
    for object_id in ids:
        end = output.index(b"\n", start)
        size = output[start:end].split()[-1]
        if not size.isdigit():
            raise GitError(f"Object {object_id} is missing from the repository at {git.cwd}.")
        start = end + int(size) + 2
        found[object_id] = output[end + 1 : start - 1]
    return found


def write_object(objects: Path, kind: str, content: bytes) -> str:
    """Add a loose object to a folder of objects, and return its id."""
    stored = f"{kind} {len(content)}\0".encode() + content
    id = hashlib.sha1(stored, usedforsecurity=False).hexdigest()
    (objects / id[:2]).mkdir(exist_ok=True)
    (objects / id[:2] / id[2:]).write_bytes(zlib.compress(stored, 1))
    return id


def with_objects(git: Git, *folders: Path) -> Git:
    """Able to read another repository's objects too, with none of its settings, hooks or remotes."""
    quoted = (json.dumps(str(folder), ensure_ascii=False) for folder in folders)
    return git.using(GIT_ALTERNATE_OBJECT_DIRECTORIES=os.pathsep.join(quoted))


async def pack(git: Git, wanted: Iterable[str], folder: Path, *options: str) -> None:
    """Objects are copied as they are stored: a search for deltas would take longer than a checkout."""
    await git.run(
        "pack-objects", "--quiet", "--window=0", *options, str(folder / "pack"), stdin=lines(wanted)
    )


async def set_entries(git: Git, wanted: Mapping[str, Entry]) -> None:
    if wanted:
        rows = (f"{entry.mode:o} {entry.id}\t{path}" for path, entry in wanted.items())
        await git.run("update-index", "-z", "--index-info", stdin=joined(rows))


async def drop_entries(git: Git, paths: Sequence[str]) -> None:
    if paths:
        await git.run("update-index", "-z", "--force-remove", "--stdin", stdin=joined(paths))
