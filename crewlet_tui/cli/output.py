"""All that a command prints. A slow or closed pipe never holds up or breaks the engine."""

import json
import os
import queue
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TextIO

import click

from crewlet_tui.literal import literal
from engine.core.text import gist

_ERASE_LINE = "\r\x1b[K"
_NO_WRAP, _WRAP = "\x1b[?7l", "\x1b[?7h"


class Output:
    def __init__(self, *, as_json: bool) -> None:
        self.json = as_json
        self.terminal = sys.stdout.isatty()
        self.live = self.terminal and not as_json and os.environ.get("TERM") != "dumb"
        self.clean: Callable[[str], str] = str  # masks secrets, once an engine knows them
        self.broken = ""  # why standard output was lost, unless its reader simply left
        self._status = ""
        self._held: list[tuple[TextIO, bytes]] | None = None
        self._queue: queue.SimpleQueue[tuple[TextIO, bytes] | None] = queue.SimpleQueue()
        self._writer = threading.Thread(target=self._write_all, daemon=True)
        self._writer.start()

    def close(self) -> None:
        self.status("")
        self._queue.put(None)
        self._writer.join()

    def say(self, text: str = "", colour: str = "") -> None:
        """For people, so left out with --json. `colour` is a terminal colour, `bold` or `dim`."""
        if self.json:
            return
        text = self._shown(text)
        if colour and self.live and not os.environ.get("NO_COLOR"):
            weight = colour in ("bold", "dim")
            text = click.style(
                text,
                fg=None if weight else colour,
                bold=colour == "bold" or None,
                dim=colour == "dim" or None,
            )
        self.status("")
        self._put(sys.stdout, f"{text}\n")

    def table(self, rows: Sequence[Sequence[str]]) -> None:
        """The first row is the heading."""
        cells = [[" ".join(self._shown(cell).split()) for cell in row] for row in rows]
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        for number, row in enumerate(cells):
            self.say("  ".join(map(str.ljust, row, widths)).rstrip(), "" if number else "bold")

    def data(self, value: object) -> None:
        """For programs, so only with --json. It is ASCII, and so holds nothing that a terminal obeys."""
        if self.json:
            self._put(sys.stdout, json.dumps(self._masked(value)) + "\n")

    def document(self, content: bytes) -> None:
        """Byte for byte into a pipe or a file."""
        if self.terminal and not self.json:
            self.say(content.decode(errors="replace").removesuffix("\n"))
        else:
            self._queue.put((sys.stdout, content))

    def warn(self, text: str) -> None:
        self.status("")
        self._put(sys.stderr, f"{self._shown(text)}\n")

    def prompt(self, text: str) -> None:
        self._queue.put((sys.stderr, _encoded(sys.stderr, self._shown(text))))

    def status(self, text: str) -> None:
        """One line at the foot of a terminal, which the next one replaces."""
        text = " ".join(self._shown(text).split())
        if self.live and self._held is None and text != self._status:
            self._status = text
            self._put(sys.stdout, _ERASE_LINE + (text and _NO_WRAP + text + _WRAP))

    @contextmanager
    def holding(self) -> Iterator[None]:
        """Keep back what would scroll a prompt off the terminal."""
        self.status("")
        held = self._held = []
        try:
            yield
        finally:
            self._held = None
            for piece in held:
                self._queue.put(piece)

    def gist(self, text: str, most: int = 100) -> str:
        """One line. It is masked before it is cut, so that no part of a secret is left."""
        return gist(self.clean(text), most)

    def _shown(self, text: str) -> str:
        return literal(self.clean(text))

    def _masked(self, value: object) -> object:
        if isinstance(value, dict):
            return {self._masked(key): self._masked(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self._masked(item) for item in value]
        return self.clean(value) if isinstance(value, str) else value

    def _put(self, stream: TextIO, text: str) -> None:
        piece = (stream, _encoded(stream, text))
        if self._held is not None and stream.isatty():
            self._held.append(piece)
        else:
            self._queue.put(piece)

    def _write_all(self) -> None:
        for stream, content in iter(self._queue.get, None):
            try:
                stream.buffer.write(content)
                stream.buffer.flush()
            except OSError as error:
                if stream is sys.stdout and not self.terminal and not isinstance(error, BrokenPipeError):
                    self.broken = f"The output could not be written: {error.strerror}."
                os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def _encoded(stream: TextIO, text: str) -> bytes:
    return text.encode(stream.encoding, errors="backslashreplace")


def indented(text: str, by: str = "    ") -> str:
    """So that no line of a model's can pass for one of ours."""
    return "\n".join(line and by + line for line in text.strip("\n").split("\n"))
