"""Opt-in: a copy installed outside the checkout, used in a project that has packages named like ours.

CREWLET_TEST_INSTALLED is the virtual environment that holds it. `.ci/run` makes one from the wheel.
"""

import json
import os
import subprocess
from pathlib import Path

import pytest

from tests.support.world import FIXED, VERIFY, agreeable

INSTALLED = Path(os.environ.get("CREWLET_TEST_INSTALLED", ""))
PACKAGES = ["crewlet_tui", "engine", "store", "themes"]
pytestmark = pytest.mark.skipif(not INSTALLED.name, reason="CREWLET_TEST_INSTALLED is not set")

PLAY_THE_DEMO = """
import asyncio
from dataclasses import replace
from crewlet_tui import demo
from crewlet_tui.console.app import Console

async def main():
    with demo.launch(pace=0) as (launch, brief, options):
        app = Console(replace(launch, approve=frozenset({"spend", "shell"})), brief, options)
        async with app.run_test():
            await app.ready.wait()
            while not await app.crew.store.rows("SELECT 1 FROM runs WHERE status != 'running'"):
                await asyncio.sleep(0.05)
            run = await app.crew.runs.get("last")
    print(run.status, run.verification)

asyncio.run(main())
"""


def test_every_file_of_the_packages_is_installed():
    root = Path(__file__).parents[1]
    [site] = INSTALLED.glob("lib/python*/site-packages")
    tracked = subprocess.check_output(["git", "ls-files", *PACKAGES], cwd=root, text=True).splitlines()
    assert len(tracked) > 100
    assert [name for name in tracked if not (site / name).is_file()] == []


def test_the_demo_plays_in_the_console(tmp_path):
    argv = [INSTALLED / "bin/python", "-I", "-c", PLAY_THE_DEMO]
    assert subprocess.check_output(argv, cwd=tmp_path, text=True).split() == ["done", "verified"]


def test_a_run_works_in_a_project_with_packages_named_like_ours(world):
    for name in PACKAGES[1:]:
        (world.workspace / name).mkdir()
        (world.workspace / name / "__init__.py").write_text("raise SystemExit('the wrong package')\n")
    world.org("chat")
    world.vendor.script = agreeable

    def command(*argv):
        environment = os.environ | {"PYTHONPATH": str(world.workspace)}
        return subprocess.check_output(
            [INSTALLED / "bin/crewlet-tui", *argv], cwd=world.workspace, env=environment
        )

    assert len(json.loads(command("check", "sample", "--json"))["seats"]) >= 9
    command(*world.argv("run", "Fix add.", "--verify", VERIFY, "--apply", "--require-verified")[1:])
    assert (world.workspace / "calc.py").read_text() == FIXED
