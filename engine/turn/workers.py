"""`delegate`: short-lived workers that only read, in waves, on one slice of the budget."""

import asyncio
import json
import logging
import re
import time
from dataclasses import dataclass, field
from typing import Any

from engine.budget.limits import Slice
from engine.budget.meter import SliceSpent
from engine.core import imports
from engine.core.errors import Failure, Parked
from engine.core.halt import busy, working
from engine.core.tasks import side_by_side
from engine.tools.tool import Context, Tool, ToolError, tool
from engine.turn import briefing
from engine.turn.conversation import Conversation
from engine.turn.graph import Task, Tasks, waves
from engine.turn.phase import ActivePhase, Opening, Plan
from engine.turn.phases import Phases
from engine.turn.prompt import Section, fill
from engine.turn.surface import OWN_TOOLS, Surface
from store.errors import StoreError
from store.records import Json, Phase, Setting, ToolCall

MAX_OUTPUT = 16_000  # so that several workers' reservations fit one slice at once
DEFAULT_OUTPUT: Json = {
    "type": "object",
    "properties": {"result": {"type": "string"}, "notes": {"type": "string"}},
    "required": ["result"],
}
_PROPERTY = re.compile(r"[A-Za-z0-9_.-]{1,64}")  # a vendor refuses any other name
log = logging.getLogger(__name__)


def delegate_tool(phases: Phases) -> Tool:
    async def delegate(context: Context, asked: Tasks) -> str:
        batch = Batch(phases, phases.active[context.phase.id], context.call, asked.tasks)
        return json.dumps(await batch.run(), ensure_ascii=False, indent=1)

    templates = ", ".join(briefing.visible_workers(phases.turn.org, phases.turn.seat))
    description = fill("delegate") + (f" Templates: {templates}." if templates else "")
    return tool(delegate, "reentrant", description=description, result_limit=32_000)


@dataclass
class Batch:
    """Each worker is a phase with a stable id, so a call that is re-entered repeats no finished one."""

    phases: Phases
    parent: ActivePhase
    call: ToolCall
    tasks: list[Task]
    results: dict[str, Json] = field(default_factory=dict)

    async def run(self) -> list[Json]:
        turn = self.phases.turn
        settings = turn.org.file.turn_engine.delegation
        ordered = waves(turn, self.tasks)
        closings = {task.id: await _submit_result(task, self._setting(task, "output")) for task in self.tasks}
        slice = await self._slice()
        places = asyncio.Semaphore(settings.max_parallel)

        async def one(task: Task) -> None:
            async with places:
                with busy(+1):
                    result = self._skipped(task) or await self._work(task, closings[task.id], slice)
            self.results[task.id] = result

        try:
            async with working(settings.call_timeout_seconds):
                with busy(-1):  # the clocks now run while any worker works
                    for wave in ordered:
                        await side_by_side(map(one, wave))
        except TimeoutError:
            for task in (task for wave in ordered for task in wave if task.id not in self.results):
                self.results[task.id] = self._skipped(task) or await self._end(
                    task, "timed_out", "The call ran out of time."
                )
        return [{"id": task.id} | self.results[task.id] for task in self.tasks]

    def _id(self, task: Task) -> str:
        return f"{self.call.id}.w{self.tasks.index(task) + 1}"

    def _setting(self, task: Task, name: str) -> Any:
        """The task's own value, or else its template's."""
        own, template = getattr(task, name), self.phases.turn.org.file.workers.get(task.worker)
        return own if own not in (None, "") or template is None else getattr(template, name) or None

    async def _slice(self) -> Slice:
        turn = self.phases.turn
        store, settings = turn.services.store, turn.org.file.turn_engine.delegation
        kept = await store.get(Setting, f"slice/{self.call.id}")
        if kept is None:
            left = await turn.services.meter.left(turn.assignment.run, turn.seat.handle)
            cost, tokens = (int(amount * settings.budget_fraction) for amount in left)
            if tokens < settings.min_tokens_per_task * len(self.tasks):
                raise ToolError(f"Nothing ran: {tokens:,} tokens are too few to share. Do the work yourself.")
            kept = Setting(id=f"slice/{self.call.id}", value={"cost": cost, "tokens": tokens})
            await store.save(kept)
        return Slice(self.call.id, **kept.value)

    def _skipped(self, task: Task) -> Json | None:
        for id in task.after:
            if (status := self.results[id]["status"]) != "ok":
                return {
                    "status": "skipped_dependency_failed",
                    "error": f"It needed {id!r}, which ended as {status}.",
                }
        return None

    async def _work(self, task: Task, closing: Tool, slice: Slice) -> Json:
        try:
            return _result(await self.phases.run(await self._plan(task, closing, slice)))
        except TimeoutError:
            return await self._end(task, "timed_out", "The worker ran out of time.")
        except SliceSpent as spent:
            return await self._end(task, "budget_exhausted", str(spent))
        except Failure as failure:
            status = failure.kind if failure.kind in ("timed_out", "budget_exhausted") else "failed"
            return await self._end(task, status, str(failure), failure.kind)
        except (Parked, StoreError):
            raise
        except Exception as error:  # one worker's crash is that worker's result
            log.exception("The worker %s crashed", task.id)
            return await self._end(task, "failed", f"{type(error).__name__}: {error}", "unhandled_exception")

    async def _end(self, task: Task, status: str, error: str, kind: str = "") -> Json:
        store = self.phases.turn.services.store
        phase = await store.get(Phase, self._id(task))
        if phase is None:
            return {"status": "never_started" if status == "timed_out" else status, "error": error}
        phase.status, phase.ending, phase.error_kind, phase.error = "failed", status, kind or status, error
        phase.ended_at = phase.ended_at or time.time()
        await store.save(phase)
        await self.phases.turn.services.needs.withdraw("key GLOB ?", f"{phase.id}.*")
        return {"status": status, "error": error}

    async def _plan(self, task: Task, closing: Tool, slice: Slice) -> Plan:
        turn = self.phases.turn
        settings = turn.org.file.turn_engine.delegation
        allowed, model = self._setting(task, "tools"), self._setting(task, "model")
        named = turn.services.quirks.adjusted(turn.models[model]) if model else None
        # Naming a tool confers nothing: the grant is cut from the reads that the parent has right now.
        reads = [
            t for t in self.parent.surface.tools.values() if t.effect == "read" and t.name not in OWN_TOOLS
        ]

        async def opening(surface: Surface) -> Opening:
            persona = task.system_prompt or briefing.resolved(self._setting(task, "system_prompt"))
            system = [
                Section("persona", "Persona", persona, headed=False),
                *briefing.catalogue(surface),
                Section("worker_rules", "Rules", fill("worker")),
            ]
            answers = [
                Section(
                    f"dependency_{n}",
                    f"The answer of {id}",
                    json.dumps(self.results[id]["result"], ensure_ascii=False),
                    elastic=True,
                )
                for n, id in enumerate(task.after, 1)
            ]
            return system, [*answers, Section("task", "Task", task.prompt)]

        return Plan(
            id=self._id(task),
            kind="worker",
            title=task.id,
            host=self.call.id,
            iteration=self.parent.record.iteration,
            chain=[named] if named else (await turn.route("subagent")).chain,
            opening=opening,
            tools=[tool for tool in reads if allowed is None or tool.name in allowed],
            closing=closing,
            cap=min(self._setting(task, "max_turns") or settings.max_turns, settings.max_turns_ceiling),
            max_output=MAX_OUTPUT,
            slice=slice,
            timeout=settings.task_timeout_seconds,
        )


def _result(conversation: Conversation) -> Json:
    """Nothing is made up from a transcript: a worker that never submitted has no result."""
    if conversation.phase.ending == "submitted":
        return {"status": "ok", "result": conversation.phase.submission}
    return {"status": "no_result", "text": conversation.prose()}


async def _submit_result(task: Task, schema: Json | None) -> Tool:
    jsonschema, referencing = await imports.load("jsonschema"), await imports.load("referencing")
    schema = schema or DEFAULT_OUTPUT
    try:
        jsonschema.Draft202012Validator.check_schema(schema)
    except jsonschema.SchemaError as error:
        raise ToolError(
            f"Nothing ran. The `output` of task {task.id!r} is no JSON schema: {error.message}"
        ) from None
    if schema.get("type") != "object" or schema.keys() & {"oneOf", "anyOf", "allOf"}:
        raise ToolError(
            f"Nothing ran. The `output` of task {task.id!r} must be a plain schema of type object."
        )
    if odd := [name for name in schema.get("properties", ()) if not _PROPERTY.fullmatch(name)]:
        raise ToolError(f"Nothing ran. In task {task.id!r}, rename {odd[0]!r} with only a-z, 0-9 and _.")
    validator = jsonschema.Draft202012Validator(schema, registry=referencing.Registry())  # fetches no $ref

    async def run(context: Context, answer: Json) -> str:
        if problems := [f"{error.json_path}: {error.message}" for error in validator.iter_errors(answer)]:
            raise ToolError(f"Not accepted. {'; '.join(problems[:5])}")
        return "Recorded."

    return Tool("submit_result", "Hand back your answer. This ends your task.", schema, run, "record")
