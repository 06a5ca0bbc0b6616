import os
import shlex

import pytest

from engine.core.errors import Failure
from engine.models import catalogue, router
from engine.org.load import load
from engine.tools.reading import numbered
from engine.turn.acp import agents
from store.records import Run, Turn
from tests.support.vendor import call, say
from tests.support.world import BROKEN, FIXED, agreeable, submit, until


async def job_model(world, **role):
    llm = {
        "default": world.vendor.provider(),
        "mine": {"type": "cli-agent", "cli": {"agent": "claude"}},
        "other": {"type": "cli-agent", "cli": {"agent": "codex"}},
    }
    world.org(providers={"llm": llm}, roles=[{"name": "Ben", **role}])
    org = load(world.org_file)
    seat, models = agents.for_job(org.seats["ben"], await catalogue.resolve(org))
    head = router.route(org, models, seat, "sandbox", task_class="coding", complexity=0, left=None).chain[0]
    return head.key, head.type


@pytest.mark.parametrize(
    ("name", "role", "key"),
    [
        ("", {}, "default"),
        ("", {"llm": "mine"}, "default"),
        ("", {"llm_sandbox": "other"}, "other"),
        ("", {"llm": {"sandbox": "other"}}, "other"),
        ("builtin", {"llm_sandbox": "other"}, "default"),
        ("other", {"llm": "mine"}, "other"),
        ("claude-code", {"llm_sandbox": "default"}, "mine"),
        ("opencode", {"llm_sandbox": "default"}, "opencode"),
    ],
)
async def test_a_seats_coding_agent_is_chosen_by_name_or_by_pin(world, name, role, key):
    chosen = await job_model(world, sandbox={"coding_agent": name}, **role)
    assert chosen == (key, "anthropic" if key == "default" else "cli-agent")


async def test_an_unknown_coding_agent_is_named(world):
    with pytest.raises(Failure, match="'aider', is neither a known agent"):
        await job_model(world, sandbox={"coding_agent": "aider"})


async def test_a_known_name_is_enough_to_send_a_coding_job_to_that_agent(world, agent, tmp_path, monkeypatch):
    program = tmp_path / "bin" / "codex-acp"
    program.parent.mkdir()
    program.write_text(f"#!/bin/sh\nexec {shlex.join(agent.provider()['cli']['command'])}\n")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{program.parent}{os.pathsep}{os.environ['PATH']}")
    world.org(roles=[{"name": "Ben", "sandbox": {"coding_agent": "codex"}}])
    agent.play([["write", "calc.py", FIXED], submitting("Fixed the sign.")])

    def seat(seen):
        if "run_sandbox" not in seen.tools:
            return agreeable(seen)
        return say(
            submit(artifact=seen.results[0]) if seen.results else call("run_sandbox", brief="Fix add.")
        )

    world.vendor.script = seat
    asked, job = await messaged(world)
    assert (asked.route["external"], job.route["chain"]) == (False, ["codex"])
    assert "calc.py" in asked.artifact and "Fixed the sign." in asked.artifact
    assert (world.workspace / "calc.py").read_text() == BROKEN


async def test_an_agent_at_a_desk_waits_for_its_coding_job_and_is_given_the_report(world, agent):
    agent.org({"max_concurrent": 1}, roles=[{"name": "Ben", "llm": "coder", "llm_sandbox": "coder"}])
    agent.play(
        [["tool", "read_file", {"path": "calc.py"}], ["tool", "run_sandbox", {"brief": "Fix add."}]],
        [["write", "calc.py", FIXED], submitting("Fixed the sign.")],
        [submitting("It is ready.")],
    )
    world.vendor.script = agreeable
    asked, _ = await messaged(world)
    assert asked.summary == "It is ready." and len(await world.find(Run)) == 1
    assert (
        agent.seen("result")[0] == [numbered(BROKEN), True] and "Fixed the sign." in agent.seen("prompt")[2]
    )


def submitting(summary):
    return ["tool", "submit_work", {"outcome": "delivered", "summary": summary}]


async def messaged(world):
    """The turn that a message to ben wakes, and its coding job's."""
    async with world.crew() as crew:
        await crew.send("ben", "Please fix add.")
        await until(lambda: crew.store.last(Turn, "run_id = '' AND ended_at"))
    turns = await world.find(Turn)
    assert [(turn.status, turn.error) for turn in turns] == [("done", "")] * 2
    return turns
