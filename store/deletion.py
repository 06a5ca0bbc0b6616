"""Deleting runs with all that only they hold, and giving the space back.

Charges stay, so that money spent counts against every limit as before. They hold no text.
"""

import json
import re
import sqlite3
from collections.abc import Sequence

from store.database import LAST_ID, Store
from store.records import IS_OPEN, Approval, Note, Run, Turn
from store.table import table

BY_RUN = ("stages", "artifacts", "checks", "notes", "approvals", "turns")
BY_TURN = ("phases", "messages", "rounds", "tool_calls")
_RUNS = "(SELECT value FROM json_each(:runs))"
_TURNS = f"(SELECT id FROM turns WHERE run_id IN {_RUNS})"
_OWNED = dict.fromkeys(BY_TURN, f"turn_id IN {_TURNS}") | dict.fromkeys(BY_RUN, f"run_id IN {_RUNS}")
_INDEXED = {"narration": "rounds", "tool_call": "tool_calls", "artifact": "artifacts"}
# A setting that belongs to a run is called KIND/RUN or KIND/RUN/MORE.
_AFTER_KIND = "substr(id, instr(id, '/') + 1) || '/'"
_OTHER_ROWS = (
    f"DELETE FROM settings WHERE id IN (SELECT 'slice/' || id FROM tool_calls WHERE turn_id IN {_TURNS})",
    "DELETE FROM settings WHERE id NOT GLOB 'onboarded/*'"
    f" AND substr({_AFTER_KIND}, 1, instr({_AFTER_KIND}, '/') - 1) IN {_RUNS}",
    f"UPDATE memos SET title = '', body = '', gone = 1 WHERE kind = 'episode' AND run_id IN {_RUNS}",
)
_UNUSED_ATTACHMENTS = (
    "DELETE FROM settings WHERE id GLOB 'attachment/*' AND id NOT IN"
    " (SELECT json_extract(value, '$.id') FROM runs, json_each(runs.attachments))"
)


async def delete_runs(store: Store, ids: Sequence[str]) -> None:
    """All or none. Only the holder of the engine's lock may call it."""

    def delete(connection: sqlite3.Connection) -> None:
        runs = {"runs": json.dumps(ids)}
        with connection:
            connection.execute("BEGIN IMMEDIATE")
            _keep_last_ids(connection)
            indexed = {
                kind: connection.execute(f"SELECT last FROM {kind}_indexed").fetchone()[0]
                for kind in _INDEXED
            }
            for kind, name in _INDEXED.items():
                rows = f"row <= {indexed[kind]} AND row IN (SELECT rowid FROM {name} WHERE {_OWNED[name]})"
                connection.execute(_unindex(kind, rows), runs)
            for statement in _OTHER_ROWS:
                connection.execute(statement, runs)
            for name, owned in (_OWNED | {"runs": f"id IN {_RUNS}"}).items():
                connection.execute(f"DELETE FROM {name} WHERE {owned}", runs)
            connection.execute(_UNUSED_ATTACHMENTS)
            for kind, last in indexed.items():
                # The index ends a batch behind the newest row, which may now be an older one.
                rows = f"row > (SELECT last FROM {kind}_indexed) AND row <= {last}"
                connection.execute(_unindex(kind, rows))

    await store.with_writer(delete)


def _unindex(kind: str, rows: str) -> str:
    entries = f"SELECT 'delete', row, text FROM {kind}_text WHERE {rows}"
    return f"INSERT INTO {kind}_index ({kind}_index, rowid, text) {entries}"


def _keep_last_ids(connection: sqlite3.Connection) -> None:
    for kind in (Run, Turn, Note, Approval):
        name = table(kind).name
        connection.execute(
            "INSERT INTO settings SELECT ?, json_object('last', ifnull(last, 0))"
            f" FROM (SELECT max(CAST(substr(id, ?) AS INTEGER)) AS last FROM {name}) WHERE true"
            " ON CONFLICT (id) DO UPDATE SET value = excluded.value"
            " WHERE json_extract(excluded.value, '$.last') > json_extract(value, '$.last')",
            (LAST_ID + name, len(kind.prefix) + 1),
        )


async def shrink(store: Store) -> None:
    def vacuum(connection: sqlite3.Connection) -> None:
        for index in (*(f"{kind}_index" for kind in _INDEXED), "memos_text"):
            connection.execute(f"INSERT INTO {index} ({index}) VALUES ('optimize')")
        connection.execute("VACUUM")  # keeps the rowids that search relies on, as every table has an index
        connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    await store.with_writer(vacuum)


async def named_commits(store: Store) -> set[str]:
    """All that looks like a commit's id in the records that can name one."""
    queries = (
        *(f"SELECT * FROM {name}" for name in ("runs", "stages", "checks")),
        'SELECT base, "commit" FROM turns',
        "SELECT value FROM settings WHERE id NOT GLOB 'attachment/*'",
    )
    found: set[str] = set()
    for query in queries:
        for row in await store.rows(query):
            found.update(re.findall(r"\b[0-9a-f]{40}\b", " ".join(map(str, row))))
    return found


async def awaited_runs(store: Store) -> set[str]:
    """Runs whose result a seat has yet to read. It would pay for another if it found none."""
    rows = await store.rows(
        "SELECT id FROM runs WHERE origin IN (SELECT id FROM tool_calls"
        f" WHERE status IN ('pending', 'running') AND turn_id IN (SELECT id FROM turns WHERE {IS_OPEN}))"
    )
    return {id for (id,) in rows}


async def runs_with_unmerged_work(store: Store) -> set[str]:
    """Those that stopped short while a builder had changed files, or may have, in its clone."""
    rows = await store.rows(
        "SELECT DISTINCT t.run_id FROM turns t JOIN stages s ON s.id = t.stage_id"
        " WHERE t.base != '' AND t.\"commit\" != t.base AND s.status != 'done'"
        " AND (t.\"commit\" != '' OR t.status != 'done')"
    )
    return {id for (id,) in rows}


async def can_lose_clones(store: Store, id: str) -> bool:
    """Whether the run has ended, with no work that only a clone holds."""
    run = await store.get(Run, id)
    if not run or run.status in ("running", "paused"):
        return False
    uncommitted = "run_id = ? AND status != 'done' AND base != '' AND \"commit\" = ''"
    return run.status == "done" or not await store.last(Turn, uncommitted, id)
