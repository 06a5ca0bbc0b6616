"""Apply, undo, branch, revise, until and fork."""

import asyncio
import json
import os

import pytest

from engine.core.errors import Refused
from engine.runs import attachments
from engine.workspace.journal import Journal
from store import applied
from store.records import Charge, Run, Setting
from tests.runs.rig import (
    BOTH,
    BUILD,
    REFUSAL,
    finish,
    heard,
    play,
    result,
    says,
    staff,
    start,
    statuses,
    taken,
    writes,
)
from tests.support.folders import git, picture, repository, write
from tests.support.world import BROKEN, FIXED, VERIFY

REVISED = FIXED.replace("a + b", "a + b  # sum")


@pytest.fixture
async def crew(world):
    staff(world, "plan", BUILD, "report")
    play(world, revision=writes({"calc.py": REVISED}))
    async with world.crew() as crew:
        yield crew


def calc(world):
    return (world.workspace / "calc.py").read_text()


@pytest.mark.parametrize("before", [[], ["apply"], ["apply", "apply"], ["apply", "undo"]], ids="-".join)
async def test_a_revision_gives_one_cumulative_diff_whatever_was_applied(world, crew, before):
    first = await finish(crew, start(crew, verify=VERIFY))
    for command in before:
        await getattr(crew.results, command)(first)
    run = await finish(crew, crew.revise("last", "Add a comment."))
    assert "Add a comment." in heard(world, "revision", "ben").latest_task and run.verification == "verified"
    assert b"-    return a - b\n+    return a + b  # sum" in await crew.results.diff(run)
    await crew.results.apply(first)  # a copy of the run from before its revision
    assert (calc(world), (await crew.runs.get("1")).head) == (REVISED, run.head)
    await crew.results.undo(run)
    assert calc(world) == BROKEN
    with pytest.raises(Refused, match="nothing to undo"):
        await crew.results.undo(run)


async def test_an_apply_never_overwrites_a_newer_edit(world, crew):
    run = await finish(crew, start(crew))
    (world.workspace / "calc.py").write_text(mine := BROKEN.replace("a - b", "sum((a, b))"))
    with pytest.raises(Refused, match=r"calc\.py"):
        await crew.results.apply(run)
    with pytest.raises(Refused, match="nothing to undo"):
        await crew.results.undo(run)
    assert calc(world) == mine


@pytest.mark.parametrize("then", ["undo", "revise"])
async def test_an_apply_that_died_before_its_record_still_counts(world, crew, monkeypatch, then):
    run = await finish(crew, start(crew))
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(applied, "set_column", lambda *_: 1 / 0)
        await crew.results.apply(run)
    assert (calc(world), (await crew.runs.get("1")).applied) == (FIXED, "")
    if then == "undo":
        await crew.results.undo(run)
    else:
        await crew.results.apply(await finish(crew, crew.revise("1", "Add a comment.")))
    assert calc(world) == {"undo": BROKEN, "revise": REVISED}[then]


async def test_an_apply_that_is_cancelled_as_it_writes_goes_on_and_is_recorded(world, crew, monkeypatch):
    run = await finish(crew, start(crew))
    loop, carry_out = asyncio.get_running_loop(), Journal.carry_out
    monkeypatch.setattr(
        Journal, "carry_out", lambda *args: (loop.call_soon_threadsafe(task.cancel), carry_out(*args))
    )
    task = asyncio.create_task(crew.results.apply(run))
    assert [change.path for change in await task] == ["calc.py"]
    assert (calc(world), (await crew.runs.get("1")).applied) == (FIXED, run.head)


async def applied_by_the_first_version(world, crew, files):
    play(world, build=writes({"calc.py": FIXED, "new.py": "new"}))
    run = await finish(crew, start(crew))
    await crew.store.save(Setting(id="apply/1", value={"start": run.base, "end": run.head}))
    write(world.workspace, files)
    return run


@pytest.mark.parametrize("recorded", [True, False])
async def test_a_run_that_the_first_version_applied_can_be_undone(world, crew, recorded):
    before = picture(world.workspace)
    run = await applied_by_the_first_version(world, crew, {"calc.py": FIXED, "new.py": "new"})
    await applied.set_column(crew.store, "1", "applied", run.head if recorded else "")
    await crew.results.undo(run)
    assert picture(world.workspace) == before
    write(world.workspace, {"calc.py": FIXED, "new.py": "new"})
    with pytest.raises(Refused, match="nothing to undo"):
        await crew.results.undo(run)


@pytest.mark.parametrize(("by_hand", "outcome"), [({}, "unfinished"), ({"new.py": "new"}, "complete")])
async def test_a_journal_of_the_first_version_changes_nothing_until_asked(world, crew, by_hand, outcome):
    run = await applied_by_the_first_version(world, crew, {"calc.py": FIXED} | by_hand)
    steps = [["calc.py", [0o100644, BROKEN], [0o100644, FIXED]], ["new.py", None, [0o100666, "new"]]]
    (world.state / "apply.journal").write_text(json.dumps({"root": str(world.workspace), "steps": steps}))
    before = picture(world.workspace)
    write(world.workspace, {".crewlet-tui-draft": "ne"})
    await crew.results.recover()
    await crew.workspace.snapshot()
    assert picture(world.workspace) == before
    assert [(one.run, one.outcome) for one in crew.workspace.applies.receipts.news()] == [("1", outcome)]
    await crew.results.undo(run)
    assert (calc(world), crew.workspace.applies.receipts.news()) == (BROKEN, [])


async def test_a_branch_holds_the_diff_alone_and_says_who_chose_the_test(world, crew, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    repository(world.workspace, {})
    (world.workspace / "mine.txt").write_text("unfinished")
    before = picture(world.workspace, with_git=False)
    play(world, build=writes({"calc.py": FIXED}, summary="Mended the sign.", verify=VERIFY))
    await crew.results.branch(await finish(crew, start(crew)), "fix")
    assert git(world.workspace, "show", "--name-only", "--format=%B", "fix").split("\n\n") == [
        "Fix add.",
        "Mended the sign.",
        f"Verified with: {VERIFY} (model-chosen)",
        "\ncalc.py\n",
    ]
    assert (picture(world.workspace, with_git=False), (await crew.runs.get("1")).branch) == (before, "fix")


async def test_builders_get_the_edited_plan_and_not_the_tasks_of_the_old_one(world):
    staff(world, "plan", BOTH)
    play(world, plan=says("Use a lambda.", workstreams=[{"owner": "ben", "task": "Write a lambda."}]))
    run = await world.run(until="Plan")
    assert (run.paused_for, taken(world)) == ("until", ["plan lea"])
    async with world.crew() as crew:
        await crew.results.edit(await crew.results.artifact(run), "Ben keeps the def. Cy documents it.")
        assert (await finish(crew, crew.resume("1"))).status == "done"
    for seat in ("ben", "cy"):
        assert "Ben keeps the def." in (task := heard(world, "build", seat).task) and "lambda" not in task


async def test_until_plan_gives_a_plan_even_for_a_small_job(world):
    staff(world)
    play(world, intake=says(tags=["small"]))
    run = await world.run(pipeline="code-change", until="plan")
    assert (run.paused_for, taken(world)) == ("until", ["intake lea", "plan lea"])
    assert "cy:" not in heard(world, "plan").task


async def test_until_a_stage_that_tags_skip_still_stops_before_the_build(world):
    staff(world, {"kind": "design", "when_tags": ["ui"]}, BUILD)
    run = await world.run(until="design")
    assert (run.paused_for, taken(world)) == ("until", []) and "artifact" not in run.error


async def test_a_fork_and_its_fork_reuse_earlier_stages_free_and_keep_their_notes(world, crew):
    source = await finish(crew, start(crew, verify=VERIFY))
    play(world, build=writes({"calc.py": REVISED}))
    fork = await finish(crew, crew.fork("1", "build", "Comment it."))
    again = await finish(crew, crew.fork("2", "report", "Be brief."))
    assert taken(world)[3:] == ["build ben", "report lea", "report lea"]
    told = heard(world, "report").task
    assert all(text in told for text in ("The plan of lea.", "Comment it.", "Be brief.", "exit status 0"))
    assert source.head != fork.head == again.head and again.verification == "verified"
    assert len(await crew.store.find(Charge, "run_id = ?", again.id)) == 1


async def test_a_failed_run_forks_from_the_failure_but_not_past_it(world, crew):
    play(world, build=REFUSAL)
    await finish(crew, start(crew))
    with pytest.raises(Refused, match="never finished build"):
        await crew.fork("1", "report")
    with pytest.raises(Refused, match="build"):
        await crew.fork("1", "biuld")
    play(world)
    assert (await finish(crew, crew.fork("1", "build"))).status == "done"
    assert [run.status for run in await crew.store.find(Run)] == ["failed", "done"]


async def test_a_failed_run_can_be_revised_and_forked_from_its_revision(world):
    staff(world, BUILD, "report")
    play(world, build=REFUSAL, revision=writes({"calc.py": FIXED}))
    await world.run(until="build")
    async with world.crew() as crew:
        run = await finish(crew, crew.revise("1", "Only flip the sign."))
        fork = await finish(crew, crew.fork("1", "revise-1"))
    assert await statuses(world, run) == {"build": "failed", "report": "skipped", "revise-1": "done"}
    assert (run.status, fork.status, await result(world, fork)) == ("done", "done", {"calc.py": FIXED})


async def test_a_stalled_pipe_can_be_interrupted_and_is_given_up_on(tmp_path, monkeypatch):
    os.mkfifo(pipe := tmp_path / "pipe")
    reading = asyncio.create_task(attachments.read(pipe))
    await asyncio.to_thread(pipe.write_text, "Notes.")
    assert (await reading).value == {"text": "Notes."}
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(attachments.read(pipe), 0.01)
    monkeypatch.setattr(attachments, "PIPE_SECONDS", 0)
    with pytest.raises(Refused, match="did not end"):
        await attachments.read(pipe)


async def test_an_engine_leaves_no_clone_of_an_ended_run_behind(world):
    staff(world)
    play(world, build=REFUSAL)
    failed = await world.run()
    async with world.crew() as crew:  # as if it had died between the record and the removal
        await crew.workspace.clone("1/ben", failed.base)
    play(world)
    await world.run()
    assert not [*world.state.glob("clones/*"), *world.state.glob("discarded/*")]
