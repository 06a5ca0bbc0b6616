"""A scripted coding agent on the ACP SDK: `python acp_agent.py FOLDER`.

FOLDER/script.json holds a list of steps for each start of the agent; the last list serves all later
starts. A step is the name of a method of Steps, then its arguments. What the agent sees is appended
to FOLDER/seen.jsonl. Its MCP client does without that SDK, so that it starts quickly.
"""

import asyncio
import itertools
import json
import os
import subprocess
import sys
from pathlib import Path

import acp
from acp import schema

OPTIONS = [
    schema.PermissionOption(option_id=kind, name=kind, kind=kind)
    for kind in ("allow_always", "allow_once", "reject_once")
]
MODELS = [{"value": name, "name": name} for name in ("small", "large")]


class Script:
    """The test's side: it writes the steps, and reads what the agent saw."""

    def __init__(self, folder):
        self.folder = Path(folder)
        self.folder.mkdir(exist_ok=True)

    def play(self, *starts):
        (self.folder / "script.json").write_text(json.dumps(starts))

    def provider(self, **cli):
        return {"type": "cli-agent", "cli": {"command": [sys.executable, __file__, str(self.folder)], **cli}}

    def seen(self, kind):
        log = self.folder / "seen.jsonl"
        lines = log.read_text().split("\n")[:-1] if log.exists() else []
        return [entry[kind] for entry in map(json.loads, lines) if kind in entry]

    def note(self, **entry):
        with (self.folder / "seen.jsonl").open("a") as log:
            log.write(json.dumps(entry) + "\n")


class Mcp:
    def __init__(self, script):
        self.script, self.ids, self.waiting = script, itertools.count(1), {}

    async def connect(self, server):
        env = {variable.name: variable.value for variable in server.env}
        self.process = await asyncio.create_subprocess_exec(
            server.command, *server.args, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, limit=2**24
        )
        self.reading = asyncio.create_task(self.read())
        hello = {
            "protocolVersion": "2025-06-18",
            "capabilities": {},
            "clientInfo": {"name": "a", "version": "1"},
        }
        await self.request("initialize", hello)[1]
        self.send(method="notifications/initialized")

    def send(self, **message):
        self.process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")

    def request(self, method, params):
        id = next(self.ids)
        self.waiting[id] = asyncio.get_running_loop().create_future()
        self.send(id=id, method=method, params=params)
        return id, self.waiting[id]

    async def read(self):
        async for line in self.process.stdout:
            message = json.loads(line)
            if "id" not in message:
                self.script.note(notified=message["method"])
            elif not self.waiting[message["id"]].done():
                self.waiting[message["id"]].set_result(message.get("result"))


class Steps:
    def __init__(self, script, client):
        self.script, self.client = script, client
        self.mcp, self.ids = Mcp(script), map("call-{}".format, itertools.count(1))

    async def update(self, kind, /, **fields):
        update = schema.SessionNotification.model_validate(
            {"sessionId": "s", "update": {"sessionUpdate": kind, **fields}}
        ).update
        await self.client.session_update(session_id="s", update=update)

    async def say(self, text, kind="agent_message_chunk"):
        await self.update(kind, content={"type": "text", "text": text})

    async def think(self, text):
        await self.say(text, "agent_thought_chunk")

    async def own(self, report, ask, act):
        id = next(self.ids)
        await self.update("tool_call", toolCallId=id, status="pending", **report)
        outcome = {"status": "failed"}
        if not ask or await self.permitted(id):
            await self.update("tool_call_update", toolCallId=id, status="in_progress")
            outcome = {"status": "completed", **await act()}
        await self.update("tool_call_update", toolCallId=id, **outcome)

    async def permitted(self, id):
        call = schema.ToolCallUpdate(tool_call_id=id)
        reply = await self.client.request_permission(session_id="s", tool_call=call, options=OPTIONS)
        answer = getattr(reply.outcome, "option_id", "cancelled")
        self.script.note(permission=answer)
        return answer.startswith("allow")

    async def shell(self, command, ask=False, title="Run a command"):
        async def act():
            process = await asyncio.create_subprocess_shell(command, stdout=subprocess.PIPE)
            text = (await process.communicate())[0].decode()
            return {"content": [{"type": "content", "content": {"type": "text", "text": text}}]}

        await self.own({"title": title, "kind": "execute", "rawInput": {"command": command}}, ask, act)

    async def write(self, name, text, ask=False):
        async def act():
            path.write_text(text)
            return {}

        path = Path(name).absolute()
        diff = {"type": "diff", "path": str(path), "oldText": path.read_text() if path.exists() else None}
        await self.own(
            {"title": f"Write {name}", "kind": "edit", "content": [diff | {"newText": text}]}, ask, act
        )

    async def tool(self, name, arguments):
        """Like a real agent, it reports a call of an MCP tool too, and asks permission for it."""

        async def act():
            result = await self.mcp.request("tools/call", {"name": name, "arguments": arguments})[1]
            self.script.note(result=[result["content"][0]["text"], not result.get("isError")])
            return {}

        await self.own({"title": f"mcp__crewlet__{name}", "kind": "other", "rawInput": arguments}, True, act)

    async def abandon(self, name, arguments, signal):
        id, _ = self.mcp.request("tools/call", {"name": name, "arguments": arguments})
        await self.wait(signal)
        self.mcp.send(method="notifications/cancelled", params={"requestId": id})
        await self.tools()

    async def tools(self):
        self.script.note(
            tools=[tool["name"] for tool in (await self.mcp.request("tools/list", {})[1])["tools"]]
        )

    async def wait(self, name):
        self.script.note(waiting=name)
        while not (self.script.folder / name).exists():
            await asyncio.sleep(0.01)

    async def crash(self, last_words):
        print(last_words, file=sys.stderr, flush=True)
        os._exit(3)

    async def sign_in(self):
        raise acp.RequestError.auth_required()

    async def error(self, code, message):
        raise acp.RequestError(code, message)

    async def end(self, reason="end_turn"):
        return reason


class Agent:
    def __init__(self, script):
        starts = json.loads((script.folder / "script.json").read_text())
        self.script, self.left = script, iter(starts[min(len(script.seen("start")), len(starts) - 1)])
        script.note(start={"pid": os.getpid(), "cwd": os.getcwd(), "env": dict(os.environ)})

    def on_connect(self, client):
        self.steps = Steps(self.script, client)

    async def initialize(self, protocol_version, **more):
        return schema.InitializeResponse(protocol_version=protocol_version)

    async def new_session(self, cwd, mcp_servers, **more):
        for server in mcp_servers:
            self.script.note(server=server.model_dump())
            await self.steps.mcp.connect(server)
        choice = {"type": "select", "id": "m", "name": "Model", "category": "model", "currentValue": "small"}
        return schema.NewSessionResponse.model_validate(
            {"sessionId": "s", "configOptions": [choice | {"options": MODELS}]}
        )

    async def set_config_option(self, config_id, value, **more):
        self.script.note(model=value)
        return schema.SetSessionConfigOptionResponse(config_options=[])

    async def prompt(self, prompt, **more):
        self.script.note(prompt=prompt[0].text)
        self.working = asyncio.create_task(self.work())
        await asyncio.wait([self.working])
        return schema.PromptResponse(
            stop_reason="cancelled" if self.working.cancelled() else self.working.result()
        )

    async def work(self):
        for name, *arguments in self.left:
            if reason := await getattr(self.steps, name)(*arguments):
                return reason
        return "end_turn"

    async def cancel(self, **more):
        self.script.note(cancelled=True)
        self.working.cancel()


if __name__ == "__main__":
    asyncio.run(acp.run_agent(Agent(Script(sys.argv[1]))))
