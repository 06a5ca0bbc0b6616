"""The ledger: the recent charges of all of one user's state folders, which the day limit is held against.

Every process writes to the one file. A reservation is checked and made in one transaction.
"""

import asyncio
import logging
import os
import sqlite3
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeVar

from store import schema
from store.database import private_folder
from store.errors import StoreError, explain
from store.records import Charge

log = logging.getLogger(__name__)
T = TypeVar("T")

_MIGRATIONS = sorted((Path(__file__).parent / "ledger_migrations").glob("*.sql"))
_QUARTER_HOUR = 900
_KEPT_SECONDS = 90 * 86_400
_SUMS = ("cost", "tokens", "free", "unpriced", "estimated", "input_tokens", "cache_read_tokens")
_SPENT = f"SELECT {', '.join(f'sum({name})' for name in _SUMS)} FROM totals WHERE start >= ? AND start < ?"
_HELD = (
    "SELECT holder, cost, tokens FROM charges INDEXED BY charges_open"
    " WHERE status = 'reserved' AND created_at >= ? AND created_at < ?"
)
_ONE = "created_at = ? AND id = ?"
_COUNT = f"""
INSERT INTO totals
SELECT CAST(created_at / {_QUARTER_HOUR} AS INT) * {_QUARTER_HOUR}, ?1 * coalesce(cost, 0), ?1 * tokens,
    ?1 * iif(cost, 0, tokens), ?1 * iif(cost IS NULL, tokens, 0), ?1 * (status = 'estimated'),
    ?1 * input_tokens, ?1 * cache_read_tokens
FROM charges WHERE {_ONE} AND status != 'reserved'
ON CONFLICT (start) DO UPDATE SET {", ".join(f"{name} = {name} + excluded.{name}" for name in _SUMS)}
"""


class Held(NamedTuple):
    holder: bytes
    cost: int | None
    tokens: int


@dataclass(frozen=True, slots=True)
class Day:
    spent: list[int]  # in the order of _SUMS
    held: list[Held]


def user_folder() -> Path:
    from platformdirs import user_data_path

    return user_data_path("crewlet-tui") / "ledger"


class Ledger:
    """All its work is done on one thread, in the order in which it was asked for."""

    def __init__(self, path: Path, state: Path) -> None:
        self._path = path
        self._holder = os.fsencode(state.absolute())
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="ledger")
        self._unsaved: deque[Charge] = deque()
        self._db: sqlite3.Connection

    @classmethod
    async def open(cls, state: Path, folder: Path | None = None) -> Self:
        """The user's own ledger, unless `folder` names another. `state` is whose reservations it makes."""
        ledger = cls((folder or user_folder()) / "ledger.db", state)
        try:
            private_folder(ledger._path.parent)
            ledger._db = await ledger._run(schema.connect, ledger._path, _MIGRATIONS)
        except (StoreError, OSError) as error:
            raise StoreError(
                f"The spending ledger cannot be opened. {error} XDG_DATA_HOME sets where it is kept."
            ) from error
        return ledger

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *error: object) -> None:
        await self._run(self._flush)
        await self._run(self._db.close)
        self._thread.shutdown()

    async def reserve(self, charge: Charge, since: float, until: float, fits: Callable[[Day], bool]) -> bool:
        """Reserve the charge if it `fits`, with no other process in between."""

        def check_and_write() -> bool:
            if room := fits(self._day(since, until)):
                self._put(charge)
            return room

        return await self._run(self._transaction, check_and_write)

    def close(self, charge: Charge) -> None:
        """Returns at once. Until it is written, at this try or a later one, the reservation stands."""
        self._unsaved.append(charge)
        self._thread.submit(self._flush)

    async def day(self, since: float, until: float, alive: Callable[[Path], bool]) -> Day:
        """What a state folder had reserved when its engine died is spent, until that folder knows better."""

        def read() -> Day:
            day = self._day(since, until)
            dead = [
                holder
                for holder in {held.holder for held in day.held}
                if not alive(Path(os.fsdecode(holder)))
            ]
            for holder in dead:
                self._abandon(holder)
            return self._day(since, until) if dead else day

        return await self._run(self._transaction, read)

    async def take_over(self, now: float) -> None:
        """For an engine that starts: nothing that its folder had reserved is in flight any more."""

        def tidy() -> None:
            self._abandon(self._holder)
            self._db.execute("DELETE FROM totals WHERE start < ?", (now - _KEPT_SECONDS,))
            self._db.execute("DELETE FROM charges WHERE created_at < ?", (now - _KEPT_SECONDS,))

        await self._run(self._transaction, tidy)

    async def catch_up(self, charges: Iterable[Charge]) -> None:
        """Enter those of a store's charges that the ledger lacks, or of which it has only a guess."""

        def enter() -> None:
            for charge in charges:
                sql = f"SELECT status, cost FROM charges WHERE {_ONE}"
                known = self._db.execute(sql, (charge.created_at, charge.id)).fetchone()
                newer = charge.status != "reserved" and known != (charge.status, charge.cost)
                if known is None or (newer and known[0] != "settled"):
                    self._put(charge)

        await self._run(self._transaction, enter)

    def _day(self, since: float, until: float) -> Day:
        spent = [amount or 0 for amount in self._db.execute(_SPENT, (since, until)).fetchone()]
        return Day(spent, [Held(*row) for row in self._db.execute(_HELD, (since, until))])

    def _put(self, charge: Charge) -> None:
        key = charge.created_at, charge.id
        holder = self._holder if charge.status == "reserved" else None
        amounts = charge.cost, charge.tokens, charge.input_tokens, charge.cache_read_tokens
        self._db.execute(_COUNT, (-1, *key))
        self._db.execute(
            "REPLACE INTO charges VALUES (?, ?, ?, ?, ?, ?, ?, ?)", (*key, holder, charge.status, *amounts)
        )
        self._db.execute(_COUNT, (1, *key))

    def _abandon(self, holder: bytes) -> None:
        for key in self._db.execute(
            "UPDATE charges SET status = 'estimated', holder = NULL WHERE status = 'reserved' AND holder = ?"
            " RETURNING created_at, id",
            (holder,),
        ).fetchall():
            self._db.execute(_COUNT, (1, *key))

    def _transaction(self, work: Callable[[], T]) -> T:
        closing = self._unsaved.copy()
        with self._db:
            self._db.execute("BEGIN IMMEDIATE")
            for charge in closing:
                self._put(charge)
            result = work()
        for _ in closing:
            self._unsaved.popleft()
        return result

    def _flush(self) -> None:
        try:
            if self._unsaved:
                self._transaction(lambda: None)
        except sqlite3.Error as error:
            log.warning("A reservation stands for now. %s", explain(error, self._path))

    async def _run(self, work: Callable[..., T], *arguments: Any) -> T:
        try:
            return await asyncio.get_running_loop().run_in_executor(self._thread, work, *arguments)
        except sqlite3.Error as error:
            raise explain(error, self._path) from error
