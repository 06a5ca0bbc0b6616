import shutil

import pytest

from engine.code.testing import cannot_fail
from store.records import Approval, Check
from tests.runs.rig import (
    BOTH,
    BUILD,
    QUESTION,
    REVIEW,
    checks,
    finish,
    heard,
    in_turn,
    play,
    says,
    staff,
    start,
    taken,
    verdict,
    without,
    writes,
)
from tests.support.world import FIXED, VERIFY

WRONG = writes({"calc.py": "wrong\n"})
IDLE = says(outcome="no_action")


async def test_a_failure_is_repaired_by_its_author_before_reviewers_are_paid(world):
    staff(world, BOTH, REVIEW | {"roles": ["rae"]})
    play(world, build_ben=WRONG, build_cy=writes({"b.md": "b"}), repair=writes({"calc.py": FIXED}))
    run = await world.run(verify=f"{VERIFY} || ! echo calc.py is off")
    assert taken(world)[2:] == ["repair ben", "verdict rae"]
    assert "printed:\ncalc.py is off" in heard(world, "repair").latest_task
    assert await checks(world) == ["baseline failed", "verify failed", "verify passed"]
    assert run.verification == "verified" and run.outcome.count("exit status") == 2


async def test_two_repairs_are_the_limit_and_a_resume_allows_two_more(world):
    staff(world, BUILD, REVIEW)
    play(world, build=WRONG, repair=IDLE)
    run = await world.run(verify=VERIFY)
    assert (run.status, run.verification) == ("failed", "failed") and "exit status 1" in run.error
    assert taken(world) == ["build ben", "repair ben", "repair ben"]
    await world.resume()
    assert taken(world).count("repair ben") == 4


async def test_a_resume_for_another_cause_does_not_double_the_repairs(world):
    staff(world)
    play(world, build=IDLE)
    await world.run(verify=VERIFY)
    play(world, build=WRONG, repair=IDLE)
    await world.resume()
    assert taken(world).count("repair ben") == 2


async def test_a_blocked_repair_is_not_paid_for_twice(world):
    staff(world)
    play(world, build=WRONG, repair=says(outcome="blocked", evidence="The service is down."))
    assert (await world.run(verify=VERIFY)).status == "failed"
    assert taken(world) == ["build ben", "repair ben"]


async def test_every_later_change_is_verified_and_the_pass_is_for_the_final_tree(world):
    staff(world, BUILD, REVIEW, {"kind": "test", "review": False}, "report")
    play(
        world,
        verdict=in_turn(verdict("revise"), verdict("approve")),
        revise=writes({"a.txt": "a"}),
        test=writes({"b.txt": "b"}),
    )
    async with world.crew() as crew:
        run = await finish(crew, start(crew, verify=VERIFY))
        passes = await crew.store.find(Check, "status = 'passed'")
        assert len(passes) == 3 and passes[-1].tree == await crew.workspace.tree(run.head)


@pytest.mark.parametrize(
    ("later", "status"),
    [({}, "done"), ({"when_tags": ["ui"]}, "failed"), ({"optional": True}, "failed")],
    ids=["certain", "ruled-out", "optional"],
)
async def test_a_failure_waits_only_for_a_later_build_that_is_certain(world, later, status):
    staff(world, BUILD, BUILD | {"roles": ["cy"]} | later)
    play(world, build_ben=WRONG, repair=IDLE)
    assert (await world.run(verify=VERIFY)).status == status


async def test_a_failure_is_taken_up_again_when_late_tags_rule_out_the_last_build(world):
    staff(world, BUILD, "intake", BUILD | {"unless_tags": ["docs"]})
    play(
        world, build=WRONG, intake=says(tags=["docs"]), repair=in_turn(IDLE, IDLE, writes({"calc.py": FIXED}))
    )
    assert (await world.run(verify=VERIFY)).verification == "verified"


async def test_a_models_command_is_labelled_and_a_repair_cannot_swap_it(world):
    staff(world, "architect", BUILD)
    play(world, architect=says(verify=VERIFY), build=WRONG, repair=writes({"x": "x"}, verify="test -f x"))
    run = await world.run()
    assert (run.status, run.verify, run.verify_by) == ("failed", VERIFY, "model")
    assert f"`{VERIFY}` (model-chosen): exit status 1" in run.outcome


async def test_the_operators_command_stands(world):
    staff(world)
    play(world, build=writes({"calc.py": FIXED}, verify="test -f calc.py"))
    run = await world.run(verify=VERIFY)
    assert (run.verify, run.verify_by) == (VERIFY, "operator") and "model-chosen" not in run.outcome


async def test_a_command_chosen_after_the_build_is_run(world):
    staff(world, BUILD, "architect")
    play(world, architect=says(verify=VERIFY))
    assert (await world.run()).verification == "verified"


async def test_a_models_command_that_cannot_fail_verifies_nothing(world):
    staff(world)
    play(world, build=writes({"calc.py": FIXED}, verify="true"))
    run = await world.run()
    assert "passes whatever the code does" in heard(world, "build").results[-1]
    assert (run.status, run.verification, await checks(world)) == ("done", "unverified", [])


def test_commands_that_cannot_fail_are_told_from_real_ones():
    idle = ["true", ": ", "exit 0", "echo ok", "pytest || true", "pytest; echo done", "pytest 2>&1 | tail -5"]
    real = [
        "pytest",
        "pytest && echo ok",
        "cat a | grep b",
        "true && make",
        "lsof-test",
        "a || (echo; exit 1)",
    ]
    assert list(filter(cannot_fail, idle + real)) == idle


async def test_a_models_setup_cannot_change_what_is_tested(world):
    staff(world, approvals={"shell": "allow", "network": "allow"})
    play(world, build=writes({"calc.py": "wrong\n"}, setup="echo 'a + b' > calc.py"), repair=IDLE)
    assert (await world.run(verify=VERIFY)).verification == "failed"


async def test_a_replay_keeps_the_repair_of_an_author_who_has_since_left(world):
    stages = [BUILD | {"roles": ["builder"]}, REVIEW | {"roles": ["rae"]}]
    staff(world, *stages)
    question = [QUESTION, verdict("approve")]
    play(
        world,
        verdict=lambda seen: question[seen.turn_round - 1] if "+late" in seen.text else verdict("revise"),
        revise=writes({"late.txt": "late"}),
    )
    paused = await world.run(verify=VERIFY)
    staff(world, *stages, parts=without("ben"))
    async with world.crew() as crew:
        await crew.answer("a1", yes=True, text="Go on.")
        run = await crew.runs.wait(await crew.runs.get("1"))
    assert (run.status, run.verification, run.head) == ("done", "verified", paused.head)
    assert "revise cy" not in taken(world)


@pytest.mark.parametrize(("yes", "verification"), [(True, "verified"), (False, "unverified")])
async def test_with_no_sandbox_verify_asks_once_in_a_run(world, monkeypatch, yes, verification):
    which = shutil.which
    monkeypatch.setattr(
        shutil, "which", lambda name: None if name in ("bwrap", "sandbox-exec") else which(name)
    )
    staff(world, approvals={})
    play(world)
    run = await world.run(verify=VERIFY)
    assert (run.paused_for, world.vendor.requests) == ("approval", [])
    async with world.crew(attended=False) as crew:
        await crew.answer("a1", yes=yes)
        run = await crew.runs.wait(run)
    [asked] = await world.find(Approval)
    assert (asked.kind, asked.subject) == ("shell", VERIFY) and "outside the sandbox" in asked.reason
    assert (run.status, run.verification) == ("done", verification)
