"""What a sandboxed command may see and change, put in bubblewrap's terms and in macOS's."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from engine.workspace import toolchains
from engine.workspace.clone import Clone

BUBBLEWRAP = ["--unshare-all", "--die-with-parent", "--cap-drop", "ALL"]
BUBBLEWRAP += ["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"]
_TMP = Path("/tmp")
_PRIVATE = ("/home", "/root", "/Users", "/run", "/var/run", "/tmp", "/var/tmp", "/mnt", "/media", "/Volumes")
_NODE_CACHES = (".cache", ".vite", ".vite-temp")
# The least that programs need on macOS. Left out: the keychain, the clipboard and launching applications.
_MAC_SERVICES = ("system.opendirectoryd.libinfo", "system.logger", "bsd.dirhelper")
_MAC_NETWORK = (
    "trustd.agent",
    "networkd",
    "SystemConfiguration.DNSConfiguration",
    "SystemConfiguration.configd",
)


@dataclass(frozen=True)
class Walls:
    clone: Clone
    hidden: list[Path]
    shown: list[Path]  # read-only, although inside something hidden
    borrowed: list[Path]  # relative: shared paths, and the operator's environments inside the workspace
    network: bool

    @classmethod
    def around(
        cls, clone: Clone, env: Mapping[str, str], command: str, network: bool, operators: bool
    ) -> "Walls":
        """`env` is the operator's environment, before anything of the clone's is put on its PATH."""
        source, state = clone.source, clone.repository.path.parent
        private = (*_PRIVATE, Path.home(), state, env.get("TMPDIR", _TMP))
        hidden = _outermost(_real(path) for path in private if os.path.isdir(path) and _real(path).name)
        borrowed = [Path(path) for path in clone.shared if os.path.exists(source / path)]
        # An environment in the state folder may be a model's work, whose links could name any folder.
        named = {path: _real(path) for path in toolchains.named_environments(command)}
        named = {path: real for path, real in named.items() if not _inside(real, [state])}
        wanted = {*named, *toolchains.needed(env, [source / path for path in borrowed], named.values())}
        if operators:
            wanted.update(toolchains.named_files(command))
        shown = {Path(os.path.abspath(path)) for path in wanted} | {_real(path) for path in wanted}
        shown.add(_real("/etc/resolv.conf"))
        for path in sorted(shown):
            if source in path.parents and (toolchains.is_environment(path) or path.name == "node_modules"):
                borrowed.append(path.relative_to(source))
        kept_out = (*hidden, _real(Path.home()), state)
        return cls(
            clone,
            [*hidden, state],
            _outermost(
                path
                for path in shown
                if _inside(path, hidden)
                and not (_inside(path, [state]) or _inside(_real(path), [state]))
                and not path.is_relative_to(source)
                and not any(private.is_relative_to(_real(path)) for private in kept_out)
            ),
            _outermost(path for path in borrowed if not _inside(path, [*map(Path, clone.copied)])),
            network,
        )

    def bubblewrap(self) -> list[str]:
        clone = self.clone
        home = clone.scratch / "home"
        mounts = {path: ["--tmpfs"] for path in _outermost(self.hidden)}
        mounts[_TMP] = ["--bind", str(clone.scratch / "tmp")]
        mounts |= {path: ["--ro-bind-try", str(path)] for path in (*self.shown, *clone.readable)}
        for path in self.shown:
            if _inside(_real(path), [clone.source]):  # another name for the operator's files
                mounts[path] = ["--symlink", str(_real(path))]
        mounts[home] = ["--bind", str(home)]
        for path in (*self._credentials(), *self._sockets()):
            mounts[path] = ["--tmpfs"] if os.path.isdir(path) else ["--dev-bind", os.devnull]
        # At the operator's path too, where editable installs and scripts' first lines look for the project.
        for view in (clone.source, clone.path):
            mounts = {
                path: how for path, how in mounts.items() if view not in path.parents or self._own(path)
            }
            mounts |= {view / relative: how for relative, how in self._clone_mounts()}
        argv = [*BUBBLEWRAP, *(["--share-net"] if self.network else [])]
        for path in sorted(mounts):
            if _TMP in path.parents:
                _clear_way(clone.scratch / "tmp", path.relative_to(_TMP))
            argv += [*mounts[path], str(path)]
        for path in self.hidden:
            if mounts.get(path) == ["--tmpfs"]:
                argv += ["--remount-ro", str(path)]
        return [*argv, "--chdir", str(clone.path)]

    def seatbelt(self) -> str:
        """A profile for sandbox-exec. Of the rules that match, the last one wins."""
        clone = self.clone
        own = [clone.path, clone.scratch / "home", clone.scratch / "tmp"]
        borrowed = [clone.source / path for path in self.borrowed]
        fixed = [*self._protected(), *(clone.path / path for path in clone.shared)]
        services = (*_MAC_SERVICES, *(_MAC_NETWORK if self.network else ()))
        rules = [
            "(version 1) (deny default) (allow process-exec process-fork sysctl-read ipc-posix* file-read*)",
            "(allow signal process-info* (target same-sandbox))",
            *(f'(allow mach-lookup (global-name "com.apple.{name}"))' for name in services),
            *_rules("deny file-read-data", [*self.hidden, clone.source]),
            *_rules("allow file-read-data", [*self.shown, *clone.readable, *borrowed, *own]),
            *_rules("deny file-read-data", self._credentials()),
            *_rules("allow file-write*", [*own, Path(os.devnull), Path("/dev/fd")]),
            *_rules("deny file-write*", fixed),
            *_rules("deny file-write-unlink", [path.parent for path in fixed], "literal"),
        ]
        if self.network:
            rules.append('(allow network* (local ip) (remote ip) (literal "/private/var/run/mDNSResponder"))')
            rules.append("(allow system-socket)")
        return "\n".join(rules)

    def _own(self, path: Path) -> bool:
        """A state folder inside the workspace must stay reachable under the clone that covers it."""
        return self.clone.repository.path.parent in path.parents

    def _protected(self) -> list[Path]:
        return [self.clone.path / path for path in self.clone.protected]

    def _clone_mounts(self) -> Iterator[tuple[Path, list[str]]]:
        root = self.clone.path
        fixed = {path.relative_to(root): path for path in self._protected() if os.path.exists(path)}
        fixed |= {path: self.clone.source / path for path in self.borrowed}
        yield Path(), ["--bind", str(root)]
        for relative, origin in fixed.items():
            if _real(root / relative) != _real(root) / relative:
                continue  # a link that the model controls must not decide where a mount lands
            # A mount point cannot be renamed, so no folder above can be swapped for a writable one.
            for parent in relative.parents[:-1]:
                if os.path.isdir(root / parent):
                    yield parent, ["--bind", str(root / parent)]
            yield relative, ["--ro-bind", str(origin)]
            for cache in _NODE_CACHES if relative.name == "node_modules" else ():
                if os.path.isdir(origin / cache):
                    yield relative / cache, ["--tmpfs"]

    def _credentials(self) -> Iterator[Path]:
        for folder in (path for path in self.shown if not _inside(_real(path), [self.clone.source])):
            with suppress(OSError), os.scandir(folder) as entries:
                for entry in entries:
                    if toolchains.CREDENTIALS.fullmatch(entry.name) and not entry.is_symlink():
                        yield Path(entry)

    def _sockets(self) -> Iterator[Path]:
        """A read-only mount does not stop a connection, so each listening socket in view is covered."""
        listed = Path("/proc/net/unix").read_text(errors="replace")
        for path in map(_real, set(re.findall(r" 00010000 \S+ \S+ +\d+ (/.*)", listed))):
            with suppress(OSError):
                if (not _inside(path, self.hidden) or _inside(path, self.shown)) and path.is_socket():
                    yield path


def _rules(action: str, paths: Iterable[Path], match: str = "subpath") -> list[str]:
    return [f"({action} ({match} {json.dumps(str(_real(path)), ensure_ascii=False)}))" for path in paths]


def _clear_way(root: Path, relative: Path) -> None:
    """Remove a link that an earlier command left where a mount point will be made."""
    for step in (*reversed(relative.parents), relative):
        if os.path.islink(root / step):
            (root / step).unlink()


def _real(path: str | Path) -> Path:
    return Path(os.path.realpath(path))


def _inside(path: Path, folders: Iterable[Path]) -> bool:
    return any(f"{path}/".startswith(f"{folder}/") for folder in folders)


def _outermost(paths: Iterable[Path]) -> list[Path]:
    kept: list[Path] = []
    for path in sorted(paths):
        if not _inside(path, kept[-1:]):
            kept.append(path)
    return kept
