"""The office turns that are running: at most one for each seat, each with its own Halt."""

import asyncio
import logging
import math
import time
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass

from engine.core.errors import Parked, Refused
from engine.core.events import Notice
from engine.core.tasks import detached
from engine.office.assignment import OfficeTurn
from engine.office.places import Places
from engine.turn.turns import Turns
from store.errors import StoreError

STORE_RETRY_SECONDS = 30.0
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Desk:
    assignment: OfficeTurn
    task: asyncio.Task[None]


class Desks:
    def __init__(
        self, turns: Turns, prepare: Callable[[], Awaitable[None]], freed: Callable[[], None]
    ) -> None:
        self._turns = turns
        self._services = turns.services
        self._prepare = prepare
        self.places = Places(lambda: self._services.org().file.max_concurrency, freed)
        self.busy: dict[str, Desk] = {}
        self.resting: dict[str, float] = {}  # seats that keep their mail until then, or until the org reloads
        self.held: dict[str, float] = {}  # the same for single turns, whose seats take other mail meanwhile

    def start(self, assignment: OfficeTurn) -> None:
        seat = assignment.turn.seat

        def free(task: asyncio.Task[None]) -> None:
            del self.busy[seat]
            self.places.leave(assignment.halt)

        self.held.pop(assignment.turn.id, None)
        self.places.take(assignment.halt)
        self.busy[seat] = Desk(assignment, detached(self._work(assignment)))
        self.busy[seat].task.add_done_callback(free)

    def wake(self) -> None:
        """Whatever kept seats and turns waiting may have changed."""
        self.resting.clear()
        self.held.clear()

    def halt(self, seat: str, cause: Parked) -> None:
        """A model call or a tool in flight finishes first."""
        if desk := self.busy.get(seat):
            desk.assignment.halt.request(cause)

    async def stop(self, seats: Iterable[str], cause: Parked, grace: float | None) -> None:
        """Park these seats' turns, cutting short whatever has not landed within `grace` seconds."""
        desks = [self.busy[seat] for seat in seats if seat in self.busy]
        for desk in desks:
            desk.assignment.halt.request(cause)
        if tasks := [desk.task for desk in desks]:
            await asyncio.wait(tasks, timeout=grace)
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)

    async def _work(self, assignment: OfficeTurn) -> None:
        org, seat = self._services.org(), assignment.turn.seat
        try:
            await self._prepare()
            if assignment.turn.status == "failed" or assignment.turn.parked_for == "error":
                await self._turns.reopen(assignment.turn)
            await self._turns.take(assignment)
        except Parked as parked:
            unchanged, id = org is self._services.org(), assignment.turn.id
            if unchanged and parked.kind == "budget":
                self._rest(seat, parked.until or math.inf, str(parked))
            elif unchanged and parked.kind in ("provider", "error"):
                self.held[id] = parked.until or math.inf
                self._say_parked(f"Turn {id} of @{seat}", str(parked))
        except StoreError as error:
            self._rest(seat, time.time() + STORE_RETRY_SECONDS, str(error))
        except Refused as refusal:
            self._rest(seat, math.inf, str(refusal))
        except Exception as error:
            log.exception("The office crashed on turn %s", assignment.turn.id)
            self._rest(seat, math.inf, f"The engine crashed: {type(error).__name__}: {error}")

    def _rest(self, seat: str, until: float, reason: str) -> None:
        self.resting[seat] = until
        self._say_parked(f"@{seat}", reason)

    def _say_parked(self, who: str, reason: str) -> None:
        self._services.bus.publish(Notice(f"{who} is parked, and keeps its mail. {reason}", "warning"))
