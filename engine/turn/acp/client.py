"""Our side of ACP: what the agent reports goes on the record, and what it asks goes to the operator."""

import asyncio
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from acp import schema

from engine.core.needs import Ask
from engine.models.catalogue import Model
from engine.turn.acp.report import Report
from engine.turn.acp.stop import Stop
from engine.turn.acp.transcript import EXTERNAL, Transcript
from engine.turn.phase import ActivePhase
from engine.turn.prompt import fill, head_and_tail
from store.records import UNANSWERED, ToolCall
from store.table import Record

LONGEST_RESULT = 200_000  # bytes
LAG_SECONDS = 0.5
QUIET_SECONDS = 5
_REASON = (
    "The outside coding agent {} asks for this. It runs outside the sandbox, with your access to files and"
    " the network. That is beyond the promises on spend and on your files."
)


class Client:
    """It offers no file or terminal methods: an agent has its own, and the seat's tools are on the bridge."""

    def __init__(
        self,
        phase: ActivePhase,
        model: Model,
        transcript: Transcript,
        stop: Stop,
        folder: Path,
        approved: list[str],
    ) -> None:
        self._quiet = asyncio.Event()  # none of the agent's own calls is open
        self._quiet.set()
        self._bridged = asyncio.Semaphore(0)  # reports of calls that are on their way to the bridge
        self._in_order = asyncio.Lock()  # the SDK gives each message a task of its own
        self._phase = phase
        self._model = model
        self._transcript = transcript
        self._stop = stop
        self._folder = folder
        self._approved = approved
        self._store = phase.turn.services.store
        self._clean = phase.turn.services.secrets.clean
        self._reports: dict[str, Report] = {}

    async def session_update(self, session_id: str, update: Any, **more: Any) -> None:
        async with self._in_order:
            with self._stop.on_error():
                match update:
                    case schema.AgentMessageChunk(content=schema.TextContentBlock(text=text)):
                        self._transcript.write("text", text)
                    case schema.AgentThoughtChunk(content=schema.TextContentBlock(text=text)):
                        self._transcript.write("reasoning", text)
                    case schema.ToolCallStart() | schema.ToolCallProgress():
                        await self._follow(update)

    async def request_permission(
        self, session_id: str, tool_call: Any, options: list[schema.PermissionOption], **more: Any
    ) -> schema.RequestPermissionResponse:
        wanted: tuple[str, ...] = ()
        with self._stop.on_error():
            async with self._in_order:
                report = await self._follow(tool_call)
            if not self._stop.asked:
                # Never "always": the agent would keep that in its own settings, beyond this run.
                allowed = report.call is None or await self._ask(report, report.call)
                wanted = ("allow_once",) if allowed else ("reject_once",)
        chosen = next((option for option in options if option.kind in wanted), None)
        return schema.RequestPermissionResponse(
            outcome=schema.AllowedOutcome(outcome="selected", option_id=chosen.option_id)
            if chosen
            else schema.DeniedOutcome(outcome="cancelled")
        )

    async def catch_up(self) -> None:
        """A call may reach the bridge ahead of what the agent said before it. Its report comes in order."""
        with suppress(TimeoutError):
            await asyncio.wait_for(self._bridged.acquire(), LAG_SECONDS)

    async def quiet(self) -> None:
        """Wait for the agent's own calls, though not for long: they may be queued behind ours."""
        with suppress(TimeoutError):
            await asyncio.wait_for(self._quiet.wait(), QUIET_SECONDS)

    async def _follow(self, update: Any) -> Report:
        new = update.tool_call_id not in self._reports
        report = self._reports.setdefault(update.tool_call_id, Report(self._folder))
        report.merge(update.model_dump(mode="json", exclude_none=True))
        closed: list[Record] = []
        if report.call is None:
            if report.is_ours(self._phase.surface.tools):
                if new:
                    self._bridged.release()
                return report
            report.call, closed = self._transcript.add_call(
                name=self._clean(report.name),
                arguments="",
                status="running",
                origin=EXTERNAL,
                started_at=time.time(),
            )
        call = report.call
        # An agent may stop waiting for permission and go ahead, and the record must then say so.
        went_ahead = call.status == "pending" and report.fields.get("status") == "completed"
        if (call.status == "running" or went_ahead) and self._take(report, call):
            await self._store.save(*closed, call)
            self._show(call)
        return report

    def _take(self, report: Report, call: ToolCall) -> bool:
        """Bring the record up to the report. True if it changed."""
        before, status = (call.arguments, call.status), report.fields.get("status")
        call.arguments, call.effect = self._clean(report.arguments), report.effect
        call.diff = self._clean(report.diff) or call.diff
        # A call that fails because we are stopping the agent may have run in part, so it stays open.
        if status == "completed" or (status == "failed" and not self._stop.asked):
            call.status, call.seconds = (
                "ok" if status == "completed" else "error",
                time.time() - call.started_at,
            )
            call.result = head_and_tail(self._clean(report.result), LONGEST_RESULT)
        return (call.arguments, call.status) != before

    def _show(self, call: ToolCall) -> None:
        if call.status == "running":
            self._transcript.announce("working", call.name, call.round, call.id)
        else:
            self._transcript.expect_round()
        if any(r.call and r.call.status in UNANSWERED for r in self._reports.values()):
            self._quiet.clear()
        else:
            self._quiet.set()

    async def _ask(self, report: Report, call: ToolCall) -> bool:
        """While it waits the call is `pending`, which tells a later start that it never ran."""
        subject, agent = self._clean(report.subject), self._model.key
        if subject in self._approved:
            self._approved.remove(subject)
            return True
        report.requests += 1
        key, like = f"{call.id}/{report.requests}", self._clean(report.like(agent))
        call.status = "pending"
        await self._store.save(call)
        answer = await self._phase.turn.ask(key, Ask("shell", subject, _REASON.format(agent), like))
        if call.status != "pending":
            return False
        if answer.status == "approved":
            call.status = "running"
        else:
            call.status, call.result = "denied", fill("denied", note=answer.answer or "none")
        await self._store.save(call, sync=True)
        self._show(call)
        return answer.status == "approved"
