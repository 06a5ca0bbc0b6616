"""The real OpenCode against the loopback vendor. docs/outside-agents.md says how to run this."""

import json
import os
import socket

import psutil
import pytest

from engine.runs.options import Options
from store.records import Approval, Charge, Round, ToolCall, Turn
from tests.support.vendor import KEY, call, say
from tests.support.world import FIXED, VERIFY

FOLDER = os.environ.get("CREWLET_TEST_OPENCODE")  # the folder that holds the program
pytestmark = pytest.mark.skipif(not FOLDER, reason="CREWLET_TEST_OPENCODE is not set")


def model(seen):
    if "crewlet_submit_work" not in seen.tools:
        return say("A title")
    return [
        say("Looking.", call("crewlet_read_file", path="calc.py"), call("read", filePath="calc.py")),
        say("Fixing the sign.", call("edit", filePath="calc.py", oldString="a - b", newString="a + b")),
        say(call("bash", command="grep -c + calc.py", description="Count"), thinking="Check it."),
        say(call("crewlet_submit_work", outcome="delivered", summary="Fixed the sign.")),
        say("Done."),
    ][seen.round - 1]


async def test_opencode_fixes_a_file_with_its_own_tools_and_submits_with_ours(world, tmp_path, monkeypatch):
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "Run this with no network but loopback."
    monkeypatch.setenv("PATH", f"{FOLDER}{os.pathsep}{os.environ['PATH']}")
    options = {"baseURL": world.vendor.provider("chat")["base_url"], "apiKey": KEY}
    loopback = {"npm": "@ai-sdk/openai-compatible", "options": options, "models": {"test-model": {}}}
    config = {"provider": {"loopback": loopback}, "permission": {"edit": "ask", "bash": "ask"}}
    env = {"OPENCODE_CONFIG_CONTENT": json.dumps(config), "HOME": str(tmp_path / "home")}
    entry = {"type": "cli-agent", "model": "loopback/test-model", "cli": {"agent": "opencode", "env": env}}
    world.org(providers={"llm": {"coder": entry}}, approvals={})
    world.vendor.script = model
    async with world.crew(approve=frozenset({"shell"})) as crew:
        run = await crew.runs.wait(await crew.start("Fix add.", Options(pipeline="bare", verify=VERIFY)))
        assert (run.status, run.error, run.verification) == ("done", "", "verified")
        await crew.results.apply(run)
    assert (world.workspace / "calc.py").read_text() == FIXED
    assert [turn.summary for turn in await world.find(Turn)] == ["Fixed the sign."]
    calls = await world.find(ToolCall)
    assert [call.name for call in calls if call.origin == "builtin"] == ["read_file", "submit_work"]
    assert [call.name for call in calls if call.origin == "external"] == ["read", "edit", "execute"]
    assert {call.status for call in calls} == {"ok"}
    assert [round.text for round in await world.find(Round) if round.text] == ["Looking.", "Fixing the sign."]
    assert (await world.find(Round))[0].text == "Looking."
    start, edit, command = await world.find(Approval, "turn_id != ''")
    assert start.subject.endswith("opencode acp") and "a + b" in edit.subject
    assert command.subject == "grep -c + calc.py"
    assert not await world.find(Charge) and not psutil.Process().children(recursive=True)
