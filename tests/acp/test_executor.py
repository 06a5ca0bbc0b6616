import asyncio
import json
import socket
from dataclasses import replace
from pathlib import Path

import pytest

from engine.core.events import Activity, Delta
from engine.core.secrets import MASK
from engine.runs.options import Options
from engine.turn.acp import agents
from store.records import Approval, Charge, Phase, Round, ToolCall, Turn
from tests.support import mcp_server
from tests.support.world import BROKEN, FIXED, VERIFY, agreeable, until

FIX = ["write", "calc.py", FIXED]
SUBMIT = ["tool", "submit_work", {"outcome": "delivered", "summary": "Fixed the sign."}]
BARE = Options(pipeline="bare")


async def test_an_agents_work_is_streamed_recorded_reviewed_and_verified_like_any_other(world, agent):
    agent.org(model="large", pipelines={"checked": {"stages": [{"kind": "build", "review": True}]}})
    agent.play([["think", "A sign."], ["say", "Fixing "], ["say", "it."], FIX, ["shell", "echo hi"], SUBMIT])
    world.vendor.script, events = agreeable, []
    async with world.crew() as crew:
        crew.bus.subscribe(events.append)
        run = await crew.runs.wait(await crew.start("Fix add.", Options(pipeline="checked", verify=VERIFY)))
        assert (run.status, run.error, run.verification) == ("done", "", "verified")
        assert (world.workspace / "calc.py").read_text() == BROKEN
        await crew.results.apply(run)
    assert (world.workspace / "calc.py").read_text() == FIXED

    [turn] = await world.find(Turn)
    phase = f"{turn.id}.e1"
    assert (turn.route["external"], turn.summary, agent.seen("model")) == (True, "Fixed the sign.", ["large"])
    first, *others = await world.find(Round, "phase_id = ?", phase)
    assert (first.reasoning, first.text) == ("A sign.", "Fixing it.")
    assert [round.cost for round in (first, *others)] == [None] * 3
    edit, command, submission = await world.find(ToolCall, "phase_id = ?", phase)
    assert (edit.origin, edit.effect, edit.status) == ("external", "write", "ok")
    assert "+++ b/calc.py" in edit.diff and "+    return a + b" in edit.diff
    assert (json.loads(command.arguments), command.result) == ({"command": "echo hi"}, "hi\n")
    assert (submission.name, submission.origin) == ("submit_work", "builtin")
    live = [e for e in events if isinstance(e, Delta | Activity) and e.phase_id == phase]
    assert [e.text for e in live[:5]] == ["large", "A sign.", "Fixing ", "it.", "edit"]
    assert {charge.purpose for charge in await world.find(Charge)} == {"review"}
    assert "echo hi" in world.vendor.requests[0].text
    assert not await world.find(Approval)


async def test_the_seats_tools_keep_their_checks_on_the_bridge(world, agent):
    roles = [{"name": "Ben", "llm": "coder", "tools": ["write_file", "toy"]}]
    agent.org(roles=roles, mcp_servers=[mcp_server.entry()])
    agent.play(
        [
            SUBMIT,
            ["tool", "write_file", {"path": "../out.py", "content": "x"}],
            ["tool", "write_file", {"path": "calc.py", "content": FIXED}],
            ["tool", "activate_tool", {"name": "echo"}],
            ["tools"],
            SUBMIT,
        ]
    )
    assert (await world.run()).status == "done"
    assert [ok for _, ok in agent.seen("result")[:4]] == [False, False, True, True]
    assert "No file in the workspace has changed" in agent.seen("result")[0][0]
    [tools] = agent.seen("tools")
    assert {"write_file", "submit_work", "echo"} <= set(tools) and "run_shell" not in tools
    assert agent.seen("notified") == ["notifications/tools/list_changed"]


async def test_an_agent_gets_only_the_keys_named_for_it_and_they_stay_off_the_record(
    world, agent, monkeypatch
):
    secret = "sk-mine-0123456789"
    monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-ant-0123456789")
    monkeypatch.setenv("MINE", secret)
    agent.org({"env": {"AGENT_TOKEN": "${MINE}"}})
    agent.play(
        [["say", secret[:9]], ["say", secret[9:]], ["shell", "echo $AGENT_TOKEN"], ["crash", f"bad {secret}"]]
    )
    run = await world.run()
    [start] = agent.seen("start")
    assert start["env"]["AGENT_TOKEN"] == secret and not {"ANTHROPIC_API_KEY", "MINE"} & set(start["env"])
    assert run.status == "failed" and "exit status 3" in run.error and f"bad {MASK}" in run.error
    assert [round.text for round in await world.find(Round)] == [MASK]
    assert [call.result for call in await world.find(ToolCall)] == [f"{MASK}\n"]
    assert [log.read_text() for log in (world.state / "agents").iterdir()] == [f"bad {MASK}\n"]


async def test_an_agent_that_never_submits_is_reminded_twice_and_rescued(world, agent):
    agent.play([FIX, ["say", "The sign was wrong."]])
    run = await world.run()
    [turn], [phase] = await world.find(Turn), await world.find(Phase)
    assert (run.status, phase.ending, turn.outcome) == ("done", "declined", "incomplete")
    assert turn.artifact == "The sign was wrong."
    assert ["called no tool" in prompt for prompt in agent.seen("prompt")] == [False, True, True]


async def test_what_an_agent_writes_in_a_reading_stage_or_a_review_goes_nowhere(world, agent):
    stages = [{"kind": "research", "review": True}]
    agent.org(providers={"llm": {"coder": agent.provider()}}, pipelines={"bare": {"stages": stages}})
    agent.play([FIX, SUBMIT], [["shell", "ls"], FIX, ["tool", "submit_review", {"decision": "done"}]])
    run = await world.run()
    assert (run.status, run.head) == ("done", run.base)
    worker, reviewer = (Path(start["cwd"]) for start in agent.seen("start"))
    assert worker.is_relative_to(world.state) and ".reading" not in str(worker)
    assert not reviewer.exists() and [c.result for c in await world.find(ToolCall, "name = 'execute'")] == [
        ""
    ]


async def test_agents_past_max_concurrent_wait_and_the_bridge_takes_no_other_token(world, agent):
    agent.play([["wait", "go"], FIX, SUBMIT])
    roles = [{"name": name, "llm": "coder"} for name in ("Ben", "Ada")]
    stages = [{"kind": "build", "review": False, "roles": ["ben", "ada"], "mode": "parallel"}]
    agent.org({"max_concurrent": 1}, roles=roles, pipelines={"bare": {"stages": stages}})
    async with world.crew() as crew:
        events = []
        crew.bus.subscribe(events.append)
        run = await crew.start("Fix add.", BARE)
        await until(lambda: agent.seen("waiting"))
        await until(lambda: any(isinstance(e, Activity) and "max_concurrent" in e.text for e in events))
        [server] = agent.seen("server")
        with socket.socket(socket.AF_UNIX) as other:
            other.connect(server["args"][-1])
            other.sendall(b'wrong\n{"jsonrpc": "2.0", "id": 1, "method": "ping"}\n')
            other.setblocking(False)
            assert await asyncio.get_running_loop().sock_recv(other, 100) == b""
        assert len(agent.seen("start")) == 1
        (agent.folder / "go").touch()
        assert (await crew.runs.wait(run)).status == "done"
    assert len({start["cwd"] for start in agent.seen("start")}) == 2


@pytest.mark.parametrize(
    ("cli", "kind", "words"),
    [
        ({"agent": "Claude Code"}, "not_found", "npm install -g @agentclientprotocol/claude-agent-acp"),
        ({"agent": "aider"}, "not_found", "needs `cli.command`"),
        ({"command": ["./calc.py"]}, "not_found", "needs the program ./calc.py"),
        ({"agent": "codex", "env": {"A_KEY": "${NOT_SET_ANYWHERE}"}}, "auth", "set NOT_SET_ANYWHERE"),
        ({"command": ["sh", "-c", "echo usage; echo no such flag >&2"]}, "error", "no such flag"),
    ],
)
async def test_an_agent_that_cannot_start_fails_the_turn_with_the_remedy(
    world, monkeypatch, cli, kind, words
):
    monkeypatch.setitem(
        agents.KNOWN, "claude-code", replace(agents.KNOWN["claude-code"], command=("not-here",))
    )
    world.org(providers={"llm": {"coder": {"type": "cli-agent", "cli": cli}}})
    run = await world.run()
    [turn] = await world.find(Turn)
    assert (run.status, turn.error_kind) == ("failed", kind) and words in turn.error


async def test_an_agent_that_is_signed_out_or_refuses_fails_by_name(world, agent):
    agent.play([["sign_in"]], [["say", "No."], ["end", "refusal"]])
    assert "Sign in" in (await world.run()).error
    assert [turn.error_kind for turn in await world.find(Turn)] == ["auth"]
    await world.resume()
    assert [turn.error_kind for turn in await world.find(Turn)] == ["refusal"]


@pytest.mark.parametrize("code, message", [(-32003, "Slow down"), (-32603, "API Error: 529 Overloaded")])
async def test_an_agent_at_its_rate_limit_pauses_the_run(world, agent, code, message):
    agent.play([FIX, ["error", code, message]], [SUBMIT])
    run = await world.run()
    assert (run.status, run.paused_for) == ("paused", "provider") and message in run.error
    assert (await world.resume()).authors == {"ben": ["calc.py"]}
