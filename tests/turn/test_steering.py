"""The operator's notes: where they land, what they bind, and how they end."""

from types import SimpleNamespace

import pytest

from engine.core.errors import Refused
from engine.turn.steer import Notes
from store.database import Store
from store.errors import StoreError
from store.records import Note, Turn
from tests.support.vendor import KEY, call, say
from tests.turn.rig import Held, asked, busy, done, org, resume, review, running, script

NOTE = "Use {tabs}, 不要 spaces."


async def steered(world, held, pipeline="bare", text=NOTE):
    """Send the note while the model writes the held reply."""
    async with running(world, pipeline) as (crew, run):
        await held.reached()
        await crew.steer("ben", text)
        held.go()
        await crew.runs.wait(run)
    [note] = await world.find(Note)
    return note


def holding(requests):
    return [seen.text.count(NOTE) for seen in requests]


async def test_a_note_lands_after_the_rounds_results_and_binds_every_later_phase(world):
    held = Held(busy())
    script(world, execute=[held, done("One."), done("Two.")], review=[review("self_iterate"), review()])
    note = await steered(world, held, "checked")
    assert (note.status, note.phase_id, note.round) == ("read", "t1.e1", 2)
    assert holding(world.vendor.requests) == [0, 1, 1, 1, 1]
    result, said = asked(world)[1].parts[-2:]
    assert (result.kind, said.role) == ("result", "user") and said.text.endswith(NOTE)


async def test_a_note_sent_during_the_submission_is_read_by_the_reviewer(world):
    held = Held(done())
    script(world, execute=held, review=review())
    assert (await steered(world, held, "checked")).phase_id == "t1.r1"
    assert holding(world.vendor.requests) == [0, 1]


async def test_a_note_that_was_read_reaches_the_later_turns_of_its_run(world):
    held = Held(busy())
    script(world, execute=[held, done()])
    await steered(world, held, "two")
    assert holding(world.vendor.requests) == [0, 1, 1]
    assert "Earlier in this run" in world.vendor.requests[-1].said[-1]


async def test_a_note_that_the_turn_never_reads_expires_and_is_not_carried_on(world):
    held = Held(done())
    script(world, execute=[held, done()])
    assert (await steered(world, held, "two")).status == "expired"
    assert holding(world.vendor.requests) == [0, 0]


async def test_workers_and_the_judge_read_no_note(world):
    org(world, turn_engine={"max_tool_rounds": 1})
    held = Held(busy())
    delegate = say(call("delegate", tasks=[{"id": "a", "prompt": "Look.", "system_prompt": "You look."}]))
    script(
        world,
        execute=[delegate, done()],
        worker=[held, say(call("submit_result", result="x"))],
        judge=say("extend"),
    )
    await steered(world, held)
    assert holding(world.vendor.requests) == [0, 0, 0, 0, 1]


async def test_unread_notes_have_limits_and_survive_a_pause_and_a_restart(world):
    held = Held(busy())
    script(world, execute=[held, done()])
    async with running(world) as (crew, run):
        await held.reached()
        for text, cause in (" \n", "empty"), ("字" * 2_001, "limit is 2,000"):
            with pytest.raises(Refused, match=cause):
                await crew.steer("ben", text)
        for text in ("字" * 2_000, "two", "three", f"four {KEY}"):
            await crew.steer("ben", text)
        await crew.pause(run.id)
        held.go()
        await crew.runs.wait(run)
    async with world.crew() as crew:
        await crew.steer("ben", "five")
        with pytest.raises(Refused, match="5 unread"):
            await crew.steer("ben", "six")
    await resume(world)
    said = [text.rpartition("\n")[2] for text in asked(world)[1].said[1:]]
    assert said == ["字" * 2_000, "two", "three", "four [secret hidden]", "five"]
    assert {note.status for note in await world.find(Note)} == {"read"}


async def test_cancelling_expires_unread_notes_and_an_ended_turn_takes_none(world):
    held = Held(done())
    script(world, execute=held)
    async with running(world) as (crew, run):
        await held.reached()
        note = await crew.steer("ben", NOTE)
        await crew.cancel(run.id)
        assert (await crew.store.get(Note, note.id)).status == "expired"
        with pytest.raises(Refused, match="not running"):
            await crew.steer_turn(note.turn_id, "Too late.")


async def test_a_note_stays_unread_when_the_commit_that_would_read_or_expire_it_fails(tmp_path):
    async with await Store.open(tmp_path / "state") as store:
        notes, turn = (
            Notes(store),
            Turn(id="t1", key="k", seat="ben", trigger="operator", title="", task="", reply="engine"),
        )
        phase = SimpleNamespace(id="t1.e1", turn_id="t1")
        await store.save(turn)
        await notes.offer("t1", NOTE)
        await store.rows_in_order("PRAGMA query_only = 1")
        with pytest.raises(StoreError), notes.reading(phase, 1) as read:
            await store.save(*read)
        with pytest.raises(StoreError):
            await notes.close(turn)
        with notes.reading(phase, 2) as read:
            assert [(note.text, note.round) for note in read] == [(NOTE, 2)]
