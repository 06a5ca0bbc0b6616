"""Which of the operator's compilers, interpreters and environments a sandboxed command needs to read."""

import glob
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from engine.workspace import ecosystems, system
from engine.workspace.environments import is_environment

# Each finds its folder through HOME, which commands do not get, unless its variable is set.
MANAGERS = {
    "PYENV_ROOT": ".pyenv",
    "RUSTUP_HOME": ".rustup",
    "NVM_DIR": ".nvm",
    "RBENV_ROOT": ".rbenv",
    "NODENV_ROOT": ".nodenv",
    "ASDF_DATA_DIR": ".asdf",
    "VOLTA_HOME": ".volta",
    "SDKMAN_DIR": ".sdkman",
    "MISE_DATA_DIR": ".local/share/mise",
    "UV_PYTHON_INSTALL_DIR": ".local/share/uv/python",
}
# Variables that say where tools, libraries and certificates are. Commands get them, and read what they name.
_PATH_VARIABLES = """
    JAVA_HOME M2_HOME MAVEN_HOME GRADLE_HOME GOROOT DOTNET_ROOT ANDROID_(HOME|SDK_ROOT) CUDA_(HOME|PATH)
    VIRTUAL_ENV CONDA_PREFIX GEM_(HOME|PATH) SDKROOT DEVELOPER_DIR (PIP|UV)_(FIND_LINKS|CONSTRAINT)
    (PYTHON|NODE_|CLASS|C|C_INCLUDE_|CPLUS_INCLUDE_|(DY)?LD_LIBRARY_|LIBRARY_|PKG_CONFIG_|CMAKE_PREFIX_)PATH
    PERL5LIB R_LIBS(_USER)? (NIX_)?SSL_CERT_(FILE|DIR) PIP_CERT GIT_SSL_CAINFO [A-Z0-9_]+_CA_(BUNDLE|CERTS)
    LOCALE_ARCHIVE TZDIR CARGO_HTTP_CAINFO (?i:NPM_CONFIG_CAFILE)
"""
PATH_VARIABLES = re.compile("|".join([*MANAGERS, "PYTHONUSERBASE", *_PATH_VARIABLES.split()]))
_ABSOLUTE_WORD = re.compile(r"""(?<![^\s"'])/[^\s"';|&)]+""")
# As in `DATA=/srv/a`, `-cp a.jar:/opt/b.jar` and `-I/opt/c`. Such a path in /tmp is usually written to.
_ABSOLUTE_VALUE = re.compile(r"""(?:[=:\s"']|\s-[IL])(?!(?:/var)?/tmp/)(/[^/\s"';|&):*][^\s"';|&):*]*)""")
_PATH_SETTING = re.compile(
    r"""(?:^(?:cafile|cert|find-links|constraint) *= *|file://)(/[^\n"']*[^\s"'])""", re.M
)
# Each marks an installation that needs its whole folder: Python, conda, Go, Java, Maven, CUDA and .NET.
_SELF_CONTAINED = ("pyvenv.cfg", "conda-meta", "pkg/tool", "lib/modules", "bin/m2.conf", "nvvm", "host/fxr")
# Of any other, only these: ~/.cargo also holds a token, and Homebrew's var and etc hold databases and logins.
_PARTS = "lib lib64 libexec include share *-linux-* *-none-* Cellar opt etc/ca-certificates etc/openssl*/*.*"
_SYSTEM = ("/usr/bin", "/usr/sbin", "/etc/alternatives")
_LINKS_FOLLOWED = 8
_ABSOLUTE_PROGRAM = re.compile(r"""(?<=["'])/[^"']*?(?=/bin/)|(?<![\w./-])/[^\s"';&|]*?(?=/bin/)""")
_EDITABLE_TARGET = re.compile(r"""^/.*$|(?<=['"])/[^'"\n]+(?=['"])""", re.M)


def settings(names: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Those that exist, with their text. A relative name is under the home folder."""
    for name in names:
        with suppress(OSError):
            yield (
                name,
                (Path(name) if name[0] == "/" else ecosystems.locate(name)).read_text(errors="replace"),
            )


def paths_in(values: Iterable[str]) -> list[Path]:
    """The existing paths that variables name, singly or in a list such as PATH."""
    parts = (part for value in values for part in value.split(os.pathsep))
    return [Path(os.path.normpath("/" + p.lstrip("/"))) for p in parts if p[:1] == "/" and os.path.exists(p)]


def needed(env: Mapping[str, str], shared: Iterable[Path], named: Iterable[Path]) -> set[Path]:
    """Paths to show read-only. Nothing that a model can write is consulted, or it could name any folder."""
    places = {name: value for name, value in env.items() if PATH_VARIABLES.fullmatch(name)}
    if user_base := places.pop("PYTHONUSERBASE", ""):  # usually ~/.local, whose share holds keyrings
        places["user packages"] = f"{user_base}/lib"
    found = set(paths_in([*places.values(), *(value for value in env.values() if value.startswith("file:"))]))
    for _, text in settings([*ecosystems.SETTINGS, *system.SETTINGS]):
        found.update(map(Path, _PATH_SETTING.findall(text)))
    for _, text in settings(glob.glob("/etc/ld.so.conf.d/*.conf")):
        found.update(paths_in(text.split()))
    for folder in _SYSTEM:
        with suppress(OSError):
            found.update(_behind_system(folder, os.stat(folder).st_mtime_ns))
    for programs in _program_folders(env, shared):
        found.update(_behind(programs))
    for prefix in named:
        found.update(_behind(prefix / "bin"))
    return {path for path in found if path.is_absolute() and os.path.exists(path)}


def projects(env: Mapping[str, str], shared: Iterable[Path]) -> set[Path]:
    """Other projects that Python imports from where they lie. They are shown too, and may hold secrets."""
    editable = (
        path for folder in _program_folders(env, shared) for path in _installed_editable(folder.parent)
    )
    return {*paths_in([env.get("PYTHONPATH", "")]), *filter(os.path.exists, editable)}


def _program_folders(env: Mapping[str, str], shared: Iterable[Path]) -> list[Path]:
    folders = {*paths_in([env["PATH"]]), *(path / "bin" for path in shared)}
    return [folder for folder in folders if os.path.realpath(folder) not in _SYSTEM]


def named_environments(command: str) -> list[Path]:
    """Virtual environments whose programs the command names in full."""
    return [Path(prefix) for prefix in _ABSOLUTE_PROGRAM.findall(command) if is_environment(Path(prefix))]


def named_files(command: str) -> list[Path]:
    """Files and folders that the command names in full, other than to send its output there.

    A program comes with its installation, as it would on PATH.
    """
    command = re.sub(r">\s*\S+", "", command)
    words = map(Path, [*_ABSOLUTE_WORD.findall(command), *_ABSOLUTE_VALUE.findall(command)])
    found = [path for path in words if os.path.isfile(path) or os.path.isdir(path)]
    folders = {path if os.path.isdir(path) else Path(os.path.realpath(path)).parent for path in found}
    programs = (one for one in folders if one.name == "bin" and os.path.realpath(one) not in _SYSTEM)
    return [*found, *(path for folder in programs for path in _behind(folder))]


@lru_cache(maxsize=len(_SYSTEM))
def _behind_system(folder: str, modified: int) -> set[Path]:
    """Following its hundreds of links takes longer than a short command, so that is done when it changes."""
    return {path for path in _behind(Path(folder)) if not f"{path}/".startswith(system.PROGRAM_FOLDERS)}


def _behind(folder: Path) -> Iterator[Path]:
    """A folder of programs, with the installations that it and its links belong to."""
    folders = {folder, Path(os.path.realpath(folder))}
    with suppress(OSError), os.scandir(folder) as entries:
        for target in (target for entry in entries for target in _link_targets(entry.path)):
            if target.parent.name == "bin" or os.path.exists(target.parent / "host/fxr"):
                folders.add(target.parent)
            elif os.path.isfile(target) and os.access(target, os.X_OK):
                yield target
    for programs in folders:
        yield from _installation(programs)
    with suppress(OSError):
        settings = (folder.parent / "pyvenv.cfg").read_text(errors="replace")
        for base in re.findall(r"^home *= *(.+)$", settings, re.M):
            yield from _installation(Path(base))


def _link_targets(path: str) -> Iterator[Path]:
    for _ in range(_LINKS_FOLLOWED):
        if os.path.islink(path):
            path = os.path.abspath(os.path.join(os.path.realpath(os.path.dirname(path)), os.readlink(path)))
            yield Path(path)


def _installation(folder: Path) -> Iterator[Path]:
    prefix = folder.parent
    yield folder
    if prefix.name == "node_modules" or any(os.path.exists(prefix / mark) for mark in _SELF_CONTAINED):
        yield prefix
    elif folder.name == "bin" and prefix not in (Path.home(), prefix.parent):
        parts = (Path(path) for part in _PARTS.split() for path in glob.glob(part, root_dir=prefix))
        yield from (prefix / part for part in parts if (prefix.name, part.name) != (".local", "share"))


def _installed_editable(prefix: Path) -> Iterator[Path]:
    """Projects that a virtual environment imports from where they lie."""
    if os.path.exists(prefix / "pyvenv.cfg"):
        for pattern in ("*.pth", "__editable__*.py"):
            for file in prefix.glob(f"lib/python*/site-packages/{pattern}"):
                with suppress(OSError):
                    yield from map(Path, _EDITABLE_TARGET.findall(file.read_text(errors="replace")))
