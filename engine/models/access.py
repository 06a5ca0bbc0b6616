"""Where a provider is, and with which keys. The first screen asks this, so it imports little."""

import ipaddress
import os
import re
from urllib.parse import urlsplit

from engine.org.chart import Org
from engine.org.schema import Provider
from engine.org.variables import expand, unset

_VENDOR_URLS = {"ANTHROPIC": "https://api.anthropic.com", "OPENAI": "https://api.openai.com/v1"}
_LOCAL_NAME = re.compile(r"[^.]*|.*\.(localhost|local|localdomain|lan|home|home\.arpa|internal|svc|ts\.net)")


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
    lacking = [] if api_keys(entry) else _written_keys(entry)
    # A key that is set and still lacking is a variable that holds only spaces.
    names = [name for key in lacking for name in unset(key) or key.strip("${} ").split()]
    return [*unset(entry.base_url), *unset(entry.model), *names]


def _vendor(entry: Provider) -> str:
    return "ANTHROPIC" if entry.type == "anthropic" else "OPENAI"


def address(entry: Provider) -> str:
    vendor = _vendor(entry)
    url = expand(entry.base_url).strip() or os.environ.get(f"{vendor}_BASE_URL") or _VENDOR_URLS[vendor]
    return url.rstrip("/")


def is_at_vendor(entry: Provider) -> bool:
    return not entry.base_url or address(entry) == _VENDOR_URLS[_vendor(entry)]


def is_vendors(url: str) -> bool:
    return url in _VENDOR_URLS.values()


def is_local(url: str) -> bool:
    """Whether it is on this machine or a private network, as far as its address alone tells."""
    host = ""
    try:
        host = (urlsplit(url).hostname or "").rstrip(".")
        return not ipaddress.ip_address(host).is_global
    except ValueError:
        return bool(_LOCAL_NAME.fullmatch(host))


def _written_keys(entry: Provider) -> list[str]:
    """The vendor's usual variable stands in only for the vendor's own host."""
    return list(entry.api_keys) or ([f"${{{_vendor(entry)}_API_KEY}}"] if is_at_vendor(entry) else [])


def api_keys(entry: Provider) -> tuple[str, ...]:
    keys = (expand(key).strip() for key in _written_keys(entry) if not unset(key))
    return tuple(dict.fromkeys(filter(None, keys)))
