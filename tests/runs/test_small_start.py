"""Runs start with as few seats as will do, and call in the crew when the job needs it."""

import pytest

from engine.core.events import Notice
from engine.runs.options import Options
from store.records import Stage
from tests.runs.rig import (
    BUILD,
    PARTS,
    finish,
    heard,
    in_turn,
    play,
    result,
    says,
    shell,
    staff,
    start,
    statuses,
    taken,
    verdict,
    writes,
)
from tests.support.vendor import say
from tests.support.world import FIXED, VERIFY, fix, submit

CREW_WANTED = say(submit("It has two large parts.", "needs_crew"))
DEBATE = {"kind": "debate", "mode": "debate", "rounds": 3, "roles": ["lea", "ben"]}


def alone(reply):
    """The first builder gives this reply, and the crew's builders mend the code."""
    return lambda seen: reply if "only builder" in seen.task else writes({"calc.py": FIXED})


async def preview(world, brief="Fix add.", **options):
    async with world.crew() as crew:
        return await crew.preview(brief, Options(**options), await crew.workspace.snapshot())


async def test_a_change_is_one_builder_the_engines_verify_and_one_reviewer_with_a_shell(world):
    staff(world)
    play(
        world,
        build=say("Mending the sign.", fix(), submit()),
        verdict=[shell("cat calc.py; touch scratch.txt"), verdict("approve", "Tried negatives.")],
    )
    run = await world.run(pipeline=None, verify=VERIFY)
    assert (run.pipeline, run.status, run.verification, run.verdict) == (
        "change",
        "done",
        "verified",
        "approve",
    )
    assert taken(world) == ["build ben", "verdict rae"] and len(world.vendor.requests) == 3
    assert "a + b" in heard(world, "verdict").results[0] and await result(world, run) == {"calc.py": FIXED}
    for fact in (
        "Done.",
        "@rae approves: Tried negatives.",
        "calc.py (modified",
        f"`{VERIFY}`: exit status 0",
    ):
        assert fact in run.outcome
    assert "Mending" not in run.outcome


async def test_a_question_is_one_conversation_whose_prose_is_the_answer(world):
    staff(world)
    world.vendor.play(shell("echo note > scratch.txt"), say("It subtracts (calc.py:2)."))
    run = await world.run("What does add do?", pipeline=None, verify=VERIFY)
    assert (run.pipeline, run.status, run.outcome) == ("answer", "done", "It subtracts (calc.py:2).")
    assert (run.head, taken(world)) == (run.base, ["answer lea"])


async def test_the_operator_picks_the_crew_by_asking_for_what_only_it_has(world):
    staff(world)
    asked = [{}, {"until": "build"}, {"until": "plan"}, {"builders": ("ben", "cy")}]
    asked.append({"builders": ("ben", "cy"), "attempts": 2})
    chosen = [(await preview(world, **options)).options.pipeline for options in asked]
    assert chosen == ["change", "change", "code-change", "code-change", "change"]
    world.org(pipelines={"code-change": {"stages": [BUILD]}})
    assert (await preview(world)).options.pipeline == "code-change"


async def test_the_crew_has_two_builders_and_two_reviewers_unless_the_operator_casts_more(world):
    staff(world, parts=PARTS | {"di": ["builder"], "vi": ["reviewer"]})
    for builders, built in [((), ["ben", "cy"]), (("ben", "cy", "di"), ["ben", "cy", "di"])]:
        for pipeline in ("code-change", "product-build"):
            cast = {
                s.name: s.seats for s in (await preview(world, pipeline=pipeline, builders=builders)).stages
            }
            assert (cast["build"], cast["review"]) == (built, ["rae", "tom"])


@pytest.mark.parametrize(
    ("parts", "reviewer"), [(PARTS, "tom"), ({"ben": ["builder"], "rae": ["reviewer"]}, "ben")]
)
async def test_a_reviewer_whom_the_operator_makes_the_builder_does_not_review(world, parts, reviewer):
    staff(world, parts=parts)
    assert [stage.seats for stage in (await preview(world, builders=("rae",))).stages] == [
        ["rae"],
        [reviewer],
    ]


async def test_the_builder_can_call_in_the_crew_which_reads_its_reason_and_keeps_its_files(world):
    staff(world)
    play(
        world, build=alone(writes({"start.md": "x"}, outcome="needs_crew", summary="It has two large parts."))
    )
    notices = []
    async with world.crew() as crew:
        crew.bus.subscribe(lambda event: isinstance(event, Notice) and notices.append(event.text))
        run = await finish(crew, start(crew, pipeline=None, verify=VERIFY, builders=("cy",)))
    assert (run.pipeline, run.status, run.verification) == ("code-change", "done", "verified")
    assert " ".join(await statuses(world, run)) == "build plan architect build-2 review test report"
    assert taken(world)[:4] == ["build cy", "plan lea", "architect lea", "build cy"]
    assert "It has two large parts." in heard(world, "plan").task
    assert "@cy called in the crew, and run 1 is now code-change: It has two large parts." in notices
    assert run.outcome.startswith("Called in the crew: It has two large parts.\n\nThe report of")
    assert await result(world, run) == {"calc.py": FIXED, "start.md": "x"}


async def test_only_the_first_build_can_call_in_the_crew(world):
    staff(world)
    play(world, build=writes({"calc.py": "wrong\n"}), repair=[CREW_WANTED, writes({"calc.py": FIXED})])
    run = await world.run(pipeline=None, verify=VERIFY)
    assert "Only the first builder" in heard(world, "repair").results[0]
    assert (run.pipeline, run.status) == ("change", "done")
    assert run.outcome.partition("Commands that the engine ran:\n\n")[2].splitlines() == [
        f"- verify before any change `{VERIFY}`: exit status 1",
        f"- verify `{VERIFY}`: exit status 0",
    ]


async def test_a_fork_that_grows_keeps_the_operators_revision(world):
    staff(world)
    play(world, revision=writes({"notes.md": "x"}))
    await world.run(pipeline=None)
    async with world.crew() as crew:
        await finish(crew, crew.revise("1", "Add notes."))
        play(world, build=alone(CREW_WANTED), revision=writes({"notes.md": "x"}))
        fork = await finish(crew, crew.fork("1", "build"))
    stages = await world.find(Stage, "run_id = ?", fork.id)
    assert [stage.name for stage in stages[-3:]] == ["report", "revise-1", "review-2"]
    assert (fork.status, await result(world, fork)) == ("done", {"calc.py": FIXED, "notes.md": "x"})


async def test_research_runs_for_a_question_and_is_told_it(world):
    staff(world)
    play(world, plan=says(research_question="Which rounding does the bank use?"))
    run = await world.run(pipeline="product-build", until="research")
    assert "Which rounding does the bank use?" in heard(world, "research").task and "question" in run.tags


@pytest.mark.parametrize(("opening", "speeches"), [("approve", 2), ("revise", 4)])
async def test_a_debate_ends_when_nobody_disagrees(world, opening, speeches):
    staff(world, DEBATE)
    play(world, opening_ben=says(verdict=opening), rebuttal=says(verdict="approve"))
    await world.run()
    assert taken(world)[speeches:] == ["debate lea"]


async def test_a_revision_is_verified_and_reviewed_and_lifts_the_old_objection(world):
    staff(world)
    objection = verdict("revise", "No notes.")
    play(
        world,
        verdict=in_turn(objection, objection, verdict("approve")),
        revise=says(outcome="no_action"),
        revision=writes({"notes.md": "x"}),
    )
    assert (await world.run(pipeline=None, verify=VERIFY)).outcome.startswith("Not approved.")
    async with world.crew() as crew:
        run = await finish(crew, crew.revise("1", "Add notes."))
    assert (
        taken(world)[-2:] == ["revision ben", "verdict rae"] and "Add notes." in heard(world, "verdict").task
    )
    assert (run.verification, run.verdict) == ("verified", "approve") and "Not approved" not in run.outcome
