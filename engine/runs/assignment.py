"""A stage's turn: its clone, what it is told of the run, and what the run takes from it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from engine.core.errors import Refused
from engine.core.needs import Ask
from engine.runs import commands, context
from engine.runs.active import ActiveRun
from engine.runs.kinds import KINDS
from engine.tools.tool import Context, Tool
from engine.turn.assignment import Assignment, workspace_guide
from engine.turn.prompt import Section
from engine.workspace.clone import Clone
from store.records import Json, Stage
from store.table import Record


@dataclass(kw_only=True)
class StageTurn(Assignment):
    active: ActiveRun
    stage: Stage
    start: str  # the commit that it works on
    sections: Sequence[Section] = ()
    conflicts: Sequence[str] = ()
    tools: Sequence[Tool] = field(init=False)
    _own: Clone | None = None

    def __post_init__(self) -> None:
        equipment, access = self.active.equipment, KINDS[self.stage_kind].access
        self.writes = access == "write"
        self.tools = [
            *equipment.reading,
            *(equipment.writing if self.writes else ()),
            *([replace(equipment.shell, ask=self._before_shell)] if access != "read" else ()),
        ]

    async def clone(self) -> Clone:
        if self._own or self.writes:
            return await self._own_clone()
        return await self.active.reading_clone(self.start)

    async def workspace_guide(self) -> str:
        # From the snapshot: a model's edit of the guide must not instruct the seats that review it.
        return await workspace_guide(self.active.equipment.workspace, self.active.record.base)

    async def context(self) -> list[Section]:
        return [*await context.of_run(self.active, self.stage, self.stage_kind, self.start), *self.sections]

    async def diff(self) -> str:
        patch = (
            await self.active.equipment.workspace.diff(self.start, await self._commit())
            if self.writes
            else b""
        )
        return patch.decode(errors="replace")

    async def objection(self, submission: Json) -> str:
        if self.conflicts and submission["outcome"] != "blocked":
            left = await self.active.equipment.workspace.markers(await self._commit(), self.conflicts)
            if left:
                return f"Conflict markers remain in {', '.join(left)}. Resolve them, keeping the work of both sides."
        builders = context.builders(self.active, self.stage)
        for workstream in submission.get("workstreams", ()) if builders else ():
            if context.handle_of(self.active.org, workstream["owner"]) not in builders:
                return f"{workstream['owner']!r} does not build in this run. An owner is one of: {', '.join(builders)}."
        return ""

    async def conclude(self) -> Sequence[Record]:
        turn = self.turn
        if self.writes and turn.base:
            try:
                turn.commit = await self._commit()
                turn.wrote = [
                    c.path for c in await self.active.equipment.workspace.changes(self.start, turn.commit)
                ]
            except Refused as refusal:
                turn.status, turn.error_kind, turn.error = "failed", "error", str(refusal)
        return ()

    async def _commit(self) -> str:
        if not self.turn.base:
            return self.start
        return await (await self._own_clone()).commit(commit_message(self.turn.id))

    async def _own_clone(self) -> Clone:
        """`turn.base` says that the seat's clone is this turn's, so that a resume keeps what is in it."""
        turn = self.turn
        if self._own is None:
            self._own = await self.active.clone(turn.seat, turn.commit or self.start, keep=bool(turn.base))
            if not turn.base:
                turn.base = self.start
                await self.active.store.save(turn)
        return self._own

    async def _before_shell(self, context: Context, arguments: Any) -> Ask | None:
        """Commands get a clone of their own, set up once in the turn."""
        clone, id = await self._own_clone(), f"{self.turn.id}/setup/{self.active.record.reopened}"
        if self.active.record.setup and not await commands.finished(self.active, id):
            await commands.set_up(self.active, id, self.stage.id, clone)
        ask = self.active.equipment.shell.ask
        return await ask(context, arguments) if ask else None


def commit_message(turn_id: str) -> str:
    return f"Work of turn {turn_id}"
