"""A seat's first turn at a place in the chart."""

from decimal import Decimal

import pytest

from tests.support.vendor import call, http_error, say
from tests.turn.rig import asked, busy, done, kind_of, org, phases, resume, script, take

MARK = say(call("reflect_and_persist", content="We indent with tabs."), call("mark_onboarded"))


def unit(world, name="Shop", **keys):
    folder = world.org_file.with_name("handbook")
    folder.mkdir(exist_ok=True)
    (folder / "start.md").write_text("# Onboarding\nAlways indent with tabs.")
    org(
        world, roles=[], units=[{"name": name, "knowledge": ["handbook"], "roles": [{"name": "Ben"}]}], **keys
    )


async def test_a_seat_onboards_once_for_each_place_in_the_chart(world):
    script(world, onboarding=MARK, execute=done())
    for name in ("Shop", "Shop", "Warehouse"):
        unit(world, name)
        await take(world)
    assert list(map(kind_of, world.vendor.requests)) == [
        "onboarding",
        "execute",
        "execute",
        "onboarding",
        "execute",
    ]
    assert "Always indent with tabs." in asked(world, "onboarding")[0].task
    assert "We indent with tabs." in asked(world)[0].task and "mark_onboarded" not in asked(world)[0].tools


async def test_it_has_its_own_rounds_and_judge_and_is_tried_again_if_it_did_not_finish(world):
    settings = {
        "onboarding_max_tool_rounds": 2,
        "onboarding_max_tool_rounds_ceiling": 3,
        "max_tool_rounds": 1,
    }
    unit(world, turn_engine=settings)
    script(world, onboarding=[busy, busy, busy, http_error(400), MARK], judge=say("extend 8"), execute=done())
    for _ in range(3):
        assert (await take(world)).outcome == "delivered"
    ends = [phase.ending or phase.error_kind for phase in await phases(world, "onboarding")]
    assert ends == ["exhausted", "bad_request", "submitted"]


async def test_a_budget_stop_in_onboarding_opens_no_executor_and_resumes_there(world):
    unit(world)
    script(world, onboarding=MARK, execute=done())
    assert (await take(world, budget=Decimal("0.001"))).parked_for == "budget"
    assert not await phases(world, "execute")
    assert (await resume(world, Decimal(2))).status == "done" and len(asked(world, "onboarding")) == 1


@pytest.mark.parametrize("rounds, title", [(0, "Onboarding"), (10, "Style")])
async def test_it_costs_no_call_when_turned_off_or_without_a_page(world, rounds, title):
    unit(world, turn_engine={"onboarding_max_tool_rounds": rounds})
    (world.org_file.with_name("handbook") / "start.md").write_text(f"# {title}\nTabs.")
    world.vendor.play(done())
    assert (await take(world)).status == "done" and not await phases(world, "onboarding")
