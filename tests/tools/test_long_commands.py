"""Output while a command runs, and commands that go on between rounds."""

import asyncio
import json
import math
import os
import shutil
import subprocess
import sys

import pytest

from engine.core.events import LONGEST_OUTPUT
from engine.core.secrets import MASK, Secrets
from engine.core.text import LEFT_OUT
from engine.tools import background, shell
from engine.tools.tool import ToolError
from engine.workspace import capture
from engine.workspace.live_output import LONGEST_PIECE, LiveOutput
from store.records import ToolCall
from tests.runs import rig
from tests.support.toolbox import KEY, Toolbox, known_secrets, nap, org_with, running, until
from tests.support.vendor import call, say
from tests.support.world import VERIFY, fix, submit


def streamed(secrets, *reads):
    pieces = []
    live = LiveOutput(secrets, pieces.append)
    for read in reads:
        live.feed(read)
        live.flush()
    live.flush(last=True)
    return pieces


async def test_pieces_are_masked_and_plain_wherever_the_reads_fall():
    secrets = Secrets()
    for value in (KEY, KEY + "-longer", "First-1\r\nsecond", "Aa1-twice-Aa1"):
        secrets.add(value)
    coloured = f"{KEY[:9]}\x1b[31m{KEY[9:]}\x1b[m"
    printed = (
        f"é {KEY} {KEY}-longer\r\n{coloured} First-1\r\nsecond \x1b]0;title\x07Aa1-twice-Aa1 sk".encode()
    )
    splits = [(printed[:at], printed[at:]) for at in range(len(printed))]
    for reads in [*splits, [bytes([byte]) for byte in printed]]:
        assert "".join(streamed(secrets, *reads)) == f"é {MASK} {MASK}\n{MASK} {MASK} {MASK} sk"
    assert streamed(secrets, b"..", b".\n1%", b"\r2%\r3%\r", b"4%") == ["..", ".\n1%", "\n3%", "\n4%"]
    [cut] = streamed(secrets, KEY.encode() + b"." * (LONGEST_PIECE - 10))
    assert set(cut.removeprefix(LEFT_OUT)) == {"\n", "."}


async def test_a_flood_with_no_time_limit_is_slowed_and_not_stopped(tmp_path, monkeypatch):
    monkeypatch.setattr(capture, "MOST_BYTES", 1_000_000)
    pieces = []
    done = await capture.capture(
        ["sh", "-c", "yes | head -c 2500000; echo end"],
        cwd=tmp_path,
        env=os.environ,
        timeout=math.inf,
        secrets=known_secrets(),
        on_output=pieces.append,
    )
    assert done.exit_code == 0 and pieces[-1].endswith("y\nend\n")
    assert len(pieces) >= 3 and max(map(len, pieces)) <= LONGEST_PIECE


def test_only_a_job_that_is_left_running_gets_advice():
    left = ["npm start &", "a&b", "nohup a >log 2>&1 &\ncurl x", "(a &)", "cat <<E >f &\nx\nE", "kill 1; a &"]
    others = ["a && b", "a &>f 2>&1 |& b", "a 'x&y' \"x & y\" x\\&y # &", "echo $((1 & 2))"]
    others += ["a & b & wait", "a & curl x; kill $!", "cat >f.c <<'E'\nf(&x); // it's\nE\ncc f.c"]
    assert [command for command in left + others if shell.leaves_a_job(command)] == left


async def test_background_commands_are_read_bounded_and_stopped(plain, workspace, tmp_path, monkeypatch):
    monkeypatch.setattr(shell, "MOST_IN_BACKGROUND", 1)
    monkeypatch.setattr(background, "MOST_UNREAD", 10_000)
    clone, sleep, events = await workspace.clone("1/ben", await workspace.snapshot()), nap(), []
    box = Toolbox(org_with(tmp_path), clone, [shell.shell_tool(plain), shell.OUTPUT_TOOL])
    box.context.bus.subscribe(events.append)
    wait_for = "until [ -e {} ]; do sleep 0.02; done".format
    server = f"({wait_for('go')}; seq 99999; {sleep}) &"
    assert '"c1"' in await box.text("run_shell", command=server, is_background=True, timeout_seconds=0.1)
    with pytest.raises(ToolError, match="Running: c1"):
        await box.call("run_shell", command="true", background=True)
    assert "background: true" in await box.text("run_shell", command="touch go; sleep 60 &")
    await until(lambda: running(sleep) and events and events[-1].text.endswith("99999\n"))
    assert all(len(event.text) < LONGEST_OUTPUT + 50 and event.background for event in events)
    read = await box.text("shell_output", shell_id="c1")
    assert read.startswith(LEFT_OUT) and "99999\n[still running" in read and len(read) < 10_100
    assert await box.text("shell_output", id="c1", kill=True) == "[no new output]\n[stopped]"
    assert not running(sleep)

    crash = f"{wait_for('crash')}; echo broken; exit 3"
    await box.call("run_shell", command=crash, background=True, timeout_seconds=0.1)
    (clone.path / "crash").touch()
    await until(lambda: not box.context.background.running)
    assert (await box.text("run_shell", command="true")).endswith("has ended: exit status 3.]\nbroken")
    ended = await box.call("shell_output", id="c6")
    assert (ended.ok, ended.text) == (False, "broken\n[exit status 3]")
    unstartable = await box.call("run_shell", command="a\0", background=True)
    assert not unstartable.ok and "could not start" in unstartable.text


@pytest.mark.parametrize("can_enter", [True, False])
async def test_a_later_command_reaches_a_server_or_is_told_why_not(
    walled, workspace, tmp_path, monkeypatch, can_enter
):
    if not can_enter:
        monkeypatch.setattr(
            shutil, "which", lambda name, which=shutil.which: None if name == "nsenter" else which(name)
        )
    clone = await workspace.clone("1/ben", await workspace.snapshot())
    box = Toolbox(org_with(tmp_path), clone, [shell.shell_tool(walled), shell.OUTPUT_TOOL])
    serve = (
        "import socket; s = socket.create_server(('127.0.0.1', 8731)); print('up'); s.accept(); print('met')"
    )
    started = await box.text("run_shell", command=f'python3 -c "{serve}"', background=True)
    if not started.startswith("up"):
        await box.call("shell_output", id="c1", wait_seconds=20)
    reached = await box.call("run_shell", command="echo > /dev/tcp/127.0.0.1/8731")
    shared = can_enter and bool(shutil.which("nsenter")) and sys.platform == "linux"
    assert (reached.ok, "must not set network" in started) == (shared, shared)
    if reached.ok:
        assert await box.text("shell_output", id="c1", wait_seconds=60) == "met\n[exit status 0]"
    await box.context.background.stop_all()


def in_background(command):
    return call("run_shell", command=command, run_in_background=True, timeout_seconds=0.1)


async def test_a_killed_engine_leaves_no_command_and_a_resume_starts_none_again(world):
    sleep, log = nap(), world.org_file.with_name("events")
    stale = [call("shell_output", id="t1.e1.1.1"), call("run_shell", command="cat starts")]
    rounds = [
        say(in_background(f"echo once >> starts; echo up; {sleep}")),
        say(call("run_shell", command="echo waiting; sleep 60")),
        say(*stale),
        say(fix(), submit()),
    ]
    rig.play(world, build=rounds)
    with log.open("w") as out:
        engine = subprocess.Popen(world.argv("run", "Fix add.", "--pipeline", "bare", "--json"), stdout=out)
    try:
        await until(lambda: running(sleep) and log.read_text().count('"command_output"') == 2)
    finally:
        engine.kill()
        await asyncio.to_thread(engine.wait)
    events = [json.loads(line) for line in log.read_text().splitlines() if '"command_output"' in line]
    assert sorted((e["call_id"], e["text"], e["background"]) for e in events) == [
        ("t1.e1.1.1", "up\n", True),
        ("t1.e1.2.1", "waiting\n", False),
    ]
    await until(lambda: not running(sleep))
    assert (await world.resume()).status == "done"
    read, counted = await world.find(ToolCall, "round = 3")
    assert "not started again" in read.result
    assert counted.result.startswith("once\n[exit status 0]\n[Background commands ended when this turn was")


@pytest.mark.parametrize("ending", ["submit", "failure", "pause"])
async def test_commands_are_gone_before_the_turn_is_over(world, ending):
    sleep, alive, checked = nap(), [], []
    started = say(
        in_background(f"touch up; {sleep}"), call("run_shell", command="until [ -e up ]; do sleep 0.02; done")
    )
    last = {"submit": say(fix(), submit()), "failure": rig.REFUSAL, "pause": rig.QUESTION}[ending]
    rig.play(world, build=[started, last])

    def watch(event):
        if event.type == "round" or (event.type == "phase" and event.status != "open"):
            alive.append(bool(running(sleep)))
        elif event.type == "command_output" and event.check_id:
            checked.append(event.text)

    async with world.crew() as crew:
        crew.bus.subscribe(watch)
        run = await rig.start(crew, verify=f"echo checking; {VERIFY}")
        if ending == "pause":
            await until(lambda: len(alive) == 2 and running(sleep))
            await crew.pause(run.id)
        run = await crew.runs.wait(run)
        assert run.status == {"submit": "done", "failure": "failed", "pause": "paused"}[ending]
        assert not running(sleep) and (ending == "pause" or not alive[-1])
        assert set(checked) == {"checking\n"}
