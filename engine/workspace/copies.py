"""A clone's own copies of shared paths. A command may be running, so no link in the clone is followed."""

import json
import os
import re
import shutil
import stat
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from engine.workspace.clone import Clone
from engine.workspace.disk import remove, write_whole
from engine.workspace.loans import Loan
from engine.workspace.paths import descend

_NAMES_THE_SOURCE = ("bin/*", "lib/python*/site-packages/*.pth", "lib/python*/site-packages/__editable__*.py")
_LARGEST_SCRIPT = 10_000_000
# Older than any source, so that make and Cargo build these again. A zip file can hold nothing before 1980.
_LONG_AGO = (315_705_600, 315_705_600)


def copy_in(
    clone: Clone, copied: Iterable[Loan], mounted: Iterable[Loan] = (), *, repoint: bool = False
) -> None:
    """Copy each that the clone lacks. What is put there, mount points too, is noted for `take_back`."""
    lacking = [loan for loan in copied if _is_vacant(clone.path / loan.in_clone)]
    placed = {loan.in_clone for loan in lacking if not os.path.lexists(clone.path / loan.in_clone)}
    placed |= {loan.in_clone for loan in mounted if not os.path.lexists(clone.path / loan.in_clone)}
    if not placed <= (noted := _noted(clone)):
        _note(clone, noted | placed)
    for loan in lacking:
        with suppress(NotADirectoryError, IsADirectoryError):  # the model has put something else there
            _copy(clone, loan, repoint)


def take_back(clone: Clone) -> None:
    """Remove what was put there for paths that are no longer shared."""
    noted = _noted(clone)
    for name in noted.difference(clone.shared):
        *parents, last = name.split("/")
        with suppress(FileNotFoundError, NotADirectoryError), descend(clone.path, parents) as folder:
            aside = Path(tempfile.mkdtemp(dir=clone.scratch))
            os.rename(last, aside / "old", src_dir_fd=folder)
            remove(aside)
    if not noted.issubset(clone.shared):
        _note(clone, noted.intersection(clone.shared))


def _noted(clone: Clone) -> set[str]:
    with suppress(OSError, ValueError):
        return set(json.loads((clone.scratch / "lent.json").read_bytes()))
    return set()


def _note(clone: Clone, names: set[str]) -> None:
    write_whole(clone.scratch / "lent.json", json.dumps(sorted(names)).encode())


def _is_vacant(path: Path) -> bool:
    """An empty file or folder is what a mount leaves."""
    try:
        about = path.lstat()
        return not os.listdir(path) if stat.S_ISDIR(about.st_mode) else about.st_size == 0
    except OSError as error:
        return isinstance(error, FileNotFoundError)


def _copy(clone: Clone, loan: Loan, repoint: bool) -> None:
    """Copied aside and then moved in, so that a crash never leaves half an environment."""
    origin, hidden = loan.origin, {loan.origin / path for path in loan.hidden()}
    *parents, last = loan.in_clone.split("/")
    with tempfile.TemporaryDirectory(dir=clone.scratch) as aside:
        draft = Path(aside, "copy")
        if origin.is_dir():
            shutil.copytree(
                origin, draft, True, lambda folder, names: [n for n in names if Path(folder, n) in hidden]
            )
            if repoint:
                _repoint(draft, str(clone.source), str(clone.path))
        else:
            shutil.copy(origin, draft)
        for path in draft.rglob("*") if last == ".fingerprint" else [draft] if draft.is_file() else []:
            os.utime(path, _LONG_AGO, follow_symlinks=False)
        with descend(clone.path, parents, create=True) as folder:
            os.rename(draft, last, dst_dir_fd=folder)


def _repoint(folder: Path, source: str, clone: str) -> None:
    """Make a copy's links, scripts and editable installs name the clone where they named the source."""
    for path in folder.rglob("*"):
        if path.is_symlink() and (target := path.readlink()).is_relative_to(source):
            path.unlink()
            path.symlink_to(clone / target.relative_to(source))
    old, new = re.compile(re.escape(os.fsencode(source)) + rb"(?![^/'\"\s])"), os.fsencode(clone)
    for path in (path for pattern in _NAMES_THE_SOURCE for path in folder.glob(pattern)):
        small = path.is_file() and not path.is_symlink() and path.stat().st_size <= _LARGEST_SCRIPT
        if small and b"\0" not in (text := path.read_bytes()):
            text, count = old.subn(lambda _: new, text)
            if count:
                # A first line cannot quote a path with a space in it, but a shell can.
                through_shell = rb"""#!/bin/sh\n'''exec' "\1" "$0" "$@"\n' '''"""
                path.write_bytes(re.sub(rb"\A#!(/.*/bin/python[\d.]*)(?=\n)", through_shell, text))
