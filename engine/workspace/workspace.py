"""The operator's folder, and everything that runs do with it. Only `applies` changes its files."""

import os
import uuid
from collections.abc import AsyncIterator, Callable, Collection, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import TypeVar
from urllib.parse import quote, unquote

from engine.core.errors import Refused
from engine.core.events import Notice
from engine.workspace import copies, loans, outputs, own_git, source
from engine.workspace.applies import Applies
from engine.workspace.branch import branch
from engine.workspace.checkout import check_out
from engine.workspace.clone import Clone
from engine.workspace.disk import remove, to_the_end
from engine.workspace.git import check_version, locked, split
from engine.workspace.histories import Histories
from engine.workspace.listings import Listings
from engine.workspace.merge import Merge, markers, merge, overlay
from engine.workspace.pool import Pool
from engine.workspace.repository import EMPTY_TREE, Change, Entry, Repository, checked

__all__ = ["Change", "Clone", "Merge", "Workspace"]

T = TypeVar("T")
READ_LIMIT = 1_000_000
OFFICE_CLONES = "office"  # begins the names of the clones that seats read outside runs


class Workspace:
    def __init__(self, root: Path, state: Path) -> None:
        self.root = root
        self.state = state
        self._latest: source.Snapshot | None = None

    async def check(self) -> None:
        """Raise Refused for whatever can be known without listing the folder."""
        self._check_folder()
        await check_version()

    async def snapshot(self, notify: Callable[[Notice], None] | None = None) -> str:
        """The folder as it is now, with uncommitted and untracked files. The same files give the same id.

        `notify` is told of files that were left out although the operator may expect them.
        """
        self._check_folder()
        async with self._folder_lock("The workspace could not be read") as repository:
            taken = await source.snapshot(repository, self.root.resolve(), self.state.resolve())
        self._latest = taken
        if notify and taken.notices:
            notify(Notice("\n".join(taken.notices), "warning"))
        return taken.commit

    async def ignored(self) -> list[str]:
        """What the latest snapshot left out: ignored, generated and secret. Folders end in a slash."""
        return list((await self._taken()).left_out)

    async def history(self) -> str:
        """Names the operator's commits and tags as they were at the latest snapshot. "" if there are none."""
        recorded = (await self._taken()).history
        try:
            return await to_the_end(self.histories.record, recorded) if recorded else ""
        except OSError as error:
            raise Refused(f"The workspace could not be read: {error}") from error

    async def _taken(self) -> source.Snapshot:
        while self._latest is None:
            await self.snapshot()
        return self._latest

    async def files(self, commit: str) -> list[str]:
        """Sorted."""
        return list((await self._listings.of(commit)).paths)

    async def from_files(self, commit: str, function: Callable[..., T], *arguments: object) -> T:
        """`function(files, *arguments)`, called again only when the paths or the arguments differ."""
        return await (await self._listings.of(commit)).derive(function, *arguments)

    async def tree(self, commit: str) -> str:
        return await self._repository.tree(commit)

    async def is_empty(self, commit: str) -> bool:
        return await self.tree(commit) == EMPTY_TREE

    async def read(self, commit: str, path: str, limit: int = READ_LIMIT) -> bytes | None:
        """The file's first `limit` bytes. The rest is never loaded."""
        return (await self._repository.read(commit, [path], limit)).get(path)

    async def regular_files(self, commit: str) -> Mapping[str, Entry]:
        """Every file but symlinks and submodules."""
        return (await self._listings.of(commit)).regular

    async def read_many(self, files: Mapping[str, Entry], *, each: int, total: int) -> dict[str, bytes]:
        """The files of at most `each` bytes, in order, for as long as they fit in `total`."""
        return await self._repository.read_many(files, each, total)

    async def containing(self, commit: str, words: Sequence[str]) -> list[str]:
        """The files that hold any of these words. It reads them all."""
        options = ("grep", "-zlIFw", "-f", "-", checked(commit))
        found = await self._repository.git.run(*options, stdin="\n".join(words).encode(), ok=(0, 1))
        return [name.removeprefix(f"{commit}:") for name in split(found)]

    async def clone(
        self,
        name: str,
        commit: str,
        *,
        share: Sequence[str] = (),
        caches: Sequence[Path] = (),
        outside: Sequence[Path] = (),
        env: Sequence[str] = (),
        history: str = "",
        keep: bool = False,
        fresh: bool = False,
    ) -> Clone:
        """A clone at `commit`. With `keep`, one that was made for that commit is returned as it is.

        Otherwise its ignored files, home and temporary folder survive from its last use, unless `fresh`.
        Its git has the `history` of that name, with all that is newer than the snapshot uncommitted.
        """
        repository, root, home = self._repository, self.root.resolve(), self._home(name)
        await repository.tree(commit)  # an unknown commit must not cost the clone its files
        clone = Clone(
            path=home / "work",
            base=commit,
            source=root,
            shared=_shared(root, [*share, *loans.on_path(root)]),
            caches=tuple(caches),
            outside=tuple(outside),
            env=tuple(env),
            scratch=home / "scratch",
            protected=(home / "work/.git/config", home / "work/.git/hooks"),
            repository=repository,
        )
        try:
            self._clones.mkdir(mode=0o700, exist_ok=True)
            home.parent.mkdir(parents=True, exist_ok=True)
            async with locked(home.with_name(f"{home.name}+lock")):
                await to_the_end(copies.take_back, clone)
                await check_out(clone, self.histories, history, self.pool, keep=keep, fresh=fresh)
        except OSError as error:
            raise Refused(f"The clone {name} could not be made: {error}") from error
        return clone

    def has_strayed(self, clone: Clone) -> bool:
        """Whether its git was left detached, in a bisect or on an older branch."""
        return own_git.has_strayed(clone)

    def release(self, clone: Clone) -> None:
        """Give up a clone that holds nothing of value, if another can be made from it at a saving."""
        self.pool.offer(clone.path.parent)

    async def keep_ignored(self, clone: Clone) -> str:
        """Copy the ignored files that were written in a clone to where they outlive it, and say so."""
        self._ignored.mkdir(mode=0o700, exist_ok=True)
        folder = self._ignored / clone.path.parent.relative_to(self._clones)
        return await outputs.keep(clone, folder, folder.with_name(f"{folder.name}+note"))

    def ignored_notes(self, run: str) -> list[str]:
        """What `keep_ignored` last said of each of a run's clones."""
        return [note.read_bytes().decode() for note in sorted((self._ignored / quote(run)).glob("*+note"))]

    def runs_with_ignored(self) -> set[str]:
        """The runs for which `keep_ignored` has kept a file that is still there."""
        return {
            unquote(seat.parent.name)
            for seat in self._ignored.glob("*/*/")
            if any(files for _, _, files in os.walk(seat))
        }

    async def delete_ignored(self, but_for: Collection[str]) -> None:
        """Of every run that is not one of these."""
        for folder in list(self._ignored.glob("*/")):
            if folder.name.isdigit() and folder.name not in but_for:
                await to_the_end(remove, folder)

    def cloned(self) -> list[str]:
        """The first part of the name of every clone."""
        return [unquote(home.name) for home in self._clones.glob("*/")]

    async def discard(self, prefix: str) -> None:
        """Give up the clone of this name and all under it: "12" covers "12/ben", but not "120/ben".

        The move is atomic and instant. `sweep` then frees the space, which may take a while.
        """
        home = self._home(prefix.removesuffix("/"))
        for one in [home] if (home / ".git").exists() else list(home.glob("*/")):
            self.pool.offer(one)
        if home.exists():
            self._discarded.mkdir(mode=0o700, exist_ok=True)
            home.rename(self._discarded / f"{uuid.uuid4().hex}.clone")

    async def sweep(self) -> None:
        """Clean the clones that wait for another use, and delete the discarded ones."""
        with suppress(OSError):  # what cannot be deleted costs only space
            await self.pool.clean()
            # By suffix: a state folder may be one that the operator keeps other things in.
            while found := next(self._discarded.glob("*.clone"), None):
                await to_the_end(remove, found)

    async def merge(self, ours: str, theirs: str) -> Merge:
        return await merge(self._repository, ours, theirs)

    async def overlay(
        self, commit: str, source: str, paths: Sequence[str], contents: Mapping[str, bytes]
    ) -> str:
        return await overlay(self._repository, commit, source, paths, contents)

    async def markers(self, commit: str, paths: Sequence[str]) -> list[str]:
        return await markers(self._repository, commit, paths)

    async def changes(self, base: str, head: str) -> list[Change]:
        return await self._repository.changes(base, head)

    async def diff(self, base: str, head: str, paths: Sequence[str] = (), *, binary: bool = False) -> bytes:
        """With `binary`, a whole patch for `git apply`, which counts paths from the repository's top."""
        options = ["--patch"]
        if binary:
            found = await source.enclosing(self.root.resolve())
            prefix = found.prefix if found else ""
            options += ["--binary", "--full-index", f"--src-prefix=a/{prefix}", f"--dst-prefix=b/{prefix}"]
        return await self._repository.compare(base, head, *options, paths=paths)

    async def apply(self, base: str, head: str, run: str = "") -> list[Change]:
        """Returns the changes that were made: none, if the folder had them all."""
        self._check_folder()
        async with self._folder_lock("The diff could not be applied"):
            return await self.applies.apply(run or head, base, head)

    async def undo(self, run: str) -> list[Change]:
        """Reverse what the run's applies wrote."""
        self._check_folder()
        async with self._folder_lock("The apply could not be undone"):
            return await self.applies.undo(run)

    @asynccontextmanager
    async def at_rest(self) -> AsyncIterator[Repository]:
        """No snapshot or apply is under way while this is held, and an interrupted one is dealt with."""
        async with self._folder_lock("The workspace could not be read") as repository:
            yield repository

    async def branch(self, base: str, head: str, name: str, message: str) -> str:
        """Commit the diff on top of the operator's HEAD to a new branch, and return the commit."""
        self._check_folder()
        return await branch(self._repository, self.root.resolve(), base, head, name, message)

    @cached_property
    def applies(self) -> Applies:
        return Applies(self._repository, self.root.resolve(), self.state.resolve())

    @cached_property
    def histories(self) -> Histories:
        return Histories(self._repository, self.root.resolve())

    @cached_property
    def pool(self) -> Pool:
        return Pool(self._repository, self.state.resolve() / "pool")

    @cached_property
    def _repository(self) -> Repository:
        return Repository(self.state.resolve() / "work.git")

    @cached_property
    def _listings(self) -> Listings:
        return Listings(self._repository)

    @property
    def _clones(self) -> Path:
        return self.state.resolve() / "clones"

    @property
    def _ignored(self) -> Path:
        return self.state.resolve() / "ignored"

    @property
    def _discarded(self) -> Path:
        return self.state.resolve() / "discarded"

    def _home(self, name: str) -> Path:
        parts = name.split("/")
        if {"", ".", ".."} & set(parts):
            raise ValueError(f"{name!r} cannot name a clone")
        return self._clones.joinpath(*map(quote, parts))

    def _check_folder(self) -> None:
        root = self.root.resolve()
        if not root.is_dir():
            raise Refused(f"The workspace {root} {'is not a folder' if root.exists() else 'does not exist'}.")
        if Path.home().resolve().is_relative_to(root):
            raise Refused(
                f"The workspace {root} holds your whole home folder. Choose another with --workspace."
            )
        if root == self.state.resolve():
            raise Refused(f"{root} cannot be both the workspace and the state folder.")

    @asynccontextmanager
    async def _folder_lock(self, failure: str) -> AsyncIterator[Repository]:
        """The folder with no apply under way, now or while this is held."""
        repository = self._repository
        try:
            await repository.create()
            async with locked(repository.path / "folder+lock"):
                await self.applies.recover()
                yield repository
        except OSError as error:
            raise Refused(f"{failure}: {error}") from error


def _shared(root: Path, share: Sequence[str]) -> tuple[str, ...]:
    paths = dict.fromkeys(map(os.path.normpath, share))
    for path in paths:
        if path.split("/")[0] in ("", ".", "..", ".git"):
            raise Refused(f"workspace.share: {path!r} must be a file or folder inside the workspace.")
    return tuple(path for path in paths if (root / path).exists())
