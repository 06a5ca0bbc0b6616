"""What the operator may choose about a new run, and the defaults for the rest."""

import asyncio
from dataclasses import dataclass, replace
from decimal import Decimal
from pathlib import Path
from typing import Any

from engine.core.errors import Refused
from engine.core.text import bounded
from engine.org.chart import Org
from engine.org.names import suggest
from engine.workspace import ecosystems
from engine.workspace.workspace import Workspace
from store.database import Store
from store.records import Json, Setting

MOST_ATTEMPTS = 16
LONGEST_BRIEF = 200_000  # characters
_REMEMBERED = "workspace"


@dataclass(frozen=True, kw_only=True)
class Options:
    """None takes the default: what the operator last confirmed for this workspace, or else the org file's."""

    pipeline: str | None = None
    budget: Decimal | None = None  # USD
    verify: str | None = None
    share: tuple[str, ...] | None = None
    network: bool | None = None  # for the verify command
    env: tuple[str, ...] = ()  # variables that the operator has let commands see, besides the org file's
    attach: tuple[Path, ...] = ()
    until: str = ""
    attempts: int = 0  # candidates for the build; 0 leaves it to the engine
    model: str = ""  # a provider key, for every seat
    builders: tuple[str, ...] = ()  # in place of the seats of every build stage
    remember: bool = False  # keep verify, share and network for this workspace
    # Set when a seat starts the run:
    origin: str = ""
    job_of: str = ""
    builder: str = ""  # the one seat of a coding job
    item: str = ""


async def complete(options: Options, org: Org, store: Store, workspace: Workspace) -> Options:
    if not 0 <= options.attempts <= MOST_ATTEMPTS:
        raise Refused(f"A run may have 1 to {MOST_ATTEMPTS} attempts, and not {options.attempts}.")
    if options.model and options.model not in (keys := org.file.providers.llm):
        raise Refused(f"The org has no provider called {options.model!r}. {suggest(options.model, keys)}")
    configured, kept = org.file.workspace, await _remembered(org, store)
    # With no command of the operator's it stays None, and the engine looks for the project's.
    verify = kept.get("verify", configured.verify) or ("" if configured.verify else None)
    return replace(
        options,
        budget=org.file.budget.run_usd if options.budget is None else checked_budget(options.budget),
        verify=verify if options.verify is None else options.verify.strip(),
        share=tuple(await shared(org, store, workspace) if options.share is None else options.share),
        network=kept.get("network", configured.network) if options.network is None else options.network,
        env=tuple(kept.get("env", ())),
    )


async def shared(org: Org, store: Store, workspace: Workspace) -> list[str]:
    """What the org file or the project calls for, as the operator has since changed it."""
    configured, kept = org.file.workspace, await _remembered(org, store)
    if "share" in configured.model_fields_set or configured.setup:
        usual = list(configured.share)
    else:
        usual = await asyncio.to_thread(ecosystems.needed, workspace.root, await workspace.ignored())
    return [
        path
        for path in dict.fromkeys([*usual, *kept.get("share", ())])
        if path not in kept.get("unshare", ())
    ]


async def remember_options(options: Options, org: Org, store: Store, workspace: Workspace) -> None:
    """Keep for this workspace what the operator has changed."""
    chosen: Json = {
        name: value for name in ("verify", "network") if (value := getattr(options, name)) is not None
    }
    if options.share is not None:
        now = await shared(org, store, workspace)
        chosen["share"] = [path for path in options.share if path not in now]
        chosen["unshare"] = [path for path in now if path not in options.share]
    await remember(org, store, **chosen)


async def remember(org: Org, store: Store, **chosen: Any) -> None:
    """`share`, `unshare` and `env` add to what is kept."""
    kept, lists = await _remembered(org, store), {}
    for name, opposite in (("share", "unshare"), ("unshare", "share"), ("env", "")):
        earlier = [one for one in kept.get(name, ()) if one not in chosen.get(opposite, ())]
        lists[name] = list(dict.fromkeys([*earlier, *chosen.get(name, ())]))
    await store.save(Setting(id=_REMEMBERED, value=kept | chosen | lists))


async def _remembered(org: Org, store: Store) -> Json:
    """A later edit of the org file wins."""
    configured, kept = org.file.workspace.model_dump(mode="json"), await store.get(Setting, _REMEMBERED)
    return dict(kept.value) if kept and kept.value["org"] == configured else {"org": configured}


def checked_budget(usd: Decimal) -> Decimal:
    if not usd.is_finite() or not 0 < usd <= 1_000_000:
        raise Refused(f"A budget must be above $0 and at most $1,000,000, and {usd} is not.")
    return usd


def checked_text(text: str, what: str) -> str:
    return bounded(text, what, LONGEST_BRIEF)
