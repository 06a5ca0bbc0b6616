"""Coding jobs, and runs that a seat starts."""

import threading

import pytest

from engine.office import desks
from store.money import nanos
from store.records import Charge, Run
from tests.office.rig import ROLES, answer, openings, results, seats, steps, talk, turns
from tests.support.vendor import call, say
from tests.support.world import BROKEN, agreeable, fix, submit, until

FIXING = {"Fix": steps(call("run_sandbox", brief="Make add add."), lambda seen: answer(seen.results[0]))}


def held(gate):
    return steps(say("", fix(), gate=gate), submit("Fixed the sign."))


def coding(world):
    return any("write_file" in seen.tools for seen in world.vendor.requests)


async def test_a_job_frees_its_seat_and_the_same_turn_resumes_with_the_report(world):
    gate = threading.Event()
    world.org(roles=ROLES, max_concurrency=1)
    world.vendor.script = seats(coder=held(gate), ben=FIXING)
    async with world.crew() as crew:
        mail = await crew.send("ben", "Fix add.")
        await until(lambda: coding(world))
        meanwhile = await crew.send("ben", "How is it going?")
        await until(lambda: crew.office.replies(meanwhile))
        assert [(t.status, t.parked_for) for t in await turns(crew)] == [("parked", "job"), ("done", "")]
        gate.set()
        assert not await crew.office.idle()
        report = (await crew.office.replies(mail))[0].artifact
    assert "Run 1: done. Verification: unverified." in report
    assert "calc.py (modified, +1 -1)" in report and "Fixed the sign." in report
    assert "Waiting for its coding job, run 1." in openings(world, "ben")[-1].task
    before, after = (s for s in world.vendor.requests if s.task == world.vendor.requests[0].task)
    assert before.tools == after.tools
    assert (world.workspace / "calc.py").read_text() == BROKEN


async def test_a_job_stopped_by_a_quit_goes_on_when_the_office_next_opens(world):
    gate = threading.Event()
    world.vendor.script = seats(coder=held(gate), ben=FIXING)
    async with world.crew() as crew:
        mail = await crew.send("ben", "Fix add.")
        await until(lambda: coding(world))
    gate.set()
    async with world.crew() as crew:
        assert [(run.status, run.paused_for) for run in await crew.store.find(Run)] == [("paused", "quit")]
        await crew.open_office(schedules=False)
        assert not await crew.office.idle()
        assert "Run 1: done" in (await crew.office.replies(mail))[0].artifact
        assert len(await crew.store.find(Run)) == 1


async def test_a_job_can_ask_the_operator_even_across_a_restart(world):
    coder = steps(call("ask_operator", question="Plus?"), fix(), submit())
    world.vendor.script = seats(coder=coder, ben=FIXING)
    async with world.crew(attended=False) as crew:
        mail = await crew.send("ben", "Fix add.")
        assert await crew.office.idle()
    async with world.crew(attended=False) as crew:
        [question] = await crew.needs.open()
        await crew.answer(question.id, yes=True, go_on=False)
        await crew.open_office(schedules=False)
        assert not await crew.office.idle()
        assert "Run 1: done" in (await crew.office.replies(mail))[0].artifact


@pytest.mark.parametrize("what", ["job", "turn"])
async def test_a_cancelled_job_is_reported_and_a_cancelled_turn_takes_its_job_along(world, what):
    world.vendor.script = seats(coder=held(threading.Event()), ben=FIXING)
    async with world.crew() as crew:
        await crew.send("ben", "Fix add.")
        await until(lambda: coding(world))
        await (crew.cancel("1") if what == "job" else crew.office.cancel("t1"))
        assert not await crew.office.idle()
        [turn], [run] = await turns(crew), await crew.store.find(Run)
        assert run.status == "cancelled"
        assert "Run 1: cancelled" in turn.artifact if what == "job" else turn.status == "cancelled"


async def test_a_job_needs_the_seats_sandbox_and_some_budget(world):
    roles = [ROLES[1] | {"token_budget": 90_000}, ROLES[2] | {"sandbox": {"enabled": False}}]
    world.org(roles=roles, turn_engine={"sandbox_min_budget_tokens": 100_000})
    world.vendor.script = seats(ben=FIXING, cy=FIXING)
    async with world.crew() as crew:
        assert "Not started" in (await talk(crew, "ben", "Fix add."))[0]
        assert "no tool 'run_sandbox'" in (await talk(crew, "cy", "Fix add."))[0]
        assert not await crew.store.find(Run)


@pytest.mark.parametrize("yes", [True, False])
async def test_a_seat_starts_a_run_only_with_the_operators_word(world, yes):
    office = seats(ada=steps(call("start_run", brief="What does add do?"), answer("Asked.")))
    world.vendor.script = lambda seen: (office if "start_run" in seen.tools else agreeable)(seen)
    async with world.crew(attended=False) as crew:
        await crew.send("ada", "Get the crew on it.")
        assert await crew.office.idle()
        [request] = await crew.needs.open()
        assert (request.kind, request.subject) == ("spend", "What does add do?") and "$5.00" in request.reason
        assert not await crew.store.find(Run)
        await crew.answer(request.id, yes=yes)
        assert not await crew.office.idle()
        assert [run.status for run in await crew.store.find(Run)] == ["done"] * yes
        assert ("Run 1 has started" in (await results(crew, "start_run"))[0]) == yes


async def test_a_job_out_of_the_days_budget_goes_on_when_the_day_turns(world, clock):
    gate = threading.Event()
    world.org(roles=ROLES, timezone="UTC")
    world.vendor.script = seats(coder=held(gate), ben=FIXING)
    blank = dict.fromkeys(("seat", "run_id", "turn_id", "purpose", "slice", "provider", "model"), "")
    async with world.crew() as crew:
        crew.meter.now = clock.time
        mail = await crew.send("ben", "Fix add.")
        await until(lambda: coding(world))
    async with world.crew() as crew:
        await crew.store.save(
            Charge(id="c99", status="settled", cost=nanos(20), created_at=clock.now, **blank)
        )
    gate.set()
    async with world.crew() as crew:
        crew.meter.now = clock.time
        await crew.open_office(schedules=False)
        assert await crew.office.idle() and (await crew.runs.get("1")).paused_for == "budget"
        clock.set("2027-06-02 00:00:01Z")
        await until(lambda: crew.office.replies(mail))
        assert "Run 1: done" in (await crew.office.replies(mail))[0].artifact


@pytest.mark.parametrize(
    "failing",
    [
        "INSERT ON rounds",
        "UPDATE ON runs WHEN new.status != 'running'",
        "INSERT ON turns WHEN new.run_id != ''",
        "UPDATE ON mails WHEN new.status = 'done'",
    ],
)
async def test_work_that_the_store_refuses_parks_and_goes_on_by_itself(world, clock, monkeypatch, failing):
    monkeypatch.setattr(desks, "time", clock)
    world.vendor.script = seats(ben=FIXING)
    async with world.crew() as crew:
        await crew.store.execute(
            f"CREATE TRIGGER full BEFORE {failing} BEGIN SELECT raise(FAIL, 'full'); END"
        )
        mail = await crew.send("ben", "Fix add.")
        assert await crew.office.idle() and not await crew.office.replies(mail)
        await crew.store.execute("DROP TRIGGER full")
        clock.set("2027-06-01 08:01Z")
        await until(lambda: crew.office.replies(mail))
        assert "Run 1: done" in (await crew.office.replies(mail))[0].artifact
        assert len(await crew.store.find(Run)) == 1
