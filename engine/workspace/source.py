"""Reading the operator's folder: which repository it is in, and which files belong to it."""

import asyncio
import os
from dataclasses import dataclass
from pathlib import Path

from engine.core.errors import Refused
from engine.core.tasks import side_by_side
from engine.workspace import ignores
from engine.workspace.disk import obstacle, outside
from engine.workspace.git import Git, GitTimeout, split
from engine.workspace.repository import Repository
from engine.workspace.staging import Survey, stage, survey, touched

MAX_FILES = 200_000
MAX_BYTES = 2_000_000_000
LISTING_SECONDS = 30
ADVICE = "Choose a project's folder with --workspace, or name what the crew does not need in a .gitignore."


@dataclass(frozen=True)
class Enclosing:
    """The operator's repository around a folder."""

    top: Path
    prefix: str  # from `top` to the folder: empty, or ending in a slash


async def enclosing(folder: Path) -> Enclosing | None:
    code, output, _ = await Git.as_operator(folder).attempt("rev-parse", "--show-toplevel")
    top = Path(os.fsdecode(output).removesuffix("\n"))
    if code or not folder.is_relative_to(top):
        return None
    return Enclosing(top, "".join(f"{part}/" for part in folder.relative_to(top).parts))


async def owner(folder: Path) -> Enclosing | None:
    """A repository that ignores the whole folder, as one of dotfiles may, has no say in it."""
    found = await enclosing(folder)
    if found and found.prefix:
        code, _, _ = await Git.as_operator(found.top).attempt("check-ignore", "-q", f"./{found.prefix[:-1]}")
        if code == 0:
            return None
    return found


async def inherited_rules(root: Path) -> list[str]:
    """The ignore rules that bear on the workspace from outside it, weakest first."""
    git = Git.as_operator(root)
    found, named = await asyncio.gather(owner(root), git.attempt("config", "--path", "core.excludesFile"))
    config = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    files = [root / os.fsdecode(named[1]).removesuffix("\n") if named[0] == 0 else config / "git/ignore"]
    if not found:
        return ignores.rules_below(files[0], ())
    folders = Path(found.prefix).parts
    files.append(root / await git.line("rev-parse", "--git-path", "info/exclude"))
    rules = [rule for file in files for rule in ignores.rules_below(file, folders)]
    for depth in range(len(folders)):
        rules += ignores.rules_below(found.top.joinpath(*folders[:depth], ".gitignore"), folders[depth:])
    return rules


async def snapshot(repository: Repository, root: Path, state: Path) -> str:
    """The caller holds the folder's lock, so a lock on the index can only be a dead process's."""
    index = repository.path / "snapshot.index"
    index.with_suffix(".index.lock").unlink(missing_ok=True)
    git = repository.git.in_tree(root, index).using("core.fsync=objects,index")
    try:
        wanted, known, changed = await side_by_side(
            [_listing(repository, root, state), git.names("ls-files"), touched(git)]
        )
    except GitTimeout:
        raise Refused(f"Listing the files in {root} took over {LISTING_SECONDS} seconds. {ADVICE}") from None
    await stage(git, await asyncio.to_thread(_to_stage, root, wanted, known, changed))
    return await repository.commit(await git.line("write-tree"), [], "Snapshot of the workspace")


def _to_stage(root: Path, listed: list[str], known: list[str], changed: list[str]) -> Survey:
    wanted = set(listed)
    found = survey(root, wanted.difference(known) | wanted.intersection(changed))
    found.gone += [path for path in known if path not in wanted]
    size = sum(found.files.values())
    if size > MAX_BYTES:
        largest = max(found.files, key=found.files.__getitem__)
        raise Refused(
            f"{root} has {size / 1e9:.1f} GB of files to copy, and the limit is {MAX_BYTES / 1e9:g} GB. "
            f"The largest is {largest}. {ADVICE}"
        )
    return found


async def _listing(repository: Repository, root: Path, state: Path) -> list[str]:
    """Each nested repository and submodule is listed by its own rules."""
    paths: list[str] = []
    waiting = [""]
    while waiting:
        prefix = waiting.pop()
        files, folders = await _one_repository(repository, root / prefix, state, nested=bool(prefix))
        paths += [prefix + path for path in files] if prefix else files
        waiting += [prefix + folder for folder in folders]
        if len(paths) > MAX_FILES:
            raise Refused(f"{root} holds more than {MAX_FILES:,} files, which is the limit. {ADVICE}")
    return paths


async def _one_repository(
    repository: Repository, folder: Path, state: Path, *, nested: bool
) -> tuple[list[str], set[str]]:
    git = Git.as_operator(folder)
    found = await owner(folder)
    if found is None or (nested and found.prefix):  # a plain folder, or a submodule that was never fetched
        git = git.using(GIT_DIR=repository.path).in_tree(folder, repository.path / "no.index")
    left_out = [state.relative_to(folder).as_posix()] if state.is_relative_to(folder) else []
    tracked, untracked = await asyncio.gather(
        git.run("ls-files", "-z", "--stage"),
        git.run("ls-files", "-z", *ignores.options(left_out), seconds=LISTING_SECONDS),
    )
    return await asyncio.to_thread(_sorted_out, folder, tracked, untracked, left_out)


def _sorted_out(
    folder: Path, staged: bytes, others: bytes, left_out: list[str]
) -> tuple[list[str], set[str]]:
    records = split(staged)
    untracked = ignores.without_env_files(ignores.without_tagged(split(others)))
    files = [record.partition("\t")[2] for record in records] + [p for p in untracked if p[-1] != "/"]
    submodules = {record.partition("\t")[2] + "/" for record in records if record.startswith("160000")}
    nested = {path for path in untracked if path[-1] == "/"}
    nested |= {path for path in submodules if (folder / path).is_dir() and not obstacle(folder, path)}
    return outside(files, left_out), nested
