import os
import shutil
import subprocess

import pytest

from engine.workspace import histories
from engine.workspace.workspace import Workspace
from tests.support.folders import git, picture, repository, write


def commit(root, message, files):
    write(root, files)
    git(root, "add", "-A")
    git(root, "commit", "-qm", message)


async def clone_of(workspace, name="1/ben", **options):
    base = await workspace.snapshot()
    clone = await workspace.clone(name, base, history=await workspace.history(), **options)
    git(clone.path, "fsck", "--strict")
    return clone


def subjects(folder, *revisions):
    return git(folder, "log", "--format=%s", *revisions).splitlines()


def everything(clone):
    return git(clone.path, "cat-file", "--batch-all-objects", "--batch")


def packs(clone):
    return {pack.stat().st_ino for pack in clone.objects.glob("pack/*.pack")}


async def test_a_clone_has_the_commits_and_tags_and_nothing_else_of_the_operators(workspace, root, tmp_path):
    repository(tmp_path / "library", {"lib.c": "1"})
    repository(root, {"a": "1\n", "gone": "1\n"})
    git(root, "tag", "-am", "First", "v1")
    git(root, "switch", "-qc", "private")
    commit(root, "decoy", {"a": "decoy"})
    git(root, "switch", "-qc", "feature", "main")
    git(root, "submodule", "add", str(tmp_path / "library"), "sub")
    commit(root, "Second", {"b": "2\n", ".gitattributes": "*.bat eol=crlf\n", "make.bat": "1\r\n"})
    write(root, {"a": "decoy in a stash"})
    git(root, "stash")
    git(root, "remote", "add", "origin", "https://ada:decoy@example.invalid/x")
    write(root, {"notes": "mine\n"})
    checker = await clone_of(workspace, "1/.verify", fresh=True)
    assert git(checker.path, "describe", "--dirty") == git(root, "describe", "--dirty")
    assert git(checker.path, "status", "-sb") == git(root, "status", "-sb")

    write(root, {"b": "mine\n"})
    before, clone, history = picture(root), await clone_of(workspace), await workspace.history()
    assert subjects(clone.path) == ["Uncommitted changes", "Second", "Start"]
    assert git(clone.path, "branch").split() == ["*", "feature", "main", "run-base"]
    assert git(clone.path, "status", "-s") == "" and "Ada" in git(clone.path, "blame", "a")
    assert "decoy" not in everything(clone) + str(picture(clone.path)) and picture(root) == before

    write(clone.path, {"a": "crew\n", "gone": None, "new": "x\n"})
    head = await clone.commit("Build")
    commit(root, "Later", {"a": "later"})
    clone = await workspace.clone("1/eve", head, history=history)
    assert git(clone.path, "diff", "--name-only").split() == ["a", "gone"]
    for command in (["stash"], ["stash", "pop"], ["fsck"]):
        git(clone.path, *command)
    assert git(clone.path, "diff", "--name-only", "run-base").split() == ["a", "gone", "new"]
    for fresh in (True, False):
        checker = await workspace.clone("1/.verify", head, history=history, fresh=fresh)
        assert git(checker.path, "rev-parse", "HEAD") == git(root, "rev-parse", "HEAD~")

    git(clone.path, "reset", "--hard")
    assert (clone.path / "b").read_text() == "mine\n"
    for away, back in [("bisect start HEAD v1", "bisect reset"), ("checkout v1", "checkout -b mine feature")]:
        assert not workspace.has_strayed(clone)
        git(clone.path, *away.split())
        assert workspace.has_strayed(clone)
        git(clone.path, *back.split())
    git(clone.path, "switch", "main")
    assert workspace.has_strayed(clone)


async def test_packs_are_shared_until_history_is_rewritten_and_one_that_is_gone_is_none(workspace, root):
    repository(root, {"a": "1"})
    first = await clone_of(workspace)
    commit(root, "Second", {"a": "decoy"})
    second = await clone_of(workspace, "2/ben")
    assert packs(first) < packs(second) and subjects(second.path) == ["Second", "Start"]
    git(root, "tag", "-am", "decoy", "v1", "HEAD~")
    base, unpacked = await workspace.snapshot(), await workspace.history()
    git(root, "tag", "-d", "v1")
    write(root, {"a": "2"})
    git(root, "commit", "-qam", "Amended", "--amend")
    third = await clone_of(workspace, "3/ben")
    assert subjects(third.path) == ["Amended", "Start"] and "decoy" not in everything(third)
    commit(root, "Fourth", {"a": "4"})
    await clone_of(workspace, "3/ben")
    assert len(list(workspace.state.glob("work.git/histories/*/packed"))) == 3
    assert subjects(first.path) == ["Start"]
    git(root, "reflog", "expire", "--expire=now", "--all")
    git(root, "prune")
    assert len(subjects((await workspace.clone("4/ben", base, history=unpacked)).path)) == 1


async def test_a_subfolder_gets_only_its_own_history(root, tmp_path):
    repository(root, {"other/x": "decoy"})
    git(root, "tag", "before")
    commit(root, "Add the app", {"my app/a": "1\n", "top": "decoy 1"})
    commit(root, "decoy", {"other/x": "decoy 2"})
    git(root, "tag", "-am", "First", "v1")
    git(root, "switch", "-qc", "side")
    commit(root, "Draft", {"my app/b": "0\n"})
    commit(root, "Side", {"my app/b": "1\n"})
    git(root, "switch", "-q", "main")
    commit(root, "decoy", {"other/x": "decoy 3"})
    git(root, "merge", "-qm", "decoy", "side")
    clone = await clone_of(Workspace(root / "my app", tmp_path / "state"))
    assert subjects(clone.path) == ["Side", "Draft", "Add the app"] and "decoy" not in everything(clone)
    assert git(clone.path, "describe").startswith("v1-2-g") and git(clone.path, "tag") == "v1\n"
    assert git(clone.path, "status", "-s") == ""
    write(root, {"new/a": "1"})
    assert len(subjects((await clone_of(Workspace(root / "new", tmp_path / "new state"))).path)) == 1


@pytest.mark.parametrize(
    ("how", "expected"),
    [
        ("clone --depth=2 {url} {to}", ["Third", "Second"]),
        ("clone --filter=blob:none {url} {to}", ["Third", "Second", "Start"]),
        ("worktree add --detach {to} HEAD~", ["Second", "Start"]),
        ("init {to}", ["Snapshot of the workspace"]),
        ("init --object-format=sha256 {to}", ["Snapshot of the workspace"]),
    ],
)
async def test_every_kind_of_checkout_gives_what_it_has_and_fetches_nothing(root, tmp_path, how, expected):
    repository(root, {"a": "1"})
    commit(root, "Second", {"a": "2"})
    commit(root, "Third", {"a": "3"})
    git(root, "config", "uploadpack.allowFilter", "true")
    git(root, *(word.format(url=root.as_uri(), to=tmp_path / "copy") for word in how.split()))
    if "sha256" in how:
        commit(tmp_path / "copy", "Unreadable", {"a": "1"})
    workspace, before = Workspace(tmp_path / "copy", tmp_path / "state"), picture(tmp_path / "copy")
    clone = await workspace.clone("1/ben", await workspace.snapshot(), history=await workspace.history())
    assert subjects(clone.path) == expected and not workspace.has_strayed(clone)
    assert git(clone.path, "status", "-s") == "" and picture(workspace.root) == before


async def test_a_history_past_the_limits_is_cut_at_its_old_end(workspace, root, monkeypatch):
    repository(root, {"a": os.urandom(50_000)})
    amend = [
        "git",
        "-c",
        "user.name=Ada",
        "-c",
        "user.email=a@example.com",
        "commit",
        "--amend",
        "-qm",
        "Old",
    ]
    subprocess.run(amend, cwd=root, env=os.environ | {"GIT_COMMITTER_DATE": "2001-01-01 0:00"}, check=True)
    git(root, "tag", "old")
    commit(root, "Second", {"a": "2"})
    git(root, "tag", "new")
    commit(root, "Third", {"a": "3"})
    monkeypatch.setattr(histories, "DEPTHS", (3, 2))
    monkeypatch.setattr(histories, "MAX_BYTES", 40_000)
    first = await clone_of(workspace)
    assert subjects(first.path) == ["Third", "Second"] and git(first.path, "tag") == "new\n"
    commit(root, "Fourth", {"a": "4"})
    second = await clone_of(workspace, "2/ben")
    assert subjects(second.path) == ["Fourth", "Third", "Second"] and packs(first) < packs(second)
    shutil.rmtree(root / ".git")
    assert len(subjects((await clone_of(workspace, "3/ben")).path)) == 1
