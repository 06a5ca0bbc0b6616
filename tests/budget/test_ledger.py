"""One day limit for all of a user's state folders and processes."""

import asyncio
import json
import shutil
import sqlite3
import subprocess
import threading
from copy import copy
from decimal import Decimal
from functools import partial

import pytest

from crewlet_tui import demo
from engine.core.events import Activity
from engine.runs.options import Options
from store.ledger import Ledger, user_folder
from store.money import nanos
from store.records import Charge, Turn
from tests.budget.test_limits import BUILDERS, WIDE, metered, spending
from tests.support.vendor import say
from tests.support.world import agreeable, until


def elsewhere(world, name="other"):
    other = copy(world)
    other.state = world.state.with_name(name)
    return other


def day(world):
    limit = json.loads(world.cli("budgets", "--json").stdout)["limits"][0]
    return {name: nanos(limit[name]) for name in ("spent", "reserved", "spent_elsewhere")}


def start(world):
    argv = world.argv("run", "Work.", "--pipeline", "bare")
    return subprocess.Popen(argv, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)


async def test_three_processes_racing_for_the_day_limit_stay_within_it(world):
    world.org("chat", roles=BUILDERS, pipelines=WIDE, budget={"day_usd": 2, "soft_usd": 0})
    gate = threading.Event()
    world.vendor.script = lambda seen: spending(9_000)(seen) if gate.is_set() else say("Hm.", gate=gate)
    places = [elsewhere(world, name) for name in "abc"]
    engines = [start(place) for place in places]
    try:
        for place in places:
            await until(partial(place.find, Turn))
    finally:
        gate.set()
    assert [engine.wait(60) for engine in engines] == [3] * 3
    assert Decimal("1.9") <= world.vendor.bill <= 2
    assert day(world) == {
        "spent": nanos(world.vendor.bill),
        "reserved": 0,
        "spent_elsewhere": nanos(world.vendor.bill),
    }


async def test_a_live_reservation_is_waited_for_and_a_dead_one_counts_once(world):
    world.org(budget={"day_usd": 0.8})
    world.vendor.script = lambda seen: say("Hm.", gate=threading.Event())
    other = elsewhere(world)
    with start(other) as engine:
        try:
            await until(lambda: world.vendor.requests)
            world.vendor.script = agreeable
            async with world.crew() as crew:
                events = []
                crew.bus.subscribe(events.append)
                run = await crew.start("Fix.", Options(pipeline="bare"))
                await until(lambda: any(isinstance(e, Activity) and e.state == "waiting" for e in events))
                assert len(world.vendor.requests) == 1
                engine.kill()
                assert (await crew.runs.wait(run)).status == "done"
        finally:
            engine.kill()
    total = await metered(world) + await metered(other)
    assert day(world)["spent"] == total
    async with other.crew():
        assert day(world) == {"spent": total, "reserved": 0, "spent_elsewhere": await metered(other)}


async def test_a_store_from_before_the_ledger_counts_once_however_it_is_moved_or_copied(world):
    world.vendor.script = agreeable
    await world.run()
    shutil.rmtree(user_folder())
    copied = elsewhere(world)
    shutil.copytree(world.state, copied.state)
    for place in (world, copied):
        async with place.crew() as crew:
            assert (await crew.meter.gauges())[0].spent == nanos(world.vendor.bill)
        shutil.rmtree(place.state)
    assert day(world)["spent"] == nanos(world.vendor.bill)


async def test_a_settlement_that_the_ledger_missed_is_taken_from_the_store(world, monkeypatch):
    world.vendor.script = agreeable
    with monkeypatch.context() as patch:
        patch.setattr(Ledger, "close", lambda ledger, charge: None)
        await world.run()
    assert day(elsewhere(world))["spent"] > 10 * nanos(world.vendor.bill)
    assert day(world)["spent"] == nanos(world.vendor.bill)


async def test_a_settlement_that_cannot_be_written_loses_no_reply_and_is_written_later(world, monkeypatch):
    put, failures = Ledger._put, [sqlite3.OperationalError("disk full")]

    def fail_once(ledger, charge):
        if charge.status == "settled" and failures:
            raise failures.pop()
        put(ledger, charge)

    monkeypatch.setattr(Ledger, "_put", fail_once)
    world.vendor.script = agreeable
    assert (await world.run()).status == "done" and not failures
    assert day(elsewhere(world))["spent"] == nanos(world.vendor.bill)


@pytest.mark.parametrize("damage", ["no folder", "no database"])
async def test_nothing_is_spent_without_the_ledger(world, damage):
    blocker = user_folder() if damage == "no folder" else user_folder() / "ledger.db"
    blocker.parent.mkdir(parents=True)
    blocker.write_text("Something else. " * 20)
    done = world.cli("run", "Fix.")
    assert done.returncode and str(blocker) in done.stderr and "XDG_DATA_HOME" in done.stderr
    assert not await world.find(Charge)


async def test_several_may_create_the_ledger_at_once(tmp_path):
    for attempt in range(10):
        opening = (Ledger.open(tmp_path / name, tmp_path / str(attempt)) for name in "abcd")
        for ledger in await asyncio.gather(*opening):
            async with ledger:
                assert not (await ledger.day(0, 1, bool)).held


async def test_the_demo_keeps_out_of_the_users_ledger():
    with demo.launch(pace=0) as (launch, brief, options):
        async with launch.crew(attended=False) as crew:
            await crew.runs.wait(await crew.start(brief, options))
            assert (await crew.meter.gauges())[0].spent
    assert not user_folder().exists()
