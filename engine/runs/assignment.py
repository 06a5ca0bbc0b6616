"""A stage's turn: its clone, what it is told of the run, and what the run takes from it."""

import os
import re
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
from engine.workspace.workspace import Workspace
from store.records import Json, Stage
from store.table import Record

_SET_ASIDE = re.compile(r"~[0-9a-f]{8,40}$")  # the second version of a file that could not be merged


@dataclass(kw_only=True)
class StageTurn(Assignment):
    active: ActiveRun
    stage: Stage
    start: str  # the commit that it works on
    sections: Sequence[Section] = ()
    conflicts: Sequence[str] = ()
    tools: Sequence[Tool] = field(init=False)
    _own: Clone | None = None
    _diff: str = ""  # known since a tool last had the clone
    _warned: bool = False

    def __post_init__(self) -> None:
        equipment, access = self.active.equipment, KINDS[self.stage_kind].access
        self.writes = access == "write"
        self.tools = [
            *equipment.reading,
            *(equipment.writing if self.writes else ()),
            *([replace(equipment.shell, ask=self._before_shell)] if access != "read" else ()),
        ]

    async def clone(self) -> Clone:
        self._diff = ""
        if self.turn.base or self.writes:
            return await self._own_clone()
        return await self.active.reading_clone(self.start)

    async def private_clone(self) -> Clone:
        return await self._own_clone()

    async def workspace_guide(self) -> str:
        # From the snapshot: a model's edit of the guide must not instruct the seats that review it.
        return await self.active.once(
            workspace_guide, self.active.equipment.workspace, self.active.record.base
        )

    async def context(self) -> list[Section]:
        return [*await context.of_run(self.active, self.stage, self.stage_kind, self.start), *self.sections]

    async def diff(self) -> str:
        # An outside agent keeps the clone, and may write to it at any time.
        if self.writes and (not self._diff or self.turn.route.get("external")):
            patch = await self.active.equipment.workspace.diff(self._base, await self._commit())
            self._diff = patch.decode(errors="replace")
        return self._diff

    async def objection(self, submission: Json) -> str:
        workspace = self.active.equipment.workspace
        resolving = self.conflicts and submission["outcome"] != "blocked"
        if resolving and (left := await unresolved(workspace, await self._commit(), self.conflicts)):
            return f"Conflicts remain in {', '.join(left)}. Resolve them, keeping the work of both sides."
        builders = context.builders(self.active, self.stage)
        for workstream in submission.get("workstreams", ()) if builders else ():
            if context.handle_of(self.active.org, owner := workstream["owner"]) not in builders:
                return f"{owner!r} does not build in this run. An owner is one of: {', '.join(builders)}."
        wanted = not (self.active.record.verify or self.active.record.verify_by or self._warned)
        if wanted and commands.cannot_fail(submission.get("verify", "")):
            self._warned = True  # a second such command is dropped, at no more cost
            return "That `verify` passes whatever the code does. Give one that ends as the tests do, or none."
        return ""

    async def conclude(self) -> Sequence[Record]:
        """A turn that failed keeps its clone's files for a resume, even if they will never be merged."""
        turn = self.turn
        if turn.base and (self.writes or turn.status == "failed"):
            try:
                turn.commit = await self._commit()
                changes = await self.active.once(
                    self.active.equipment.workspace.changes, turn.base, turn.commit
                )
                turn.wrote = [change.path for change in changes if self.writes]
                if turn.status == "done" and (ignored := await self._left_out()):
                    remark = f"Written, but ignored by git and so not in the diff: {', '.join(ignored)}"
                    turn.artifact = f"{turn.artifact or turn.summary}\n\n{remark}"
            except Refused as refusal:
                turn.status, turn.error_kind, turn.error = "failed", "error", str(refusal)
        return ()

    async def _left_out(self) -> list[str]:
        """The files that the turn wrote by name, and that are in its clone but not in its commit."""
        turn, root = self.turn, (await self._own_clone()).path
        where = "turn_id = ? AND name = 'write_file' AND status = 'ok' AND json_valid(arguments)"
        query = f"SELECT DISTINCT json_extract(arguments, '$.path') FROM tool_calls WHERE {where}"
        files = [(root / path).resolve() for (path,) in await self.active.store.rows(query, turn.id) if path]
        paths = {os.path.relpath(file, root) for file in files if file.is_file()}.difference(turn.wrote)
        workspace = self.active.equipment.workspace
        return [path for path in sorted(paths) if await workspace.read(turn.commit, path) is None]

    @property
    def _base(self) -> str:
        return self.turn.base or self.start

    async def _commit(self) -> str:
        if not self.turn.base:
            return self.start
        return await (await self._own_clone()).commit(commit_message(self.turn.id))

    async def _own_clone(self) -> Clone:
        """`turn.base` says that the seat's clone is this turn's, so that a resume keeps what is in it."""
        turn = self.turn
        if self._own is None:
            self._own = await self.active.clone(turn.seat, turn.commit or self._base, keep=bool(turn.base))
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


async def unresolved(workspace: Workspace, commit: str, conflicts: Sequence[str]) -> list[str]:
    """The files that still hold a marker, and the versions still set aside."""
    aside = [p for p in conflicts if _SET_ASIDE.search(p) and await workspace.read(commit, p) is not None]
    return [*await workspace.markers(commit, conflicts), *aside]


def commit_message(turn_id: str) -> str:
    return f"Work of turn {turn_id}"
