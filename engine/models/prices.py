"""What tokens cost, from the org file or from the catalogue that genai-prices bundles."""

import math
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any

from engine.models.families import vendor_id
from engine.models.messages import Usage
from engine.org.schema import Price

_NANOS_PER_TOKEN = 1000  # at a dollar a million
_ANTHROPIC_CACHE_WRITE = Decimal("1.25")


@dataclass(frozen=True, slots=True)
class Rates:
    """USD per million tokens, for all the tokens of a call whose input is more than `above`."""

    input: Decimal
    output: Decimal
    cache_read: Decimal
    cache_write: Decimal
    above: int = -1

    def cost(self, usage: Usage) -> int:
        fresh = usage.input - usage.cache_read - usage.cache_write
        cached = usage.cache_read * self.cache_read + usage.cache_write * self.cache_write
        return math.ceil((fresh * self.input + cached + usage.output * self.output) * _NANOS_PER_TOKEN)

    def worst_cost(self, input: int, output: int) -> int:
        dearest = max(self.input, self.cache_read, self.cache_write)
        return math.ceil((input * dearest + output * self.output) * _NANOS_PER_TOKEN)


def stated(price: Price, *, anthropic: bool) -> tuple[Rates, ...]:
    """A cache rate that is left out is never taken to be less than the vendor would charge."""
    write = price.input * _ANTHROPIC_CACHE_WRITE if anthropic else price.input
    return (
        Rates(
            price.input,
            price.output,
            price.input if price.cache_read is None else price.cache_read,
            write if price.cache_write is None else price.cache_write,
        ),
    )


def look_up(library: Any, id: str, base_url: str) -> tuple[tuple[Rates, ...], int | None]:
    """A model's rates, lowest tier first, and its window: the host's own listing, or else the vendor's."""
    for name, url in ((id, base_url), (vendor_id(id), None)):
        with suppress(LookupError):
            listed = library.calc_price(library.Usage(), name, provider_api_url=url).model
            return _rates(listed), listed.context_window
    return (), None


def _rates(listed: Any) -> tuple[Rates, ...]:
    # Some vendors are cheaper at night. Taking the dearest hour keeps the meter from reading low.
    today = datetime.now(UTC)
    hours = [listed.get_prices(today.replace(hour=hour)) for hour in range(24)]
    if any(prices.input_mtok is None or prices.output_mtok is None for prices in hours):
        return ()
    columns = [
        [_or_input(prices, f"{name}_mtok") for prices in hours]
        for name in ("input", "output", "cache_read", "cache_write")
    ]
    starts = {tier.start for column in columns for price in column for tier in getattr(price, "tiers", ())}
    tiers = []
    for above in (-1, *sorted(starts)):
        input, output, read, write = (max(_rate(price, above) for price in column) for column in columns)
        tiers.append(Rates(input, output, read, write, above))
    return tuple(tiers)


def _or_input(prices: Any, name: str) -> Any:
    price = getattr(prices, name)
    return prices.input_mtok if price is None else price


def _rate(price: Any, above: int) -> Decimal:
    if not hasattr(price, "tiers"):
        return Decimal(price)
    return Decimal(next((tier.price for tier in reversed(price.tiers) if tier.start <= above), price.base))
