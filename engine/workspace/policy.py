"""What a sandboxed command may read. Whatever is not listed does not exist for it."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import filterfalse
from pathlib import Path

from engine.workspace import scan, system, toolchains
from engine.workspace.clone import Clone
from engine.workspace.environments import is_environment
from engine.workspace.loans import Loan
from engine.workspace.secrets import has_secret_name

# These hold everybody's files, so none is shown whole, even if it is on PATH or a command names it.
_TOO_WIDE = "/home /root /Users /run /var/lib /var/tmp /tmp /mnt /media /Volumes /srv /opt /etc /usr/local"
_LOGIN_FILES = (".git", ".npmrc", ".condarc", "pip.conf", "settings.xml")
_MOST_LINKS = 40  # as the kernel allows


@dataclass(frozen=True)
class SandboxPolicy:
    clone: Clone
    readable: list[Path]  # resolved
    links: dict[Path, str]  # the symlinks that lead to those, with their targets
    hidden: list[Path]  # although inside something readable
    borrowed: list[Path]  # relative: the operator's environments in the workspace that a command names
    network: bool

    @classmethod
    def for_command(
        cls,
        clone: Clone,
        env: Mapping[str, str],
        command: str,
        granted: Iterable[Path],
        network: bool,
        lent: Sequence[Loan] = (),
    ) -> "SandboxPolicy":
        """`env` is the operator's, before the clone's folders join its PATH. `granted` is what they named."""
        source, state, home = clone.source, clone.repository.path.parent, real(Path.home())
        # An environment in the state folder may be a model's work, whose links could name any folder.
        named = [path for path in toolchains.named_environments(command) if not inside(real(path), [state])]
        shared = [*(source / path for path in clone.shared), *filter(is_environment, clone.caches)]
        tools, projects = toolchains.needed(env, shared, map(real, named)), toolchains.projects(env, shared)
        too_wide = [home, state, *map(real, [*_TOO_WIDE.split(), os.environ.get("TMPDIR", "/tmp")])]
        apart = [state, source, Path("/proc"), Path("/dev")]  # the sandbox has its own of these, or none
        links: dict[Path, str] = {}
        base = [_follow(path, links) for path in system.readable()]
        for path in (Path.home(), *clone.caches):
            _follow(path, links)
        extra = {_follow(path, links) for path in {*named, *tools, *projects, *granted}}
        outside = {_follow(path, links) for path in clone.outside if os.path.exists(path)}
        borrowed = [
            path.relative_to(source)
            for path in extra
            if source in path.parents and (is_environment(path) or path.name == "node_modules")
            if not inside(path, [*shared, *(loan.origin for loan in lent)])
            if not is_environment(clone.path / path.relative_to(source))
        ]
        extra -= {folder for wide in too_wide for folder in (wide, *wide.parents)}
        outside = {path for path in outside if not inside(home, [path]) and path != real("/tmp")}
        shown = outermost(filterfalse(_within([*base, *apart]), extra | outside))
        readable = outermost([*base, *shown])
        searched = outermost(path for path in {*map(real, projects), *outside} if inside(path, shown))
        below = (path for folder in searched for path in scan.find(folder, _is_private, apart))
        secret = outermost(path for path in (*_credentials(shown), *below) if path not in outside)
        # A file that was granted by name shows through a hidden folder.
        readable += [path for path in outside if inside(path, secret)]
        return cls(
            clone,
            readable,
            {link: links[link] for link in filterfalse(_within([*readable, *apart]), links)},
            [*([state] if inside(state, readable) else []), *secret],
            outermost(borrowed),
            network,
        )


def real(path: str | Path) -> Path:
    return Path(os.path.realpath(path))


def inside(path: Path, folders: Iterable[Path]) -> bool:
    return _within(folders)(path)


def _within(folders: Iterable[Path]) -> Callable[[Path], bool]:
    starts = tuple(f"{folder}".rstrip("/") + "/" for folder in folders)
    return lambda path: f"{path}/".startswith(starts)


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


def _is_private(name: str, is_folder: bool) -> bool:
    """A folder called `secrets` or `credentials` is usually a package."""
    return (name[0] == "." or not is_folder) and _is_credential(name)


def _is_credential(name: str) -> bool:
    return name in _LOGIN_FILES or has_secret_name(name)
