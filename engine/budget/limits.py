"""The limits that a model call counts against."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timedelta, tzinfo
from functools import lru_cache
from typing import Literal

from engine.core.errors import RAISE_RUN_LIMIT
from engine.org.chart import Org
from engine.org.schema import TokenBudget
from store.money import dollars, nanos
from store.records import Charge, Run

# `free` is the tokens that no dollar limit bounds: those of unpriced models, and of models priced at zero.
Unit = Literal["cost", "tokens", "free"]


@dataclass(frozen=True, slots=True)
class Scope:
    """A set of charges. An empty field matches all."""

    run_id: str = ""
    seat: str = ""
    slice: str = ""
    since: float = 0
    until: float = math.inf

    def covers(self, charge: Charge) -> bool:
        return (
            self.run_id in ("", charge.run_id)
            and self.seat in ("", charge.seat)
            and self.slice in ("", charge.slice)
            and self.since <= charge.created_at < self.until
        )

    def sql(self) -> tuple[str, list[object]]:
        terms: dict[str, object] = {
            "run_id = ?": self.run_id,
            "seat = ?": self.seat,
            "slice = ?": self.slice,
            "created_at >= ?": self.since,
            "created_at < ?": self.until if self.since else 0,
        }
        used = {term: value for term, value in terms.items() if value}
        return " AND ".join(used) or "1", list(used.values())


@dataclass(frozen=True, slots=True)
class Limit:
    name: str  # such as "run", "day" or "ben's week"
    scope: Scope
    unit: Unit
    cap: int
    remedy: str = ""
    shared: bool = False  # it counts the charges of all the user's state folders

    @property
    def resets_at(self) -> float:
        return self.scope.until if self.scope.since else 0

    def show(self, amount: int) -> str:
        return dollars(amount) if self.unit == "cost" else f"{amount:,} tokens"


@dataclass(frozen=True, slots=True)
class Slice:
    """The share of what was left that one `delegate` call may use."""

    id: str
    cost: int
    tokens: int


def limits(org: Org, now: float, run: Run | None, seat: str = "", slice: Slice | None = None) -> list[Limit]:
    """Widest first, so that a stop names the limit that every later call would meet too."""
    budget = org.file.budget
    day = _windows(org.zone, int(now // 60))["day"]

    def tokens(name: str, scope: Scope, key: str) -> Limit:
        # Cached input is cheap, so a default on all tokens would stop priced runs long before their dollars.
        unit: Unit = "tokens" if key in budget.model_fields_set else "free"
        return Limit(name, scope, unit, getattr(budget, key), f"Raise budget.{key} in the org file.")

    found = [
        Limit("day", day, "cost", nanos(budget.day_usd), "Raise budget.day_usd in the org file.", True),
        replace(tokens("day", day, "day_tokens"), shared=True),
        *_token_windows(org, now, org.file.token_budget, ""),
    ]
    if seat in org.seats:
        found += seat_limits(org, now, seat)
    if run:
        scope = Scope(run_id=run.id)
        found += [
            Limit("run", scope, "cost", run.limit, RAISE_RUN_LIMIT),
            tokens("run", scope, "run_tokens"),
        ]
    if slice:
        scope = Scope(run_id=run.id if run else "", slice=slice.id)
        found += [
            Limit("workers", scope, "cost", slice.cost),
            Limit("workers", scope, "tokens", slice.tokens),
        ]
    return found


def seat_limits(org: Org, now: float, seat: str) -> Iterator[Limit]:
    return _token_windows(org, now, org.seats[seat].role.token_budget, seat)


def _token_windows(org: Org, now: float, budget: TokenBudget, seat: str) -> Iterator[Limit]:
    for period, window in _windows(org.zone, int(now // 60)).items():
        if cap := getattr(budget, period):
            remedy = f"Raise {f'the token_budget of {seat}' if seat else 'token_budget'} in the org file."
            yield Limit(f"{seat or 'company'} {period}", replace(window, seat=seat), "tokens", cap, remedy)


@lru_cache(maxsize=4)
def _windows(zone: tzinfo, minute: int) -> dict[str, Scope]:
    day = datetime.fromtimestamp(minute * 60, zone).replace(hour=0, minute=0, fold=0)
    week = day - timedelta(days=day.weekday())
    month = day.replace(day=1)
    ends = {
        "day": (day, day + timedelta(days=1)),
        "week": (week, week + timedelta(days=7)),
        "month": (month, (month + timedelta(days=31)).replace(day=1)),
    }
    windows = {name: Scope(since=a.timestamp(), until=b.timestamp()) for name, (a, b) in ends.items()}
    return windows | {"lifetime": Scope()}
