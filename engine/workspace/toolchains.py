"""Which of the operator's compilers, interpreters and environments a sandboxed command needs to read."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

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
_NAMES_A_TOOL = re.compile(r"JAVA_HOME|GOROOT|DOTNET_ROOT|.*(CA_BUNDLE|CA_CERTS|CAINFO|_CERT(_FILE|_DIR)?)")
_ABSOLUTE_WORD = re.compile(r"""(?<![^\s"'])/[^\s"';|&)]+""")
_SETTINGS = (".npmrc", ".config/pip/pip.conf", ".pip/pip.conf", ".config/uv/uv.toml", ".tool-versions")
_CERTIFICATE = re.compile(r"^(?:cafile|cert) *= *(/.*\S)", re.M)
_SELF_CONTAINED = ("pyvenv.cfg", "conda-meta", "pkg/tool", "lib/modules", "Cellar")  # Python, Go, Java, brew
_SYSTEM = ("/bin", "/sbin", "/usr/bin", "/usr/sbin")
_ABSOLUTE_PROGRAM = re.compile(r"""(?<=["'])/[^"']*?(?=/bin/)|(?<![\w./-])/[^\s"';&|]*?(?=/bin/)""")
_EDITABLE_TARGET = re.compile(r"""^/.*$|(?<=['"])/[^'"\n]+(?=['"])""", re.M)
CREDENTIALS = re.compile(r"\.env(\..*)?|credentials(\..*)?|\.(npmrc|netrc|pypirc|condarc|git)|pip\.conf")


def is_environment(folder: Path) -> bool:
    return os.path.exists(folder / "pyvenv.cfg") or os.path.exists(folder / "conda-meta")


def settings() -> Iterator[tuple[str, str]]:
    """The operator's settings for package managers, by their path under the home folder."""
    for name in _SETTINGS:
        with suppress(OSError):
            yield name, (Path.home() / name).read_text(errors="replace")


def needed(env: Mapping[str, str], shared: Iterable[Path], named: Iterable[Path]) -> set[Path]:
    """Paths to show read-only. Nothing that a model can write is consulted, or it could name any folder."""
    found = {Path(value) for name, value in env.items() if name in MANAGERS or _NAMES_A_TOOL.fullmatch(name)}
    found.update(Path(file) for _, text in settings() for file in _CERTIFICATE.findall(text))
    folders = [Path(folder) for folder in os.get_exec_path(env) if os.path.isabs(folder)]
    for folder in (*folders, *(path / "bin" for path in shared)):
        if str(folder) not in _SYSTEM:
            found.update(_behind(folder), _installed_editable(folder.parent))
    for prefix in named:
        found.update(_behind(prefix / "bin"))
    return {path for path in found if path.is_absolute() and os.path.exists(path)}


def named_environments(command: str) -> list[Path]:
    """Virtual environments whose programs the command names in full."""
    return [Path(prefix) for prefix in _ABSOLUTE_PROGRAM.findall(command) if is_environment(Path(prefix))]


def named_files(command: str) -> list[Path]:
    """Files and folders that the command names in full, other than to send its output there."""
    words = map(Path, _ABSOLUTE_WORD.findall(re.sub(r">\s*\S+", "", command)))
    return [path for path in words if os.path.isfile(path) or os.path.isdir(path)]


def _behind(folder: Path) -> Iterator[Path]:
    """A folder of programs, with the installations that it and its links belong to."""
    yield from _installation(folder)
    with suppress(OSError), os.scandir(folder) as entries:
        for link in (entry for entry in entries if entry.is_symlink()):
            next_hop = Path(os.path.abspath(folder / os.readlink(link)))
            for target in {next_hop, Path(os.path.realpath(link))}:
                if target.parent.name == "bin" and target.parent != folder:
                    yield from _installation(target.parent)
                elif os.path.isfile(target):
                    yield target
    with suppress(OSError):
        settings = (folder.parent / "pyvenv.cfg").read_text(errors="replace")
        for base in re.findall(r"^home *= *(.+)$", settings, re.M):
            yield from _installation(Path(base))


def _installation(folder: Path) -> Iterator[Path]:
    prefix = folder.parent
    yield folder
    if prefix.name == "node_modules" or any(os.path.exists(prefix / mark) for mark in _SELF_CONTAINED):
        yield prefix
    elif folder.name == "bin" and prefix != Path.home():
        # Not the whole prefix: ~/.local/share holds keyrings, and ~/.cargo a token.
        yield from (prefix / name for name in ("lib", "lib64", "libexec", "include"))


def _installed_editable(prefix: Path) -> Iterator[Path]:
    """Projects that a virtual environment imports from where they lie."""
    if os.path.exists(prefix / "pyvenv.cfg"):
        for pattern in ("*.pth", "__editable__*.py"):
            for file in prefix.glob(f"lib/python*/site-packages/{pattern}"):
                with suppress(OSError):
                    yield from map(Path, _EDITABLE_TARGET.findall(file.read_text(errors="replace")))
