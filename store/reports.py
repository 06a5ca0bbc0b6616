"""The read-only questions that both the console and the command line ask of the store."""

import json
from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime, tzinfo
from typing import Any, Literal

from store.database import Store
from store.money import dollars
from store.records import Approval, Artifact, Check, Run, Stage, Turn

Dimension = Literal["run", "seat", "model", "day"]

_SUMS = """
coalesce(sum(cost), 0), sum(tokens), sum(iif(cost IS NULL, tokens, 0)), sum(status = 'estimated'),
sum(input_tokens), sum(cache_read_tokens), count(*)
"""
# Every zone's midnight falls on a quarter hour, so SQLite can sum without knowing the zone.
_QUARTER_HOUR = 900
_KEYS = {
    "run": "run_id",
    "seat": "seat",
    "model": "model",
    "day": f"CAST(created_at / {_QUARTER_HOUR} AS INT)",
}


@dataclass(frozen=True, slots=True)
class Spend:
    """The sum of some settled and estimated charges. What is only reserved is not spent."""

    cost: int = 0  # nanodollars
    tokens: int = 0
    unpriced: int = 0  # tokens
    estimated: int = 0  # calls
    input_tokens: int = 0
    cache_read_tokens: int = 0
    calls: int = 0
    external: int = 0  # turns of outside agents, which bill you themselves

    def __add__(self, other: "Spend") -> "Spend":
        return Spend(*(getattr(self, name) + getattr(other, name) for name in self.__slots__))

    @property
    def cache_share(self) -> float:
        """The part of the input that the vendor read from its cache, from 0 to 1."""
        return self.cache_read_tokens / self.input_tokens if self.input_tokens else 0

    @property
    def text(self) -> str:
        """Such as `$1.62`, `$1.62 (estimated)`, `$1.62 + unpriced`, `unpriced` or `external`."""
        unknown = [dollars(None)] * bool(self.unpriced) + ["external"] * bool(self.external)
        if unknown and not self.cost:
            return " + ".join(unknown)
        return " + ".join([dollars(self.cost), *unknown]) + " (estimated)" * bool(self.estimated)


@dataclass(frozen=True)
class RunDetail:
    run: Run
    spend: Spend
    stages: list[Stage]
    turns: list[Turn]
    artifacts: list[Artifact]
    checks: list[Check]
    approvals: list[Approval]  # the open ones
    spend_by_turn: dict[str, Spend]  # every turn has an entry

    def turns_of(self, stage: Stage) -> list[Turn]:
        return [turn for turn in self.turns if turn.stage_id == stage.id]

    def checks_of(self, stage: Stage) -> list[Check]:
        return [check for check in self.checks if check.stage_id == stage.id]

    def artifacts_of(self, stage: Stage) -> list[Artifact]:
        return [artifact for artifact in self.artifacts if artifact.stage_id == stage.id]

    def spend_of(self, stage: Stage) -> Spend:
        return sum((self.spend_by_turn[turn.id] for turn in self.turns_of(stage)), Spend())


async def list_runs(store: Store, limit: int = 50, before: str = "") -> list[tuple[Run, Spend]]:
    """Newest first. `before` is the id of the last run on the page before."""
    older = ("rowid < (SELECT rowid FROM runs WHERE id = ?)", before) if before else ()
    runs = await store.find(Run, *older, order="rowid DESC", limit=limit)
    ids = json.dumps([run.id for run in runs])
    where = "run_id IN (SELECT value FROM json_each(?))"
    spent = await _sums(store, "run_id", where, ids)
    outside = f"{where} AND json_extract(route, '$.external')"
    external = dict(await store.rows(f"SELECT run_id, count(*) FROM turns WHERE {outside} GROUP BY 1", ids))
    return [(run, spent.get(run.id, Spend()) + Spend(external=external.get(run.id, 0))) for run in runs]


async def run_detail(store: Store, run: Run) -> RunDetail:
    where = "run_id = ?"
    turns = await store.find(Turn, where, run.id)
    spent = await _sums(store, "turn_id", where, run.id)
    for turn in turns:
        spent[turn.id] = spent.get(turn.id, Spend()) + Spend(external=int(turn.route.get("external", 0)))
    return RunDetail(
        run=run,
        spend=sum(spent.values(), Spend()),
        stages=await store.find(Stage, where, run.id, order="position"),
        turns=turns,
        artifacts=await store.find(Artifact, where, run.id),
        checks=await store.find(Check, where, run.id),
        approvals=await store.find(Approval, f"{where} AND status = 'open'", run.id),
        spend_by_turn=spent,
    )


async def spend_by(store: Store, by: Dimension, zone: tzinfo, since: float = 0) -> list[tuple[str, Spend]]:
    """Dearest first, but days (`2027-01-31`, in `zone`) newest first. The run "" is work outside runs."""
    sums = await _sums(store, _KEYS[by], *(("created_at >= ?", since) if since else ("1",)))
    if by != "day":
        return sorted(sums.items(), key=lambda item: (-item[1].cost, -item[1].tokens, item[0]))
    days: dict[str, Spend] = defaultdict(Spend)
    for quarter, spend in sums.items():
        days[datetime.fromtimestamp(quarter * _QUARTER_HOUR, zone).date().isoformat()] += spend
    return sorted(days.items(), key=lambda item: item[0], reverse=True)


async def spend_by_model(store: Store, seat: str) -> dict[str, Spend]:
    return await _sums(store, "model", "seat = ?", seat)


async def spend_by_turn(store: Store, turns: list[Turn]) -> dict[str, Spend]:
    """A turn that has made no call is left out."""
    where = "(run_id, turn_id) IN (SELECT run_id, id FROM turns WHERE id IN (SELECT value FROM json_each(?)))"
    return await _sums(store, "turn_id", where, json.dumps([turn.id for turn in turns]))


async def _sums(store: Store, key: str, where: str, *parameters: object) -> dict[Any, Spend]:
    rows = await store.rows(
        f"SELECT {key}, {_SUMS} FROM charges WHERE status IN ('settled', 'estimated') AND {where} GROUP BY 1",
        *parameters,
    )
    return {row[0]: Spend(*row[1:]) for row in rows}
