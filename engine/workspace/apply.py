"""Working out the steps that carry a diff onto the operator's folder as it is now."""

import asyncio
import os
import stat
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from engine.core.errors import Refused
from engine.workspace.disk import obstacle, parents
from engine.workspace.journal import Step, is_folder, look
from engine.workspace.receipts import Move
from engine.workspace.repository import Entry, Repository
from engine.workspace.threeway import carried_mode, carry, is_file, named, same, store_files
from engine.workspace.tracked import tracked

Differences = dict[str, tuple[Entry | None, Entry | None]]


@dataclass(frozen=True)
class Plan:
    steps: list[Step]
    paths: list[str]  # all that the diff names, also those that need no step
    staged: str  # a digest of what the operator's git holds for them
    empty: list[str]  # the empty folders that the steps write into


async def plan(
    repository: Repository, root: Path, state: Path, moves: Sequence[Move], keep: Collection[str] = ()
) -> Plan:
    """The steps that make one move after another, and remove no folder in `keep` for being empty.

    Changes nothing there. Raises Refused, naming the files, if any part does not fit.
    """
    diffs = [await repository.differences(*move) for move in moves]
    paths = {path: sides for diff in diffs for path, sides in diff.items()}
    index = await tracked(root, paths)
    if index.absent:
        raise Refused(
            f"Nothing was changed: the diff reaches outside your checkout, at {named(index.absent)}. "
            "Widen the sparse checkout, or fetch the submodule, and try again."
        )
    present = await asyncio.to_thread(_present, root, paths)
    present |= await _stored(repository, root, diffs, present)
    wanted, conflicts = dict(present), set()
    for diff in diffs:
        files = {path: (*sides, wanted[path]) for path, sides in diff.items()}
        carried = await carry(repository.git, repository.path, files)
        conflicts |= files.keys() - carried.keys()
        wanted |= carried
    for path, now in present.items():
        if now and (after := wanted[path]) and is_file(now) and is_file(after):  # also if a move deleted it
            wanted[path] = after._replace(mode=carried_mode(now.mode, after.mode, now.mode))
    steps = [Step(path, now, wanted[path]) for path, now in present.items() if wanted[path] != now]
    steps, blocked = await asyncio.to_thread(_with_folders, root, state, steps, set(paths), keep)
    if conflicts or blocked:
        raise Refused(
            f"Nothing was changed: the diff conflicts with what is now in {named({*conflicts, *blocked})}."
        )
    return Plan(steps, list(paths), index.digest, await asyncio.to_thread(_empty_folders, root, steps))


def with_permissions(steps: list[Step], earlier: Mapping[str, int]) -> list[Step]:
    """What comes back gets the permissions that it had, and what is new follows the umask."""

    def permitted(step: Step) -> Step:
        path, before, after, _ = step
        if not after or stat.S_ISLNK(after.mode):
            return step
        known = same(after._replace(mode=earlier.get(path, 0)), after)
        if before and is_file(before):
            restored = known and (before.mode ^ after.mode) & 0o100
            mode = after.mode & ~0o111 | earlier[path] & 0o111 if restored else after.mode
        elif known:
            mode = earlier[path]
        else:
            mode = after.mode | (0o777 if after.mode & 0o100 else 0o666)
        return Step(path, before, after._replace(mode=mode), exact=known or is_file(before))

    return list(map(permitted, steps))


async def _stored(
    repository: Repository, root: Path, diffs: list[Differences], present: dict[str, Entry | None]
) -> dict[str, Entry]:
    """Keep the operator's own versions of the files that are to be merged, for that and for undo."""
    own = {
        path: now
        for diff in diffs
        for path, sides in diff.items()
        if (now := present[path]) and all(side and is_file(side) and side.id != now.id for side in sides)
        if is_file(now)
    }
    ids = await store_files(repository.git, (root / path for path in own))
    return {path: now._replace(id=id) for (path, now), id in zip(own.items(), ids, strict=True)}


def _present(root: Path, differences: Differences) -> dict[str, Entry | None]:
    """Each path's version on disk. A folder is none: whether it is in the way depends on the other steps."""
    deleted = {path.casefold(): path for path, (_, new) in differences.items() if new is None}
    present: dict[str, Entry | None] = {}
    for path in differences:
        found = look(root, path)
        twin = deleted.get(path.casefold(), path)
        # On a disk that ignores case, the new name of a file renamed by case alone finds the old file.
        renamed = (
            found and twin != path and look(root, twin) and _identity(root / twin) == _identity(root / path)
        )
        present[path] = None if renamed or is_folder(found) else found
    return present


def _identity(path: Path) -> int:
    return path.lstat().st_ino


def _with_folders(
    root: Path, state: Path, steps: list[Step], paths: set[str], keep: Collection[str]
) -> tuple[list[Step], list[str]]:
    """The steps in a workable order, with those for folders, and the paths that something stands in."""
    removals = [step for step in steps if step.after is None]
    writes = [step for step in steps if step.after is not None]
    needed = {parent for step in writes for parent in parents(step.path)}
    gone = {step.path for step in removals}
    emptied = {parent for path in gone for parent in parents(path)} | {step.path for step in writes}
    blocked = [path for path in paths if _behind_symlink(root, path, paths) or _in_state(root, state, path)]
    for folder in sorted(emptied - needed, reverse=True):
        if _is_real_folder(root, folder) and (folder in paths or folder not in keep):
            if all(f"{folder}/{name}" in gone for name in os.listdir(root / folder)):
                removals.append(Step(folder, look(root, folder), None))
                gone.add(folder)
            elif folder in paths:
                blocked.append(folder)
    missing = [folder for folder in sorted(needed) if not _is_real_folder(root, folder)]
    blocked += [folder for folder in missing if folder not in gone and look(root, folder)]
    return [
        *removals,
        *(Step(folder, None, Entry(stat.S_IFDIR | 0o777, "")) for folder in missing),
        *writes,
    ], blocked


def _empty_folders(root: Path, steps: list[Step]) -> list[str]:
    above = {parent for step in steps if step.after for parent in parents(step.path)}
    return sorted(
        folder for folder in above if _is_real_folder(root, folder) and not os.listdir(root / folder)
    )


def _is_real_folder(root: Path, path: str) -> bool:
    return not obstacle(root, f"{path}/") and (root / path).is_dir()


def _behind_symlink(root: Path, path: str, paths: set[str]) -> bool:
    found = obstacle(root, path)
    return found is not None and found not in paths and (root / found).is_symlink()


def _in_state(root: Path, state: Path, path: str) -> bool:
    return f"{root}/{path}/".startswith(f"{state}/") and not f"{root}/".startswith(f"{state}/")
