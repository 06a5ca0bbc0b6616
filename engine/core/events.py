"""The event bus. An event is a record that has been committed, or one of the live events here."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, Literal

from engine.core.text import newest
from store.table import Record

LONGEST_OUTPUT = 4_000  # characters in one event
log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Delta:
    """A piece of the round being written. The committed Round replaces all of them."""

    type: ClassVar[str] = "delta"
    turn_id: str
    phase_id: str
    kind: Literal["text", "reasoning"]
    text: str


@dataclass(frozen=True, slots=True)
class Activity:
    """What a phase has just started to do.

    thinking: an attempt at `round` on the model `text`. It voids the deltas of an earlier attempt.
    working: the tool `text`, for the call `call_id`.
    waiting: for the reason `text`, until the time `until` if that is known.
    """

    type: ClassVar[str] = "activity"
    turn_id: str
    phase_id: str
    seat: str
    state: Literal["thinking", "working", "waiting"]
    text: str
    round: int = 0
    call_id: str = ""
    until: float = 0


@dataclass(frozen=True, slots=True)
class CommandOutput:
    """A piece of what a running command prints: that of the tool call `call_id`, or the check `check_id`.

    The call's or the check's record replaces all of them. A `background` command goes on after its call.
    """

    type: ClassVar[str] = "command_output"
    text: str
    run_id: str
    turn_id: str = ""
    call_id: str = ""
    check_id: str = ""
    background: bool = False


@dataclass(frozen=True, slots=True)
class Notice:
    """Something to tell the operator that belongs to no record."""

    type: ClassVar[str] = "notice"
    text: str
    level: Literal["information", "warning", "error"] = "information"


@dataclass(frozen=True, slots=True)
class OrgReloaded:
    type: ClassVar[str] = "org_reloaded"


Event = Record | Delta | Activity | CommandOutput | Notice | OrgReloaded
Listener = Callable[[Event], None]


class Bus:
    """Listeners are called at once and in order, so they must be quick. They must not change a record."""

    def __init__(self) -> None:
        self._listeners: tuple[Listener, ...] = ()

    def subscribe(self, listener: Listener) -> Callable[[], None]:
        """Returns the way to unsubscribe."""
        self._listeners += (listener,)

        def unsubscribe() -> None:
            self._listeners = tuple(other for other in self._listeners if other is not listener)

        return unsubscribe

    def output_of(
        self,
        run_id: str,
        *,
        turn_id: str = "",
        call_id: str = "",
        check_id: str = "",
        background: bool = False,
    ) -> Callable[[str], None]:
        """The `on_output` of a command, which publishes each piece."""
        return lambda text: self.publish(
            CommandOutput(newest(text, LONGEST_OUTPUT), run_id, turn_id, call_id, check_id, background)
        )

    def publish(self, event: Event) -> None:
        for listener in self._listeners:
            try:
                listener(event)
            except Exception:  # a broken view must not break paid work
                log.exception("A listener failed on a %s event", event.type)
