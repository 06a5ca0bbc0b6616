"""MCP servers, tool skills and secrets, as a turn meets them."""

import subprocess
import sys
from pathlib import Path

from store.records import ToolCall
from tests.support import mcp_server
from tests.support.vendor import KEY, call, say
from tests.support.world import submit, until
from tests.turn.rig import asked, done, org, resume, running, script, take

BIN = Path(sys.executable).parent
IDLE = done(outcome="no_action")


def activate(name):
    return call("activate_tool", name=name)


def tool_skill(world, key, trigger, **keys):
    folder = world.org_file.with_name("skills")
    folder.mkdir(exist_ok=True)
    more = "".join(f"{name}: {value}\n" for name, value in keys.items())
    (folder / f"{key}.md").write_text(
        f"---\nkey: {key}\ntrigger: {{{trigger}}}\n{more}---\nThe body of {key}."
    )


async def test_real_servers_are_discovered_read_freely_and_written_only_with_approval(world, tmp_path):
    repository = tmp_path / "project"
    subprocess.run(["git", "init", "-q", repository], check=True)
    for name in ("yes.txt", "no.txt"):
        (repository / name).touch()
    org(
        world,
        mcp_servers=[{"name": name, "command": str(BIN / f"mcp-server-{name}")} for name in ("git", "time")],
    )
    where = {"repo_path": str(repository)}
    zones = {"source_timezone": "UTC", "time": "12:00", "target_timezone": "Asia/Tokyo"}
    world.vendor.play(
        say(
            call("convert_time", **zones),
            activate("convert_time"),
            call("list_mcp_server_tools", server="git"),
        ),
        say(activate("git_add"), activate("git_status"), call("convert_time", **zones)),
        say(
            *(call("git_add", files=[name], **where) for name in ("yes.txt", "no.txt")),
            call("git_status", **where),
        ),
        done(),
    )
    async with running(world) as (crew, run):
        for yes in (True, False):
            [approval] = await until(crew.needs.open, 60)
            assert approval.kind == "mcp" and "git_add" in approval.subject
            await crew.answer(approval.id, yes=yes)
        assert (await crew.runs.wait(run)).status == "done"
    first, second, third, last = asked(world)
    assert "git, time" in first.system and "git_add" not in first.text
    assert "needs activate_tool first" in second.results[0] and "git_status (read)" in second.results[2]
    assert "T21:00:00+09:00" in third.results[2]
    assert "new file:   yes.txt" in last.results[2] and "new file:   no.txt" not in last.results[2]
    made = [
        (c.name, c.origin, c.status) for c in await world.find(ToolCall, "round > 1 AND effect != 'record'")
    ]
    assert made == [
        ("convert_time", "mcp:time", "ok"),
        ("git_add", "mcp:git", "ok"),
        ("git_add", "mcp:git", "denied"),
        ("git_status", "mcp:git", "ok"),
    ]


async def test_a_server_that_cannot_start_is_named_and_the_others_work(world):
    org(world, mcp_servers=[mcp_server.entry("dead", "crash"), mcp_server.entry()])
    world.vendor.play(say(activate("echo"), activate("missing"), call("echo", n=1)), done())
    assert (await take(world)).status == "done"
    _, missing, echoed = asked(world)[1].results
    assert "dead" in missing and "cannot log in" in missing and '"n": 1' in echoed


async def test_a_write_cut_short_is_answered_as_unknown_and_never_run_again(world, tmp_path):
    log = tmp_path / "log"
    server = mcp_server.entry(tool_annotations={"wait_for": {"readOnlyHint": False}})
    org(world, mcp_servers=[server], approvals={"mcp_writes": "allow"})
    waiting = call("wait_for", started=str(log), go=str(tmp_path / "go"))
    world.vendor.play(say(activate("wait_for"), waiting, call("list_dir")), done())
    async with running(world) as (crew, run):
        await until(log.exists)
        await crew.cancel(run.id)
        (tmp_path / "go").touch()
    log.unlink()
    assert (await resume(world)).status == "done"
    _, unknown, listed = asked(world)[1].results
    assert "outcome unknown" in unknown and "calc.py" in listed and not log.exists()


async def test_a_required_skill_gates_its_tools_until_each_conversation_has_loaded_it(world):
    tool_skill(world, "listing", "tool: list_dir")
    tool_skill(world, "advice", "tool: glob", required=False)
    org(world, skill_folders=["skills"])
    first = say(call("list_dir"), call("glob", pattern="*"), call("load_tool_skill", key="listing"))
    delegate = call("delegate", tasks=[{"id": "a", "prompt": "Look.", "system_prompt": "You look."}])
    worker = [say(call("list_dir")), say(call("submit_result", result="x"))]
    script(
        world, execute=[first, say(stop="max_tokens"), say(call("list_dir"), delegate), done()], worker=worker
    )
    await take(world)
    await resume(world)
    gated, advised, body = asked(world)[1].results
    assert "load_tool_skill for listing" in gated and "calc.py" in advised and body == "The body of listing."
    assert "listing (required)" in asked(world)[0].system and "The body" not in asked(world)[0].text
    assert "calc.py" in asked(world)[-1].results[0]
    assert "load_tool_skill for listing" in asked(world, "worker")[1].results[0]


async def test_a_skill_for_an_mcp_tool_gates_it_from_its_activation(world):
    tool_skill(world, "echoing", "tool: echo")
    org(world, skill_folders=["skills"], mcp_servers=[mcp_server.entry()])
    load = call("load_tool_skill", key="echoing")
    world.vendor.play(say(activate("echo"), call("echo")), say(load, call("echo", n=1)), done())
    await take(world)
    assert (
        "load_tool_skill for echoing" in asked(world)[1].results[1] and '"n": 1' in asked(world)[2].results[1]
    )


async def test_a_seat_has_only_the_tools_that_it_is_granted(world):
    org(world, role={"tools": ["grep"]})
    world.vendor.play(IDLE)
    await take(world, "build")
    assert asked(world)[0].tools == ["grep", "read_result", "submit_work"]


async def test_secrets_are_masked_before_the_store_the_screen_and_the_model(world):
    (world.workspace / "notes.txt").write_text(f"key: {KEY}")
    reply = say(
        f"It is {KEY}.", call("read_file", path="notes.txt"), call("grep", pattern=KEY), thinking="Hm."
    )
    world.vendor.play(reply, say(submit(f"Found {KEY}.")))
    events = []
    async with running(world) as (crew, run):
        crew.bus.subscribe(lambda event: event.type == "delta" or events.append(repr(event)))
        assert (await crew.runs.wait(run)).status == "done"
    assert "key: [secret hidden]" in asked(world)[1].results[0]
    assert KEY not in "".join([*events, *(seen.text for seen in world.vendor.requests)])
    assert not any(KEY.encode() in file.read_bytes() for file in world.state.glob("crew.db*"))
