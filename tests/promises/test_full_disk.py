from contextlib import suppress

from store.records import Charge
from tests.support.vendor import call, say
from tests.support.world import fix, submit


async def test_a_reply_that_arrives_as_the_disk_fills_is_kept_and_the_run_pauses(world, disk):
    def fill_the_disk(seen):
        with suppress(OSError):
            (disk / "other").write_bytes(bytes(20_000_000))
        return say("Thinking it over. " * 3_000, call("todo_write", todos=[]))

    world.vendor.play(fill_the_disk, say("", fix()), say("", submit()))
    run = await world.run()
    assert (run.status, run.paused_for) == ("paused", "store")
    assert "disk is full" in run.error
    (disk / "other").unlink()
    assert (await world.resume()).status == "done"
    assert [seen.round for seen in world.vendor.requests] == [1, 2, 3]
    assert {charge.status for charge in await world.find(Charge)} == {"settled"}
