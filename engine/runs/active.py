"""A run while it runs, and the services that it draws on."""

import asyncio
import copy
from collections.abc import Sequence
from dataclasses import dataclass, field

from engine.core.halt import Halt
from engine.org.chart import Org
from engine.tools.tool import Tool
from engine.turn.turns import Turns
from engine.workspace.clone import Clone
from engine.workspace.sandbox import Sandbox
from engine.workspace.workspace import Workspace
from store.database import Store
from store.records import Json, Run, Stage

# What stages decide as the run goes. A stage is replayed, and a fork starts, from these as they were.
_DECIDED = ("head", "tags", "workstreams", "authors", "verdict", "verification")


class StageFailed(Exception):
    """The message is written for the operator."""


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
    _reading: Clone | None = None
    _lock: asyncio.Lock = field(default_factory=asyncio.Lock)

    @property
    def store(self) -> Store:
        return self.equipment.turns.services.store

    @property
    def org(self) -> Org:
        return self.equipment.turns.services.org()

    def after(self, stage: Stage) -> list[Stage]:
        """The later stages that the run's tags do not rule out."""
        return [later for later in self.stages[stage.position :] if self.wants(later)]

    def wants(self, stage: Stage) -> bool:
        tags, spec = set(self.record.tags or ["feature"]), stage.spec
        return (not spec["when_tags"] or bool(tags & set(spec["when_tags"]))) and not tags & set(
            spec["unless_tags"]
        )

    async def clone(self, name: str, commit: str, *, keep: bool = False) -> Clone:
        return await self.equipment.workspace.clone(
            f"{self.record.id}/{name}", commit, share=self.record.share, keep=keep
        )

    async def reading_clone(self, commit: str) -> Clone:
        """Turns that only read share one clone. No handle has a dot, so its name is free."""
        async with self._lock:
            if self._reading is None or self._reading.base != commit:
                self._reading = await self.clone(".reading", commit, keep=True)
            return self._reading


def decisions(run: Run) -> Json:
    chosen = {
        f"{name}{by}": getattr(run, f"{name}{by}") for name in ("verify", "setup") for by in ("", "_by")
    }
    return copy.deepcopy({name: getattr(run, name) for name in _DECIDED} | chosen)


def restore(run: Run, decided: Json) -> None:
    for name, value in copy.deepcopy(decided).items():
        setattr(run, name, value)
