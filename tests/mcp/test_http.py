"""Servers over HTTP."""

import asyncio
import socket

import pytest
import uvicorn
from aiohttp import web
from mcp.server import MCPServer

from engine.tools.tool import ToolError
from tests.support.mcp_crew import until
from tests.support.mcp_server import answer, toy_tools


class Site:
    """The toy server behind sessions."""

    def __init__(self):
        self.session = "first"
        self.status = 200
        self.calls = []
        self.ended = []
        self.over = asyncio.Event()

    async def handle(self, request):
        if request.method == "DELETE":
            self.ended.append(request.headers["mcp-session-id"])
        if request.method != "POST":
            return web.Response(status=405)
        if request.headers.get("mcp-session-id", self.session) != self.session:
            return web.Response(status=404)
        if self.status != 200:
            return web.Response(status=self.status)
        message = await request.json()
        if message["method"] == "tools/call":
            self.calls.append(request.headers)
            if message["params"]["name"] == "die":
                request.transport.abort()
                return web.Response()
            if message["params"]["name"] == "hang":
                await self.over.wait()
        response = answer(message, toy_tools())
        headers = {"mcp-session-id": self.session} if message["method"] == "initialize" else {}
        return web.json_response(response, headers=headers) if response else web.Response(status=202)


@pytest.fixture
async def site():
    site = Site()
    site.runner = web.ServerRunner(web.Server(site.handle))
    await site.runner.setup()
    await web.TCPSite(site.runner, "127.0.0.1", 0).start()
    site.entry = {"name": "toy", "url": f"http://127.0.0.1:{site.runner.addresses[0][1]}/mcp"}
    yield site
    site.over.set()
    await site.runner.cleanup()


async def test_the_sdks_own_server_works_over_http(rig):
    server = MCPServer("sums", log_level="ERROR")

    @server.tool()
    def add(a: int, b: int) -> int:
        return a + b

    host = uvicorn.Server(uvicorn.Config(server.streamable_http_app(), log_config=None))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        rig.load({"name": "sums", "url": f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"})
        serving = asyncio.create_task(host.serve([listener]))
        await until(lambda: host.started)
        assert (await rig.call("add", server="sums", a=2, b=3)).text == "5"
        await rig.servers.close()
        host.should_exit = True
        await serving


async def test_a_seats_variables_are_its_headers_and_its_token_is_a_secret(site, rig, monkeypatch):
    monkeypatch.setenv("ANNS", "ann-0123456789")
    ann = {"name": "Ann", "mcp_env": {"toy": {"authorization": "Bearer ${ANNS}"}}}
    rig.load(site.entry | {"headers": {"Authorization": "none", "X-Team": "acme-team-1"}}, roles=[ann])
    said = await rig.call("echo", text="ann-0123456789 of acme-team-1")
    assert site.calls[0].getall("Authorization") == ["Bearer ann-0123456789"]
    assert "[secret hidden] of acme-team-1" in said.text
    await rig.servers.close()
    assert site.ended == ["first"]


async def test_a_call_to_a_lost_session_is_made_once_in_a_new_one(site, rig):
    rig.load(site.entry)
    await rig.tools()
    site.session = "second"
    assert (await rig.call("post")).ok
    assert [headers["mcp-session-id"] for headers in site.calls] == ["second"]


async def test_a_write_whose_connection_drops_is_not_repeated(site, rig):
    rig.load(site.entry)
    with pytest.raises(ToolError, match="outcome is unknown"):
        await rig.call("die")
    assert len(site.calls) == 1
    assert (await rig.call("post")).ok


async def test_a_write_that_a_gateway_gives_up_on_has_an_unknown_outcome(site, rig):
    rig.load(site.entry)
    await rig.tools()
    site.status = 504
    with pytest.raises(ToolError, match=r"HTTP 504.*outcome is unknown"):
        await rig.call("post")


async def test_closing_ends_a_call_in_flight(site, rig):
    rig.load(site.entry)
    hanging = asyncio.create_task(rig.call("hang"))
    await until(lambda: site.calls)
    await rig.servers.close()
    with pytest.raises(ToolError, match="middle of the call"):
        await hanging


async def test_a_refused_login_is_named(site, rig):
    rig.load(site.entry)
    site.status = 401
    with pytest.raises(ToolError, match=r"toy did not start.*HTTP 401"):
        await rig.tools()


async def test_a_write_that_never_connected_is_not_in_doubt(site, rig):
    rig.load(site.entry)
    await rig.tools()
    await site.runner.cleanup()
    with pytest.raises(ToolError, match=r"toy did not start.*(?i:connect)") as failure:
        await rig.call("post")
    assert "unknown" not in str(failure.value)
