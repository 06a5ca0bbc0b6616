"""Changing the operator's files a step at a time, with a log that says exactly which steps were taken.

A file is never overwritten. It is swapped with its new version, and what comes out is examined before it
is deleted, so a save that lands at any moment is found and put back.
"""

import fcntl
import hashlib
import json
import os
import shutil
import stat
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, Self

from engine.workspace import syscalls
from engine.workspace.disk import obstacle
from engine.workspace.repository import Entry
from engine.workspace.threeway import same

Stamp = list[int]  # an item's inode, mode and time of writing, which tell ours from a copy of it


class Step(NamedTuple):
    path: str
    before: Entry | None
    after: Entry | None
    exact: bool = True  # else the umask has a say in the permissions of `after`


class Edited(Exception):
    """The path is not as it was when the steps were planned."""


def is_folder(entry: Entry | None) -> bool:
    return entry is not None and stat.S_ISDIR(entry.mode)


def look(root: Path, path: str) -> Entry | None:
    """What is at a path, following no symlink on the way to it."""
    return None if obstacle(root, path) else _entry(root / path)


def _entry(path: Path) -> Entry | None:
    try:
        about = path.lstat()
        if stat.S_ISLNK(about.st_mode):
            target = os.fsencode(os.readlink(path))
            return Entry(stat.S_IFLNK, hashlib.sha1(b"blob %d\0%s" % (len(target), target)).hexdigest())
        if not stat.S_ISREG(about.st_mode):
            return Entry(about.st_mode, "")
        with path.open("rb") as file:
            digest = hashlib.file_digest(file, lambda: hashlib.sha1(b"blob %d\0" % about.st_size))
        return Entry(about.st_mode, digest.hexdigest())
    except (FileNotFoundError, NotADirectoryError):
        return None


def _stamp(path: Path) -> Stamp:
    try:
        about = path.lstat()
    except (FileNotFoundError, NotADirectoryError):
        return []
    return [about.st_ino, about.st_mode, about.st_mtime_ns]


class Journal:
    """The first line holds the steps. Then each attempt at one has a line before it, and one after."""

    def __init__(self, file: BinaryIO, head: dict[str, Any], root: Path) -> None:
        self._file = file
        self._name = f".crewlet-tui-{head['token']}"
        self._open: tuple[int, Stamp] | None = None
        self.about: dict[str, Any] = head["about"]
        self.root = root
        self.steps = [
            Step(path, before and Entry(*before), after and Entry(*after), exact)
            for path, before, after, exact in head["steps"]
        ]
        self.taken: dict[int, Stamp] = {}
        self.set_aside: list[str] = []  # files that could not go back, since a newer one was in their place

    @classmethod
    def begin(cls, path: Path, root: Path, steps: list[Step], about: dict[str, Any]) -> Self:
        head = {"about": about, "root": str(root), "token": os.urandom(4).hex(), "steps": steps}
        journal = cls(path.open("xb", buffering=0), head, root)
        try:
            fcntl.flock(journal._file, fcntl.LOCK_EX)  # tells other commands that it is under way
            journal._log(head)
            os.fsync(journal._file.fileno())
        except BaseException:
            journal.close()
            path.unlink()
            raise
        return journal

    @classmethod
    def reopen(cls, path: Path, root: Path) -> Self | None:
        """None if it died before its first step. `root` stands in for a folder that has moved since."""
        whole, _, _ = path.read_bytes().rpartition(b"\n")
        if not whole:
            return None
        os.truncate(path, len(whole) + 1)
        head, *lines = map(json.loads, whole.split(b"\n"))
        journal = cls(path.open("ab", buffering=0), head, Path(head["root"]))
        if not journal.root.is_dir():
            journal.root = root
        for line in lines:
            journal._note(line)
        return journal

    def close(self) -> None:
        self._file.close()

    def carry_out(self, contents: Path) -> None:
        """`contents` holds each version under its id."""
        for index, step in enumerate(self.steps):
            if obstacle(self.root, step.path) or look(self.root, step.path) != step.before:
                raise Edited(step.path)
            if not self._attempt(index, contents):
                raise Edited(step.path)

    def roll_back(self, contents: Path) -> None:
        """Take back the steps that were taken, but none whose result has been touched since."""
        for index in sorted(self.taken, reverse=True):
            if self.is_ours(index):
                self._attempt(index, contents)

    def tidy(self) -> None:
        """Conclude the attempt that a crash or an error cut short, and remove what it left."""
        if self._open:
            self._conclude()
        for path in {os.path.join(os.path.dirname(step.path), self._name) for step in self.steps}:
            if not obstacle(self.root, path):
                self._clear(self.root / path)

    def is_ours(self, index: int) -> bool:
        """Whether the path is just as this step, which was taken, left it."""
        step = self.steps[index]
        if not same(look(self.root, step.path), step.after):
            return False
        return not step.after or is_folder(step.after) or _stamp(self.root / step.path) == self.taken[index]

    def is_untouched(self) -> bool:
        """Whether nobody else has changed any of the paths since the steps were planned."""
        latest = {self.steps[index].path: index for index in sorted(self.taken)}
        first = {step.path: step.before for step in reversed(self.steps)}
        return all(
            self.is_ours(latest[path]) if path in latest else look(self.root, path) == before
            for path, before in first.items()
        )

    def _sides(self, index: int) -> tuple[Entry | None, Entry | None]:
        """What an attempt finds and what it leaves. One at a step that was taken takes it back."""
        _, before, after, _ = self.steps[index]
        if index not in self.taken:
            return before, after
        if after and stat.S_ISREG(after.mode):
            after = after._replace(mode=self.taken[index][1])
        return after, before

    def _attempt(self, index: int, contents: Path) -> bool:
        step = self.steps[index]
        target, (had, wanted) = self.root / step.path, self._sides(index)
        new, old = self._beside(target)
        exact = step.exact or index in self.taken
        try:
            if wanted and not is_folder(wanted):
                _draft(new, target, contents / wanted.id, wanted.mode, exact=exact)
            self._record([index, _stamp(new)])
            if is_folder(had):
                if not os.listdir(target):
                    target.rmdir()
            elif wanted and is_folder(wanted):
                target.mkdir(stat.S_IMODE(wanted.mode))
                if exact:
                    target.chmod(stat.S_IMODE(wanted.mode))
            elif not (had and wanted and syscalls.exchange(new, target)):
                if had:
                    syscalls.move(target, old)
                if wanted:
                    syscalls.move(new, target)
        except (FileExistsError, FileNotFoundError, NotADirectoryError):  # the operator got there first
            if not self._open:
                return False
        return self._conclude()

    def _conclude(self) -> bool:
        """Whether the open attempt changed the path. It goes by the disk alone, so it works after a crash."""
        assert self._open
        index, stamp = self._open
        target, (had, wanted) = self.root / self.steps[index].path, self._sides(index)
        if obstacle(self.root, self.steps[index].path):
            self._record(False)
            return False
        if is_folder(had) or is_folder(wanted):
            done = is_folder(_entry(target)) == is_folder(wanted)
        else:
            done = self._settle_file(target, had, wanted, stamp)
        self._record(done)
        self._clear(target)
        return done

    def _settle_file(self, target: Path, had: Entry | None, wanted: Entry | None, stamp: Stamp) -> bool:
        def ours(path: Path) -> bool:
            return _stamp(path) == stamp and _is_idle(path, wanted and wanted._replace(mode=stamp[1]))

        aside = [path for path in self._beside(target) if os.path.lexists(path)]
        displaced = [path for path in aside if not ours(path)]
        in_place = bool(stamp) and _stamp(target)[:1] == stamp[:1]
        moved = in_place or (displaced == aside and bool(displaced or not had))
        if moved and all(_is_idle(path, had) for path in displaced):
            return True
        if displaced and ours(target):
            for path in set(aside).difference(displaced):
                path.unlink()
            for free in [path for path in self._beside(target) if path not in displaced][:1]:
                with suppress(FileNotFoundError):
                    syscalls.move(target, free)
                    displaced += [] if ours(free) else [free]
        for path in displaced:
            try:
                syscalls.move(path, target)
            except FileExistsError:
                kept = target.with_name(f"{target.name[:50]}.saved-{os.urandom(3).hex()}")
                syscalls.move(path, kept)
                self._record({"kept": str(kept.relative_to(self.root))})
        return False

    def _beside(self, target: Path) -> tuple[Path, Path]:
        return target.with_name(f"{self._name}.new"), target.with_name(f"{self._name}.old")

    def _clear(self, target: Path) -> None:
        for path in self._beside(target):
            if os.path.lexists(path):
                path.unlink()

    def _record(self, line: Any) -> None:
        self._log(line)
        self._note(line)

    def _log(self, line: Any) -> None:
        data, size = f"{json.dumps(line)}\n".encode(), self._file.seek(0, os.SEEK_END)
        try:
            while data:
                data = data[os.write(self._file.fileno(), data) :]
        except OSError:
            self._file.truncate(size)
            raise

    def _note(self, line: Any) -> None:
        if isinstance(line, list):
            self._open = line[0], line[1]
        elif isinstance(line, dict):
            self.set_aside.append(line["kept"])
        else:
            assert self._open
            (index, stamp), self._open = self._open, None
            if line and self.taken.pop(index, None) is None:
                self.taken[index] = stamp


def _is_idle(path: Path, expected: Entry | None) -> bool:
    """Whether no save is on its way in, and it holds what is expected. In that order, none is missed."""
    with suppress(FileNotFoundError, IsADirectoryError):
        return not (path.is_file() and syscalls.is_being_written(path)) and _entry(path) == expected
    return False


def _draft(draft: Path, target: Path, content: Path, mode: int, *, exact: bool) -> None:
    if stat.S_ISLNK(mode):
        os.symlink(content.read_bytes(), draft)
        return
    descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600 if exact else stat.S_IMODE(mode))
    with open(descriptor, "wb") as file, content.open("rb") as source:
        shutil.copyfileobj(source, file)
        file.flush()
        if exact:
            with suppress(FileNotFoundError, PermissionError):
                about = target.lstat()
                os.fchown(descriptor, about.st_uid, about.st_gid)
            os.fchmod(descriptor, stat.S_IMODE(mode))
        os.fsync(descriptor)
