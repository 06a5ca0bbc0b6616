"""A stage's turn: its clone, what it is told of the run, and what the run takes from it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from engine.code import testing
from engine.code.gather import Suspect
from engine.core.errors import Refused
from engine.core.needs import Ask
from engine.runs import briefing, commands, context
from engine.runs.active import ActiveRun
from engine.runs.kinds import KINDS
from engine.runs.retries import Retry
from engine.tools.tool import Context, Output, Tool, ToolError
from engine.tools.update import update_tool
from engine.turn.assignment import Assignment
from engine.turn.handbook import Handbook
from engine.turn.prompt import Section, fill
from engine.workspace.clone import Clone
from engine.workspace.workspace import Workspace
from store.records import Json, Stage, Turn
from store.table import Record

_SET_ASIDE = re.compile(r"~[0-9a-f]{8,40}$")  # the second version of a file that could not be merged


@dataclass(kw_only=True)
class StageTurn(Assignment):
    active: ActiveRun
    stage: Stage
    start: str  # the commit that it works on
    instruction: str  # its task, without the brief
    seen: str = ""  # the commit that the conversation which it continues last saw
    sections: Sequence[Section] = ()
    news: Sequence[Section] = ()  # in place of `sections`, if it continues a conversation
    conflicts: Sequence[str] = ()
    may_grow: bool = False
    retry: Retry = field(default_factory=Retry)  # what a small model is asked in place of the usual
    answers_objection: bool = False  # so it may leave the work as it is
    tools: Sequence[Tool] = field(init=False)
    _own: Clone | None = None
    _diff: str = ""  # known since a tool last had the clone
    _warned: set[str] = field(default_factory=set)
    _window: int = 0
    _mends: bool = False  # a test failed before the run

    def __post_init__(self) -> None:
        equipment, self.kind = self.active.equipment, KINDS[self.stage_kind]
        self.writes = self.kind.access == "write"
        self.expected = "verdict" if "verdict" in self.kind.takes else "edits" if self.writes else "answer"
        if self.retry.request:
            self.expected = "edit"
        if self.answers_objection:
            self.expected = "revision"
        update = update_tool(self._shown_paths, self._suspects)
        writing = [*equipment.writing, update] if self.active.builds else []
        self.tools = [
            *equipment.reading,
            *(tool if self.writes else self._on_scratch(tool) for tool in writing),
            replace(equipment.shell, ask=self._before_shell),
        ]

    def usable(self, tool: str) -> bool:
        equipment = self.active.equipment
        if tool == equipment.shell.name:
            return self.kind.access != "read"
        return self.writes or all(tool != each.name for each in equipment.writing)

    async def clone(self) -> Clone:
        self._diff = ""
        # One that may run commands would need a second clone, so it shares only with others of its stage.
        alone = self.kind.access == "run" and len(self.active.seats(self.stage)) == 1
        if self.turn.base or self.writes or alone:
            return await self._own_clone()
        return await self.active.reading_clone(self.start)

    async def private_clone(self) -> Clone:
        return await self._own_clone()

    async def handbook(self) -> Handbook:
        equipment, run = self.active.equipment, self.active.record
        return await self.active.once(equipment.turns.handbook, equipment.workspace, run.base, run.id)

    async def gathered_paths(self, window: int) -> list[str]:
        return [excerpt.path for excerpt in (await briefing.gathered(self.active, window)).excerpts]

    async def changed_paths(self, *, own: bool) -> list[str]:
        if own and not self.writes:
            return []
        between = (self._base, await self._commit()) if own else (self.active.record.base, self.start)
        changes = await self.active.once(self.active.equipment.workspace.changes, *between)
        return [change.path for change in changes]

    async def context(self, window: int, text_protocol: bool) -> list[Section]:
        self._window = window
        if self.retry.hides_files:
            return [await briefing.failure_causes(self.active), *self.sections]
        if text_protocol and self.stage_kind == "build" and self.start == self.active.record.base:
            self._mends = bool(await briefing.suspects(self.active, window))
        shared = await briefing.sections(self.active, window, text_protocol)
        own = await context.of_run(self.active, self.stage, self.stage_kind, self.start, text_protocol)
        self.active.briefed.set()
        return [*shared, *own, *self.sections]

    async def follow_up(self, text_protocol: bool) -> list[Section]:
        title = "What has changed since you last saw the files"
        moved = self.seen != self.start
        return [
            await context.changed_tests(self.active, self.start),
            *(await context.changes(self.active, self.seen, self.start, title) if moved else ()),
            await context.verification(self.active, self.start, text_protocol),
            *self.news,
            Section("task", "Task", self.instruction),
            Section(
                "guidance", "How to go about it", self.guidance(True) if text_protocol else "", headed=False
            ),
        ]

    def task(self, text_protocol: bool) -> str:
        """A small model that is given a list of faults to look for finds one in anything."""
        usual, short = (fill(name, __package__) for name in ("review", "text_review"))
        return self.turn.task.replace(usual, short, 1) if text_protocol else self.turn.task

    def guidance(self, text_protocol: bool) -> str:
        if text_protocol:
            return self.retry.request or fill(
                "text_fix" if self._mends else f"text_{self.expected}", __package__
            )
        names = {
            "how_to_build": self.stage_kind == "build",
            "may_grow": self.may_grow,
            "how_to_review": self.stage_kind == "review",
            "reads_only": self.kind.access == "read",
        }
        return "\n\n".join(fill(name, __package__) for name, applies in names.items() if applies)

    async def subject(self) -> str:
        failing = await briefing.failed_baseline(self.active)
        return self.active.record.brief + ("\nA failing test." if failing else "")

    async def diff(self) -> str:
        # An outside agent keeps the clone, and may write to it at any time.
        if self.writes and (not self._diff or self.turn.route.get("external")):
            workspace = self.active.equipment.workspace
            self._diff = await context.readable_diff(workspace, self._base, await self._commit())
        return self._diff

    async def objection(self, submission: Json) -> str:
        workspace = self.active.equipment.workspace
        resolving = self.conflicts and submission["outcome"] != "blocked"
        if resolving and (left := await unresolved(workspace, await self._commit(), self.conflicts)):
            return f"Conflicts remain in {', '.join(left)}. Resolve them, keeping the work of both sides."
        if self.writes and self._own and workspace.has_strayed(self._own) and self._first_time("strayed"):
            return fill("strayed", __package__)
        if submission["outcome"] == "needs_crew" and not self.may_grow:
            return "Only the first builder can call in the crew. Report `blocked` if you cannot go on."
        if "verdict" in self.kind.takes and not submission["verdict"] and self._first_time("verdict"):
            return "Give your `verdict`: `approve`, or `revise` with what must change."
        builders = context.builders(self.active, self.stage) if "workstreams" in self.kind.takes else ()
        for workstream in submission.get("workstreams", ()) if builders else ():
            if context.handle_of(self.active.org, owner := workstream["owner"]) not in builders:
                return f"{owner!r} does not build in this run. An owner is one of: {', '.join(builders)}."
        record = self.active.record
        wanted = "verify" in self.kind.takes and not record.verify and record.verify_by != "operator"
        if wanted and testing.cannot_fail(submission["verify"]) and self._first_time("verify"):
            return "That `verify` passes whatever the code does. Give one that ends as the tests do, or none."
        return ""

    def _first_time(self, fault: str) -> bool:
        """A model that makes the same mistake again is not paid to make it a third time."""
        new = fault not in self._warned
        self._warned.add(fault)
        return new

    async def conclude(self) -> Sequence[Record]:
        """A turn that failed keeps its clone's files for a resume, even if they will never be merged."""
        turn, workspace = self.turn, self.active.equipment.workspace
        if turn.base and (self.writes or turn.status == "failed"):
            try:
                turn.commit = await self._commit()
                changes = await self.active.once(
                    self.active.equipment.workspace.changes, turn.base, turn.commit
                )
                turn.wrote = [change.path for change in changes if self.writes]
                remark = self.writes and await workspace.keep_ignored(await self._own_clone())
                if remark and turn.status == "done":
                    turn.artifact = f"{turn.artifact or turn.summary}\n\n{remark}"
            except Refused as refusal:
                turn.status, turn.error_kind, turn.error = "failed", "error", str(refusal)
        elif self._own and turn.status == "done" and not self.active.record.setup:
            workspace.release(self._own)
        return ()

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
            commit = turn.commit or self._base
            self._own = await self.active.clone(clone_name(turn), commit, keep=bool(turn.base))
            if not turn.base:
                turn.base = self.start
                await self.active.store.save(turn)
        return self._own

    async def _shown_paths(self) -> list[str]:
        """The files that the model has seen, those that the run has changed first."""
        window = await self._model_window()
        return list(dict.fromkeys([*await self.changed_paths(own=False), *await self.gathered_paths(window)]))

    async def _suspects(self) -> list[Suspect]:
        return await briefing.suspects(self.active, await self._model_window())

    async def _model_window(self) -> int:
        models = self.active.equipment.turns.services.models
        return self._window or (await models())[self.turn.route["chain"][0]].window

    def _on_scratch(self, tool: Tool) -> Tool:
        async def run(context: Context, arguments: Any) -> Output | str:
            self._require_more_than_reading()
            await self._own_clone()
            output = await tool.run(context, arguments)
            output = Output(output) if isinstance(output, str) else output
            return replace(output, text=f"{output.text}\nThis is a scratch copy: the change is not kept.")

        return replace(tool, run=run)

    def _require_more_than_reading(self) -> None:
        if self.kind.access == "read":
            raise ToolError("Not run: this step only reads. A later one changes and runs the code.")

    async def _before_shell(self, context: Context, arguments: Any) -> Ask | None:
        """Commands get a clone of their own, set up once in the turn."""
        self._require_more_than_reading()
        clone, id = await self._own_clone(), f"{self.turn.id}/setup/{self.active.record.reopened}"
        if self.active.record.setup and not await commands.finished(self.active, id):
            await commands.set_up(self.active, id, self.stage.id, clone)
        ask = self.active.equipment.shell.ask
        return await ask(context, arguments) if ask else None


async def unresolved(workspace: Workspace, commit: str, conflicts: Sequence[str]) -> list[str]:
    """The files that still hold a marker, and the versions still set aside."""
    aside = [p for p in conflicts if _SET_ASIDE.search(p) and await workspace.read(commit, p) is not None]
    return [*await workspace.markers(commit, conflicts), *aside]


def clone_name(turn: Turn) -> str:
    return f"{turn.seat}.{turn.candidate}" if turn.candidate else turn.seat


def commit_message(turn_id: str) -> str:
    return f"Work of turn {turn_id}"
