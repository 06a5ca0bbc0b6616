"""Who gets which server, with what, and what a reload changes."""

import asyncio
from pathlib import Path

import pytest

from engine.tools.tool import ToolError
from tests.support.mcp_crew import gone, until
from tests.support.mcp_server import READS, WRITES, entry


async def test_seats_share_one_instance_whose_pages_are_listed_once(rig):
    rig.load(entry())
    anns, bens = await asyncio.gather(rig.tools(), rig.tools(seat="ben"))
    assert list(anns) == [*READS, *WRITES]
    assert anns == bens
    assert (await rig.json("about"))["pid"] == (await rig.json("about", seat="ben"))["pid"]


async def test_an_unshared_server_runs_once_for_each_seat_that_names_it(rig):
    team = {"name": "Web", "roles": [{"name": "Ann", "mcp_env": {"toy": {"WHO": "ann"}}}, {"name": "Ben"}]}
    unit = {"name": "Eng", "mcp_env": {"toy": {"WHO": "eng", "UNIT": "eng"}}, "children": [team]}
    rig.load(entry(shared=False, env={"WHO": "org", "ORG": "acme"}), roles=[{"name": "Cy"}], units=[unit])
    ann, ben = await rig.json("about"), await rig.json("about", seat="ben")
    assert [ann["env"][name] for name in ("WHO", "UNIT", "ORG")] == ["ann", "eng", "acme"]
    assert ben["env"]["WHO"] == "eng" and ben["pid"] != ann["pid"]
    assert rig.names("cy") == []
    with pytest.raises(ToolError, match="no MCP server called 'toy'"):
        await rig.tools(seat="cy")


async def test_grants_name_servers_or_single_tools(rig):
    grants = {"Ann": ["toy"], "Ben": ["echo"], "Cy": ["read_file"], "Di": ["x_post"]}
    rig.load(
        entry(), entry("other", tool_prefix="x_"), roles=[{"name": n, "tools": t} for n, t in grants.items()]
    )
    assert [rig.names(seat) for seat in grants] == [["toy"], ["toy"], [], ["toy", "other"]]
    assert len(await rig.tools()) == len(READS + WRITES)
    assert list(await rig.tools(seat="ben")) == ["echo"]
    assert list(await rig.tools(seat="di")) == []
    assert list(await rig.tools("other", "di")) == ["x_post"]


async def test_a_server_starts_in_its_own_folder_and_inherits_no_key(rig, monkeypatch):
    given = {"ANTHROPIC_API_KEY": "sk-ant-12345678", "MY_LLM": "sk-other-12345678", "TZ": "Asia/Tokyo"}
    for name, value in given.items():
        monkeypatch.setenv(name, value)
    rig.load(entry("../toy"))
    about = await rig.json("about", server="../toy")
    assert given.keys() & about["env"].keys() == {"TZ"}
    assert Path(about["cwd"]).parent == rig.folder / "state/mcp/servers"


@pytest.mark.parametrize(
    ("keys", "secret"),
    [
        ({"env": {"GH_PAT": "${VALUE}"}}, True),
        ({"args": ["--api-key", "${VALUE}"]}, True),
        ({"args": ["--token=${VALUE}"]}, True),
        ({"args": ["postgres://me:${VALUE}@db/x"]}, True),
        ({"env": {"PROJECT": "${VALUE}"}}, False),
    ],
)
async def test_only_values_used_as_credentials_become_secrets(rig, monkeypatch, keys, secret):
    monkeypatch.setenv("VALUE", "blue-horse-7")
    rig.load({"name": "toy", "command": "false"} | keys)
    with pytest.raises(ToolError):
        await rig.tools()
    assert rig.secrets.found_in("blue-horse-7") == secret


async def test_only_a_stated_read_is_a_read_and_the_org_has_the_last_word(rig):
    overrides = {"echo": {"read_only": False}, "post": {"readOnlyHint": True}, "die": {"destructive": False}}
    rig.load(entry(tool_annotations=overrides))
    tools = await rig.tools()
    assert [tools[name].effect for name in ("about", "echo", "post", "die")] == ["read", "write"] * 2
    assert tools["die"].ask
    rig.load(entry(), approvals={"mcp_writes": "allow"})
    assert (await rig.tools())["die"].ask is None


async def test_a_reload_restarts_a_changed_server_after_its_calls_end_and_stops_a_removed_one(rig, tmp_path):
    rig.load(entry())
    about, pid = (await rig.tools())["about"], (await rig.json("about"))["pid"]
    waiting = asyncio.create_task(rig.call("wait_for", started=f"{tmp_path}/started", go=f"{tmp_path}/go"))
    await until((tmp_path / "started").exists)
    rig.load(entry(env={"MODE": "new"}))
    assert '"MODE": "new"' in (await about.run(None, {})).text
    (tmp_path / "go").touch()
    assert (await waiting).ok
    await until(lambda: gone(pid))
    pid = (await rig.json("about"))["pid"]
    rig.load()
    await until(lambda: gone(pid))
    with pytest.raises(ToolError, match="no longer in the org file"):
        await about.run(None, {})


async def test_a_server_that_announces_new_tools_is_listed_again(rig):
    rig.load(entry())
    await rig.call("grow")
    await rig.call("echo")
    assert "grown" in await rig.tools()
