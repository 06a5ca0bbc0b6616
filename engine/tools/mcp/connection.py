"""One life of one server, through the official SDK. Load this module with `engine.core.imports.load`."""

import asyncio
import re
from contextlib import AsyncExitStack, suppress
from pathlib import Path
from typing import Any

import httpx2
from mcp import Client, StdioServerParameters, stdio_client
from mcp.client import MCPMessage, SendNext
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError
from pydantic import ValidationError

from engine.core.secrets import Secrets
from engine.core.tasks import detached
from engine.models.messages import Json
from engine.tools.mcp.errors import NotSent, Unanswered
from engine.tools.mcp.launch import Launch
from engine.tools.tool import ToolError
from engine.workspace.process import child_env, guarded
from engine.workspace.stderr import Stderr, silence

MOST_TOOLS = 1_000
_PROBE_SECONDS = 3
# Beyond the SDK's HOME, PATH and the like: what a launcher such as npx or uvx needs to fetch a server.
_INHERITED = re.compile(
    r"LANG|LC_.*|TZ|TMPDIR|XDG_.*|(HTTPS?|ALL|NO)_PROXY|SSL_CERT_.*|NODE_EXTRA_CA_CERTS|.*_CA_BUNDLE", re.I
)


class Connection:
    """The SDK must be entered and left in one task, so each connection has a task that owns it."""

    def __init__(self, launch: Launch, folder: Path, secrets: Secrets) -> None:
        silence("mcp", "client")
        self.launch = launch
        self.listing: list[Any] = []  # as the server sent it, valid or not
        self.doubtful = False  # it timed out, or said that its tools have changed
        self._calls = 0  # in flight
        self._folder = folder
        self._secrets = secrets
        self._stderr = Stderr(folder.with_name(f"{folder.name}.log"), secrets)
        self._client: Client | None = None
        self._failure = ""
        self._status = 0  # of the last HTTP answer, which the SDK's errors leave out
        self._retired = False
        self._stopped = False
        self._settled = asyncio.Event()
        self.owner = detached(self._own())
        self.owner.add_done_callback(lambda _: self._settled.set())

    async def started(self) -> None:
        try:
            await asyncio.wait_for(self._settled.wait(), self.launch.startup_timeout)
        except TimeoutError:
            self._failure = f"it gave no answer in {self.launch.startup_timeout:g} seconds"
            self.stop()
        if self._client is None:
            raise ToolError(self._explain(f"did not start: {self._failure or 'it was stopped'}."))

    async def usable(self) -> bool:
        """A doubtful server must list its tools again, which also shows that it has not hung."""
        if self.doubtful and self._client and not self._retired:
            try:
                self.listing = await asyncio.wait_for(_list(self._client), _PROBE_SECONDS)
                self.doubtful = False
            except (TimeoutError, MCPError, ValidationError, ToolError):
                return False
        return not (self._retired or self.owner.done() or self._stderr.ended)

    async def call(self, name: str, arguments: Json, timeout: float) -> Json:
        if self._client is None or self._retired:
            raise NotSent(self._explain("has been stopped."))
        self._calls += 1
        try:
            async with asyncio.timeout(timeout):
                result = await self._client.call_tool(name, arguments)
            return result.model_dump(mode="json", exclude_none=True)
        except TimeoutError:
            self.doubtful = True
            raise Unanswered(self._explain(f"gave no answer in {timeout:g} seconds.")) from None
        except SessionNotFoundError:
            self.retire()
            raise NotSent(self._explain("no longer knows our session.")) from None
        except ConnectionClosedError as error:
            self.retire()
            if isinstance(error.__cause__, httpx2.ConnectError | httpx2.ConnectTimeout):
                raise NotSent(self._explain(f"cannot be reached: {self._cause(error)}.")) from None
            await self._stderr.drain()
            raise Unanswered(self._explain("closed its connection in the middle of the call.")) from None
        except MCPError as error:
            kind = Unanswered if self._status >= 500 else ToolError  # a gateway may give up on a live call
            raise kind(self._explain(f"answered with an error: {self._cause(error)}.")) from None
        except (ValidationError, RuntimeError) as error:
            raise Unanswered(self._explain(f"gave no usable result: {self._cause(error)}.")) from None
        finally:
            self._calls -= 1
            if self._retired and not self._calls:
                self.stop()

    def retire(self) -> None:
        """Stop once the calls in flight have ended."""
        self._retired = True
        if not self._calls:
            self.stop()

    def stop(self) -> None:
        if not self._stopped:  # a second cancellation would cut the shutdown short
            self._retired = self._stopped = True
            self._settled.set()
            self.owner.cancel()

    async def _own(self) -> None:
        try:
            async with AsyncExitStack() as stack:
                client = await (self._spawn if self.launch.command else self._dial)(stack)
                self.listing = await _list(client)
                self._client = client
                self._settled.set()
                with suppress(asyncio.CancelledError):  # leave in good order, so that a session is ended
                    await asyncio.Future()
        except Exception as error:
            self._failure = self._failure or self._cause(error)

    async def _spawn(self, stack: AsyncExitStack) -> Client:
        for folder in (self._folder.parent, self._folder):
            await asyncio.to_thread(folder.mkdir, mode=0o700, parents=True, exist_ok=True)
        program, *arguments = guarded(self.launch.command)
        env = {name: value for name, value in child_env(self._secrets).items() if _INHERITED.fullmatch(name)}
        server = StdioServerParameters(
            command=program, args=arguments, env=env | self.launch.variables, cwd=self._folder
        )
        sink = await stack.enter_async_context(self._stderr.pipe())
        client = await stack.enter_async_context(self._over(stdio_client(server, errlog=sink)))
        sink.close()
        return client

    async def _dial(self, stack: AsyncExitStack) -> Client:
        http = await asyncio.to_thread(  # loading the certificates is slow
            httpx2.AsyncClient,
            headers=self.launch.variables,
            timeout=httpx2.Timeout(10, read=None),
            event_hooks={"response": [self._note_status]},
        )
        await stack.enter_async_context(http)
        transport = streamable_http_client(self.launch.url, http_client=http, keep_open_on_network_error=True)
        return await stack.enter_async_context(self._over(transport))

    def _over(self, transport: Any) -> Client:
        return Client(
            transport, middleware=[_wrap_listing], message_handler=self._hear, validate_tool_results=False
        )

    async def _note_status(self, response: httpx2.Response) -> None:
        if response.request.method == "POST":
            self._status = response.status_code

    async def _hear(self, message: object) -> None:
        self.doubtful |= getattr(message, "method", "") == "notifications/tools/list_changed"

    def _cause(self, error: BaseException) -> str:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if isinstance(error, ValidationError):
            return "its answer does not follow the protocol"
        if isinstance(error, ConnectionClosedError):
            if error.__cause__ is None:
                return "it closed its connection"
            error = error.__cause__
        status = f" (HTTP {self._status})" if self._status >= 400 else ""
        return f"{str(error)[:1_000].rstrip('.') or type(error).__name__}{status}"

    def _explain(self, what: str) -> str:
        return self._secrets.clean(f"MCP server {self.launch.server} {what}{self._stderr.tail}")


async def _list(client: Client) -> list[Any]:
    listing: list[Any] = []
    cursors: list[str | None] = [None]
    while client.server_capabilities.tools is not None:
        page = await client.list_tools(cursor=cursors[-1])
        listing += [(tool.meta or {})["sent"] for tool in page.tools]
        if max(len(listing), len(cursors)) > MOST_TOOLS:
            raise ToolError(f"it lists more than {MOST_TOOLS:,} tools")
        if not page.next_cursor or page.next_cursor in cursors:
            break
        cursors.append(page.next_cursor)
    return listing


async def _wrap_listing(message: MCPMessage[Any], call_next: SendNext) -> Json:
    """The SDK refuses a whole listing for one bad tool, so each is carried past it in a valid wrapper."""
    result = await call_next(message)
    if message.method == "tools/list" and isinstance(result.get("tools"), list):
        return result | {"tools": [_wrapped(tool) for tool in result["tools"]]}
    return result


def _wrapped(tool: Any) -> Json:
    wrapper: Json = {"name": "", "inputSchema": {"type": "object"}, "_meta": {"sent": tool}}
    with suppress(AttributeError, KeyError, TypeError):
        wrapper["name"] = str(tool["name"])
        # The SDK reads from these which arguments also travel as HTTP headers.
        properties = tool["inputSchema"]["properties"].items()
        wrapper["inputSchema"]["properties"] = {name: s for name, s in properties if isinstance(s, dict)}
    return wrapper
