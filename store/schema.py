"""Opening the file, and bringing it to the current format by numbered migrations."""

import os
import sqlite3
import time
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from store.errors import StoreError

MIGRATIONS = sorted((Path(__file__).parent / "migrations").glob("*.sql"))
LOCK_WAIT_SECONDS = 30.0
_APPLICATION_ID = 0x43524557  # "CREW"


def connect(path: Path, migrations: Sequence[Path] = ()) -> sqlite3.Connection:
    """Open `path` for writing, creating or upgrading it. A file we cannot read is never changed."""
    if not path.exists():
        # Only when absent: closing any descriptor of a database drops this process's locks on it.
        os.close(os.open(path, os.O_CREAT | os.O_RDWR, 0o600))
    connection = sqlite3.connect(path, timeout=LOCK_WAIT_SECONDS, isolation_level=None)
    try:
        _migrate(connection, path, migrations or MIGRATIONS)
    except BaseException:
        connection.close()
        raise
    return connection


def _migrate(connection: sqlite3.Connection, path: Path, migrations: Sequence[Path]) -> None:
    version = _version(connection, path, len(migrations))
    _use_wal(connection)
    connection.execute("PRAGMA synchronous = NORMAL")
    if version == len(migrations):
        return
    with connection:
        connection.execute("BEGIN IMMEDIATE")
        # Asked again under the lock: another process may have just done this.
        for migration in migrations[_version(connection, path, len(migrations)) :]:
            statement = ""
            for line in migration.read_text(encoding="utf-8").splitlines(keepends=True):
                statement += line
                if sqlite3.complete_statement(statement):
                    connection.execute(statement)
                    statement = ""
        connection.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
        connection.execute(f"PRAGMA user_version = {len(migrations)}")


def _use_wal(connection: sqlite3.Connection) -> None:
    """When two connections switch a new file at once, SQLite refuses one without waiting."""
    deadline = time.monotonic() + LOCK_WAIT_SECONDS
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)


def _version(connection: sqlite3.Connection, path: Path, latest: int) -> int:
    with closing(connection.cursor()) as cursor:
        version, owner, tables = cursor.execute(
            "SELECT user_version, application_id, (SELECT count(*) FROM sqlite_schema)"
            " FROM pragma_user_version, pragma_application_id"
        ).fetchone()
    if tables and owner != _APPLICATION_ID:
        raise StoreError(f"{path} is another program's database. Choose another folder with --state.")
    if version > latest:
        raise StoreError(
            f"The store {path} was written by a newer crewlet-tui (format {version}; this version reads"
            f" up to {latest}). It has been left as it is. Upgrade to open it."
        )
    return int(version)
