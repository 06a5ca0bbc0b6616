"""The org file as a whole. Attributes are the YAML keys, and every default is filled in."""

import re
from decimal import Decimal
from typing import Annotated, Literal

from pydantic import AfterValidator

from engine.org.people import Chains, Role, RoleRouting, Sandbox, Schedule, TaskClass, TokenBudget, UnitSpec
from engine.org.services import Annotations, Cli, Cooldowns, McpServer, Price, Provider, Providers
from engine.org.values import (
    PARTS,
    TIERS,
    Concurrency,
    Delay,
    Dollars,
    Many,
    Name,
    Part,
    Positive,
    Seconds,
    Section,
    Sentence,
    Tier,
    Variables,
    Word,
    Zone,
    key,
    one_of,
)
from engine.org.work import Delegation, Pipeline, StageKind, StageMode, StageSpec, TurnEngine, Worker

__all__ = [
    "PARTS", "TIERS", "Annotations", "Approvals", "Budget", "Chains", "Cli", "Cooldowns", "Delegation",
    "McpServer", "OrgFile", "Part", "Pipeline", "Posture", "Price", "Provider", "Providers", "Role",
    "RoleRouting", "Routing", "Sandbox", "Schedule", "Scheduling", "StageKind", "StageMode", "StageSpec",
    "TaskClass", "Tier", "TokenBudget", "TurnEngine", "UnitSpec", "Worker", "Workspace",
]  # fmt: skip

Posture = Literal["cheap", "balanced", "quality"]
ShellPolicy = Literal["sandbox", "ask", "allow"]
Policy = Literal["ask", "allow"]


class Routing(Section):
    posture: Annotated[Posture, one_of(Posture)] = key(
        "balanced", "`cheap` takes each seat's lowest tier, and `quality` goes one tier up."
    )


class Budget(Section):
    run_usd: Dollars = key(Decimal(5), "The most that one run may spend.")
    soft_usd: Dollars = key(
        Decimal("1.5"), "A run asks once before it spends more. 0 turns the question off."
    )
    day_usd: Dollars = key(
        Decimal(20), "The most that you may spend in a day on this machine, in all projects."
    )
    run_tokens: Positive = key(5_000_000, "The most tokens in one run. It bounds unpriced models too.")
    day_tokens: Positive = key(20_000_000, "The most tokens in a day.")


class Approvals(Section):
    shell: Annotated[ShellPolicy, one_of(ShellPolicy)] = key(
        "sandbox", "With `sandbox`, commands run unasked only inside the OS sandbox."
    )
    mcp_writes: Annotated[Policy, one_of(Policy)] = key("ask", "For MCP tools that are not read-only.")
    network: Annotated[Policy, one_of(Policy)] = key(
        "ask", "For web hosts, and commands that use the network."
    )
    allow_hosts: Many[Name] = key(list, "Hosts that `web_fetch` may reach unasked, even private ones.")
    timeout_seconds: Seconds = key(600, "How long a question waits for you before its work pauses.")


def _variable_name(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", text):  # the text is not repeated: it may hold a secret
        raise ValueError(
            "give only a variable's name, such as DATABASE_URL. Its value comes from your shell."
        )
    return text


class Workspace(Section):
    verify: Word = key("", "The command that proves a change, such as `pytest -q`.")
    setup: Word = key("", "A command that prepares a fresh copy. It may use the network.")
    share: Many[Name] = key(list, "Ignored folders that each copy needs, such as `.venv`.")
    network: bool = key(False, "Whether `verify` may use the network, as for a database on localhost.")
    # Not dumped, so that a change here does not make the workspace forget its confirmed verify command.
    env: Many[Annotated[Name, AfterValidator(_variable_name)]] = key(
        list, "Names of your variables that commands may see, and the folders that they name.", exclude=True
    )


class Scheduling(Section):
    unserved = ("tick_seconds", "catchup_*_seconds")
    unserved_under = "scheduling."

    enabled: bool = key(True, "Whether any schedule fires.")
    default_timezone: Zone = key("", "For schedules that name no zone. Omitted, the org's.")
    jitter_seconds: Delay = key(0, "Spreads schedules that are due together over this long.")


class OrgFile(Section):
    unserved = ("integrations", "extensions", "learning", "tracker", "knowledge", "notification_*")

    name: Name = key(..., "The org's name.")
    mission: str = key("", "What the org is for. Every seat reads it.")
    vision: str = key("", "Where it is heading.")
    policies: Many[Sentence] = key(list, "Rules that every seat follows.")
    timezone: Zone = key("", "An IANA zone, for budget days and schedules. Omitted, the machine's.")
    providers: Providers = key(..., "The models that seats run on.")
    roles: Many[Role] = key(list, "Seats outside any unit.")
    units: Many[UnitSpec] = key(list, "Teams and departments, with their seats.")
    budget: Budget = key(Budget, "Limits on money and tokens.")
    token_budget: TokenBudget = key(TokenBudget, "Token limits for the whole org, by calendar window.")
    routing: Routing = key(Routing, "How the router trades cost against quality.")
    max_concurrency: Concurrency = key(4, "Turns that may run at once, from 1 to 16.")
    approvals: Approvals = key(Approvals, "What needs your word first.")
    workspace: Workspace = key(Workspace, "How to prepare and verify a copy of your project.")
    pipelines: dict[Name, Pipeline] = key(dict, "Adds to the shipped pipelines, or replaces them by name.")
    mcp_servers: Many[McpServer] = key(list, "Tool servers.")
    workers: dict[Name, Worker] = key(dict, "Templates for the workers that seats delegate to.")
    turn_engine: TurnEngine = key(TurnEngine, "The caps on a turn.")
    scheduling: Scheduling = key(Scheduling, "Settings for all schedules.")
    skill_folders: Many[Name] = key(list, "Folders of Markdown skills, relative to this file.")
    skill_variables: Variables = key(dict, "Values that skills refer to by name.")
