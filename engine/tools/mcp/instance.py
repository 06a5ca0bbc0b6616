"""One server for one seat or for all, kept running from first use."""

import asyncio
from pathlib import Path
from typing import TYPE_CHECKING, Any

from engine.core.imports import load
from engine.core.secrets import Secrets
from engine.models.messages import Json
from engine.tools.mcp.errors import NotSent
from engine.tools.mcp.launch import Launch
from engine.tools.tool import ToolError

if TYPE_CHECKING:
    from engine.tools.mcp.connection import Connection


class Instance:
    def __init__(self, folder: Path, secrets: Secrets) -> None:
        self._folder = folder
        self._secrets = secrets
        self._current: Connection | None = None
        self._running: set[Connection] = set()  # with those that are still stopping
        self._lock = asyncio.Lock()
        self._closed = False

    async def listing(self, launch: Launch) -> list[Any]:
        """The same list for as long as it holds. A server that has died is not restarted for it."""
        current = self._current
        if current and current.launch == launch and current.listing and not current.doubtful:
            return current.listing
        return (await self._connect(launch)).listing

    async def call(self, launch: Launch, name: str, arguments: Json, timeout: float) -> Json:
        try:
            return await (await self._connect(launch)).call(name, arguments, timeout)
        except NotSent:
            return await (await self._connect(launch)).call(name, arguments, timeout)

    def keep_only(self, launch: Launch | None) -> None:
        if self._current and self._current.launch != launch:
            self._current.retire()
            self._current = None

    async def close(self) -> None:
        self._closed = True
        for connection in self._running:
            connection.stop()
        await asyncio.gather(*(connection.owner for connection in self._running), return_exceptions=True)

    async def _connect(self, launch: Launch) -> "Connection":
        module = await load("engine.tools.mcp.connection")
        async with self._lock:
            if self._current and not (self._current.launch == launch and await self._current.usable()):
                self.keep_only(None)
            if self._closed:
                raise ToolError(f"MCP server {launch.server} has been shut down.")
            if self._current is None:
                new = self._current = module.Connection(launch, self._folder, self._secrets)
                self._running.add(new)
                new.owner.add_done_callback(lambda _: self._running.discard(new))
            connection: Connection = self._current
        await connection.started()  # outside the lock, so that all who wait share one attempt
        return connection
