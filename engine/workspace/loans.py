"""What a clone borrows from the operator, and how each thing is lent so that the original never changes."""

import glob
import hashlib
import os
import re
from collections.abc import Container
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Literal

from engine.workspace import ecosystems
from engine.workspace.clone import Clone
from engine.workspace.ecosystems import TABLE, matches
from engine.workspace.environments import is_environment
from engine.workspace.secrets import has_secret_name

Way = Literal["overlay", "copy", "read-only", "none"]
_LARGEST_COPY = 200_000_000  # bytes, of a single file
_SMALL_FOLDER = 300  # entries
_LOGINS = "pip.conf .npmrc .condarc conda-meta/state src/*/.git/config"  # in any dependency folder
_INSTALLED = ("pyvenv.cfg", ".bin", ".package-lock.json", ".modules.yaml", ".yarn-integrity")


@dataclass(frozen=True)
class Loan:
    origin: Path
    way: Way
    fallback: Way  # where nothing can be overlaid
    in_clone: str = ""
    in_home: str = ""  # with neither, it is seen only at `origin`

    def hidden(self) -> list[Path]:
        """Relative to the origin."""
        name = self.in_clone or self.in_home
        patterns = [inner for row in TABLE for outer, inner in row.hidden.items() if matches(name, outer)]
        if is_environment(self.origin) or matches(name, "node_modules"):
            files = (
                path.name for path in self.origin.glob("*") if has_secret_name(path.name) and path.is_file()
            )
            patterns += (_LOGINS, *(glob.escape(name).replace(" ", "?") for name in files))
        if self.origin.name == "build" and _is_cargos(self.origin):
            patterns += (f"{crate}-{'?' * 16}" for crate in _own_crates(self.origin))
        found = (path for pattern in " ".join(patterns).split() for path in self.origin.glob(pattern))
        return [path.relative_to(self.origin) for path in found]


def of(clone: Clone) -> list[Loan]:
    names = [name for name in clone.shared if _is_lent(clone, name)]
    kept = set(names)
    names = [name for name in names if kept.isdisjoint(map(str, Path(name).parents))]
    usual = ecosystems.usual_places() if clone.caches else {}
    return [
        *(Loan(clone.source / name, *_ways(clone.source, name), in_clone=name) for name in names),
        *(_cache(path, usual.get(path, "")) for path in clone.caches if os.path.isdir(path)),
    ]


def sort(
    clone: Clone, lent: list[Loan], overlaid: Container[Path], *, mounts: bool, offline: bool
) -> tuple[list[Loan], list[Loan]]:
    """Those to copy, and those to show: from an overlay, or else read-only."""
    copied, shown = [], []
    for loan in lent:
        way = loan.way if loan.origin in overlaid or (overlaid and loan.way == "copy") else loan.fallback
        if way == "copy" or (way == "read-only" and loan.in_clone and not mounts):
            copied.append(loan)
        elif way == "read-only" and loan.in_home:
            # A command with the network fills a cache of its own instead, and later ones keep to that.
            own = clone.scratch / "home" / loan.in_home
            shown += [loan] if offline and (os.path.islink(own) or not any(own.glob("*"))) else []
        elif way != "none":
            shown.append(loan)
    return copied, shown


def layers(clone: Clone, origin: Path) -> Path:
    """Holds an overlay's folders. Of the scratch folder, commands see only `home` and `tmp`."""
    return clone.scratch / "overlays" / hashlib.sha256(os.fsencode(origin)).hexdigest()[:16]


def on_path(root: Path) -> list[str]:
    """Environments in the workspace that the operator has activated. They are always shared."""
    above = (Path(os.path.realpath(folder)).parent for folder in os.get_exec_path() if folder[:1] == "/")
    found = (
        one for one in above if root in one.parents and (is_environment(one) or one.name == "node_modules")
    )
    return [str(one.relative_to(root)) for one in found]


def _is_lent(clone: Clone, name: str) -> bool:
    """A clone that already has its own installation keeps it."""
    own, origin = clone.path / name, clone.source / name
    if any(os.path.lexists(own / sign) for sign in _INSTALLED) or (_is_cargos(origin) and any(own.glob("*"))):
        return False
    return os.path.exists(origin)


def _ways(source: Path, name: str) -> tuple[Way, Way]:
    origin = source / name
    if not origin.is_dir():
        way: Way = "copy" if origin.is_file() and origin.stat().st_size <= _LARGEST_COPY else "read-only"
        return way, way
    if _is_cargos(origin):  # which only saves time, and is too large to copy
        return "copy" if origin.name == ".fingerprint" else "overlay", "none"
    # Tools delete and remake the first two. A monorepo has hundreds of the last, and mounts are slow.
    if matches(name, "*.egg-info _deps/*") or (name.endswith("/node_modules") and _is_small(origin)):
        return "copy", "copy"
    return "overlay", "copy" if ecosystems.is_dependency_folder(source, name) else "read-only"


def _cache(origin: Path, usual: str) -> Loan:
    needs_writing = any(usual in row.scratch_caches.split() for row in TABLE)
    return Loan(origin, "overlay", "none" if needs_writing else "read-only", in_home=usual)


def _is_small(folder: Path) -> bool:
    names = (name for _, folders, files in os.walk(folder) for name in (*folders, *files))
    return next(islice(names, _SMALL_FOLDER, None), None) is None


def _is_cargos(folder: Path) -> bool:
    return folder.name in ("deps", "build", ".fingerprint") and os.path.isdir(
        folder.with_name(".fingerprint")
    )


def _own_crates(folder: Path) -> list[str]:
    """What their build scripts once wrote must not stand in for what they write now."""
    lock = next(filter(os.path.isfile, (above / "Cargo.lock" for above in folder.parents)), None)
    own = r'^\[\[package\]\]\nname = "([\w-]+)"\nversion = .*(?:\n(?!source = )|\Z)'
    return re.findall(own, lock.read_text(errors="replace"), re.M) if lock else ["*"]
