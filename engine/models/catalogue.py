"""The org's providers as models that can be called: keys found, limits and prices filled in."""

import asyncio
from dataclasses import dataclass, field

from engine.core.imports import load
from engine.models import families, prices
from engine.models.access import address, api_keys, is_at_vendor, needed_variables
from engine.models.messages import Usage
from engine.models.prices import Rates
from engine.org.chart import Org
from engine.org.schema import Provider, Tier
from engine.org.variables import expand

DEFAULT_WINDOW = 128_000
DEFAULT_MAX_OUTPUT = 32_000


@dataclass(frozen=True, slots=True)
class Model:
    key: str  # its name in the org file
    type: str
    id: str
    base_url: str
    keys: tuple[str, ...] = field(repr=False)  # none for a local server
    tier: Tier
    window: int
    max_output: int
    vision: bool
    provider: Provider = field(repr=False, compare=False)
    rates: tuple[Rates, ...] = ()
    window_guessed: bool = False

    @property
    def priced(self) -> bool:
        return bool(self.rates)

    @property
    def free(self) -> bool:
        return self.type != "cli-agent" and not self.worst_cost(1, 1)

    @property
    def at_vendor(self) -> bool:
        return is_at_vendor(self.provider)

    def cost(self, usage: Usage) -> int | None:
        """Nanodollars, rounded up. None if the model is unpriced."""
        return next((rates.cost(usage) for rates in reversed(self.rates) if usage.input > rates.above), None)

    def worst_cost(self, input_tokens: int, output_tokens: int) -> int | None:
        """The most that a call of at most this size can cost."""
        reached = (rates for rates in self.rates if input_tokens > rates.above)
        return max((rates.worst_cost(input_tokens, output_tokens) for rates in reached), default=None)


async def resolve(org: Org) -> dict[str, Model]:
    """The usable entries, in the file's order."""
    entries = org.file.providers.llm.items()
    return {key: await _model(key, entry) for key, entry in entries if not needed_variables(entry)}


async def _model(key: str, entry: Provider) -> Model:
    id, outside = expand(entry.model), entry.type == "cli-agent"
    base_url = "" if outside else address(entry)
    rates: tuple[Rates, ...] = ()
    window = None
    # The catalogue knows public hosts, and Claude and GPT models wherever they are served.
    listed = not outside and (base_url.startswith("https:") or families.vendor_id(id))
    if listed and not (entry.price and entry.context_window):
        rates, window = await asyncio.to_thread(prices.look_up, await load("genai_prices"), id, base_url)
    if entry.price and not outside:
        rates = prices.stated(entry.price, anthropic=entry.type == "anthropic")
    known = entry.context_window or window
    window = known or DEFAULT_WINDOW
    usual_cap = min(families.output_cap(id) or DEFAULT_MAX_OUTPUT, max(window // 4, 1))
    return Model(
        key=key,
        type=entry.type,
        id=id or entry.cli.agent or key,
        base_url=base_url,
        keys=() if outside else api_keys(entry),
        tier=entry.tier or families.infer_tier(id),
        window=window,
        max_output=entry.max_output_tokens or usual_cap,
        vision=entry.vision is not False,
        provider=entry,
        rates=rates,
        window_guessed=not known,
    )
