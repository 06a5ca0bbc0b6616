"""Deleting runs, with all that only they hold."""

import asyncio
import os
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

from engine.core import lock
from engine.core.errors import Refused
from engine.runs.results import Results
from engine.workspace import garbage
from engine.workspace.workspace import OFFICE_CLONES, Workspace
from store import deletion
from store.database import Store
from store.records import Run

Hold = Literal["awaited", "paused", "unapplied", "ignored", "applied"]
HOLDS: dict[Hold, str] = {
    "awaited": "a seat has yet to read its result",
    "paused": "it is paused, and could be resumed",
    "unapplied": "it has changes that are not applied",
    "ignored": "it left files that git ignores, which are in no diff",
    "applied": "its apply could still be undone",
}


@dataclass(frozen=True)
class Pruner:
    store: Store
    workspace: Workspace

    @classmethod
    @asynccontextmanager
    async def open(cls, store: Store, workspace: Workspace) -> AsyncIterator[Self]:
        """Holds the engine's lock: a run at work has objects in the repository that no record names yet."""
        try:
            held = await asyncio.to_thread(lock.acquire, workspace.state)
        except lock.EngineBusy:
            raise Refused(
                "Nothing was deleted: another crewlet-tui is running the engine of this project."
                " Stop it, and try again."
            ) from None
        try:
            await Results(store, workspace).recover()
            yield cls(store, workspace)
        finally:
            os.close(held)

    async def holds(self, runs: Sequence[Run]) -> dict[str, Hold]:
        """What would be lost with each run that is more than history."""
        awaited = await deletion.awaited_runs(self.store)
        unmerged = await deletion.runs_with_unmerged_work(self.store)
        ignored = await asyncio.to_thread(self.workspace.runs_with_ignored)
        found: dict[str, Hold] = {}
        for run in runs:
            receipt = self.workspace.applies.receipts.get(run.id)
            on_branch = run.branch and not run.reopened
            if run.id in awaited:
                found[run.id] = "awaited"
            elif run.status in ("running", "paused"):  # with no engine, one that is running has crashed
                found[run.id] = "paused"
            elif run.id in unmerged or not (on_branch or run.head in (run.base, run.applied)):
                found[run.id] = "unapplied"
            elif run.id in ignored:
                found[run.id] = "ignored"
            elif run.applied or (receipt and receipt.writes):
                found[run.id] = "applied"
        return found

    async def delete(self, runs: Sequence[Run]) -> int:
        """Returns the bytes freed. What an earlier deletion left, if it was interrupted, goes too."""
        workspace, receipts = self.workspace, self.workspace.applies.receipts
        size = await asyncio.to_thread(_size, workspace.state)
        async with workspace.at_rest() as repository:
            await workspace.pool.empty()
            await workspace.sweep()  # first, in case the disk is full
            await deletion.delete_runs(self.store, [run.id for run in runs])
            left = {run.id for run in await self.store.find(Run)}
            for id in set(filter(str.isdigit, workspace.cloned())) - left:
                await workspace.discard(id)
            await workspace.discard(OFFICE_CLONES)
            await workspace.pool.empty()
            await workspace.sweep()
            await workspace.delete_ignored(but_for=left)
            commits = await deletion.named_commits(self.store)
            for receipt in receipts.all():
                if receipt.run in left:
                    commits.update(filter(None, (receipt.commit, receipt.aim)), *receipt.writes)
                else:
                    receipts.delete(receipt.run)
            await asyncio.to_thread(workspace.histories.keep_only, commits)
            await garbage.collect(repository, commits)
        await deletion.shrink(self.store)
        return max(0, size - await asyncio.to_thread(_size, workspace.state))


def _size(folder: Path) -> int:
    sizes = {}  # by inode, as clones share packs through hard links
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(OSError):
                about = os.lstat(f"{parent}/{name}")
                sizes[about.st_ino] = about.st_blocks * 512
    return sum(sizes.values())
