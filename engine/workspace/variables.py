"""The environment variables that a command gets: a known-harmless set, and those that the operator names."""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from engine.core.secrets import Secrets, without_logins
from engine.workspace.clone import Clone
from engine.workspace.environments import is_environment
from engine.workspace.process import is_ours
from engine.workspace.toolchains import MANAGERS, PATH_VARIABLES

_HARMLESS = """
    USER LOGNAME SHELL TERM COLORTERM NO_COLOR CI TZ LANG LANGUAGE SOURCE_DATE_EPOCH
    LC_(ALL|COLLATE|CTYPE|MESSAGES|MONETARY|NUMERIC|TIME) (?i:(HTTPS?|ALL|NO)_PROXY)
    (PYENV|RBENV|NODENV|ASDF_[A-Z]+)_VERSION RUSTUP_(TOOLCHAIN|AUTO_INSTALL) CONDA_DEFAULT_ENV
    CC CXX FC AR LD (C|CXX|CPP|F|LD|MAKE|RUST|GO)FLAGS CMAKE_(GENERATOR|BUILD_TYPE) MACOSX_DEPLOYMENT_TARGET
    NIX_(CC|BINTOOLS|CFLAGS_COMPILE|LDFLAGS|(CC|BINTOOLS)_WRAPPER_TARGET_[a-zA-Z0-9_]+)
    PYTHON(UTF8|IOENCODING|HASHSEED|WARNINGS) PYTEST_ADDOPTS NODE_(ENV|OPTIONS) RUST_BACKTRACE
    GO(PROXY|PRIVATE|NOPROXY|SUMDB|NOSUMDB|TOOLCHAIN|OS|ARCH) CGO_ENABLED (JAVA|MAVEN|GRADLE)_OPTS
    (OMP|MKL|OPENBLAS)_NUM_THREADS OPENBLAS_CORETYPE
    (PIP|UV)_(EXTRA_|DEFAULT_)?INDEX(_URL)? (PIP|UV)_(NO_INDEX|OFFLINE|NATIVE_TLS|TRUSTED_HOST)
    PIP_(DEFAULT_TIMEOUT|DISABLE_PIP_VERSION_CHECK) (?i:(NPM_CONFIG|YARN|COREPACK_NPM)_REGISTRY)
"""
_INHERITED = re.compile("|".join([*_HARMLESS.split(), PATH_VARIABLES.pattern]))
_SECRET_OPTION = re.compile(
    r"(?<!\S)-[\w.-]*(passw(or)?d|secret|token|key)[= ](\"[^\"]*\"|'[^']*'|\S*)", re.I
)
_FIXED = {
    "GIT_EDITOR": "true",
    "GIT_CONFIG_NOSYSTEM": "1",
    "PYTHONDONTWRITEBYTECODE": "1",
    "PYTHONUNBUFFERED": "1",
}
_PROGRAMS = (".venv/bin", "venv/bin", "node_modules/.bin")


def inherited(secrets: Secrets) -> dict[str, str]:
    """PATH stays whole: `pytest` means what it means in the operator's shell."""
    env = {name: without_logins(value) for name, value in os.environ.items() if _INHERITED.fullmatch(name)}
    env = {name: _SECRET_OPTION.sub("", value) for name, value in env.items()}  # as in MAVEN_OPTS
    env = {name: value for name, value in env.items() if not (secrets.found_in(value) or is_ours(value))}
    env["PATH"] = os.pathsep.join(os.get_exec_path())
    for name, folder in (MANAGERS | {"PYTHONUSERBASE": ".local"}).items():
        if os.path.isdir(Path.home() / folder):
            env.setdefault(name, str(Path.home() / folder))
    return env


def named(names: Iterable[str], secrets: Secrets) -> dict[str, str]:
    """Those of `workspace.env` that are set. Any that looks secret is masked from now on."""
    env = {name: os.environ[name] for name in names if name in os.environ and name not in ("HOME", "TMPDIR")}
    secrets.add_variables(env)
    for value in env.values():
        secrets.add_if_random(value)
    return env


def for_command(clone: Clone, operators: Mapping[str, str]) -> dict[str, str]:
    shared = [f"{path}/bin" for path in clone.shared if is_environment(clone.source / path)]
    first = [str(clone.path / folder) for folder in dict.fromkeys((*shared, *_PROGRAMS))]
    env = {**operators, **_FIXED, "HOME": str(clone.scratch / "home"), "TMPDIR": str(clone.scratch / "tmp")}
    env["PATH"] = os.pathsep.join([*first, operators["PATH"]])
    if ".venv/bin" in shared:
        env["UV_NO_SYNC"] = "1"  # `uv run` would try to reinstall the project into a read-only folder
    return env
