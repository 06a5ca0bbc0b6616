"""The org's providers as models that can be called: keys found, limits and prices filled in."""

import asyncio
import os
from dataclasses import dataclass, field

from engine.core.imports import load
from engine.models import families, prices
from engine.models.messages import Usage
from engine.models.prices import Rates
from engine.org.chart import Org
from engine.org.schema import Provider, Tier
from engine.org.variables import expand, unset

DEFAULT_WINDOW = 128_000
DEFAULT_MAX_OUTPUT = 32_000
_VENDOR_URLS = {"ANTHROPIC": "https://api.anthropic.com", "OPENAI": "https://api.openai.com/v1"}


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
    def at_vendor(self) -> bool:
        return _at_vendor(self.provider)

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


def missing_keys(org: Org) -> str:
    """Empty if any entry is usable, and otherwise what to set."""
    entries = list(org.file.providers.llm.values())
    return f"No model has a key: {remedy(entries)}." if all(map(needed_variables, entries)) else ""


def remedy(entries: list[Provider]) -> str:
    names = dict.fromkeys(name for entry in entries for name in needed_variables(entry))
    return f"set {' or '.join(names)}"


def needed_variables(entry: Provider) -> list[str]:
    """The unset variables that keep an entry from being used."""
    if entry.type == "cli-agent":
        return []
    lacking = [] if _keys(entry) else _written_keys(entry)
    # A key that is set and still lacking is a variable that holds only spaces.
    names = [name for key in lacking for name in unset(key) or key.strip("${} ").split()]
    return [*unset(entry.base_url), *unset(entry.model), *names]


def _vendor(entry: Provider) -> str:
    return "ANTHROPIC" if entry.type == "anthropic" else "OPENAI"


def _base_url(entry: Provider) -> str:
    vendor = _vendor(entry)
    url = expand(entry.base_url).strip() or os.environ.get(f"{vendor}_BASE_URL") or _VENDOR_URLS[vendor]
    return url.rstrip("/")


def _at_vendor(entry: Provider) -> bool:
    return not entry.base_url or _base_url(entry) == _VENDOR_URLS[_vendor(entry)]


def _written_keys(entry: Provider) -> list[str]:
    """The vendor's usual variable stands in only for the vendor's own host."""
    return list(entry.api_keys) or ([f"${{{_vendor(entry)}_API_KEY}}"] if _at_vendor(entry) else [])


def _keys(entry: Provider) -> tuple[str, ...]:
    keys = (expand(key).strip() for key in _written_keys(entry) if not unset(key))
    return tuple(dict.fromkeys(filter(None, keys)))


async def _model(key: str, entry: Provider) -> Model:
    id, outside = expand(entry.model), entry.type == "cli-agent"
    base_url = "" if outside else _base_url(entry)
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
        keys=() if outside else _keys(entry),
        tier=entry.tier or families.infer_tier(id),
        window=window,
        max_output=entry.max_output_tokens or usual_cap,
        vision=entry.vision is not False,
        provider=entry,
        rates=rates,
        window_guessed=not known,
    )
