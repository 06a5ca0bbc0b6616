import asyncio
import json

import pytest

from engine.core import lock
from engine.core.errors import Parked, Refused
from engine.core.halt import Halt, busy, working
from engine.core.needs import Ask, Needs
from engine.core.secrets import MASK, Secrets
from store.database import Store
from store.records import Setting
from tests.support.world import until


@pytest.fixture
async def needs(tmp_path):
    async with await Store.open(tmp_path) as store:
        yield Needs(store)


def asking(needs, key, like="pytest", run="1", kind="shell"):
    return asyncio.create_task(
        needs.ask(key, Ask(kind, "pytest -q", like=like), Halt(), seat="ben", run_id=run)
    )


async def opened(needs, count):
    async def enough():
        found = await needs.open()
        return found if len(found) == count else None

    return await until(enough)


async def test_a_standing_yes_covers_its_like_in_its_own_run_only(needs):
    tasks = [
        asking(needs, "a"),
        asking(needs, "b"),
        asking(needs, "c", run="2"),
        asking(needs, "d", like="mypy"),
    ]
    first, *_ = await opened(needs, 4)
    await needs.answer(first.id, yes=True, like=True)
    assert [(await task).status for task in (*tasks[:2], asking(needs, "e"))] == ["approved"] * 3
    assert [approval.key for approval in await needs.open()] == ["c", "d"]
    for task in tasks:
        task.cancel()


async def test_a_request_outlives_its_timeout_and_is_answered_once(needs):
    needs.timeout = 0.01
    with pytest.raises(Parked):
        await asking(needs, "a")
    [approval] = await needs.open()
    await needs.answer(approval.id, yes=False, text="not that")
    with pytest.raises(Refused, match="already denied"):
        await needs.answer(approval.id, yes=True)
    assert (await asking(needs, "a")).answer == "not that"


async def test_waiting_does_not_count_as_work():
    async with working(60) as clock:
        before = asyncio.get_running_loop().time()
        await Halt().wait(timeout=0.2)
        assert clock.worked <= asyncio.get_running_loop().time() - before - 0.19


async def test_a_deadline_counts_the_work_done_before_a_resume():
    with pytest.raises(TimeoutError):
        async with working(600, worked=600):
            await asyncio.Event().wait()


async def test_a_deadline_runs_while_one_of_two_branches_works():
    async def branch(step):
        with busy(+1):
            await step

    with pytest.raises(TimeoutError):
        async with working(0.01):
            with busy(-1):
                await asyncio.gather(branch(Halt().wait()), branch(asyncio.Event().wait()))


async def test_a_halt_ends_a_wait():
    halt = Halt()
    waiting = asyncio.create_task(halt.wait(timeout=3600))
    await asyncio.sleep(0)
    halt.request(Parked("operator", "Paused."))
    with pytest.raises(Parked):
        await waiting


def test_secrets_are_masked_but_ordinary_words_are_not():
    secrets = Secrets()
    secrets.add_variables(
        {
            "PGPASSWORD": "s3cr3t-pw",
            "DB": "postgres://me:hunter2hunter2@db/x",
            "SECRET_KEY": "development",
            "MONKEY": "Banana-split",
        }
    )
    text = "s3cr3t-pw hunter2hunter2 development Banana-split \ud83d"
    assert secrets.clean(text) == f"{MASK} {MASK} development Banana-split ?"


async def test_one_engine_holds_a_state_folder(world):
    async with world.crew():
        assert lock.is_held(world.state)
        with pytest.raises(lock.EngineBusy):
            await world.run()
    assert not lock.is_held(world.state)


@pytest.mark.parametrize("secret", ['pa"ssword1', "password1\\", "BEGIN KEY\nMIIEvQ", 'pä"ssword1'])
async def test_a_secret_is_masked_as_json_spells_it_too(secret, tmp_path):
    secrets = Secrets()
    secrets.add(secret)
    assert secrets.clean(json.dumps([secret])) == f'["{MASK}"]'
    async with await Store.open(tmp_path) as store:
        store.scrub = secrets.clean
        await store.save(Setting(id="attachment", value={"text": secret}))
        assert (await store.get(Setting, "attachment")).value == {"text": MASK}
