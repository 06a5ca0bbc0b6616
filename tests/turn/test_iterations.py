"""The turn loop: checks, the reviewer, the ledger, the guards and resuming."""

import pytest

from store.records import Phase, Turn
from tests.support import mcp_server
from tests.support.vendor import call, http_error, say
from tests.support.world import fix, submit
from tests.turn.rig import asked, busy, done, org, phases, resume, review, script, send, take


def again(notes="Say more.", **more):
    return review("self_iterate", notes=notes, **more)


async def test_a_claim_that_the_record_refutes_is_bounced_with_its_remedy(world):
    claims = [done(), done(outcome="blocked"), done(" ", outcome="no_action"), say(fix()), done("")]
    script(world, execute=[*claims, done("Fixed.")])
    assert (await take(world, "build")).summary == "Fixed."
    unchanged, blocked, idle, _, empty = [seen.results[0] for seen in asked(world)[1:]]
    assert "make the change" in unchanged and "`evidence`" in blocked
    assert "`summary`" in idle and "`artifact`" in empty


async def test_done_is_overturned_when_a_rescued_build_changed_nothing(world):
    script(world, execute=[*[say("I fixed it.")] * 3, say(fix(), submit())], review=review())
    assert (await take(world, "checked-build")).wrote == ["calc.py"]
    assert [phase.decision for phase in await phases(world, "execute")] == ["self_iterate", "done"]
    assert "No file in the workspace has changed" in asked(world)[3].task


async def test_the_next_iteration_is_told_what_ran_and_a_change_is_not_owed_twice(world):
    reads = [call("read_file", path="calc.py", start_line=1, end_line=n) for n in range(1, 15)]
    writes = [
        call("write_file", path="long.txt", content="x" * 300),
        call("write_file", path="../x", content=""),
    ]
    script(
        world,
        execute=[say(*reads, *writes), done(artifact="Draft one."), done(artifact="Draft two.")],
        review=[
            again("Name the file.", completed_work="long.txt is right."),
            review(final_artifact="Final."),
        ],
    )
    turn = await take(world, "checked-build")
    assert (turn.status, turn.artifact, turn.wrote) == ("done", "Final.", ["long.txt"])
    first, _, second = asked(world)
    assert second.system == first.system and second.round == 1 and second.task.startswith(first.task)
    for prompt in (second.task, asked(world, "review")[1].task):
        assert prompt.count("→ success (read)") == 12 and "2 earlier reads are not shown" in prompt
        assert (
            "(300 characters, written to the file)" in prompt
            and "xxx" not in prompt.partition("What it changed")[0]
        )
        assert all(
            text in prompt for text in ("→ error", "Draft one.", "Name the file.", "long.txt is right.")
        )
    assert "Name the file." not in turn.task


@pytest.mark.parametrize(
    "rewrite, shown",
    [(say("A greeting."), "(condensed) A greeting."), (http_error(400), "Hello there. " * 40)],
)
async def test_a_long_payload_is_condensed_once_or_else_shown(world, rewrite, shown):
    org(world, mcp_servers=[mcp_server.entry(tool_prefix="submit_")], approvals={"mcp_writes": "allow"})
    post = say(call("activate_tool", name="submit_post"), call("submit_post", body="Hello there. " * 40))
    script(world, execute=[post, done("One."), done("Two.")], review=[again(), review()], condense=rewrite)
    assert (await take(world, "checked")).status == "done"
    first, second = asked(world, "review")
    assert "Hello there. " * 40 in first.task
    for prompt in (asked(world)[-1].task, second.task):
        assert shown in prompt and "Hello there" not in prompt.replace(shown, "")
    assert len(asked(world, "condense")) == 1


@pytest.mark.parametrize("length", [300, 30_000])
async def test_a_long_command_reaches_the_reviewer_and_the_next_iteration_as_text(world, length):
    command = f"echo first {'x' * length} last >/dev/null"
    work = say(fix(), call("run_shell", command=command), submit("One."))
    script(world, execute=[work, done("Two.")], review=[again(), review()])
    await take(world, "checked-build")
    for prompt in (asked(world, "review")[0].task, asked(world)[1].task):
        assert "echo first xxx" in prompt and "xxx last >/dev/null" in prompt
        assert (command in prompt) == (length == 300)


@pytest.mark.parametrize(
    "reply, reviews",
    [
        (done("Hello."), 0),
        (say(call("read_file", path="calc.py"), submit("It subtracts.")), 0),
        (say(call("create_work_item", title="Fix add"), submit("Filed.")), 1),
        (say(call("create_work_item", title="Fix add"), submit("No.", "blocked", evidence="Locked.")), 0),
    ],
    ids=["talked", "read", "acted", "blocked"],
)
async def test_an_office_turn_is_reviewed_only_if_it_acted(world, reply, reviews):
    script(world, execute=reply, review=review())
    turn, *_ = await send(world)
    assert (turn.status, len(await world.find(Phase, "kind = 'review' AND turn_id = ?", turn.id))) == (
        "done",
        reviews,
    )


async def test_two_iterations_with_the_same_work_are_a_stall(world):
    script(world, execute=done("Same."), review=again())
    turn = await take(world, "checked")
    assert (turn.status, turn.error_kind, turn.artifact, len(asked(world))) == ("failed", "stall", "Same.", 2)


async def test_work_never_accepted_ends_at_max_iter_and_a_resume_has_fresh_caps(world):
    script(world, execute=lambda seen: done(f"Draft {len(asked(world))}."), review=again())
    turn = await take(world, "checked")
    assert (turn.error_kind, turn.artifact) == ("max_iter", "Draft 3.") and "Say more." in turn.error
    turn = await resume(world)
    assert (turn.id, turn.error_kind, turn.artifact) == ("t1", "max_iter", "Draft 6.")


async def test_a_reviewers_failed_names_no_guard(world):
    script(world, execute=done(), review=review("failed", notes="It cannot be done."))
    turn = await take(world, "checked")
    assert (turn.status, turn.error_kind, turn.error) == ("failed", "", "It cannot be done.")


async def test_a_reviewer_that_never_submits_has_not_approved(world):
    script(world, execute=[done("One."), done("Two.")], review=[*[say("Looks fine.")] * 3, review()])
    assert (await take(world, "checked")).artifact == "Two."
    assert {tuple(seen.tools) for seen in asked(world, "review")} == {("submit_review",)}


@pytest.mark.parametrize("stop, tries", [("max_tokens", 3), ("refusal", 1)])
async def test_a_broken_review_fails_the_turn_and_a_resume_pays_only_for_the_review(world, stop, tries):
    script(world, execute=say(fix(), submit("Fixed.")), review=[*[say("Hm", stop=stop)] * tries, review()])
    turn = await take(world, "checked-build")
    assert (turn.error_kind, turn.artifact, turn.wrote) == (stop, "Fixed.", ["calc.py"])
    turn = await resume(world)
    assert (turn.status, turn.wrote, len(asked(world))) == ("done", ["calc.py"], 1)
    assert "+    return a + b" in asked(world, "review")[-1].task


async def test_a_review_that_has_begun_is_finished_although_the_stage_no_longer_asks_for_one(world):
    script(world, execute=done(), review=[http_error(400), review(final_artifact="Reviewed.")])
    await take(world, "checked")
    async with world.crew() as crew:  # as in a store from when turns were reviewed by default
        await crew.store.execute("UPDATE stages SET spec = json_set(spec, '$.review', NULL)")
    assert (await resume(world)).artifact == "Reviewed."


async def test_a_failed_phase_resumes_its_conversation_with_fresh_allowances(world):
    org(world, turn_engine={"max_tool_rounds": 4, "extension_enabled": False})
    prose = say("Well.")
    world.vendor.play(busy, prose, prose, http_error(400), prose, prose, busy, done())
    assert (await take(world)).error_kind == "bad_request"
    assert (await resume(world)).outcome == "delivered"
    assert world.vendor.requests[4].body == world.vendor.requests[3].body


async def test_a_turn_cancelled_just_after_prose_does_not_resume_on_the_models_own_words(world):
    world.vendor.play(say("Well."), http_error(400), done())
    await take(world)
    async with world.crew() as crew:  # as if it had been stopped before the corrective was committed
        await crew.store.execute("DELETE FROM messages WHERE kind = 'corrective'")
    assert (await resume(world)).status == "done"
    assert world.vendor.requests[-1].parts[-1].role == "user"


async def test_a_lowered_cap_does_not_refuse_an_iteration_that_has_begun(world):
    asking = say(call("ask_operator", question="Which?"))
    script(world, execute=[done("One."), asking, done("Two.")], review=[again(), review()])
    assert (await take(world, "checked")).parked_for == "approval"
    org(world, turn_engine={"max_iterations": 1})
    async with world.crew() as crew:
        await crew.answer("a1", yes=True, text="The second.")
        await crew.runs.wait(await crew.runs.get("last"))
    assert asked(world)[-1].results == ["The operator answered: The second."]
    assert (await world.find(Turn))[0].artifact == "Two."


async def test_a_crash_in_a_phase_fails_the_turn_by_name_and_a_crash_in_a_tool_only_its_call(
    world, monkeypatch
):
    monkeypatch.setattr("engine.turn.surface.weigh", lambda text: 1 / 0)
    monkeypatch.setattr("engine.turn.rounds.FINISHING_CORRECTIVES", None)
    world.vendor.play(say(call("list_dir"), call("read_result", id="t1.e1.1.1")), say("Hm."))
    turn = await take(world)
    assert "crashed: ZeroDivisionError" in asked(world)[1].results[1]
    assert turn.error_kind == "unhandled_exception" and "Traceback" not in turn.error
    [phase] = await world.find(Phase)
    assert (phase.status, phase.error_kind) == ("failed", "unhandled_exception")
