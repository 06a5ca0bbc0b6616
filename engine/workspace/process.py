"""Child processes that neither outlive us nor inherit our secrets."""

import os
import re
import shutil
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from engine.core.secrets import SECRET_NAME, Secrets

_GUARD = str(Path(__file__).with_name("guard.py"))
# Names that are secret without an underscore, git's view of the operator's repository, and our own folder.
_WITHHELD = re.compile(
    r".*(PASSWORD|SECRET|TOKEN)|GIT_(?!SSL_).*|(OLD)?PWD|VIRTUAL_ENV_PROMPT|PYDANTIC_DISABLE_PLUGINS"
)


def guarded(argv: Sequence[str]) -> list[str]:
    """A command line that runs `argv` with stdio passed through. This process must start it directly.

    All that it starts dies when it ends, when it is terminated or killed, or when this process dies.
    A program that cannot start gives status 127, and one ended by a signal 128 plus the signal.
    """
    program = argv[0]
    # child_env takes our environment off PATH, but the operator may have installed the program beside us.
    if (found := shutil.which(program)) and is_ours(found):
        program = found
    return [sys.executable, "-I", "-S", _GUARD, str(os.getpid()), program, *argv[1:]]


def child_env(secrets: Secrets, extra: Mapping[str, str] | None = None) -> dict[str, str]:
    """Our environment without secrets, our own virtual environment or the operator's git, plus `extra`."""
    env = {
        name: value
        for name, value in os.environ.items()
        if not (SECRET_NAME.search(name) or _WITHHELD.fullmatch(name))
        and not (secrets.found_in(value) or is_ours(value))
    }
    env["PATH"] = os.pathsep.join(folder for folder in os.get_exec_path() if not is_ours(folder))
    return env | dict(extra or {})


def is_ours(path: str) -> bool:
    """Whether it lies in the virtual environment that crewlet-tui itself runs from."""
    return sys.prefix != sys.base_prefix and f"{path}/".startswith(f"{sys.prefix}/")
