"""From the operator's request to the applied diff, with and without the process dying on the way."""

import subprocess
import threading
from contextlib import contextmanager

import pytest

from store.money import nanos
from store.office import Comment, Item, Mail
from store.records import Run, Turn
from tests.office.rig import ROLES, THE_WHOLE, talk, task_of
from tests.support.vendor import say
from tests.support.world import BROKEN, FIXED, VERIFY, until

KILLED_WHEN = [
    lambda seen: seen.seat == "ada" and seen.round == 2,  # the item has just been filed
    lambda seen: seen.seat == "cy",  # the question has been asked
    lambda seen: "write_file" in seen.tools and seen.round == 2,  # the job has made its edit
    lambda seen: "answers you" in task_of(seen) and seen.round == 3,  # the comment has been posted
]


@pytest.fixture
def world(world):
    world.org("chat", roles=ROLES, workspace={"verify": VERIFY})
    world.vendor.script = THE_WHOLE
    return world


async def check_the_ending(world):
    turns = await world.find(Turn, "run_id = ''")
    assert [(t.seat, t.trigger, t.status, t.depth, t.item, t.item_basis) for t in turns] == [
        ("ada", "operator", "done", 0, "ENG-1", "sole_write"),
        ("ben", "assignment", "done", 1, "ENG-1", "trigger"),
        ("cy", "ask", "done", 2, "ENG-1", "asked_by"),
        ("ben", "answer", "done", 2, "ENG-1", "trigger"),
    ]
    assert [(item.id, item.status) for item in await world.find(Item)] == [("ENG-1", "in_review")]
    assert [comment.body for comment in await world.find(Comment)] == [
        "filed it for @ben",
        "set status to in_progress",
        "Run 1: done. Verification: verified.",
        "set status to in_review",
    ]
    assert [mail.status for mail in await world.find(Mail)] == ["done"] * 4
    assert [(run.status, run.item) for run in await world.find(Run)] == [("done", "ENG-1")]
    assert (world.workspace / "calc.py").read_text() == BROKEN
    async with world.crew() as crew:
        [job] = await crew.office.tracker.runs("ENG-1")
        await crew.results.apply(job)
    assert (world.workspace / "calc.py").read_text() == FIXED


async def test_a_request_becomes_an_item_a_question_a_job_and_an_applied_diff(world):
    async with world.crew() as crew:
        assert await talk(crew, "ada", "add is wrong.") == ["Filed ENG-1 for Ben."]
        assert (await crew.office.tracker.spend())["ENG-1"].cost == nanos(world.vendor.bill)
    await check_the_ending(world)


@contextmanager
def killed_afterwards(argv):
    with subprocess.Popen(argv, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL) as process:
        try:
            yield
        finally:
            process.kill()


def hanging(when, reached):
    def script(seen):
        if not when(seen):
            return THE_WHOLE(seen)
        reached.set()
        return say("Hm.", gate=threading.Event())

    return script


async def test_a_process_killed_at_every_step_reaches_the_same_ending(world):
    argv = world.argv("send", "ada", "add is wrong.")
    for when in KILLED_WHEN:
        reached = threading.Event()
        world.vendor.script = hanging(when, reached)
        with killed_afterwards(argv):
            await until(reached.is_set, seconds=60)
        argv = world.argv("serve")
    world.vendor.script = THE_WHOLE
    async with world.crew() as crew:
        await crew.open_office(schedules=False)
        assert not await crew.office.idle()
    await check_the_ending(world)
