import asyncio
import base64
import threading
from dataclasses import replace

import pytest

from engine.core.errors import Refused
from engine.runs.kinds import KINDS
from store.records import Artifact, Round, Run, Turn
from tests.runs.rig import (
    BOTH,
    BUILD,
    REFUSAL,
    REVIEW,
    clones,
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
    who,
    writes,
)
from tests.support.vendor import call, http_error, say
from tests.support.world import BROKEN, FIXED, VERIFY, submit, until

PNG = b"\x89PNG\r\n\x1a\n" + bytes(100_000)


async def test_each_kind_has_its_own_instructions_and_artifact(world):
    staff(world, *KINDS)
    play(world, build=writes({"calc.py": FIXED, "new.py": "x = 1\n"}))
    run = await world.run()
    assert [step.split()[0].replace("verdict", "review") for step in taken(world)] == list(KINDS)
    assert " ".join(a.kind for a in await world.find(Artifact)) == (
        "objective plan research transcript decision design spec code file file"
        " review test-report note report"
    )
    assert [a.path for a in await world.find(Artifact, "path != ''")] == ["calc.py", "new.py"]
    assert (run.status, clones(world)) == ("done", []) and run.outcome.startswith("The report of lea.")


async def test_a_turn_is_checked_by_its_own_reviewer_only_if_its_stage_asks(world):
    staff(world, {"kind": "plan", "review": True}, "build")
    play(world)
    await world.run()
    assert taken(world) == ["plan lea", "check lea", "build ben"]


async def test_only_building_kinds_can_write_and_no_stage_can_ask_a_colleague(world):
    staff(world, "plan", "research", BUILD)
    write = call("write_file", path="written.txt", content="y")
    both = say(call("run_shell", command="echo x > scratch.txt"), write)
    play(world, plan=[both, says()], research=[both, say(call("read_file", path="scratch.txt")), says()])
    run = await world.run()
    assert ["this step only reads" in text for text in heard(world, "plan").results] == [True, True]
    assert "x" in heard(world, "research").results[0] and await result(world, run) == {"calc.py": FIXED}
    assert not any("a2a_ask" in seen.tools for seen in world.vendor.requests)


async def test_a_debate_is_heard_in_order_and_only_its_ruling_goes_on(world):
    staff(world, {"kind": "debate", "mode": "debate", "roles": ["lea", "ben"]}, "report")
    play(world)
    await world.run()
    assert taken(world)[:5] == ["opening lea", "opening ben", "rebuttal lea", "rebuttal ben", "debate lea"]
    assert "The opening of lea." in heard(world, "opening", "ben").task
    assert "The rebuttal of ben." in heard(world, "debate").task
    assert "The debate of lea." in heard(world, "report").task
    assert "The opening of" not in heard(world, "report").task


async def test_speakers_in_a_debated_build_owe_no_change(world):
    staff(world, BOTH | {"mode": "debate", "rounds": 1})
    play(world)
    assert (await world.run()).status == "done"
    assert len(world.vendor.requests) == 3


async def test_tags_gate_stages_and_an_optional_stage_may_fail(world):
    staff(
        world,
        "intake",
        {"kind": "design", "when_tags": ["ui"]},
        {"kind": "plan", "when_tags": ["api"], "unless_tags": ["docs"]},
        {"kind": "research", "optional": True, "when_tags": ["api"]},
        "report",
    )
    play(world, intake=says(tags=["API", "docs"]), research=[shell("true"), REFUSAL])
    run = await world.run()
    assert list((await statuses(world, run)).values()) == ["done", "skipped", "skipped", "failed", "done"]
    assert (run.status, run.tags, clones(world)) == ("done", ["api", "docs"], [])


async def test_a_failed_stage_stops_the_run_and_the_last_artifact_is_its_outcome(world):
    staff(world, "intake", "plan", "report")
    play(world, plan=REFUSAL)
    run = await world.run()
    assert (run.status, run.tags, run.outcome) == ("failed", ["feature"], "The intake of lea.")
    assert 'Stage "plan" failed' in run.error and "The vendor refuses" in run.error
    assert (await statuses(world, run))["report"] == "pending"


async def test_a_small_job_takes_one_builder_and_one_reviewer(world):
    staff(world)
    play(world, intake=says(tags=["small"]))
    assert (await world.run(pipeline="code-change")).status == "done"
    assert taken(world) == ["intake lea", "build ben", "verdict rae"]


async def test_a_build_wakes_only_the_owners_of_workstreams(world):
    staff(world, "plan", BOTH)
    stream = {"task": "Mend the sign."}
    play(world, plan=[says(workstreams=[stream | {"owner": owner}]) for owner in ("rae", "Cy")])
    await world.run()
    assert "An owner is one of: ben, cy" in heard(world, "plan").results[0]
    assert taken(world) == ["plan lea", "build cy"] and "Mend the sign." in heard(world, "build").task


async def test_a_build_that_changes_nothing_fails_and_a_resume_builds_again(world):
    staff(world)
    play(world, build=[says(), say(submit("It is right already.", "no_action"))])
    run = await world.run()
    assert "No file in the workspace has changed" in heard(world, "build").results[0]
    assert run.status == "failed" and "changed nothing. It is right already." in run.error
    play(world)
    assert (await world.resume()).status == "done"


async def test_work_that_a_review_has_reverted_is_not_done(world):
    staff(world, BUILD, REVIEW)
    play(world, verdict=in_turn(verdict("revise"), verdict("approve")), revise=writes({"calc.py": BROKEN}))
    run = await world.run()
    assert run.status == "failed" and "changed nothing" in run.error


async def test_builders_run_at_once_up_to_max_concurrency(world):
    two_at_once = threading.Event()

    def build(seen):
        if world.vendor.peak >= 2:
            two_at_once.set()
        return replace(writes({f"{who(seen)[1]}.txt": "x"}), gate=two_at_once)

    staff(world, BOTH, parts={f"b{n}": ["builder"] for n in range(4)}, max_concurrency=2)
    play(world, build=build)
    run = await world.run()
    assert (len(run.authors), world.vendor.peak) == (4, 2)


async def test_objections_go_to_the_author_of_the_file_and_reviewers_see_the_evidence(world):
    staff(world, BOTH, REVIEW)
    play(
        world,
        build_cy=writes({"notes.md": "Tpyo\n"}),
        verdict=in_turn(verdict("revise", "Mend the typo in notes.md"), verdict("approve")),
        revise=writes({"notes.md": "Typo\n"}),
    )
    run = await world.run(verify=VERIFY)
    assert taken(world)[2:] == ["review tom", "verdict rae", "revise cy", "verdict rae"]
    review, second_look = heard(world, "review").task, heard(world, "verdict").latest_task
    assert "-Tpyo\n+Typo" in second_look and "calc.py" not in second_look.replace(VERIFY, "")
    assert "+Tpyo" in review and f"verify `{VERIFY}`: exit status 0" in review
    assert "The review of tom." in heard(world, "verdict").task
    assert (run.verdict, run.verification) == ("approve", "verified")
    assert "@tom approves: The review of tom." in run.outcome


@pytest.mark.parametrize(
    ("ruling", "told"), [(verdict("revise", "Wrong."), "Wrong."), (say("Looks good, ship it."), "no verdict")]
)
async def test_a_review_that_never_approves_says_so_and_its_chair_may_be_the_author(world, ruling, told):
    staff(world, BUILD, REVIEW | {"roles": ["ben"]})
    play(world, review=ruling, verdict=ruling, revise=writes({"more.py": "x"}))
    run = await world.run()
    assert taken(world) == ["build ben", "review ben", "revise ben", "verdict ben"]
    assert (run.status, run.verdict) == ("done", "revise")
    assert run.outcome.startswith("Not approved. @ben") and told in run.outcome.splitlines()[0]


async def test_each_turn_records_its_route_and_the_model_that_served(world):
    tiers = {"cheap": "small", "dear": "strong", "spare": "strong"}
    llm = {key: world.vendor.provider(model=key, tier=tier) for key, tier in tiers.items()}
    staff(world, "intake", "architect", providers={"llm": llm})
    play(world, architect=lambda seen: http_error(404) if seen.model == "dear" else says())
    await world.run()
    intake, architect = (turn.route for turn in await world.find(Turn))
    assert (intake["model"], architect["model"]) == ("cheap", "dear")
    assert intake["complexity"] < architect["complexity"] and architect["reason"]
    served = (await world.find(Round))[-1]
    assert served.model == "spare" and "dear" in served.attempts[0]


async def test_a_steer_note_reaches_the_later_turns_of_its_run(world):
    steered = []

    async def build(seen):
        await until(lambda: steered)
        return say(call("write_file", path="calc.py", content=FIXED))

    staff(world, BUILD, "report")
    play(world, build=[build, says()])
    async with world.crew() as crew:
        run = await start(crew)
        await until(lambda: world.vendor.requests)
        steered.append(await crew.steer("ben", "Keep the name add."))
        await crew.runs.wait(run)
    assert "Keep the name add." in heard(world, "report").text


async def test_two_runs_share_a_seat_one_turn_at_a_time(world):
    staff(world, "plan", BUILD)
    play(
        world,
        plan=replace(says(), delay=0.02),
        build=lambda seen: writes({seen.task.rpartition("Write ")[2].split()[0]: "x"}),
    )
    async with world.crew() as crew:
        runs = await asyncio.gather(*(finish(crew, start(crew, f"Write {n}.txt now")) for n in "ab"))
    assert [await result(world, run) for run in runs] == [{"a.txt": "x"}, {"b.txt": "x"}]
    for seat in ("lea", "ben"):
        first, second = sorted(await world.find(Turn, "seat = ?", seat), key=lambda turn: turn.started_at)
        assert first.ended_at <= second.started_at


async def test_attachments_reach_every_stage_and_a_fork_but_are_not_in_the_run_record(world, tmp_path):
    staff(world, "plan", BUILD, providers={"llm": {"default": world.vendor.provider(vision=True)}})
    play(world)
    (tmp_path / "spec.md").write_bytes("\ufeffAdd must add. 加".encode())
    (tmp_path / "shot.jpg").write_bytes(PNG)
    await world.run(attach=(tmp_path / "spec.md", tmp_path / "shot.jpg"))
    async with world.crew() as crew:
        await finish(crew, crew.fork("1", "build"))
    assert [("spec.md\nAdd must add. 加" in s.task, s.images) for s in world.vendor.requests] == [
        (True, 1)
    ] * 3
    assert "image/png" in str(heard(world, "build").body)
    assert base64.b64encode(PNG).decode() not in repr(await world.find(Run))


@pytest.mark.parametrize(
    ("content", "reason"),
    [(PNG, "can see"), (b"\xff\x00", "neither"), (b"x" * 1_000_001, "larger"), (None, "No such file")],
    ids=["blind", "binary", "large", "missing"],
)
async def test_an_attachment_that_cannot_be_used_is_refused(world, tmp_path, content, reason):
    staff(world, providers={"llm": {"default": world.vendor.provider(vision=False)}})
    if content:
        (tmp_path / "file").write_bytes(content)
    with pytest.raises(Refused, match=reason):
        await world.run(attach=(tmp_path / "file",))
    assert not await world.find(Run)
