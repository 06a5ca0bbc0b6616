"""The one door to a model: reserve, send, settle and record, down a chain until one answers."""

import asyncio
import logging
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

from engine.budget.meter import Hold, Meter, Payer, Quote
from engine.core.errors import Failure
from engine.core.events import Activity, Bus, Delta, Notice
from engine.core.halt import Halt
from engine.core.secrets import Secrets
from engine.core.tasks import detached
from engine.models import size
from engine.models.anthropic import AnthropicWire
from engine.models.catalogue import Model
from engine.models.chat import ChatWire
from engine.models.messages import Assistant, Reply, Request
from engine.models.progress import SMALL_MODEL_SPEEDUP, Progress
from engine.models.replay import disown, preamble
from engine.models.responses import ResponsesWire
from engine.models.retries import Health, Lane, Retries
from engine.models.stagger import Stagger
from engine.models.transport import Transport
from engine.models.wire import Fault, StreamError, Wire
from store.table import Record

log = logging.getLogger(__name__)

_LEAST_ROOM = 256  # a window with less than this left for the reply is full
_LONGEST_REASON = 400
_SMALL = ("nano", "small")
_NO_ROOM = "calls in flight have reserved what is left of a limit"


@dataclass(frozen=True, slots=True)
class Answer:
    reply: Reply
    cost: int | None
    estimated: bool  # no usage arrived, or the model's price is assumed, so `cost` is the most it may be
    attempts: list[str]  # what failed before it
    started_at: float
    seconds: float
    starved: bool  # the meter lowered the output cap, and that cut the reply


Keep = Callable[[Answer], Sequence[Record]]


@dataclass(frozen=True, slots=True)
class _Job:
    request: Request
    payer: Payer
    halt: Halt
    keep: Keep
    round: int
    retries: Retries
    on_begin: Callable[[], None] = lambda: None


class Door:
    def __init__(self, meter: Meter, bus: Bus, secrets: Secrets, wire: Wire | None = None) -> None:
        """`wire` stands in for every real one."""
        self._meter = meter
        self._bus = bus
        self._secrets = secrets
        self._stand_in = wire
        self._transport = Transport()
        self._wires: dict[str, Wire] = {
            "anthropic": AnthropicWire(self._transport),
            "openai": ResponsesWire(self._transport),
            "openai-compatible": ChatWire(self._transport),
        }
        self._health = Health()
        self._stagger = Stagger()
        self._blind: set[tuple[str, str]] = set()  # models that have refused an image
        self._not_live: set[tuple[str, str]] = set()  # and those that have refused to stream more
        self._surcharges: dict[tuple[str, str], set[str]] = {}  # all that each has been served with so far
        self._warming: set[asyncio.Task[None]] = set()

    async def warm(self, models: Iterable[Model] | dict[str, Model]) -> None:
        """Register the keys, and start to load the SDKs. Returns at once."""
        for model in self._admit(models.values() if isinstance(models, dict) else models):
            if model.price_assumed:
                self._bus.publish(Notice(model.price_caveat, "warning"))
            task = detached(self._preload(model))
            self._warming.add(task)
            task.add_done_callback(self._warming.discard)

    async def close(self) -> None:
        for task in self._warming:
            task.cancel()
        await asyncio.gather(*self._warming, return_exceptions=True)
        await self._transport.close()

    async def call(
        self, chain: Sequence[Model], request: Request, payer: Payer, halt: Halt, keep: Keep, *, round: int
    ) -> Answer:
        """The records that `keep` makes of the answer are committed together with its charge."""
        models = self._admit(chain)
        if not models:
            raise Failure("not_found", "llm_unavailable: this needs a model, and a cli-agent is not one.")
        job = _Job(request, payer, halt, keep, round, Retries(models, request, self._health))
        while True:
            lane = job.retries.next()
            if (delay := lane.ready_at - time.time()) > 0:
                reason = self._tidy(lane.fault) if lane.fault else "rate limited"
                self._announce(job, "waiting", f"{lane.name}: {reason}", until=lane.ready_at)
                await halt.wait(timeout=delay)
                continue
            async with self._stagger.admit(lane.model, request, halt) as on_begin:
                if answer := await self._try(replace(job, on_begin=on_begin), lane):
                    return answer

    async def billions(self, model: Model) -> float:
        """A model's count of parameters, if its server tells. Asking is free."""
        return 0 if self._stand_in else await self._transport.billions(model)

    def _admit(self, models: Iterable[Model]) -> list[Model]:
        admitted = [model for model in models if model.type != "cli-agent"]
        for model in admitted:
            self._secrets.add_variables({"base_url": model.base_url})
            for key in model.keys:
                self._secrets.add(key)
        return admitted

    async def _preload(self, model: Model) -> None:
        try:
            await self._prepare(model)
        except Exception:  # the first call meets the same error, and reports it
            log.debug("Could not prepare %s", model.key, exc_info=True)

    async def _prepare(self, model: Model) -> None:
        if not self._stand_in:
            await self._transport.client(model)

    async def _try(self, job: _Job, lane: Lane) -> Answer | None:
        model, started_at = lane.model, time.time()
        if model.identity in self._blind:
            model = replace(model, vision=False)
        if model.identity in self._not_live:
            model = replace(model, live=False)
        tokens = size.occupied(job.request, model)
        wanted = min(job.request.max_output or model.max_output, model.max_output)
        cap = min(wanted, model.window - tokens)
        if cap < min(wanted, _LEAST_ROOM):
            job.retries.skip(lane, f"about {tokens:,} tokens leave no room in a window of {model.window:,}")
            return None
        try:
            await self._prepare(model)  # so that nothing is reserved while an SDK loads
            bound = size.bound(job.request, model, self._meter.hidden(model.key))
            possible = model.unasked.union(self._surcharges.get(model.identity, ()))
            worst_cost = partial(model.worst_cost, surcharges=possible)
            quote = Quote(model.key, model.id, bound, cap, worst_cost, model.price_caveat)
            hold = await self._meter.reserve(
                job.payer, quote, job.halt, lambda: self._announce(job, "waiting", _NO_ROOM)
            )
            started_at = time.time()
            reply = await self._send(job, model, lane.key, hold)
        except Fault as fault:
            self._failed(job, lane, model, fault, started_at)
            return None
        job.retries.succeeded(lane)
        starved = reply.stop == "max_tokens" and hold.max_output < cap
        if reply.stop == "max_tokens" and cap < wanted and not starved:
            reply = replace(reply, stop="context_exceeded")
        usage = reply.message.usage
        cost = model.cost(usage) if usage else hold.charge.cost
        if usage:
            self._surcharges.setdefault(model.identity, set()).update(usage.surcharges)
        seconds, estimated = time.time() - started_at, usage is None or model.price_assumed
        answer = Answer(reply, cost, estimated, job.retries.attempts, started_at, seconds, starved)
        await self._settle(hold, answer, job.keep)
        return answer

    def _failed(self, job: _Job, lane: Lane, model: Model, fault: Fault, started_at: float) -> None:
        """Three refusals would recur on every resume, so the request is sent again without their cause."""
        if fault.kind == "no_vision" and model.vision and _has_images(job.request):
            self._blind.add(model.identity)
            self._bus.publish(Notice(f"{model.id} cannot see images, so they are left out.", "warning"))
        elif fault.kind == "not_live" and model.live:
            self._not_live.add(model.identity)
        elif not (fault.kind == "bad_replay" and disown(job.request)):
            if fault.kind in ("no_vision", "not_live", "bad_replay"):
                fault.kind = "bad_request"
            job.retries.failed(lane, fault, self._tidy(fault), started_at)
            return
        job.retries.attempts.append(f"{lane.name}: {self._tidy(fault)}")

    async def _send(self, job: _Job, model: Model, key: str, hold: Hold) -> Reply:
        """Closes the hold unless it returns."""

        def on_delta(kind: Literal["text", "reasoning"], text: str) -> None:
            job.on_begin()
            if text:
                payer = job.payer
                self._bus.publish(Delta(payer.turn_id, payer.phase_id, kind, self._secrets.clean(text)))

        self._announce(job, "thinking", model.id)
        wire, progress = self._stand_in or self._wires[model.type], Progress(on_delta)
        try:
            reply = await wire.send(model, key, job.request, hold.max_output, progress)
        except Fault as fault:
            # A gateway that reports an error before any of the reply has nothing to go on writing.
            unwritten = isinstance(fault, StreamError) and not progress.streamed
            fault.stopped &= model.stops_with_client or unwritten
            used = self._used(job.request, model, hold, progress) if fault.stopped else None
            await (self._meter.estimate(hold, used) if fault.billed else self._meter.release(hold))
            raise
        except BaseException:
            used = self._used(job.request, model, hold, progress) if model.stops_with_client else None
            await self._meter.estimate(hold, used)
            raise
        message = reply.message
        message.provider, message.model = model.key, model.id
        message.binding = message.binding or preamble(job.request).binding
        return replace(reply, detail=self._secrets.clean(reply.detail))

    def _used(self, request: Request, model: Model, hold: Hold, progress: Progress) -> tuple[int | None, int]:
        """The cost and the tokens of a reply that was cut short, on the high side."""
        known = self._surcharges.get(model.identity) if progress.surcharges is None else progress.surcharges
        # A tier is taken to be as much faster as it is dearer.
        speedup = float(model.factor(known or ())) * (SMALL_MODEL_SPEEDUP if model.tier in _SMALL else 1)
        output = min(progress.output(speedup), hold.max_output)
        if usage := progress.input:
            return model.cost(replace(usage, output=output)), usage.input + output
        margin = 1 if model.type == "openai" else 1.25  # Claude's tokens are shorter than GPT's
        likely = int(size.estimate(request) * margin) + self._meter.hidden(model.key)
        input = min(likely, hold.charge.tokens - hold.max_output)
        return model.worst_cost(input, output, model.unasked if known is None else known), input + output

    async def _settle(self, hold: Hold, answer: Answer, keep: Keep) -> None:
        records: Sequence[Record] = ()
        try:
            records = keep(answer)
        finally:
            if usage := answer.reply.message.usage:
                await self._meter.settle(
                    hold,
                    usage_tokens=usage.input + usage.output,
                    input_tokens=usage.input,
                    cache_read_tokens=usage.cache_read,
                    cost=answer.cost,
                    estimated=answer.estimated,
                    records=records,
                )
            else:
                await self._meter.estimate(hold, records=records)

    def _announce(
        self, job: _Job, state: Literal["thinking", "waiting"], text: str, until: float = 0
    ) -> None:
        payer = job.payer
        self._bus.publish(
            Activity(payer.turn_id, payer.phase_id, payer.seat, state, text, job.round, until=until)
        )

    def _tidy(self, fault: Fault) -> str:
        """Masked before it is shortened, so that no part of a key is left."""
        return " ".join(self._secrets.clean(str(fault)).split())[:_LONGEST_REASON]


def _has_images(request: Request) -> bool:
    return any(message.images for message in request.messages if not isinstance(message, Assistant))
