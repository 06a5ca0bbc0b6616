"""The office follows the org file."""

import threading

import pytest

from engine.office import roster
from tests.office.rig import ROLES, answer, openings, seats, steps, talk, turns
from tests.support.vendor import call, say
from tests.support.world import until


async def test_a_bad_edit_leaves_the_old_org_in_force_and_a_good_one_adds_a_seat(world, quick_reload):
    async with world.crew() as crew:
        events = []
        crew.bus.subscribe(events.append)
        world.org(roles=[*ROLES, {"name": "Eve"}], budegt={})
        await until(lambda: any(e.type == "notice" and "budegt" in e.text for e in events))
        assert "eve" not in crew.org.seats
        assert await talk(crew, "ben", "Still there?") == ["Noted."]
        world.org(roles=[*ROLES, {"name": "Eve"}])
        await until(lambda: "eve" in crew.org.seats)
        assert await talk(crew, "eve", "Welcome.") == ["Noted."]


async def test_memory_threads_items_and_a_pause_follow_a_seat_whose_handle_came_from_its_name(world):
    world.org(roles=[ROLES[2], {"name": "Ben Okafor"}])
    async with world.crew() as crew:
        await crew.office.memory.add("ben-okafor", "Zebras are striped.")
        await talk(crew, "ben-okafor", "The password is plum.")
        await crew.pause_seat("ben-okafor")
        await crew.office.tracker.create("Count", assignee="ben-okafor")
    world.org(roles=[ROLES[2], {"name": "Benjamin Okafor"}])
    async with world.crew() as crew:
        assert crew.office.paused == {"benjamin-okafor"}
        assert await crew.office.waiting() == {"benjamin-okafor": 1}
        assert (await crew.office.tracker.get("WORK-1")).assignee == "benjamin-okafor"
        await crew.office.cancel("m2")
        await crew.resume_seat("benjamin-okafor")
        await talk(crew, "benjamin-okafor", "What did I say?")
    [seen] = openings(world, "benjamin-okafor")
    assert "Zebras are striped." in seen.task and "The password is plum." in seen.task


async def test_a_seat_renamed_in_the_middle_of_a_turn_finishes_it(world, quick_reload):
    gate = threading.Event()
    keeping = say("", call("reflect_and_persist", content="Plum."), gate=gate)
    world.vendor.script = seats(ben=steps(keeping, answer("Kept.")))
    world.org(roles=[{"name": "Ben"}])
    async with world.crew() as crew:
        mail = await crew.send("ben", "Remember.")
        await until(lambda: world.vendor.requests)
        world.org(roles=[{"name": "Benjamin"}])
        await until(lambda: "benjamin" in crew.org.seats)
        gate.set()
        assert not await crew.office.idle()
        assert [(t.seat, t.artifact) for t in await crew.office.replies(mail)] == [("benjamin", "Kept.")]
        assert await crew.office.memory.counts() == {"benjamin": 2}


async def test_mail_for_a_seat_that_has_left_waits_for_its_return(world):
    async with world.crew() as crew:
        await crew.pause_seat("cy")
        await crew.send("cy", "Hello.")
    world.org(roles=[ROLES[1]])
    async with world.crew() as crew:
        await crew.open_office(schedules=False)
        assert await crew.office.idle()
    world.org(roles=ROLES)
    async with world.crew() as crew:
        await crew.resume_seat("cy")
        await crew.open_office(schedules=False)
        assert not await crew.office.idle()
        assert [t.status for t in await turns(crew, "cy")] == ["done"]


def chart(*seats):
    """Each seat is `handle name unit goal`."""
    return {h: dict(zip(("name", "unit", "goal"), rest, strict=True)) for h, *rest in map(str.split, seats)}


@pytest.mark.parametrize(
    ("after", "pairs"),
    [
        (chart("x A ops other", "b B eng test"), {"a": "x"}),
        (chart("y Y eng test", "x X eng code"), {"a": "x", "b": "y"}),
        (chart("x X ops code", "b B eng test"), {}),
        (chart("x X eng new", "y Y eng newer"), {}),
        (chart("x X eng new"), {}),
    ],
    ids=["same name", "same goals", "another unit", "two for two", "one for two"],
)
def test_a_rename_is_assumed_only_where_there_is_one_reading(after, pairs):
    assert dict(roster.renamed(chart("a A eng code", "b B eng test"), after)) == pairs
