"""The operator's commits and tags as they were at a snapshot, packed for clones when the first needs them.

Their objects are read through the private repository, which has no remote, so git never fetches any.
"""

import hashlib
import json
import logging
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from graphlib import TopologicalSorter
from pathlib import Path

from engine.core import full_disk
from engine.workspace import subfolder
from engine.workspace.disk import link_all, remove, temporary, to_the_end, write_whole
from engine.workspace.git import Git, GitError, lines, locked
from engine.workspace.refs import Refs
from engine.workspace.repository import Repository, pack, sizes, with_objects

log = logging.getLogger(__name__)

DEPTHS = (20_000, 2_000, 200, 20, 1)  # the newest commits are taken, as many as fit in MAX_BYTES
MAX_BYTES = 500_000_000
_MOST_PACKS = 20
_KEPT = 3  # histories that stay packed


@dataclass(frozen=True)
class Recorded:
    refs: Refs
    prefix: str  # the workspace's place in its repository
    untracked: list[str]  # in the snapshot: files, and nested repositories with a closing slash


@dataclass(frozen=True)
class History:
    """What a clone gets. With no tips, it has only the snapshot."""

    branch: str = ""
    untracked: list[str] = field(default_factory=list)
    tips: dict[str, str] = field(default_factory=dict)
    shallow: list[str] = field(default_factory=list)
    too_old: list[str] = field(default_factory=list)  # the objects of tips that lie beyond the limit
    cut_by_operator: list[str] = field(default_factory=list)  # where their own clone is shallow
    partial: bool = False  # the operator has not fetched every file of every commit


class Histories:
    def __init__(self, repository: Repository, root: Path) -> None:
        self._repository, self._root = repository, root
        self._folder = repository.path / "histories"

    def record(self, recorded: Recorded) -> str:
        """Returns its id."""
        text = json.dumps(asdict(recorded)).encode()
        folder = self._folder / hashlib.sha256(text).hexdigest()[:40]
        if not (folder / "recorded").exists():
            folder.mkdir(parents=True, exist_ok=True)
            write_whole(folder / "recorded", text)
        return folder.name

    def keep_only(self, ids: Collection[str]) -> None:
        for folder in list(self._folder.glob("*")):
            if folder.name not in ids:
                remove(folder)

    async def supply(self, id: str, packs: Path) -> History:
        """Link its packs into a folder. It is empty if the operator's repository has lost its commits."""
        file, packed = self._folder / id / "recorded", self._folder / id / "packed"
        if not (id and file.exists()):
            return History()
        fields = json.loads(file.read_bytes())
        recorded = Recorded(**fields | {"refs": Refs(**fields["refs"])})
        history = History()
        if recorded.refs.tips:
            async with locked(self._repository.path / "histories+lock"):
                try:
                    if not packed.exists():
                        await self._make(recorded, packed)
                    await to_the_end(link_all, packed.glob("pack-*"), packs)
                    history = _described(packed)
                except GitError as error:
                    if full_disk.caused(error):
                        raise
                    log.warning("A clone gets no git history: %s", error)
        return replace(history, branch=recorded.refs.branch, untracked=recorded.untracked)

    async def _make(self, recorded: Recorded, packed: Path) -> None:
        earlier = sorted(self._folder.glob("*/packed"), key=lambda folder: -folder.stat().st_mtime_ns)
        theirs = self._root / await Git.as_operator(self._root).line("rev-parse", "--git-path", "objects")
        async with temporary(self._repository.path) as draft:
            for name in ("objects", "packed"):
                (draft / name).mkdir()
            git = with_objects(self._repository.git, theirs, draft / "objects")
            git = git.using("core.fsync=pack,pack-metadata", GIT_SHALLOW_FILE=draft / "shallow")
            packer = _Packer(git, draft, recorded.refs)
            if recorded.prefix:
                await packer.narrow(recorded.prefix)
            history = (await packer.extend(earlier[0]) if earlier else None) or await packer.afresh()
            await to_the_end(write_whole, draft / "packed/history", json.dumps(asdict(history)).encode())
            (draft / "packed").rename(packed)
            for folder in earlier[_KEPT - 1 :]:  # they go with the draft. Clones have links of their own
                folder.rename(draft / folder.parent.name)


def _described(packed: Path) -> History:
    return History(**json.loads((packed / "history").read_bytes()))


@dataclass
class _Packer:
    git: Git
    draft: Path
    refs: Refs

    async def narrow(self, prefix: str) -> None:
        """Go on with the history of one subfolder."""
        peeled = await self._peeled()
        parents = await self._newest(DEPTHS[0], peeled)
        tips = await subfolder.rewrite(
            self.git, prefix, parents, self.refs.tips, peeled, self.draft / "objects"
        )
        self.refs = replace(self.refs, tips=tips if "HEAD" in tips else {}, shallow=[])

    async def extend(self, earlier: Path) -> History | None:
        """The earlier packs and one more, unless they hold what the operator has since rewritten."""
        old, files = _described(earlier), list(earlier.glob("pack-*"))
        too_old = set(old.too_old)
        tips = {name: tip for name, tip in self.refs.tips.items() if tip not in too_old}
        fits = "HEAD" in tips and old.tips and old.cut_by_operator == self.refs.shallow
        if not fits or len(list(earlier.glob("*.pack"))) >= _MOST_PACKS:
            return None
        self._cut_at(old.shallow)
        now, before = set(tips.values()), set(old.tips.values())
        with suppress(GitError):  # the old commits may be gone
            if before - now and await self._list(before - now, now, "--objects", "--max-count=1"):
                return None
            if len(await self._list(now, before, f"--max-count={DEPTHS[0] + 1}")) > DEPTHS[0]:
                return None
            objects = await self._objects(now, before) if now - before else []
            if await self._pack(objects, MAX_BYTES - sum(file.stat().st_size for file in files)):
                await to_the_end(link_all, files, self.draft / "packed")
                return replace(old, tips=tips, partial=old.partial or _lacks_some(objects))
        return None

    async def afresh(self) -> History:
        peeled = await self._peeled()
        for depth in DEPTHS if self.refs.tips else ():
            parents = await self._newest(depth, peeled)
            tips = {name: tip for name, tip in self.refs.tips.items() if peeled.get(tip) in parents}
            cut = {commit for commit, older in parents.items() if any(one not in parents for one in older)}
            shallow = sorted(cut | (parents.keys() & self.refs.shallow))
            self._cut_at(shallow)
            objects = await self._objects(tips.values(), ())
            if await self._pack(objects, MAX_BYTES):
                too_old = sorted({*self.refs.tips.values()} - {*tips.values()})
                return History("", [], tips, shallow, too_old, self.refs.shallow, _lacks_some(objects))
        return History()

    async def _peeled(self) -> dict[str, str]:
        """The commit of each tip that leads to one."""
        tips = list(self.refs.tips.values())
        asked = lines(f"{tip}^{{commit}}" for tip in tips)
        found = await self.git.run("cat-file", "--batch-check=%(objectname)", "--buffer", stdin=asked)
        return {tip: id for tip, id in zip(tips, found.decode().splitlines(), strict=True) if len(id) == 40}

    async def _newest(self, depth: int, peeled: dict[str, str]) -> dict[str, list[str]]:
        """The newest commits of HEAD, and of all tips together, with their parents. Parents come first."""
        self._cut_at(self.refs.shallow)
        found: dict[str, list[str]] = {}
        for tips in ([self.refs.tips["HEAD"]], peeled.values()):
            for row in await self._list(tips, (), "--parents", f"--max-count={depth}"):
                commit, *found[commit] = row.split()
        inside = {commit: [one for one in older if one in found] for commit, older in found.items()}
        return {commit: found[commit] for commit in TopologicalSorter(inside).static_order()}

    def _cut_at(self, commits: Iterable[str]) -> None:
        (self.draft / "shallow").write_bytes(lines(commits))

    async def _list(self, tips: Iterable[str], but_for: Iterable[str], *options: str) -> list[str]:
        asked = lines([*tips, *(f"^{tip}" for tip in but_for)])
        return (
            await self.git.line("rev-list", "--missing=print", *options, "--stdin", stdin=asked)
        ).splitlines()

    async def _objects(self, tips: Iterable[str], but_for: Iterable[str]) -> list[str]:
        """One that is missing begins with a question mark."""
        return await self._list(tips, but_for, "--objects", "--no-object-names")

    async def _pack(self, objects: list[str], room: int) -> bool:
        if ids := [id for id in objects if id[0] != "?"]:
            if sum((await sizes(self.git, ids, "objectsize:disk")).values()) > room:
                return False
            await pack(self.git, ids, self.draft / "packed")
        return True


def _lacks_some(objects: list[str]) -> bool:
    return any(id[0] == "?" for id in objects)
