"""What the operator is told, and not told, about a stop and about a result."""

import shutil

from tests.support.folders import git, repository, script
from tests.support.vendor import call, say
from tests.support.world import BROKEN, fix, submit

RUN = ("run", "Fix add.", "--pipeline", "bare")


def test_a_higher_budget_is_offered_only_where_it_would_help(shell, world):
    told = shell(*RUN, "--budget", "0.001", status=3).output
    assert "which could take $0.0" in told and "1 --budget 1" in told
    world.org("chat", budget={"day_usd": 0.001})
    told = shell("resume", "1", "--budget", "5", status=3).output
    assert "Raise budget.day_usd" in told and "--budget" not in told


def test_a_state_folder_in_the_workspace_stays_private_and_out_of_git(shell, world, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    repository(world.workspace, {})
    world.state = world.workspace / "crew"
    world.state.mkdir(0o755)
    shell("runs")
    assert (world.state / "crew.db").exists() and world.state.stat().st_mode & 0o777 == 0o700
    assert not git(world.workspace, "status", "--short")


def test_a_result_names_ignored_files_masks_secrets_and_applies_once(shell, world):
    secret = "correct-horse-42"
    (world.workspace / ".env").write_text(f"DB_PASSWORD={secret}\n")
    (world.workspace / ".gitignore").write_text("lib/\n")
    (world.workspace / "calc.py").write_text(f"# {secret}\n{BROKEN}")
    unchanged = call("write_file", path=".gitignore", content="lib/\n")
    ignored = call("write_file", path="./lib/util.py", content="x = 1\n")
    world.vendor.play(say("", fix(), unchanged, ignored), say("", submit()))

    assert "not in the diff: lib/util.py" in shell.json(*RUN, "--apply")["outcome"]
    assert "-# [secret hidden]" in shell.json("diff")["diff"]
    assert f"-# {secret}" in shell("diff").output  # a patch must be exact
    assert "Nothing was changed" in shell("apply").output


def test_git_dying_on_a_full_disk_is_a_named_failure_and_not_bad_usage(shell, world, tmp_path, monkeypatch):
    dying = f'case "$*" in *update-index*) kill -XFSZ $$;; esac; exec {shutil.which("git")} "$@"'
    monkeypatch.setenv("PATH", str(script(tmp_path / "bin/git", dying).parent), prepend=":")
    assert "File size limit exceeded" in shell(*RUN, status=1).stderr
