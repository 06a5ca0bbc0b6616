"""Getting a clone ready for a command: its home, its settings, and code that is really its own."""

import os
import re
import shutil
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from engine.core.secrets import Secrets, without_logins
from engine.workspace import ecosystems, scan, system
from engine.workspace.clone import Clone
from engine.workspace.git import IDENTITY
from engine.workspace.loans import Loan
from engine.workspace.paths import descend
from engine.workspace.toolchains import settings
from engine.workspace.variables import SECRET_OPTION

_PERSONAL = re.compile(
    r"[^=]*(auth|token|passw|secret|key|credential|_pwd|_pat\b)[^=]*=|\s*(cache|prefix|store)", re.I
)
_XML_PERSONAL = re.compile(
    r"<!--.*?-->|<(servers|username|password|properties|localRepository)>.*?</\1>", re.S
)


def make_scratch(clone: Clone, secrets: Secrets) -> None:
    """The package mirrors of the operator and the machine, without logins. They are written only once."""
    (clone.scratch / "tmp").mkdir(parents=True, exist_ok=True)
    home, copies = clone.scratch / "home", clone.scratch / "system"
    with suppress(FileExistsError):
        home.mkdir()
        (home / ".gitconfig").write_text("[user]\nname = {NAME}\nemail = {EMAIL}\n".format_map(IDENTITY))
        _copy_settings(ecosystems.SETTINGS, home, secrets)
        for name, text in (one for row in ecosystems.TABLE for one in row.own_settings.items()):
            (home / name).parent.mkdir(parents=True, exist_ok=True)
            (home / name).write_text(f"{text}\n")
    with suppress(FileExistsError):
        copies.mkdir()
        _copy_settings(system.SETTINGS, copies, secrets)


def _copy_settings(names: Iterable[str], folder: Path, secrets: Secrets) -> None:
    for name, text in settings(names):
        lines = without_logins(SECRET_OPTION.sub("", _XML_PERSONAL.sub("", text))).splitlines(keepends=True)
        lines = [line for line in lines if re.match(ecosystems.SETTINGS.get(name, ""), line)]
        kept = (line for line in lines if not (_PERSONAL.match(line) or secrets.found_in(line)))
        copy = folder / name.removeprefix("/")
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_text("".join(kept))


def drop_bytecode(clone: Clone) -> None:
    """Python trusts a .pyc whose source has the same size and second, so one can outlive a quick edit."""
    for cache in scan.find(clone.path, _is_bytecode):
        with suppress(OSError), descend(clone.path, cache.relative_to(clone.path).parts) as folder:
            for name in os.listdir(folder):
                with suppress(OSError):
                    second = int(os.stat(f"../{name.partition('.')[0]}.py", dir_fd=folder).st_mtime)
                    flags = os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW
                    with open(os.open(name, flags, dir_fd=folder), "rb") as compiled:
                        # Any other is ignored by Python, and may be a file that the project tracks.
                        if os.pread(compiled.fileno(), 4, 8) == (second % 2**32).to_bytes(4, "little"):
                            os.unlink(name, dir_fd=folder)


def _is_bytecode(name: str, is_folder: bool) -> bool:
    return name == "__pycache__"


def link_caches(clone: Clone, lent: Sequence[Loan], shown: Sequence[Loan]) -> None:
    """Where nothing can be mounted, a link in the private home leads to each cache that is shown."""
    for loan in (loan for loan in lent if loan.in_home):
        *parents, last = loan.in_home.split("/")
        with suppress(OSError), descend(clone.scratch / "home", parents, create=True) as folder:
            if loan in shown:
                os.symlink(loan.origin, last, dir_fd=folder)
            elif os.readlink(last, dir_fd=folder):
                os.unlink(last, dir_fd=folder)


def stand_in(clone: Clone, env: dict[str, str]) -> None:
    """Where nothing can be mounted: steer Python from the source to the clone."""
    source = str(clone.source)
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
