"""Working out the steps that carry a diff onto the operator's folder as it is now."""

import asyncio
import json
import os
import stat
from pathlib import Path

from engine.core.errors import Refused
from engine.workspace.disk import obstacle, parents, to_the_end, write_whole
from engine.workspace.journal import Step, look
from engine.workspace.repository import Entry, Repository, blobs
from engine.workspace.threeway import Conflict, Item, carry, item, named, same


async def plan(repository: Repository, root: Path, state: Path, base: str, head: str) -> list[Step]:
    """Changes nothing there. Raises Refused, naming the files, if any part of the diff does not fit."""
    differences = await repository.differences(base, head)
    contents = await blobs(repository.git, (entry for pair in differences.values() for entry in pair))
    present = await asyncio.to_thread(_present, root, differences)
    steps, conflicts = [], []
    for path, (old, new) in differences.items():
        now = present[path]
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
    return await to_the_end(_with_permissions, repository.path / "permissions.json", steps)


def _with_permissions(record: Path, steps: list[Step]) -> list[Step]:
    """git keeps no permissions, so a removed file's are noted: undo must not expose a private file."""
    noted: dict[str, int] = json.loads(record.read_bytes()) if record.exists() else {}
    removed = {step.path: step.before.mode for step in steps if step.before and not step.after}
    if removed:
        write_whole(record, json.dumps(noted | removed).encode())
    return [step if step.before else _as_new(step, noted.get(step.path)) for step in steps]


def _as_new(step: Step, earlier: int | None) -> Step:
    assert step.after
    mode = step.after.mode | (0o777 if step.after.mode & 0o100 else 0o666)
    if earlier and same(Item(earlier), Item(mode)):
        mode = earlier
    return step._replace(after=step.after._replace(mode=mode))


def _present(root: Path, differences: dict[str, tuple[Entry | None, Entry | None]]) -> dict[str, Item | None]:
    """Each path's version on disk. A folder is none: whether it is in the way depends on the other steps."""
    deleted = {path.casefold(): path for path, (_, new) in differences.items() if new is None}
    present: dict[str, Item | None] = {}
    for path in differences:
        found = look(root, path)
        twin = deleted.get(path.casefold(), path)
        # On a disk that ignores case, the new name of a file renamed by case alone finds the old file.
        renamed = (
            found and twin != path and look(root, twin) and _identity(root / twin) == _identity(root / path)
        )
        present[path] = None if not found or renamed or stat.S_ISDIR(found.mode) else found
    return present


def _identity(path: Path) -> int:
    return path.lstat().st_ino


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
    return [
        *removals,
        *(Step(folder, None, Item(stat.S_IFDIR | 0o777)) for folder in missing),
        *writes,
    ], blocked


def _is_real_folder(root: Path, path: str) -> bool:
    return not obstacle(root, f"{path}/") and (root / path).is_dir()


def _behind_symlink(root: Path, path: str, paths: set[str]) -> bool:
    found = obstacle(root, path)
    return found is not None and found not in paths and (root / found).is_symlink()


def _in_state(root: Path, state: Path, path: str) -> bool:
    return f"{root}/{path}/".startswith(f"{state}/") and not f"{root}/".startswith(f"{state}/")
