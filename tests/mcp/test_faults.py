"""Servers that hang, flood, die and leave children behind."""

import asyncio
import os
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from engine.tools.tool import ToolError
from engine.workspace.stderr import LOG_BYTES
from tests.support.mcp_crew import gone, until
from tests.support.mcp_server import entry

ROOT = Path(__file__).parents[2]
PROGRAM = """
import asyncio, pathlib, sys
from tests.support.mcp_crew import Rig
from tests.support.mcp_server import entry

async def main():
    rig = Rig(pathlib.Path(sys.argv[1]))
    rig.load(entry())
    assert rig.names("ann") == ["toy"] and not {"mcp", "jsonschema", "httpx2"} & set(sys.modules)
    await rig.call("flood", last="")
    print((await rig.json("about"))["pid"], (await rig.json("spawn"))["pid"], flush=True)
    await asyncio.Future()

asyncio.run(main())
"""


async def test_a_server_that_never_answers_times_out_while_others_work(rig):
    rig.load(entry("mute", "mute", startup_timeout_seconds=0.2), entry())
    *failures, said = await asyncio.gather(
        rig.tools("mute"), rig.tools("mute", "ben"), rig.call("echo"), return_exceptions=True
    )
    cause = "MCP server mute did not start: it gave no answer in 0.2 seconds."
    assert [str(failure) for failure in failures] == [cause, cause]
    assert rig.notices == [cause]
    assert said.ok
    await rig.servers.close()
    assert not [child for child in psutil.Process().children(recursive=True) if "mute" in child.cmdline()]


async def test_a_server_that_cannot_start_says_why_without_its_secret(rig, monkeypatch):
    monkeypatch.setenv("LOGIN", "hunter2-hunter2")
    rig.load(
        entry("crash", "crash", env={"TOKEN": "${LOGIN}"}),
        {"name": "absent", "command": "no-such-program"},
        entry("unset", env={"TOKEN": "${NOT_SET_ANYWHERE}"}),
    )
    for server, cause in [
        ("crash", r"cannot log in with \[secret hidden\]"),
        ("absent", "no-such-program: No such file"),
        ("unset", "sets NOT_SET_ANYWHERE"),
    ]:
        with pytest.raises(ToolError, match=cause):
            await rig.tools(server)
    assert (rig.folder / "state/mcp/servers/crash.log").read_text() == "cannot log in with [secret hidden]\n"


async def test_a_call_that_times_out_leaves_a_live_server_running_and_replaces_a_hung_one(rig, monkeypatch):
    async def times_out(tool, advice):
        rig.load(entry(request_timeout_seconds=0.1))
        with pytest.raises(ToolError, match=f"gave no answer in 0.1 seconds. {advice}"):
            await rig.call(tool)
        rig.load(entry())

    rig.load(entry())
    pid = (await rig.json("about"))["pid"]
    await times_out("hang", "You may try again")
    assert (await rig.json("about"))["pid"] == pid
    await times_out("freeze", "The outcome is unknown")
    monkeypatch.setattr("engine.tools.mcp.connection._PROBE_SECONDS", 0.1)
    assert (await rig.json("about"))["pid"] != pid
    await until(lambda: gone(pid))


async def test_a_server_that_dies_in_a_call_is_restarted_for_the_next(rig):
    rig.load(entry())
    with pytest.raises(ToolError, match=r"(?s)middle of the call. The outcome is unknown.*out of cheese"):
        await rig.call("die")
    with pytest.raises(ToolError, match="You may try again"):
        await rig.call("die_reading")
    assert (await rig.call("post")).ok


async def test_a_server_that_died_while_idle_costs_no_call(rig):
    rig.load(entry())
    server = psutil.Process((await rig.json("about"))["pid"])
    guards = [parent.pid for parent in server.parents()[:2]]
    server.kill()
    await until(lambda: all(map(gone, guards)))
    assert (await rig.call("post")).ok


async def test_a_flood_of_stderr_ends_in_a_bounded_log(rig):
    rig.load(entry())
    assert (await rig.call("flood", last="the end")).ok
    await rig.servers.close()
    log = (rig.folder / "state/mcp/servers/toy.log").read_bytes()
    assert len(log) <= LOG_BYTES and log.endswith(b"the end\n")


async def test_closing_ends_calls_in_flight_and_children_that_ignore_sigterm(rig):
    rig.load(entry())
    pids = [(await rig.json(tool))["pid"] for tool in ("about", "spawn")]
    hanging = asyncio.create_task((await rig.tools())["hang"].run(None, {}))
    await rig.call("echo")
    await rig.servers.close()
    assert all(map(gone, pids))
    with pytest.raises(ToolError, match="middle of the call"):
        await hanging
    with pytest.raises(ToolError, match="shut down"):
        await rig.call("echo")


async def test_cancelling_the_caller_that_started_a_server_does_not_stop_it(rig):
    rig.load(entry())
    first, second = asyncio.create_task(rig.tools()), asyncio.create_task(rig.call("echo"))
    await until((rig.folder / "state/mcp/servers/toy").exists)
    first.cancel()
    assert (await second).ok


async def test_the_sdk_loads_late_the_terminal_stays_clean_and_a_kill_leaves_no_process(tmp_path):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", PROGRAM, tmp_path], cwd=ROOT, **pipes) as process:
        pids = [int(pid) for pid in process.stdout.readline().split()]
        os.kill(process.pid, signal.SIGKILL)
        assert process.communicate() == (b"", b"")
    assert len(pids) == 2
    await until(lambda: all(map(gone, pids)))
