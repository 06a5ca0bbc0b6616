import asyncio
import errno
import itertools
import random
import shutil
import signal
import sys
import tracemalloc
from pathlib import Path

import pytest

from engine.core.errors import Refused
from engine.workspace import journal, syscalls, threeway
from engine.workspace.workspace import Workspace
from tests.support.folders import LINES, git, picture, repository, run_of, write

FILES = {"a": LINES, "gone/x": "1", "file": "1", "folder/x": "1", "link": "-> a", "bin": b"\0a"}
EDITS = {"a": LINES + "end\n", "gone/x": None, "file": None, "file/x": "2", "folder/x": None, "folder": "2"}
EDITS |= {"link": "-> bin", "bin": b"\0b", "new/deep/é\n": "2"}

KILLED_APPLY = """
import asyncio, os, pathlib, sys
from engine.workspace import syscalls
from engine.workspace.workspace import Workspace
root, state, base, head, left = sys.argv[1:]
left = int(left)
def die_after(call):
    def mortal(*args, **options):
        global left
        result = call(*args, **options)
        if str(args[0]).startswith(root) and not (left := left - 1):
            os.kill(os.getpid(), 9)
        return result
    return mortal
syscalls._rename, os.mkdir, os.rmdir = map(die_after, (syscalls._rename, os.mkdir, os.rmdir))
asyncio.run(Workspace(pathlib.Path(root), pathlib.Path(state)).apply(base, head))
"""


async def killed_apply(workspace, base, head, step):
    arguments = map(str, (workspace.root, workspace.state, base, head, step))
    project = Path(__file__).parents[2]
    process = await asyncio.create_subprocess_exec(
        sys.executable, "-c", KILLED_APPLY, *arguments, cwd=project
    )
    assert await process.wait() == -signal.SIGKILL


async def recovered(workspace):
    async with workspace.at_rest():
        return [one.outcome for one in workspace.applies.receipts.news()]


def texts(root):
    return {path.name: path.read_text() for path in root.iterdir() if path.is_file()}


@pytest.fixture(params=["swapping", "plain renames"])
def disk(request, monkeypatch):
    if request.param != "swapping":
        monkeypatch.setattr(syscalls, "_rename", lambda *_: False)


async def test_apply_and_undo_are_exact_repeatable_and_leave_git_alone(workspace, root, disk):
    repository(root, FILES)
    (root / "gone/x").chmod(0o600)
    (root / "gone").chmod(0o700)
    before, git_before = picture(root), picture(root / ".git")
    base, head = await run_of(workspace, EDITS)
    assert await workspace.apply(base, head) == await workspace.changes(base, head)
    assert await workspace.tree(await workspace.snapshot()) == await workspace.tree(head)
    assert picture(root / ".git") == git_before
    assert await workspace.apply(base, head) == []
    await workspace.undo(head)
    with pytest.raises(Refused, match="nothing to undo"):
        await workspace.undo(head)
    assert picture(root) == before


async def test_newer_edits_line_ends_and_modes_survive(workspace, root):
    mixed = b"top\r\n" + LINES.encode() + b"caf\xe9\r\nno newline"
    write(root, {"a": mixed, "tool": "1"})
    base = await workspace.snapshot()
    clone = await workspace.clone("1/ben", base)
    write(clone.path, {"a": mixed.replace(b"line 15", b"crew")})
    (clone.path / "tool").chmod(0o755)
    head = await clone.commit("Build")
    write(root, {"a": mixed.replace(b"line 2\n", b"mine\n"), "tool": "mine"})
    (root / "a").chmod(0o750)
    (root / "tool").chmod(0o640)
    before = picture(root)
    await workspace.apply(base, head)
    both = mixed.replace(b"line 2\n", b"mine\n").replace(b"line 15", b"crew")
    assert picture(root) == {"a": (0o100750, both), "tool": (0o100750, b"mine")}
    assert await workspace.apply(base, head) == []
    await workspace.undo(head)
    assert picture(root) == before


@pytest.mark.parametrize(
    ("meanwhile", "named"),
    [
        ({"a": LINES + "mine\n"}, "a"),
        ({"a": None}, "a"),
        ({"gone/x": "mine"}, "gone/x"),
        ({"bin": b"\0mine"}, "bin"),
        ({"link": "-> mine"}, "link"),
        ({"new": "mine"}, "new"),
        ({"new/deep/é\n/x": "mine"}, "new/deep/é\n"),
        ({"folder/ignored.pyc": "mine"}, "folder"),
        ({".env": "KEY=mine"}, ".env"),
    ],
)
async def test_a_conflict_is_named_and_nothing_changes(workspace, root, meanwhile, named):
    write(root, FILES)
    base, head = await run_of(workspace, EDITS | {".env": "KEY="})
    write(root, meanwhile)
    before = picture(root)
    with pytest.raises(Refused) as refusal:
        await workspace.apply(base, head)
    assert str(refusal.value).endswith(f" in {named}.")
    assert picture(root) == before


@pytest.mark.parametrize("edit", [{"src/a": "2"}, {"src/a": None}, {"src/new": "2"}])
async def test_nothing_is_written_through_a_symlink(workspace, root, tmp_path, edit):
    write(root, {"src/a": "1"})
    base, head = await run_of(workspace, edit)
    (root / "src").rename(tmp_path / "outside")
    write(root, {"src": "-> ../outside"})
    before = picture(tmp_path / "outside")
    with pytest.raises(Refused, match="src"):
        await workspace.apply(base, head)
    assert picture(tmp_path / "outside") == before


async def test_a_full_disk_at_any_step_leaves_the_folder_as_it_was(workspace, root, monkeypatch):
    write(root, FILES)
    base, head = await run_of(workspace, EDITS)
    before, attempt, calls = picture(root), journal.Journal._attempt, []

    def failing(*args):
        calls.append(args)
        if len(calls) == step:
            raise OSError(errno.ENOSPC, "No space left on device")
        return attempt(*args)

    monkeypatch.setattr(journal.Journal, "_attempt", failing)
    for step in range(1, 15):
        calls.clear()
        with pytest.raises(Refused, match="No space left"):
            await workspace.apply(base, head)
        assert picture(root) == before, step


def in_place(path):
    path.write_text("mine")


def by_rename(path):
    path.with_name("swap").write_text("mine")
    path.with_name("swap").replace(path)


@pytest.mark.parametrize("save", [in_place, by_rename])
@pytest.mark.parametrize("change", [("1", "2"), ("1", None), (None, "2")], ids=["edit", "delete", "add"])
async def test_a_save_between_the_check_and_the_rename_is_kept(
    workspace, root, monkeypatch, disk, save, change
):
    write(root, {"a": "1"} | ({"b": change[0]} if change[0] else {}))
    base, head = await run_of(workspace, {"a": "2", "b": change[1]})
    rename, saves = syscalls._rename, [save]

    def late(*args):
        if root / "b" in args and saves:
            saves.pop()(root / "b")
        return rename(*args)

    monkeypatch.setattr(syscalls, "_rename", late)
    with pytest.raises(Refused, match="Nothing was changed: b is being edited"):
        await workspace.apply(base, head)
    assert (texts(root), await recovered(workspace)) == ({"a": "1", "b": "mine"}, [])


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux tells who has a file open.")
async def test_a_save_that_has_only_opened_its_file_is_kept(workspace, root):
    write(root, {"a": "1"})
    base, head = await run_of(workspace, {"a": "2"})
    with (root / "a").open("a") as file:
        with pytest.raises(Refused, match="a is being edited"):
            await workspace.apply(base, head)
        file.write(" mine")
    assert texts(root) == {"a": "1 mine"}


async def test_a_killed_apply_is_rolled_back_if_nobody_has_touched_its_files(workspace, root):
    write(root, FILES)
    base, head = await run_of(workspace, EDITS)
    before = picture(root)
    for step in (1, 3, 6, 9, 12):
        await killed_apply(workspace, base, head, step)
        assert picture(root) != before
        assert [one.outcome for one in workspace.applies.receipts.news()] == ["unfinished"]
        assert (await recovered(workspace), picture(root)) == (["rolled back"], before)
    await killed_apply(workspace, base, head, 11)
    assert await workspace.snapshot() == base


@pytest.mark.parametrize(
    ("later", "commit", "left", "outcome", "undone"),
    [
        ({"c": "2", "d": "2"}, False, "2222", "complete", "1122"),
        (dict.fromkeys("abcd", "2"), True, "2222", "complete", "2222"),
        ({}, True, "2211", "unfinished", "1111"),
        ({"d": "3"}, False, "2213", "unfinished", "1113"),
        ({"a": "1"}, False, "1211", "unfinished", "1111"),
    ],
)
async def test_a_killed_apply_is_never_rolled_back_over_later_work(
    workspace, root, later, commit, left, outcome, undone
):
    repository(root, dict.fromkeys("abcd", "1"))
    base, head = await run_of(workspace, dict.fromkeys("abcd", "2"))
    await killed_apply(workspace, base, head, 2)
    write(root, later)
    if commit:
        git(root, "commit", "-qam", "Mine")
    assert (await recovered(workspace), texts(root)) == ([outcome], dict(zip("abcd", left, strict=True)))
    assert await recovered(workspace) == ([outcome] if outcome == "unfinished" else [])
    await workspace.undo(head)
    assert (await recovered(workspace), texts(root)) == ([], dict(zip("abcd", undone, strict=True)))


async def test_undo_reverses_what_each_apply_wrote_and_nothing_of_the_operators(workspace, root):
    write(root, {"whole": "1", "part": LINES, "back": "1", "private": "1", "tool": "1"})
    (root / "empty").mkdir()
    (root / "private").chmod(0o600)
    (root / "tool").chmod(0o744)
    part = LINES.replace("line 2\n", "both\n")
    first = {"whole": "2", "part": part + "crew\n", "back": "2", "private": None, "empty/x": "1", "new": "1"}
    base, head = await run_of(workspace, first)
    clone = await workspace.clone("1/ben", head)
    write(clone.path, {"part": part + "revised\n", "back": "1", "private": "2"})
    (clone.path / "tool").chmod(0o644)
    revised = await clone.commit("Revise")
    write(root, {"whole": "2", "part": part, "back": "2", "new": "1"})
    before = picture(root)
    assert [change.size for change in await workspace.apply(base, head, "1")] == ["+1 -0", "+1 -0", "+0 -1"]
    write(root, {"part": (root / "part").read_text().replace("line 10", "between")})
    await workspace.apply(base, revised, "1")
    await workspace.undo("1")
    assert picture(root) == before | {
        "part": (before["part"][0], part.replace("line 10", "between").encode())
    }


@pytest.mark.parametrize(
    ("work", "named"),
    [
        ({"out/b": "new"}, "out/b"),
        ({"out/b": None}, "out/b"),
        ({"out/b": None, "out/b/below": "new"}, "out/b"),
        ({"out/b": None, "out": "new"}, "out, out/b"),
        ({"module/x": "new"}, "module/x"),
    ],
)
async def test_a_tracked_path_outside_the_checkout_is_refused(workspace, root, work, named):
    repository(root, {"in/a": "1", "out/b": "precious"})
    git(root, "update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},module")
    git(root, "commit", "-qm", "A submodule that is not fetched")
    git(root, "sparse-checkout", "set", "--sparse-index", "in")
    base, head = await run_of(workspace, {"in/a": "2"} | work)
    before = picture(root)
    with pytest.raises(Refused, match=rf"outside your checkout, at {named}\."):
        await workspace.apply(base, head)
    assert picture(root) == before
    await workspace.apply(*await run_of(workspace, {"out/fresh": "new"}))
    assert (root / "out/fresh").exists()


async def test_a_large_file_is_streamed_and_never_merged(workspace, root, monkeypatch):
    old = b"line\n" * 2_000_000
    write(root, {"big": old})
    base, head = await run_of(workspace, {"big": old + b"crew\n"})
    tracemalloc.start()
    await workspace.apply(base, head)
    await workspace.undo(head)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < len(old) / 4 and (root / "big").read_bytes() == old
    monkeypatch.setattr(threeway, "LARGEST_MERGE", 1000)
    write(root, {"big": b"mine\n" + old})
    with pytest.raises(Refused, match="in big"):
        await workspace.apply(base, head)


async def test_applies_at_once_take_turns(workspace, root):
    write(root, FILES)
    base, head = await run_of(workspace, EDITS)
    results = await asyncio.gather(*(Workspace(root, workspace.state).apply(base, head) for _ in range(3)))
    assert sorted(map(len, results)) == [0, 0, len(EDITS)]


def random_files(chance):
    files = {}
    for _ in range(chance.randrange(6)):
        path = "/".join(chance.choices("ab", k=chance.randint(1, 3)))
        if not any(f"{path}/".startswith(f"{other}/") or other.startswith(f"{path}/") for other in files):
            files[path] = chance.choice(["", "1\n", "2", b"\0", "-> a", "-> .."])
    return files


async def test_any_tree_can_be_turned_into_any_other_and_back(workspace, root):
    chance, trees = random.Random(4), []
    for _ in range(25):
        shutil.rmtree(root)
        root.mkdir()
        write(root, random_files(chance))
        trees.append((await workspace.snapshot(), picture(root)))
    now, runs = trees[-1][0], itertools.count()
    for commit, expected in [*trees, *reversed(trees)]:
        await workspace.apply(now, commit, str(next(runs)))
        assert picture(root) == expected
        now = commit
