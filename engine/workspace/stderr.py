"""An MCP server's or an agent's standard error: its end is kept in a file, and none reaches the screen."""

import asyncio
import logging
import os
import select
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import BinaryIO, TextIO

from engine.core.secrets import Secrets

LOG_BYTES = 64_000
_TAIL_CHARACTERS = 1_000
_PAUSE = 0.02  # seconds between reads, so that a flood slows the child and not us
_LAST_WORDS = 1  # seconds to wait for the end of what a dead child wrote
_QUIET = logging.NullHandler()


def silence(*loggers: str) -> None:
    """An SDK logs, unmasked, whatever a child sends that it cannot parse."""
    for log in map(logging.getLogger, loggers):
        log.addHandler(_QUIET)
        log.propagate = False


class Stderr:
    def __init__(self, path: Path, secrets: Secrets) -> None:
        self._path = path
        self._secrets = secrets
        self._kept = b""
        self._reader = asyncio.StreamReader()
        self._source: BinaryIO | None = None
        self._copying: asyncio.Task[None] | None = None

    @property
    def ended(self) -> bool:
        """The child's guard holds the pipe open for as long as the child lives."""
        if self._source is None or self._source.closed:
            return self._source is not None
        poll = select.poll()  # the reader may lag behind
        poll.register(self._source, select.POLLIN)
        return any(events & select.POLLHUP for _, events in poll.poll(0))

    @property
    def tail(self) -> str:
        text = self._text()[-_TAIL_CHARACTERS:].strip()
        return f"\nThe end of its standard error:\n{text}" if text else ""

    @asynccontextmanager
    async def pipe(self) -> AsyncIterator[TextIO]:
        """The end to write to. Close it once the child holds it."""
        read, write = os.pipe()
        with open(read, "rb", buffering=0) as source, open(write, "w") as sink:
            self._source = source
            transport, _ = await asyncio.get_running_loop().connect_read_pipe(
                lambda: asyncio.StreamReaderProtocol(self._reader), source
            )
            self._copying = asyncio.create_task(self._copy())
            try:
                yield sink
            finally:
                sink.close()
                await self.drain()
                self._copying.cancel()
                transport.close()

    async def drain(self) -> None:
        if self._copying:
            await asyncio.wait([self._copying], timeout=_LAST_WORDS)

    async def _copy(self) -> None:
        while chunk := await self._reader.read(4 * LOG_BYTES):
            self._kept += chunk
            if len(self._kept) > LOG_BYTES:
                # Half a secret would not be masked, so drop what is left of the word that was cut.
                self._kept = b"".join(self._kept[-LOG_BYTES:].split(maxsplit=1)[1:])
            with suppress(OSError):  # a full disk must not stop the reading, or the child would block
                await asyncio.to_thread(self._path.write_bytes, self._text().encode())
            await asyncio.sleep(_PAUSE)

    def _text(self) -> str:
        return self._secrets.clean(self._kept.decode(errors="replace"))
