"""A seat's private copy of the workspace.

The engine never reads the clone's own `.git`, which is the model's to use and to break. It looks at the
work tree through the private repository and an index of `base` that lies beside the tree.
"""

import asyncio
import os
import shutil
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from engine.workspace import ignores
from engine.workspace.disk import outside, temporary, to_the_end
from engine.workspace.git import Git
from engine.workspace.repository import Entry, Repository, drop_entries, set_entries
from engine.workspace.search import Search
from engine.workspace.staging import stage, survey, touched

_PLACEHOLDER = Entry(0o100644, "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391")


@dataclass(frozen=True)
class Clone:
    path: Path  # the work tree, resolved
    base: str
    source: Path  # the operator's folder
    shared: tuple[str, ...]  # relative paths that commands get from `source`, and cannot change there
    scratch: Path  # private and writable, for HOME and temporary files
    protected: tuple[Path, ...]  # what commands must not write under `path`
    repository: Repository = field(repr=False, compare=False)
    caches: tuple[Path, ...] = ()  # the operator's package caches. What commands write there stays private
    outside: tuple[Path, ...] = ()  # other files and folders that the operator lets commands read
    env: tuple[str, ...] = ()  # variables that commands get, besides those of `workspace.env`

    @property
    def index(self) -> Path:
        return self.path.with_name("index")

    @property
    def objects(self) -> Path:
        """The packs that the clone's own `.git` borrows. Commands can read them."""
        return self.path.with_name("objects")

    @property
    def unsettled(self) -> Path:
        return self.path.with_name("unsettled")

    @property
    def inherited_rules(self) -> Path:
        return self.path.with_name("ignore")

    async def commit(self, message: str) -> str:
        """The work tree as a commit on `base`, or `base` if nothing changed."""
        async with self._staged() as git:
            tree = await git.line("write-tree")
        if tree == await self.repository.tree(self.base):
            return self.base
        return await self.repository.commit(tree, [self.base], message)

    async def files(self) -> list[str]:
        async with self._staged("--info-only") as git:
            return await git.names("ls-files")

    async def grep(self, pattern: str, **options: Any) -> list[str]:
        """The options are the fields of Search."""
        async with self._staged("--info-only") as git:
            return await Search(pattern, **options).run(git, self.path)

    @asynccontextmanager
    async def view(self) -> AsyncIterator[Git]:
        """git on a throwaway copy of the index, so that callers share no lock and a crash leaves none."""
        async with temporary(self.path.parent) as folder:
            await to_the_end(shutil.copy2, self.index, folder / "index")
            git = self.repository.git.in_tree(self.path, folder / "index")
            await self._settle(git, folder)
            yield git.using(f"core.excludesFile={self.inherited_rules}")

    async def _settle(self, git: Git, folder: Path) -> None:
        """git rereads every file written in the same second as the index, until that is written again."""
        if self.unsettled.exists() and time.time() > self.index.stat().st_mtime + 1:
            self.unsettled.unlink(missing_ok=True)
            await git.run("update-index", "-q", "--refresh", "--force-write-index")
            await to_the_end(shutil.copy2, folder / "index", folder / "settled")
            os.replace(folder / "settled", self.index)

    async def new_files(self, git: Git) -> list[str]:
        """git stops at a nested repository unless the index has a path inside it, so one is lent to it."""
        lent: list[str] = []
        while True:
            found = await git.names("ls-files", *ignores.options(self.shared))
            nested = {f"{path}.crewlet-placeholder" for path in found if path.endswith("/")}.difference(lent)
            if not nested:
                await drop_entries(git, lent)
                return ignores.without_tagged(found)
            await set_entries(git, dict.fromkeys(nested, _PLACEHOLDER))
            lent += nested

    @asynccontextmanager
    async def _staged(self, *options: str) -> AsyncIterator[Git]:
        async with self.view() as git:
            found = await asyncio.to_thread(survey, self.path, outside(await touched(git), self.shared))
            await drop_entries(git, found.gone)  # first, or a repository that replaced a file stays hidden
            new = await asyncio.to_thread(survey, self.path, await self.new_files(git))
            new.files.update(found.files)
            await stage(git, new, *options)
            yield git
