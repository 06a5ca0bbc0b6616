"""A scripted coding agent that speaks ACP: `python acp_agent.py FOLDER`.

FOLDER/script.json holds a list of steps for each start of the agent; the last list serves all later
starts. A step is the name of a method of Steps, then its arguments. What the agent sees is appended
to FOLDER/seen.jsonl. It does without the SDKs, which take a second to import. The engine's checks
every message that it sends.
"""

import asyncio
import itertools
import json
import os
import subprocess
import sys
from pathlib import Path

OPTIONS = [{"optionId": k, "name": k, "kind": k} for k in ("allow_always", "allow_once", "reject_once")]
LONGEST_LINE = 2**24
MODELS = [{"value": name, "name": name} for name in ("small", "large")]


class Script:
    """The test's side: it writes the steps, and reads what the agent saw."""

    def __init__(self, folder):
        self.folder = Path(folder)
        self.folder.mkdir(exist_ok=True)

    def play(self, *starts):
        (self.folder / "script.json").write_text(json.dumps(starts))

    def provider(self, **cli):
        return {
            "type": "cli-agent",
            "cli": {"command": [sys.executable, "-I", "-S", __file__, str(self.folder)], **cli},
        }

    def seen(self, kind):
        log = self.folder / "seen.jsonl"
        lines = log.read_text().split("\n")[:-1] if log.exists() else []
        return [entry[kind] for entry in map(json.loads, lines) if kind in entry]

    def note(self, **entry):
        with (self.folder / "seen.jsonl").open("a") as log:
            log.write(json.dumps(entry) + "\n")


class RequestError(Exception):
    """Its arguments are the code and the message."""


class Peer:
    """One end of a JSON-RPC connection."""

    def __init__(self, reader, write, handle):
        self.write, self.handle = write, handle
        self.ids, self.waiting, self.handling = itertools.count(1), {}, []
        self.reading = asyncio.create_task(self.read(reader))

    def send(self, **message):
        self.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")

    def request(self, method, params):
        id = next(self.ids)
        self.waiting[id] = asyncio.get_running_loop().create_future()
        self.send(id=id, method=method, params=params)
        return id, self.waiting[id]

    async def read(self, reader):
        async for line in reader:
            message = json.loads(line)
            if "method" in message:
                self.handling.append(asyncio.create_task(self.answer(message)))
            elif not self.waiting[message["id"]].done():
                self.waiting[message["id"]].set_result(message.get("result"))

    async def answer(self, message):
        try:
            reply = {"result": await self.handle(message["method"], message.get("params", {}))}
        except Exception as error:
            code, text = error.args if isinstance(error, RequestError) else (-32603, repr(error))
            reply = {"error": {"code": code, "message": text}}
        if "id" in message:
            self.send(id=message["id"], **reply)


class Steps:
    def __init__(self, script, client):
        self.script, self.client = script, client
        self.ids = map("call-{}".format, itertools.count(1))

    async def connect(self, server):
        async def notified(method, params):
            self.script.note(notified=method)

        env = {variable["name"]: variable["value"] for variable in server["env"]}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "limit": LONGEST_LINE}
        self.process = await asyncio.create_subprocess_exec(
            server["command"], *server["args"], env=env, **pipes
        )
        self.mcp = Peer(self.process.stdout, self.process.stdin.write, notified)
        hello = {
            "protocolVersion": "2025-06-18",
            "capabilities": {},
            "clientInfo": {"name": "a", "version": "1"},
        }
        await self.mcp.request("initialize", hello)[1]
        self.mcp.send(method="notifications/initialized")

    async def update(self, kind, /, **fields):
        update = {"sessionUpdate": kind, **fields}
        self.client.send(method="session/update", params={"sessionId": "s", "update": update})
        await asyncio.sleep(0)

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
        asked = {"sessionId": "s", "toolCall": {"toolCallId": id}, "options": OPTIONS}
        reply = await self.client.request("session/request_permission", asked)[1]
        answer = reply["outcome"].get("optionId", "cancelled")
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
        raise RequestError(-32000, "Authentication required")

    async def error(self, code, message):
        raise RequestError(code, message)

    async def end(self, reason="end_turn"):
        return reason


class Agent:
    def __init__(self, script):
        starts = json.loads((script.folder / "script.json").read_text())
        self.script, self.left = script, iter(starts[min(len(script.seen("start")), len(starts) - 1)])
        script.note(start={"pid": os.getpid(), "cwd": os.getcwd(), "env": dict(os.environ)})

    async def serve(self):
        def write(data):
            sys.stdout.buffer.write(data)
            sys.stdout.buffer.flush()

        reader = asyncio.StreamReader(LONGEST_LINE)
        loop = asyncio.get_running_loop()
        await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(reader), sys.stdin)
        self.steps = Steps(self.script, Peer(reader, write, self.handle))
        await self.steps.client.reading

    async def handle(self, method, params):
        match method:
            case "initialize":
                return {"protocolVersion": params["protocolVersion"]}
            case "session/new":
                for server in params["mcpServers"]:
                    self.script.note(server=server)
                    await self.steps.connect(server)
                choice = {
                    "type": "select",
                    "id": "m",
                    "name": "Model",
                    "category": "model",
                    "options": MODELS,
                }
                return {"sessionId": "s", "configOptions": [choice | {"currentValue": "small"}]}
            case "session/set_config_option":
                self.script.note(model=params["value"])
                return {"configOptions": []}
            case "session/prompt":
                self.script.note(prompt=params["prompt"][0]["text"])
                self.working = asyncio.create_task(self.work())
                await asyncio.wait([self.working])
                return {"stopReason": "cancelled" if self.working.cancelled() else self.working.result()}
            case "session/cancel":
                self.script.note(cancelled=True)
                return self.working.cancel()
        raise RequestError(-32601, "Method not found")

    async def work(self):
        for name, *arguments in self.left:
            if reason := await getattr(self.steps, name)(*arguments):
                return reason
        return "end_turn"


if __name__ == "__main__":
    asyncio.run(Agent(Script(sys.argv[1])).serve())
