"""Calling built-in tools as a turn does, and finding the processes that they leave."""

import asyncio
import shutil
import time
import uuid
from itertools import count
from types import SimpleNamespace

import psutil
import pytest

from engine.core.events import Bus
from engine.core.halt import Halt
from engine.core.secrets import Secrets
from engine.org.load import load
from engine.tools import files, web
from engine.tools.background import Background
from engine.tools.tool import Context, Output
from engine.workspace.sandbox import Sandbox

KEY = "sk-test-4f9a1c7e2b8d6035"
ORG = """\
name: Acme
providers: {llm: {default: {type: anthropic, model: claude-sonnet-5-6}}}
roles: [{name: Ben, handle: ben}]
approvals: {%s}
"""


def known_secrets():
    secrets = Secrets()
    secrets.add(KEY)
    return secrets


def org_with(folder, approvals=""):
    (folder / "org.yaml").write_text(ORG % approvals)
    return load(folder / "org.yaml")


class Toolbox:
    def __init__(self, org, clone=None, extra=()):
        async def get_clone():
            return clone

        self.clone = clone
        self.tools = {tool.name: tool for tool in (*files.TOOLS, *web.TOOLS, *extra)}
        turn, phase = SimpleNamespace(id="t1", run_id="1"), SimpleNamespace(text_protocol=False)
        self.context = Context(
            org, org.seats["ben"], turn, phase, None, Halt(), known_secrets(), get_clone, Bus(), Background()
        )
        self._calls = count(1)

    async def call(self, name, **arguments):
        self.context.call = SimpleNamespace(id=f"c{next(self._calls)}")
        result = await self.tools[name].run(self.context, self.tools[name].parse(arguments))
        return result if isinstance(result, Output) else Output(result)

    async def text(self, name, **arguments):
        return (await self.call(name, **arguments)).text

    async def ask(self, name, **arguments):
        return await self.tools[name].ask(self.context, self.tools[name].parse(arguments))


@pytest.fixture
async def walled():
    sandbox = Sandbox(known_secrets())
    if not await sandbox.available():
        pytest.skip(sandbox.why_not)
    return sandbox


@pytest.fixture
async def plain(monkeypatch):
    """A machine with no OS sandbox."""
    sandbox = Sandbox(known_secrets())
    with monkeypatch.context() as patch:
        patch.setattr(shutil, "which", lambda name: None)
        assert not await sandbox.available()
    return sandbox


@pytest.fixture(params=["walled", "plain"])
def sandbox(request):
    return request.getfixturevalue(request.param)


def nap():
    """A long `sleep` whose argument no other process has."""
    return f"sleep 300.{uuid.uuid4().int % 10**12}"


def running(command):
    return [p for p in psutil.process_iter(["cmdline"]) if p.info["cmdline"] == command.split()]


async def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        await asyncio.sleep(0.02)
