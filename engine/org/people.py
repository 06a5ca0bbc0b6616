"""The org file's sections on who is in the crew: roles, units and their schedules."""

import re
from datetime import UTC, datetime
from typing import Annotated, Any, Literal, Self
from unicodedata import normalize

from pydantic import AfterValidator, model_validator

from engine.org.names import nearest, quoted, slug
from engine.org.values import (
    TIERS,
    Count,
    Fraction,
    Many,
    Name,
    Part,
    Seconds,
    Section,
    Sentence,
    TierWord,
    Variables,
    Word,
    Zone,
    key,
    one_of,
)

SeatKind = Literal["agent", "human"]
Seniority = Literal["junior", "mid", "senior", "lead", "executive"]
Target = Literal["each", "lead"]
TaskClass = Literal[
    "intake",
    "planning",
    "research",
    "debate",
    "workshop",
    "design",
    "architecture",
    "coding",
    "review",
    "testing",
    "ops",
    "summarize",
]


def _cron(text: str) -> str:
    from cronsim import CronSim, CronSimError  # most orgs have no schedule, and start-up is counted

    fields = text.split()
    if len(fields) != 5:
        raise ValueError(f"{quoted(text)} needs five fields: minute, hour, day, month and weekday.")
    try:
        CronSim(" ".join(fields), datetime.now(UTC))
    except CronSimError as error:
        raise ValueError(f"{quoted(text)} is not a cron expression: {str(error).lower()}.") from None
    return " ".join(fields)


def _handle(text: str) -> str:
    handle = normalize("NFKC", text).lower().strip().removeprefix("@")
    if re.sub("[-_.]+", "-", handle) != slug(handle):
        raise ValueError(f"{quoted(text)} is not one word. Try {quoted(slug(handle) or 'ada')}.")
    return handle


class TokenBudget(Section):
    short_forms = ("integer",)

    day: Count = key(0, "Tokens from midnight to midnight. 0 is unlimited.")
    week: Count = key(0, "Tokens from Monday to Monday.")
    month: Count = key(0, "Tokens in a calendar month.")
    lifetime: Count = key(0, "Tokens in all. A plain number in place of this section means the same.")

    @classmethod
    def spell_out(cls, value: Any) -> Any:
        return {"lifetime": value} if isinstance(value, str | int) else value


class Schedule(Section):
    name: Name = key(..., "The schedule's name, unique for its seat or unit.")
    cron: Annotated[str, AfterValidator(_cron)] = key(..., "When it fires, as five cron fields.")
    task: str = key(..., "What the seat is asked to do.", min_length=1)
    timezone: Zone = key("", "Omitted, `scheduling.default_timezone`, or else the org's.")
    target: Annotated[Target, one_of(Target)] = key("each", "On a unit: wake each member, or its lead.")
    enabled: bool = key(True, "Whether it fires.")
    timeout_seconds: Seconds = key(180, "The longest that its turn may take.")
    catchup: bool = key(True, "On start, fire the latest miss if it is at most two hours old.")


class Chains(Section):
    unserved = ("plan", "execute")
    unserved_under = "roles.llm."
    short_forms = ("string", "array")

    default: Many[Name] = key(list, "For the seat's own work, and any phase not named here.")
    review: Many[Name] = key(list, "For the review of its turns.")
    subagent: Many[Name] = key(list, "For its workers.")
    auxiliary: Many[Name] = key(list, "For summaries and memory.")
    judge: Many[Name] = key(list, "For the judge that extends a round cap.")
    sandbox: Many[Name] = key(list, "For its coding jobs.")

    @classmethod
    def spell_out(cls, value: Any) -> Any:
        return {"default": value} if isinstance(value, str | list) else value


class RoleRouting(Section):
    default: TierWord | None = key(None, "The tier for work that `by_task` does not name.")
    by_task: dict[Annotated[TaskClass, one_of(TaskClass)], TierWord] = key(
        dict, "A tier for each task class."
    )
    min: TierWord | None = key(None, "The lowest tier to aim for.")
    max: TierWord | None = key(None, "The highest tier to aim for.")
    escalate_at: Fraction | None = key(None, "The complexity, from 0 to 1, at which work moves up.")
    escalate_to: TierWord | None = key(None, "The tier that it moves up to.")

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.min and self.max and TIERS.index(self.min) > TIERS.index(self.max):
            raise ValueError(f"min ({self.min}) is above max ({self.max}).")
        return self


class Sandbox(Section):
    unserved = ("*",)  # each hosted sandbox has settings of its own
    unserved_under = "roles.sandbox."

    enabled: bool = key(True, "Whether the seat may start coding jobs with `run_sandbox`.")
    coding_agent: Word = key("", "The outside coding agent that does them.")

    @classmethod
    def is_unserved(cls, name: str) -> bool:
        return not nearest(name, cls.model_fields, cutoff=0.75)


class Role(Section):
    unserved = (
        *("email", "contact", "availability", "integrations", "placement", "project", "space"),
        *("learning_enabled", "llm_plan", "llm_execute"),
    )
    unserved_under = "roles."

    name: Name = key(..., "The seat's name, in any script.")
    handle: Annotated[str, AfterValidator(_handle)] = key(
        "", "One word that addresses the seat. Omitted, the name in lower case with hyphens.", max_length=200
    )
    kind: Annotated[SeatKind, one_of(SeatKind)] = key("agent", "A `human` seat never runs: it is you.")
    unit: Word = key("", "The unit that a top-level role belongs to.")
    goal: str = key("", "What the seat is for.")
    backstory: str = key("", "Who the seat is.")
    responsibilities: Many[Sentence] = key(list, "What it answers for.")
    behavioral_guidelines: Many[Sentence] = key(list, "How it works.")
    manages: Many[Name] = key(list, "The seats, or whole units, that report to it.")
    plays: Many[Annotated[Part, one_of(Part)]] = key(list, "Its parts in pipelines.")
    tools: Many[Name] | None = key(
        None, "Built-in tools, MCP servers and MCP tools that it may use. Omitted, all that are shared."
    )
    workers: Many[Name] = key(list, "The worker templates that it sees. Omitted, all of them.")
    skills: Many[Name] = key(list, "The ids of its skills.")
    seniority: Annotated[Seniority, one_of(Seniority)] = key("mid", "Shifts the router's tier policy.")
    routing: RoleRouting = key(RoleRouting, "Its own tier policy.")
    llm: Chains = key(
        Chains,
        "Pins it to a provider key, a list of fallbacks, or either by phase. Omitted, the router chooses.",
    )
    llm_review: Many[Name] = key(list, "Overrides `llm.review`.")
    llm_subagent: Many[Name] = key(list, "Overrides `llm.subagent`.")
    llm_auxiliary: Many[Name] = key(list, "Overrides `llm.auxiliary`.")
    llm_judge: Many[Name] = key(list, "Overrides `llm.judge`.")
    llm_sandbox: Many[Name] = key(list, "Overrides `llm.sandbox`.")
    token_budget: TokenBudget = key(TokenBudget, "Its own token limits.")
    mcp_env: dict[Name, Variables] = key(dict, "Its own variables for each MCP server.", repr=False)
    sandbox: Sandbox = key(Sandbox, "Its coding jobs.")
    schedules: Many[Schedule] = key(list, "Its recurring tasks.")

    def chain(self, phase: str) -> list[str]:
        """The provider keys pinned for a phase, in order. With none, the router chooses."""
        flat = [] if phase == "default" else getattr(self, f"llm_{phase}")
        return list(flat or getattr(self.llm, phase) or self.llm.default)


class UnitSpec(Section):
    unserved = ("channel", "slack_channel", "integrations")
    unserved_under = "units."

    name: Name = key(..., "The unit's name, unique in the org.")
    id: Word = key("", "Another name by which to refer to it.")
    type: Word = key("team", "A label, such as `team` or `department`.")
    purpose: str = key("", "What the unit is for.")
    lead: Word = key("", "The seat that leads it. Omitted, the parent unit's lead.")
    goals: Many[Sentence] = key(list, "What it is working towards.")
    knowledge: Many[Sentence] = key(list, "What its members should know.")
    project: Word = key("", "Its project key in the tracker, such as `ENG`.")
    space: Word = key("", "Its space for pages.")
    mcp_env: dict[Name, Variables] = key(dict, "Its members' variables for each MCP server.", repr=False)
    schedules: Many[Schedule] = key(list, "Its recurring tasks.")
    roles: Many[Role] = key(list, "Its members.")
    children: Many["UnitSpec"] = key(list, "The units inside it.")
