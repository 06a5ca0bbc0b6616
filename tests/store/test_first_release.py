"""What the command line of 0.1 left behind, taken up by today's. See fixtures/make_release_0_1.py.

Run 1 is applied, 2 waits for an answer in mid-turn, 3 was killed in its review, and the apply of 4 was
killed after two of its four files.
"""

import asyncio
import tarfile
from pathlib import Path

import pytest

from store.records import Round
from tests.cli.shell import Shell
from tests.runs.rig import clones, staff, without
from tests.support.folders import write
from tests.support.vendor import call, say
from tests.support.world import BROKEN, agreeable, submit


@pytest.fixture
def shell(world):
    with tarfile.open(Path(__file__).with_name("fixtures") / "release-0.1.tar.xz") as archive:
        archive.extractall(world.state.parent, filter="data")
    staff(world, parts=without("cy"))
    return Shell(world)


def read(world, names="abcd"):
    return " ".join((world.workspace / name).read_text().strip() for name in names)


def test_runs_are_listed_and_an_applied_one_is_undone(shell, world):
    assert [run["status"] for run in shell.json("runs")] == ["done", "paused", "paused", "done"]
    assert "interrupted" in shell("show", "1").stderr
    assert "+new" in shell("diff", "4").stdout
    shell("undo", "1")
    private = world.workspace / "private"
    assert (world.workspace / "calc.py").read_text() == BROKEN
    assert (private.read_text(), private.stat().st_mode & 0o777) == ("mine\n", 0o600)
    assert read(world) == "new new old old"


@pytest.mark.parametrize(("command", "files"), [("apply", "new new new new"), ("undo", "old old old new")])
def test_an_interrupted_apply_is_finished_or_taken_out(shell, world, command, files):
    write(world.workspace, {"d": "new\n"})  # by the operator
    shell(command, "4")
    assert read(world) == files
    assert "interrupted" not in shell("runs").stderr
    assert not [*world.workspace.glob(".crewlet*")]


def test_paused_runs_go_on_from_their_rounds_even_after_a_prune(shell, world):
    assert shell.json("prune", "--older-than", 0, "--applied")["deleted"] == ["1"]
    paid = len(asyncio.run(world.find(Round)))
    world.vendor.play(say(call("run_shell", command="git log -1 --format=%s; cat half")), say(submit()))
    shell("approve", "2")
    shell("resume", "2", "--apply")
    first, second = world.vendor.requests
    assert first.round == 3 and second.results[0].split()[:3] == ["Half", "1", "2"]
    assert read(world, ["half"]) == "1\n2"

    world.vendor.script = lambda seen: (
        say(submit(verdict="approve")) if seen.seat == "rae" else agreeable(seen)
    )
    run = shell.json("resume", "3", "--apply")
    assert (run["status"], run["verdict"], read(world, ["reviewed"])) == ("done", "approve", "first")
    assert [seen.seat for seen in world.vendor.requests[2:]] == ["rae", "tom", "lea"]
    assert len(asyncio.run(world.find(Round))) == paid + 5
    assert read(world) == "new new old old" and not clones(world)
