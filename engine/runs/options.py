"""What the operator may choose about a new run, and the defaults for the rest."""

from dataclasses import dataclass, replace
from decimal import Decimal
from pathlib import Path

from engine.core.errors import Refused
from engine.core.text import bounded
from engine.org.chart import Org
from engine.org.names import suggest
from store.database import Store
from store.records import Json, Run, Setting

MOST_ATTEMPTS = 16
LONGEST_BRIEF = 200_000  # characters
DEPENDENCIES = (".venv", "venv", "node_modules")
_REMEMBERED = "workspace"


@dataclass(frozen=True, kw_only=True)
class Options:
    """None takes the default: what the operator last confirmed for this workspace, or else the org file's."""

    pipeline: str | None = None
    budget: Decimal | None = None  # USD
    verify: str | None = None
    share: tuple[str, ...] | None = None
    network: bool | None = None  # for the verify command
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


async def complete(options: Options, org: Org, store: Store, root: Path) -> Options:
    if not 0 <= options.attempts <= MOST_ATTEMPTS:
        raise Refused(f"A run may have 1 to {MOST_ATTEMPTS} attempts, and not {options.attempts}.")
    if options.model and options.model not in (keys := org.file.providers.llm):
        raise Refused(f"The org has no provider called {options.model!r}. {suggest(options.model, keys)}")
    configured = org.file.workspace
    share = default_share(org, root)
    defaults: Json = {"verify": configured.verify, "share": share, "network": configured.network}
    kept = await store.get(Setting, _REMEMBERED)
    if kept and kept.value["org"] == configured.model_dump(mode="json"):  # a later edit of the org file wins
        defaults = kept.value
    return replace(
        options,
        budget=org.file.budget.run_usd if options.budget is None else checked_budget(options.budget),
        verify=defaults["verify"] if options.verify is None else options.verify.strip(),
        share=tuple(defaults["share"] if options.share is None else options.share),
        network=defaults["network"] if options.network is None else options.network,
    )


def default_share(org: Org, root: Path) -> list[str]:
    configured = org.file.workspace
    if "share" in configured.model_fields_set:
        return list(configured.share)
    return [] if configured.setup else [name for name in DEPENDENCIES if (root / name).is_dir()]


def remember(org: Org, run: Run) -> Setting:
    chosen = {"verify": run.verify, "share": run.share, "network": run.verify_network}
    return Setting(id=_REMEMBERED, value=chosen | {"org": org.file.workspace.model_dump(mode="json")})


def checked_budget(usd: Decimal) -> Decimal:
    if not usd.is_finite() or not 0 < usd <= 1_000_000:
        raise Refused(f"A budget must be above $0 and at most $1,000,000, and {usd} is not.")
    return usd


def checked_text(text: str, what: str) -> str:
    return bounded(text, what, LONGEST_BRIEF)
