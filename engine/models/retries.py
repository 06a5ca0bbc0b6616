"""After a failed attempt: which key of which model is next, and when."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field

from engine.core.errors import Failure, Parked
from engine.models.access import is_vendors
from engine.models.catalogue import Model
from engine.models.messages import Assistant, Request
from engine.models.wire import Fault, WebPage, refuses_tools

_FIRST_WAIT = 0.5
_LONGEST_WAIT = 30.0
_LONGEST_PAID_WAIT = 120.0
PAUSE_SECONDS = 300.0  # after which work that nobody has to resume is tried again
_PASSING = ("server", "network", "timeout", "rate_limit")  # any other fault gets one try
_TRIES_TO_FIND_A_SERVER = 4
_SECONDS_TO_FIND_A_SERVER = 6
_UNREACHABLE_REST = 30


class ToolsRefused(Failure):
    """The chain's first model, and not a fallback, takes no request that offers tools."""


@dataclass(slots=True)
class Bench:
    """How one key of one model stands, for all the calls of this process."""

    resting_until: float = 0  # others go first
    barred_until: float = 0  # the server's own Retry-After


@dataclass(slots=True)
class Health:
    benches: dict[tuple[str, str, str], Bench] = field(default_factory=dict)
    answered: set[str] = field(default_factory=set)  # the servers that are known to exist


@dataclass(slots=True)
class Lane:
    """One key of one model, within one call."""

    model: Model
    key: str
    name: str
    bench: Bench
    tries: int = 0
    paid_tries: int = 0
    waited: float = 0  # seconds of back-off, which a laptop's sleep does not add to
    last_attempt: str = ""
    not_before: float = 0
    fault: Fault | None = None
    open: bool = True

    @property
    def ready_at(self) -> float:
        return max(self.not_before, self.bench.barred_until)


class Retries:
    def __init__(self, chain: Sequence[Model], request: Request, health: Health) -> None:
        self.attempts: list[str] = []
        self._request = request
        self._health = health
        self._first_failed_at = 0.0
        self._lanes = [
            Lane(
                model,
                key,
                f"{model.key}/{model.id}" + (f" (key {number})" if len(model.keys) > 1 else ""),
                health.benches.setdefault((*model.identity, key), Bench()),
            )
            for model in chain
            for number, key in enumerate(model.keys or ("",), 1)
        ]

    def next(self) -> Lane:
        """The lane to try, which may not be ready yet. With none left, raises Parked or Failure."""
        now = time.time()
        if lanes := [lane for lane in self._lanes if lane.open]:
            return min(lanes, key=lambda it: (max(it.ready_at, now), it.tries, it.bench.resting_until > now))
        faults = [lane.fault for lane in self._lanes if lane.fault]
        tried = "; ".join(lane.last_attempt for lane in self._lanes if lane.last_attempt)
        if any(fault.kind in _PASSING for fault in faults):
            paid = any(fault.billed for fault in faults)  # retried all night, it would use up the day's limit
            raise Parked("provider", f"llm_unavailable: {tried}", until=0 if paid else now + PAUSE_SECONDS)
        kind = faults[-1].kind
        raise Failure(kind, tried if kind == "context_exceeded" else f"llm_unavailable: {tried}")

    def succeeded(self, lane: Lane) -> None:
        self._health.answered.add(lane.model.base_url)
        lane.bench.resting_until = 0

    def failed(self, lane: Lane, fault: Fault, reason: str, started_at: float) -> None:
        """`reason` is the fault's text, fit to keep. Raises Failure if no other model would do better."""
        attempt = lane.last_attempt = f"{lane.name}: {reason}"
        if isinstance(fault, WebPage) and lane.model.base_url in self._health.answered:
            fault.kind = "server"
        # A stand-in that cannot take the request is no reason to stop waiting for the model that can.
        awaited = any(
            other.model is not lane.model and other.fault and other.fault.kind in _PASSING
            for other in self._lanes
        )
        if fault.kind in ("context_exceeded", "refusal") or (fault.kind == "bad_request" and not awaited):
            is_first = lane.model is self._lanes[0].model
            no_tools = fault.kind == "bad_request" and is_first and refuses_tools(reason)
            raise (ToolsRefused if no_tools else Failure)(fault.kind, attempt)
        if fault.billed or attempt not in self.attempts:
            self.attempts.append(attempt)
        self._first_failed_at = self._first_failed_at or started_at
        now = time.time()
        self._rest(lane, fault, now)
        for other in self._lanes:
            if other is lane or (other.model is lane.model and fault.kind not in ("rate_limit", "auth")):
                wait = max(fault.retry_after, _back_off(other, fault))
                other.fault, other.not_before = fault, now + wait
                other.tries += 1
                other.paid_tries += fault.billed
                other.open = other.open and self._worth_another(other, fault, now)
                other.waited += wait

    def skip(self, lane: Lane, reason: str) -> None:
        """The request does not fit this model's window, though it may fit the next one's."""
        lane.last_attempt = f"{lane.name}: {reason}"
        self.attempts.append(lane.last_attempt)
        fault = Fault("context_exceeded", reason)
        for other in self._lanes:
            if other.model is lane.model:
                other.open, other.fault = False, fault

    def _rest(self, lane: Lane, fault: Fault, now: float) -> None:
        cooldowns = lane.model.provider.cooldowns
        if fault.kind == "rate_limit":
            lane.bench.resting_until = now + (fault.retry_after or cooldowns.rate_limit_seconds)
            lane.bench.barred_until = max(lane.bench.barred_until, now + fault.retry_after)
        elif fault.kind == "auth":
            lane.bench.resting_until = now + cooldowns.auth_seconds
        elif fault.unreachable:
            lane.bench.resting_until = now + _UNREACHABLE_REST

    def _worth_another(self, lane: Lane, fault: Fault, now: float) -> bool:
        if fault.kind not in _PASSING or lane.waited >= lane.model.provider.retry_seconds:
            return False
        if fault.unreachable and not self._exists(lane.model):
            in_time = now - self._first_failed_at <= _SECONDS_TO_FIND_A_SERVER
            return in_time and lane.tries < _TRIES_TO_FIND_A_SERVER
        # The more that a try may cost, the fewer are made.
        most = 2 if fault.kind == "timeout" else 8 if fault.stopped else 4
        return not fault.billed or lane.paid_tries < most

    def _exists(self, model: Model) -> bool:
        """Whether failing to reach it means an outage, and not a wrong address."""
        if model.base_url in self._health.answered or is_vendors(model.base_url):
            return True
        replied = {message.provider for message in self._request.messages if isinstance(message, Assistant)}
        ours = replied & {lane.model.key for lane in self._lanes}
        return model.key in ours if ours else bool(replied)


def _back_off(lane: Lane, fault: Fault) -> float:
    wait = float(min(_FIRST_WAIT * 2 ** min(lane.tries, 20), _LONGEST_WAIT))
    if not fault.billed:
        return wait
    # Tries that may be billed are few, so they are spread out to outlast an outage.
    spread = _FIRST_WAIT * (3 if fault.stopped else 10) ** lane.paid_tries
    return max(wait, min(spread, _LONGEST_PAID_WAIT, lane.model.provider.retry_seconds - lane.waited))
