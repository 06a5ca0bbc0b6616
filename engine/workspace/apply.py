"""Working out the steps that carry a diff onto the operator's folder as it is now."""

import asyncio
import os
import stat
from pathlib import Path

from engine.core.errors import Refused
from engine.workspace.disk import obstacle, parents
from engine.workspace.journal import Step, look
from engine.workspace.repository import Repository, blobs
from engine.workspace.threeway import Conflict, Item, carry, item, named


async def plan(repository: Repository, root: Path, state: Path, base: str, head: str) -> list[Step]:
    """Reads only. Raises Refused, naming the files, if any part of the diff does not fit."""
    differences = await repository.differences(base, head)
    contents = await blobs(repository.git, (entry for pair in differences.values() for entry in pair))
    present = await asyncio.to_thread(lambda: {path: look(root, path) for path in differences})
    steps, conflicts = [], []
    for path, (old, new) in differences.items():
        # A folder is no version of the file. Whether it is in the way depends on the other steps.
        now = None if _is_folder(present[path]) else present[path]
        try:
            after = await carry(repository, item(old, contents), item(new, contents), now)
        except Conflict:
            conflicts.append(path)
        else:
            if after != now:
                steps.append(Step(path, now, after))
    steps, blocked = await asyncio.to_thread(_with_folders, root, state, steps, set(differences))
    if conflicts or blocked:
        raise Refused(
            f"Nothing was changed: the diff conflicts with what is now in {named({*conflicts, *blocked})}."
        )
    return steps


def _is_folder(found: Item | None) -> bool:
    return found is not None and stat.S_ISDIR(found.mode)


def _with_folders(
    root: Path, state: Path, steps: list[Step], paths: set[str]
) -> tuple[list[Step], list[str]]:
    """The steps in a workable order, with those for folders, and the paths that something stands in."""
    removals = [step for step in steps if step.after is None]
    writes = [step for step in steps if step.after is not None]
    needed = {parent for step in writes for parent in parents(step.path)}
    gone = {step.path for step in removals}
    emptied = {parent for path in gone for parent in parents(path)} | {step.path for step in writes}
    blocked = [path for path in paths if _behind_symlink(root, path, paths) or _in_state(root, state, path)]
    for folder in sorted(emptied - needed, reverse=True):
        if _is_real_folder(root, folder):
            if all(f"{folder}/{name}" in gone for name in os.listdir(root / folder)):
                removals.append(Step(folder, look(root, folder), None))
                gone.add(folder)
            elif folder in paths:
                blocked.append(folder)
    missing = [folder for folder in sorted(needed) if not _is_real_folder(root, folder)]
    blocked += [folder for folder in missing if folder not in gone and look(root, folder)]
    return [*removals, *(Step(folder, None, Item(stat.S_IFDIR)) for folder in missing), *writes], blocked


def _is_real_folder(root: Path, path: str) -> bool:
    return not obstacle(root, f"{path}/") and (root / path).is_dir()


def _behind_symlink(root: Path, path: str, paths: set[str]) -> bool:
    found = obstacle(root, path)
    return found is not None and found not in paths and (root / found).is_symlink()


def _in_state(root: Path, state: Path, path: str) -> bool:
    return f"{root}/{path}/".startswith(f"{state}/") and not f"{root}/".startswith(f"{state}/")
