"""An org's MCP servers, without the rest of the engine."""

import asyncio
import json

import psutil
import yaml

from engine.core.events import Bus, OrgReloaded
from engine.core.secrets import Secrets
from engine.org.load import load
from engine.tools.mcp.servers import McpServers


def write_org(folder, **keys):
    """An org with the seats ann and ben, unless `roles` says otherwise."""
    providers = {"llm": {"default": {"type": "anthropic", "model": "test-model"}}}
    data = {"name": "Acme", "providers": providers, "roles": [{"name": "Ann"}, {"name": "Ben"}]} | keys
    (folder / "org.yaml").write_text(yaml.safe_dump(data))
    return load(folder / "org.yaml")


class Rig:
    def __init__(self, folder):
        self.folder = folder
        self.secrets = Secrets()
        self.bus = Bus()
        self.events = []
        self.bus.subscribe(self.events.append)
        self.servers = McpServers(lambda: self.org, folder / "state", self.secrets, self.bus)

    def load(self, *servers, **keys):
        self.org = write_org(self.folder, mcp_servers=list(servers), **keys)
        self.bus.publish(OrgReloaded())

    @property
    def notices(self):
        return [event.text for event in self.events if event.type == "notice"]

    def names(self, seat):
        return self.servers.names(self.org.seat(seat))

    async def tools(self, server="toy", seat="ann"):
        return {tool.name: tool for tool in await self.servers.tools(self.org.seat(seat), server)}

    async def call(self, tool, /, server="toy", seat="ann", **arguments):
        return await (await self.tools(server, seat))[tool].run(None, arguments)

    async def json(self, tool, /, **arguments):
        return json.loads((await self.call(tool, **arguments)).text)


def gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0.01)
