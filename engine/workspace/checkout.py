"""Making a clone's files, or putting them back as a commit has them."""

import os
from collections.abc import Awaitable
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

from engine.core.tasks import side_by_side
from engine.workspace import own_git, packs
from engine.workspace.clone import Clone
from engine.workspace.disk import obstacle, parents, remove, to_the_end, write_whole
from engine.workspace.git import GitError
from engine.workspace.histories import Histories
from engine.workspace.pool import Pool
from engine.workspace.source import inherited_rules
from engine.workspace.traces import READY, UNTOUCHED, remove_traces


async def check_out(
    clone: Clone, histories: Histories, history: str, pool: Pool, *, keep: bool, fresh: bool
) -> None:
    """The `ready` file is removed first and written last, so a half-made clone is never taken as whole."""
    home = clone.path.parent
    ready, as_applied = home / READY, home / "as-applied"
    whole = ready.exists() and clone.path.is_dir() and not clone.path.is_symlink()
    if whole and keep and not fresh and ready.read_text() == clone.base:
        if not clone.objects.exists():
            await packs.upgrade(clone)
        await to_the_end(packs.point_at_packs, clone)
        return
    ready.unlink(missing_ok=True)

    async def fill(*, clean: bool = False) -> packs.Supplied:
        jobs: list[Awaitable[Any]] = [packs.supply(clone, histories, history), _fill(clone, clean=clean)]
        return cast(packs.Supplied, (await side_by_side(jobs))[0])

    supplied = None
    with suppress(GitError, OSError):  # whatever was done to it, a new one will do
        if whole and not fresh:
            supplied = await fill(clean=True)
        elif whole:
            await remove_traces(clone.repository, home)
            _furnish(clone)
            supplied = await fill()
        else:
            await to_the_end(_empty, clone)
            supplied = await fill() if await pool.take(home) else None
    if fresh or not whole or not supplied:
        if not supplied:
            await to_the_end(_empty, clone)
            supplied = await fill()
            clone.unsettled.touch()
        (home / UNTOUCHED).touch()
    if fresh:
        as_applied.touch()  # it stays so when it is reset after its set-up
    await own_git.make(clone, supplied, as_applied=as_applied.exists())
    await to_the_end(write_whole, ready, clone.base.encode())


def _empty(clone: Clone) -> None:
    remove(clone.path.parent)
    clone.path.mkdir(parents=True)
    _furnish(clone)


def _furnish(clone: Clone) -> None:
    clone.scratch.mkdir(mode=0o700)
    # Should the clone lose its `.git`, git stops here instead of finding a repository of the operator's.
    clone.path.with_name(".git").write_text("gitdir: no-repository\n")


async def _fill(clone: Clone, *, clean: bool) -> None:
    """With `clean`, new files are removed too, unless they are ignored."""
    rules = await inherited_rules(clone.source)
    clone.inherited_rules.write_bytes(os.fsencode("\n".join([*rules, ""])))
    git = clone.repository.git.in_tree(clone.path, clone.index)
    if clean:
        await to_the_end(
            _remove_leftovers, clone.path, await git.names("diff-index", "--name-only", clone.base)
        )
    await git.run("read-tree", "--reset", "-u", clone.base)
    if clean:
        await _remove_new_files(clone)


def _remove_leftovers(root: Path, changed: list[str]) -> None:
    """Nested repositories, and bytecode: Python trusts it if a file keeps its size within the second."""
    caches = {os.path.join(os.path.dirname(path), "__pycache__") for path in changed}
    for leftover in caches | {f"{parent}/.git" for path in changed for parent in parents(path)}:
        if not obstacle(root, leftover):
            remove(root / leftover)


async def _remove_new_files(clone: Clone) -> None:
    while True:
        async with clone.view() as git:
            new = await clone.new_files(git)
        await to_the_end(_remove_all, clone.path, new)
        if not any(path.endswith(".gitignore") for path in new):  # else it may have hidden others
            return


def _remove_all(root: Path, paths: list[str]) -> None:
    _remove_leftovers(root, paths)
    for path in paths:
        remove(root / path)
    for folder in sorted({parent for path in paths for parent in parents(path)}, reverse=True):
        with suppress(OSError):
            (root / folder).rmdir()
