"""Keeping a model's reads and writes inside its clone."""

import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from engine.workspace import loans
from engine.workspace.clone import Clone


class PathRefused(Exception):
    """The message goes to the model, so it says what to do instead."""


@dataclass(frozen=True)
class Place:
    """A checked path. It is opened without following links, which a command may have made since the check."""

    root: Path
    parts: tuple[str, ...]
    name: str  # relative to the clone

    @contextmanager
    def folder(self) -> Iterator[int]:
        with descend(self.root, self.parts) as folder:
            yield folder

    def open(self) -> BinaryIO:
        *parents, last = self.parts or (".",)
        with descend(self.root, parents) as folder:
            self._mode(folder, last)
            # Without O_NONBLOCK, a FIFO put here a moment ago would hang the open.
            return open(os.open(last, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder), "rb")

    def write(self, data: bytes) -> None:
        """Replace the file in one step, keeping its mode."""
        *parents, last = self.parts or (".",)
        draft = f".crewlet-{os.urandom(6).hex()}.tmp"
        with descend(self.root, parents, create=True) as folder:
            try:
                flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
                with open(os.open(draft, flags, 0o666, dir_fd=folder), "wb") as file:
                    with suppress(FileNotFoundError):
                        os.fchmod(file.fileno(), self._mode(folder, last))
                    file.write(data)
                    file.flush()
                    os.fsync(file.fileno())
                os.replace(draft, last, src_dir_fd=folder, dst_dir_fd=folder)
            finally:
                with suppress(FileNotFoundError):
                    os.unlink(draft, dir_fd=folder)

    def _mode(self, folder: int, last: str) -> int:
        mode = os.stat(last, dir_fd=folder, follow_symlinks=False).st_mode
        if stat.S_ISDIR(mode):
            raise PathRefused(f"{self.name} is a folder. Use list_dir, or name a file in it.")
        if not stat.S_ISREG(mode):
            raise PathRefused(f"{self.name} is a pipe, socket, device or link loop, not a file.")
        return stat.S_IMODE(mode)


def confine(clone: Clone, path: str, *, write: bool = False) -> Place:
    """Where `path` leads, once its links are followed. Raises PathRefused unless that is allowed."""
    if "\0" in path:
        raise PathRefused("A path cannot hold a NUL character.")
    root = clone.path
    if Path(path).is_relative_to(clone.source) and not Path(path).is_relative_to(root):
        path = str(Path(path).relative_to(clone.source))  # where commands see the clone
    target = _real(root / path)
    if not target.is_relative_to(root):
        raise PathRefused(_why_outside(clone, path))
    relative = target.relative_to(root)
    name = str(relative)
    if write and any(part.casefold() == ".git" for part in (*Path(path).parts, *relative.parts)):
        raise PathRefused(f"{path} is inside .git, which only git may change. Edit the project's files.")
    for shared in clone.shared:
        if write and Path(name.casefold()).is_relative_to(shared.casefold()):
            raise PathRefused(f"{shared} is shared with the operator and is read-only. Write elsewhere.")
        if relative.is_relative_to(shared):
            return _in_shared(clone, shared, relative.relative_to(shared), name)
    return Place(root, relative.parts, name)


def _in_shared(clone: Clone, shared: str, relative: Path, name: str) -> Place:
    """A file as commands last left it, or else the operator's."""
    origin = clone.source / shared
    for own, inner in ((clone.path, Path(name)), (loans.layers(clone, origin) / "upper", relative)):
        if _real(own / inner) == own / inner and os.path.isfile(own / inner) and os.path.getsize(own / inner):
            return Place(own, inner.parts, name)
    root = _real(origin)
    target = _real(root / relative)
    if not target.is_relative_to(root):
        raise PathRefused(f"{name} is a link that leads outside the shared folder. Use the file it names.")
    hidden = loans.Loan(root, "none", "none", in_clone=shared).hidden()
    if any(target.is_relative_to(root / path) for path in hidden):
        raise PathRefused(f"{name} is not shared, since it may hold a login or an old result.")
    return Place(root.parent, target.relative_to(root.parent).parts, name)


def _why_outside(clone: Clone, path: str) -> str:
    written = Path(os.path.abspath(clone.path / path))
    if written.is_relative_to(clone.path):
        return f"{path} goes through a link that leads outside the workspace. Use a path inside it."
    return f"{path} is outside the workspace. Use a path relative to its root."


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))  # Path.resolve raises on a loop of links


@contextmanager
def descend(root: Path, parts: Iterable[str], *, create: bool = False) -> Iterator[int]:
    """Open a folder below `root` without following any link."""
    folder = os.open(root, os.O_RDONLY | os.O_DIRECTORY)
    try:
        for part in parts:
            if create:
                with suppress(FileExistsError):
                    os.mkdir(part, dir_fd=folder)
            parent = folder
            folder = os.open(part, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=parent)
            os.close(parent)
        yield folder
    finally:
        os.close(folder)
