"""The project's documents: a snapshot's files, and those of its repository that lie outside the workspace.

Paths count from the repository's top. No link or name leads out of the repository, or to an ignored or
secret file: whoever wrote the repository chose them, and what is read here goes to a model.
"""

import asyncio
import json
import os
import posixpath
import re
from bisect import bisect_left
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice, takewhile
from pathlib import Path
from typing import Self

from engine.workspace import ignores, source
from engine.workspace.git import Git, split
from engine.workspace.repository import Entry
from engine.workspace.secrets import has_secret_name, is_secret
from engine.workspace.workspace import Workspace

LARGEST = 200_000  # bytes that are read of a file
_MOST_LINKS = 20  # in one path
_MOST_IN_A_FOLDER = 20_000
_LINK = 0o120000
UNSPEAKABLE = re.compile(r"[\x00-\x1f\x7f\ud800-\udfff]")  # in a name, which a model could not repeat


def decoded(content: bytes) -> str:
    """UTF-8 or UTF-16, with or without a byte order mark, and with any line ends."""
    text = content.decode(json.detect_encoding(content), errors="replace")
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    if len(content) < LARGEST or text.endswith("\0"):
        return text
    # What is left of a secret would not be masked, so the line or the word that was cut goes too.
    return (text.rpartition("\n")[0] or text.rpartition(" ")[0]) + "\n[The file goes on.]"


def enclosing_folders(root: Path) -> list[Path]:
    """The folders above a workspace, up to its repository's top. A home folder's guides are personal."""
    for depth, folder in enumerate((root, *root.parents)):
        if Path.home().resolve().is_relative_to(folder):
            break
        if os.path.lexists(folder / ".git"):
            return list(root.parents[:depth])
    return []


@dataclass
class Documents:
    workspace: Workspace
    commit: str
    top: Path
    prefix: str  # from `top` to the workspace: empty, or ending in a slash
    listed: Sequence[str]  # the snapshot's paths, sorted. These two count from the workspace
    regular: Mapping[str, Entry]
    refused: list[str] = field(default_factory=list)  # paths at which the operator has what may not be read
    _links: dict[str, str] = field(default_factory=dict)
    _texts: dict[str, str | None] = field(default_factory=dict)
    _outside: dict[str, bool] = field(default_factory=dict)  # files that git shows, and if it tracks them

    @classmethod
    async def open(cls, workspace: Workspace, commit: str) -> Self:
        root = workspace.root.resolve()
        found = await source.owner(root) if enclosing_folders(root) else None
        top, prefix = (found.top, found.prefix) if found else (root, "")
        listed, regular = await workspace.files(commit), await workspace.regular_files(commit)
        return cls(workspace, commit, top, prefix, listed, regular)

    @property
    def levels(self) -> list[str]:
        """The folders from the repository's top down to the workspace."""
        parts = self.prefix.split("/")
        return ["/".join(parts[:depth]) for depth in range(len(parts))]

    def inside(self, path: str) -> bool:
        return f"{path}/".startswith(self.prefix)

    def name(self, path: str) -> str:
        """As a model knows it, from the workspace."""
        return posixpath.relpath(f"/{path}", f"/{self.prefix}")

    async def resolve(self, paths: Iterable[str]) -> dict[str, str]:
        """Where each path leads, for those that stay in the repository. Links are read in batches."""
        paths = [path for path in dict.fromkeys(paths) if not UNSPEAKABLE.search(path)]
        while True:
            unread: set[str] = set()
            found = {path: self._follow(path, unread) for path in paths}
            if not unread:
                gone = {path: self.top / path for path in paths if found[path] is None}
                self.refused += [
                    path for path, at in gone.items() if os.path.isfile(at) or os.path.islink(at)
                ]
                return {path: real for path, real in found.items() if real is not None}
            wanted = {path: Entry(_LINK, f"{self.commit}:{path[len(self.prefix) :]}") for path in unread}
            targets = await self.workspace.read_many(wanted, each=4096, total=4096 * len(wanted))
            self._links |= {path: os.fsdecode(targets.get(path, b"/")) for path in unread}

    async def read(self, paths: Iterable[str]) -> dict[str, str]:
        """The start of each text file that may be read. The paths are resolved ones."""
        paths = list(dict.fromkeys(paths))
        new = [path for path in paths if path not in self._texts]
        await self._list_outside([p for p in new if not self.inside(p) and os.path.isfile(self.top / p)])
        allowed = await asyncio.to_thread(lambda: list(filter(self.may_read, new))) if new else []
        entries = {path: self.regular[path[len(self.prefix) :]] for path in filter(self.inside, allowed)}
        total = LARGEST * len(entries)
        contents = await self.workspace.read_many(entries, each=LARGEST, total=total) if entries else {}
        for path in set(allowed) - contents.keys():
            contents[path] = await self._start_of(path)
        self._texts |= dict.fromkeys(new)
        for path, content in contents.items():
            if "\0" not in (text := decoded(content)) or path.lower().endswith(".md"):
                self._texts[path] = text.replace("\0", "")
        self.refused += [path for path in new if path not in allowed and os.path.isfile(self.top / path)]
        return {path: known for path in paths if (known := self._texts[path]) is not None}

    async def under(self, folders: Iterable[str]) -> dict[str, list[str]]:
        """The names of the files and links in each resolved folder, to any depth."""
        folders = list(dict.fromkeys(folders))
        await self._list_outside([f for f in folders if not self.inside(f) and os.path.isdir(self.top / f)])
        outside, found = sorted(self._outside), {}
        for folder in folders:
            start = posixpath.join(folder, "")
            paths, start = (
                (self.listed, start[len(self.prefix) :]) if self.inside(folder) else (outside, start)
            )
            found[folder] = _starting_with(paths, start)
        return found

    def may_read(self, path: str) -> bool:
        """Markdown that the project has is prose, even if it shows a made-up key."""
        if not (path[len(self.prefix) :] in self.regular if self.inside(path) else path in self._outside):
            return False
        if path.lower().endswith(".md") and (self.inside(path) or self._outside[path]):
            return not has_secret_name(posixpath.basename(path))
        return not is_secret(self.top, path)

    def _follow(self, path: str, unread: set[str]) -> str | None:
        parts, left, links = list[str](), [path], 0
        while left:
            part = left.pop()
            if part.startswith("/"):
                if not Path(part).is_relative_to(self.top):
                    return None
                parts, part = [], str(Path(part).relative_to(self.top))
            if "/" in part:
                left += reversed(part.split("/"))
            elif part == "..":
                if not parts:
                    return None
                parts.pop()
            elif part not in ("", "."):
                if not (target := self._target("/".join([*parts, part]), unread)):
                    parts.append(part)
                elif (links := links + 1) > _MOST_LINKS or UNSPEAKABLE.search(target):
                    return None
                else:
                    left.append(target)
        return "/".join(parts)

    def _target(self, path: str, unread: set[str]) -> str:
        """Where a link points, or "" for anything else."""
        if not self.inside(path):
            with suppress(OSError):
                return os.readlink(self.top / path)
        elif path not in self._links and (name := path[len(self.prefix) :]) not in self.regular:
            at = bisect_left(self.listed, name)
            unread.update([path] if name in self.listed[at : at + 1] else [])
        return self._links.get(path, "")

    async def _list_outside(self, paths: list[str]) -> None:
        if not paths:
            return
        git, state = (
            Git.as_operator(self.top).using(GIT_LITERAL_PATHSPECS="1"),
            self.workspace.state.resolve(),
        )
        options = ["-z", "-t", "--cached", *ignores.options(())]
        _, listing, warned = await git.attempt("ls-files", *options, "--", *(path or "." for path in paths))
        for record in split(listing):
            tracked, path = record[0] != "?", record[2:]
            # git only warns of an ignore file that it cannot read, and lists what that would have ignored.
            if tracked or not (warned or (self.top / path).is_relative_to(state)):
                self._outside[path] = tracked

    async def _start_of(self, path: str) -> bytes:
        if self.inside(path):
            return await self.workspace.read(self.commit, path[len(self.prefix) :], LARGEST) or b""
        with suppress(OSError), (self.top / path).open("rb") as file:
            return await asyncio.to_thread(file.read, LARGEST)
        return b""


def _starting_with(paths: Sequence[str], start: str) -> list[str]:
    at = bisect_left(paths, start)
    following = islice(paths, at, at + _MOST_IN_A_FOLDER)
    return [path[len(start) :] for path in takewhile(lambda path: path.startswith(start), following)]
