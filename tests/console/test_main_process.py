"""The console as a process on a terminal."""

import os
import pty
import signal
import subprocess
import sys
import threading
from contextlib import contextmanager, suppress

import psutil
import pytest

from store.records import Run
from tests.support.vendor import call, say
from tests.support.world import COMMAND, until


@contextmanager
def on_terminal(world, *arguments):
    """Yields the process, and what it has written so far."""
    near, far = pty.openpty()
    places = ["--workspace", world.workspace, "--state", world.state]
    process = subprocess.Popen(
        [COMMAND, world.org_file, *arguments, *places], stdin=far, stdout=far, stderr=far
    )
    os.close(far)
    written = bytearray()

    def read():
        with suppress(OSError):
            while chunk := os.read(near, 65536):
                written.extend(chunk)

    threading.Thread(target=read, daemon=True).start()
    try:
        yield process, written
    finally:
        process.kill()
        process.wait()
        os.close(near)


def alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
async def test_a_signal_pauses_the_run_and_leaves_no_process(world, number):
    world.org("chat")
    world.vendor.play(say("", call("run_shell", command="sleep 77")))
    with on_terminal(world, "--brief", "Wait.", "--pipeline", "bare") as (process, written):

        def sleepers():
            with suppress(psutil.Error):
                children = psutil.Process(process.pid).children(recursive=True)
                return any(child.name() == "sleep" for child in children) and children

        children = await until(sleepers, 60)
        process.send_signal(number)
        await until(lambda: process.poll() is not None)
    assert process.returncode == 128 + number
    assert b"Traceback" not in written
    await until(lambda: not any(map(alive, children)))
    assert [(run.status, run.paused_for) for run in await world.find(Run)] == [("paused", "quit")]


async def test_a_busy_engine_and_a_damaged_store_each_end_in_one_message(world):
    async def ends(status, message):
        with on_terminal(world) as (process, written):
            await until(lambda: process.poll() is not None and message in written, 60)
        assert process.returncode == status
        assert b"Traceback" not in written

    async with world.crew():
        await ends(2, str(world.state).encode())
    (world.state / "crew.db").write_bytes(b"no database" * 1000)
    await ends(1, b"is damaged")


def test_drawing_on_a_terminal_that_has_gone_never_blocks():
    code = """
import os, pty
from textual.app import App
from crewlet_tui.console.driver import Driver

class Orphan(App):
    def on_mount(self):
        os.close(near)
        for _ in range(100):
            self._driver.write("x" * 10_000)
        self.exit()

near, far = pty.openpty()
os.dup2(far, 2)
Orphan(Driver).run()
"""
    assert subprocess.run([sys.executable, "-c", code], input=b"", timeout=30).returncode == 0


def test_the_first_frame_imports_neither_the_engine_nor_an_sdk():
    heavy = {"engine.crew", "anthropic", "openai", "mcp", "httpx", "genai_prices"}
    code = "import sys, crewlet_tui.console.app; print(*sys.modules)"
    assert not heavy & set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
