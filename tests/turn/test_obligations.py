"""Who is waiting, and the three checks that they were answered."""

import re

import pytest

from store.records import Turn
from tests.support import mcp_server
from tests.support.vendor import call, say
from tests.support.world import submit
from tests.turn.rig import asked, done, org, phases, review, script, send

POST = (call("activate_tool", name="post"), call("post", text="Here you are."))
PAGE = call("write_page", title="Adding", body="It subtracts.")
FILE = call("create_work_item", title="Look into it")


def chatting(world):
    org(world, mcp_servers=[mcp_server.entry("chat")], approvals={"mcp_writes": "allow"})


async def woken(world, tools=None, **item):
    """The turn that a new work item gives ben."""
    org(world, roles=[{"name": "Ben", "tools": tools}, {"name": "Ann", "kind": "human"}])
    async with world.crew() as crew:
        await crew.office.tracker.create("Fix add", **item)
        await crew.office.open(schedules=False)
        await crew.office.idle()
    [turn] = await world.find(Turn)
    return turn


async def test_the_operator_is_answered_by_the_artifact_and_silence_is_no_decline(world):
    script(world, execute=[done(outcome="no_action"), done(artifact="Not mine; ask Ann.")], review=review())
    [turn] = await send(world)
    assert "silence is not a decline" in asked(world)[1].results[0]
    assert (turn.reply, turn.status, turn.artifact) == ("engine", "done", "Not mine; ask Ann.")


async def test_an_answer_that_nobody_waits_for_is_skipped_with_no_review(world):
    org(world, roles=[{"name": "Ben"}, {"name": "Ann"}])

    def act(seen):
        if "You are Ann" in seen.system or "Nobody." in seen.task:
            return done(outcome="delivered" if "You are Ann" in seen.system else "no_action")
        return say(call("a2a_ask", target="ann", brief="Which port?"), submit("I asked Ann."))

    script(world, execute=act, review=review())
    turns = await send(world)
    assert [(turn.reply, turn.status) for turn in turns] == [("engine", "done")] * 2 + [("none", "skipped")]
    assert [phase.turn_id for phase in await phases(world, "review")] == [turns[0].id]  # the one that acted


async def test_colleagues_who_always_ask_each_other_stop_at_the_depth_cap_before_any_phase(world):
    org(world, roles=[{"name": "Ben"}, {"name": "Ann"}], turn_engine={"delegation_depth_limit": 1})
    script(world, execute=say(call("a2a_ask", target="ann", brief="Well?"), submit()), review=review())
    first, capped, *_ = await send(world)
    assert (first.status, capped.error_kind) == ("done", "depth_cap")
    assert {phase.turn_id for phase in await phases(world, "execute")} == {first.id}


async def test_only_a_successful_write_on_the_askers_surface_delivers_and_it_must_be_cited(world):
    chatting(world)
    claim = submit(deliveries=["post"])
    reading = say(call("activate_tool", name="echo"), call("echo"), call("post"))
    script(
        world,
        execute=[reading, say(claim), say(FILE, claim), say(*POST, submit(deliveries=["echo"])), say(claim)],
        review=review(),
    )
    [turn] = await send(world, source="chat")
    nowhere, elsewhere, uncited = (seen.results[-1] for seen in asked(world)[2:])
    assert "waiting on chat. Reply through the MCP server chat" in nowhere
    assert "(create_work_item reached work)" in elsewhere and uncited.endswith("waiting: post.")
    assert (turn.reply, turn.status) == ("tool", "done")


@pytest.mark.parametrize(
    "first, notes",
    [
        ([say(FILE, submit("Stuck.", "blocked", evidence="No access."))], "Nothing has reached"),
        ([say(FILE), *[say("Filed.")] * 3], "Fine.\nNothing has reached"),
    ],
    ids=["blocked", "approved by the reviewer"],
)
async def test_done_is_overturned_while_the_asker_has_heard_nothing(world, first, notes):
    chatting(world)
    script(world, execute=[*first, say(*POST, submit(deliveries=["post"]))], review=review(notes="Fine."))
    [turn] = await send(world, source="chat")
    overturned, _ = await phases(world, "execute")
    assert overturned.decision == "self_iterate" and overturned.notes.startswith(notes)
    assert turn.status == "done" and overturned.notes in asked(world)[-1].task


async def test_an_earlier_iterations_delivery_still_counts(world):
    chatting(world)
    again = done("Checked.", deliveries=["post"])
    script(
        world,
        execute=[say(*POST, submit(deliveries=["post"])), again],
        review=[review("self_iterate"), review()],
    )
    [turn] = await send(world, source="chat")
    assert (turn.status, turn.summary, len(asked(world))) == ("done", "Checked.", 2)


async def test_a_mention_is_owed_on_the_tracker_and_the_refusal_names_its_tools(world):
    def comment(seen):
        item = re.search(r"On (\S+),", seen.task)[1]
        return say(
            call("comment_on_work_item", item=item, body="Yes."), submit(deliveries=["comment_on_work_item"])
        )

    script(world, execute=[say(PAGE, submit(deliveries=["write_page"])), comment], review=review())
    turn = await woken(world, body="@ben, is this yours?", assignee="ann")
    refusal = asked(world)[1].results[1]
    assert "waiting on work (write_page reached page)" in refusal
    assert "comment_on_work_item" in refusal and "MCP" not in refusal and turn.status == "done"


async def test_an_assignment_names_no_surface_so_any_delivery_counts(world):
    script(world, execute=[done(), say(PAGE, submit(deliveries=["write_page"]))], review=review())
    turn = await woken(world, assignee="ben")
    assert (turn.reply, turn.surface, turn.status, len(asked(world))) == ("tool", "", "done", 2)


@pytest.mark.parametrize(
    "tools, reply", [(["write_page"], say(PAGE, submit(deliveries=["write_page"]))), (["grep"], done())]
)
async def test_a_seat_is_never_held_to_a_surface_that_it_has_no_tool_for(world, tools, reply):
    script(world, execute=reply, review=review())
    turn = await woken(world, tools, body="@ben, is this yours?", assignee="ann")
    assert (turn.surface, turn.status, len(asked(world))) == ("work", "done", 1)
