"""The git objects that a clone can read: its commit's history, and nothing else of the private repository.

The snapshot's pack is made once and hard-linked into each clone. The run's own commits are a second pack.
"""

import os
import re
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from engine.workspace.clone import Clone
from engine.workspace.disk import obstacle, remove, temporary, to_the_end
from engine.workspace.git import GitError, locked
from engine.workspace.repository import Repository, pack, with_objects

_ALTERNATES = ".git/objects/info/alternates"


async def supply(clone: Clone, *, with_own_commits: bool = False) -> None:
    """Replace the clone's packs. Should this be cut short, the clone has the old ones or none."""
    repository = clone.repository
    snapshots = (await repository.git.line("rev-list", "--max-parents=0", clone.base)).split()
    wanted = [clone.base, *(f"^{snapshot}" for snapshot in snapshots)]
    async with temporary(clone.objects.parent) as draft:
        (folder := draft / "objects/pack").mkdir(parents=True)
        for snapshot in snapshots:
            await _link_snapshot(repository, snapshot, folder)
        if clone.base not in snapshots:
            await pack(repository.git, wanted, folder, "--revs")
        if with_own_commits and not obstacle(clone.path, _ALTERNATES):
            with suppress(GitError):  # a `.git` that the model broke has nothing to keep
                await _pack_own_commits(clone, wanted, folder)
        await to_the_end(remove, clone.objects)
        folder.parent.rename(clone.objects)


def point_at_packs(clone: Clone) -> None:
    """The model's `.git` is its own to break, so no link in it is followed and nothing missing is remade."""
    alternates = clone.path / _ALTERNATES
    if not obstacle(clone.path, _ALTERNATES) and alternates.parent.exists():
        remove(alternates)
        alternates.write_bytes(os.fsencode(f"{clone.objects}\n"))


async def _link_snapshot(repository: Repository, snapshot: str, folder: Path) -> None:
    cache = repository.path / "snapshot-packs"
    async with locked(repository.path / "snapshot-packs+lock"):
        if not (cache / snapshot).exists():
            await to_the_end(_drop_unused, cache)
            async with temporary(cache) as draft:
                await pack(repository.git, [snapshot], draft, "--revs")
                draft.rename(cache / snapshot)
        await to_the_end(_link, (cache / snapshot).iterdir(), folder)


def _drop_unused(cache: Path) -> None:
    cache.mkdir(exist_ok=True)
    for folder in cache.iterdir():
        if all(file.stat().st_nlink == 1 for file in folder.iterdir()):
            remove(folder)


def _link(files: Iterable[Path], folder: Path) -> None:
    for file in files:
        try:
            os.link(file, folder / file.name)
        except OSError:  # a disk without hard links
            shutil.copy(file, folder)


async def _pack_own_commits(clone: Clone, wanted: list[str], folder: Path) -> None:
    """What the model's commits, stashes and index need. They are read as data, with none of its settings."""
    own = clone.path / ".git/objects"
    loose = (Path(parent).name + name for parent, _, names in os.walk(own) for name in names)
    tips = [name for name in loose if re.fullmatch("[0-9a-f]{40}", name)]
    git = with_objects(clone.repository.git, own).using(GIT_INDEX_FILE=clone.path / ".git/index")
    await pack(git, [*tips, *wanted], folder, "--revs", "--indexed-objects")
