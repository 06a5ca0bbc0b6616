"""A look into a state folder that may be another project's. It creates and upgrades nothing."""

import sqlite3
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from store.database import FILE_NAME


def is_used(state: Path) -> bool:
    """Whether anything was ever recorded there. A store that cannot be read counts, to be reported."""
    used = " OR ".join(f"EXISTS (SELECT 1 FROM {name})" for name in ("runs", "charges", "mails", "items"))
    written = "EXISTS (SELECT 1 FROM pages WHERE path = '') OR EXISTS (SELECT 1 FROM memos)"
    return (state / FILE_NAME).exists() and _row(state, f"SELECT {used} OR {written}") != (0,)


def latest_run(state: Path) -> tuple[str, float]:
    """Its workspace, and when it started."""
    return _row(state, "SELECT workspace, created_at FROM runs ORDER BY rowid DESC") or ("", 0)


def _row(state: Path, sql: str) -> Any:
    address = f"{(state / FILE_NAME).absolute().as_uri()}?mode=rw"
    with suppress(sqlite3.Error), closing(sqlite3.connect(address, uri=True, timeout=1)) as connection:
        return connection.execute(sql).fetchone()
    return None
