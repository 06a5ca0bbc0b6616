"""Getting a clone ready for a command: its home, its settings, and code that is really its own."""

import os
import re
import shutil
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from engine.core.secrets import Secrets, without_logins
from engine.workspace import system
from engine.workspace.clone import Clone
from engine.workspace.git import IDENTITY
from engine.workspace.toolchains import HOME_SETTINGS, settings

_PERSONAL = re.compile(r"[^=]*(auth|token|passw|secret|key)[^=]*=|\s*(cache|prefix|store)", re.I)
_XML_PERSONAL = re.compile(r"<!--.*?-->|<(servers|username|password|properties)>.*?</\1>", re.S)
_NAMES_THE_SOURCE = ("bin/*", "lib/python*/site-packages/*.pth", "lib/python*/site-packages/__editable__*.py")
_LARGEST_SCRIPT = 10_000_000


def make_scratch(clone: Clone, secrets: Secrets) -> None:
    """The package mirrors of the operator and the machine, without logins. They are written only once."""
    (clone.scratch / "tmp").mkdir(parents=True, exist_ok=True)
    home, copies = clone.scratch / "home", clone.scratch / "system"
    with suppress(FileExistsError):
        home.mkdir()
        (home / ".gitconfig").write_text("[user]\nname = {NAME}\nemail = {EMAIL}\n".format_map(IDENTITY))
        _copy_settings(HOME_SETTINGS, home, secrets)
    with suppress(FileExistsError):
        copies.mkdir()
        _copy_settings(system.SETTINGS, copies, secrets)


def _copy_settings(names: Sequence[str], folder: Path, secrets: Secrets) -> None:
    for name, text in settings(names):
        lines = without_logins(_XML_PERSONAL.sub("", text)).splitlines(keepends=True)
        kept = (line for line in lines if not (_PERSONAL.match(line) or secrets.found_in(line)))
        copy = folder / name.removeprefix("/")
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_text("".join(kept))


def drop_bytecode(clone: Clone) -> None:
    """Python trusts a .pyc whose source has the same size and second, so one can outlive a quick edit."""
    for folder, folders, files, descriptor in os.fwalk(clone.path):
        folders[:] = [] if "pyvenv.cfg" in files else set(folders) - {".git", "node_modules"}
        for name in files if folder.endswith("/__pycache__") else ():
            with suppress(OSError):
                second = int(os.stat(f"../{name.partition('.')[0]}.py", dir_fd=descriptor).st_mtime)
                flags = os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW
                with open(os.open(name, flags, dir_fd=descriptor), "rb") as compiled:
                    # Any other is ignored by Python, and may be a file that the project tracks.
                    if os.pread(compiled.fileno(), 4, 8) == (second % 2**32).to_bytes(4, "little"):
                        os.unlink(name, dir_fd=descriptor)


def stand_in(clone: Clone, env: dict[str, str]) -> None:
    """Where nothing can be mounted: copy the shared paths, and steer Python from the source to the clone."""
    source = str(clone.source)
    copy_in(clone, clone.shared)
    site = clone.scratch / "site"
    if not site.exists():
        site.mkdir()
        shutil.copy(Path(__file__).with_name("redirect.py"), site / "sitecustomize.py")
    env["PYTHONPATH"] = os.pathsep.join(filter(None, (str(site), env.get("PYTHONPATH"))))
    env |= {"CREWLET_SOURCE": source, "CREWLET_CLONE": str(clone.path)}
    folders = []
    for folder in map(Path, os.get_exec_path(env)):
        if folder.is_relative_to(source) and not folder.is_relative_to(clone.path):
            folders.append(clone.path / folder.relative_to(source))
        folders.append(folder)
    env["PATH"] = os.pathsep.join(map(str, folders))


def copy_in(clone: Clone, paths: Sequence[str]) -> None:
    """Give the clone its own copy of each of the operator's paths that it lacks."""
    for path in paths:
        copy = clone.path / path
        with suppress(OSError):
            copy.rmdir()  # an empty mount point
        inside = Path(os.path.realpath(copy)).is_relative_to(clone.path)
        if inside and os.path.exists(clone.source / path) and not os.path.lexists(copy):
            _copy(clone, clone.source / path, copy)


def _copy(clone: Clone, origin: Path, copy: Path) -> None:
    """Copied aside and then moved in, so that a crash never leaves half an environment."""
    with tempfile.TemporaryDirectory(dir=clone.scratch) as aside:
        draft = Path(aside, "copy")
        if origin.is_dir():
            shutil.copytree(origin, draft, symlinks=True)
            _repoint(draft, str(clone.source), str(clone.path))
        else:
            shutil.copy2(origin, draft)
        copy.parent.mkdir(parents=True, exist_ok=True)
        draft.rename(copy)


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
