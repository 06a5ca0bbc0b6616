"""What a whole run keeps from the vendor, and what it tells the operator of files that are in no diff."""

from engine.core.secrets import MASK
from store.records import ToolCall
from tests.support.folders import write
from tests.support.vendor import call, say
from tests.support.world import fix, submit


async def test_a_run_names_what_it_left_out_and_shows_commands_only_named_variables(world, monkeypatch):
    write(world.workspace, {"prod.env": "A=decoy-1", ".gitignore": "data/\n"})
    for name, value in {"GH_PAT": "decoy-pat-2", "OTHER": "decoy-3", "STAGE": "eu"}.items():
        monkeypatch.setenv(name, value)
    world.org(workspace={"env": ["GH_PAT", "STAGE"]})
    command = "cat prod.env; echo $GH_PAT $OTHER $STAGE; mkdir data; echo 1,2 > data/results.csv"
    world.vendor.play(say("", fix(), call("run_shell", command=command)), say("", submit()))

    done = world.cli("run", "Fix add.", "--pipeline", "bare")

    assert "look secret: prod.env" in done.stderr + done.stdout
    assert "not in the diff: data/results.csv" in done.stdout
    assert (world.state / "ignored/1/ben/data/results.csv").read_text() == "1,2\n"
    (shell,) = [one for one in await world.find(ToolCall) if one.name == "run_shell"]
    assert f"{MASK} eu" in shell.result and "decoy" not in shell.result


async def test_the_outcome_names_ignored_files_though_a_later_stage_has_the_last_word(world):
    write(world.workspace, {".gitignore": "*.csv\n"})
    stages = [
        {"kind": "build", "review": False},
        {"kind": "build", "name": "more", "roles": ["eve"], "review": False},
    ]
    roles = [{"name": "Ben", "handle": "ben"}, {"name": "Eve", "handle": "eve"}]
    stages[0]["roles"] = ["ben"]
    world.org(roles=roles, pipelines={"bare": {"stages": stages}})
    world.vendor.play(
        *(say("", fix(), call("run_shell", command="echo 1 > a.csv")), say("", submit())),
        *(say("", call("write_file", path="more.py", content="")), say("", submit())),
    )
    assert "not in the diff: a.csv" in (await world.run()).outcome


def test_a_value_in_workspace_env_is_refused_and_not_repeated(world):
    world.org(workspace={"env": ["GH_PAT=decoy-pat-2"]})
    done = world.cli("run", "Fix add.")
    assert done.returncode == 2 and "only a variable's name" in done.stderr and "decoy" not in done.stderr
