"""What tokens cost, from the org file or from the catalogue that genai-prices bundles."""

import math
import re
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any

from engine.models.families import is_gpt, vendor_id
from engine.models.messages import Usage
from engine.org.schema import Price

_NANOS_PER_TOKEN = 1000  # at a dollar a million
_ANTHROPIC_CACHE_WRITE = Decimal("1.25")
_REGIONAL = Decimal("1.1")
# What a reply may say of how it was served, and the factor on the price where the catalogue gives none.
SURCHARGES = {"priority": Decimal("2.5"), "fast": Decimal("2.5"), "ultrafast": Decimal(6), "us": _REGIONAL}
_REGIONAL_URL = re.compile(
    r"https://([a-z]{2}\.api\.(openai\.com|x\.ai)|[a-z0-9-]+-aiplatform\.googleapis\.com"
    r"|aiplatform\.[a-z]+\.rep\.googleapis\.com|bedrock-mantle\.[a-z0-9-]+\.api\.aws)(?![a-z.-])",
    re.I,
)
_REGIONAL_ID = re.compile(r"(^|/)(us|us-gov|eu|apac|au|jp|ca)\.[a-z]+\.")


@dataclass(frozen=True, slots=True)
class Rates:
    """USD per million tokens, for all the tokens of a call whose input is more than `above`."""

    input: Decimal
    output: Decimal
    cache_read: Decimal
    cache_write: Decimal
    above: int = -1

    def cost(self, usage: Usage, factor: Decimal) -> int:
        fresh = usage.input - usage.cache_read - usage.cache_write
        cached = usage.cache_read * self.cache_read + usage.cache_write * self.cache_write
        return math.ceil(
            (fresh * self.input + cached + usage.output * self.output) * factor * _NANOS_PER_TOKEN
        )

    def worst_cost(self, input: int, output: int, factor: Decimal) -> int:
        dearest = max(self.input, self.cache_read, self.cache_write)
        return math.ceil((input * dearest + output * self.output) * factor * _NANOS_PER_TOKEN)


@dataclass(frozen=True, slots=True)
class Listing:
    rates: tuple[Rates, ...] = ()  # lowest tier first
    window: int | None = None
    surcharges: dict[str, Decimal] = field(default_factory=dict)


def assumed(id: str) -> tuple[Rates, ...]:
    """For a paid model that nobody has priced: no less than the catalogue's dearest of its kind."""
    input, output = (150, 600) if is_gpt(id) and re.search("-(pro|cyber)", id) else (30, 180)
    return (Rates(Decimal(input), Decimal(output), Decimal(input) / 4, input * _ANTHROPIC_CACHE_WRITE),)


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


def look_up(library: Any, id: str, base_url: str) -> Listing:
    """The host's own listing, or else the vendor's."""
    regional = _REGIONAL_URL.match(base_url) or _REGIONAL_ID.search(id)
    for name, url in ((id, base_url), (vendor_id(id), None)):
        with suppress(LookupError):
            listed = library.calc_price(library.Usage(), name, provider_api_url=url).model
            factor = _REGIONAL if regional and not listed.id.startswith("regional.") else Decimal(1)
            return Listing(_rates(listed, factor), listed.context_window, _surcharges(listed))
    return Listing()


def _surcharges(listed: Any) -> dict[str, Decimal]:
    now, found = datetime.now(UTC), {}
    standard = listed.get_prices(now)
    for name in SURCHARGES:
        dearer = listed.get_prices(now, {"service_tier": name, "speed": name})
        pairs = [
            (getattr(dearer, column), getattr(standard, column)) for column in ("input_mtok", "output_mtok")
        ]
        factors = [_rate(high, -1) / _rate(low, -1) for high, low in pairs if low and _rate(low, -1)]
        if max(factors, default=1) > 1:
            found[name] = max(factors)
    return found


def _rates(listed: Any, factor: Decimal) -> tuple[Rates, ...]:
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
        input, output, read, write = (
            factor * max(_rate(price, above) for price in column) for column in columns
        )
        tiers.append(Rates(input, output, read, write, above))
    return tuple(tiers)


def _or_input(prices: Any, name: str) -> Any:
    price = getattr(prices, name)
    return prices.input_mtok if price is None else price


def _rate(price: Any, above: int) -> Decimal:
    if not hasattr(price, "tiers"):
        return Decimal(price)
    return Decimal(next((tier.price for tier in reversed(price.tiers) if tier.start <= above), price.base))
