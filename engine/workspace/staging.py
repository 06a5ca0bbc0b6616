"""Bringing an index into line with files on disk, without `git add` and its view of nested repositories."""

import os
import stat
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from engine.workspace.disk import obstacle
from engine.workspace.git import Git, joined
from engine.workspace.repository import drop_entries

_BATCH = 5000
_WORTH_A_PACK = 100


@dataclass
class Survey:
    """Paths that may have changed, sorted into files (with their sizes) and the rest."""

    files: dict[str, int] = field(default_factory=dict)
    gone: list[str] = field(default_factory=list)


def survey(root: Path, paths: Iterable[str]) -> Survey:
    """Sockets, pipes and whatever lies behind a symlink count as gone. Unreadable files are passed over."""
    found = Survey()
    blocked = cache(lambda folder: obstacle(root, f"{folder}/"))
    for path in paths:
        try:
            about = None if blocked(path.rpartition("/")[0]) else os.lstat(f"{root}/{path}")
        except FileNotFoundError:
            about = None
        except PermissionError:
            continue
        if about is None or not (stat.S_ISREG(about.st_mode) or stat.S_ISLNK(about.st_mode)):
            found.gone.append(path)
        elif stat.S_ISLNK(about.st_mode) or os.access(f"{root}/{path}", os.R_OK):
            found.files[path] = about.st_size
    return found


async def touched(git: Git) -> list[str]:
    """The index's paths whose files may differ from it."""
    return await git.names("diff-files", "--name-only", "--ignore-submodules")


async def stage(git: Git, found: Survey, *options: str) -> None:
    await drop_entries(git, found.gone)
    paths = sorted(found.files)
    git = git.using("core.fsyncMethod=fsync")  # in batch mode, git loses the packs that it streams
    if len(paths) >= _WORTH_A_PACK:
        # git streams "big" files into one pack, which is far quicker than a file for each object.
        # The padding stops glibc from growing and shrinking the heap for each one, which doubles the time.
        git = git.using("core.bigFileThreshold=1", MALLOC_TOP_PAD_="4000000")
    for start in range(0, len(paths), _BATCH):
        batch = joined(paths[start : start + _BATCH])
        await git.run(
            "update-index", "-z", "--add", "--remove", "--replace", *options, "--stdin", stdin=batch
        )
