"""Which state folder holds the history of an org file and a workspace, also after either is renamed.

A state folder never moves. Its `owner.json` says whose it is, by path and by what a rename keeps and a
copy does not: an inode and its time of creation. Nothing is written into the project.
"""

import hashlib
import itertools
import json
import os
import re
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Self

from engine.workspace.disk import write_whole
from engine.workspace.syscalls import created_at
from store.database import private_folder
from store.peek import is_used, latest_run

_FILE = "owner.json"


@dataclass(frozen=True)
class Owner:
    workspace: str
    org: str  # "" is the bundled crew, wherever it is installed
    workspace_id: str = ""
    org_id: str = ""
    org_name: str = ""  # editors replace a file as they save it, so its inode is not enough
    earlier: list[str] = field(default_factory=list, compare=False)  # where the workspace has been

    @classmethod
    def of(cls, org_file: Path | None, workspace: Path) -> Self:
        org, workspace = org_file and org_file.resolve(), workspace.resolve()
        name = None
        with suppress(OSError):
            name = re.search(rb"(?m)^name:.*\S", org.read_bytes()) if org and org.is_file() else None
        return cls(
            str(workspace),
            str(org or ""),
            _identity(workspace),
            _identity(org) if org else "",
            name[0].decode(errors="replace") if name else "",
        )

    @property
    def folder_name(self) -> str:
        digest = hashlib.sha256(bytes(Path(self.org)) + b"\0" + os.fsencode(self.workspace))
        return f"{Path(self.workspace).name[:40]}-{digest.hexdigest()[:12]}"

    def moved(self, workspace: str) -> Self:
        """An org file inside the workspace moves with it."""
        inside = self.org.startswith(f"{self.workspace}/")
        org = workspace + self.org.removeprefix(self.workspace) if inside else self.org
        return replace(self, workspace=workspace, org=org)


def owner_of(state: Path) -> Owner | None:
    with suppress(OSError, ValueError, TypeError):
        return Owner(**json.loads((state / _FILE).read_bytes()))
    return None


def claim(state: Path, owner: Owner) -> None:
    private_folder(state)
    if (was := owner_of(state)) != owner:
        earlier = [*was.earlier, was.workspace] if was else [latest_run(state)[0]]
        owner = replace(owner, earlier=sorted(set(earlier) - {"", owner.workspace}))
        with suppress(OSError):  # history can still be read on a full disk
            write_whole(state / _FILE, json.dumps(asdict(owner)).encode())


def find(home: Path, me: Owner) -> Path:
    """The state folder in `home` that is this owner's, or else the one to start."""
    usual = home / me.folder_name
    if _is_at(usual, me) and is_used(usual):
        return usual
    used = [state for state in sorted(home.glob("*/")) if _may_be(state, me) and is_used(state)]
    for test in (_is_at, _has_moved):
        found = [state for state in used if test(state, me)]
        found = [state for state in found if (owner_of(state) or me).org_id == me.org_id] or found
        if len(found) == 1 or (found and test is _is_at):
            return found[0]
    names = itertools.chain([usual], (Path(f"{usual}-{number}") for number in itertools.count(2)))
    return next(state for state in names if _is_at(state, me) or not (owner_of(state) or is_used(state)))


def nearby(home: Path, me: Owner) -> Iterator[tuple[Path, Path]]:
    """Histories that the operator may be looking for, each with the workspace that it was made in."""
    owners = {state: owner_of(state) or Owner(latest_run(state)[0], "?") for state in sorted(home.glob("*/"))}
    known = {mark for owner in owners.values() for mark in (owner.workspace, owner.workspace_id) if mark}
    for parent in Path(me.workspace).parents:
        if known & {str(parent), _identity(parent)}:
            state = find(home, Owner.of(Path(me.org) if me.org else None, parent))
            if is_used(state):
                yield state, parent
                return
    for state, owner in owners.items():
        workspace = Path(owner.workspace)
        if owner.workspace == me.workspace:
            lost = owner.org and not os.path.exists(owner.org)
        else:
            alike = owner.moved(me.workspace).org == me.org and owner.org_name == me.org_name
            lost = not workspace.exists() and (
                (me.org and alike) or workspace.name == Path(me.workspace).name
            )
        if lost and is_used(state):
            yield state, workspace


def _may_be(state: Path, me: Owner) -> bool:
    owner = owner_of(state)
    return not owner or owner.workspace == me.workspace or owner.workspace_id == me.workspace_id


def _is_at(state: Path, me: Owner) -> bool:
    """A path keeps its history, as for a fresh clone, unless the old folder was renamed beside it."""
    owner = owner_of(state)
    if owner is None:
        return state.name == me.folder_name
    if (owner.workspace, owner.org) != (me.workspace, me.org):
        return False
    if owner.workspace_id in ("", me.workspace_id):
        return True
    with suppress(OSError):
        return owner.workspace_id not in map(_identity, Path(me.workspace).parent.iterdir())
    return True


def _has_moved(state: Path, me: Owner) -> bool:
    owner = owner_of(state)
    if owner is None:
        return _has_moved_unmarked(state, me)
    if owner.workspace != me.workspace and not me.workspace_id:
        return False
    moved = owner.moved(me.workspace)
    if not _is_at(state, replace(me, org=owner.org)) and owner.workspace_id != me.workspace_id:
        return False
    if me.org in (owner.org, moved.org):
        return True
    if not (me.org and owner.org) or os.path.exists(moved.org):
        return False
    return bool(me.org_id and owner.org_id == me.org_id) or bool(
        me.org_name and owner.org_name == me.org_name
    )


def _has_moved_unmarked(state: Path, me: Owner) -> bool:
    """Version 0.1 named no owner. Its runs name their workspace, and the folder's name is a hash of both."""
    workspace, started = latest_run(state)
    if not workspace:
        return False
    if workspace != me.workspace and (os.path.exists(workspace) or not _has_snapshot_of(state, me.workspace)):
        return False

    def is_named_for(one: Owner) -> bool:
        return state.name in (one.moved(workspace).folder_name, replace(one, workspace=workspace).folder_name)

    if is_named_for(me) or not me.org:
        return is_named_for(me)
    org = Path(me.org)
    if any(is_named_for(replace(me, org=str(other))) for other in ("", *org.parent.glob("*"))):
        return False
    about = org.stat()  # it was there for that run, and has been renamed, but not edited, since
    return 0 < created_at(org) <= about.st_mtime < started < about.st_ctime


def _has_snapshot_of(state: Path, workspace: str) -> bool:
    """Whether the index of the last snapshot describes one of these very files, not a copy of it."""
    repository = state / "work.git"
    env = {"PATH": os.environ.get("PATH", os.defpath), "GIT_INDEX_FILE": f"{repository}/snapshot.index"}
    with suppress(OSError):
        command = ["git", f"--git-dir={repository}", "ls-files", "-z", "--debug"]
        listing = subprocess.run(command, env=env, cwd=state, capture_output=True).stdout
        entries = re.finditer(rb"([^\0\n]+)\0  ctime: (\d+):(\d+)\n.*\n.*ino: (\d+)", listing)
        for entry in itertools.islice(entries, 200):
            with suppress(OSError):
                about = Path(workspace, os.fsdecode(entry[1])).lstat()
                indexed = tuple(map(int, entry.groups()[1:]))
                if (*divmod(about.st_ctime_ns, 10**9), about.st_ino % 2**32) == indexed:
                    return True
    return False


def _identity(path: Path) -> str:
    """An inode alone is no identity: a new folder often gets that of one just deleted."""
    with suppress(OSError):
        if not path.is_symlink() and (created := created_at(path)):
            return f"{path.stat().st_ino}@{created!r}"
    return ""
