"""The org's providers as models that can be called: keys found, limits and prices filled in."""

import asyncio
from collections.abc import Collection
from dataclasses import dataclass, field
from decimal import Decimal

from engine.core.imports import load
from engine.models import families, prices
from engine.models.access import address, api_keys, is_at_vendor, is_local, needed_variables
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
    price_assumed: bool = False
    surcharges: dict[str, Decimal] = field(default_factory=dict, compare=False)  # factors on the rates
    unasked: frozenset[str] = frozenset()  # the surcharges that a setting of the account can bring on
    live: bool = True  # ask for tool input and summaries of reasoning as they are written

    @property
    def priced(self) -> bool:
        return bool(self.rates) and not self.price_assumed

    @property
    def price_caveat(self) -> str:
        if not self.price_assumed:
            return ""
        rates = f"${self.rates[0].input} and ${self.rates[0].output} a million tokens"
        return f"{self.id} has no known price, so it counts at {rates} until you give {self.key} a `price`."

    @property
    def identity(self) -> tuple[str, str]:
        return self.base_url, self.id

    @property
    def stops_with_client(self) -> bool:
        """Some gateways go on writing, and billing, after the client has hung up."""
        return self.type != "openai-compatible"

    @property
    def free(self) -> bool:
        return self.type != "cli-agent" and not self.worst_cost(1, 1)

    @property
    def at_vendor(self) -> bool:
        return is_at_vendor(self.provider)

    def cost(self, usage: Usage) -> int | None:
        """Nanodollars, rounded up. None if the model is unpriced."""
        factor = self.factor(usage.surcharges)
        return next(
            (rates.cost(usage, factor) for rates in reversed(self.rates) if usage.input > rates.above), None
        )

    def worst_cost(
        self, input_tokens: int, output_tokens: int, surcharges: Collection[str] = ()
    ) -> int | None:
        """The most that a call of at most this size can cost."""
        reached = (rates for rates in self.rates if input_tokens > rates.above)
        factor = self.factor(surcharges)
        return max((rates.worst_cost(input_tokens, output_tokens, factor) for rates in reached), default=None)

    def factor(self, surcharges: Collection[str]) -> Decimal:
        """A call is served in one tier, and a region's surcharge comes on top."""
        factors = {name: self.surcharges[name] for name in surcharges if name in self.surcharges}
        return factors.pop("us", 1) * max(factors.values(), default=Decimal(1))


async def resolve(org: Org) -> dict[str, Model]:
    """The usable entries, in the file's order."""
    entries = org.file.providers.llm.items()
    return {key: await _model(key, entry) for key, entry in entries if not needed_variables(entry)}


async def _model(key: str, entry: Provider) -> Model:
    id, outside = expand(entry.model), entry.type == "cli-agent"
    base_url = "" if outside else address(entry)
    listing = prices.Listing()
    # The catalogue knows public hosts, and models with closed weights wherever they are served.
    complete = entry.price and entry.context_window
    if not outside and (families.vendor_id(id) or (base_url.startswith("https:") and not complete)):
        listing = await asyncio.to_thread(prices.look_up, await load("genai_prices"), id, base_url)
    rates = listing.rates
    if entry.price and not outside:
        rates = prices.stated(entry.price, anthropic=entry.type == "anthropic")
    if assumed := not (rates or outside) and _is_paid(id, base_url):
        rates = prices.assumed(id)
    known = entry.context_window or listing.window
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
        price_assumed=assumed,
        surcharges={} if assumed else prices.SURCHARGES | listing.surcharges,
        unasked=_unasked(id, listing),
    )


def _is_paid(id: str, base_url: str) -> bool:
    return not id.endswith(":free") and (families.is_hosted(id) or not is_local(base_url))


def _unasked(id: str, listing: prices.Listing) -> frozenset[str]:
    """An OpenAI project can default to priority processing, and an Anthropic workspace to the US alone."""
    if families.is_gpt(id) and ("priority" in listing.surcharges or not listing.rates):
        return frozenset({"priority"})
    return frozenset({"us"} if families.claude_version(id) >= (4, 6) else ())
