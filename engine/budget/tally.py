"""Running totals of settled charges, each read from the store once and then kept in memory."""

import asyncio
from dataclasses import astuple, dataclass, fields

from engine.budget.limits import Scope
from store.database import Store
from store.records import Charge

_SUMS = """
SELECT sum(cost), sum(tokens), sum(iif(cost, 0, tokens)), sum(iif(cost IS NULL, tokens, 0)),
       sum(status = 'estimated'), sum(input_tokens), sum(cache_read_tokens)
FROM charges WHERE status IN ('settled', 'estimated') AND
"""
_MOST_KEPT = 1000


@dataclass(slots=True)
class Tally:
    cost: int = 0
    tokens: int = 0
    free: int = 0  # tokens that cost nothing, or nothing known
    unpriced: int = 0  # tokens
    estimated: int = 0  # calls
    input_tokens: int = 0
    cache_read_tokens: int = 0

    def add(self, charge: Charge) -> None:
        self.cost += charge.cost or 0
        self.tokens += charge.tokens
        self.free += 0 if charge.cost else charge.tokens
        self.unpriced += charge.tokens if charge.cost is None else 0
        self.estimated += charge.status == "estimated"
        self.input_tokens += charge.input_tokens
        self.cache_read_tokens += charge.cache_read_tokens


class Tallies:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._kept: dict[Scope, Tally] = {}
        self._loading = asyncio.Lock()
        self._partial: Scope | None = None

    def __getitem__(self, scope: Scope) -> Tally:
        return self._kept[scope]

    def ready(self, scopes: list[Scope]) -> bool:
        return all(scope in self._kept and scope != self._partial for scope in scopes)

    async def load(self, scopes: list[Scope]) -> None:
        """On return, and until the caller next awaits, every scope can be looked up."""
        if self.ready(scopes):
            return
        async with self._loading:
            if len(self._kept) > _MOST_KEPT:
                self._kept.clear()
            for scope in scopes:
                if scope not in self._kept:
                    await self._load(scope)

    def add(self, charge: Charge) -> None:
        """Call this in the same step that asks the store to save the charge."""
        for scope, tally in self._kept.items():
            if scope.covers(charge):
                tally.add(charge)

    async def _load(self, scope: Scope) -> None:
        # The query sees the charges saved before it, and `add` those after: each is counted once.
        tally = self._kept[scope] = Tally()
        self._partial = scope
        where, parameters = scope.sql()
        try:
            [stored] = await self._store.rows_in_order(_SUMS + where, *parameters)
        except BaseException:
            del self._kept[scope]
            raise
        finally:
            self._partial = None
        for field, before, since in zip(fields(tally), stored, astuple(tally), strict=True):
            setattr(tally, field.name, (before or 0) + since)
