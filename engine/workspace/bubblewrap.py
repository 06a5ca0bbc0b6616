"""A sandbox policy as bubblewrap's arguments, for Linux."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from engine.workspace import system
from engine.workspace.disk import remove
from engine.workspace.policy import SandboxPolicy, inside, real

_ISOLATION = ["--unshare-all", "--die-with-parent", "--cap-drop", "ALL", "--dev", "/dev", "--proc", "/proc"]
PROBE = ["--ro-bind", "/", "/", *_ISOLATION]
_TMP = Path("/tmp")
_NODE_CACHES = (".cache", ".vite", ".vite-temp")


def arguments(policy: SandboxPolicy) -> list[str]:
    """The root starts empty, and holds only what is mounted here."""
    clone = policy.clone
    home, state = clone.scratch / "home", clone.repository.path.parent
    mounts = {path: ["--ro-bind-try", str(path)] for path in (*policy.readable, clone.objects)}
    mounts |= {link: ["--symlink", target] for link, target in policy.links.items()}
    for name in system.SETTINGS:
        if not inside(real(name), policy.readable):
            mounts[Path(name)] = ["--ro-bind-try", f"{clone.scratch}/system{name}"]
    mounts[_TMP] = ["--bind", str(clone.scratch / "tmp")]
    mounts[Path("/var/tmp")] = ["--tmpfs"]
    mounts[home] = ["--bind", str(home)]
    for path in (*policy.hidden, *_sockets(policy)):
        mounts[path] = ["--tmpfs"] if os.path.isdir(path) else ["--dev-bind", os.devnull]
    # At the operator's path too, where editable installs and scripts' first lines look for the project.
    for view in (clone.source, clone.path):
        # A state folder inside the workspace must stay reachable under the clone that covers it.
        mounts = {p: how for p, how in mounts.items() if not inside(p, [view]) or inside(p.parent, [state])}
        mounts |= {view / relative: how for relative, how in _clone_mounts(policy)}
    argv = [*_ISOLATION, *(["--share-net"] if policy.network else [])]
    for path in sorted(mounts):
        if inside(path.parent, [_TMP]):
            _clear_way(clone.scratch / "tmp", path.relative_to(_TMP), for_link=path in policy.links)
        argv += [*mounts[path], str(path)]
    return [*argv, "--remount-ro", "/", "--chdir", str(clone.path)]


def _clone_mounts(policy: SandboxPolicy) -> Iterator[tuple[Path, list[str]]]:
    clone, root = policy.clone, policy.clone.path
    fixed = {path.relative_to(root): path for path in clone.protected if os.path.exists(path)}
    fixed |= {path: clone.source / path for path in policy.borrowed}
    yield Path(), ["--bind", str(root)]
    for relative, origin in fixed.items():
        if real(root / relative) != real(root) / relative:
            continue  # a link that the model controls must not decide where a mount lands
        # A mount point cannot be renamed, so no folder above can be swapped for a writable one.
        for parent in relative.parents[:-1]:
            if os.path.isdir(root / parent):
                yield parent, ["--bind", str(root / parent)]
        yield relative, ["--ro-bind", str(origin)]
        for cache in _NODE_CACHES if relative.name == "node_modules" else ():
            if os.path.isdir(origin / cache):
                yield relative / cache, ["--tmpfs"]


def _sockets(policy: SandboxPolicy) -> Iterator[Path]:
    """A read-only mount does not stop a connection, so each listening socket in view is covered."""
    listed = Path("/proc/net/unix").read_text(errors="replace")
    for path in map(real, set(re.findall(r" 00010000 \S+ \S+ +\d+ (/.*)", listed))):
        with suppress(OSError):
            if inside(path, policy.readable) and path.is_socket():
                yield path


def _clear_way(root: Path, relative: Path, *, for_link: bool) -> None:
    """Remove what an earlier command left where a mount point or a link will be made."""
    for step in (*reversed(relative.parents), relative):
        if os.path.islink(root / step):
            (root / step).unlink()
    if for_link:
        remove(root / relative)
