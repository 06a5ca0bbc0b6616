"""A program on a pseudo-terminal: press keys, and time what it draws."""

import os
import pty
import re
import select
import sys
import termios
import time
from contextlib import contextmanager, suppress

import psutil

from benchmarks.harness import ENVIRONMENT
from tests.support.world import COMMAND

FIRST_FRAME = "? help"  # the end of the footer
_ESCAPES = re.compile(rb"\x1b\[[0-9;?<>$]*[a-zA-Z]")


class Terminal:
    def __init__(self, process, near, started):
        self.process, self.started = process, started
        self._near, self._drawn = near, b""

    def sees(self, text, since=None):
        """The seconds from `since`, or from the launch, until `text` is drawn."""
        deadline = time.monotonic() + 60
        while text.encode() not in _ESCAPES.sub(b"", self._drawn):
            assert time.monotonic() < deadline, (
                f"{text!r} is not in {_ESCAPES.sub(b'', self._drawn).decode()}"
            )
            self._read(1)
        return time.monotonic() - (since or self.started)

    def press(self, keys, text=""):
        """The seconds until `text` is drawn."""
        self._drawn, pressed = b"", time.monotonic()
        os.write(self._near, keys.encode())
        return self.sees(text, pressed)

    def wait(self, seconds):
        end = time.monotonic() + seconds
        while (left := end - time.monotonic()) > 0:
            self._read(left)

    def until(self, condition, every=0.02):
        deadline = time.monotonic() + 300
        while not condition():
            assert time.monotonic() < deadline and self.process.poll() is None
            self.wait(every)

    def cpu_share(self, seconds):
        self.process.cpu_percent()
        self.wait(seconds)
        return self.process.cpu_percent() / 100

    def settle(self):
        """Wait until it has drawn something and gone quiet."""
        self.until(lambda: self.cpu_share(0.3) < 0.1 and self._drawn)

    def megabytes(self):
        return self.process.memory_info().rss / 10**6

    def _read(self, seconds):
        if select.select([self._near], [], [], seconds)[0]:
            self._drawn = self._drawn[-200_000:] + os.read(self._near, 2**16)


@contextmanager
def terminal(argv, home):
    near, far = pty.openpty()
    termios.tcsetwinsize(far, (48, 160))
    environment = ENVIRONMENT | {"TERM": "xterm-256color", "COLORTERM": "truecolor", "HOME": str(home)}
    started = time.monotonic()
    process = psutil.Popen(argv, stdin=far, stdout=far, stderr=far, env=environment)
    os.close(far)
    screen = Terminal(process, near, started)
    try:
        yield screen
    finally:
        with suppress(psutil.NoSuchProcess):
            process.kill()
        process.wait()
        os.close(near)


def console(site, *more, probed=False):
    program = [sys.executable, "-m", "benchmarks.probe", site.folder / "stalls"] if probed else [COMMAND]
    return terminal([*program, *site.arguments("console", *more)], site.folder)


def longest_stall(site, since=0):
    """Of the last probed console."""
    stalls = (map(float, line.split()) for line in (site.folder / "stalls").read_text().splitlines())
    return max((seconds for at, seconds in stalls if at >= since), default=0)
