"""Making a clone's files, or putting them back as a commit has them."""

import os
import shutil
import stat
from contextlib import suppress
from pathlib import Path

from engine.core.tasks import side_by_side
from engine.workspace import ignores, packs
from engine.workspace.clone import Clone
from engine.workspace.disk import obstacle, parents, remove, to_the_end, write_whole
from engine.workspace.git import IDENTITY, GitError
from engine.workspace.repository import RAW_BYTES, initialise
from engine.workspace.source import inherited_rules


async def check_out(clone: Clone, *, keep: bool, fresh: bool) -> None:
    """The `ready` file is removed first and written last, so a half-made clone is never taken as whole."""
    home = clone.path.parent
    ready, untouched = home / "ready", home / "untouched"
    whole = ready.exists() and clone.path.is_dir() and not clone.path.is_symlink()
    if whole and keep and not fresh and ready.read_text() == clone.base:
        if not clone.objects.exists():  # the first release's clones borrowed from the private repository
            await packs.supply(clone, with_own_commits=True)
        await to_the_end(packs.point_at_packs, clone)
        return
    ready.unlink(missing_ok=True)
    if whole:
        try:
            if fresh:
                await _remove_traces(clone, since=untouched.stat().st_ctime_ns)
            await side_by_side([_fill(clone, clean=not fresh), packs.supply(clone)])
        except (GitError, OSError):  # whatever was done to it, a new one will do
            whole = False
    if not whole:
        await to_the_end(_empty, clone)
        await side_by_side([_fill(clone, clean=False), packs.supply(clone)])
    if fresh or not whole:
        untouched.touch()
    await _give_repository(clone)
    clone.unsettled.touch()
    await to_the_end(write_whole, ready, clone.base.encode())


async def _remove_traces(clone: Clone, since: int) -> None:
    """Leave only the commit's files whose change time, which no command can set, is before `since`."""
    files = await clone.repository.git.names("ls-tree", "-r", "--name-only", clone.base)
    await to_the_end(_remove_changed, clone, set(files), since)
    await to_the_end(remove, clone.scratch)
    clone.scratch.mkdir(mode=0o700)


def _remove_changed(clone: Clone, files: set[str], since: int) -> None:
    folders = {parent for path in files for parent in parents(path)}
    folder_mode = clone.path.parent.stat().st_mode
    clone.path.chmod(stat.S_IMODE(folder_mode))
    waiting = [""]
    while waiting:
        prefix = waiting.pop()
        for entry in list(os.scandir(clone.path / prefix)):
            path, about = prefix + entry.name, entry.stat(follow_symlinks=False)
            if path in folders and about.st_mode == folder_mode:
                waiting.append(f"{path}/")
            elif path not in files or stat.S_ISDIR(about.st_mode) or about.st_ctime_ns >= since:
                remove(Path(entry))


def _empty(clone: Clone) -> None:
    remove(clone.path.parent)
    clone.path.mkdir(parents=True)
    clone.scratch.mkdir(mode=0o700)
    # Should the clone lose its `.git`, git stops here instead of finding a repository of the operator's.
    clone.path.with_name(".git").write_text("gitdir: no-repository\n")


async def _fill(clone: Clone, *, clean: bool) -> None:
    """With `clean`, new files are removed too, unless they are ignored."""
    rules = await inherited_rules(clone.source)
    clone.inherited_rules.write_bytes(os.fsencode("\n".join([*rules, ""])))
    git = clone.repository.git.in_tree(clone.path, clone.index)
    if clean:
        await to_the_end(
            _remove_leftovers, clone.path, await git.names("diff-index", "--name-only", clone.base)
        )
    await git.run("read-tree", "--reset", "-u", clone.base)
    if clean:
        await _remove_new_files(clone)


def _remove_leftovers(root: Path, changed: list[str]) -> None:
    """Nested repositories, and bytecode: Python trusts it if a file keeps its size within the second."""
    caches = {os.path.join(os.path.dirname(path), "__pycache__") for path in changed}
    for leftover in caches | {f"{parent}/.git" for path in changed for parent in parents(path)}:
        if not obstacle(root, leftover):
            remove(root / leftover)


async def _remove_new_files(clone: Clone) -> None:
    while True:
        async with clone.view() as git:
            new = await clone.new_files(git)
        await to_the_end(_remove_all, clone.path, new)
        if not any(path.endswith(".gitignore") for path in new):  # else it may have hidden others
            return


def _remove_all(root: Path, paths: list[str]) -> None:
    _remove_leftovers(root, paths)
    for path in paths:
        remove(root / path)
    for folder in sorted({parent for path in paths for parent in parents(path)}, reverse=True):
        with suppress(OSError):
            (root / folder).rmdir()


async def _give_repository(clone: Clone) -> None:
    """A repository for the model's own git commands, which borrows the clone's packs."""
    await to_the_end(remove, clone.path / ".git")
    await initialise(clone.path)
    await to_the_end(_furnish, clone, clone.path / ".git")


def _furnish(clone: Clone, git_dir: Path) -> None:
    (git_dir / "hooks").mkdir()
    (git_dir / "info").mkdir()
    shutil.copy2(clone.index, git_dir / "index")
    user = f"[user]\n\tname = {IDENTITY['NAME']}\n\temail = {IDENTITY['EMAIL']}\n[gc]\n\tauto = 0"
    contents = {
        "config": (git_dir / "config").read_text() + user,
        "objects/info/alternates": str(clone.objects),
        "refs/heads/work": clone.base,
        "info/attributes": RAW_BYTES,
        "info/exclude": os.fsdecode(clone.inherited_rules.read_bytes())
        + "\n".join(ignores.patterns(clone.shared)),
    }
    for name, text in contents.items():
        (git_dir / name).write_bytes(os.fsencode(f"{text}\n"))
