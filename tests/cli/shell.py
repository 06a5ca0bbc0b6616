"""Ways to run the command: in this process where that proves as much, or in the background."""

import json
import os
import subprocess
import time
from contextlib import suppress

from click.testing import CliRunner

from crewlet_tui.cli.commands import cli


def invoke(*words, input=None):
    return CliRunner().invoke(cli, list(map(str, words)), input=input, catch_exceptions=False)


def lines(text):
    return [json.loads(line) for line in text.splitlines()]


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "The condition never came true."
        time.sleep(0.02)
    return found


class Shell:
    def __init__(self, world):
        self.world = world
        self._processes = []

    def __call__(self, *words, input=None, status=0):
        result = invoke(*self.world.argv(*words)[1:], input=input)
        assert result.exit_code == status, result.output
        return result

    def json(self, *words, status=0):
        """The last line, which is the only one of a command that prints no events."""
        return lines(self(*words, "--json", status=status).stdout)[-1]

    def start(self, *words, **streams):
        streams = {
            "stdin": subprocess.DEVNULL,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.PIPE,
        } | streams
        self._processes.append(subprocess.Popen(self.world.argv(*words), text=True, **streams))
        return self._processes[-1]

    def close(self):
        for process in self._processes:
            with process:
                process.kill()


class Terminal:
    """A pseudo-terminal. `streams` puts a process on it."""

    def __init__(self):
        self._ours, self._theirs = os.openpty()
        os.set_blocking(self._ours, False)
        self.streams = dict.fromkeys(["stdin", "stdout", "stderr"], self._theirs)
        self.shown = b""
        self._seen = 0

    def __enter__(self):
        return self

    def __exit__(self, *error):
        os.close(self._ours)
        os.close(self._theirs)

    def expect(self, text):
        def arrived():
            with suppress(BlockingIOError):
                self.shown += os.read(self._ours, 65536)
            return text.encode() in self.shown[self._seen :]

        eventually(arrived)
        self._seen = self.shown.index(text.encode(), self._seen) + len(text.encode())

    def type(self, text):
        os.write(self._ours, text.encode())
