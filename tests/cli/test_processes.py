"""What only a real process shows: signals, pipes, terminals, imports and the handover."""

import os
import signal
import stat
import subprocess
import sys
import threading

import psutil
import pytest

from tests.cli.shell import Terminal, eventually, lines
from tests.support.vendor import call, say
from tests.support.world import COMMAND, FIXED, agreeable, fix, submit

RUN = ("run", "Fix add.", "--pipeline", "bare")


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_pauses_the_run_and_leaves_no_child(shell, world, stop):
    world.vendor.play(say(call("run_shell", command="sleep 600")), say(fix()), say(submit()))
    process = shell.start(*RUN)

    def sleepers():
        try:
            return [c for c in psutil.Process(process.pid).children(recursive=True) if c.name() == "sleep"]
        except psutil.NoSuchProcess:  # a git command ended meanwhile
            return []

    [sleeper] = eventually(sleepers)
    for _ in range(2):
        process.send_signal(stop)
    printed, errors = process.communicate(timeout=60)

    assert (process.returncode, errors) == (130, "")
    assert "is paused" in printed and "crewlet-tui resume" in printed
    eventually(lambda: not sleeper.is_running() or sleeper.status() == psutil.STATUS_ZOMBIE)
    shell("resume", "last")


def test_a_closed_pipe_does_not_lose_the_run(shell, world):
    world.vendor.script = agreeable
    process = shell.start(*RUN, "--json", "--apply")
    process.stdout.close()
    assert (process.wait(60), process.stderr.read()) == (0, "")
    assert (world.workspace / "calc.py").read_text() == FIXED


def test_a_terminal_is_asked_and_sees_live_progress(shell, world, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    world.org("chat", approvals={"shell": "ask"})
    world.vendor.play(
        say(call("run_shell", command="echo \x1b[2Jhidden")),
        say(call("run_shell", command="ls calc.py")),
        say(call("run_shell", command="ls ."), call("ask_operator", question="Which sign?")),
        say(call("run_shell", command="date")),
        say(fix()),
    )
    with Terminal() as terminal:
        terminal.type("y\n")  # typed ahead, so it must answer nothing
        process = shell.start(*RUN, **terminal.streams)
        terminal.expect("│ echo ␛[2Jhidden")
        for prompt, answer in [
            ("y yes", "maybe"),
            ("y yes", "n too loud"),
            ("its like (ls)", "A"),
            ("Type", "Plus."),
        ]:
            terminal.expect(prompt)
            terminal.type(f"{answer}\n")
        terminal.expect("y yes")
        terminal.type("\x04")
        terminal.expect("crewlet-tui resume")
        assert process.wait(60) == 3
    refused, _, listed, answered = world.vendor.requests[-1].all_results
    assert "too loud" in refused and "calc.py" in listed and "Plus." in answered
    assert b"\x1b[2J" not in terminal.shown and b"@ben thinking" in terminal.shown


def test_a_live_run_takes_commands_from_other_processes(shell, world):
    world.state = world.state / ("long" * 30)
    world.org("chat", roles=[{"name": "Ben", "plays": ["builder"]}, {"name": "Ann"}])
    first, second = threading.Event(), threading.Event()

    def script(seen):
        if "submit_review" in seen.tools or "(@ann)" in seen.system:
            return agreeable(seen)
        return say("Looking.", call("list_dir"), gate=first if seen.round == 1 else second)

    world.vendor.script = script
    process = shell.start(*RUN)
    eventually(lambda: world.vendor.requests)

    assert shell.json("show", "last")["status"] == "running"
    assert "still running" in shell("apply", "last", status=1).stderr
    assert f"process {process.pid}" in shell(*RUN, status=1).stderr
    assert shell.json("budgets")["limits"][0]["reserved"] > 0
    assert stat.S_IMODE((world.state / "handover").stat().st_mode) == 0o700
    assert shell.json("send", "ann", "Hello?")["replies"][0]["artifact"] == "An artifact."
    assert "no turn" in shell("steer", "ann", "Too late.", status=1).stderr
    shell("steer", "ben", "Mind the sign.")
    first.set()
    eventually(lambda: "Mind the sign." in world.vendor.requests[-1].text)
    shell("pause")
    second.set()
    assert process.wait(60) == 3

    second.clear()
    process = shell.start("resume", "last")
    eventually(lambda: world.vendor.in_flight)
    assert shell.json("cancel", "last")["status"] == "cancelled"
    assert process.wait(60) == 1


def test_a_killed_run_reads_as_paused_and_can_be_applied(shell, world):
    world.org(
        "chat", pipelines={"bare": {"stages": [{"kind": "build", "review": False}, {"kind": "report"}]}}
    )
    world.vendor.play(say(fix()), say(submit()), say("Well", gate=threading.Event()))
    process = shell.start(*RUN)
    eventually(lambda: len(world.vendor.requests) == 3)
    process.kill()
    process.wait()

    shown = shell.json("show", "last")
    assert (shown["status"], shown["stages"][1]["turns"][0]["status"]) == ("paused", "parked")
    assert shell.json("runs")[0]["status"] == "paused"
    shell("apply", "last")
    assert (world.workspace / "calc.py").read_text() == FIXED
    assert (world.state / "handover" / "socket").is_socket()
    shell("steer", "ben", "Be brief.")
    world.vendor.play(say(submit()))
    assert shell.json("resume", "last")["status"] == "done"


def test_serve_shows_its_schedules_and_waits_for_answers(shell, world):
    schedule = {"name": "leap", "cron": "0 3 29 2 *", "task": "Tidy up."}
    world.org("chat", roles=[{"name": "Ben", "schedules": [schedule]}])

    def script(seen):
        if "submit_review" in seen.tools:
            return agreeable(seen)
        asking = call("ask_operator", question="Tea or coffee?")
        return say(submit(artifact=seen.results[0]) if seen.results else asking)

    world.vendor.script = script
    server = shell.start("serve", "--json")
    events = (lines(line)[0] for line in server.stdout)
    assert [one["name"] for one in next(e for e in events if e["type"] == "serving")["armed"]] == ["leap"]
    sender = shell.start("send", "ben", "Make a drink.")
    asked = next(event for event in events if event["type"] == "approval")
    shell("approve", asked["id"], "--note", "Tea.")
    assert "Tea." in sender.communicate(timeout=60)[0] and sender.returncode == 0
    server.terminate()
    assert server.communicate(timeout=60)[1] == "" and server.returncode == 130


@pytest.mark.parametrize("words", [["--help"], ["runs"], ["show", "last"], ["check"]])
def test_quick_commands_import_nothing_heavy_and_never_the_operators_packages(world, tmp_path, words):
    for name in ("engine", "store", "themes"):
        (world.workspace / name).mkdir()
        (world.workspace / name / "__init__.py").write_text("raise SystemExit(99)")
    argv = [COMMAND, *words] if words == ["--help"] else world.argv(*words)
    env = os.environ | {"PYTHONPATH": str(world.workspace)}
    ran = subprocess.run(
        [sys.executable, "-X", "importtime", *argv],
        cwd=world.workspace,
        env=env,
        capture_output=True,
        text=True,
    )
    imported = {line.rpartition("|")[2].strip().partition(".")[0] for line in ran.stderr.splitlines()}
    assert ran.returncode == (2 if "last" in words else 0) and "click" in imported
    heavy = {"anthropic", "openai", "textual", "rich", "mcp", "httpx", "httpx2", "genai_prices", "jsonschema"}
    assert not imported & (heavy if words == ["check"] else heavy | {"pydantic", "yaml"})
