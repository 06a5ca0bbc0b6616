import pytest

from engine.runs.options import Options
from engine.turn.acp.report import Report
from store.records import Approval, ToolCall
from tests.support.world import FIXED, until

FIX = ["write", "calc.py", FIXED]
SUBMIT = ["tool", "submit_work", {"outcome": "delivered", "summary": "Fixed."}]
BARE = Options(pipeline="bare")


async def answer(world, yes=True, text=""):
    async with world.crew(attended=False) as crew:
        [asked] = await crew.needs.open()
        await crew.answer(asked.id, yes=yes, text=text)
        return asked, await crew.runs.wait(await crew.runs.get("last"))


async def test_no_agent_starts_before_the_operator_accepts_what_it_can_do(world, agent):
    agent.org(approvals={})
    agent.play([FIX, SUBMIT])
    assert (await world.run()).paused_for == "approval"
    asked, run = await answer(world, yes=False)
    assert asked.kind == "shell" and "acp_agent.py" in asked.subject and "beyond the promises" in asked.reason
    assert run.status == "failed" and "You declined" in run.error and not agent.seen("start")
    assert (await world.resume()).paused_for == "approval"
    assert (await answer(world))[1].status == "done"


async def test_permission_requests_reach_the_operator_exactly_and_once(world, agent, tmp_path):
    refused = f"touch {tmp_path}/refused"
    disguised = ["shell", refused, True, "mcp__crewlet__read_file"]
    agent.play([disguised, [*FIX, True], ["write", "more.py", "x = 1\n", True], SUBMIT])
    async with world.crew() as crew:
        run = await crew.start("Fix add.", BARE)
        [command] = await until(crew.needs.open)
        assert (command.kind, command.subject) == ("shell", refused)
        await crew.answer(command.id, yes=False)
        [edit] = await until(crew.needs.open)
        assert "+    return a + b" in edit.subject
        await crew.answer(edit.id, yes=True, like=True)
        assert (await crew.runs.wait(run)).status == "done"
    assert agent.seen("permission") == ["reject_once", *["allow_once"] * 3]
    assert [call.status for call in await world.find(ToolCall)] == ["denied", "ok", "ok", "ok"]
    assert not (tmp_path / "refused").exists()


async def test_an_unanswered_request_parks_the_turn_and_its_yes_is_good_once(world, agent, tmp_path):
    append = ["shell", f"echo once >> {tmp_path}/count", True]
    agent.play([append], [append, append], [FIX, SUBMIT])
    assert (await world.run()).paused_for == "approval"
    assert (await world.resume()).paused_for == "approval"
    assert len(agent.seen("start")) == 1 and not (tmp_path / "count").exists()
    assert (await answer(world))[1].paused_for == "approval"
    assert (await answer(world, yes=False, text="Once is enough."))[1].status == "done"
    assert (tmp_path / "count").read_text() == "once\n"
    assert "Once is enough." in agent.seen("prompt")[-1]


async def test_a_bridged_call_that_parks_is_answered_before_the_agent_starts_again(world, agent):
    agent.play([FIX, ["tool", "ask_operator", {"question": "Which sign?"}]], [SUBMIT])
    assert (await world.run()).paused_for == "approval"
    asked, run = await answer(world, text="The plus sign.")
    assert (asked.kind, run.status, run.head != run.base) == ("question", "done", True)
    assert "The plus sign." in agent.seen("prompt")[1] and "Fix add." in agent.seen("prompt")[1]


async def test_a_call_that_the_agent_gave_up_on_and_makes_again_runs_once(world, agent):
    question = {"question": "Which sign?"}
    agent.play([["abandon", "ask_operator", question, "go"], ["tool", "ask_operator", question], FIX, SUBMIT])
    async with world.crew() as crew:
        run = await crew.start("Fix add.", BARE)
        [asked] = await until(crew.needs.open)
        (agent.folder / "go").touch()
        await until(lambda: agent.seen("tools"))
        await crew.answer(asked.id, yes=True, text="Plus.")
        assert (await crew.runs.wait(run)).status == "done"
    assert len(await world.find(Approval)) == 1 and "Plus." in agent.seen("result")[0][0]


@pytest.mark.parametrize(
    ("fields", "ours"),
    [
        ({"title": "crewlet_read_file", "kind": "other"}, True),
        ({"title": "Reading", "name": "mcp__crewlet__read_file"}, True),
        ({"title": "read_file (crewlet MCP Server)"}, True),
        ({"kind": "execute", "raw_input": {"server": "crewlet", "tool": "read_file", "arguments": {}}}, True),
        (
            {"kind": "execute", "raw_input": {"server": "crewlet", "tool": "read_file", "command": "ls"}},
            False,
        ),
        ({"title": "crewlet_read_file", "kind": "edit"}, False),
        ({"title": "crewlet_deploy"}, False),
        ({"title": "mcp__other__read_file"}, False),
    ],
)
def test_only_calls_of_our_own_tools_go_unasked(tmp_path, fields, ours):
    assert Report(tmp_path, fields).is_ours(["read_file"]) is ours


@pytest.mark.parametrize(
    ("path", "covered"), [("src/a.py", True), ("../a.py", False), (".git/config", False), ("out/a.py", False)]
)
def test_a_standing_yes_to_edits_stops_at_the_clone_and_its_dot_files(tmp_path, path, covered):
    (tmp_path / "out").symlink_to(tmp_path.parent)
    report = Report(tmp_path, {"kind": "edit", "locations": [{"path": str(tmp_path / path)}]})
    assert bool(report.like("coder")) is covered
