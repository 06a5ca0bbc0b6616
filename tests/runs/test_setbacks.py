"""Objections reach whoever must hear them, and a run goes on with what it has."""

import shutil
import subprocess
import tarfile
from contextlib import suppress
from pathlib import Path

import pytest

from store.database import FILE_NAME
from store.records import Round, Run, Turn
from tests.runs.rig import (
    BUILD,
    PARTS,
    QUESTION,
    REFUSAL,
    REVIEW,
    checks,
    heard,
    in_turn,
    play,
    result,
    says,
    shell,
    staff,
    taken,
    verdict,
    writes,
)
from tests.support.vendor import call, say
from tests.support.world import FIXED, VERIFY, submit

FIX = writes({"calc.py": FIXED})
DECLINES = say(submit("Floats are out of scope.", "no_action"))
BUG = says("add(None, 1) crashes in calc.py.", verdict="revise")
THREE_REVIEWERS = PARTS | {"vi": ["reviewer"]}


async def test_a_declined_objection_and_its_reason_reach_the_review_the_report_and_the_outcome(world):
    staff(world, BUILD, REVIEW | {"roles": ["rae"]}, "report")
    play(
        world,
        verdict=in_turn(verdict("revise", "Round floats."), verdict("approve", "Fair.")),
        revise=DECLINES,
    )
    run = await world.run()
    assert "@ben changed nothing: Floats are out of scope." in heard(world, "verdict").latest_task
    for text in (heard(world, "report").task, run.outcome):
        assert text.index("Round floats.") < text.index("Floats are out of scope.") < text.index("Fair.")


async def test_a_testers_bug_goes_back_to_the_author_and_is_tested_again(world):
    staff(world, BUILD, "test")
    play(world, test=BUG, revise=writes({"calc.py": f"{FIXED}# None is 0\n"}))
    run = await world.run(verify=VERIFY)
    assert taken(world) == ["build ben", "test tom", "revise ben", "verdict tom"]
    assert "add(None, 1) crashes" in heard(world, "revise").latest_task
    assert (run.verification, run.verdict) == ("verified", "") and "Not approved" not in run.outcome


async def test_a_testers_bug_that_is_not_mended_is_the_first_line_of_the_outcome(world):
    staff(world, BUILD, REVIEW, "test", "report")
    play(world, test=BUG, verdict_tom=BUG, revise=DECLINES)
    run = await world.run(verify=VERIFY)
    assert run.verdict == "revise"
    assert run.outcome.splitlines()[0] == "Not approved. @tom objects: add(None, 1) crashes in calc.py."
    assert run.outcome.count("add(None, 1) crashes") == 1 and "Floats are out of scope." in run.outcome


async def test_a_revision_that_breaks_verify_for_good_leaves_the_work_from_before_it(world):
    staff(world, BUILD, REVIEW | {"roles": ["rae"]})
    play(world, verdict=verdict("revise", "Tidy it."), revise=writes({"calc.py": "wrong\n"}), repair=DECLINES)
    run = await world.run(verify=VERIFY)
    assert (run.verification, run.verdict, await result(world, run)) == (
        "verified",
        "revise",
        {"calc.py": FIXED},
    )


async def test_what_an_author_says_of_a_repair_reaches_the_operator_and_the_review(world):
    staff(world, BUILD, REVIEW | {"roles": ["rae"]})
    blocked = says(outcome="blocked", evidence="The service is down.")
    mended = writes({"calc.py": FIXED}, summary="The sign was wrong.")
    play(world, build=writes({"calc.py": "wrong\n"}), repair=in_turn(blocked, mended))
    assert "The service is down." in (await world.run(verify=VERIFY)).error
    assert "The sign was wrong." in (await world.resume()).outcome
    assert "The sign was wrong." in heard(world, "verdict").task


async def test_a_review_goes_on_without_one_reviewer_of_three_and_says_so(world):
    staff(world, BUILD, REVIEW, parts=THREE_REVIEWERS)
    play(world, review_tom=REFUSAL)
    run = await world.run()
    assert (run.status, run.verdict) == ("done", "approve") and "The review of vi." in heard(
        world, "verdict"
    ).task
    assert "went on without @tom" in run.outcome


async def test_if_the_chair_fails_the_others_decide_and_a_resume_does_not_overrule_them(world):
    staff(world, BUILD, REVIEW, parts=THREE_REVIEWERS)
    play(
        world,
        verdict_rae=in_turn(REFUSAL, verdict("approve")),
        review_vi=verdict("revise", "No notes."),
        revise=[QUESTION, writes({"notes.md": "x"})],
    )
    await world.run()
    async with world.crew() as crew:
        await crew.answer("a1", yes=True, text="Yes.")
        run = await crew.runs.wait(await crew.runs.get("1"))
    assert taken(world)[3:] == ["verdict rae", "revise ben", "verdict vi"]
    assert (run.verdict, list(await result(world, run))) == ("approve", ["calc.py", "notes.md"])


async def test_a_review_that_nobody_gave_fails_the_run_until_a_resume(world):
    staff(world, BUILD, REVIEW)
    play(world, review=REFUSAL, verdict=REFUSAL)
    assert (await world.run()).status == "failed"
    play(world)
    assert (await world.resume()).verdict == "approve"


@pytest.mark.parametrize("mode", ["review-loop", "single"])
async def test_a_lone_reviewer_at_its_round_cap_has_not_approved_and_the_work_stands(world, mode):
    review = {"kind": "review", "mode": mode, "roles": ["rae"]}
    staff(world, BUILD, review, turn_engine={"max_tool_rounds": 1, "extension_enabled": False})
    play(world, verdict=say(call("list_dir")))
    run = await world.run()
    assert (run.status, run.verdict, taken(world)) == ("done", "revise", ["build ben", "verdict rae"])
    assert run.outcome.startswith("Not approved. @rae gave no verdict") and "calc.py (modified" in run.outcome


async def test_the_build_goes_on_with_what_an_architect_had_at_its_round_cap(world):
    staff(world, "architect", BUILD, turn_engine={"max_tool_rounds": 2, "extension_enabled": False})
    play(
        world, architect=[say("The sign is wrong.", call("list_dir")), say(call("read_file", path="calc.py"))]
    )
    assert (await world.run()).status == "done"
    assert "The sign is wrong.\n\nIncomplete: " in heard(world, "build").task


async def test_a_run_whose_repository_is_lost_fails_and_is_not_left_running(world):
    staff(world, BUILD, REVIEW | {"roles": ["rae"]})
    play(world, verdict=lambda seen: shutil.rmtree(world.state / "work.git/objects") or verdict("approve"))
    await world.run(until="build")
    await world.resume()
    [run] = await world.find(Run)
    assert run.status == "failed" and "git" in run.error


@pytest.fixture
def disk_of_clones(world, disk, tmp_path):
    """The store lies on another disk, so that it does not notice first."""
    (disk / FILE_NAME).symlink_to(tmp_path / FILE_NAME)
    return disk


def fill(disk):
    with suppress(OSError):
        (disk / "other").write_bytes(bytes(20_000_000))


@pytest.mark.parametrize(
    "struck",
    [say(call("write_file", path="big.txt", content="x" * 9_000)), shell("seq 9999 > big.txt"), says()],
    ids=["write", "shell", "submit"],
)
async def test_a_disk_that_fills_in_a_turn_pauses_the_run_and_loses_nothing(world, disk_of_clones, struck):
    staff(world)
    draft = say(call("write_file", path="calc.py", content=FIXED))
    play(world, build=[draft, lambda seen: fill(disk_of_clones) or struck, says()])
    run = await world.run(verify=VERIFY)
    assert (run.status, run.paused_for, len(world.vendor.requests)) == ("paused", "store", 2)
    assert "The disk is full" in run.error
    (disk_of_clones / "other").unlink()
    run = await world.resume()
    assert (run.status, run.verification, taken(world)) == ("done", "verified", ["build ben"])


async def test_a_disk_too_full_for_a_clone_pauses_the_run(world, disk):
    (world.workspace / "data.bin").write_bytes(b"x" * 8_000_000)  # the baseline's clone fits, and no second
    staff(world)
    play(world)
    assert (await world.run(verify=VERIFY)).paused_for == "store"
    subprocess.run(["mount", "-o", "remount,size=64m", disk], check=True)
    assert ((await world.resume()).verification, taken(world)) == ("verified", ["build ben"])


async def test_a_verify_that_runs_out_of_disk_is_not_sent_for_repair(world, disk):
    staff(world)
    play(world)
    verify = f"{VERIFY} && (head -c 20000000 /dev/zero > out; ended=$?; rm out; exit $ended)"
    assert (await world.run(verify=verify)).paused_for == "store"
    subprocess.run(["mount", "-o", "remount,size=64m", disk], check=True)
    assert ((await world.resume()).verification, taken(world)) == ("verified", ["build ben"])


async def test_a_failure_that_only_speaks_of_a_full_disk_is_repaired(world):
    staff(world)
    play(world, build=writes({"calc.py": "wrong\n"}), repair=FIX)
    await world.run(verify=f"{VERIFY} || ! echo 'OSError: No space left on device'")
    assert await checks(world) == ["baseline failed", "verify failed", "verify passed"]


async def test_runs_that_the_first_release_paused_go_on_and_pay_for_no_finished_turn_again(world):
    """Each was in code-change, and waits for an answer in the step that its brief names.

    Ben's build needs a repair, and the chair objects once to Cy's notes.
    """
    with tarfile.open(Path(__file__).with_name("fixtures") / "paused-in-format-3.tar.xz") as archive:
        archive.extractall(world.state, filter="data")
    staff(world, budget={"soft_usd": 0})

    def script(seen):  # by seat, since the turns that were open have the old instructions
        replies = {
            "ben": FIX,
            "cy": writes({"notes.md": "Typo\n" if "Mend notes.md" in seen.latest_task else "Tpyo\n"}),
            "rae": verdict("revise", "Mend notes.md") if "+Tpyo" in seen.latest_task else verdict("approve"),
        }
        return replies.get(seen.seat, verdict("approve"))

    world.vendor.script = script
    finished = {turn.id for turn in await world.find(Turn, "status = 'done'")}
    before = len(await world.find(Round))
    ends = {}
    async with world.crew(attended=False) as crew:
        await crew.store.execute("UPDATE runs SET workspace = ?", str(crew.workspace.root))
        for asked in await crew.needs.open():
            sent = len(world.vendor.requests)
            await crew.answer(asked.id, yes=True, text="Yes.")
            run = await crew.runs.wait(await crew.runs.get(asked.run_id))
            assert (run.status, run.verification) == ("done", "verified"), run.error
            ends[run.brief] = run.verdict, " ".join(seen.seat for seen in world.vendor.requests[sent:])
            assert run.outcome.startswith("Not approved.") == (run.verdict == "revise")
    assert ends == {
        "Fix add (build).": ("approve", "cy ben tom rae cy rae tom lea"),
        "Fix add (repair).": ("approve", "ben tom rae cy rae tom lea"),
        "Fix add (verdict).": ("approve", "rae cy rae tom lea"),
        "Fix add (revise).": ("approve", "cy rae tom lea"),
        "Fix add (second review).": ("approve", "rae tom lea"),
        "Fix add (test).": ("approve", "tom lea"),
        "Fix add (objected).": ("revise", "lea"),
        "Fix add (small).": ("approve", "ben rae"),
    }
    assert finished.isdisjoint(round.turn_id for round in (await world.find(Round))[before:])
