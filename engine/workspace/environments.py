"""The Python environment that a tool keeps for a project outside its folder."""

import base64
import hashlib
import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

from engine.workspace.process import is_ours


def is_environment(folder: Path) -> bool:
    return os.path.exists(folder / "pyvenv.cfg") or os.path.exists(folder / "conda-meta")


def active() -> Path | None:
    """The one that the operator has activated. Conda's base is active in every shell, so it says nothing."""
    conda = "" if os.environ.get("CONDA_DEFAULT_ENV") == "base" else os.environ.get("CONDA_PREFIX", "")
    found = (path for path in (os.environ.get("VIRTUAL_ENV", ""), conda) if path and not is_ours(path))
    return next((Path(os.path.realpath(path)) for path in found), None)


def of_project(root: Path) -> list[Path]:
    """At most one: the active one, or else that of uv, Poetry, Hatch, Pipenv, virtualenvwrapper or conda."""
    root = root.resolve()
    if not active() and any(is_environment(root / name) for name in (".venv", "venv")):
        return []
    found = [chosen] if (chosen := active()) else map(Path.resolve, _candidates(root))
    return [path for path in found if is_environment(path) and not path.is_relative_to(root)][:1]


def installed_copies(environment: Path, root: Path) -> Iterator[Path]:
    """The workspace's folders that were installed as copies, as by `pip install .`. They are relative."""
    for file in environment.glob("lib/python*/site-packages/*.dist-info/direct_url.json"):
        with suppress(ValueError, KeyError):
            about = json.loads(_text(file))
            if not about["dir_info"].get("editable"):
                folder = Path(os.path.realpath(unquote(about["url"].removeprefix("file://"))))
                yield (folder / "src" if os.path.isdir(folder / "src") else folder).relative_to(root)


def _candidates(root: Path) -> Iterator[Path]:
    home = Path.home()
    cache = _folders("XDG_CACHE_HOME", home / ".cache", home / "Library/Caches")
    data = _folders("XDG_DATA_HOME", home / ".local/share", home / "Library/Application Support")
    # Poetry and Hatch both name an environment after the project's path, in this way.
    key = base64.urlsafe_b64encode(hashlib.sha256(os.fsencode(root)).digest()).decode()[:8]
    yield from _folders("UV_PROJECT_ENVIRONMENT")
    poetry = _folders("POETRY_CACHE_DIR", *(folder / "pypoetry" for folder in cache))
    for folder in _folders("POETRY_VIRTUALENVS_PATH", *(folder / "virtualenvs" for folder in poetry)):
        chosen = re.search(rf'{key}"?\]\s*minor = "(.+)"', _text(folder / "envs.toml"))
        yield from sorted(folder.glob(f"*-{key}-py{chosen[1] if chosen else '*'}"), reverse=True)
    for folder in _folders("HATCH_DATA_DIR", *(folder / "hatch" for folder in data)):
        for project in folder.glob(f"env/virtual/*/{key}"):
            yield from (project / project.parent.name, *sorted(project.glob("*test*")))
    for folder in _folders("WORKON_HOME", home / ".virtualenvs", *(one / "virtualenvs" for one in data)):
        yield from (file.parent for file in folder.glob("*/.project") if _text(file).strip() == str(root))
    wanted = _text(root / "environment.yml") or _text(root / "environment.yaml")
    if name := re.search(r"""^name: *["']?([\w.-]+)""", wanted, re.M):
        known = map(Path, _text(home / ".conda/environments.txt").splitlines())
        yield from (path for path in known if path.name == name[1])
    # The packages of a monorepo share the one at its top.
    top = next((up for up in (root, *root.parents) if os.path.exists(up / ".git")), root)
    yield from (up / ".venv" for up in root.parents if up.is_relative_to(top))


def _folders(variable: str, *usual: Path) -> list[Path]:
    return [*([Path(os.environ[variable])] if os.environ.get(variable, "").startswith("/") else []), *usual]


def _text(file: Path) -> str:
    with suppress(OSError):
        return file.read_text(errors="replace")
    return ""
