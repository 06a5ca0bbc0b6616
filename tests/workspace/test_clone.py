import asyncio
import random
import shutil
import subprocess

import pytest

from engine.core.errors import Refused
from engine.workspace import checkout, outputs, pool, search
from engine.workspace.workspace import Workspace
from tests.support.folders import built, git, picture, repository, script, write


@pytest.fixture
async def clone(workspace, root):
    write(root, {"a.py": "one\nTwo\n", "src/b.js": "two\n", ".gitignore": "*.log\nvendor/\n"})
    return await workspace.clone("12/ben", await workspace.snapshot())


async def changed(workspace, clone):
    return {
        change.path: change.status for change in await workspace.changes(clone.base, await clone.commit("x"))
    }


async def test_destructive_git_commands_in_a_clone_hurt_nobody(workspace, root):
    repository(root, {"a": "committed"})
    write(root, {"a": "dirty", "untracked": "mine"})
    before = picture(root)
    base = await workspace.snapshot()
    ben, eve = await asyncio.gather(workspace.clone("1/ben", base), workspace.clone("1/eve", base))
    assert git(ben.path, "status", "--short") == ""
    write(ben.path, {"a": "ben", "new": "x"})
    assert "+ben" in git(ben.path, "diff")
    git(ben.path, "stash")
    assert git(eve.path, "stash", "list") == ""
    git(ben.path, "stash", "pop")
    git(ben.path, "checkout", "--", ".")
    git(ben.path, "clean", "-fd")
    assert await ben.commit("Nothing") == base
    assert picture(root) == before
    assert all(path.exists() for path in (*ben.protected, ben.objects, ben.scratch))


async def test_work_survives_the_models_own_commits_and_a_deleted_repository(workspace, clone):
    write(clone.path, {"a.py": "edited", "new": "x", "src/b.js": None})
    git(clone.path, "checkout", "-qb", "mine")
    git(clone.path, "add", "-A")
    git(clone.path, "commit", "-qm", "Mine")
    first = await clone.commit("Build")
    shutil.rmtree(clone.path / ".git")
    assert await clone.commit("Other words") == first
    assert await changed(workspace, clone) == {"a.py": "modified", "new": "added", "src/b.js": "deleted"}


async def test_a_clone_without_its_repository_never_finds_the_operators(root):
    repository(root, {"a": "committed"})
    write(root, {"a": "dirty"})
    workspace = Workspace(root, root / "state")
    clone = await workspace.clone("1/ben", await workspace.snapshot())
    shutil.rmtree(clone.path / ".git")
    with pytest.raises(AssertionError, match=r"fatal: .* repository"):
        git(clone.path, "reset", "--hard")
    assert (root / "a").read_text() == "dirty"


async def test_nothing_that_a_model_configures_runs_or_changes_bytes(workspace, clone, tmp_path, home):
    trap = script(tmp_path / "trap", f"touch {tmp_path}/sprung")
    config = f'[core]\nfsmonitor={trap}\nautocrlf=true\n[filter "x"]\nclean={trap}\nsmudge={trap}\n'
    config += f'[diff "x"]\ntextconv={trap}\ncommand={trap}\n'
    repository(clone.path / "nested", {"n": "a\r\n"})
    repository(clone.path / "nested/deeper", {"d": "x"})
    write(clone.path, {".gitattributes": "* text filter=x diff=x\n", "crlf": "a\r\n", "nested/x.log": "x"})
    for folder in (clone.path, clone.path / "nested"):
        write(folder, {".git/config": config})
        script(folder / ".git/hooks/post-index-change", str(trap))
    write(home, {".gitconfig": config})
    head = await clone.commit("Build")
    assert set(await changed(workspace, clone)) == {".gitattributes", "crlf", "nested/n", "nested/deeper/d"}
    assert await workspace.read(head, "crlf") == await workspace.read(head, "nested/n") == b"a\r\n"
    assert await clone.grep("^a") == ["crlf:1:a", "nested/n:1:a"]
    assert b"+a\r\n" in await workspace.diff(clone.base, head)
    await workspace.clone("12/ben", head)
    await workspace.clone("12/ben", clone.base)
    assert list(picture(clone.path / "nested")) == ["x.log"]
    assert not (tmp_path / "sprung").exists()


async def test_generated_and_shared_paths_stay_out_of_commits_and_survive_resets(workspace, root):
    write(root, {"data/fixed": "1", "models/big": "1", ".gitignore": "vendor/\n!node_modules\n"})
    base = await workspace.snapshot()
    clone = await workspace.clone("1/ben", base, share=["./data/", "models", "absent"])
    assert clone.shared == ("data", "models")
    kept = ["node_modules/x", "vendor/x", "py/pyvenv.cfg", "py/x", "data/new"]
    write(clone.path, dict.fromkeys([*kept, "__pycache__/a.pyc", "data/fixed"], "2"))
    assert await clone.commit("Nothing") == base
    await workspace.clone("1/ben", base, share=["data"])
    assert all((clone.path / path).exists() for path in kept)
    with pytest.raises(Refused, match="inside the workspace"):
        await workspace.clone("1/ben", base, share=["../x"])


async def test_keep_returns_the_clone_as_it_was_only_for_the_same_commit(workspace, clone):
    other = await built(workspace, clone.base, {"a.py": "other"}, "12/eve")
    write(clone.path, {"half": "done", "hidden/.gitignore": "x", "hidden/x": "1", "src/b.js": None})
    write(clone.path, {"__pycache__/a.cpython-311.pyc": "stale", ".git/index.lock": ""})
    before = picture(clone.path)
    assert await workspace.clone("12/ben", clone.base, keep=True) == clone
    with pytest.raises(Refused):
        await workspace.clone("12/ben", "0" * 40)
    assert picture(clone.path) == before
    await workspace.clone("12/ben", other, keep=True)
    assert picture(clone.path, with_git=False) == picture(clone.path.parents[1] / "eve/work", with_git=False)
    assert git(clone.path, "status", "--short") == " M a.py\n"


async def test_a_half_made_clone_is_made_again(workspace, clone, monkeypatch):
    async def die(clone, clean):
        (clone.path / "a.py").unlink()
        raise RuntimeError

    with monkeypatch.context() as patch, pytest.raises(RuntimeError):
        patch.setattr(checkout, "_fill", die)
        await workspace.clone("12/ben", clone.base)
    await workspace.clone("12/ben", clone.base, keep=True)
    assert (clone.path / "a.py").exists()


async def test_a_stale_lock_stops_neither_commit_nor_reset(workspace, clone):
    clone.index.with_suffix(".lock").touch()
    write(clone.path, {"new": "x"})
    assert await changed(workspace, clone) == {"new": "added"}
    await workspace.clone("12/ben", clone.base)
    assert await changed(workspace, clone) == {}


async def test_an_edit_of_the_same_size_in_the_same_second_is_seen_later_too(workspace, clone):
    write(clone.path, {"a.py": "uno\nDos\n"})
    await asyncio.sleep(1.05)  # git's clock has to move on
    assert await changed(workspace, clone) == {"a.py": "modified"}
    assert not clone.unsettled.exists()
    assert await changed(workspace, clone) == {"a.py": "modified"}


async def test_a_folder_swapped_for_a_symlink_is_never_followed(workspace, clone, tmp_path):
    write(tmp_path / "outside", {"b.js": "secret", "__pycache__/x": "1"})
    before = picture(tmp_path / "outside")
    write(clone.path, {"src/b.js": None, "src": f"-> {tmp_path}/outside", "a.py": "-> src/b.js"})
    assert await clone.grep("secret") == await clone.grep("secret", path="src/b.js") == []
    assert await changed(workspace, clone) == {"a.py": "modified", "src": "added", "src/b.js": "deleted"}
    await workspace.clone("12/ben", clone.base)
    assert (clone.path / "src/b.js").read_text() == "two\n"
    assert picture(tmp_path / "outside") == before


async def test_files_and_grep_see_the_tree_as_it_is_now(clone):
    write(clone.path, {"src/new é.ts": "two\r\n", "x.log": "two", "bin": b"two\0", ".gitignore": "*.log"})
    write(clone.path, {"long": "z" * 9000, "many": "m\n" * 50, "latin": b"caf\xe9 ok\n"})
    assert await clone.files() == [
        ".gitignore",
        "a.py",
        "bin",
        "latin",
        "long",
        "many",
        "src/b.js",
        "src/new é.ts",
    ]
    in_src = ["src/b.js:1:two", "src/new é.ts:1:two"]
    assert await clone.grep(r"\btwo") == in_src
    assert await clone.grep("two", path="src/", ignore_case=True) == in_src
    assert (
        await clone.grep("two", glob="*.{js,ts}") == await clone.grep("two", path="src", glob="*") == in_src
    )
    assert await clone.grep("two", glob="*.py", ignore_case=True) == ["a.py:2:Two"]
    assert await clone.grep("two", glob="src/**/*.js") == in_src[:1]
    assert await clone.grep("ok$") == ["latin:1:caf\ufffd ok"]
    assert await clone.grep("^m$", limit=2) == ["many:1:m", "many:2:m"]
    assert await clone.grep("z") == [f"long:1:{'z' * 500}…"]
    assert await clone.grep("--help") == []


async def test_a_bad_or_endless_search_is_a_value_error(clone, monkeypatch, tmp_path):
    for pattern, path in [("(", ""), ("a\0", ""), ("a", "../..")]:
        with pytest.raises(ValueError):
            await clone.grep(pattern, path=path)
    monkeypatch.setattr(search, "_GREP_BYTES", 1)
    assert (await clone.grep("one"))[0] == "a.py:1:one"
    hang_on_grep = f'case " $* " in *" grep "*) sleep 600;; esac; exec {shutil.which("git")} "$@"'
    slow = script(tmp_path / "bin" / "git", hang_on_grep)
    monkeypatch.setenv("PATH", str(slow.parent), prepend=":")
    monkeypatch.setattr(search, "GREP_SECONDS", 0.01)
    with pytest.raises(ValueError, match="took more than"):
        await clone.grep("one")


async def test_discard_removes_one_runs_clones_and_keeps_its_commits(workspace, clone):
    neighbour = await workspace.clone("120/ben", clone.base)
    write(clone.path, {"new": "x"})
    head = await clone.commit("Build")
    await asyncio.gather(workspace.discard("12/"), workspace.discard("12"), workspace.discard("7"))
    assert [path.name for path in (workspace.state / "clones").iterdir()] == ["120"]
    assert (neighbour.path / "a.py").exists()
    assert await workspace.read(head, "new") == b"x"


async def test_a_sweep_deletes_discarded_clones_but_nothing_that_they_link_to(workspace, clone):
    write(clone.path, {"link": f"-> {workspace.root}", "locked/file": "x"})
    (clone.path / "locked").chmod(0o500)
    await workspace.discard("12")
    await workspace.sweep()
    assert not list((workspace.state / "discarded").iterdir()) and (workspace.root / "a.py").exists()


async def test_clones_are_private_and_a_sweep_leaves_what_else_the_state_folder_holds(workspace, clone):
    await workspace.discard("12")
    assert {(workspace.state / name).stat().st_mode & 0o777 for name in ("clones", "discarded")} == {0o700}
    write(workspace.state, {"discarded/draft.txt": "mine"})
    await workspace.sweep()
    assert [path.name for path in (workspace.state / "discarded").iterdir()] == ["draft.txt"]


@pytest.mark.parametrize("seed", range(4))
async def test_a_fresh_or_reused_clone_holds_nothing_that_a_command_left(
    workspace, clone, tmp_path, monkeypatch, seed
):
    monkeypatch.setattr(pool, "LEAST_FILES", 1)
    head = await built(workspace, clone.base, {"src/c.js": "three\n"}, "12/eve")
    write(tmp_path, {"outside/b.js": "mine"})
    traces = [
        "mkdir -p vendor/x empty node_modules; echo 1 > vendor/x/A.class; echo 1 > src/a.log; mkfifo pipe",
        "cp -p a.py was; printf 'uno\\nDos\\n' > a.py; touch -r was a.py",
        "chmod 400 .gitignore",
        "chmod 700 src .",
        "git init -q src; git tag left; echo 1 > .git/left",
        f"rm -rf src; ln -s {tmp_path}/outside src",
        "rm a.py; mkdir a.py; touch a.py/x ../objects/left ../left",
        "mkdir -p ../scratch/home ../scratch/tmp; touch ../scratch/home/.profile ../scratch/tmp/x",
    ]
    for trace in random.Random(seed).sample(traces, len(traces)):
        subprocess.run(trace, shell=True, check=True, cwd=clone.path)
        if seed % 2:
            await workspace.clone("12/ben", head)  # an ordinary reset must not hide a trace
        if seed > 1:
            await workspace.discard("12/ben")
        await workspace.clone("12/ben", head, fresh=seed <= 1, keep=True)
        assert not list(clone.path.parent.rglob("left")) and not list(workspace.state.glob("pool/*"))
        new = await workspace.clone("12/new", head)
        assert picture(clone.path, with_git=False) == picture(new.path, with_git=False), trace
        assert picture(clone.path).keys() == picture(new.path).keys()
        assert clone.path.stat().st_mode == new.path.stat().st_mode and not picture(clone.scratch)
    assert list(picture(tmp_path / "outside")) == ["b.js"]


async def test_a_fresh_clone_does_not_write_untouched_files_again(workspace, clone):
    def changed_at():
        return (clone.path / "a.py").stat().st_ctime_ns

    async with asyncio.timeout(60):  # a file written in the same tick as the checkout ended is written again
        before = 0
        while before != (before := changed_at()):
            await workspace.clone("12/ben", clone.base, fresh=True)
    assert (clone.path / "a.py").read_text() == "one\nTwo\n"


async def test_a_few_large_checkouts_are_cleaned_and_kept_for_the_next_run(workspace, clone, monkeypatch):
    def kept():
        return list(workspace.state.glob("pool/*/work"))

    workspace.release(clone)
    assert clone.path.exists() and not kept()
    monkeypatch.setattr(pool, "LEAST_FILES", 3)
    monkeypatch.setattr(pool, "MOST", 2)
    head = await built(workspace, clone.base, {"decoy/a": "decoy"}, "12/eve")
    for used in (clone, await workspace.clone("12/eve", head), await workspace.clone("12/kim", head)):
        write(used.path, {"x.log": "left", "../scratch/x": "left"})
    await workspace.discard("12")
    await workspace.sweep()
    folders = {work.stat().st_ino for work in kept()}
    assert len(folders) == 2 and not any("left" in str(picture(work.parent)) for work in kept())
    write(workspace.root, {"a.py": "newer"})
    base = await workspace.snapshot()
    reused = await asyncio.gather(*(workspace.clone(f"13/{seat}", base) for seat in ("ben", "eve", "kim")))
    assert folders < {one.path.stat().st_ino for one in reused}
    for one in reused:
        assert picture(one.path, with_git=False) == picture(workspace.root)
        assert "decoy" not in git(one.path, "cat-file", "--batch-all-objects", "--batch")
    workspace.release(reused[0])
    assert kept()
    await workspace.pool.empty()
    assert not kept()


async def test_ignored_files_are_named_and_outlive_the_clone(workspace, root, tmp_path, monkeypatch):
    write(root, {".gitignore": "data/\nbuild/\nenv/\n*.o\n", "data/.keep": ""})
    write(tmp_path, {"private": "mine"})
    base = await workspace.snapshot()
    clone = await workspace.clone("7/ben", base)
    write(clone.path, dict.fromkeys(["new.py", "build/a", "a.o", "node_modules/a", "env/pyvenv.cfg"], "x"))
    write(clone.path, {"data/link": f"-> {tmp_path}/private", "data/__pycache__/a.pyc": "x"})
    assert await workspace.keep_ignored(clone) == "" and workspace.ignored_notes("7") == []
    write(clone.path, {"data/results.csv": "1,2"})
    kept = workspace.state / "ignored/7/ben"
    assert (await workspace.keep_ignored(clone)).endswith(f"{kept} and not in the diff: data/results.csv")
    await workspace.discard("7")
    clone = await workspace.clone("7/ben", base)
    monkeypatch.setattr(outputs, "MAX_BYTES", 10)
    write(clone.path, {"data/big": "x" * 7, "data/small": "x"})
    note = await workspace.keep_ignored(clone)
    assert [line.rpartition(": ")[2] for line in note.splitlines()] == [
        "data/results.csv, data/small",
        "data/big",
    ]
    assert workspace.ignored_notes("7") == [note]
    assert sorted(picture(kept)) == ["data", "data/results.csv", "data/small"]
    assert (kept / "data/results.csv").read_text() == "1,2"
    write(clone.path, {"build/report.pdf": "x", "build/page.js": "x"})
    await workspace.keep_ignored(clone)
    assert list(picture(kept / "build")) == ["report.pdf"]
