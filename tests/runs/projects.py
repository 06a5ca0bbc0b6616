"""Small projects with real tests, and a run in which the builder makes exactly the given change."""

import os
import sys

import pytest

from store.records import Check
from tests.runs.rig import play, says, staff
from tests.support.vendor import call, say
from tests.support.world import submit

PYTEST, UNITTEST = "pytest -q", "python -S -m unittest"
MUL = "\n\ndef mul(a, b):\n    return a * b\n"


def pytests(**bodies):
    return "import calc\n" + "".join(
        f"\n\ndef test_{name}():\n    assert {x}\n" for name, x in bodies.items()
    )


def unittests(**bodies):
    methods = "".join(f"    def test_{name}(self):\n        assert {x}\n" for name, x in bodies.items())
    return f"import unittest\nimport calc\n\nclass Calc(unittest.TestCase):\n{methods}"


@pytest.fixture
def project(world, monkeypatch):
    """Writes the operator's files. The org has one build stage, and this environment's pytest."""
    monkeypatch.setenv("PATH", os.path.dirname(sys.executable), prepend=os.pathsep)
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    staff(world, workspace={"env": ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"]})

    def write(files):
        for path, text in files.items():
            (world.workspace / path).parent.mkdir(parents=True, exist_ok=True)
            (world.workspace / path).write_text(text)

    return write


def changes(files, **more):
    """None deletes a file."""
    calls = [
        call("run_shell", command=f"rm {path}")
        if text is None
        else call("write_file", path=path, content=text)
        for path, text in files.items()
    ]
    return say(*calls, submit(**more))


async def built(world, files, verify, brief="Fix add.", by="operator"):
    chosen = {"verify": verify} if by == "model" else {}
    play(world, build=changes(files, **chosen), repair=says(outcome="blocked", evidence="I cannot."))
    return await world.run(brief, verify="" if chosen else verify)


async def executed(world):
    """The tree of each command that ran. A result that is used again keeps its starting time."""
    return list({check.started_at: check.tree for check in await world.find(Check)}.values())
