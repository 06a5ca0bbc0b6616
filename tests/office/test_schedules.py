"""Schedules, on a wall clock that the tests set."""

import threading

import pytest

from store.office import Mail
from tests.office.rig import ROLES, mails, seats, steps, turns
from tests.support.vendor import say
from tests.support.world import submit, until


@pytest.fixture
def world(world):
    world.vendor.script = seats(ben=steps(submit(outcome="no_action")))
    return world


def schedule(world, org=(), **keys):
    spec = {"name": "triage", "cron": "0 9 * * *", "task": "Triage."} | keys
    world.org(roles=[ROLES[1] | {"schedules": [spec]}], **{"timezone": "UTC", **dict(org)})


async def fired_at(crew, clock, moment):
    """How many have fired so far."""
    clock.set(moment)
    await crew.open_office(schedules=True)
    await crew.office.idle()
    return len(await mails(crew))


async def test_a_schedule_is_shown_before_it_spends_and_fires_only_when_switched_on(world, clock):
    schedule(world)
    async with world.crew() as crew:
        [armed] = crew.office.armed()
        assert (armed.name, armed.seats, armed.cron, armed.task) == (
            "triage",
            ("ben",),
            "0 9 * * *",
            "Triage.",
        )
        assert armed.next_at == clock.now + 3600
        await crew.open_office(schedules=False)
        clock.set("2027-06-01 09:00Z")
        await crew.office.idle()
        assert await fired_at(crew, clock, "2027-06-01 09:01Z") == 0  # seen for the first time
        clock.set("2027-06-02 09:00Z")  # a laptop wakes: no timer has run, and nothing is committed
        await until(lambda: mails(crew))
        assert not await crew.office.idle()
        assert [(t.trigger, t.reply, t.status) for t in await turns(crew)] == [
            ("schedule", "none", "skipped")
        ]


@pytest.mark.parametrize(
    ("keys", "back_at", "fired"),
    [
        ({}, "10:59", 1),
        ({}, "11:01", 0),
        ({"cron": "*/10 * * * *"}, "12:05", 1),
        ({"catchup": False}, "09:00:30", 0),
        ({"enabled": False}, "09:01", 0),
    ],
)
async def test_only_the_latest_miss_is_caught_up_once_and_within_two_hours(
    world, clock, keys, back_at, fired
):
    schedule(world, **keys)
    async with world.crew() as crew:
        await fired_at(crew, clock, "2027-06-01 08:00Z")
    clock.set(f"2027-06-01 {back_at}Z")
    for overdue in (fired, 0):
        async with world.crew() as crew:
            assert sum(one.next_at <= clock.now for one in crew.office.armed()) == overdue
            assert await fired_at(crew, clock, f"2027-06-01 {back_at}Z") == fired


async def test_without_catch_up_a_time_slept_through_is_skipped(world, clock):
    schedule(world, catchup=False)
    async with world.crew() as crew:
        moments = ("2027-06-01 08:00Z", "2027-06-01 09:30Z", "2027-06-02 09:00:05Z")
        assert [await fired_at(crew, clock, moment) for moment in moments] == [0, 0, 1]


@pytest.mark.parametrize(
    ("cron", "day", "counts"),
    [
        ("30 2 * * *", "2027-03-14", {"05:00": 0, "06:59": 0, "07:00": 1, "07:30": 1}),  # 02:30 never comes
        ("30 1 * * *", "2027-11-07", {"05:00": 0, "05:30": 1, "06:15": 1, "06:30": 1}),  # 01:30 comes twice
        ("30 * * * *", "2027-11-07", {"05:00": 0, "05:30": 1, "06:15": 1, "06:30": 2}),
        ("0 9 * * *", "2027-03-14", {"05:00": 0, "12:59": 0, "13:00": 1, "14:00": 1}),
    ],
)
async def test_a_change_of_the_clocks_neither_drops_nor_doubles_a_firing(world, clock, cron, day, counts):
    schedule(world, cron=cron, timezone="America/New_York")
    async with world.crew() as crew:
        for moment, count in counts.items():
            assert await fired_at(crew, clock, f"{day} {moment}Z") == count, moment
            assert crew.office.armed()[0].next_at > clock.now


async def test_jitter_delays_a_firing_by_a_steady_amount(world, clock):
    schedule(world, {"scheduling": {"jitter_seconds": 600}}, catchup=False)
    async with world.crew() as crew:
        at = crew.office.armed()[0].next_at
        assert clock.now + 3600 < at < clock.now + 4200
        assert [await fired_at(crew, clock, f"2027-06-01 {t}Z") for t in ("08:00", "09:00")] == [0, 0]
        assert crew.office.armed()[0].next_at == at
        clock.now = at + 1
        await until(lambda: mails(crew))


async def test_a_units_schedule_wakes_each_agent_or_its_lead(world, clock):
    specs = [{"name": t, "cron": "0 9 * * *", "task": t, "target": t} for t in ("each", "lead")]
    world.org(
        units=[{"name": "Eng", "lead": "cy", "roles": ROLES[1:], "schedules": specs}],
        roles=[],
        timezone="UTC",
    )
    async with world.crew() as crew:
        for moment in ("08:00", "09:00"):
            await fired_at(crew, clock, f"2027-06-01 {moment}Z")
        assert [(m.text, m.seat) for m in await mails(crew)] == [
            ("each", "ben"),
            ("each", "cy"),
            ("lead", "cy"),
        ]


async def test_firings_do_not_pile_up_behind_an_unfinished_one(world, clock):
    schedule(world, cron="* * * * *")
    async with world.crew() as crew:
        await crew.pause_seat("ben")
        assert [await fired_at(crew, clock, f"2027-06-01 08:0{n}Z") for n in range(4)] == [0, 1, 1, 1]
        await crew.resume_seat("ben")
        await crew.office.idle()
        assert await fired_at(crew, clock, "2027-06-01 08:04Z") == 2


async def test_a_scheduled_turn_that_works_too_long_fails_by_name(world, clock):
    schedule(world, timeout_seconds=0.2)
    world.vendor.script = lambda seen: say("Hm.", gate=threading.Event())
    async with world.crew() as crew:
        for moment in ("08:00", "09:00"):
            await fired_at(crew, clock, f"2027-06-01 {moment}Z")
        assert [(t.status, t.error_kind) for t in await turns(crew)] == [("failed", "scheduled_timeout")]


async def test_an_edited_schedule_is_followed_and_not_caught_up(world, clock, quick_reload):
    schedule(world)
    async with world.crew() as crew:
        await fired_at(crew, clock, "2027-06-01 08:00Z")
        clock.set("2027-06-01 08:45Z")
        schedule(world, cron="30,50 8 * * *")
        await until(lambda: crew.office.armed()[0].cron != "0 9 * * *")
        assert [await fired_at(crew, clock, f"2027-06-01 {t}Z") for t in ("08:45", "08:50", "09:00")] == [
            0,
            1,
            1,
        ]


@pytest.mark.parametrize("restart", [False, True])
async def test_schedules_go_on_after_a_clock_that_was_ahead_is_corrected(world, clock, restart):
    schedule(world)
    async with world.crew() as crew:
        await fired_at(crew, clock, "2027-07-01 08:00Z")
        assert await fired_at(crew, clock, "2027-07-01 09:00Z") == 1
        if not restart:
            clock.set("2027-06-01 09:00Z")
            await until(lambda: crew.store.get(Mail, "m2"))
    async with world.crew() as crew:
        assert await fired_at(crew, clock, "2027-06-01 09:00Z") == 2
        assert await fired_at(crew, clock, "2027-06-01 08:55Z") == 2
        assert await fired_at(crew, clock, "2027-06-01 09:00Z") == 2  # a small correction repeats nothing
