"""After a failed attempt: which key of which model is next, and when."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field

from engine.core.errors import Failure
from engine.models.catalogue import Model
from engine.models.messages import Assistant, Request
from engine.models.wire import Fault

_FIRST_WAIT = 0.5
_LONGEST_WAIT = 10.0
_TRIES = {"server": 4, "network": 4, "timeout": 2, "rate_limit": 5}  # any other fault gets one
_TRIES_WHEN_TOLD = 10  # for a server that says when to come back
_SECONDS_TO_FIND_A_SERVER = 6
_UNREACHABLE_REST = 30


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
    strikes: int = 0  # the tries that count towards giving up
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
                health.benches.setdefault((model.base_url, model.id, key), Bench()),
            )
            for model in chain
            for number, key in enumerate(model.keys or ("",), 1)
        ]

    def next(self) -> Lane:
        """The lane to try, which may not be ready yet. Raises Failure when none is left."""
        now = time.time()
        if lanes := [lane for lane in self._lanes if lane.open]:
            return min(lanes, key=lambda it: (max(it.ready_at, now), it.tries, it.bench.resting_until > now))
        kind = next(lane.fault.kind for lane in reversed(self._lanes) if lane.fault)
        tried = "; ".join(self.attempts)
        raise Failure(kind, tried if kind == "context_exceeded" else f"llm_unavailable: {tried}")

    def succeeded(self, lane: Lane) -> None:
        self._health.answered.add(lane.model.base_url)
        lane.bench.resting_until = 0

    def failed(self, lane: Lane, fault: Fault, reason: str, started_at: float) -> None:
        """`reason` is the fault's text, fit to keep. Raises Failure if no other model would do better."""
        attempt = f"{lane.name}: {reason}"
        if fault.kind in ("bad_request", "context_exceeded"):
            raise Failure(fault.kind, attempt)
        if not (fault.unreachable and attempt in self.attempts):
            self.attempts.append(attempt)
        self._first_failed_at = self._first_failed_at or started_at
        now = time.time()
        self._rest(lane, fault, now)
        waited_out = fault.unreachable and self._exists(lane.model)
        for other in self._lanes:
            if other is lane or (other.model is lane.model and fault.kind not in ("rate_limit", "auth")):
                other.fault = fault
                other.not_before = now + (fault.retry_after or _back_off(other.tries))
                other.tries += 1
                other.strikes += not waited_out
                other.open = other.open and (waited_out or self._worth_another(other, fault, now))

    def skip(self, lane: Lane, reason: str) -> None:
        """The request does not fit this model's window, though it may fit the next one's."""
        self.attempts.append(f"{lane.name}: {reason}")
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
        if fault.unreachable and now - self._first_failed_at > _SECONDS_TO_FIND_A_SERVER:
            return False
        told = fault.retry_after and fault.kind in _TRIES
        return lane.strikes < (_TRIES_WHEN_TOLD if told else _TRIES.get(fault.kind, 1))

    def _exists(self, model: Model) -> bool:
        """Whether failing to reach it means an outage, and not a wrong address."""
        if model.base_url in self._health.answered:
            return True
        replied = {message.provider for message in self._request.messages if isinstance(message, Assistant)}
        ours = replied & {lane.model.key for lane in self._lanes}
        return model.key in ours if ours else bool(replied)


def _back_off(tries: int) -> float:
    return float(min(_FIRST_WAIT * 2 ** min(tries, 8), _LONGEST_WAIT))
