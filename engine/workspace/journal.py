"""Changing the operator's files all or nothing. Every step is on disk before the first is taken."""

import json
import os
import stat
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from engine.core.errors import Refused
from engine.workspace.disk import obstacle, write_whole
from engine.workspace.threeway import Item

_DRAFT = ".crewlet-tui-draft"


class Step(NamedTuple):
    path: str
    before: Item | None
    after: Item | None


def look(root: Path, path: str) -> Item | None:
    """What is at a path, following no symlink on the way to it."""
    if obstacle(root, path):
        return None
    try:
        mode = (root / path).lstat().st_mode
    except FileNotFoundError:
        return None
    if stat.S_ISLNK(mode):
        return Item(stat.S_IFLNK, os.fsencode(os.readlink(root / path)))
    return Item(mode, (root / path).read_bytes() if stat.S_ISREG(mode) else b"")


def carry_out(journal: Path, root: Path, steps: list[Step]) -> None:
    rows = [[step.path, _encoded(step.before), _encoded(step.after)] for step in steps]
    write_whole(journal, json.dumps({"root": str(root), "steps": rows}).encode())
    try:
        for step in steps:
            if obstacle(root, step.path) or look(root, step.path) != step.before:
                raise Refused(f"Nothing was changed: {step.path} was edited just now. Try again.")
            _put(root / step.path, step.after, exact=step.before is not None)
    except BaseException:
        roll_back(journal)
        raise
    journal.unlink()


def roll_back(journal: Path) -> None:
    """Take back the steps that were taken. What the operator has edited since then stays."""
    if not journal.exists():
        return
    record = json.loads(journal.read_bytes())
    root = Path(record["root"])
    for path, before, after in reversed(record["steps"]):
        target = root / path
        if obstacle(root, path) or not target.parent.is_dir():
            continue
        if os.path.lexists(target.with_name(_DRAFT)):
            target.with_name(_DRAFT).unlink()
        now = look(root, path)
        if _taken(Step(path, _decoded(before), _decoded(after)), now) and not _filled(target, now):
            _put(target, _decoded(before), exact=True)
    journal.unlink()


def _taken(step: Step, now: Item | None) -> bool:
    if step.before is None and step.after and now:  # the umask had a say in a new item's permissions
        return (stat.S_IFMT(now.mode), now.data) == (stat.S_IFMT(step.after.mode), step.after.data)
    return now == step.after


def _filled(target: Path, now: Item | None) -> bool:
    return now is not None and stat.S_ISDIR(now.mode) and any(target.iterdir())


def _put(target: Path, wanted: Item | None, *, exact: bool) -> None:
    """One atomic change. Permissions are `exact` for what existed; what is new follows the umask."""
    if wanted is None:
        (os.rmdir if stat.S_ISDIR(target.lstat().st_mode) else os.unlink)(target)
    elif stat.S_ISDIR(wanted.mode):
        target.mkdir(stat.S_IMODE(wanted.mode))
        if exact:
            target.chmod(stat.S_IMODE(wanted.mode))
    else:
        draft = target.with_name(_DRAFT)
        if stat.S_ISLNK(wanted.mode):
            os.symlink(wanted.data, draft)
        else:
            _write(draft, target, wanted, exact=exact)
        draft.replace(target)


def _write(draft: Path, target: Path, wanted: Item, *, exact: bool) -> None:
    permissions = 0o600 if exact else stat.S_IMODE(wanted.mode)
    descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, permissions)
    with open(descriptor, "wb") as file:
        file.write(wanted.data)
        file.flush()
        if exact:
            with suppress(FileNotFoundError, PermissionError):
                about = target.lstat()
                os.fchown(descriptor, about.st_uid, about.st_gid)
            os.fchmod(descriptor, stat.S_IMODE(wanted.mode))
        os.fsync(descriptor)


def _encoded(item: Item | None) -> tuple[int, str] | None:
    return (item.mode, item.data.decode("latin-1")) if item else None


def _decoded(row: tuple[int, str] | None) -> Item | None:
    return Item(row[0], row[1].encode("latin-1")) if row else None
