"""Failures of the store, named by their cause."""

import sqlite3
from pathlib import Path

_CAUSES = {
    sqlite3.SQLITE_BUSY: "is locked by another process",
    sqlite3.SQLITE_LOCKED: "is locked by another process",
    sqlite3.SQLITE_FULL: "cannot grow: the disk is full",
    sqlite3.SQLITE_IOERR: "could not be read or written: the disk is full or failing",
    sqlite3.SQLITE_READONLY: "is read-only",
    sqlite3.SQLITE_CANTOPEN: "cannot be opened",
    sqlite3.SQLITE_CORRUPT: "is damaged, and has been left as it is",
    sqlite3.SQLITE_NOTADB: "is damaged or is not a SQLite database, and has been left as it is",
}


class StoreError(Exception):
    """The store cannot be used. The message is written for the operator."""


def explain(error: sqlite3.Error, path: Path) -> StoreError:
    cause = _CAUSES.get(getattr(error, "sqlite_errorcode", 0) & 0xFF, "failed")
    return StoreError(f"The store {path} {cause} ({error}).")
