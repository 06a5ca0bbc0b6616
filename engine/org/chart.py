"""The org chart: seats, units and who reports to whom."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import tzinfo
from functools import cached_property
from pathlib import Path
from typing import Literal
from zoneinfo import ZoneInfo

from engine.core.errors import Refused
from engine.org.names import fold, quoted, suggest
from engine.org.schema import OrgFile, Role, UnitSpec


@dataclass(frozen=True)
class Seat:
    handle: str
    name: str
    kind: Literal["agent", "human"]
    unit: str  # "" outside any unit
    path: tuple[str, ...]  # unit names, root first
    managers: tuple[str, ...]
    reports: tuple[str, ...]
    role: Role


@dataclass(frozen=True)
class Unit:
    name: str
    parent: str
    lead: str  # its own or the nearest one above, or ""
    seats: tuple[str, ...]  # direct members
    spec: UnitSpec


class Directory:
    """Finds a seat's handle from a handle or a name, as people type them."""

    def __init__(self, seats: Iterable[tuple[str, str]]) -> None:
        self._names = dict(seats)
        self._matches: dict[str, list[str]] = {}
        for handle, name in self._names.items():
            self._matches.setdefault(fold(name), []).append(handle)
        self._matches |= {fold(handle): [handle] for handle in self._names}

    def __contains__(self, ref: str) -> bool:
        return fold(ref) in self._matches

    def find(self, ref: str, others: Iterable[str] = ()) -> str:
        """`others` are further names that would have been valid, to suggest."""
        if ref not in self:
            known = [*self._names, *others, *self._names.values()]
            raise Refused(f"No seat is called {quoted(ref)}. {suggest(ref, known)}")
        first, *more = self._matches[fold(ref)]
        if more:
            raise Refused(
                f"Several seats are called {quoted(ref)}. Use a handle: {', '.join([first, *more])}."
            )
        return first


@dataclass(frozen=True)
class Org:
    file: OrgFile
    path: Path
    seats: dict[str, Seat]  # by handle, in file order
    units: dict[str, Unit]
    notices: list[str]

    @property
    def name(self) -> str:
        return self.file.name

    @cached_property
    def agents(self) -> list[Seat]:
        return [seat for seat in self.seats.values() if seat.kind == "agent"]

    @cached_property
    def lead(self) -> Seat:
        """The top agent: the one with the most seats below it."""
        reports = {handle: seat.reports for handle, seat in self.seats.items()}
        return max(
            self.agents, key=lambda seat: (len(reached(seat.handle, reports)), "lead" in seat.role.plays)
        )

    @cached_property
    def zone(self) -> tzinfo:
        if self.file.timezone:
            return ZoneInfo(self.file.timezone)
        from tzlocal import get_localzone  # not needed for the first frame

        return get_localzone()

    def seat(self, ref: str) -> Seat:
        """The seat with this handle or name, in any case and with or without `@`."""
        return self.seats.get(ref) or self.seats[self._directory.find(ref)]

    @cached_property
    def _directory(self) -> Directory:
        return Directory((seat.handle, seat.name) for seat in self.seats.values())


def reached(handle: str, lines: Mapping[str, Iterable[str]]) -> set[str]:
    """Everyone below a seat, given each seat's reports; or above it, given their managers."""
    found: set[str] = set()
    waiting = [handle]
    while waiting:
        new = set(lines[waiting.pop()]) - found
        found |= new
        waiting += new
    return found
