"""The `.git` in a clone, for the git commands of models and tests. It borrows the clone's packs."""

import hashlib
import os
import shutil
from contextlib import suppress
from pathlib import Path

from engine.workspace import ignores
from engine.workspace.clone import Clone
from engine.workspace.disk import parents, remove, to_the_end
from engine.workspace.git import IDENTITY, Git, joined
from engine.workspace.packs import Supplied
from engine.workspace.paths import PathRefused, Place
from engine.workspace.repository import (
    RAW_BYTES,
    SUBMODULE,
    Entry,
    contents,
    differences,
    drop_entries,
    initialise,
    set_entries,
    sizes,
    with_objects,
)

BASE_BRANCH = "run-base"
_NO_BRANCH = "refs/heads/work"
_OTHER_BRANCHES = "other-branches"  # a file beside the work tree
_MOST_COMPARED, _LARGEST_COMPARED = 2_000, 50_000  # files, bytes


async def make(clone: Clone, supplied: Supplied, *, as_applied: bool) -> None:
    """HEAD is the run's start, or with `as_applied` the operator's own HEAD. The rest is uncommitted."""
    git_dir, history = clone.path / ".git", supplied.history
    await to_the_end(remove, git_dir)
    await initialise(clone.path)
    exact = as_applied and bool(history.tips)
    branch = history.branch or ("" if exact else _NO_BRANCH)
    head = history.tips["HEAD"] if exact else supplied.start
    refs = history.tips | {f"refs/heads/{BASE_BRANCH}": supplied.start, branch: head}
    refs = {name: id for name, id in refs.items() if name.startswith("refs/")}
    await to_the_end(_furnish, clone, f"ref: {branch}" if branch else head, refs, history.shallow)
    others = (name for name, id in refs.items() if name.startswith("refs/heads/") and id != supplied.start)
    clone.path.with_name(_OTHER_BRANCHES).write_bytes(os.fsencode("\n".join(others)))
    await (_as_operator_has_it if exact else _unstage_the_work)(clone, supplied)


def has_strayed(clone: Clone) -> bool:
    """Whether a model has left its files at another commit: detached, in a bisect or on an older branch."""
    with suppress(OSError, PathRefused):  # a `.git` that is gone or broken says nothing
        with Place(clone.path, (".git", "HEAD"), "HEAD").open() as file:
            words = file.read(1000).split()
        if len(words) == 1 or os.path.lexists(clone.path / ".git/BISECT_START"):
            return True
        return not set(words).isdisjoint(clone.path.with_name(_OTHER_BRANCHES).read_bytes().split())
    return False


def _furnish(clone: Clone, head: str, refs: dict[str, str], shallow: list[str]) -> None:
    git_dir = clone.path / ".git"
    (git_dir / "hooks").mkdir()
    (git_dir / "info").mkdir()
    shutil.copy2(clone.index, git_dir / "index")
    user = f"[user]\n\tname = {IDENTITY['NAME']}\n\temail = {IDENTITY['EMAIL']}\n[gc]\n\tauto = 0"
    texts = {
        "config": (git_dir / "config").read_text() + user,
        "objects/info/alternates": str(clone.objects),
        "HEAD": head,
        "packed-refs": "\n".join(f"{id} {name}" for name, id in sorted(refs.items())),
        "shallow": "\n".join(shallow),
        "info/attributes": RAW_BYTES,
        "info/exclude": os.fsdecode(clone.inherited_rules.read_bytes())
        + "\n".join(ignores.patterns(clone.shared)),
    }
    for name, text in texts.items():
        if text:
            (git_dir / name).write_bytes(os.fsencode(f"{text}\n"))


async def _unstage_the_work(clone: Clone, supplied: Supplied) -> None:
    """So that `git diff` shows it. New files stay staged, as `git stash` fails on an intent to add."""
    if clone.base != supplied.snapshot:
        work = await clone.repository.differences(supplied.snapshot, clone.base)
        edited = {path: old for path, (old, _) in work.items() if old}
        added = {path: new for path, (old, new) in work.items() if new and not old}
        await set_entries(clone.repository.git.in_tree(clone.path, _index(clone)), edited | added)


async def _as_operator_has_it(clone: Clone, supplied: Supplied) -> None:
    """Changes are staged. Untracked files, submodules and converted files do not make a checkout dirty."""
    history = supplied.history
    if supplied.start == history.tips["HEAD"]:
        return
    git = with_objects(clone.repository.git, clone.objects).in_tree(clone.path, _index(clone))
    changed = await differences(git, history.tips["HEAD"], clone.base)
    untracked = {path.removesuffix("/") for path in history.untracked}
    await drop_entries(git, [path for path in changed if not untracked.isdisjoint([path, *parents(path)])])
    await set_entries(git, {path: old for path, (old, _) in changed.items() if old and old.mode == SUBMODULE})
    if converted := await _converted(git, changed):
        await set_entries(git, converted)
        await git.run("update-index", "-z", "--assume-unchanged", "--stdin", stdin=joined(converted))


async def _converted(git: Git, changed: dict[str, tuple[Entry | None, Entry | None]]) -> dict[str, Entry]:
    """The committed entries of files that differ only as a checkout makes them: by line ends, or by LFS."""
    alike = [(path, old, new) for path, (old, new) in changed.items() if old and new and old.mode == new.mode]
    alike = alike[:_MOST_COMPARED]
    size = await sizes(git, {entry.id for _, *pair in alike for entry in pair})
    text = await contents(git, [id for id in size if size[id] <= _LARGEST_COMPARED])

    def is_converted(committed: bytes, id: str) -> bool:
        if committed.startswith(b"version https://git-lfs"):
            digest = hashlib.sha256(text[id]).hexdigest() if id in text else ""
            return committed.endswith(f"{digest}\nsize {size.get(id)}\n".encode())
        return id in text and text[id].replace(b"\r\n", b"\n") == committed

    return {path: old for path, old, new in alike if old.id in text and is_converted(text[old.id], new.id)}


def _index(clone: Clone) -> Path:
    return clone.path / ".git/index"
