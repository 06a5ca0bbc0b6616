"""What a sandboxed command may read. Whatever is not listed does not exist for it."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from engine.workspace import system, toolchains
from engine.workspace.clone import Clone
from engine.workspace.environments import is_environment
from engine.workspace.secrets import has_secret_name

# These hold everybody's files, so none is shown whole, even if it is on PATH or a command names it.
_TOO_WIDE = "/home /root /Users /run /var/lib /var/tmp /tmp /mnt /media /Volumes /srv /opt /etc /usr/local"
_LOGIN_FILES = (".git", ".npmrc", ".condarc", "pip.conf", "settings.xml")
_INSTALLED = ("/.git", "/node_modules", "/site-packages", "/dist-packages")  # too large to search
_MOST_LINKS = 40  # as the kernel allows


@dataclass(frozen=True)
class SandboxPolicy:
    clone: Clone
    readable: list[Path]  # resolved
    links: dict[Path, str]  # the symlinks that lead to those, with their targets
    hidden: list[Path]  # although inside something readable
    borrowed: list[Path]  # relative: shared paths, and the operator's environments inside the workspace
    network: bool

    @classmethod
    def for_command(
        cls, clone: Clone, env: Mapping[str, str], command: str, granted: Iterable[Path], network: bool
    ) -> "SandboxPolicy":
        """`env` is the operator's, before the clone's folders join its PATH. `granted` is what they named."""
        source, state, home = clone.source, clone.repository.path.parent, real(Path.home())
        borrowed = [Path(path) for path in clone.shared if os.path.exists(source / path)]
        # An environment in the state folder may be a model's work, whose links could name any folder.
        named = [path for path in toolchains.named_environments(command) if not inside(real(path), [state])]
        shared = [source / path for path in borrowed]
        tools, projects = toolchains.needed(env, shared, map(real, named)), toolchains.projects(env, shared)
        too_wide = [home, state, *map(real, [*_TOO_WIDE.split(), os.environ.get("TMPDIR", "/tmp")])]
        apart = [state, source, Path("/proc"), Path("/dev")]  # the sandbox has its own of these, or none
        links: dict[Path, str] = {}
        base = [_follow(path, links) for path in system.readable()]
        extra = {_follow(path, links) for path in {*named, *tools, *projects, *granted}}
        for path in extra:
            if source in path.parents and (is_environment(path) or path.name == "node_modules"):
                borrowed.append(path.relative_to(source))
        shown = outermost(
            path
            for path in extra
            if not inside(path, [*base, *apart]) and not any(inside(wide, [path]) for wide in too_wide)
        )
        readable = outermost([*base, *shown])
        searched = outermost(path for path in map(real, projects) if inside(path, shown))
        secret = outermost([*_credentials(shown), *_credentials_below(searched, apart)])
        return cls(
            clone,
            readable,
            {link: target for link, target in links.items() if not inside(link, [*readable, *apart])},
            [*([state] if inside(state, readable) else []), *secret],
            outermost(path for path in borrowed if not inside(path, [*map(Path, clone.copied)])),
            network,
        )


def real(path: str | Path) -> Path:
    return Path(os.path.realpath(path))


def inside(path: Path, folders: Iterable[Path]) -> bool:
    return f"{path}/".startswith(tuple(f"{folder}".rstrip("/") + "/" for folder in folders))


def outermost(paths: Iterable[Path]) -> list[Path]:
    kept: list[Path] = []
    for path in sorted(paths):
        if not inside(path, kept[-1:]):
            kept.append(path)
    return kept


def _follow(path: Path, links: dict[Path, str]) -> Path:
    """Resolve a path, and note in `links` each symlink on the way."""
    reached, ahead, followed = "/", list(path.parts[1:]), 0
    while ahead:
        step = os.path.normpath(os.path.join(reached, ahead.pop(0)))
        if os.path.islink(step) and followed < _MOST_LINKS:
            links[Path(step)] = target = os.readlink(step)
            ahead[:0], followed = Path(target).parts, followed + 1
        else:
            reached = step
    return Path(reached)


def _credentials(folders: Iterable[Path]) -> Iterator[Path]:
    for folder in folders:
        with suppress(OSError), os.scandir(folder) as entries:
            for entry in entries:
                if _is_credential(entry.name) and not entry.is_symlink():
                    yield Path(entry)


def _credentials_below(projects: Iterable[Path], apart: list[Path]) -> Iterator[Path]:
    for project in projects:
        for parent, folders, files in os.walk(project):
            if "pyvenv.cfg" in files or parent.endswith(_INSTALLED) or inside(Path(parent), apart):
                folders.clear()
                continue
            # A folder called `secrets` or `credentials` is usually a package.
            dotted = [name for name in folders if name[0] == "."]
            for name in (*dotted, *files):
                if _is_credential(name) and not os.path.islink(f"{parent}/{name}"):
                    yield Path(parent, name)


def _is_credential(name: str) -> bool:
    return name in _LOGIN_FILES or has_secret_name(name)
