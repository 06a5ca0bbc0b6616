"""`budgets`: every limit, and what is spent of it."""

from crewlet_tui.cli.output import Output
from crewlet_tui.cli.place import Place
from crewlet_tui.cli.saying import when
from crewlet_tui.wording import counted, joined
from engine.budget.meter import Gauge, Meter
from engine.core.needs import Needs
from store.ledger import Ledger
from store.money import usd
from store.records import Json, Run

_UNITS = {"cost": "usd", "tokens": "tokens", "free": "unpriced or free tokens"}


async def budgets(out: Output, place: Place) -> None:
    """The runs shown are the latest, and any that is running or paused."""
    org = place.org
    async with place.store() as store, await Ledger.open(place.state) as ledger:
        meter = Meter(store, ledger, lambda: org, Needs(store))
        await meter.observe()
        gauges = await meter.gauges(None, list(org.seats))
        for run in await store.find(
            Run, "status IN ('running', 'paused') OR rowid = (SELECT max(rowid) FROM runs)"
        ):
            gauges += [gauge for gauge in await meter.gauges(run) if gauge.limit.scope.run_id]
    out.data({"limits": [_as_json(gauge) for gauge in gauges]})
    out.table([["WINDOW", "SPENT", "RESERVED", "LIMIT", "RESETS", ""], *map(_row, gauges)])


def _as_json(gauge: Gauge) -> Json:
    limit = gauge.limit
    amounts = {"limit": limit.cap, "spent": gauge.spent, "reserved": gauge.reserved}
    amounts["spent_elsewhere"] = gauge.elsewhere
    return {
        "name": limit.name,
        "run": limit.scope.run_id or None,
        "seat": limit.scope.seat or None,
        "unit": _UNITS[limit.unit],
        **{name: usd(amount) if limit.unit == "cost" else amount for name, amount in amounts.items()},
        "resets_at": limit.resets_at or None,
        "unpriced_tokens": gauge.tally.unpriced,
        "estimated_calls": gauge.tally.estimated,
    }


def _row(gauge: Gauge) -> list[str]:
    limit, tally = gauge.limit, gauge.tally
    remarks = [
        gauge.elsewhere and f"{limit.show(gauge.elsewhere)} in other projects",
        limit.unit == "free" and "unpriced and free models only",
        limit.unit == "cost" and tally.unpriced and f"plus {counted(tally.unpriced, 'unpriced token')}",
        tally.estimated and f"{counted(tally.estimated, 'call')} estimated",
    ]
    return [
        f"{limit.name} {limit.scope.run_id}",
        *map(limit.show, (gauge.spent, gauge.reserved, limit.cap)),
        when(limit.resets_at) if limit.resets_at else "",
        joined(*remarks),
    ]
