"""Removing from a clone all that was done in it, without writing its untouched files again."""

import os
import stat
from contextlib import suppress
from pathlib import Path

from engine.workspace.disk import parents, remove, to_the_end
from engine.workspace.repository import Repository

# Files beside a clone's work tree.
READY = "ready"  # holds its commit, and exists only while it is whole
UNTOUCHED = "untouched"  # was last changed before anyone had the clone
REUSED = ("work", "index")


async def remove_traces(repository: Repository, home: Path) -> None:
    """Leave only the index, and those of its files whose change time, which no command can set, is old."""
    since = (home / UNTOUCHED).stat().st_ctime_ns
    files = await repository.git.in_tree(home, home / "index").names("ls-files")
    await to_the_end(_remove_changed, home, files, since)


def _remove_changed(home: Path, paths: list[str], since: int) -> None:
    for beside in list(home.iterdir()):
        if beside.name not in (*REUSED, UNTOUCHED):
            remove(beside)
    root, files, usual = home / "work", set(paths), _folder_marks(home)
    folders = {up for folder in {path[: path.rfind("/") + 1] for path in paths} for up in parents(folder)}
    if root.is_symlink():
        raise NotADirectoryError(root)
    root.chmod(stat.S_IMODE(usual[0]))
    if _folder_marks(root) != usual:
        raise PermissionError(root)
    waiting = [""]
    while waiting:
        prefix = waiting.pop()
        descriptor = os.open(root / prefix, os.O_RDONLY | os.O_NOFOLLOW)
        try:  # a name is looked up sooner than a whole path
            for entry in list(os.scandir(descriptor)):
                path = prefix + entry.name
                if entry.is_dir(follow_symlinks=False):
                    if path in folders and _folder_marks(root / path) == usual:
                        waiting.append(f"{path}/")
                        continue
                elif path in files and entry.stat(follow_symlinks=False).st_ctime_ns < since:
                    continue
                remove(root / path)
        finally:
            os.close(descriptor)


def _folder_marks(folder: Path) -> tuple[int, list[str]]:
    """Its mode, and its extended attributes where Python can list them."""
    attributes = []
    with suppress(AttributeError, OSError):
        attributes = sorted(os.listxattr(folder))
    return folder.lstat().st_mode, attributes
