"""Running one guarded command, bounded in time and output."""

import asyncio
import math
import time
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from subprocess import DEVNULL, PIPE, STDOUT
from typing import cast

from engine.core.secrets import Secrets
from engine.workspace.live_output import INTERVAL, SEAM, LiveOutput, OnOutput
from engine.workspace.process import guarded

KEPT_BYTES = 100_000  # of the head, and again of the tail
MOST_BYTES = 32_000_000  # a command that prints more is stopped, unless it has no time limit
_BURST_BYTES = 1_000_000  # one that has none is slowed instead: it waits a moment after each of these


@dataclass(frozen=True)
class Finished:
    exit_code: int | None  # None: we stopped it, for its time or for its output
    output: str
    timed_out: bool
    seconds: float


class _Capture(asyncio.SubprocessProtocol):
    def __init__(self, live: LiveOutput | None, endless: bool) -> None:
        self.live = live
        self.endless = endless
        self.head = bytearray()
        self.tail = bytearray()
        self.total = 0
        self.over = asyncio.Event()  # it has exited, or printed too much
        self.exited = asyncio.Event()
        self.drained = asyncio.Event()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.pipe = cast(
            asyncio.ReadTransport, cast(asyncio.SubprocessTransport, transport).get_pipe_transport(1)
        )

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        room = KEPT_BYTES - len(self.head)
        self.head += data[:room]
        self.tail += data[room:]
        del self.tail[:-KEPT_BYTES]
        self.total += len(data)
        if self.live:
            self.live.feed(data)
        if self.endless and self.total % _BURST_BYTES < len(data):
            self.pipe.pause_reading()
            asyncio.get_running_loop().call_later(INTERVAL, self.pipe.resume_reading)
        elif not self.endless and self.total > MOST_BYTES:
            self.over.set()

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        self.drained.set()

    def process_exited(self) -> None:
        self.exited.set()
        self.over.set()

    def close(self) -> None:
        if self.live:
            self.live.flush(last=True)
        self.live = None

    def text(self, secrets: Secrets) -> str:
        if self.total <= 2 * KEPT_BYTES:
            return secrets.clean((self.head + self.tail).decode(errors="replace"))
        head, tail = (secrets.clean(part.decode(errors="replace")) for part in (self.head, self.tail))
        return f"{head[:-SEAM]}\n[The middle of {self.total:,} bytes of output is left out.]\n{tail[SEAM:]}"


async def capture(
    argv: Sequence[str],
    *,
    cwd: Path,
    env: Mapping[str, str],
    timeout: float,
    secrets: Secrets,
    on_output: OnOutput | None = None,
) -> Finished:
    """Run `argv` with its input closed. However this returns or is cancelled, its processes are gone.

    `timeout` may be infinite. `on_output` gets the output as it comes, and nothing after the end.
    """
    started = time.monotonic()
    seen = _Capture(LiveOutput(secrets, on_output) if on_output else None, math.isinf(timeout))
    transport, _ = await asyncio.get_running_loop().subprocess_exec(
        lambda: seen, *guarded(argv), cwd=cwd, env=env, stdin=DEVNULL, stdout=PIPE, stderr=STDOUT
    )
    with closing(transport), closing(seen):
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
