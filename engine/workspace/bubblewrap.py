"""A sandbox policy as bubblewrap's arguments, for Linux."""

import os
import re
import stat
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from engine.workspace import system
from engine.workspace.clone import Clone
from engine.workspace.loans import Loan
from engine.workspace.paths import descend
from engine.workspace.policy import SandboxPolicy, inside, real

Mounts = dict[Path, list[str]]  # the arguments that go before each path
_ISOLATION = ["--unshare-all", "--die-with-parent", "--cap-drop", "ALL", "--dev", "/dev", "--proc", "/proc"]
PROBE = ["--ro-bind", "/", "/", *_ISOLATION]
_TMP = Path("/tmp")


def root(clone: Clone) -> Path:
    """Where commands see the clone: at the operator's path, unless the state folder would be in its way."""
    return clone.path if inside(clone.path, [clone.source]) else clone.source


def home(clone: Clone) -> Path:
    """Where commands see their private home: at the operator's path, unless that is a system folder."""
    path = real(Path.home())
    return clone.scratch / "home" if path in (Path("/"), _TMP) or inside(path, [Path("/dev")]) else path


def arguments(
    policy: SandboxPolicy, lent: Sequence[Loan], merged: Mapping[Path, Path], pins: Mounts, share_net: bool
) -> list[str]:
    """The root starts empty, and holds only what is mounted here.

    `lent` is mounted from `merged`, or else read-only. `pins` is shared by the commands that run together.
    """
    clone = policy.clone
    state, private = (
        clone.repository.path.parent,
        {_TMP: clone.scratch / "tmp", home(clone): clone.scratch / "home"},
    )
    overlaid = [real(loan.origin) for loan in lent if loan.origin in merged]
    shown = [path for path in policy.readable if not inside(path, overlaid)]
    mounts = {state: ["--tmpfs"], Path("/var/tmp"): ["--tmpfs"]}
    mounts |= {path: ["--ro-bind-try", str(path)] for path in (*shown, clone.objects)}
    mounts |= {
        link: ["--symlink", target] for link, target in policy.links.items() if not inside(link, overlaid)
    }
    for name in system.SETTINGS:
        if not inside(real(name), policy.readable):
            mounts[Path(name)] = ["--ro-bind-try", f"{clone.scratch}/system{name}"]
    mounts |= {path: ["--bind", str(folder)] for path, folder in private.items()}
    for path in (*policy.hidden, *_sockets(policy)):
        mounts |= {} if inside(path, overlaid) else {path: _cover(path)}
    for loan in (loan for loan in lent if not loan.in_clone):
        for place in {real(loan.origin), *([home(clone) / loan.in_home] if loan.in_home else [])}:
            if os.path.isdir(place) or not inside(place, shown):  # a read-only folder takes no mount point
                mounts |= _lend(loan, place, merged)
    for view in dict.fromkeys((clone.source, root(clone))):
        # A state folder inside the workspace must stay reachable under the clone that covers it.
        mounts = {p: how for p, how in mounts.items() if not inside(p, [view]) or inside(p.parent, [state])}
        mounts |= {view / relative: how for relative, how in _clone_mounts(policy, lent, merged)}
    mounts.setdefault(clone.path, ["--symlink", str(clone.source)])  # which an older clone's scripts name
    _make_way(mounts, private, pins)
    argv = [*_ISOLATION, *(["--share-net"] if share_net else [])]
    for path in sorted(mounts):
        argv += [*mounts[path], str(path)]
    return [*argv, "--remount-ro", "/", "--chdir", str(root(clone))]


def _cover(path: Path) -> list[str]:
    return ["--tmpfs"] if os.path.isdir(path) else ["--dev-bind", os.devnull]


def _lend(loan: Loan, place: Path, merged: Mapping[Path, Path]) -> Mounts:
    if loan.origin in merged:
        return {place: ["--bind", str(merged[loan.origin])]}
    covers = {place / path: _cover(loan.origin / path) for path in loan.hidden()}
    return {place: ["--ro-bind", str(loan.origin)], **covers}


def _clone_mounts(
    policy: SandboxPolicy, lent: Sequence[Loan], merged: Mapping[Path, Path]
) -> Iterator[tuple[Path, list[str]]]:
    clone, top = policy.clone, policy.clone.path
    fixed = {path.relative_to(top): path for path in clone.protected if os.path.exists(path)}
    fixed |= {path: clone.source / path for path in policy.borrowed}
    read_only = [Loan(origin, "read-only", "read-only", str(path)) for path, origin in fixed.items()]
    yield Path(), ["--bind", str(top)]
    for loan in (*read_only, *(loan for loan in lent if loan.in_clone)):
        relative = Path(loan.in_clone)
        # A link that the model controls must not decide where a mount lands.
        with suppress(NotADirectoryError), descend(top, relative.parent.parts, create=True):
            point = top / relative
            if not point.is_symlink() and (not point.exists() or point.is_dir() == loan.origin.is_dir()):
                # A mount point cannot be renamed, so no folder above can be swapped for another.
                yield from ((parent, ["--bind", str(top / parent)]) for parent in relative.parents[:-1])
                yield from _lend(loan, relative, merged).items()


def _make_way(mounts: Mounts, private: Mapping[Path, Path], pins: Mounts) -> None:
    """Make the folders and links that lead to mount points in the private home and `/tmp`.

    The first command to run pins those folders, as mount points, and so does each that joins it.
    None of them can then swap a folder for a link while another's sandbox is being made.
    """
    ways = {path: mounts[path] for path in private if path in mounts}
    for path, how in list(mounts.items()):
        above = next((parent for parent in path.parents if parent in mounts), path)
        if above in private and above != path:
            relative = path.relative_to(above)
            _clear_way(private[above], relative, how)
            ways |= {
                above / parent: ["--bind", str(private[above] / parent)] for parent in relative.parents[:-1]
            }
            if how[0] == "--symlink":
                del mounts[path]
    pins.update({} if pins else ways)
    mounts |= {path: how for path, how in pins.items() if path not in mounts}


def _sockets(policy: SandboxPolicy) -> Iterator[Path]:
    """A read-only mount does not stop a connection, so each listening socket in view is covered."""
    listed = Path("/proc/net/unix").read_text(errors="replace")
    for path in map(real, set(re.findall(r" 00010000 \S+ \S+ +\d+ (/.*)", listed))):
        with suppress(OSError):
            if inside(path, policy.readable) and path.is_socket():
                yield path


def _clear_way(top: Path, relative: Path, how: list[str]) -> None:
    """Remove what an earlier command left where a mount point will be, or make the link that goes there."""
    is_file = how[0] != "--symlink" and len(how) > 1 and os.path.exists(how[1]) and not os.path.isdir(how[1])
    for step in (*reversed(relative.parents[:-1]), relative):
        with descend(top, step.parent.parts, create=True) as folder:
            target = how[1] if step == relative and how[0] == "--symlink" else ""
            with suppress(OSError):
                mode = os.lstat(step.name, dir_fd=folder).st_mode
                if stat.S_ISDIR(mode) and target:
                    os.rmdir(step.name, dir_fd=folder)
                elif stat.S_ISLNK(mode) and os.readlink(step.name, dir_fd=folder) == target:
                    return
                elif not (stat.S_ISREG(mode) and step == relative and is_file):
                    os.unlink(step.name, dir_fd=folder)  # which spares a folder
            if target:
                with suppress(FileExistsError):
                    os.symlink(target, step.name, dir_fd=folder)
