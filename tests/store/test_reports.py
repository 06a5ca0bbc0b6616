import itertools
import random
from collections import Counter
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from store.database import Store
from store.money import nanos
from store.records import Approval, Charge, Run, Turn
from store.reports import Spend, list_runs, run_detail, spend_by
from tests.support.world import VERIFY, agreeable

NUMBERS = itertools.count()


@pytest.fixture
async def store(tmp_path):
    async with await Store.open(tmp_path / "state") as store:
        yield store


def charge(**fields):
    usual = dict.fromkeys(["turn_id", "purpose", "slice", "provider"], "")
    usual |= {"seat": "ben", "run_id": "1", "model": "m", "status": "settled", "cost": 1, "tokens": 10}
    return Charge(id=f"c{next(NUMBERS)}", **usual | fields)


def run(id):
    return Run(id=str(id), brief="Fix add.", pipeline="solo")


@pytest.mark.parametrize(
    ("charges", "text"),
    [
        ([], "$0.00"),
        ([{"cost": nanos(1.5)}, {"cost": nanos(0.12)}], "$1.62"),
        ([{"cost": nanos(1.62), "status": "estimated"}], "$1.62 (estimated)"),
        ([{"cost": None}], "unpriced"),
        ([{"cost": None}, {"cost": 0}], "unpriced"),
        ([{"cost": None}, {"cost": nanos(1.62)}], "$1.62 + unpriced"),
        ([{"cost": nanos(9), "status": "reserved"}, {"cost": nanos(9), "status": "released"}], "$0.00"),
    ],
)
async def test_spend_says_what_is_estimated_or_unpriced(store, charges, text):
    await store.save(run(1), *(charge(**fields) for fields in charges))
    [(_, spend)] = await list_runs(store)
    assert spend.text == text


async def test_runs_are_paged_newest_first_with_none_missed_or_repeated(store):
    await store.save(*map(run, range(1, 26)), *(charge(run_id=str(n), cost=n) for n in range(1, 26)))
    seen, before = [], ""
    while page := await list_runs(store, limit=10, before=before):
        seen += [(int(one.id), spend.cost) for one, spend in page]
        before = page[-1][0].id
    assert seen == [(n, n) for n in range(25, 0, -1)]


async def test_the_cache_share_is_of_the_input(store):
    await store.save(run(1), charge(tokens=5000, input_tokens=1000, cache_read_tokens=900))
    assert (await run_detail(store, run(1))).spend.cache_share == 0.9
    assert Spend().cache_share == 0


@pytest.mark.parametrize(("by", "field"), [("run", "run_id"), ("seat", "seat"), ("model", "model")])
async def test_spend_is_grouped_dearest_first_from_a_time(store, by, field):
    dice = random.Random(3)
    charges = [
        charge(**{field: dice.choice(["", "a", "b'c", "d"])}, cost=dice.randrange(10**9), created_at=at)
        for at in range(200)
    ]
    await store.save(*charges)
    expected = Counter()
    for one in charges[50:]:
        expected[getattr(one, field)] += one.cost
    found = await spend_by(store, by, UTC, since=50)
    assert [(key, spend.cost) for key, spend in found] == expected.most_common()


@pytest.mark.parametrize("name", ["UTC", "Asia/Kathmandu", "America/New_York", "Australia/Lord_Howe"])
async def test_a_day_turns_at_the_zones_own_midnight_across_clock_changes(store, name):
    zone, start = ZoneInfo(name), datetime(2026, 10, 1, tzinfo=UTC).timestamp()
    times = [start + 2399.5 * step for step in range(1300)]
    await store.save(*(charge(created_at=at) for at in times))
    expected = Counter(datetime.fromtimestamp(at, zone).date().isoformat() for at in times)
    found = await spend_by(store, "day", zone)
    assert [(day, spend.cost) for day, spend in found] == sorted(expected.items(), reverse=True)


async def test_a_runs_detail_adds_up_to_the_vendors_bill(world):
    world.vendor.script = agreeable
    done = await world.run(pipeline="solo", verify=VERIFY)
    async with await Store.open(world.state) as store:
        asked = {"key": "k", "kind": "shell", "subject": "ls", "run_id": done.id}
        await store.save(Approval(id="a8", **asked), Approval(id="a9", status="denied", **asked))
        detail = await run_detail(store, done)
    [stage], [turn] = detail.stages, detail.turns
    assert (detail.spend.cost, detail.spend.tokens) == (nanos(world.vendor.bill), world.vendor.tokens)
    assert detail.spend == detail.spend_by_turn[turn.id] == detail.spend_of(stage)
    assert [check.exit_code for check in detail.checks] == [1, 0]
    assert [artifact.path for artifact in detail.artifacts_of(stage)] == ["", "calc.py"]
    assert [approval.id for approval in detail.approvals] == ["a8"]


async def test_an_outside_agents_work_reads_external_and_never_free(world):
    world.vendor.script = agreeable
    done = await world.run()
    async with await Store.open(world.state) as store:
        [turn] = await store.find(Turn)
        turn.route["external"] = True
        await store.save(turn)
        paid = (await run_detail(store, done)).spend.text
        await store.execute("DELETE FROM charges")
        detail, [(_, listed)] = await run_detail(store, done), await list_runs(store)
    assert paid.startswith("$0.0") and paid.endswith(" + external")
    assert {detail.spend.text, detail.spend_of(detail.stages[0]).text, listed.text} == {"external"}
