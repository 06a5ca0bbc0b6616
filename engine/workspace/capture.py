"""Running one guarded command, bounded in time and output."""

import asyncio
import time
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from subprocess import DEVNULL, PIPE, STDOUT

from engine.core.secrets import Secrets
from engine.workspace.process import guarded

KEPT_BYTES = 100_000  # of the head, and again of the tail
MOST_BYTES = 32_000_000  # a command that prints more is stopped
_SEAM = 4_000  # characters dropped beside a cut, which may have split a secret so that it is not masked


@dataclass(frozen=True)
class Finished:
    exit_code: int | None  # None: we stopped it, for its time or for its output
    output: str
    timed_out: bool
    seconds: float


class _Capture(asyncio.SubprocessProtocol):
    def __init__(self) -> None:
        self.head = bytearray()
        self.tail = bytearray()
        self.total = 0
        self.over = asyncio.Event()  # it has exited, or printed too much
        self.exited = asyncio.Event()
        self.drained = asyncio.Event()

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        room = KEPT_BYTES - len(self.head)
        self.head += data[:room]
        self.tail += data[room:]
        del self.tail[:-KEPT_BYTES]
        self.total += len(data)
        if self.total > MOST_BYTES:
            self.over.set()

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        self.drained.set()

    def process_exited(self) -> None:
        self.exited.set()
        self.over.set()

    def text(self, secrets: Secrets) -> str:
        if self.total <= 2 * KEPT_BYTES:
            return secrets.clean((self.head + self.tail).decode(errors="replace"))
        head, tail = (secrets.clean(part.decode(errors="replace")) for part in (self.head, self.tail))
        return f"{head[:-_SEAM]}\n[The middle of {self.total:,} bytes of output is left out.]\n{tail[_SEAM:]}"


async def capture(
    argv: Sequence[str], *, cwd: Path, env: Mapping[str, str], timeout: float, secrets: Secrets
) -> Finished:
    """Run `argv` with its input closed. However this returns or is cancelled, its processes are gone."""
    started = time.monotonic()
    transport, seen = await asyncio.get_running_loop().subprocess_exec(
        _Capture, *guarded(argv), cwd=cwd, env=env, stdin=DEVNULL, stdout=PIPE, stderr=STDOUT
    )
    with closing(transport):
        try:
            timed_out = not await _within(timeout, seen.over)
            exit_code = transport.get_returncode()
        finally:
            if not seen.exited.is_set():
                with suppress(ProcessLookupError):
                    transport.terminate()
                await seen.exited.wait()
        await _within(2, seen.drained)  # on macOS, a process that left its group may hold the pipe open
    output = seen.text(secrets)
    if exit_code is None:
        cause = f"after {timeout:g} seconds" if timed_out else f"for printing over {MOST_BYTES // 10**6} MB"
        output += f"\n[Stopped {cause}.]"
    return Finished(exit_code, output, timed_out and exit_code is None, time.monotonic() - started)


async def _within(seconds: float, event: asyncio.Event) -> bool:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
    return event.is_set()
