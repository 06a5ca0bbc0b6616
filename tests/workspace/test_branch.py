import pytest

from engine.core.errors import Refused
from engine.workspace.workspace import Workspace
from tests.support.folders import LINES, git, picture, repository, run_of, script, write


def shown(root, path):
    return git(root, "cat-file", "blob", f"crew:{path}")


async def test_only_the_diff_is_committed_and_nothing_else_moves(workspace, root, home, tmp_path):
    repository(root, {"a": LINES, "gone": "1", "staged": "1"})
    write(root, {"staged": "2"})
    git(root, "add", "staged")
    write(root, {"a": "mine\n" + LINES, "untracked": "1"})
    for hook in ("reference-transaction", "post-index-change", "pre-commit", "fsmonitor"):
        script(home / "hooks" / hook, f"touch {tmp_path}/sprung")
    config = f"[core]\nhooksPath={home}/hooks\nfsmonitor={home}/hooks/fsmonitor\n[commit]\ngpgSign=true\n"
    write(home, {".gitconfig": config})
    before = picture(root)
    base, head = await run_of(workspace, {"a": f"mine\n{LINES}crew\n", "gone": None, "d/l": "-> ../a"})
    commit = await workspace.branch(base, head, "crew", "Add a line")
    assert not (tmp_path / "sprung").exists()
    assert before.items() <= picture(root).items()
    assert git(root, "diff", "--name-status", "main", "crew").split() == ["M", "a", "A", "d/l", "D", "gone"]
    assert shown(root, "a") == f"{LINES}crew\n"
    assert git(root, "log", "--format=%H %an %s", "main..crew") == f"{commit} crewlet-tui Add a line\n"


async def test_an_unborn_head_gets_a_first_commit_by_the_operator(workspace, root, home):
    write(home, {".gitconfig": "[user]\nname=Grace\nemail=grace@example.com\n"})
    git(root, "init", "-qb", "main")
    base, head = await run_of(workspace, {"a": "1"})
    with pytest.raises(Refused, match="main"):
        await workspace.branch(base, head, "main", "Start")
    await workspace.branch(base, head, "crew", "Start")
    assert git(root, "log", "--format=%an:%P", "crew") == "Grace:\n"
    assert shown(root, "a") == "1"


async def test_files_are_stored_as_the_operators_git_would_store_them(root, home, tmp_path):
    crlf = LINES.replace("\n", "\r\n")
    repository(root, {"web/lf": LINES, "web/crlf": crlf, "web/x.up": "A\n", "top": "1"})
    write(root, {".gitattributes": "*.up filter=upper\n"})
    git(root, "add", ".gitattributes")
    git(root, "commit", "-qm", "Filter")
    write(home, {".gitconfig": '[core]\nautocrlf=true\nsafecrlf=true\n[filter "upper"]\nclean=tr a-z A-Z\n'})
    write(root, {"web/lf": crlf, "web/x.up": "a\n"})
    workspace = Workspace(root / "web", tmp_path / "state")
    edits = {"lf": crlf + "end\r\n", "crlf": crlf + "end\r\n", "new": "1\r\n", "x.up": "b\n"}
    await workspace.branch(*await run_of(workspace, edits), "crew", "Change")
    assert [shown(root, f"web/{name}") for name in edits] == [LINES + "end\n", crlf + "end\r\n", "1\n", "B\n"]
    assert shown(root, "top") == "1"


async def test_a_linked_worktree_branches_from_its_own_head(root, tmp_path):
    repository(root, {"a": "1"})
    git(root, "worktree", "add", "-q", str(tmp_path / "topic"))
    git(tmp_path / "topic", "commit", "-qm", "Topic", "--allow-empty")
    workspace = Workspace(tmp_path / "topic", tmp_path / "state")
    await workspace.branch(*await run_of(workspace, {"a": "2"}), "crew", "Change")
    assert git(root, "log", "--format=%s", "crew").split() == ["Change", "Topic", "Start"]


@pytest.mark.parametrize(
    ("uncommitted", "edits", "reason"),
    [
        ({"a": "mine\n"}, {"a": "mine, improved\n"}, "uncommitted edits.* in a"),
        ({"new": "mine\n"}, {"new": "mine\nmore\n"}, "uncommitted edits.* in new"),
        ({"a": None}, {"a/x": "1"}, "uncommitted edits.* in a"),
        ({"d/x": None}, {"d": "1"}, "uncommitted edits.* in d"),
        ({}, {"sub/x": "2"}, "submodule sub"),
        ({"a": "mine\n"}, {"a": "1\n"}, "nothing to commit"),
    ],
)
async def test_a_diff_that_cannot_stand_on_head_is_refused(workspace, root, uncommitted, edits, reason):
    repository(root / "sub", {"x": "1"})
    repository(root, {"a": "1\n", "d/x": "1"})
    write(root, uncommitted)
    with pytest.raises(Refused, match=reason):
        await workspace.branch(*await run_of(workspace, edits), "crew", "Change")
    assert git(root, "branch", "--list", "crew") == ""


async def test_a_plain_folder_and_bad_names_are_refused(workspace, root):
    base, head = await run_of(workspace, {"a": "1"})
    with pytest.raises(Refused, match="not in a git repository"):
        await workspace.branch(base, head, "crew", "Change")
    repository(root, {})
    git(root, "branch", "taken")
    for name in ("", "a b", "a..b", "-f", "HEAD", "x.lock", "@{-1}"):
        with pytest.raises(Refused, match="not a valid"):
            await workspace.branch(base, head, name, "Change")
    for name in ("taken", "main", "taken/x"):
        with pytest.raises(Refused, match="exists"):
            await workspace.branch(base, head, name, "Change")
