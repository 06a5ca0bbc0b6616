"""The store: records in, records out, and an announcement of each one committed."""

import asyncio
import sqlite3
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any, Self, TypeVar

import aiosqlite

from store import schema
from store.errors import StoreError, explain
from store.spare import Spare
from store.table import R, Record, table

FILE_NAME = "crew.db"
LAST_ID = "last_id/"  # begins the id of a setting that keeps deleted records' ids from being used again
_NO_SPACE = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR)
T = TypeVar("T")


def _ignore(record: Record) -> None:
    pass


def private_folder(folder: Path) -> None:
    """Create the state folder if need be. A new or empty one becomes private, and git passes it over."""
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not any(folder.iterdir()):
            with suppress(PermissionError):  # a mounted volume may be writable and yet not ours
                folder.chmod(0o700)
            (folder / ".gitignore").touch(0o600)
            (folder / ".gitignore").write_text("*\n")
    except OSError as error:
        raise StoreError(f"The state folder {folder} cannot be made: {error.strerror}.") from None


class Store:
    """Reads have their own connection, so they never wait behind a write.

    A write is one whole transaction handed to one thread: cancelling its caller cannot split it,
    and writes land in the order in which they were asked for.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.on_commit: Callable[[Record], None] = _ignore
        self.scrub: Callable[[str], str] = str  # applied to all text on its way to the disk
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="store")
        self._writer: sqlite3.Connection
        self._reader: aiosqlite.Connection
        self._spare = Spare(path.with_suffix(".spare"))
        self._last_ids: dict[type[Record], int] = {}

    @classmethod
    async def open(cls, folder: Path) -> Self:
        private_folder(folder)
        store = cls(folder / FILE_NAME)
        store._writer = await store._on_thread(schema.connect, store.path)
        store._reader = await aiosqlite.connect(store.path, timeout=schema.LOCK_WAIT_SECONDS)
        return store

    async def close(self) -> None:
        await self._reader.close()
        await self._on_thread(self._spare.release)
        await self._on_thread(self._writer.close)
        self._thread.shutdown()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *error: object) -> None:
        await self.close()

    async def new_id(self, kind: type[Record]) -> str:
        """The next id of a kind that is numbered. Only the process that holds the engine may ask."""
        if kind not in self._last_ids:
            # Concurrent callers may commit out of order, but never far out.
            [(last,)] = await self.rows(
                f"SELECT max(CAST(substr(id, {len(kind.prefix) + 1}) AS INTEGER)) FROM"
                f" (SELECT id FROM {table(kind).name} ORDER BY rowid DESC LIMIT 1000)"
            )
            deleted = await self.rows(
                "SELECT json_extract(value, '$.last') FROM settings WHERE id = ?", LAST_ID + table(kind).name
            )
            self._last_ids.setdefault(kind, max(last or 0, deleted[0][0] if deleted else 0))
        self._last_ids[kind] += 1
        return f"{kind.prefix}{self._last_ids[kind]}"

    def save(self, *records: Record, sync: bool = False) -> asyncio.Future[None]:
        """Commit the records as they are now, all or none, and announce them.

        Every commit survives the death of the process. With `sync` it survives a power cut too.
        """
        writes = [
            (mapping.upsert, mapping.row(r, self.scrub)) for r in records for mapping in [table(type(r))]
        ]
        return self._on_thread(self._write, writes, sync, announce=records)

    async def make_room(self) -> None:
        """Ask before paying for something that will have to be saved. Raises if the disk is full."""
        if not self._spare.held:
            await self._on_thread(self._spare.hold)

    def execute(self, sql: str, *parameters: object) -> asyncio.Future[None]:
        """Commit one statement. Nothing is announced."""
        return self._on_thread(self._write, [(sql, parameters)], False)

    def with_writer(self, work: Callable[[sqlite3.Connection], T]) -> asyncio.Future[T]:
        """Run on the writer's thread, in order with every other write. Nothing is announced."""
        return self._on_thread(work, self._writer)

    def rows_in_order(self, sql: str, *parameters: object) -> asyncio.Future[list[Any]]:
        """Like `rows`, but sees exactly the writes asked for before this call."""
        return self._on_thread(lambda: self._writer.execute(sql, parameters).fetchall())

    async def rows(self, sql: str, *parameters: object) -> list[Any]:
        try:
            return list(await self._reader.execute_fetchall(sql, parameters))
        except sqlite3.Error as error:
            raise explain(error, self.path) from error

    async def find(
        self, kind: type[R], where: str = "1", *parameters: object, order: str = "rowid", limit: int = -1
    ) -> list[R]:
        """Records that match an SQL condition, oldest first unless `order` says otherwise."""
        mapping = table(kind)
        rows = await self.rows(f"{mapping.select} WHERE {where} ORDER BY {order} LIMIT {limit}", *parameters)
        return [mapping.record(row) for row in rows]

    async def last(self, kind: type[R], where: str = "1", *parameters: object) -> R | None:
        return next(iter(await self.find(kind, where, *parameters, order="rowid DESC", limit=1)), None)

    async def get(self, kind: type[R], id: str) -> R | None:
        return await self.last(kind, "id = ?", id)

    def _write(self, writes: Sequence[tuple[str, Sequence[object]]], sync: bool) -> None:
        try:
            self._commit(writes, sync)
        except sqlite3.OperationalError as error:
            if not self._spare.held or error.sqlite_errorcode & 0xFF not in _NO_SPACE:
                raise
            self._spare.release()
            self._commit(writes, sync)

    def _commit(self, writes: Sequence[tuple[str, Sequence[object]]], sync: bool) -> None:
        writer = self._writer
        if sync:
            writer.execute("PRAGMA synchronous = FULL")
        try:
            with writer:
                writer.execute("BEGIN IMMEDIATE")
                for sql, values in writes:
                    writer.execute(sql, values)
        finally:
            if sync:
                writer.execute("PRAGMA synchronous = NORMAL")

    def _on_thread(
        self, work: Callable[..., T], *arguments: object, announce: Sequence[Record] = ()
    ) -> asyncio.Future[T]:
        """Cancelling the returned future stops neither the work nor its announcement."""
        loop = asyncio.get_running_loop()
        future: asyncio.Future[T] = loop.create_future()

        def succeed(result: T) -> None:
            if not future.cancelled():
                future.set_result(result)
            for record in announce:
                self.on_commit(record)

        def fail(error: Exception) -> None:
            if not future.cancelled():
                future.set_exception(explain(error, self.path) if isinstance(error, sqlite3.Error) else error)

        def run() -> None:
            try:
                result = work(*arguments)
            except Exception as error:
                loop.call_soon_threadsafe(fail, error)
            else:
                loop.call_soon_threadsafe(succeed, result)

        self._thread.submit(run)
        return future
