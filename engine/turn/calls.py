"""One tool call: the gate, the approval, the intent, the result."""

import asyncio
import json
import logging
import time
from contextlib import AsyncExitStack
from typing import Any

from engine.core import full_disk
from engine.core.errors import Failure, Parked, Refused
from engine.core.events import Activity
from engine.tools.tool import Context, Output, Tool, ToolError
from engine.turn import nested_guides
from engine.turn.phase import ActivePhase
from engine.turn.prompt import fill, head_and_tail
from store.errors import StoreError
from store.records import CallStatus, Json, ToolCall

LONGEST_RESULT = 20_000_000  # characters
log = logging.getLogger(__name__)


async def answer(phase: ActivePhase, call: ToolCall) -> None:
    """Give the call its result, and commit it. A call that parks stays unanswered."""
    if call.status == "running" and call.effect == "write":
        return await _record(phase, call, "interrupted", Output(fill("interrupted")))
    phase.turn.halt.check()
    async with AsyncExitStack() as held:
        tool = None
        try:
            tool = phase.surface.lookup(call.name)
            status, output = await _run(phase, call, tool, held)
        except (Parked, Failure, StoreError):
            raise
        except Exception as error:
            if full_disk.caused(error):
                if call.status == "running" and call.effect == "write":  # any other is run again
                    await _record(phase, call, "error", Output(fill("disk_was_full")))
                raise full_disk.pause() from error
            status, output = "error", Output(str(error))
            if not isinstance(error, ToolError | Refused):
                log.exception("The tool %s crashed", call.name)
                output = Output(f"The tool {call.name} crashed: {type(error).__name__}: {error}")
        return await _record(phase, call, status, output, tool.result_limit if tool else None)


async def refuse(phase: ActivePhase, call: ToolCall, reason: str) -> None:
    await _record(phase, call, "error", Output(reason))


async def _run(
    phase: ActivePhase, call: ToolCall, tool: Tool, held: AsyncExitStack
) -> tuple[CallStatus, Output]:
    turn, services = phase.turn, phase.turn.services
    closing = tool is phase.surface.closing
    if closing and phase.record.ending == "submitted":
        raise ToolError("Not run: this phase has already been submitted.")
    arguments = tool.parse(read_arguments(call.arguments))
    if closing:  # the work is about to be checked, so nothing may still be changing it
        await phase.background.stop_all("when you submitted")
    call.effect, call.surface = tool.effect, tool.surface
    call.origin = f"mcp:{tool.server}" if tool.server else "builtin"
    context = Context(
        turn.org,
        turn.seat,
        turn.record,
        phase.record,
        call,
        turn.halt,
        services.secrets,
        turn.assignment.clone,
        services.bus,
        phase.background,
        skill_file=turn.skill_file,
    )
    if closing and (objection := await nested_guides.objection(phase)):
        return "error", objection
    if tool.ask and (ask := await tool.ask(context, arguments)):
        approval = await turn.ask(call.id, ask)
        if approval.status != "approved":
            return "denied", Output(fill("denied", note=approval.answer or "none"))
    if tool.lock:
        await held.enter_async_context(tool.lock)
    call.started_at = call.started_at or time.time()
    if tool.effect in ("write", "reentrant"):
        call.status = "running"
        await services.store.save(call, sync=tool.effect == "write")
    services.bus.publish(
        Activity(call.turn_id, call.phase_id, turn.seat.handle, "working", tool.name, call.round, call.id)
    )
    began = time.monotonic()
    try:
        result = await tool.run(context, arguments)
    finally:
        call.seconds += time.monotonic() - began
    output = Output(result) if isinstance(result, str) else result
    if closing and output.ok:
        phase.record.ending = "submitted"
        phase.record.submission = (
            arguments if isinstance(arguments, dict) else arguments.model_dump(mode="json")
        )
        output.records = [*output.records, phase.record]
    return "ok" if output.ok else "error", output


def read_arguments(text: str) -> Json:
    try:
        arguments: Any = json.loads(text.strip() or "{}")
        json.dumps(arguments, allow_nan=False, ensure_ascii=False).encode()  # no NaN, no half a character
    except (ValueError, RecursionError) as error:
        raise ToolError(f"Not run: the arguments are not valid JSON ({error}). Call it again.") from None
    if not isinstance(arguments, dict):
        raise ToolError("Not run: the arguments must be one JSON object. Call it again.")
    return arguments


async def _record(
    phase: ActivePhase, call: ToolCall, status: CallStatus, output: Output, limit: int | None = None
) -> None:
    services, guides = phase.turn.services, await nested_guides.new_for(phase, output.paths)
    call.status, call.images = status, list(output.images)
    call.diff = services.secrets.clean(output.diff)
    call.result = services.secrets.clean(output.text)
    if len(call.result) > LONGEST_RESULT:
        call.result = await asyncio.to_thread(head_and_tail, call.result, LONGEST_RESULT)
    hint = f' Call read_result with id "{call.id}" and offset {{offset}} to read on.'
    shown = head_and_tail(call.result, phase.surface.room, characters=limit or Tool.result_limit, hint=hint)
    call.shown = "" if shown is call.result else shown + guides
    call.result += guides
    await services.store.save(call, *output.records)
