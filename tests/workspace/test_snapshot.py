import asyncio
import os
import shutil
import tracemalloc

import pytest

from engine.core.errors import Refused
from engine.workspace import source
from engine.workspace.workspace import READ_LIMIT, Workspace
from tests.support.folders import git, picture, repository, run_of, script, write


async def listed(workspace):
    return await workspace.files(await workspace.snapshot())


async def test_a_dirty_repository_is_taken_as_it_is_and_left_as_it_was(workspace, root):
    repository(root, {"edited": "1", "staged": "1", "gone": "1", ".gitignore": "*.log\n", "kept.log": "1"})
    write(root, {"staged": "2"})
    git(root, "add", "staged")
    write(root, {"edited": "2", "staged": "3", "gone": None, "new/file": "1", "noise.log": "1"})
    before = picture(root)
    commit = await workspace.snapshot()
    assert await workspace.files(commit) == [".gitignore", "edited", "kept.log", "new/file", "staged"]
    assert [await workspace.read(commit, path) for path in ("edited", "staged")] == [b"2", b"3"]
    assert [await workspace.read(commit, path) for path in ("gone", "new", "../x", "")] == [None] * 4
    assert picture(root) == before


async def test_an_empty_folder_can_be_built_in(workspace, root):
    base, head = await run_of(workspace, {"src/app.py": "x"})
    assert await workspace.files(base) == []
    await workspace.apply(base, head)
    assert (root / "src/app.py").read_text() == "x"


@pytest.mark.parametrize("tracked", [False, True])
async def test_dependencies_caches_and_env_files_stay_out_unless_tracked(workspace, root, tracked):
    generated = ["web/node_modules/a/i.js", ".venv/x", "a/__pycache__/m.pyc", "py/pyvenv.cfg", "py/lib/x"]
    generated += ["target/CACHEDIR.TAG", "target/x", ".env", "api/.env.local", ".envrc"]
    kept = [".env.example", "build/tool.py", "venv/__init__.py"]
    (repository if tracked else write)(root, dict.fromkeys(generated + kept, "x"))
    assert await listed(workspace) == sorted(kept + generated * tracked)


@pytest.mark.parametrize("make", [repository, write])
async def test_what_a_snapshot_left_out_is_named(root, make):
    make(root, {".gitignore": "*.log\ndata/\n", "src/a": "x", "web/app.js": "x"})
    repository(root / "nested", {".gitignore": "out\n"})
    folders = ["data/", "nested/out/", "new/__pycache__/", "py/", "web/node_modules/"]
    files = [".env", "new/deep/a.log", "src/[a].log"]
    write(root, dict.fromkeys([*files, *(f"{folder}a/b" for folder in folders)], "x"))
    write(root, {"py/pyvenv.cfg": "", "py/a.log": "x", "new/deep/kept": "x"})
    workspace = Workspace(root, root / "var/state")
    assert await workspace.ignored() == sorted(folders + files)
    write(root, {".env": None} | (many := {f"src/{n}.log": "x" for n in range(101)}))
    assert "new/deep/kept" in await listed(workspace)
    assert await workspace.ignored() == sorted([*folders, *files[1:], *many])


async def test_an_ignored_folder_may_hold_tracked_files(workspace, root):
    repository(root, {".gitignore": "build/\n", "build/kept": "x"})
    write(root, {"build/deep/er/a.o": "x"})
    assert await workspace.ignored() == ["build/deep/"]


async def test_later_snapshots_follow_every_kind_of_change(workspace, root):
    repository(root, {"same": "aa", "file": "1", "folder/x": "1", "linked/x": "1", "other/x": "2"})
    write(root, {"soon.ignored": "1"})
    first = await workspace.snapshot()
    before = await workspace.files(first)
    assert await workspace.snapshot() == first
    write(root, {"same": "bb", "file": None, "file/x": "1", "folder/x": None, "folder": "1"})
    write(root, {"linked/x": None, "linked": "-> other", ".gitignore": "*.ignored"})
    os.mkfifo(root / "pipe")
    second = await workspace.snapshot()
    assert await workspace.files(second) == [".gitignore", "file/x", "folder", "linked", "other/x", "same"]
    assert await workspace.read(second, "same") == b"bb" and await workspace.files(first) == before
    fresh = Workspace(root, workspace.state.with_name("fresh"))
    assert await fresh.snapshot() == second
    derived, read = await workspace.regular_files(second), await fresh.regular_files(second)
    assert derived == read and "linked" not in read


async def test_names_bytes_links_and_modes_reach_a_clone_exactly(workspace, root, home):
    write(home, {".gitconfig": "[core]\nautocrlf = true\n"})
    names = ["a b", "new\nline", "日本語/файл", "-rf", ":(top)x", "*", 'q"\\', os.fsdecode(b"\xff"), "tab\t"]
    files = dict.fromkeys(names, "a\r\nb\n$Id$") | {"bin": bytes(range(256)), "link": "-> ../nowhere"}
    write(root, files | {".gitattributes": "* text eol=crlf ident working-tree-encoding=UTF-16\n"})
    script(root / "run.sh", "true")
    git(root, "init", "-q")
    commit = await workspace.snapshot()
    clone = await workspace.clone("1/ben", commit)
    assert picture(clone.path, with_git=False) == picture(root, with_git=False)
    assert {await workspace.read(commit, name) for name in names} == {b"a\r\nb\n$Id$"}
    assert await clone.commit("Nothing") == commit


async def test_many_files_arrive_whole(workspace, root):
    write(root, {f"d{number % 7}/{number}": "x" * (number % 50) for number in range(300)})
    clone = await workspace.clone("1/ben", await workspace.snapshot())
    assert picture(clone.path, with_git=False) == picture(root)


async def test_a_subfolder_obeys_the_ignore_rules_above_it_in_snapshots_and_clones(root, home, tmp_path):
    write(home, {".config/git/ignore": "*.swp\n"})
    rules = "*.log\n!keep.log\n/apps/web/dist/\n/src\n**/web/out\n/apps/other/lib\n"
    repository(root, {".gitignore": rules, "apps/.gitignore": "*/cache\n", "top": "x"})
    write(root, {".git/info/exclude": "apps/web/mine\n"})
    kept = ["deep/dist/x", "keep.log", "lib", "src/x"]
    files = dict.fromkeys([*kept, "a.swp", "a.log", "dist/x", "out/x", "cache/x", "mine"], "x")
    (root / "apps/web").mkdir()
    workspace = Workspace(root / "apps/web", tmp_path / "state")
    _, head = await run_of(workspace, files)
    write(workspace.root, files)
    assert await listed(workspace) == await workspace.files(head) == kept


async def test_a_folder_that_its_repository_ignores_is_a_plain_folder(root, tmp_path):
    repository(root, {".gitignore": "*\n"})
    write(root, {"scratch/a": "x", "scratch/.gitignore": "b", "scratch/b": "x"})
    workspace = Workspace(root / "scratch", tmp_path / "state")
    _, head = await run_of(workspace, {"c": "x"})
    assert await workspace.files(head) == [".gitignore", "a", "c"]


async def test_submodules_and_nested_repositories_are_plain_files(workspace, root, tmp_path):
    repository(tmp_path / "library", {"lib.c": "1", ".gitignore": "*.o\n", "blob.o": "1"})
    repository(root, {"main.c": "1"})
    for name in ("sub", "unfetched"):
        git(root, "submodule", "add", str(tmp_path / "library"), name)
    git(root, "submodule", "deinit", "-f", "unfetched")
    repository(root / "nested", {"n": "1"})
    repository(root / "nested/deeper", {"d": "1"})
    write(root, {"sub/new.c": "1", "sub/new.o": "1"})
    base, head = await run_of(workspace, {"sub/lib.c": "2"})
    inside = ["nested/deeper/d", "nested/n", "sub/.gitignore", "sub/blob.o", "sub/lib.c", "sub/new.c"]
    assert await workspace.files(base) == [".gitmodules", "main.c", *inside]
    await workspace.apply(base, head)
    assert (root / "sub/lib.c").read_text() == "2"


async def test_a_state_folder_inside_the_workspace_is_neither_copied_nor_written_by_a_diff(root):
    write(root, {"a": "x"})
    workspace = Workspace(root, root / "var/st[a]te")
    base, head = await run_of(workspace, {"var/st[a]te/notes": "x"})
    assert await listed(workspace) == ["a"]
    with pytest.raises(Refused, match="notes"):
        await workspace.apply(base, head)


async def test_snapshots_at_once_agree_and_a_stale_lock_stops_none(workspace, root):
    write(root, {"a": "x"})
    others = [Workspace(root, workspace.state) for _ in range(5)]
    assert len(set(await asyncio.gather(*(other.snapshot() for other in others)))) == 1
    (workspace.state / "work.git/snapshot.index.lock").touch()
    write(root, {"b": "x"})
    assert await listed(workspace) == ["a", "b"]


async def test_commits_outlive_garbage_collection(workspace, root):
    _, head = await run_of(workspace, {"a": "x"})
    git(workspace.state / "work.git", "gc", "--prune=now")
    assert await workspace.read(head, "a") == b"x"


async def test_git_gets_no_keys_and_no_stray_variables(workspace, root, tmp_path, monkeypatch):
    repository(root, {"a": "1"})
    repository(tmp_path / "other", {"b": "1"})
    before = picture(tmp_path / "other")
    script(tmp_path / "bin/git", f'env >> {tmp_path}/seen\nexec {shutil.which("git")} "$@"')
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")
    monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-not-for-git")
    for name, path in {"DIR": ".git", "WORK_TREE": "", "INDEX_FILE": "i", "OBJECT_DIRECTORY": "o"}.items():
        monkeypatch.setenv(f"GIT_{name}", str(tmp_path / "other" / path))
    base, head = await run_of(workspace, {"a": "2"})
    await workspace.branch(base, head, "crew", "Change")
    await workspace.apply(base, head)
    assert await workspace.files(head) == ["a"]
    seen = (tmp_path / "seen").read_text()
    assert "PATH=" in seen and "sk-not-for-git" not in seen
    assert picture(tmp_path / "other") == before


async def test_what_cannot_be_a_workspace_is_refused_by_name(root, home, tmp_path):
    write(root, {"file": "x"})
    cases = {root / "typo": "does not exist", root / "file": "not a folder", home: "home", tmp_path: "home"}
    for folder, reason in cases.items():
        for call in (Workspace.check, Workspace.snapshot):
            with pytest.raises(Refused, match=reason):
                await call(Workspace(folder, tmp_path / "state"))
    with pytest.raises(Refused, match="state folder"):
        await Workspace(root, root).check()


@pytest.mark.parametrize(("limit", "reason"), [("MAX_FILES", "more than 2 files"), ("MAX_BYTES", "is big")])
async def test_a_workspace_past_the_limit_is_refused_before_copying(
    workspace, root, monkeypatch, limit, reason
):
    write(root, {"a": "1", "b": "2", "big": "12345"})
    monkeypatch.setattr(source, limit, 2)
    with pytest.raises(Refused, match=reason):
        await workspace.snapshot()
    assert not [path for path in (workspace.state / "work.git/objects").rglob("*") if path.is_file()]


async def test_a_missing_or_old_git_is_named(workspace, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    with pytest.raises(Refused, match=r"not found.*2\.38"):
        await workspace.check()
    script(tmp_path / "bin/git", "echo git version 2.34.1")
    with pytest.raises(Refused, match=r"2\.34\.1.*2\.38"):
        await workspace.snapshot()


@pytest.mark.parametrize("index", ["--sparse-index", "--no-sparse-index"])
async def test_a_sparse_checkout_is_seen_whole_and_left_as_it_was(workspace, root, index):
    repository(root, {"app/a": "1", "app/gone": "1", "lib/b": "2", "lib/link": "-> b"})
    git(root, "sparse-checkout", "set", index, "app")
    write(root, {"app/gone": None})
    before, base = picture(root), await workspace.snapshot()
    assert await workspace.snapshot() == base
    assert await workspace.files(base) == ["app/a", "lib/b", "lib/link"]
    assert ((await workspace.clone("1/ben", base)).path / "lib/link").read_text() == "2"
    with pytest.raises(Refused, match="lib/b"):
        await workspace.apply(*await run_of(workspace, {"lib/b": "3"}))
    assert picture(root) == before


@pytest.mark.parametrize("cause", ["not fetched", "too large"])
async def test_the_rest_of_a_sparse_checkout_is_never_fetched_or_past_the_limit(
    root, tmp_path, monkeypatch, cause
):
    repository(root, {"top": "1", "lib/b": "12345"})
    git(root, "config", "uploadpack.allowFilter", "true")
    options = ["--filter=blob:none"] if cause == "not fetched" else []
    git(tmp_path, "clone", "--sparse", *options, root.as_uri(), "sparse")
    if cause == "too large":
        monkeypatch.setattr(source, "MAX_BYTES", 4)
    workspace, notices = Workspace(tmp_path / "sparse", tmp_path / "state"), []
    before = picture(workspace.root)
    assert await workspace.files(await workspace.snapshot(notices.append)) == ["top"]
    assert "only what is checked out" in notices[0].text and picture(workspace.root) == before


async def test_a_huge_file_is_read_only_in_part(workspace, root):
    write(root, {"AGENTS.md": "Be kind."})
    os.truncate(root / "AGENTS.md", 40_000_000)
    base = await workspace.snapshot()
    tracemalloc.start()
    try:
        assert len(await workspace.read(base, "AGENTS.md")) == READ_LIMIT
        assert tracemalloc.get_traced_memory()[1] < 10_000_000
    finally:
        tracemalloc.stop()
    assert await workspace.read(base, "AGENTS.md", limit=2) == b"Be"
