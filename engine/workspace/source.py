"""Reading the operator's folder: which repository it is in, and which files belong to it."""

import asyncio
import os
import re
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

from engine.core.errors import Refused
from engine.core.tasks import side_by_side
from engine.workspace import ignores, refs, sparse
from engine.workspace.disk import obstacle, outside, parents, write_whole
from engine.workspace.git import Git, GitError, GitTimeout, joined, split
from engine.workspace.histories import Recorded
from engine.workspace.repository import Entry, Repository, set_entries
from engine.workspace.secrets import is_secret
from engine.workspace.staging import Survey, stage, survey, touched
from engine.workspace.threeway import named

MAX_FILES = 200_000
MAX_BYTES = 2_000_000_000
LISTING_SECONDS = 30
# Once it is split, git writes only the part of the index that has changed.
_SPLIT_INDEX = ("core.splitIndex=true", "splitIndex.sharedIndexExpire=1.hour.ago")
_MOST_PATHSPECS = 100  # git tries each on every path
ADVICE = "Choose a project's folder with --workspace, or name what the crew does not need in a .gitignore."
_LEFT_OUT = (
    "The crew does not get these untracked files, which look secret: {}. "
    "To give it one, track it with git or list it in workspace.share. Ignored files are not reported."
)
_ONLY_CHECKED_OUT = (
    "{} is a sparse checkout whose other files are too large or not fetched, "
    "so the crew sees only what is checked out."
)
_UNREADABLE_RULES = re.compile(r"(\.gitignore|info/exclude)(': Permission denied| as an exclude file)")


@dataclass
class _Listing:
    tracked: frozenset[str] = frozenset()
    untracked: set[str] = field(default_factory=set)
    ignored: list[str] = field(default_factory=list)
    nested: list[str] = field(default_factory=list)  # the prefixes of repositories that are no submodules
    owner: "Enclosing | None" = None
    # For each repository with a sparse checkout, by its prefix: the tracked files that are not on disk.
    absent: dict[str, dict[str, Entry]] = field(default_factory=dict)


@dataclass(frozen=True)
class _Tracked:
    paths: frozenset[str]  # from the workspace. The others are from their own repository
    submodules: list[str]
    skipped: list[str]  # git's records of the files that it does not expect on disk


@dataclass(frozen=True)
class Snapshot:
    commit: str
    history: Recorded | None
    left_out: list[str]
    notices: list[str]  # what the operator should know that it lacks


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
    if found is None:
        await _check_plain(folder)
    if found and found.prefix:
        code, _, _ = await Git.as_operator(found.top).attempt("check-ignore", "-q", f"./{found.prefix[:-1]}")
        if code == 0:
            return None
    return found


async def _check_plain(folder: Path) -> None:
    """A repository that git will not open, such as another user's, must not pass for a plain folder."""
    for top in (folder, *folder.parents):
        if _is_repository(top / ".git"):
            code, _, said = await Git.as_operator(folder).attempt("rev-parse", "--show-toplevel")
            # A worktree whose repository is gone has no rules but those in its own files.
            orphan = top == folder and (top / ".git").is_file() and "not a git repository" in said
            if code and not orphan:
                raise _unknown_rules(top, said)
            return
        if os.path.ismount(top):  # git looks no further either
            return


def _is_repository(marker: Path) -> bool:
    with suppress(OSError):
        return bool(os.listdir(marker))
    return os.path.exists(marker)


def _unknown_rules(folder: Path, said: str) -> Refused:
    return Refused(
        f"git cannot read the ignore rules of {folder}, so ignored files could reach a model:\n{said}"
    )


async def inherited_rules(root: Path) -> list[str]:
    """The ignore rules that bear on the workspace from outside it, weakest first."""
    git = Git.as_operator(root)
    found, configured = await asyncio.gather(
        owner(root), git.line("config", "--path", "core.excludesFile", ok=(0, 1, 128))
    )
    config = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    files = [root / configured if configured else config / "git/ignore"]
    if not found:
        return ignores.rules_below(files[0], ())
    folders = Path(found.prefix).parts
    files.append(root / await git.line("rev-parse", "--git-path", "info/exclude"))
    rules = [rule for file in files for rule in ignores.rules_below(file, folders)]
    for depth in range(len(folders)):
        rules += ignores.rules_below(found.top.joinpath(*folders[:depth], ".gitignore"), folders[depth:])
    return rules


async def snapshot(repository: Repository, root: Path, state: Path) -> Snapshot:
    """The caller holds the folder's lock, so a lock on the index can only be a dead process's."""
    index = repository.path / "snapshot.index"
    index.with_suffix(".index.lock").unlink(missing_ok=True)
    git = repository.git.in_tree(root, index).using("core.fsync=objects,index")
    try:
        jobs: list[Awaitable[Any]] = [touched(git), _listing(repository, root, state), _indexed(git)]
        changed, listing, known, tips = await side_by_side([*jobs, refs.read(root)])
    except GitTimeout:
        raise Refused(f"Listing the files in {root} took over {LISTING_SECONDS} seconds. {ADVICE}") from None
    unchanged = listing.untracked.intersection(known).difference(changed)
    secret = await asyncio.to_thread(_secret_files, root, listing.untracked, unchanged, repository.path)
    untracked = listing.untracked - secret
    await stage(git, await asyncio.to_thread(_to_stage, root, listing.tracked, untracked, known, changed))
    notices = [_LEFT_OUT.format(named(secret))] if secret else []
    for prefix, entries in listing.absent.items():
        few = len(listing.tracked) + len(untracked) + len(entries) <= MAX_FILES
        if few and await sparse.copy_objects(repository, root / prefix, entries, MAX_BYTES):
            await set_entries(git, {prefix + path: entry for path, entry in entries.items()})
        else:
            notices.append(_ONLY_CHECKED_OUT.format(root / prefix))
    tree = await git.using(*_SPLIT_INDEX).line("write-tree")
    commit = await repository.commit(tree, [], "Snapshot of the workspace")
    history = None
    if tips and listing.owner:
        history = Recorded(tips, listing.owner.prefix, sorted([*untracked, *listing.nested]))
    return Snapshot(commit, history, _collapsed({*listing.ignored, *secret}), notices)


def _collapsed(paths: set[str]) -> list[str]:
    return sorted(path for path in paths if paths.isdisjoint(f"{up}/" for up in parents(path.rstrip("/"))))


def _secret_files(root: Path, untracked: set[str], unchanged: set[str], folder: Path) -> set[str]:
    """In a plain folder every file is untracked, so one that was found harmless is not read again."""
    record = folder / "snapshot.harmless"
    earlier = set(split(record.read_bytes())) if record.exists() else set()
    secret = {path for path in untracked - (earlier & unchanged) if is_secret(root, path)}
    if untracked - secret != earlier:
        write_whole(record, joined(untracked - secret))
    return secret


async def _indexed(git: Git) -> frozenset[str]:
    return await asyncio.to_thread(_names, await git.run("ls-files", "-z"))


# From one snapshot to the next git mostly lists the same, and 100,000 names take long to compare.
@lru_cache(maxsize=1)
def _names(listing: bytes) -> frozenset[str]:
    return frozenset(split(listing))


@lru_cache(maxsize=1)
def _unlike(tracked: frozenset[str], known: frozenset[str]) -> frozenset[str]:
    return tracked ^ known


def _to_stage(
    root: Path, tracked: frozenset[str], untracked: set[str], known: frozenset[str], changed: list[str]
) -> Survey:
    suspect = {*changed, *(_unlike(tracked, known) - untracked), *(untracked - known)}
    wanted = {path for path in suspect if path in tracked or path in untracked}
    found = survey(root, wanted)
    found.gone += suspect - wanted
    size = sum(found.files.values())
    if size > MAX_BYTES:
        largest = max(found.files, key=found.files.__getitem__)
        raise Refused(
            f"{root} has {size / 1e9:.1f} GB of files to copy, and the limit is {MAX_BYTES / 1e9:g} GB. "
            f"The largest is {largest}. {ADVICE}"
        )
    return found


async def _listing(repository: Repository, root: Path, state: Path) -> _Listing:
    """Each nested repository and submodule is listed by its own rules."""
    listing, waiting = _Listing(), [""]
    while waiting:
        prefix = waiting.pop()
        folder = root / prefix
        left_out = [state.relative_to(folder).as_posix()] if state.is_relative_to(folder) else []
        found = await owner(folder)
        listing.owner = listing.owner if prefix else found
        # A plain folder, or a submodule that was never fetched.
        plain = found is None or bool(prefix and found.prefix)
        git = Git.as_operator(folder)
        if plain:
            git = git.using(GIT_DIR=repository.path).in_tree(folder, repository.path / "no.index")
        jobs: list[Awaitable[Any]] = [_others(git, left_out), _tracked(git, prefix, left_out)]
        (others, ignored), tracked = await side_by_side(jobs)
        waiting += await asyncio.to_thread(_add, listing, folder, prefix, tracked, others, ignored, left_out)
        if len(listing.tracked) + len(listing.untracked) > MAX_FILES:
            raise Refused(f"{root} holds more than {MAX_FILES:,} files, which is the limit. {ADVICE}")
    return listing


async def _tracked(git: Git, prefix: str, left_out: list[str]) -> _Tracked:
    # A submodule's listing must not displace the top one from the cache.
    parse: Callable[..., _Tracked] = _parse_tracked.__wrapped__ if prefix else _parse_tracked
    listing = await git.run("ls-files", "-z", "--stage", "-t")
    return await asyncio.to_thread(parse, listing, prefix, tuple(left_out))


@lru_cache(maxsize=1)
def _parse_tracked(listing: bytes, prefix: str, left_out: tuple[str, ...]) -> _Tracked:
    text = os.fsdecode(b"\0" + listing)
    paths = outside(re.findall(r"\t([^\0]*)", text), left_out)
    return _Tracked(
        frozenset([prefix + path for path in paths] if prefix else paths),
        re.findall(r"\0. 160000 [^\t]*\t([^\0]*)", text),
        re.findall(r"\0(S [^\0]*)", text),
    )


async def _others(git: Git, left_out: list[str]) -> tuple[bytes, bytes]:
    """One walk finds the few places that git does not track, and only those are held against the rules."""
    # A folder that stands where a tracked file was is listed only as killed.
    places = split(await _walk(git, "--others", "--killed", "--directory"))
    if not places:
        return b"", b""
    # `.git` matches nothing. git fails on pathspecs that all lie below one ignored folder.
    options = [
        *ignores.options(left_out),
        "--",
        *([*places, ".git"] if len(places) < _MOST_PATHSPECS else ()),
    ]
    git = git.using(GIT_LITERAL_PATHSPECS="1")
    untracked, ignored = await side_by_side([_walk(git, *options), _walk(git, "-i", "--directory", *options)])
    return untracked, ignored


async def _walk(git: Git, *options: str) -> bytes:
    code, output, said = await git.attempt("ls-files", "-z", *options, seconds=LISTING_SECONDS)
    if _UNREADABLE_RULES.search(said):  # git only warns, and lists what they would have ignored
        raise _unknown_rules(git.cwd, said)
    if code:
        raise GitError(f"git ls-files failed: {said}")
    return output


def _add(
    listing: _Listing,
    folder: Path,
    prefix: str,
    tracked: _Tracked,
    others: bytes,
    ignored: bytes,
    left_out: list[str],
) -> list[str]:
    """Add one repository's files, and return the prefixes of the repositories inside it."""
    found = ignores.without_tagged(split(others))
    unwanted = {*split(ignored), *(f"{path}/" for path in ignores.tagged(split(others)))}
    unwanted -= {"./", *(f"{up}/" for path in left_out for up in parents(path))}
    listing.ignored += [prefix + path for path in outside(unwanted, left_out)]
    paths = tracked.paths
    if absent := sparse.absent(folder, tracked.skipped):
        listing.absent[prefix] = absent
        paths -= {prefix + path for path in absent}
    listing.tracked = listing.tracked | paths if prefix else paths
    listing.untracked.update(prefix + path for path in outside(found, left_out) if path[-1] != "/")
    submodules = {f"{path}/" for path in tracked.submodules}
    nested = {path for path in found if path[-1] == "/"}
    listing.nested += [prefix + path for path in nested]
    nested |= {path for path in submodules if (folder / path).is_dir() and not obstacle(folder, path)}
    return [prefix + path for path in nested]
