"""Requests, put to the operator on the terminal one at a time while the crew works on."""

import asyncio
import os
import sys
import termios
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import TYPE_CHECKING

from crewlet_tui.cli.output import Output
from crewlet_tui.cli.saying import request
from engine.core.errors import Refused
from engine.core.events import Event
from store.errors import StoreError
from store.records import Approval, Run, Turn

if TYPE_CHECKING:
    from engine.crew import Crew

_YES, _NO = ("y", "yes"), ("n", "no")


@asynccontextmanager
async def asking(crew: "Crew", out: Output) -> AsyncIterator[None]:
    asker = _Asker(crew, out)
    unsubscribe = crew.bus.subscribe(asker.hear)
    task = asyncio.create_task(asker.work())
    try:
        yield
    finally:
        unsubscribe()
        task.cancel()
        await asyncio.wait([task])


class _Asker:
    def __init__(self, crew: "Crew", out: Output) -> None:
        self._crew, self._out = crew, out
        self._news = asyncio.Event()
        self._turns: set[str] = set()  # those that ran here: an old request of another is not asked
        self._asked = ""
        self._line: asyncio.Future[str | None] | None = None

    def hear(self, event: Event) -> None:
        if isinstance(event, Approval) and event.id == self._asked and event.status != "open":
            self._give(None)  # answered from another process, or withdrawn
        if isinstance(event, Turn) and not event.run_id:
            self._turns.add(event.id)
        if isinstance(event, Approval | Run | Turn):
            self._news.set()

    async def work(self) -> None:
        with suppress(EOFError, OSError, termios.error):
            while await self._news.wait():
                self._news.clear()
                try:
                    if approval := await self._oldest():
                        await self._ask(approval)
                except (Refused, StoreError) as error:
                    self._out.warn(str(error))
        self._crew.needs.attended = False
        self._out.warn("The terminal's input has ended, so work that needs you pauses.")
        for run in self._crew.runs.active:
            await self._crew.pause(run.id)

    async def _oldest(self) -> Approval | None:
        runs = {run.id for run in self._crew.runs.active}
        waiting = await self._crew.needs.open()
        return next((one for one in waiting if one.run_id in runs or one.turn_id in self._turns), None)

    async def _ask(self, approval: Approval) -> None:
        termios.tcflush(sys.stdin, termios.TCIFLUSH)  # what was typed earlier must not answer this
        self._asked = approval.id
        with self._out.holding():
            self._out.prompt(f"\n{request(approval)}\n")
            answer = None
            while answer is None:
                self._out.prompt(_choices(approval))
                if (line := await self._read_line()) is None:
                    return
                answer = _understood(approval, line)
        yes, like, text = answer
        await self._crew.answer(approval.id, yes=yes, like=like, text=text)

    async def _read_line(self) -> str | None:
        loop, typed = asyncio.get_running_loop(), None
        self._line = loop.create_future()
        loop.add_reader(sys.stdin, self._readable)
        try:
            typed = await self._line
        finally:
            loop.remove_reader(sys.stdin)
            if not typed:
                self._out.prompt("\n")
        if typed == "":
            raise EOFError
        return typed

    def _readable(self) -> None:
        typed = b""
        with suppress(OSError):
            typed = os.read(sys.stdin.fileno(), 65536)
        self._give(typed.decode(sys.stdin.encoding, errors="replace"))

    def _give(self, line: str | None) -> None:
        if self._line and not self._line.done():
            self._line.set_result(line)


def _choices(approval: Approval) -> str:
    if approval.kind in ("question", "message"):
        return "Type your answer, or y or n: "
    covered = "only this, again" if approval.like == approval.subject else approval.like
    like = f", A yes to its like ({covered})" if approval.like else ""
    return f"y yes, n no{like}: "


def _understood(approval: Approval, line: str) -> tuple[bool, bool, str] | None:
    """Yes or no, whether to its like too, and the words that go with it."""
    line = line.strip()
    word, _, rest = line.partition(" ")
    if line.lower() in (*_YES, *_NO):
        return line.lower() in _YES, False, ""
    if approval.kind in ("question", "message"):
        return (True, False, line) if line else None
    if line == "A" and approval.like:
        return True, True, ""
    return (False, False, rest) if word.lower().rstrip(",") in _NO else None
