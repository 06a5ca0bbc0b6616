"""Who takes part in a stage. Parts that no seat `plays` are cast from the chart."""

import re
from collections.abc import Collection
from itertools import chain, zip_longest

from engine.org.chart import Org, Seat
from engine.org.names import fold
from engine.org.schema import PARTS, StageSpec

_MOST_SEATS = {"workshop": 3, "review": 3}
_MOST_SEATS_OTHERWISE = 4
_WRITING_TOOLS = {"write_file", "edit_file", "run_shell"}

# The words that suggest a part: in a seat's name or handle, and, failing that, in its goal.
_TESTER = r"qa\b|test|quality|sdet"
_CLUES = {
    "architect": (r"architect|cto\b|tech(nical)? lead|principal|staff eng", r"architect|technical direction"),
    "researcher": (r"research|analyst|scientist", r"research|investigat"),
    "designer": (r"design|ux\b|ui\b|pm\b|product", r"ux\b|user experience|user interface"),
    "builder": (
        r"engineer\b|developer(?!.(rel|adv))|swe\b|dev\b|programmer|coder|builder"
        r"|(back|front).?end|full.?stack",
        r"implement|(write|ship)s? (\w+ )?code|fix(es)? bugs",
    ),
    "reviewer": (rf"review|{_TESTER}", r"review"),
    "tester": (_TESTER, r"test|verif"),
}


def parts(org: Org) -> dict[str, list[str]]:
    """Every part's players, best first. None is empty."""
    agents, lead = org.agents, [org.lead]
    builders = _players(org, "builder") or _builders(org)
    # A seat that builds is the last choice for judging the build, and the first builder the very last.
    building = {seat.handle: len(builders) - index for index, seat in enumerate(builders)}
    others = [seat for seat in agents if seat.handle not in building]
    above = [seat for seat in others if any(handle in building for handle in seat.reports)]

    architects = _players(org, "architect") or _suggested(agents, "architect") or above or lead
    reviewers = _players(org, "reviewer") or (
        _suggested(others, "reviewer") + [seat for seat in architects[:1] if seat.handle not in building]
        or above
        or others[:1]
        or builders[-1:]
    )
    reviewers.sort(key=lambda seat: building.get(seat.handle, 0))
    players = {
        "lead": _players(org, "lead") or lead,
        "architect": architects,
        "researcher": _players(org, "researcher") or _suggested(agents, "researcher") or architects[:1],
        "designer": _players(org, "designer") or _suggested(agents, "designer") or architects[:1],
        "builder": builders,
        "reviewer": reviewers,
        "tester": _players(org, "tester") or _suggested(others, "tester") or reviewers[:1],
    }
    return {part: list(dict.fromkeys(seat.handle for seat in seats)) for part, seats in players.items()}


def cast(org: Org, stage: StageSpec, building: Collection[str] = ()) -> list[str]:
    """The stage's seats in the order of its roles. The first speaks alone, chairs or merges first.

    `building` are seats that the operator has made builders. Others judge their work, if there are any.
    """
    players = parts(org)
    others = [handle for handle in (*players["builder"], *players["architect"]) if handle not in building]
    for part in ("reviewer", "tester"):
        players[part] = [h for h in players[part] if h not in building] or others[:1] or players[part]
    groups = [players.get(fold(ref)) or [org.seat(ref).handle] for ref in stage.roles]
    if stage.mode == "single":
        return groups[0][:1]
    chosen = {group[0] for ref, group in zip(stage.roles, groups, strict=True) if fold(ref) not in PARTS}
    # One seat from each part in turn, so that a large part does not crowd out the others.
    for handle in filter(None, chain.from_iterable(zip_longest(*groups))):
        if len(chosen) < (stage.max_seats or _MOST_SEATS.get(stage.kind, _MOST_SEATS_OTHERWISE)):
            chosen.add(handle)
    chosen.add(groups[0][0])
    return [handle for handle in dict.fromkeys(chain.from_iterable(groups)) if handle in chosen]


def _players(org: Org, part: str) -> list[Seat]:
    """Those who say that they play a part. A seat whose handle is the part's name says so too."""
    seats = [seat for seat in org.agents if part in seat.role.plays or seat.handle == part]
    return sorted(seats, key=lambda seat: (part not in seat.role.plays, seat.handle != part))


def _suggested(seats: list[Seat], part: str) -> list[Seat]:
    by_title = _titled(seats, part)
    return by_title or [seat for seat in seats if re.search(rf"\b({_CLUES[part][1]})", seat.role.goal, re.I)]


def _titled(seats: list[Seat], part: str) -> list[Seat]:
    return [
        seat for seat in seats if re.search(rf"\b({_CLUES[part][0]})", f"{seat.name} {seat.handle}", re.I)
    ]


def _builders(org: Org) -> list[Seat]:
    """Narrow the crew by each sign of a builder, as long as somebody is left."""
    seats = org.agents
    seats = [s for s in seats if s.role.tools is None or _WRITING_TOOLS & set(s.role.tools)] or seats
    seats = [s for s in seats if not s.role.plays and s.handle not in PARTS] or seats
    seats = [s for s in seats if not _titled([s], "reviewer")] or seats
    seats = _suggested(seats, "builder") or seats
    seats = [s for s in seats if not s.reports] or seats
    return [s for s in seats if s is not org.lead or _titled([s], "builder")] or seats
