"""The parts of a system prompt that say who a seat is and what it has."""

import re
from dataclasses import replace

from engine.core.secrets import MASK, SECRET_NAME
from engine.org.chart import Org, Seat
from engine.org.schema import Worker
from engine.org.variables import REFERENCE, expand
from engine.turn.prompt import Section, bullets
from engine.turn.surface import Surface

MOST_COLLEAGUES = 25


def resolved(prose: str) -> str:
    """The org file's own prose with each `${VAR}` filled in. Never for text that a model wrote."""

    def value(reference: re.Match[str]) -> str:
        found = expand(reference[0])
        return MASK if found and SECRET_NAME.search(reference[1]) else found or reference[0]

    return REFERENCE.sub(value, prose)


def identity(org: Org, seat: Seat) -> Section:
    goal = f" Your goal: {seat.role.goal.strip()}" if seat.role.goal else ""
    who = f"You are {seat.name} (@{seat.handle}) of {org.name}.{goal}"
    return Section("identity", "Identity", resolved(who), headed=False)


def company(org: Org) -> list[Section]:
    """What every seat is told alike."""
    file = org.file
    sections = [
        Section("company_context", "The company", f"{file.mission.strip()}\n{file.vision.strip()}"),
        Section("policies", "Policies", bullets(file.policies)),
    ]
    return [replace(s.cleaned(resolved), elastic=True) for s in sections]


def profile(org: Org, seat: Seat) -> list[Section]:
    role = seat.role
    unit = org.units[seat.unit].spec if seat.unit else None
    people = [(handle, "you report to them") for handle in seat.managers]
    people += [(handle, "reports to you") for handle in seat.reports[:MOST_COLLEAGUES]]
    team = (
        f"{other.name} (@{handle}){', a person' * (other.kind == 'human')}: {relation}"
        for handle, relation in people
        for other in [org.seats[handle]]
    )
    purpose = "\n".join([unit.purpose.strip() or unit.name, bullets(unit.goals)]) if unit else ""
    sections = [
        Section("background", "Your background", role.backstory),
        Section("responsibilities", "Your responsibilities", bullets(role.responsibilities)),
        Section("behavioral_guidelines", "How you work", bullets(role.behavioral_guidelines)),
        Section("unit", f"Your unit: {seat.unit}", purpose),
        Section("team", "Your team", bullets(team)),
    ]
    return [identity(org, seat), *(replace(s.cleaned(resolved), elastic=True) for s in sections)]


def visible_workers(org: Org, seat: Seat) -> dict[str, Worker]:
    named = seat.role.workers
    return {name: worker for name, worker in sorted(org.file.workers.items()) if not named or name in named}


def workers(org: Org, seat: Seat) -> Section:
    lines = (f"{name}: {worker.description}" for name, worker in visible_workers(org, seat).items())
    return Section("workers", "Your workers", resolved(bullets(lines)))


def catalogue(surface: Surface) -> list[Section]:
    """Only the names of MCP servers: their tools are found when they are needed."""
    skills = bullets(f"{s.key}{' (required)' * s.required}: {s.title}. {s.summary}" for s in surface.skills)
    servers = ", ".join(surface.servers)
    return [
        Section(
            "tool_skills",
            "Tool skills",
            skills
            and f"Read one with load_tool_skill. A required one must be read before its tools run.\n{skills}",
        ),
        Section(
            "available_tools",
            "MCP servers",
            servers and f"{servers}. To use one, call list_mcp_server_tools, then activate_tool.",
        ),
    ]
