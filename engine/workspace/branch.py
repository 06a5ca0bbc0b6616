"""Committing a diff to a new branch of the operator's repository: the only write to their `.git`."""

import asyncio
from pathlib import Path

from engine.core.errors import Refused
from engine.workspace.disk import parents, temporary, to_the_end
from engine.workspace.git import Git, joined, signed
from engine.workspace.repository import (
    SUBMODULE,
    Entry,
    Repository,
    drop_entries,
    entries,
    message_bytes,
    set_entries,
)
from engine.workspace.source import enclosing
from engine.workspace.threeway import carry, named

_PLAIN_INDEX = ("core.splitIndex=false", "core.sparseCheckout=false", "index.sparse=false")


async def branch(repository: Repository, root: Path, base: str, head: str, name: str, message: str) -> str:
    found = await enclosing(root)
    if found is None:
        raise Refused(f"{root} is not in a git repository that you own, so it can have no branch.")
    git = Git.as_operator(found.top).using(*_PLAIN_INDEX, "core.safecrlf=false")
    git = git.using(GIT_DIR=await git.line("rev-parse", "--absolute-git-dir"))
    await _check_name(git, name)
    tip = await git.line("rev-parse", "--quiet", "--verify", "HEAD^{commit}", ok=(0, 1))
    start = await git.line("rev-parse", f"{tip}^{{tree}}") if tip else await git.line("mktree")
    differences = await repository.differences(base, head)
    async with temporary(repository.path) as folder:
        trees = []
        for side in (0, 1):
            files = {found.prefix + path: pair[side] for path, pair in differences.items()}
            trees.append(await _as_committed(repository, git, start, files, folder / str(side)))
        git = git.in_tree(folder, folder / "index")
        tree = await _carried(repository, git, start, trees, [found.prefix + path for path in differences])
    if tree == start:
        raise Refused("There is nothing to commit: HEAD already has these changes.")
    commit = await _commit(Git.as_operator(found.top), tree, tip, message)
    await Git.as_operator(found.top).run("update-ref", f"refs/heads/{name}", commit, "")
    return commit


async def _check_name(git: Git, name: str) -> None:
    ref = f"refs/heads/{name}"
    reserved = name.startswith("-") or name in ("HEAD", "@") or "\0" in name
    if reserved or (await git.attempt("check-ref-format", ref))[0]:
        raise Refused(f"{name!r} is not a valid branch name.")
    current = await git.line("symbolic-ref", "--quiet", "HEAD", ok=(0, 1))
    if ref == current or not (await git.attempt("show-ref", "--verify", "--quiet", ref))[0]:
        raise Refused(f"The branch {name} already exists.")


async def _as_committed(
    repository: Repository, git: Git, start: str, files: dict[str, Entry | None], folder: Path
) -> str:
    """`start` with these files as the operator's `git add` would store them: line ends, LFS and all."""
    present = {path: entry for path, entry in files.items() if entry}
    tree = folder / "tree"
    tree.mkdir(parents=True)
    private = repository.git.in_tree(tree, folder / "private.index")
    await set_entries(private, present)
    await private.run("checkout-index", "--all")
    git = git.in_tree(tree, folder / "index")
    await git.run("read-tree", start)
    await git.run("update-index", "-z", "--add", "--replace", "--stdin", stdin=joined(present))
    await drop_entries(git, [path for path in files if path not in present])
    return await git.line("write-tree")


async def _carried(repository: Repository, git: Git, start: str, trees: list[str], paths: list[str]) -> str:
    folders = {parent for path in paths for parent in parents(path)}
    old, new, now = await asyncio.gather(
        *(entries(git, tree, [*paths, *folders]) for tree in (*trees, start))
    )
    if submodules := [path for path, entry in now.items() if entry.mode == SUBMODULE]:
        raise Refused(
            f"The diff changes files in the submodule {named(submodules)}. Apply it without a branch."
        )
    files = {path: (old.get(path), new.get(path), now.get(path)) for path in paths}
    results = await carry(git, repository.path, files)
    conflicts = [path for path in paths if path not in results]
    await git.run("read-tree", start)
    await drop_entries(git, [path for path, result in results.items() if result is None])
    wanted = {path: result for path, result in results.items() if result}
    conflicts += await to_the_end(_clashes, await git.names("ls-files"), set(wanted))
    if conflicts:
        raise Refused(
            f"The diff depends on uncommitted edits, or conflicts with newer commits, in {named(conflicts)}. "
            "Commit your edits first, or apply it without a branch."
        )
    await set_entries(git, wanted)
    return await git.line("write-tree")


def _clashes(kept: list[str], wanted: set[str]) -> list[str]:
    """Paths that would have to be a file and a folder at once."""
    files = wanted.union(kept)
    return list(files & {parent for path in files for parent in parents(path)})


async def _commit(git: Git, tree: str, tip: str, message: str) -> str:
    anonymous, _, _ = await git.using("user.useConfigOnly=true").attempt("var", "GIT_COMMITTER_IDENT")
    if anonymous:
        git = git.using(**signed())
    links = ["-p", tip] if tip else []
    return await git.line("commit-tree", "--no-gpg-sign", *links, tree, stdin=message_bytes(message))
