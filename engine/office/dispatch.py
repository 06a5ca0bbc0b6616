"""The loop that gives mail to seats. It sleeps until something is committed or comes due."""

import asyncio
import logging
import math
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

from engine.core.events import Notice
from engine.core.tasks import detached
from engine.office.assignment import OfficeTurn, draft_turn
from engine.office.backlog import Backlog
from engine.office.desks import STORE_RETRY_SECONDS, Desks
from engine.office.jobs import Jobs
from engine.office.post import Post
from engine.office.schedules import Schedules
from store.errors import StoreError
from store.office import Mail
from store.records import Approval, Turn

# Timers stand still while a laptop sleeps, so a long wait looks at the wall clock this often.
GLANCE_SECONDS = 20.0
log = logging.getLogger(__name__)


class Dispatcher:
    def __init__(
        self,
        post: Post,
        desks: Desks,
        schedules: Schedules,
        jobs: Jobs,
        paused: set[str],
        assign: Callable[[Turn, Sequence[Mail]], OfficeTurn],
    ) -> None:
        self._post = post
        self._services = post.services
        self._store = post.services.store
        self._desks = desks
        self._schedules = schedules
        self._jobs = jobs
        self._paused = paused
        self._assign = assign
        self.lock = asyncio.Lock()  # held to keep any turn from starting
        self._stirred = asyncio.Event()
        self._settled = asyncio.Event()
        self._remains = False
        self._task: asyncio.Task[None] | None = None

    @property
    def running(self) -> bool:
        return self._task is not None

    def start(self) -> None:
        self._task = self._task or detached(self._loop())
        self.stir()

    async def stop(self) -> None:
        if task := self._task:
            self._task = None
            task.cancel()
            await asyncio.wait([task])
        self._remains = self._remains or not self._settled.is_set()
        self._settled.set()

    def stir(self) -> None:
        if self.running:
            self._settled.clear()
            self._stirred.set()

    async def idle(self) -> bool:
        if not self.running:
            return (await Backlog.read(self._store)).remains
        self.stir()
        while not self._settled.is_set():
            await self._settled.wait()
        return self._remains

    async def _loop(self) -> None:
        while True:
            self._stirred.clear()
            try:
                async with self.lock:
                    going, wake_at = await self._deal()
            except Exception as error:
                if not isinstance(error, StoreError):
                    log.exception("The office could not deal out its mail")
                self._services.bus.publish(
                    Notice(f"The office is parked, and keeps its mail. {error}", "error")
                )
                going, self._remains = bool(self._desks.busy), True
                wake_at = time.time() + STORE_RETRY_SECONDS
            if not going and not self._stirred.is_set():
                self._settled.set()
            await self._sleep(wake_at)

    async def _sleep(self, wake_at: float) -> None:
        while not self._stirred.is_set() and (left := wake_at - (before := time.time())) > 0:
            with suppress(TimeoutError):
                async with asyncio.timeout(None if left == math.inf else min(left, GLANCE_SECONDS)):
                    await self._stirred.wait()
            if time.time() < before:  # the clock was set back, so every time that we wait for is wrong
                self._desks.wake()
                break
        self._settled.clear()

    async def _deal(self) -> tuple[bool, float]:
        """Start what can start. Returns whether anything is going on, and when to look again."""
        wake_at = await self._schedules.fire()
        busy = set(self._desks.busy)  # as it was before the read, which may be stale for these seats
        backlog = await Backlog.read(self._store)
        for mail in backlog.answered():
            if request := await self._store.get(Approval, mail.approval_id):
                await self._store.save(*await self._post.relay(mail, request))
        running, jobs_at = await self._jobs.follow(backlog.runs, time.time())
        going, wake_at = running or bool(busy), min(wake_at, jobs_at)
        held = {turn: until for turn, until in self._desks.held.items() if until > time.time()}
        wake_at = min([wake_at, *held.values()])
        for mails in backlog.ready(self._services.needs.granted, held):
            seat = mails[0].seat
            if seat in busy or not self._at_work(seat):
                continue
            if (at := self._desks.resting.get(seat, 0)) > time.time():
                wake_at = min(wake_at, at)
            elif self._desks.places.free_for():
                turn = backlog.turns.get(mails[0].turn_id) or await self._open_turn(mails)
                if self._at_work(seat) and self._desks.places.free_for():
                    self._desks.start(self._assign(turn, mails))
                    going = True
        self._remains = backlog.remains
        return going, wake_at

    def _at_work(self, handle: str) -> bool:
        seat = self._services.org().seats.get(handle)
        return seat is not None and seat.kind == "agent" and handle not in self._paused

    async def _open_turn(self, mails: list[Mail]) -> Turn:
        turn = draft_turn(await self._store.new_id(Turn), mails)
        for mail in mails:
            mail.status, mail.turn_id = "taken", turn.id
        await self._store.save(turn, *mails)
        return turn
