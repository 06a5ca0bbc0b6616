"""The org's MCP servers: which a seat may use, and their tools."""

import asyncio
import json
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from engine.core.events import Bus, Event, Notice, OrgReloaded
from engine.core.imports import load
from engine.core.needs import Ask
from engine.core.secrets import Secrets
from engine.models.messages import Json
from engine.org.chart import Org, Seat
from engine.org.links import BUILT_IN_TOOLS
from engine.org.names import suggest
from engine.org.schema import McpServer
from engine.tools.mcp.errors import Unanswered
from engine.tools.mcp.instance import Instance
from engine.tools.mcp.launch import Launch, resolve, seat_variables
from engine.tools.mcp.names import Names, acceptable
from engine.tools.mcp.results import output
from engine.tools.tool import Context, Output, Tool, ToolError

if TYPE_CHECKING:
    from engine.tools.mcp.definitions import Definition

Key = tuple[str, str]  # a server, and the seat whose own instance it is or "" for the shared one
_UNKNOWN = "The outcome is unknown: check whether the call took effect before you repeat it."


class McpServers:
    def __init__(self, org: Callable[[], Org], state: Path, secrets: Secrets, bus: Bus) -> None:
        self._org = org
        self._folder = state.absolute() / "mcp"
        self._secrets = secrets
        self._bus = bus
        self._names = Names(self._folder / "names.json")
        self._instances: dict[Key, Instance] = {}
        self._tools: dict[Key, tuple[Org, list[Any], dict[str, Tool]]] = {}  # and what they were made from
        self._making = asyncio.Lock()
        self._told: set[str] = set()
        self._closed = False
        self._unsubscribe = bus.subscribe(self._reloaded)

    def names(self, seat: Seat) -> list[str]:
        """The servers that the seat may use. One that might hold a tool granted by name is among them."""
        org = self._org()
        return [
            entry.name
            for entry in org.file.mcp_servers
            if (entry.shared or seat_variables(org, seat, entry.name) is not None)
            and self._grants(seat, entry) != set()
        ]

    async def tools(self, seat: Seat, server: str) -> list[Tool]:
        """The seat's tools on a server, which starts if it must. Raises ToolError."""
        entry, key = self._find(seat, server)
        org = self._org()
        try:
            listing = await self._instance(key).listing(self._launch(key))
        except ToolError as error:
            self._tell(str(error).partition("\n")[0])
            raise
        async with self._making:
            made = self._tools.get(key)
            if made is None or made[0] is not org or made[1] is not listing:
                made = self._tools[key] = org, listing, await self._make(org, entry, key, listing)
        grants = self._grants(seat, entry)
        return [tool for wanted, tool in made[2].items() if grants is None or grants & {wanted, tool.name}]

    async def close(self) -> None:
        self._closed = True
        self._unsubscribe()
        await asyncio.gather(*(instance.close() for instance in self._instances.values()))

    def _grants(self, seat: Seat, entry: McpServer) -> set[str] | None:
        """The seat's grants that could name a tool of this server. None grants them all."""
        if seat.role.tools is None or entry.name in seat.role.tools:
            return None
        others = {*BUILT_IN_TOOLS, *(each.name for each in self._org().file.mcp_servers)}
        starts = (entry.tool_prefix, acceptable(entry.name))
        return {name for name in seat.role.tools if name not in others and name.startswith(starts)}

    def _find(self, seat: Seat, server: str) -> tuple[McpServer, Key]:
        names = self.names(seat)
        if server not in names:
            raise ToolError(f"You have no MCP server called {server!r}. {suggest(server, names)}".strip())
        entry = self._entry(server)
        own = not entry.shared or seat_variables(self._org(), seat, server)
        return entry, (server, seat.handle if own else "")

    def _entry(self, server: str) -> McpServer:
        for entry in self._org().file.mcp_servers:
            if entry.name == server:
                return entry
        raise ToolError(f"MCP server {server} is no longer in the org file.")

    def _launch(self, key: Key) -> Launch:
        org, (server, handle) = self._org(), key
        entry = self._entry(server)
        own = seat_variables(org, org.seats[handle], server) if handle in org.seats else None
        if own is None and (handle or not entry.shared):
            raise ToolError(f"MCP server {server} is no longer set up for this seat.")
        return resolve(org, entry, own or {}, self._secrets)

    def _instance(self, key: Key) -> Instance:
        if self._closed:
            raise ToolError(f"MCP server {key[0]} has been shut down.")
        if key not in self._instances:
            name = ".".join(_file_name(part) for part in key if part)
            self._instances[key] = Instance(self._folder / "servers" / name, self._secrets)
        return self._instances[key]

    def _reloaded(self, event: Event) -> None:
        if isinstance(event, OrgReloaded):
            for key, instance in self._instances.items():
                try:
                    instance.keep_only(self._launch(key))
                except ToolError:
                    instance.keep_only(None)

    async def _make(self, org: Org, entry: McpServer, key: Key, listing: list[Any]) -> dict[str, Tool]:
        """The tools, by their names with the prefix."""
        reader = await load("engine.tools.mcp.definitions")
        definitions, left_out = await asyncio.to_thread(reader.read, listing)
        if left_out:
            self._tell(f"MCP server {entry.name} has tools that no model can use: {'; '.join(left_out)}.")
        wanted = {entry.tool_prefix + definition.name: definition for definition in definitions}
        servers = [each.name for each in org.file.mcp_servers]
        try:
            names = await asyncio.to_thread(
                self._names.assign, entry.name, list(wanted), servers, BUILT_IN_TOOLS
            )
        except OSError as error:
            raise ToolError(f"The tool names of MCP server {entry.name} cannot be saved: {error}") from None
        return {want: self._tool(org, entry, key, names[want], each) for want, each in wanted.items()}

    def _tool(self, org: Org, entry: McpServer, key: Key, name: str, definition: "Definition") -> Tool:
        spellings = (definition.name, entry.tool_prefix + definition.name, name)
        stated = [
            entry.tool_annotations[each].read_only for each in spellings if each in entry.tool_annotations
        ]
        writes = not next((each for each in stated if each is not None), definition.read_only)

        def as_sent(arguments: Json) -> Json:
            return {definition.renamed.get(each, each): value for each, value in arguments.items()}

        async def run(_: Context, arguments: Json) -> Output:
            timeout = self._entry(entry.name).request_timeout_seconds
            try:
                result = await self._instance(key).call(
                    self._launch(key), definition.name, as_sent(arguments), timeout
                )
            except Unanswered as error:
                cause, _break, stderr = str(error).partition("\n")
                advice = _UNKNOWN if writes else "You may try again."
                raise ToolError(f"{cause} {advice}\n{stderr}".strip()) from None
            return await asyncio.to_thread(output, result, self._secrets)

        async def ask(_: Context, arguments: Json) -> Ask:
            like = f"{entry.name}: {definition.name}"
            reason = "It runs outside the sandbox: no diff shows what it changes, and no budget limits it."
            return Ask("mcp", f"{like} {json.dumps(as_sent(arguments), ensure_ascii=False)}", reason, like)

        return Tool(
            name,
            self._secrets.clean(definition.description),
            definition.schema,
            run,
            "write" if writes else "read",
            ask=ask if writes and org.file.approvals.mcp_writes == "ask" else None,
            surface=entry.name if writes else "",
            server=entry.name,
        )

    def _tell(self, text: str) -> None:
        if text not in self._told and not self._closed:
            self._told.add(text)
            self._bus.publish(Notice(self._secrets.clean(text), "warning"))


def _file_name(name: str) -> str:
    """A name that had to be changed gets a digest, so that two names never share a folder."""
    plain = acceptable(name)
    return plain if plain == name else acceptable(name, [plain])
