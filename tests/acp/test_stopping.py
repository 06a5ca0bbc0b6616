import asyncio
import sys

import psutil
import pytest

from engine.runs.options import Options
from store.database import Store
from store.records import Phase, Round, ToolCall, Turn
from tests.support.world import FIXED, until

FIX = ["write", "calc.py", FIXED]
SUBMIT = ["tool", "submit_work", {"outcome": "delivered", "summary": "Fixed."}]
BARE = Options(pipeline="bare")
ENGINE = """
import asyncio, sys
from pathlib import Path
from engine.crew import open_crew
from engine.org.load import load
from engine.runs.options import Options

async def main(org, workspace, state):
    async with open_crew(load(org), workspace, state) as crew:
        await crew.runs.wait(await crew.start("Fix add.", Options(pipeline="bare")))

asyncio.run(main(*map(Path, sys.argv[1:])))
"""


@pytest.fixture
def pids(tmp_path):
    """The file to which each start of a command that never ends adds its process id."""
    return tmp_path / "pids"


def hang(pids):
    return ["shell", f"echo $$ >> {pids}; exec sleep 600"]


async def hanging(world, pids):
    await until(lambda: pids.exists() and pids.read_text())
    await until(lambda: world.find(ToolCall, "name = 'execute' AND status = 'running'"))
    return int(pids.read_text())


@pytest.mark.parametrize(("command", "status"), [("pause", "paused"), ("cancel", "cancelled")])
async def test_stopping_a_run_cancels_the_prompt_and_leaves_no_process(world, agent, pids, command, status):
    agent.play([["say", "Starting."], hang(pids)])
    async with world.crew() as crew:
        run = await crew.start("Fix add.", BARE)
        pid = await hanging(world, pids)
        await getattr(crew, command)(run.id)
        assert (await crew.runs.wait(run)).status == status
        assert agent.seen("cancelled") and not psutil.pid_exists(pid)
    assert [call.status for call in await world.find(ToolCall)] == ["interrupted"]
    assert [round.text for round in await world.find(Round)] == ["Starting."]


async def test_after_a_kill_the_agent_is_told_what_happened_and_nothing_runs_twice(world, agent, pids):
    agent.play([["say", "First the sign."], FIX, hang(pids)], [SUBMIT])
    places = map(str, (world.org_file, world.workspace, world.state))
    engine = await asyncio.create_subprocess_exec(sys.executable, "-c", ENGINE, *places)
    try:
        pid = await hanging(world, pids)
    finally:
        engine.kill()
        await engine.wait()
    await until(lambda: not any(map(psutil.pid_exists, (pid, agent.seen("start")[0]["pid"]))))
    run = await world.resume()
    assert (run.status, run.authors) == ("done", {"ben": ["calc.py"]})
    assert [call.status for call in await world.find(ToolCall)] == ["ok", "interrupted", "ok"]
    told = agent.seen("prompt")[1]
    assert all(part in told for part in ("Fix add.", "First the sign.", "→ success", "outcome unknown"))
    assert pids.read_text() == f"{pid}\n"


async def test_an_agent_is_stopped_at_its_time_cap_and_a_resume_gives_it_a_fresh_one(world, agent):
    agent.org({"timeout_seconds": 0.3})
    agent.play([["wait", "never"]])
    run = await world.run()
    assert run.status == "failed" and "cli.timeout_seconds" in run.error
    assert [turn.error_kind for turn in await world.find(Turn)] == ["timeout"]
    async with await Store.open(world.state) as store:
        await store.execute("UPDATE phases SET worked_seconds = 1000")
    agent.org({"timeout_seconds": 900})
    agent.play([FIX, SUBMIT])
    assert (await world.resume()).status == "done"


async def test_waiting_for_the_operator_is_off_the_agents_clock(world, agent):
    agent.play([[*FIX, True], ["tool", "ask_operator", {"question": "Good?"}], SUBMIT])
    async with world.crew() as crew:
        run = await crew.start("Fix add.", BARE)
        for _ in range(2):
            [asked] = await until(crew.needs.open)
            await asyncio.sleep(0.5)
            await crew.answer(asked.id, yes=True, text="Yes.")
        assert (await crew.runs.wait(run)).status == "done"
    [phase] = await world.find(Phase)
    assert phase.worked_seconds < phase.ended_at - phase.started_at - 0.6
