"""Pause, cancel and resume, and the races between them."""

import asyncio
import random
import threading
from collections import Counter
from dataclasses import replace
from decimal import Decimal
from types import SimpleNamespace

import pytest

from engine.core.errors import Refused
from engine.core.halt import Halt
from store.errors import StoreError
from store.records import Round, Run, Turn
from tests.runs.rig import (
    BOTH,
    BUILD,
    QUESTION,
    REVIEW,
    clones,
    finish,
    heard,
    play,
    result,
    says,
    shell,
    staff,
    start,
    statuses,
    taken,
    verdict,
    who,
    without,
    writes,
)
from tests.support.vendor import call, say
from tests.support.world import FIXED, VERIFY, until

DRAFT = say(call("write_file", path="draft.txt", content="draft"))
FIX = writes({"calc.py": FIXED})
ROOMY = {"soft_usd": 0, "run_usd": 99, "day_usd": 99}  # calls that are cut short soon add up


@pytest.fixture
def gate():
    gate = threading.Event()
    yield gate
    gate.set()


def held(reply, gate):
    return replace(reply, gate=gate)


async def requests(world, count):
    await until(lambda: len(world.vendor.requests) >= count)


def every_mode(world):
    debate = {"kind": "debate", "mode": "debate", "rounds": 1, "roles": ["lea", "ben"]}
    staff(world, "intake", debate, BOTH, REVIEW, budget=ROOMY)
    play(
        world,
        build_ben=writes({"calc.py": "ben\n"}),
        build_cy=writes({"calc.py": "cy\n"}),
        conflict=writes({"calc.py": "ben and cy\n"}),
        repair=lambda seen: (
            writes({"calc.py": FIXED}) if who(seen)[1] == "ben" else says(outcome="no_action")
        ),
        verdict=lambda seen: verdict("approve" if "+notes" in seen.latest_task else "revise"),
        revise=lambda seen: writes({f"{who(seen)[1]}.md": "notes"}),
    )
    return {}


def attempts_then_a_continued_conversation(world):
    staff(world, parts=without("tom"), budget=ROOMY)
    play(
        world,
        build=writes({"calc.py": "wrong\n"}),
        repair=[DRAFT, writes({"calc.py": FIXED})],
        verdict=lambda seen: verdict("approve" if "+notes" in seen.latest_task else "revise"),
        revise=writes({"ben.md": "notes"}),
    )
    return {"pipeline": "change", "attempts": 2}


def a_run_that_grows(world):
    staff(world, parts=without("cy", "tom"), budget=ROOMY)
    play(world, build=lambda seen: says(outcome="needs_crew") if "only builder" in seen.task else FIX)
    return {"pipeline": "change"}


async def stop_after(crew, run, records, how):
    """Stop the engine's work once it has committed this many more records."""
    reached = asyncio.Event()
    announce, left = crew.store.on_commit, iter(range(records, 0, -1))

    def count(record):
        announce(record)
        if next(left, 1) == 1:
            reached.set()

    crew.store.on_commit = count
    waits = [asyncio.create_task(reached.wait()), asyncio.create_task(crew.runs.wait(run))]
    await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
    reached.set()
    if how == "cancel":
        await asyncio.gather(crew.cancel(run.id), return_exceptions=True)  # it may just have ended
    await crew.runs.stop(grace=30 if how == "pause" else 0)


@pytest.mark.parametrize(
    ("shape", "how"),
    [
        *((every_mode, how) for how in ("pause", "quit", "cancel")),
        *((attempts_then_a_continued_conversation, how) for how in ("pause", "cancel")),
        (a_run_that_grows, "cancel"),
    ],
)
async def test_a_run_stopped_again_and_again_gives_the_same_diff_and_repeats_no_answered_call(
    world, shape, how
):
    async def answered(run):
        turns = {turn.id: turn.key.partition("/")[2] for turn in await world.find(Turn, "run_id = ?", run.id)}
        rounds = await world.find(Round, "NOT discarded")
        return Counter((turns[r.turn_id], r.number) for r in rounds if r.turn_id in turns)

    options = shape(world) | {"verify": VERIFY}
    straight = await world.run(**options)
    calls = len(world.vendor.requests)
    chance, run, stops = random.Random(how), None, 0
    while run is None or run.status != "done":
        async with world.crew() as crew:
            run = await (crew.resume(run.id) if run else start(crew, **options))
            await stop_after(crew, run, chance.randint(1, 30) + stops, how)
        stops += 1
        assert run.status != "failed", run.error
    assert stops > 3 and (run.verification, run.verdict, clones(world)) == ("verified", "approve", [])
    assert await result(world, run) == await result(world, straight)
    # A write that was cut short is answered "outcome unknown", and may cost its turn one more round.
    again, once = await answered(run), await answered(straight)
    assert set(again.values()) == {1} and {key for key, _ in again} == {key for key, _ in once}
    assert how != "pause" or (again, len(world.vendor.requests)) == (once, 2 * calls)


async def test_a_cancelled_run_skips_the_rest_and_resumes_with_its_files(world, gate):
    staff(world, "plan", BUILD, "report")
    play(world, build=[DRAFT, held(says(), gate)])
    async with world.crew() as crew:
        await start(crew)
        await requests(world, 3)
        run = await crew.cancel("last")
        with pytest.raises(Refused, match="already cancelled"):
            await crew.cancel("last")
    assert await statuses(world, run) == {"plan": "done", "build": "skipped", "report": "skipped"}
    assert (run.status, clones(world)) == ("cancelled", [])
    gate.set()
    assert await result(world, await world.resume()) == {"draft.txt": "draft"}
    assert taken(world) == ["plan lea", "build ben", "report lea"]


async def test_a_reading_turn_finds_its_scratch_files_after_a_resume(world):
    staff(world, "research")
    play(world, research=[shell("echo kept > s.txt"), QUESTION, say(call("read_file", path="s.txt")), says()])
    await world.run()
    async with world.crew() as crew:
        await crew.answer("a1", yes=True, text="Yes.")
        await crew.runs.wait(await crew.runs.get("1"))
    assert "kept" in heard(world, "research").results[0]


async def test_an_answer_given_while_the_run_is_pausing_for_it_lets_it_go_on(world, gate):
    staff(world, BOTH)
    play(world, build_ben=[QUESTION, writes({"calc.py": FIXED})], build_cy=held(writes({"cy.md": "x"}), gate))
    async with world.crew(attended=False) as crew:
        run = await start(crew)
        await until(lambda: crew.store.find(Turn, "status = 'parked'"))
        await crew.answer("a1", yes=True, text="Yes.")
        gate.set()
        assert (await crew.runs.wait(run)).status == "done"


async def test_an_answer_given_the_moment_it_is_asked_for_lets_the_run_go_on(world):
    staff(world, "plan")
    play(world, plan=[QUESTION] * 2 + [says()])
    async with world.crew(attended=False) as crew:
        run = await start(crew)
        for _ in range(2):
            while not (asked := await crew.needs.open()):
                pass
            await crew.answer(asked[0].id, yes=True, text="Yes.")
        assert (await crew.runs.wait(run)).status == "done"


async def test_a_budget_stop_pauses_and_a_higher_limit_goes_on(world):
    staff(world)
    play(world)
    assert (await world.run(budget=Decimal("0.001"))).paused_for == "budget"
    assert (await world.resume(budget=Decimal(1))).status == "done"


@pytest.mark.parametrize(("yes", "status"), [(True, "done"), (False, "cancelled")])
async def test_the_soft_gate_pauses_until_it_is_answered(world, yes, status):
    staff(world, "plan", BUILD, "report", budget={"soft_usd": 0.001})
    play(world)
    run = await world.run()
    async with world.crew(attended=False) as crew:
        await crew.answer("a1", yes=yes)
        assert (run.paused_for, (await crew.runs.wait(run)).status) == ("approval", status)


async def test_two_resumes_during_a_pause_drive_the_run_once(world, gate):
    staff(world, "plan", BUILD)
    play(world, plan=held(says(), gate))
    async with world.crew() as crew:
        run = await start(crew)
        await requests(world, 1)
        await crew.pause("1")
        resumes = asyncio.gather(crew.resume("1"), crew.resume("1"))
        gate.set()
        await resumes
        assert (await crew.runs.wait(run)).status == "done"
    assert taken(world) == ["plan lea", "build ben"]


async def test_a_cancel_does_not_wait_behind_a_resume_that_waits_for_a_slow_pause(world, gate):
    staff(world, "plan")
    play(world, plan=held(says(), gate))
    async with world.crew() as crew, asyncio.timeout(30):
        await start(crew)
        await requests(world, 1)
        await crew.pause("1")
        resume = asyncio.create_task(crew.resume("1"))
        await until(crew.runs._commands["1"].locked)
        await crew.cancel("1")
        await resume
    assert [run.status for run in await world.find(Run)] == ["cancelled"]


async def test_a_second_pause_cuts_the_call_in_flight_short(world, gate):
    staff(world, "plan")
    play(world, plan=held(says(), gate))
    async with world.crew() as crew, asyncio.timeout(30):
        await start(crew)
        await requests(world, 1)
        await crew.pause("1")
        assert (await finish(crew, crew.pause("1"))).paused_for == "operator"


async def test_a_run_on_the_record_is_driven_even_if_its_caller_gave_up(world):
    staff(world)
    play(world)
    async with world.crew() as crew:
        save = crew.store.save

        def give_up(*records, **options):
            starting.cancel()
            return save(*records, **options)

        crew.store.save = give_up
        starting = asyncio.create_task(start(crew))
        await until(lambda: crew.store.find(Run, "status = 'done'"))
        assert starting.cancelled()


async def test_the_work_of_a_builder_who_left_before_the_build_goes_to_another(world):
    staff(world, "plan", BOTH)
    streams = [{"owner": "ben", "task": "Mend add."}, {"owner": "cy", "task": "Write the notes."}]
    play(world, plan=says(workstreams=streams))
    await world.run(until="plan")
    staff(world, "plan", BOTH, parts=without("ben"))
    assert (await world.resume()).status == "done"
    assert "- Mend add.\n- Write the notes." in heard(world, "build", "cy").task


async def test_a_seat_that_left_in_mid_turn_is_named_and_the_run_waits_for_it(world):
    staff(world, BOTH | {"mode": "single"})
    play(world, build=[DRAFT, QUESTION, says()])
    await world.run()
    staff(world, BOTH, parts=without("ben"))
    run = await world.resume()
    assert run.paused_for == "org" and "@ben" in run.error
    staff(world, BOTH)
    async with world.crew() as crew:
        await crew.answer("a1", yes=True, text="Yes.")
        run = await finish(crew, crew.resume("1"))
    assert await result(world, run) == {"draft.txt": "draft"}


async def test_a_turn_goes_on_with_another_provider_when_its_own_has_gone(world):
    staff(world)
    play(world, build=[replace(DRAFT, thinking="Hm."), QUESTION, says()])
    await world.run()
    staff(world, providers={"llm": {"other": world.vendor.provider("chat", "other-model")}})
    async with world.crew() as crew:
        await crew.answer("a1", yes=True, text="Yes.")
        run = await crew.runs.wait(await crew.runs.get("1"))
    assert (run.status, heard(world, "build").model, taken(world)) == ("done", "other-model", ["build ben"])


async def test_clones_that_a_crash_left_behind_a_finished_run_are_removed(world):
    staff(world)
    play(world)
    run = await world.run()
    async with world.crew() as crew:
        await crew.workspace.clone("1/ben", run.head)
    async with world.crew():
        assert not clones(world)
        await until(lambda: not list(world.state.glob("discarded/*")))


async def test_a_run_paused_by_a_store_that_cannot_be_written_resumes_once_it_can(world, gate):
    staff(world, "plan", BUILD)
    play(world, plan=held(says(), gate))
    async with world.crew() as crew:
        run = await start(crew)
        await requests(world, 1)
        await crew.store.rows_in_order("PRAGMA query_only = 1")
        gate.set()
        assert (await crew.runs.wait(run)).paused_for == "store"
        with pytest.raises(StoreError):
            await crew.resume("1")
        await crew.store.rows_in_order("PRAGMA query_only = 0")
        assert (await finish(crew, crew.resume("1"))).status == "done"


async def test_a_limit_raised_while_the_run_is_pausing_for_it_lets_it_go_on(world, gate):
    after_the_question = replace(DRAFT, output_tokens=30_000, gate=gate)
    staff(world, BOTH, budget={"soft_usd": 0})
    play(world, build_ben=[after_the_question, says()], build_cy=[QUESTION, says(outcome="no_action")])
    async with world.crew() as crew:
        run = await start(crew)
        await until(crew.needs.open)
        await until(lambda: len(world.vendor.requests) == 2)
        await crew.resume("1", Decimal("0.2"))
        gate.set()
        await until(lambda: crew.store.find(Turn, "parked_for = 'budget'"))
        await crew.resume("1", Decimal(5))
        await crew.answer("a1", yes=True, text="Yes.")
        assert (await crew.runs.wait(run)).status == "done"


async def test_a_turn_cut_short_during_its_first_commit_is_parked(world):
    async with world.crew() as crew:
        turn = Turn(id="t1", key="k", seat="ben", trigger="operator", title="", task="", reply="engine")
        assignment = SimpleNamespace(turn=turn, run=None, halt=Halt())
        taking = asyncio.create_task(crew.runs.equipment.turns.take(assignment))
        save = crew.store.save

        def save_and_cut(*records):
            crew.store.save = save
            taking.cancel()
            return save(*records)

        crew.store.save = save_and_cut
        await asyncio.wait([taking])
    assert [(turn.status, turn.parked_for) for turn in await world.find(Turn)] == [("parked", "quit")]
