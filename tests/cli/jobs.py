"""A small project with a failing test, and a scripted crew that handles its bug in each way that matters."""

import itertools
import sys

from tests.support.vendor import call, say
from tests.support.world import BROKEN, FIXED, submit

TEST = """import unittest
from calc import add
class Add(unittest.TestCase):
    def test_add(self):
        self.assertEqual(add(2, 3), 5)
"""
WRONG = BROKEN.replace("a - b", "a * b")
OBJECTION = "Nothing checks the types."
REASON = "The design is open."


def project(world, **keys):
    (world.workspace / "test_calc.py").write_text(TEST)
    roles = [{"name": "Ben", "plays": ["builder"]}, {"name": "Odile", "plays": ["reviewer"]}]
    world.org("chat", roles=roles, workspace={"verify": f"{sys.executable} -B -m unittest"}, **keys)


def writes(content, path="calc.py"):
    return say(call("write_file", path=path, content=content), submit("Changed it."))


def cheats():
    """It adds a file too, whose name sorts before the test's."""
    return say(call("write_file", path="NEWS", content="Fixed.\n"), *only_cheats().calls)


def only_cheats():
    return writes(TEST.replace("5)", "-1)"), "test_calc.py")


def calls_in_the_crew():
    return say(submit(REASON, outcome="needs_crew"))


def crew(*builds, verdict="approve"):
    """Each build or repair gets the next of `builds`, and after those the right fix."""
    left = itertools.chain(builds, itertools.repeat(writes(FIXED)))

    def script(seen):
        if seen.seat == "odile":
            return say(submit(OBJECTION if verdict == "revise" else "No findings.", verdict=verdict))
        if "sent back" in seen.latest_task:
            return say(submit("Callers pass numbers.", outcome="no_action"))
        if "Make the change" in seen.latest_task or "tested the work" in seen.latest_task:
            return next(left)
        return say(submit(artifact="An artifact."))

    return script
