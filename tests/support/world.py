"""An org file, a workspace and a state folder beside a loopback vendor, and the doors into them."""

import asyncio
import inspect
import subprocess
import sys
import time
from pathlib import Path

import yaml

from engine.crew import open_crew
from engine.org.load import load
from engine.runs.options import Options
from store.database import Store
from tests.support.vendor import call, say

COMMAND = str(Path(sys.executable).with_name("crewlet-tui"))
BROKEN = "def add(a, b):\n    return a - b\n"
FIXED = "def add(a, b):\n    return a + b\n"
VERIFY = "grep -q 'a + b' calc.py"


class World:
    def __init__(self, folder, vendor):
        self.vendor = vendor
        self.org_file, self.workspace, self.state = folder / "org.yaml", folder / "shop", folder / "state"
        self.workspace.mkdir()
        (self.workspace / "calc.py").write_text(BROKEN)
        self.org()

    def org(self, wire="anthropic", **keys):
        """Write the org file. `keys` replace its top-level keys. The pipeline `bare` has no reviewer."""
        org = {
            "name": "Acme",
            "providers": {"llm": {"default": self.vendor.provider(wire)}},
            "roles": [{"name": "Ben Okafor", "handle": "ben"}],
            "approvals": {"shell": "allow"},  # so that tests pass alike with and without an OS sandbox
            "pipelines": {"bare": {"stages": [{"kind": "build", "review": False}]}},
        }
        self.org_file.write_text(yaml.safe_dump(org | keys, sort_keys=False, allow_unicode=True))

    def crew(self, **options):
        return open_crew(load(self.org_file), self.workspace, self.state, **options)

    async def run(self, brief="Fix add.", **options):
        """One run with nobody there to answer, in an engine of its own."""
        async with self.crew(attended=False) as crew:
            return await crew.runs.wait(await crew.start(brief, Options(**{"pipeline": "bare"} | options)))

    async def resume(self, run="last", budget=None):
        async with self.crew(attended=False) as crew:
            return await crew.runs.wait(await crew.resume(run, budget))

    async def find(self, kind, where="1", *parameters):
        async with await Store.open(self.state) as store:
            return await store.find(kind, where, *parameters)

    def argv(self, command, *arguments):
        places = ["--workspace", str(self.workspace), "--state", str(self.state)]
        return [COMMAND, command, str(self.org_file), *map(str, arguments), *places]

    def cli(self, command, *arguments, input=""):
        return subprocess.run(
            self.argv(command, *arguments), input=input, capture_output=True, text=True, timeout=90
        )


def submit(summary="Done.", outcome="delivered", **more):
    return call("submit_work", outcome=outcome, summary=summary, **more)


def fix():
    return call("write_file", path="calc.py", content=FIXED)


def agreeable(seen):
    """Takes any pipeline to its end: it fixes calc.py when it builds, and approves everything."""
    if "submit_review" in seen.tools:
        return say("", call("submit_review", decision="done"))
    if "Make the change" in seen.latest_task and seen.round == 1:
        return say("Fixing the sign.", fix())
    if "Make the change" in seen.latest_task:
        return say("", submit("Fixed the sign."))
    judging = {"verdict": "approve"} if "`verdict`" in seen.latest_task else {}
    return say("", submit(artifact="An artifact.", **judging))


async def until(condition, seconds=30):
    """Wait for a function, plain or async, to give something true, and return that."""
    async with asyncio.timeout(seconds):
        while True:
            began = time.thread_time()
            found = condition()
            cost = time.thread_time() - began
            if found := await found if inspect.isawaitable(found) else found:
                return found
            await asyncio.sleep(min(0.01 + 3 * cost, 0.04))  # drawing a screen to look at it is dear
