"""`delete` and `prune`."""

import asyncio
import random
import sqlite3
from contextlib import closing

import pytest

from store import deletion
from store.database import FILE_NAME, Store
from store.records import Check, Round, Run, Turn
from store.search import search
from tests.runs.rig import BUILD, QUESTION, REFUSAL, finish, in_turn, play, says, staff, start, writes
from tests.support.folders import git, home, write
from tests.support.vendor import call, say
from tests.support.world import BROKEN, FIXED, VERIFY, agreeable, submit, until

__all__ = ["home"]


def run(shell, *more, status=0):
    return shell.json("run", "Fix add.", "--pipeline", "bare", *more, status=status)


def listed(shell):
    return [one["id"] for one in shell.json("runs")]


def spent_today(shell):
    return [limit for limit in shell.json("budgets")["limits"] if limit["name"] == "day"]


def size(path):
    return sum(file.stat().st_size for file in (path, *path.rglob("*")) if file.is_file())


def test_a_deleted_run_leaves_only_its_spend_and_its_id(shell, world, tmp_path, home):
    staff(world, "plan", BUILD)
    play(world)
    run(shell, "--apply")
    noise = "zebra" + random.Random(1).randbytes(60_000).hex()
    (tmp_path / "notes").write_text("zebra notes")
    play(world, plan=says("A zebra plan."), build=writes({"noise": noise}))
    run(shell, "--attach", tmp_path / "notes")
    spent, places = spent_today(shell), (world.state / FILE_NAME, world.state / "work.git")
    before = list(map(size, places))
    assert "not applied" in shell("delete", "2", status=1).stderr and shell.json("search", "zebra")
    assert shell.json("delete", "2", "--force")["freed_bytes"] > 0
    assert all(size(place) < was - 50_000 for place, was in zip(places, before, strict=True))
    assert b"zebra" not in places[0].read_bytes()
    assert "zebra" not in git(places[1], "cat-file", "--batch-all-objects", "--batch")
    assert (listed(shell), shell.json("search", "zebra"), spent_today(shell)) == (["1"], [], spent)
    assert "undone" in shell("delete", "1", status=1).stderr
    shell("undo", "1")
    assert (world.workspace / "calc.py").read_text() == BROKEN
    shell("delete", "1", "--force")
    assert not git(places[1], "cat-file", "--batch-all-objects", "--batch-check")
    play(world)
    assert run(shell)["id"] == "3"


def test_ignored_files_hold_a_run_and_go_with_it(shell, world):
    staff(world)
    write(world.workspace, {".gitignore": "*.csv\n"})
    play(world, build=writes({"calc.py": FIXED, "results.csv": "zebra"}))
    run(shell, "--apply")
    assert shell.json("prune", "--older-than", 0, "--applied")["kept"] == {"1": "ignored"}
    assert (world.state / "ignored/1/ben/results.csv").exists()
    shell("prune", "--older-than", 0, "--force")
    left = [path for path in world.state.rglob("*") if path.is_file()]
    assert not [path for path in left if b"zebra" in path.read_bytes() or path.suffix == ".pack"]


@pytest.mark.parametrize("packed", [False, True])
def test_a_run_that_stays_keeps_every_commit_that_it_names(shell, world, home, packed):
    staff(world)
    write(world.workspace, {"check.sh": VERIFY})
    drafts = (writes({"calc.py": f"{FIXED}# {n}\n", "check.sh": f"{VERIFY} # {n}"}) for n in range(3))
    play(world, build=in_turn(*drafts))
    run(shell, "--attempts", 2, "--verify", "sh check.sh")
    run(shell)
    if packed:
        git(world.state / "work.git", "gc", "-q")
    diffs = [shell("diff", "1", "--attempt", n).stdout for n in (1, 2)]
    shell("delete", "2", "--force")
    assert [shell("diff", "1", "--attempt", n).stdout for n in (1, 2)] == diffs and diffs[0] != diffs[1]
    commits = {check.commit for check in asyncio.run(world.find(Check))}
    assert len(commits) > 3  # the snapshot, each attempt, and those that mix old and new files
    git(world.state / "work.git", "rev-list", "--objects", *commits)


async def test_the_clones_that_seats_read_go_when_the_engine_does(world):
    world.vendor.play(say(call("read_file", path="calc.py")), say(submit()))
    async with world.crew() as crew:
        await crew.send("ben", "What is in calc.py?")
        await until(lambda: len(world.vendor.requests) > 1)
        assert [*world.state.glob("clones/*/ben/work/calc.py")]
        world.vendor.script = agreeable
    assert not [*world.state.glob("clones/*"), *world.state.glob("discarded/*")]


def test_a_fork_keeps_what_it_shares_with_a_deleted_run(shell, world, tmp_path):
    staff(world, BUILD, "report")
    (tmp_path / "notes").write_text("zebra notes")
    play(world)
    run(shell, "--attach", tmp_path / "notes")
    shell("fork", "1", "--from", "report")
    shell("delete", "1", "--force")
    shell("fork", "2", "--from", "report", "--apply")
    assert "zebra notes" in world.vendor.requests[-1].task
    assert (world.workspace / "calc.py").read_text() == FIXED


def test_prune_keeps_what_is_young_paused_unapplied_or_can_be_undone_until_asked(shell, world):
    staff(world)
    half = say(call("write_file", path="half", content="done"))
    for build, more, status in [
        (REFUSAL, [], 1),
        ([half, QUESTION], [], 3),
        ([half, REFUSAL], [], 1),
        (writes({"one": "1"}), [], 0),
        (writes({"two": "2"}), ["--apply"], 0),
    ]:
        play(world, build=build)
        run(shell, *more, status=status)
    assert shell.json("prune", "--force")["deleted"] == []
    assert len(shell.json("prune", "--older-than", 0, "--force", "--dry-run")["deleted"]) == 5
    pruned = shell.json("prune", "--older-than", 0)
    kept = {"2": "paused", "3": "unapplied", "4": "unapplied", "5": "applied"}
    assert (pruned["deleted"], pruned["kept"]) == (["1"], kept)
    assert shell.json("prune", "--older-than", 0, "--applied")["deleted"] == ["5"]
    play(world)
    shell("approve", "2")
    shell("resume", "2", "--apply")
    assert {path.name for path in world.workspace.iterdir()} == {"calc.py", "half", "two"}
    play(world, build=QUESTION)
    run(shell, status=3)
    shell("prune", "--older-than", 0, "--force")
    assert not listed(shell) and not [*world.state.glob("clones/*"), *world.state.glob("discarded/*")]


async def test_nothing_is_deleted_beside_a_running_engine(world):
    staff(world)
    play(world)
    async with world.crew() as crew:
        await finish(crew, start(crew))
        for words in (["delete", "1", "--force"], ["prune", "--force", "--older-than", "0"]):
            done = world.cli(*words)
            assert done.returncode == 1 and "running the engine" in done.stderr
    assert len(await world.find(Run)) == 1


@pytest.mark.parametrize("seed", range(3))
async def test_search_finds_exactly_what_is_left_however_runs_come_and_go(tmp_path, seed):
    rng, left = random.Random(seed), {}
    async with await Store.open(tmp_path) as store:
        for number in range(1, 13):
            id, count = str(number), rng.randrange(1, 300)
            turn = Turn(id=f"t{id}", key=id, seat="", trigger="", title="", task="", reply="none", run_id=id)
            rounds = [
                Round(id=f"{id}.{n}", turn_id=turn.id, phase_id=id, number=n, text=f"word{id}x")
                for n in range(count)
            ]
            await store.save(Run(id=id, brief="", pipeline=""), turn, *rounds)
            left[id] = count
            if rng.random() < 0.6:
                del left[gone := rng.choice([id, rng.choice(list(left))])]
                await deletion.delete_runs(store, [gone])
                await deletion.shrink(store)
        for id in map(str, range(1, 13)):
            assert len(await search(store, f"word{id}x", 1000)) == left.get(id, 0)
        indexed = await store.rows(
            "SELECT count(*) FROM rounds, narration_indexed WHERE rounds.rowid <= last"
        )
        assert await store.rows("SELECT count(*) FROM narration_index('wor')") == indexed


async def test_every_table_that_names_a_run_or_a_turn_is_deleted_from_or_kept_on_purpose(tmp_path):
    await (await Store.open(tmp_path)).close()
    with closing(sqlite3.connect(tmp_path / FILE_NAME)) as connection:
        naming = connection.execute(
            "SELECT t.name FROM sqlite_schema t, pragma_table_info(t.name) c"
            " WHERE t.type = 'table' AND c.name IN ('run_id', 'turn_id')"
        )
        kept = {name for (name,) in naming} - {*deletion.BY_RUN, *deletion.BY_TURN}
    assert kept == {"charges", "mails", "comments", "memos"}
