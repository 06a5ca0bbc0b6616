"""The phase's tools as an MCP server, on a private socket that takes only this agent's token."""

import asyncio
import json
import secrets
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from itertools import count
from pathlib import Path
from typing import Any, cast

from acp import schema
from mcp import types
from mcp.server.lowlevel import NotificationOptions, Server
from mcp.server.stdio import stdio_server

from engine.turn import calls
from engine.turn.acp import relay
from engine.turn.acp.client import Client
from engine.turn.acp.reentry import SERVER
from engine.turn.acp.stop import Stop
from engine.turn.acp.transcript import Transcript
from engine.turn.phase import ActivePhase
from store.records import UNANSWERED, ToolCall

LONGEST_LINE = 50_000_000  # bytes
PROGRESS_SECONDS = 5  # agents give up on a call that stays silent, as one that awaits approval would
_STOPPING = "The turn is stopping. Do nothing more."


class Bridge:
    def __init__(self, phase: ActivePhase, transcript: Transcript, stop: Stop, client: Client) -> None:
        self._phase = phase
        self._transcript = transcript
        self._stop = stop
        self._client = client
        self._token = secrets.token_hex(16)
        self._one_at_a_time = asyncio.Lock()
        self._answering: list[asyncio.Task[ToolCall]] = []
        self._abandoned: dict[tuple[str, str], asyncio.Task[ToolCall]] = {}
        self._connections: list[asyncio.Task[None]] = []

    @asynccontextmanager
    async def open(self, socket: Path) -> AsyncIterator[schema.McpServerStdio]:
        """Gives the entry by which the agent reaches it."""

        def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            self._connections.append(asyncio.create_task(self._serve(reader, writer)))

        listener = await asyncio.start_unix_server(accept, socket, limit=LONGEST_LINE)
        try:
            yield schema.McpServerStdio(
                name=SERVER,
                command=sys.executable,
                args=["-I", "-S", relay.__file__, str(socket)],
                env=[schema.EnvVariable(name=relay.TOKEN, value=self._token)],
            )
        finally:
            listener.close()
            tasks = [*self._connections, *self._answering]
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

    async def drain(self) -> None:
        """Let the calls in flight finish, whatever has become of the agent."""
        if self._answering:
            await asyncio.wait(self._answering)

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            if secrets.compare_digest((await reader.readline()).strip(), self._token.encode()):
                server: Server[Any] = Server(SERVER, on_list_tools=self._list, on_call_tool=self._call)
                options = server.create_initialization_options(NotificationOptions(tools_changed=True))
                lines = cast(Any, _Lines(reader, writer))
                async with stdio_server(lines, lines) as (incoming, outgoing):
                    await server.run(incoming, outgoing, options)
        finally:
            writer.close()

    async def _list(self, context: Any, params: Any) -> types.ListToolsResult:
        return types.ListToolsResult(
            tools=[
                types.Tool(name=spec.name, description=spec.description, input_schema=spec.schema)
                for spec in self._phase.surface.specs
            ]
        )

    async def _call(self, context: Any, params: types.CallToolRequestParams) -> types.CallToolResult:
        await self._client.catch_up()
        if self._stop.asked:
            return _result(_STOPPING, ok=False)
        specs = self._phase.surface.specs
        asked = (params.name, json.dumps(params.arguments or {}, ensure_ascii=False))
        # An agent that gave up on a call and asks again gets that call's result, not a second effect.
        answering = self._abandoned.pop(asked, None) or self._start(*asked)
        try:
            for beat in count(1):
                if (await asyncio.wait([answering], timeout=PROGRESS_SECONDS))[0]:
                    break
                await context.session.report_progress(beat)
        except asyncio.CancelledError:
            self._abandoned[asked] = answering
            raise
        call = answering.result()
        if call.status in UNANSWERED:
            return _result(_STOPPING, ok=False)
        if self._phase.surface.specs != specs:
            await context.session.send_tool_list_changed()
        result = _result(call.shown or call.result, ok=call.status == "ok")
        result.content += [types.ImageContent(data=i["data"], mime_type=i["media_type"]) for i in call.images]
        return result

    def _start(self, name: str, arguments: str) -> asyncio.Task[ToolCall]:
        call, closed = self._transcript.add_call(name=name, arguments=arguments)
        saved = self._phase.turn.services.store.save(*closed, call)
        self._answering.append(asyncio.create_task(self._answer(call, saved)))
        return self._answering[-1]

    async def _answer(self, call: ToolCall, saved: asyncio.Future[None]) -> ToolCall:
        closing = self._phase.surface.closing
        with self._stop.on_error():
            await saved
            if closing and call.name == closing.name:
                await self._client.quiet()  # so that it is checked against the calls made beside it
            async with self._one_at_a_time:
                if self._stop.cause is None and self._phase.record.ending != "submitted":
                    await calls.answer(self._phase, call)
            if self._phase.record.ending == "submitted":
                self._stop.ask()
            elif not self._stop.asked:
                self._transcript.expect_round()
        return call


class _Lines:
    """A socket in the shape of the text files that the SDK's stdio transport takes."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader = reader
        self._writer = writer

    async def __aiter__(self) -> AsyncIterator[str]:
        async for line in self._reader:
            yield line.decode(errors="replace")

    async def write(self, text: str) -> None:
        self._writer.write(text.encode())

    async def flush(self) -> None:
        await self._writer.drain()


def _result(text: str, *, ok: bool) -> types.CallToolResult:
    return types.CallToolResult(content=[types.TextContent(text=text)], is_error=not ok)
