import asyncio
import errno
import random
import shutil
import signal
import sys
from pathlib import Path

import pytest

from engine.core.errors import Refused
from engine.workspace import journal
from engine.workspace.workspace import Workspace
from tests.support.folders import LINES, picture, repository, run_of, write

FILES = {"a": LINES, "gone/x": "1", "file": "1", "folder/x": "1", "link": "-> a", "bin": b"\0a"}
EDITS = {"a": LINES + "end\n", "gone/x": None, "file": None, "file/x": "2", "folder/x": None, "folder": "2"}
EDITS |= {"link": "-> bin", "bin": b"\0b", "new/deep/é\n": "2"}

KILLED_APPLY = """
import asyncio, os, pathlib, sys
from engine.workspace.workspace import Workspace
root, state, base, head, left = sys.argv[1:]
left = int(left)
def die(event, args):
    global left
    if event in ("os.rename", "os.remove", "os.mkdir", "os.rmdir") and str(args[0]).startswith(root):
        if not (left := left - 1):
            os.kill(os.getpid(), 9)
sys.addaudithook(die)
asyncio.run(Workspace(pathlib.Path(root), pathlib.Path(state)).apply(base, head))
"""


async def killed_apply(workspace, base, head, step):
    arguments = map(str, (workspace.root, workspace.state, base, head, step))
    project = Path(__file__).parents[2]
    process = await asyncio.create_subprocess_exec(
        sys.executable, "-c", KILLED_APPLY, *arguments, cwd=project
    )
    assert await process.wait() == -signal.SIGKILL


async def test_apply_and_undo_are_exact_repeatable_and_leave_git_alone(workspace, root):
    repository(root, FILES)
    (root / "gone/x").chmod(0o600)
    (root / "gone").chmod(0o700)
    before, git_before = picture(root), picture(root / ".git")
    base, head = await run_of(workspace, EDITS)
    assert await workspace.apply(base, head) == await workspace.changes(base, head)
    assert await workspace.tree(await workspace.snapshot()) == await workspace.tree(head)
    assert picture(root / ".git") == git_before
    assert await workspace.apply(base, head) == []
    await workspace.apply(head, base)
    assert await workspace.apply(head, base) == []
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
    await workspace.apply(head, base)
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
    before, put, calls = picture(root), journal._put, []

    def failing(*args, **options):
        calls.append(args)
        if len(calls) == step:
            raise OSError(errno.ENOSPC, "No space left on device")
        put(*args, **options)

    monkeypatch.setattr(journal, "_put", failing)
    for step in range(1, 15):
        calls.clear()
        with pytest.raises(Refused, match="No space left"):
            await workspace.apply(base, head)
        assert picture(root) == before, step


async def test_an_edit_during_the_apply_is_kept(workspace, root, monkeypatch):
    write(root, {"a": "1", "b": "1"})
    base, head = await run_of(workspace, {"a": "2", "b": "2"})
    put = journal._put
    monkeypatch.setattr(journal, "_put", lambda *a, **k: (put(*a, **k), write(root, {"b": "mine"})))
    with pytest.raises(Refused, match="b was edited"):
        await workspace.apply(base, head)
    assert [(root / name).read_text() for name in "ab"] == ["1", "mine"]


async def test_a_killed_apply_is_rolled_back(workspace, root):
    write(root, FILES)
    base, head = await run_of(workspace, EDITS)
    before = picture(root)
    for step in (2, 6, 9, 12, 14):
        await killed_apply(workspace, base, head, step)
        assert picture(root) != before
        await workspace.recover()
        assert picture(root) == before
    await killed_apply(workspace, base, head, 11)
    assert await workspace.snapshot() == base


async def test_recovery_keeps_what_was_edited_after_the_crash(workspace, root):
    write(root, dict.fromkeys("abc", "1"))
    base, head = await run_of(workspace, dict.fromkeys("abc", "2"))
    await killed_apply(workspace, base, head, 3)
    write(root, {"a": "mine"})
    await workspace.recover()
    assert {path.name: path.read_text() for path in root.iterdir()} == {"a": "mine", "b": "1", "c": "1"}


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
    now = trees[-1][0]
    for commit, expected in [*trees, *reversed(trees)]:
        await workspace.apply(now, commit)
        assert picture(root) == expected
        now = commit
