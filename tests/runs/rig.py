"""A crew of named parts, and scripts for the vendor that answer by step and seat."""

from pathlib import Path

import pytest

import engine.runs
from engine.core.secrets import Secrets
from engine.runs.options import Options
from engine.workspace.sandbox import Sandbox
from store.records import Check, Stage
from tests.support.vendor import call, http_error, say
from tests.support.world import FIXED, submit

_PROMPTS = {
    p.stem: p.read_text().partition("{")[0][:40]
    for p in Path(engine.runs.__file__).with_name("prompts").iterdir()
}
PARTS = {
    "lea": ["lead", "architect", "researcher", "designer"],
    "ben": ["builder"],
    "cy": ["builder"],
    "rae": ["reviewer"],
    "tom": ["reviewer", "tester"],
}
BUILD = {"kind": "build", "roles": ["ben"], "review": False}
BOTH = {"kind": "build", "mode": "parallel", "review": False}
REVIEW = {"kind": "review", "mode": "review-loop"}
QUESTION = say(call("ask_operator", question="May I?"))
REFUSAL = http_error(400, message="The vendor refuses.")


def staff(world, *stages, parts=PARTS, **keys):
    """The stages become the pipeline that `world.run` and `start` take by default."""
    roles = [{"name": handle.title(), "handle": handle, "plays": plays} for handle, plays in parts.items()]
    stages = [{"kind": stage} if isinstance(stage, str) else stage for stage in stages or [BUILD]]
    world.org(roles=roles, pipelines={"bare": {"stages": stages}}, **keys)


def without(*handles):
    return {handle: plays for handle, plays in PARTS.items() if handle not in handles}


def who(seen):
    """The name of the step's prompt, and the seat. A turn's own reviewer is the step `check`."""
    if "submit_review" in seen.tools:
        return "check", seen.seat
    task = seen.latest_task.rpartition("## Task\n")[2]
    step = next((name for name, start in _PROMPTS.items() if task.startswith(start.strip())), "other")
    chairs = step == "recheck" or (step == "review" and (seen.seat == "rae" or _PROMPTS["chair"] in task))
    return "verdict" if chairs else step, seen.seat


def play(world, **steps):
    """Keys are STEP or STEP_SEAT. A value is a reply, a script, or a list of them by round."""

    def script(seen):
        step, seat = who(seen)
        reply = steps.get(f"{step}_{seat}") or steps.get(step) or _usual(step, seat)
        reply = reply[min(seen.turn_round, len(reply)) - 1] if isinstance(reply, list) else reply
        return reply(seen) if callable(reply) else reply

    world.vendor.script = script


def _usual(step, seat):
    if step == "check":
        return say(call("submit_review", decision="done"))
    if step == "verdict":
        return verdict("approve")
    if step == "build":
        return writes({"calc.py": FIXED})
    return says(f"The {step} of {seat}.", **({"verdict": "approve"} if step in ("review", "test") else {}))


def says(artifact="An artifact.", **more):
    return say(submit(artifact=artifact, **more))


def writes(files, **more):
    return say(*(call("write_file", path=p, content=text) for p, text in files.items()), submit(**more))


def shell(command, **more):
    return say(call("run_shell", command=command, **more))


def verdict(ruling, notes=""):
    return say(submit(notes or "Looked at it.", verdict=ruling))


def in_turn(*replies):
    """The next reply for each request, and the last for ever."""
    left = list(replies)
    return lambda seen: left.pop(0) if len(left) > 1 else left[0]


def taken(world):
    """Each turn that was begun, as "step seat"."""
    return [" ".join(who(seen)) for seen in world.vendor.requests if seen.turn_round == 1]


def heard(world, step, seat=None):
    """The latest request of a step."""
    return [s for s in world.vendor.requests if who(s)[0] == step and seat in (None, who(s)[1])][-1]


async def start(crew, brief="Fix add.", **options):
    return await crew.start(brief, Options(**{"pipeline": "bare"} | options))


async def finish(crew, command):
    return await crew.runs.wait(await command)


async def result(world, run):
    """The text of each file that the run changed."""
    async with world.crew() as crew:
        paths = [change.path for change in await crew.results.changes(run)]
        return {p: (await crew.workspace.read(run.head, p) or b"").decode("latin-1") for p in paths}


async def statuses(world, run):
    return {stage.name: stage.status for stage in await world.find(Stage, "run_id = ?", run.id)}


async def checks(world):
    return [f"{check.purpose} {check.status}" for check in await world.find(Check)]


def clones(world):
    return list(world.state.glob("clones/*/*"))


async def need_sandbox():
    sandbox = Sandbox(Secrets())
    if not await sandbox.available():
        pytest.skip(sandbox.why_not)
