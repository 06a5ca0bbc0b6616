"""What a run's seats and checks see of the operator's git, also in checkouts that are used again."""

from engine.workspace import checkout, pool
from tests.runs.rig import BUILD, REVIEW, finish, heard, play, says, shell, staff, start, verdict, writes
from tests.support.folders import git, home, repository, write
from tests.support.vendor import call, say
from tests.support.world import FIXED

__all__ = ["home"]


async def test_seats_and_checks_have_the_history_and_a_later_run_checks_out_nothing(world, home, monkeypatch):
    repository(world.workspace, {})
    git(world.workspace, "tag", "v1")
    write(world.workspace, {"notes": "mine"})
    git(world.workspace, "add", "notes")
    git(world.workspace, "commit", "-qm", "Take notes")
    write(world.workspace, {"notes": "edited"})
    verify = f"test $(git describe --tags) = {git(world.workspace, 'describe', '--tags').strip()}"
    staff(world, BUILD, REVIEW | {"roles": ["rae"]})
    build = [shell("git checkout v1"), says(), shell("git switch -"), writes({"calc.py": FIXED})]
    look = [say(call("read_file", path="notes")), shell("git diff; git log"), verdict("approve")]
    play(world, build=build, verdict=look)
    monkeypatch.setattr(pool, "LEAST_FILES", 1)
    reused, take = [], checkout.Pool.take

    async def taking(self, home):
        reused.append(await take(self, home))
        return reused[-1]

    monkeypatch.setattr(checkout.Pool, "take", taking)
    async with world.crew() as crew:
        run = await finish(crew, start(crew, verify=verify))
        assert run.verification == "verified" and reused.count(False) == 2
        assert "would undo later commits" in str(heard(world, "build").body)
        assert [change.path for change in await crew.results.changes(run)] == ["calc.py"]
        reused.clear()
        git(world.workspace, "commit", "-qam", "Too late")
        play(world, verdict=look)
        fork = await finish(crew, crew.fork(run.id, "build"))
        seen = heard(world, "verdict").results[-1]
        assert fork.verification == "verified" and set(reused) == {True}
        assert "+    return a + b" in seen and "Take notes" in seen and "Too late" not in seen
    assert len(list(world.state.glob("pool/*"))) == 1
    assert world.cli("prune").returncode == 0 and not list(world.state.glob("pool/*"))
    assert list(world.state.glob("work.git/histories/*"))
    assert world.cli("prune", "--older-than", 0, "--force").returncode == 0
    assert not list(world.state.glob("work.git/histories/*"))
