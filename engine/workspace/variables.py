"""The environment variables that a command gets: a known-harmless set, and those that the operator names."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from string import Template

from engine.core.secrets import Secrets, without_logins
from engine.workspace import ecosystems, environments
from engine.workspace.clone import Clone
from engine.workspace.environments import is_environment
from engine.workspace.loans import Loan
from engine.workspace.process import is_ours
from engine.workspace.toolchains import MANAGERS, PATH_VARIABLES

_HARMLESS = """
    USER LOGNAME SHELL TERM COLORTERM NO_COLOR CI TZ LANG LANGUAGE SOURCE_DATE_EPOCH
    LC_(ALL|COLLATE|CTYPE|MESSAGES|MONETARY|NUMERIC|TIME) (?i:(HTTPS?|ALL|NO)_PROXY)
    (PYENV|RBENV|NODENV|ASDF_[A-Z]+)_VERSION RUSTUP_(TOOLCHAIN|AUTO_INSTALL)
    CONDA_(DEFAULT_ENV|SHLVL|EXE) MAMBA_(EXE|ROOT_PREFIX)
    CC CXX FC AR LD (C|CXX|CPP|F|LD|MAKE|RUST|GO)FLAGS CMAKE_(GENERATOR|BUILD_TYPE) MACOSX_DEPLOYMENT_TARGET
    NIX_(CC|BINTOOLS|CFLAGS_COMPILE|LDFLAGS|(CC|BINTOOLS)_WRAPPER_TARGET_[a-zA-Z0-9_]+)
    PYTHON(UTF8|IOENCODING|HASHSEED|WARNINGS) PYTEST_ADDOPTS NODE_(ENV|OPTIONS) RUST_BACKTRACE
    GO(PROXY|PRIVATE|NOPROXY|SUMDB|NOSUMDB|TOOLCHAIN|OS|ARCH) CGO_ENABLED (JAVA|MAVEN|GRADLE)_OPTS
    (OMP|MKL|OPENBLAS)_NUM_THREADS OPENBLAS_CORETYPE
    UV_(PYTHON|PROJECT_ENVIRONMENT) MAVEN_ARGS
    (PIP|UV)_(EXTRA_|DEFAULT_)?INDEX(_URL)? (PIP|UV)_(NO_INDEX|OFFLINE|NATIVE_TLS|TRUSTED_HOST)
    PIP_(DEFAULT_TIMEOUT|DISABLE_PIP_VERSION_CHECK) (?i:(NPM_CONFIG|YARN|COREPACK_NPM)_REGISTRY)
"""
_INHERITED = re.compile("|".join([*_HARMLESS.split(), PATH_VARIABLES.pattern]))
SECRET_OPTION = re.compile(
    r"(?<![^\s=\"'])-[\w.-]*(passw(or)?d|secret|token|key)[= ](\"[^\"]*\"|'[^']*'|\S*)", re.I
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
    conda = os.environ.get("CONDA_PREFIX")  # its packages set variables that lead to their data
    env = {
        name: without_logins(value)
        for name, value in os.environ.items()
        if _INHERITED.fullmatch(name) or (conda and value.startswith(f"{conda}/") and os.path.exists(value))
    }
    env = {name: SECRET_OPTION.sub("", value) for name, value in env.items()}  # as in MAVEN_OPTS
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


def for_command(
    clone: Clone, operators: Mapping[str, str], lent: Sequence[Loan], root: Path, home: Path, offline: bool
) -> dict[str, str]:
    """`root` and `home` are where the command sees the clone and its private home."""
    env = {**operators, **_FIXED, "HOME": str(home), "TMPDIR": str(clone.scratch / "tmp")}
    for row in ecosystems.in_use(clone.path, (loan.in_home for loan in lent)):
        for name, value in {**row.variables, **(row.offline if offline else {})}.items():
            env[name] = Template(value).substitute(defaultdict(str, env)).strip()
    shared = [path for path in clone.shared if is_environment(clone.source / path)]
    # Of several, the active one comes first. Only the usual names go before one that lies elsewhere.
    active = environments.active()
    first = [root / path / "bin" for path in shared if clone.source / path == active]
    first += [root / folder for folder in _PROGRAMS]
    others = [path for path in clone.caches if is_environment(path)]
    others += [] if active else [root / path for path in sorted(shared, key=lambda path: path.count("/"))]
    folders = dict.fromkeys([*first, *(path / "bin" for path in others)])
    later = [str(root / path / "bin") for path in shared if root / path / "bin" not in folders]
    env["PATH"] = os.pathsep.join([*map(str, folders), operators["PATH"], *later])
    for path in filter(is_environment, clone.caches):  # as if the operator had activated it
        env["VIRTUAL_ENV" if os.path.exists(path / "pyvenv.cfg") else "CONDA_PREFIX"] = str(path)
    lent_environments = [*(clone.source / path for path in shared), *filter(is_environment, clone.caches)]
    copied = (path for one in lent_environments for path in environments.installed_copies(one, clone.source))
    if sources := [str(root / path) for path in copied]:  # or the tests would import the old code
        env["PYTHONPATH"] = os.pathsep.join(filter(None, [*sources, env.get("PYTHONPATH")]))
    if lent_environments:
        env["UV_NO_SYNC"] = "1"  # the clone's files are new, so `uv run` would build the project again
    return env
