"""The meter. No call is sent until its worst case is reserved, durably, against every limit at once."""

import asyncio
import time
from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from engine.budget.limits import Limit, Scope, Slice, limits, seat_limits
from engine.budget.tally import Tallies, Tally
from engine.core import lock
from engine.core.errors import Parked
from engine.core.halt import Halt
from engine.core.needs import SOFT_GATE, Ask, Needs
from engine.org.chart import Org
from store.database import Store
from store.ledger import Day, Ledger
from store.money import dollars, nanos
from store.records import Charge, Run, Setting, Stage
from store.table import Record

LEAST_OUTPUT = 1024
_HIDDEN = "hidden_tokens"
_POLL_SECONDS = 0.2  # another process cannot tell this one that it has freed some room
_LONGEST_DAY = 26 * 3600


class SliceSpent(Exception):
    """A `delegate` call has used its share. That ends its workers, and nothing else."""


@dataclass(slots=True)
class Payer:
    seat: str
    turn_id: str
    phase_id: str
    purpose: str
    run: Run | None = None
    slice: Slice | None = None
    stop: Parked | SliceSpent | None = None  # what to raise if the lowered cap cuts the last reply


@dataclass(frozen=True, slots=True)
class Quote:
    provider: str
    model: str
    input_tokens: int  # an upper bound
    max_output: int
    worst_cost: Callable[[int, int], int | None]  # of so many input and output tokens
    caveat: str = ""  # what the operator should know of its price if it stops the work

    def worst(self, output: int) -> tuple[int | None, int]:
        """The cost and the tokens."""
        return self.worst_cost(self.input_tokens, output), self.input_tokens + output


@dataclass(frozen=True, slots=True)
class Hold:
    charge: Charge
    max_output: int


@dataclass(frozen=True, slots=True)
class Gauge:
    limit: Limit
    spent: int
    reserved: int
    tally: Tally
    elsewhere: int = 0  # the part of `spent` that is not in this state folder

    @property
    def left(self) -> int:
        return self.limit.cap - self.spent - self.reserved


def _amount(limit: Limit, cost: int | None, tokens: int) -> int:
    if limit.unit == "cost":
        return cost or 0
    return 0 if limit.unit == "free" and cost else tokens


def _shared_gauge(limit: Limit, day: Day) -> Gauge:
    tally = Tally(*day.spent)
    held = sum(_amount(limit, held.cost, held.tokens) for held in day.held)
    return Gauge(limit, getattr(tally, limit.unit), held, tally)


def _short(gauges: list[Gauge], cost: int | None, tokens: int) -> list[Gauge]:
    return [gauge for gauge in gauges if _amount(gauge.limit, cost, tokens) > max(0, gauge.left)]


def _fits(charge: Charge, shared: list[Limit], day: Day) -> bool:
    return not _short([_shared_gauge(limit, day) for limit in shared], charge.cost, charge.tokens)


class Meter:
    def __init__(self, store: Store, ledger: Ledger, org: Callable[[], Org], needs: Needs) -> None:
        self._store = store
        self._ledger = ledger
        self._org = org
        self._needs = needs
        self._tallies = Tallies(store)
        self._held: dict[str, Charge] = {}
        self._hidden = Setting(id=_HIDDEN, value={})
        self._line: dict[object, set[Scope]] = {}  # who waits, in order, and for room in what
        self._changed: asyncio.Future[None] | None = None
        self.now: Callable[[], float] = time.time

    async def observe(self) -> None:
        """Take note of what another process has reserved, and tell the ledger what only the store knows."""
        await self._ledger.catch_up(
            await self._store.find(Charge, "created_at >= ?", self.now() - _LONGEST_DAY)
        )
        self._held = {charge.id: charge for charge in await self._store.find(Charge, "status = 'reserved'")}

    async def recover(self) -> None:
        """Calls that a dead process left in flight may have been billed, so they count in full."""
        await self.observe()
        await self._ledger.take_over(self.now())
        self._hidden = await self._store.get(Setting, _HIDDEN) or self._hidden
        for charge in list(self._held.values()):
            await self.estimate(Hold(charge, 0))

    def hidden(self, provider: str) -> int:
        """The most input that a server adds to a request, as a gateway with a prompt of its own does."""
        return int(self._hidden.value.get(provider, 0))

    async def reserve(self, payer: Payer, quote: Quote, halt: Halt, on_wait: Callable[[], None]) -> Hold:
        """`on_wait` is called once, if the call has to wait for those in flight."""
        await self._store.make_room()
        id = await self._store.new_id(Charge)
        place = object()
        # The ledger checks as it reserves, so it is read beforehand only for a call that may not fit.
        crowded = False
        try:
            while True:
                halt.check()
                now, waited = self.now(), place in self._line
                applying = limits(self._org(), now, payer.run, payer.seat, payer.slice)
                gauges = await self._read([limit for limit in applying if crowded or not limit.shared])
                if payer.run and self._at_soft_gate(payer.run):
                    self._leave(place)
                    await self._ask_to_go_on(payer.run, payer.seat, halt)
                elif not crowded and (self._line or _short(gauges, *quote.worst(quote.max_output))):
                    crowded = True
                elif output := self._admit(place, gauges, payer, quote):
                    hold = Hold(_charge(id, payer, quote, output, now), output)
                    if await self._commit(hold, [limit for limit in applying if limit.shared]):
                        return hold
                    crowded = True
                else:
                    if not waited:
                        on_wait()
                    await self._wait_for_room(halt)
        finally:
            self._leave(place)

    def settle(
        self,
        hold: Hold,
        *,
        usage_tokens: int,
        input_tokens: int,
        cache_read_tokens: int,
        cost: int | None,
        estimated: bool = False,
        records: Sequence[Record] = (),
    ) -> asyncio.Future[None]:
        """The vendor's own figures, committed together with what they bought."""
        charge = replace(
            hold.charge, status="estimated" if estimated else "settled", cost=cost, tokens=usage_tokens
        )
        charge.input_tokens, charge.cache_read_tokens = input_tokens, cache_read_tokens
        # All of an input that broke its bound may be the server's own, until a smaller one shows otherwise.
        if input_tokens > hold.charge.tokens - hold.max_output or 0 < input_tokens < self.hidden(
            charge.provider
        ):
            self._hidden.value[charge.provider] = input_tokens
            records = [*records, self._hidden]
        return self._close(charge, records)

    def estimate(
        self, hold: Hold, at_most: tuple[int | None, int] | None = None, *, records: Sequence[Record] = ()
    ) -> asyncio.Future[None]:
        """The call's usage never arrived. The worst case stands, unless `at_most` has a cost and tokens."""
        cost, tokens = at_most or (hold.charge.cost, hold.charge.tokens)
        return self._close(replace(hold.charge, status="estimated", cost=cost, tokens=tokens), records)

    def release(self, hold: Hold) -> asyncio.Future[None]:
        """The vendor never took the call."""
        return self._close(replace(hold.charge, status="released", cost=0, tokens=0), ())

    async def gauges(self, run: Run | None = None, seats: Sequence[str] = ()) -> list[Gauge]:
        """The limits over everything, those of `run`, and the token windows of `seats`."""
        org, now = self._org(), self.now()
        own = [limit for seat in seats if seat in org.seats for limit in seat_limits(org, now, seat)]
        return await self._read(limits(org, now, run) + own)

    async def left(self, run: Run | None, seat: str) -> tuple[int, int]:
        """The nanodollars and the tokens that are not yet spent under the tightest limits."""
        gauges = await self.gauges(run, [seat])
        cost, tokens = (
            max(0, min(g.limit.cap - g.spent for g in gauges if (g.limit.unit == "cost") == in_money))
            for in_money in (True, False)
        )
        return cost, tokens

    def wake(self) -> None:
        """Let those who wait look again: room was freed, or a limit was raised."""
        if self._changed:
            self._changed.set_result(None)
            self._changed = None

    async def _commit(self, hold: Hold, shared: list[Limit]) -> bool:
        """False if the day has no room for it after all."""
        charge, day = hold.charge, shared[0].scope
        self._held[charge.id] = charge
        try:
            if await self._ledger.reserve(charge, day.since, day.until, partial(_fits, charge, shared)):
                await self._store.save(charge)
                return True
        except BaseException:
            self.release(hold).cancel()  # nothing was sent; the write goes ahead unwatched
            raise
        del self._held[charge.id]
        self.wake()
        return False

    async def _wait_for_room(self, halt: Halt) -> None:
        loop = asyncio.get_running_loop()
        self._changed = self._changed or loop.create_future()
        timer = loop.call_later(_POLL_SECONDS, self.wake)
        try:
            await halt.wait(self._changed)
        finally:
            timer.cancel()

    async def _read(self, limits: list[Limit]) -> list[Gauge]:
        today = next((limit.scope for limit in limits if limit.shared), None)
        day = today and await self._ledger.day(today.since, today.until, lock.is_held)
        await self._tallies.load([limit.scope for limit in limits])
        gauges = []
        for limit in limits:
            tally = self._tallies[limit.scope]
            spent = getattr(tally, limit.unit)
            if day and limit.shared:
                gauge = _shared_gauge(limit, day)
                gauges.append(replace(gauge, elsewhere=max(0, gauge.spent - spent)))
            else:
                held = (
                    _amount(limit, c.cost, c.tokens) for c in self._held.values() if limit.scope.covers(c)
                )
                gauges.append(Gauge(limit, spent, sum(held), tally))
        return gauges

    def _admit(self, place: object, gauges: list[Gauge], payer: Payer, quote: Quote) -> int:
        """The output cap that the call may have, or 0 if it must wait for calls in flight."""

        def short(output: int) -> list[Gauge]:
            return _short(gauges, *quote.worst(output))

        payer.stop = None
        tight = short(quote.max_output)
        if self._behind(place, gauges) or any(gauge.reserved for gauge in tight):
            self._line[place] = {gauge.limit.scope for gauge in tight}
            return 0
        if not tight:
            return quote.max_output
        output = bisect_left(range(1, quote.max_output + 1), True, key=lambda n: bool(short(n)))
        least = min(LEAST_OUTPUT, quote.max_output)
        needed = max(least, output + 1)
        payer.stop = _stop(short(needed)[0], quote, needed)
        if output < least:
            raise payer.stop
        return output

    def _behind(self, place: object, gauges: list[Gauge]) -> bool:
        for other, scopes in self._line.items():
            if other is place:
                break
            if any(gauge.limit.scope in scopes for gauge in gauges):
                return True
        return False

    def _leave(self, place: object) -> None:
        if self._line.pop(place, None) is not None:
            self.wake()

    def _close(self, charge: Charge, records: Sequence[Record]) -> asyncio.Future[None]:
        del self._held[charge.id]
        self._tallies.add(charge)
        self._ledger.close(charge)
        self.wake()
        return self._store.save(charge, *records)

    def _at_soft_gate(self, run: Run) -> bool:
        soft = self._org().file.budget.soft_usd
        return not run.soft_passed and 0 < nanos(soft) <= self._tallies[Scope(run_id=run.id)].cost

    async def _ask_to_go_on(self, run: Run, seat: str, halt: Halt) -> None:
        tally = self._tallies[Scope(run_id=run.id)]
        spent = dollars(tally.cost) + " (estimated)" * bool(tally.estimated)
        ahead = await self._store.find(Stage, "run_id = ? AND status IN ('running', 'pending')", run.id)
        later = len(ahead) - 1  # the run's tags may yet skip some
        left = f"up to {later} stage{'s' * (later != 1)} left" if later else "the last stage"
        where = f", in {ahead[0].name}, {left}" if ahead else ""
        ask = Ask("spend", f"Spent {spent} of {dollars(run.limit)}{where}.", "Go on? No cancels the run.")
        granted = SOFT_GATE in self._needs.granted
        answer = await self._needs.ask(
            f"{run.id}/soft/{run.reopened}", ask, halt, seat=seat, run_id=run.id, granted=granted
        )
        if answer.status != "approved":
            raise Parked("declined", "You declined to spend more on this run.")
        run.soft_passed = True
        await self._store.save(run)


def _charge(id: str, payer: Payer, quote: Quote, output: int, now: float) -> Charge:
    cost, tokens = quote.worst(output)
    return Charge(
        id=id,
        seat=payer.seat,
        run_id=payer.run.id if payer.run else "",
        turn_id=payer.turn_id,
        purpose=payer.purpose,
        slice=payer.slice.id if payer.slice else "",
        provider=quote.provider,
        model=quote.model,
        cost=cost,
        tokens=tokens,
        created_at=now,
    )


def _stop(gauge: Gauge, quote: Quote, output: int) -> Parked | SliceSpent:
    limit = gauge.limit
    worst = _amount(limit, *quote.worst(output))
    elsewhere = f", {limit.show(gauge.elsewhere)} of it in other projects" if gauge.elsewhere else ""
    caveat = f" {quote.caveat}" if quote.caveat and limit.unit == "cost" else ""
    reason = (
        f"The {limit.name} limit has no room for the next call, which could take {limit.show(worst)} or more:"
        f" {limit.show(gauge.spent)} of {limit.show(limit.cap)} spent{elsewhere}.{caveat} {limit.remedy}"
    )
    return SliceSpent(reason) if limit.scope.slice else Parked("budget", reason, until=limit.resets_at)
