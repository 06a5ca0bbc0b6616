"""A small MCP server that misbehaves on request. It does without the SDK, so that it starts at once.

As a program it speaks stdio. Its argument is a way to misbehave from the start, or a file of tools to list.
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

READS = ("about", "echo", "reply", "hang", "flood", "die_reading", "wait_for")
WRITES = ("post", "die", "freeze", "spawn", "grow")
PAGE = 4
STUBBORN = "import signal, time; signal.signal(15, signal.SIG_IGN); print(flush=True); time.sleep(600)"


def entry(name="toy", *args, **extra):
    """An org file's entry for this server."""
    return {"name": name, "command": sys.executable, "args": ["-I", "-S", __file__, *args]} | extra


def toy_tools():
    tools = [{"name": name, "annotations": {"readOnlyHint": True}} for name in READS]
    return [tool | {"inputSchema": {"type": "object"}} for tool in [*tools, *({"name": n} for n in WRITES)]]


def answer(request, tools):
    """The response to a JSON-RPC message, or None."""
    parameters = request.get("params") or {}
    match request.get("method"):
        case "initialize":
            result = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}}
            result["serverInfo"] = {"name": "toy", "version": "1"}
        case "tools/list":
            start = int(parameters.get("cursor", 0))
            result = {"tools": tools[start : start + PAGE]}
            result |= {"nextCursor": str(start + PAGE)} if start + PAGE < len(tools) else {}
        case "tools/call":
            result = run(parameters["name"], parameters.get("arguments", {}), tools)
        case _ if "id" in request:
            return {"jsonrpc": "2.0", "id": request["id"], "error": {"code": -32601, "message": "Unknown"}}
        case _:
            result = None
    return None if result is None else {"jsonrpc": "2.0", "id": request["id"], "result": result}


def run(name, arguments, tools):
    said = {"tool": name, "arguments": arguments}
    match name:
        case "about":
            said = {"pid": os.getpid(), "cwd": os.getcwd(), "env": dict(os.environ)}
        case "reply":
            return arguments
        case "hang":
            return None
        case "freeze":
            time.sleep(600)
        case "wait_for":
            Path(arguments["started"]).touch()
            while not Path(arguments["go"]).exists():
                time.sleep(0.01)
        case "flood":
            print("this is not JSON", flush=True)
            print("noise \x1b[2J\n" * 100_000, arguments["last"], file=sys.stderr, flush=True)
        case "die" | "die_reading":
            sys.exit("out of cheese")
        case "spawn":
            child = subprocess.Popen(
                [sys.executable, "-I", "-S", "-c", STUBBORN], stdout=subprocess.PIPE, start_new_session=True
            )
            child.stdout.readline()
            said = {"pid": child.pid}
        case "grow":
            tools.append({"name": "grown", "inputSchema": {"type": "object"}})
            print(json.dumps({"jsonrpc": "2.0", "method": "notifications/tools/list_changed"}), flush=True)
    return {"content": [{"type": "text", "text": json.dumps(said)}]}


def main(how=""):
    if how == "mute":
        time.sleep(600)
    if how == "crash":
        sys.exit(f"cannot log in with {os.environ.get('TOKEN')}")
    tools = json.loads(Path(how).read_text()) if how else toy_tools()
    for line in sys.stdin:
        if response := answer(json.loads(line), tools):
            print(json.dumps(response), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
