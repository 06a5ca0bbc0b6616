"""From the operator's request to the applied diff."""

from store.money import nanos
from store.records import Run
from tests.office.rig import ROLES, THE_WHOLE, talk, turns
from tests.support.world import BROKEN, FIXED, VERIFY


async def test_a_request_becomes_an_item_a_question_a_job_and_an_applied_diff(world):
    world.org(roles=ROLES, workspace={"verify": VERIFY})
    world.vendor.script = THE_WHOLE
    async with world.crew() as crew:
        assert await talk(crew, "ada", "add is wrong.") == ["Filed ENG-1 for Ben."]
        assert [(t.seat, t.trigger, t.status, t.depth, t.item, t.item_basis) for t in await turns(crew)] == [
            ("ada", "operator", "done", 0, "ENG-1", "sole_write"),
            ("ben", "assignment", "done", 1, "ENG-1", "trigger"),
            ("cy", "ask", "done", 2, "ENG-1", "asked_by"),
            ("ben", "answer", "done", 2, "ENG-1", "trigger"),
        ]
        tracker = crew.office.tracker
        assert (await tracker.get("ENG-1")).status == "in_review"
        comments = [c.body for c in await tracker.history("ENG-1") if c.kind == "comment"]
        assert comments == ["Run 1: done. Verification: verified."]
        assert (await tracker.spend())["ENG-1"].cost == nanos(world.vendor.bill)
        assert (world.workspace / "calc.py").read_text() == BROKEN
        [job] = await tracker.runs("ENG-1")
        assert [job] == await crew.store.find(Run)
        await crew.results.apply(job)
    assert (world.workspace / "calc.py").read_text() == FIXED
