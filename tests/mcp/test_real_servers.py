"""Servers that others wrote."""

import asyncio
import json
import subprocess
import sys
from pathlib import Path

import httpx

from tests.support.vendor import Vendor

BIN = Path(sys.executable).parent


async def test_git_and_time_serve_their_tools_with_reads_told_from_writes(rig, tmp_path):
    repository = tmp_path / "project"
    subprocess.run(["git", "init", "-q", repository], check=True)
    (repository / "a.txt").write_text("a")
    rig.load(
        {"name": "git", "command": str(BIN / "mcp-server-git"), "args": ["--repository", "./project"]},
        {"name": "time", "command": str(BIN / "mcp-server-time"), "tool_prefix": "clock_"},
    )
    git, time = await asyncio.gather(rig.tools("git"), rig.tools("time"))
    status, add = git["git_status"], git["git_add"]
    assert (status.effect, status.surface, status.ask, status.server) == ("read", "", None, "git")
    assert (add.effect, add.surface) == ("write", "git")

    arguments = {"repo_path": str(repository), "files": ["a.txt"]}
    ask = await add.ask(None, arguments)
    assert (ask.kind, ask.like, ask.subject) == (
        "mcp",
        "git: git_add",
        f"git: git_add {json.dumps(arguments)}",
    )
    assert "outside the sandbox" in ask.reason
    assert (await add.run(None, arguments)).ok
    assert "new file:   a.txt" in (await status.run(None, {"repo_path": str(repository)})).text

    convert = time["clock_convert_time"]
    zones = {"source_timezone": "UTC", "time": "12:00", "target_timezone": "Asia/Tokyo"}
    assert "T21:00:00+09:00" in (await convert.run(None, zones)).text
    wrong = await convert.run(None, zones | {"target_timezone": "Mars/Olympus"})
    assert not wrong.ok and "Mars/Olympus" in wrong.text

    tools = [{"name": name, "input_schema": tool.spec.schema} for name, tool in (git | time).items()]
    body = {"model": "m", "max_tokens": 9, "messages": [{"role": "user", "content": "hi"}], "tools": tools}
    with Vendor() as vendor:
        assert httpx.post(f"{vendor.url}/v1/messages", json=body).is_success
    assert not rig.notices
