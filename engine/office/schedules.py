"""Schedules: when each is due, and the mail that it sends then."""

import math
import time
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime, tzinfo
from itertools import takewhile
from zoneinfo import ZoneInfo

from engine.core.events import Notice
from engine.org.chart import Org
from engine.org.schema import Schedule
from engine.turn.active import Services
from store.office import Mail
from store.records import Setting

CATCH_UP_SECONDS = 2 * 3600
ON_TIME_SECONDS = 90  # any later, and the machine was asleep or the engine was down
SET_BACK_SECONDS = 900  # a clock that goes back further was wrong, and the times between come again
_SETTING = "schedules"


@dataclass(frozen=True)
class Armed:
    owner: str  # `@handle`, or a unit's name
    spec: Schedule
    seats: tuple[str, ...]
    zone: tzinfo
    jitter: float
    next_at: float = 0  # in the past, if a miss is to be caught up

    @property
    def name(self) -> str:
        return self.spec.name

    @property
    def cron(self) -> str:
        return self.spec.cron

    @property
    def task(self) -> str:
        return self.spec.task

    @property
    def key(self) -> str:
        """A schedule whose times have changed is a new one."""
        return f"{self.owner}/{self.name}/{self.cron}/{self.zone}"

    def times(self, after: float) -> Iterator[float]:
        from cronsim import CronSim  # most orgs have no schedule, and start-up is counted

        # From inside an hour that the clocks repeat, cronsim offers that hour's first pass again.
        times = (at.timestamp() for at in CronSim(self.cron, datetime.fromtimestamp(after, self.zone)))
        return (at for at in times if at > after)


def declared(org: Org) -> Iterator[Armed]:
    """The enabled schedules that wake somebody."""
    settings = org.file.scheduling
    found = [(f"@{seat.handle}", spec, (seat.handle,)) for seat in org.agents for spec in seat.role.schedules]
    of_units = [
        (unit.name, spec, (unit.lead,) if spec.target == "lead" else unit.seats)
        for unit in org.units.values()
        for spec in unit.spec.schedules
    ]
    for owner, spec, handles in [*found, *of_units]:
        seats = tuple(seat.handle for seat in org.agents if seat.handle in handles)
        if settings.enabled and spec.enabled and seats:
            zone = spec.timezone or settings.default_timezone
            jitter = settings.jitter_seconds * zlib.crc32(f"{owner}/{spec.name}".encode()) / 2**32
            yield Armed(owner, spec, seats, ZoneInfo(zone) if zone else org.zone, jitter)


class Schedules:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._store = services.store
        self._seen: dict[str, float] = {}  # by key, the time up to which each has been dealt with
        self._on_since = math.inf  # never, until they are switched on

    async def recover(self) -> None:
        stored = await self._store.get(Setting, _SETTING)
        self._seen = stored.value if stored else {}

    def switch_on(self) -> None:
        self._on_since = min(self._on_since, time.time())

    def armed(self) -> list[Armed]:
        """Soonest first."""
        now, found = time.time(), []
        for one in declared(self._services.org()):
            after = max(self._dealt_with(one, now), now - one.jitter)
            if at := self._due(one, now) or next(one.times(after), 0):
                found.append(replace(one, next_at=at + one.jitter))
        return sorted(found, key=lambda one: one.next_at)

    async def fire(self) -> float:
        """Send what is due, in one commit with the mark that it was sent. Returns when more will be."""
        if self._on_since == math.inf:
            return math.inf
        now, seen, mails = time.time(), {}, []
        self._on_since = min(self._on_since, now)
        for one in declared(self._services.org()):
            due = self._due(one, now)
            seen[one.key] = due or self._dealt_with(one, now)
            mails += await self._mail(one) if due else []
        if seen != self._seen:
            await self._store.save(Setting(id=_SETTING, value=seen), *mails)
            self._seen = seen
        return min((one.next_at for one in self.armed()), default=math.inf)

    def _dealt_with(self, one: Armed, now: float) -> float:
        seen = self._seen.get(one.key, now)
        return seen if seen <= now + SET_BACK_SECONDS else now - one.jitter - ON_TIME_SECONDS

    def _due(self, one: Armed, now: float) -> float:
        """The latest time that has come and is still worth firing, or 0."""
        until = now - one.jitter
        after = max(self._dealt_with(one, now), until - CATCH_UP_SECONDS - 1)
        latest = max(takewhile(lambda at: at <= until, one.times(after)), default=0)
        on_time = latest + one.jitter >= max(self._on_since, now - ON_TIME_SECONDS)
        return latest if on_time or one.spec.catchup else 0

    async def _mail(self, one: Armed) -> list[Mail]:
        thread, mails = f"schedule:{one.owner}/{one.name}", []
        for seat in one.seats:
            if await self._store.last(Mail, "status != 'done' AND seat = ? AND thread = ?", seat, thread):
                self._services.bus.publish(
                    Notice(f"{one.name} was skipped: @{seat} has not finished the last one.")
                )
                continue
            id, timeout = await self._store.new_id(Mail), float(one.spec.timeout_seconds)
            mails.append(
                Mail(id=id, seat=seat, trigger="schedule", thread=thread, text=one.task, timeout=timeout)
            )
        return mails
