"""The secrets that a workspace keeps in its .env files, so that they can be masked wherever they turn up."""

import io
from pathlib import Path

from dotenv import dotenv_values

from engine.core.secrets import Secrets
from engine.workspace.ignores import ENV_EXAMPLES

_LARGEST = 1_000_000


def learn_secrets(secrets: Secrets, root: Path) -> None:
    for path in (*root.glob(".env*"), *root.glob("*/.env*")):
        try:
            if path.suffix not in ENV_EXAMPLES and path.is_file() and path.stat().st_size <= _LARGEST:
                text = path.read_text(encoding="utf-8-sig", errors="replace")
                secrets.add_variables(dotenv_values(stream=io.StringIO(text), interpolate=False))
        except OSError:  # what we cannot read, no tool of ours can print
            continue
