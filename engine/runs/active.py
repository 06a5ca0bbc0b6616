"""A run while it runs, and the services that it draws on."""

import asyncio
import copy
import os
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar, cast

from engine.core.halt import Halt
from engine.org.chart import Org
from engine.runs import attachments
from engine.runs.kinds import KINDS
from engine.tools.tool import Tool
from engine.turn.turns import Turns
from engine.workspace import ecosystems
from engine.workspace.clone import Clone
from engine.workspace.sandbox import Sandbox
from engine.workspace.workspace import Workspace
from store.database import Store
from store.records import Json, Run, Stage

T = TypeVar("T")
# What stages decide as the run goes. A stage is replayed, and a fork starts, from these as they were.
_DECIDED = (
    *("head", "tags", "workstreams", "authors", "verdict", "objection", "conversations"),
    *("verification", "evidence", "verify", "verify_by", "setup", "setup_by"),
)


class StageFailed(Exception):
    """The message is written for the operator. `turn` is the one whose failure caused it, if any."""

    def __init__(self, reason: str, *, turn: str = "") -> None:
        super().__init__(reason)
        self.turn = turn


@dataclass(frozen=True, kw_only=True)
class Equipment:
    turns: Turns
    workspace: Workspace
    sandbox: Sandbox
    reading: Sequence[Tool]  # for every stage turn
    shell: Tool
    writing: Sequence[Tool]


@dataclass
class ActiveRun:
    equipment: Equipment
    record: Run
    stages: list[Stage]
    halt: Halt = field(default_factory=Halt)
    baseline: asyncio.Task[None] | None = None  # if it runs beside the first turn
    briefed: asyncio.Event = field(default_factory=asyncio.Event)  # the first turn has its prompt
    _reading: Clone | None = None
    _lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    _known: dict[tuple[object, ...], Any] = field(default_factory=dict)
    _asking: asyncio.Lock = field(default_factory=asyncio.Lock)

    @property
    def store(self) -> Store:
        return self.equipment.turns.services.store

    @property
    def org(self) -> Org:
        return self.equipment.turns.services.org()

    @property
    def builds(self) -> bool:
        return any(KINDS[stage.kind].access == "write" for stage in self.stages)

    def after(self, stage: Stage) -> list[Stage]:
        """The later stages that the run's tags do not rule out."""
        return [later for later in self.stages[stage.position :] if self.wants(later)]

    def builds_after(self, stage: Stage) -> bool:
        """Whether a later build can be counted on to finish what this stage leaves."""
        return any(later.kind == "build" and not later.spec["optional"] for later in self.after(stage))

    def wants(self, stage: Stage) -> bool:
        tags, when = set(self.record.tags or ["feature"]), stage.spec["when_tags"]
        return not (when and tags.isdisjoint(when)) and tags.isdisjoint(stage.spec["unless_tags"])

    def seats(self, stage: Stage) -> list[str]:
        """In a shipped pipeline, a small job takes one seat a stage."""
        return stage.seats[:1] if stage.spec["shipped"] and "small" in self.record.tags else stage.seats

    async def once(self, ask: Callable[..., Awaitable[T]], *arguments: object) -> T:
        """The answer to a question about commits, which never change. Every turn asks the same ones."""
        async with self._asking:
            if (ask, *arguments) not in self._known:
                self._known[ask, *arguments] = await ask(*arguments)
        return cast(T, self._known[ask, *arguments])

    async def attached(self) -> list[tuple[str, Json]]:
        """Each attachment's name and content."""
        listed = self.record.attachments
        return [(one["name"], await self.once(attachments.content, self.store, one["id"])) for one in listed]

    async def clone(self, name: str, commit: str, *, keep: bool = False, fresh: bool = False) -> Clone:
        record, outdated = self.record, await self.outdated(commit)
        return await self.equipment.workspace.clone(
            f"{record.id}/{name}",
            commit,
            share=[path for path in record.share if not os.path.isabs(path) and path not in outdated],
            caches=await self.once(self._caches, commit),
            outside=[Path(path) for path in record.share if os.path.isabs(path)],
            env=record.env,
            history=record.history,
            keep=keep,
            fresh=fresh,
        )

    async def outdated(self, commit: str) -> list[str]:
        """The shared files that were built from sources which differ in this commit."""
        record = self.record
        if commit == record.base or not record.share:
            return []
        changes = await self.once(self.equipment.workspace.changes, record.base, commit)
        return ecosystems.outdated(record.share, [change.path for change in changes])

    async def _caches(self, commit: str) -> list[Path]:
        workspace = self.equipment.workspace
        rows = await workspace.from_files(commit, ecosystems.marked)
        return await asyncio.to_thread(ecosystems.caches, workspace.root, rows)

    async def reading_clone(self, commit: str) -> Clone:
        """Turns that only read share one clone. No handle has a dot, so its name is free."""
        async with self._lock:
            if self._reading is None or self._reading.base != commit:
                self._reading = await self.clone(".reading", commit, keep=True)
            return self._reading

    def release_reading_clone(self) -> None:
        """Between stages, so that the next one's clone can be made from it."""
        if self._reading:
            self.equipment.workspace.release(self._reading)
            self._reading = None


def decisions(run: Run) -> Json:
    return copy.deepcopy({name: getattr(run, name) for name in _DECIDED})


def restore(run: Run, decided: Json) -> None:
    run.evidence, run.conversations, run.objection = {}, {}, ""  # the first release's stages lack these
    for name, value in copy.deepcopy(decided).items():
        setattr(run, name, value)
