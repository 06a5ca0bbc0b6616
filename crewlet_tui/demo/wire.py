"""The scripted model, behind the same door as any other."""

import asyncio
import json
import re
from typing import Literal

from crewlet_tui.demo.scenes import next_reply
from engine.models import size
from engine.models.catalogue import Model
from engine.models.messages import Assistant, Call, Json, OnDelta, Reply, Request, Usage

_FIRST_WORD_SECONDS = 0.7
_WORD_SECONDS = 0.09
_LINGERING = 2.4  # times slower, which leaves time to type a note


class ScriptedWire:
    def __init__(self, script: Json, pace: float) -> None:
        self._script = script
        self._pace = pace

    async def send(
        self, model: Model, key: str, request: Request, max_output: int, on_delta: OnDelta | None
    ) -> Reply:
        line = next_reply(self._script, request)
        pace = self._pace * (_LINGERING if line.get("lingers") else 1)
        await asyncio.sleep(_FIRST_WORD_SECONDS * pace)
        await _stream("reasoning", line.get("think", ""), pace, on_delta)
        await _stream("text", line["say"], pace, on_delta)
        calls = [
            Call(f"call_{len(request.messages)}_{number}", name, json.dumps(arguments))
            for number, call in enumerate(line["calls"])
            for name, arguments in call.items()
        ]
        message = Assistant(line["say"], line.get("think", ""), calls)
        message.usage = _usage(model, request, message, max_output)
        return Reply(message, "tool_use" if calls else "end")


async def _stream(
    kind: Literal["text", "reasoning"], text: str, pace: float, on_delta: OnDelta | None
) -> None:
    for word in re.findall(r"\S+\s*", text):
        if on_delta:
            on_delta(kind, word)
        await asyncio.sleep(_WORD_SECONDS * pace)


def _usage(model: Model, request: Request, message: Assistant, max_output: int) -> Usage:
    """As a vendor with a prompt cache would count, and within what the meter reserved."""
    read = min(size.estimate(request), size.bound(request, model))
    earlier = [one.usage.input for one in request.messages if isinstance(one, Assistant) and one.usage]
    written = len(message.text + message.reasoning) + sum(len(call.arguments) for call in message.calls)
    return Usage(read, min(20 + written // 3, max_output), cache_read=min(max(earlier, default=0), read))
