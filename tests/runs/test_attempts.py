"""Starting cheap, going up on evidence, and choosing among candidates."""

import pytest

from engine.core.errors import Refused
from engine.runs.candidates import as_attempt
from tests.runs.rig import (
    QUESTION,
    REFUSAL,
    heard,
    in_turn,
    play,
    result,
    says,
    staff,
    taken,
    writes,
)
from tests.support.vendor import call, say
from tests.support.world import FIXED, VERIFY

FIX, WRONG = writes({"calc.py": FIXED}), writes({"calc.py": "wrong\n"})
IDLE = says(outcome="no_action")


def tiers(world, *names):
    llm = {
        tier: world.vendor.provider(model=tier, tier=tier)
        for tier in names or ("small", "standard", "strong")
    }
    staff(world, providers={"llm": llm})


def models(world):
    return [seen.model for seen in world.vendor.requests]


@pytest.mark.parametrize(("verify", "reviewer"), [(VERIFY, "small"), ("", "standard")])
async def test_a_change_starts_small_and_so_does_its_review_if_a_test_proves_it(world, verify, reviewer):
    tiers(world)
    play(world)
    await world.run(pipeline=None, verify=verify)
    assert models(world) == ["small", reviewer]


async def test_each_failed_verify_goes_up_a_tier_in_the_same_conversation(world):
    tiers(world)
    play(world, build=WRONG, repair=in_turn(writes({"calc.py": "still wrong\n"}), FIX))
    assert (await world.run(pipeline=None, verify=VERIFY)).verification == "verified"
    assert [(seen.model, seen.round) for seen in world.vendor.requests[:3]] == [
        ("small", 1),
        ("standard", 2),
        ("strong", 3),
    ]


async def test_a_lone_model_starts_at_a_low_effort_which_a_failed_verify_lifts(world):
    staff(world, providers={"llm": {"default": world.vendor.provider(model="claude-sonnet-4-6")}})
    play(world, build=WRONG, repair=FIX)
    await world.run(pipeline=None, verify=VERIFY)
    low = [seen.body.get("output_config", {}).get("effort") == "low" for seen in world.vendor.requests]
    assert low == [True, False, False]


async def test_tools_that_keep_erring_bring_a_better_model(world):
    tiers(world)
    play(world, build=[*(say(call("read_file", path=f"{n}.py")) for n in "abc"), FIX])
    await world.run(pipeline=None, verify=VERIFY)
    assert models(world)[:4] == ["small", "small", "small", "standard"]


async def test_a_cheap_builder_that_gives_up_is_followed_by_one_better_one(world):
    tiers(world)
    play(world, build=IDLE)
    run = await world.run(pipeline=None, verify=VERIFY)
    assert (run.status, models(world)) == ("failed", ["small", "standard"])


async def test_the_operators_model_serves_every_seat_and_the_run_waits_if_it_leaves_the_org(world):
    tiers(world)
    play(world)
    with pytest.raises(Refused, match=r"no provider called 'strng'.*strong"):
        await world.run(model="strng")
    await world.run(pipeline=None, model="strong", until="build")
    tiers(world, "small")
    run = await world.resume()
    assert run.paused_for == "org" and "provider strong" in run.error
    tiers(world)
    assert ((await world.resume()).status, models(world)) == ("done", ["strong", "strong"])


async def test_evidence_picks_among_attempts_and_the_others_can_be_compared(world):
    staff(world)
    large = writes({"calc.py": FIXED, "more.txt": "more\n"})
    play(world, build=in_turn(WRONG, large, FIX, REFUSAL))
    run = await world.run(pipeline=None, verify=VERIFY, attempts=4)
    assert (run.status, run.verification, await result(world, run)) == (
        "done",
        "verified",
        {"calc.py": FIXED},
    )
    assert taken(world) == ["build ben"] * 4 + ["verdict rae"]
    built = [await result(world, as_attempt(run, number)) for number in (1, 2, 3, 4)]
    assert sorted(map(list, built)) == [[], ["calc.py"], ["calc.py"], ["calc.py", "more.txt"]]
    for line in ("verify failed, +1 -2", "shown by a test, +1 -1 in 1 file (chosen)", "no change"):
        assert line in run.outcome


async def test_an_attempt_that_can_be_repaired_beats_one_that_broke_off(world):
    staff(world)
    half = say(call("write_file", path="half.txt", content="half"))
    play(world, build=[in_turn(half, WRONG), REFUSAL], repair=FIX)
    run = await world.run(verify=VERIFY, attempts=2)
    assert (run.status, await result(world, run)) == ("done", {"calc.py": FIXED})


async def test_attempts_need_a_build_and_have_a_limit(world):
    with pytest.raises(Refused, match="answer has none"):
        await world.run("What does add do?", pipeline=None, attempts=2)
    with pytest.raises(Refused, match="1 to 16"):
        await world.run(attempts=17)


async def test_a_resume_stays_with_the_chosen_attempt_although_another_had_failed(world):
    staff(world)
    play(
        world,
        build=in_turn(REFUSAL, WRONG, FIX),
        repair=[QUESTION, writes({"calc.py": f"# Mended\n{FIXED}"})],
    )
    await world.run(verify=VERIFY, attempts=2)
    async with world.crew() as crew:
        await crew.answer("a1", yes=True, text="Yes.")
        run = await crew.runs.wait(await crew.runs.get("1"))
    assert taken(world) == ["build ben", "build ben", "repair ben"] and "wrong" in heard(world, "repair").text
    assert await result(world, run) == {"calc.py": f"# Mended\n{FIXED}"}


async def test_when_every_attempt_fails_a_resume_takes_them_up_again(world):
    staff(world)
    play(world, build=REFUSAL)
    assert "The vendor refuses" in (await world.run(verify=VERIFY, attempts=2)).error
    play(world)
    assert (await world.resume()).verification == "verified"


async def test_a_model_that_costs_nothing_gets_a_fresh_attempt_after_a_failed_verify(world):
    free = world.vendor.provider("chat", price={"input": 0, "output": 0})
    staff(world, providers={"llm": {"default": free}})
    play(world, build=in_turn(WRONG, FIX), repair=IDLE)
    run = await world.run(pipeline=None, verify=VERIFY)
    fresh = heard(world, "build")
    assert (run.verification, fresh.round, len(run.candidates)) == ("verified", 1, 2)
