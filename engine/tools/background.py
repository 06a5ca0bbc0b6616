"""Commands that go on between rounds, such as a server that the model wants to call."""

import asyncio
import time
from collections.abc import Callable, Coroutine
from typing import Any

from engine.core.halt import Halt
from engine.core.tasks import detached
from engine.core.text import gist, newest, plain
from engine.workspace.capture import Finished
from engine.workspace.live_output import OnOutput

MOST_UNREAD = 200_000  # characters of one command
_LAST_WORDS = 1_000  # characters shown of a command that has ended unnoticed
_TICK = 0.05  # seconds between looks at a command that is waited for
Runner = Callable[[OnOutput], Coroutine[Any, Any, Finished]]


class BackgroundCommand:
    def __init__(self, command: str, run: Runner, publish: OnOutput) -> None:
        self.command = command
        self.started = self._printed = time.monotonic()
        self.unread = ""
        self.end_is_known = False  # to the model
        self._publish = publish
        self._task = detached(self._run(run))

    @property
    def running(self) -> bool:
        return not self._task.done()

    @property
    def failed(self) -> bool:
        return not self.running and not self._task.cancelled() and self._task.result().exit_code != 0

    @property
    def status(self) -> str:
        if self.running:  # with the time, so that waiting again does not count as repeating a call
            return f"still running after {time.monotonic() - self.started:.0f} s"
        return "stopped" if self._task.cancelled() else f"exit status {self._task.result().exit_code}"

    def take(self) -> str:
        """What it has printed since this was last asked."""
        unread, self.unread, self.end_is_known = self.unread, "", not self.running
        return unread

    async def wait(self, seconds: float, halt: Halt) -> None:
        """Until it exits, or has printed something and gone quiet. A longer wait allows a longer pause."""
        deadline, quiet = time.monotonic() + seconds, max(1, seconds / 10)
        self._printed = time.monotonic() if self.unread else self._printed
        while self.running and not halt.cause and (now := time.monotonic()) < deadline:
            if self.unread and now - self._printed >= quiet:
                return
            await asyncio.wait([self._task], timeout=_TICK)

    async def stop(self) -> None:
        if not self._task.cancelling():  # a second cancellation would not wait for its processes
            self._task.cancel()
        await asyncio.wait([self._task])

    async def _run(self, run: Runner) -> Finished:
        done = await run(self._hear)
        if done.output and self._printed == self.started:  # it could not start, and this says why
            self._hear(plain(done.output))
        return done

    def _hear(self, text: str) -> None:
        self.unread, self._printed = newest(self.unread + text, MOST_UNREAD), time.monotonic()
        self._publish(text)


class Background:
    """Those of one phase, by the id of the call that started each, which no later call can have."""

    def __init__(self) -> None:
        self.commands: dict[str, BackgroundCommand] = {}
        self._news: list[str] = []

    @property
    def running(self) -> dict[str, BackgroundCommand]:
        return {id: each for id, each in self.commands.items() if each.running}

    def listing(self) -> str:
        named = (f"{id} `{gist(each.command, 60)}`" for id, each in self.running.items())
        return f"Running: {', '.join(named) or 'none'}."

    def tell_of_end(self, cause: str) -> None:
        self._news = [f"[Background commands ended {cause}. None has been started again.]"]

    def news(self) -> list[str]:
        """What has ended without the model's knowing, which may be why its latest command failed."""
        news, self._news = self._news, []
        for id, each in self.commands.items():
            if not (each.running or each.end_is_known):
                each.end_is_known = True
                heading = f"[Background command {id} `{gist(each.command, 60)}` has ended: {each.status}.]"
                news.append(f"{heading}\n{newest(each.unread, _LAST_WORDS)}".rstrip())
        return news

    async def stop_all(self, cause: str = "with the turn") -> None:
        """Their processes are gone when this returns."""
        if running := self.running.values():
            await asyncio.gather(*(each.stop() for each in running))
            for each in running:
                each.end_is_known = True
            self.tell_of_end(cause)
