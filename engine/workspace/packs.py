"""The git objects that a clone can read, which are nothing else of the private repository.

The operator's history, and what the snapshot adds to it, are packed once and hard-linked into each clone.
What the run's work adds is one more pack.
"""

import os
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from engine.workspace.clone import Clone
from engine.workspace.disk import link_all, obstacle, remove, temporary, to_the_end
from engine.workspace.git import IDENTITY, Git, GitError, locked, split
from engine.workspace.histories import Histories, History
from engine.workspace.repository import SUBMODULE, Repository, pack, with_objects, write_object

_ALTERNATES = ".git/objects/info/alternates"


@dataclass(frozen=True)
class Supplied:
    history: History
    snapshot: str
    start: str  # the commit that has the snapshot's files in the clone


async def supply(clone: Clone, histories: Histories, history_id: str) -> Supplied:
    """Replace the clone's packs. Should this be cut short, the clone has the old ones or none."""
    repository = clone.repository
    snapshot = (await repository.git.line("rev-list", "--max-parents=0", clone.base)).split()[0]
    async with temporary(clone.objects.parent) as draft:
        (folder := draft / "objects/pack").mkdir(parents=True)
        history = await histories.supply(history_id, folder)
        git, head = with_objects(repository.git, folder.parent), history.tips.get("HEAD", "")
        start = await _on_top(git, head, await repository.tree(snapshot), folder.parent) if head else snapshot
        if start != head or history.partial:
            await _link_snapshot(repository, git, snapshot, "" if history.partial else head, folder)
        if clone.base != snapshot:
            await pack(git, await _added(git, snapshot, await repository.tree(clone.base)), folder)
        await _put_in_place(clone, folder.parent)
    return Supplied(history, snapshot, start)


async def upgrade(clone: Clone) -> None:
    """The first release's clones borrowed from the private repository, and their HEAD is in it."""
    async with temporary(clone.objects.parent) as draft:
        (folder := draft / "objects/pack").mkdir(parents=True)
        await pack(clone.repository.git, [clone.base], folder, "--revs")
        if not obstacle(clone.path, _ALTERNATES):
            with suppress(GitError):  # a `.git` that the model broke has nothing to keep
                await _pack_own_commits(clone, folder)
        await _put_in_place(clone, folder.parent)


def point_at_packs(clone: Clone) -> None:
    """The model's `.git` is its own to break, so no link in it is followed and nothing missing is remade."""
    alternates = clone.path / _ALTERNATES
    if not obstacle(clone.path, _ALTERNATES) and alternates.parent.exists():
        remove(alternates)
        alternates.write_bytes(os.fsencode(f"{clone.objects}\n"))


async def _put_in_place(clone: Clone, objects: Path) -> None:
    await to_the_end(remove, clone.objects)
    objects.rename(clone.objects)


async def _on_top(git: Git, head: str, tree: str, objects: Path) -> str:
    """`head`, or a commit on it of what the operator has not committed. Every clone gets the same id."""
    committed, date = (await git.line("rev-list", "-1", "--format=%T %ct", head)).split()[-2:]
    if committed == tree:
        return head
    who = "{NAME} <{EMAIL}>".format_map(IDENTITY) + f" {date} +0000"
    text = f"tree {tree}\nparent {head}\nauthor {who}\ncommitter {who}\n\nUncommitted changes\n"
    return write_object(objects, "commit", text.encode())


async def _added(git: Git, old: str, tree: str) -> list[str]:
    """The objects of `tree` that differ from those at the same place in `old`."""
    records = split(await git.run("diff-tree", "-r", "-t", "-z", "--no-renames", "--raw", old, tree))[::2]
    fields = (record.split() for record in records)
    return [tree, *(id for _, mode, _, id, _ in fields if int(mode, 8) not in (0, SUBMODULE))]


async def _link_snapshot(repository: Repository, git: Git, snapshot: str, head: str, folder: Path) -> None:
    cache = repository.path / "snapshot-packs"
    made = cache / f"{snapshot}{head}"
    async with locked(repository.path / "snapshot-packs+lock"):
        if not made.exists():
            await to_the_end(_drop_unused, cache)
            async with temporary(cache) as draft:
                if head:
                    await pack(git, await _added(git, head, await repository.tree(snapshot)), draft)
                else:
                    await pack(git, [snapshot], draft, "--revs")
                draft.rename(made)
        await to_the_end(link_all, made.iterdir(), folder)


def _drop_unused(cache: Path) -> None:
    cache.mkdir(exist_ok=True)
    for folder in cache.iterdir():
        if all(file.stat().st_nlink == 1 for file in folder.iterdir()):
            remove(folder)


async def _pack_own_commits(clone: Clone, folder: Path) -> None:
    """What the model's commits, stashes and index need. They are read as data, with none of its settings."""
    own = clone.path / ".git/objects"
    loose = (Path(parent).name + name for parent, _, names in os.walk(own) for name in names)
    tips = [name for name in loose if re.fullmatch("[0-9a-f]{40}", name)]
    git = with_objects(clone.repository.git, own).using(GIT_INDEX_FILE=clone.path / ".git/index")
    await pack(git, [*tips, f"^{clone.base}"], folder, "--revs", "--indexed-objects")
