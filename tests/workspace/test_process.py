import os
import signal
import subprocess
import sys
from subprocess import PIPE

import pytest

from engine.workspace.process import child_env, guarded
from tests.support.toolbox import KEY, known_secrets, nap, running, until

linux = pytest.mark.skipif(sys.platform != "linux", reason="only Linux hands orphans to the guard")
PARENT = """
import subprocess, sys
from engine.workspace.process import guarded
subprocess.run(guarded(["sh", "-c", sys.argv[1]]))
"""


def stubborn(sleep):
    """Three sleepers: one ignores SIGTERM, one is a daemon in a session of its own, one is waited for."""
    return f"(trap '' TERM; exec {sleep}) & (setsid {sleep} &); trap '' TERM; {sleep}"


def test_stdio_and_the_exit_status_pass_through():
    done = subprocess.run(
        guarded(["sh", "-c", "cat; echo e >&2; exit 7"]), input=b"\xff\0", capture_output=True
    )
    assert (done.returncode, done.stdout, done.stderr) == (7, b"\xff\0", b"e\n")


def test_a_missing_program_is_named():
    done = subprocess.run(guarded(["no-such-program"]), capture_output=True, text=True)
    assert done.returncode == 127
    assert "no-such-program" in done.stderr


@pytest.mark.parametrize("name", ["TERM", "PIPE", "USR1"])
def test_the_command_has_ordinary_signals(name):
    done = subprocess.run(guarded(["sh", "-c", f"kill -{name} $$; echo survived"]))
    assert done.returncode == 128 + signal.Signals[f"SIG{name}"]


def test_a_terminated_command_may_clear_up_first():
    script = "import signal; signal.pthread_sigmask(signal.SIG_BLOCK, [15]); print(flush=True); "
    script += "print(int(signal.sigwait([15])), flush=True)"
    with subprocess.Popen(guarded([sys.executable, "-S", "-c", script]), stdout=PIPE) as process:
        process.stdout.readline()
        process.terminate()
        assert process.stdout.read() == b"15\n"


@linux
async def test_nothing_is_left_when_the_command_ends():
    sleep = nap()
    with subprocess.Popen(guarded(["sh", "-c", f"({stubborn(sleep)}) & read x"]), stdin=PIPE):
        await until(lambda: len(running(sleep)) == 3)
    assert not running(sleep)


@linux
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
async def test_nothing_is_left_when_the_guard_is_signalled(number):
    sleep = nap()
    with subprocess.Popen(guarded(["sh", "-c", stubborn(sleep)])) as process:
        await until(lambda: len(running(sleep)) == 3)
        process.send_signal(number)
    await until(lambda: not running(sleep))


@linux
@pytest.mark.parametrize("kill", [os.kill, os.killpg])
async def test_nothing_is_left_after_kill_9_of_the_parent(kill):
    sleep = nap()
    with subprocess.Popen([sys.executable, "-c", PARENT, stubborn(sleep)], start_new_session=True) as parent:
        await until(lambda: len(running(sleep)) == 3)
        kill(parent.pid, signal.SIGKILL)
    await until(lambda: not running(sleep))


def test_ctrl_c_does_not_cut_a_command_short():
    with subprocess.Popen(
        guarded(["cat", "-u"]), stdin=PIPE, stdout=PIPE, bufsize=0, process_group=0
    ) as process:
        process.stdin.write(b"one\n")
        process.stdout.readline()
        os.killpg(process.pid, signal.SIGINT)
        assert process.communicate(b"two\n")[0] == b"two\n"
    assert process.returncode == 0


def test_the_environment_has_no_secrets_and_nothing_of_ours(monkeypatch):
    monkeypatch.setattr(sys, "prefix", "/opt/ours")
    withheld = {
        "ANTHROPIC_API_KEY": "short",
        "PGPASSWORD": "hunter2",
        "INNOCENT": f"Bearer {KEY}",
        "GIT_DIR": "/x/.git",
        "GIT_CONFIG_COUNT": "1",
        "VIRTUAL_ENV": "/opt/ours",
    }
    kept = {"LANG": "C.UTF-8", "GIT_SSL_CAINFO": "/etc/ca.pem", "TOKENIZERS_PARALLELISM": "0"}
    monkeypatch.setattr(os, "environ", withheld | kept | {"PATH": "/opt/ours/bin:/opt/ours2/bin:/bin"})
    env = child_env(known_secrets(), {"GITHUB_TOKEN": "given"})
    assert env == kept | {"PATH": "/opt/ours2/bin:/bin", "GITHUB_TOKEN": "given"}


def test_a_program_installed_beside_us_is_still_found(tmp_path, monkeypatch):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/server").write_text("#!/bin/sh\necho served")
    (tmp_path / "bin/server").chmod(0o755)
    monkeypatch.setattr(sys, "prefix", str(tmp_path))
    monkeypatch.setenv("PATH", f"{tmp_path}/bin", prepend=os.pathsep)
    assert subprocess.check_output(guarded(["server"]), env=child_env(known_secrets())) == b"served\n"
