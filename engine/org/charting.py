"""Drawing the chart from the file's roles and units, and noting what does not fit."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from engine.core.errors import Refused
from engine.org.chart import Directory, Seat, Unit, reached
from engine.org.names import fold, quoted, slug, suggest
from engine.org.problems import MAX_PROBLEMS, Place, Problem, Unreadable
from engine.org.schema import OrgFile, Role, UnitSpec

MAX_SEATS = 1000  # and as many units


@dataclass
class _Member:
    role: Role
    place: Place
    path: tuple[str, ...]


class Draft:
    def __init__(self, file: OrgFile, line: Callable[[Place], int]) -> None:
        self.problems: list[Problem] = []
        self.roles: list[tuple[Place, Role]] = []
        self.specs: list[tuple[Place, UnitSpec]] = []
        self._paths: dict[str, tuple[str, ...]] = {}  # by each unit's folded name and id
        self._members: dict[str, _Member] = {}
        found = [_Member(role, ("roles", i), ()) for i, role in enumerate(file.roles)]
        found += self._walk(file.units, ("units",), ())
        found.sort(key=lambda member: line(member.place[:1]))
        if max(len(found), len(self.specs)) > MAX_SEATS:
            raise Unreadable(1, f"an org has at most {MAX_SEATS:,} seats and {MAX_SEATS:,} units.")
        if not any(member.role.kind == "agent" for member in found):
            self._note(("roles",), "the org needs at least one role that is not human.")
        for member in found:
            self._seat(member, line)
        self.directory = Directory((handle, m.role.name) for handle, m in self._members.items())
        self._reports: dict[str, list[str]] = {handle: [] for handle in self._members}
        self._managers: dict[str, list[str]] = {handle: [] for handle in self._members}
        self.units = self._draw_units()
        self._draw_lines()
        self.seats = {handle: self._finish(handle, member) for handle, member in self._members.items()}

    def find(self, ref: str, place: Place, others: Iterable[str] = ()) -> str:
        """A seat's handle, or "" with the problem noted."""
        if len(self.problems) > MAX_PROBLEMS:
            return ""
        try:
            return self.directory.find(ref, others)
        except Refused as error:
            self._note(place, str(error))
            return ""

    def _note(self, place: Place, cause: str) -> None:
        self.problems.append(Problem(place, cause))

    def _walk(self, specs: list[UnitSpec], under: Place, parents: tuple[str, ...]) -> list[_Member]:
        found = []
        for index, spec in enumerate(specs):
            place, path = (*under, index), (*parents, spec.name)
            for name in dict.fromkeys([fold(spec.name), fold(spec.id or spec.name)]):
                if name in self._paths:
                    self._note((*place, "name"), f"another unit is already called {quoted(name)}.")
                self._paths.setdefault(name, path)
            self.specs.append((place, spec))
            found += [_Member(role, (*place, "roles", i), path) for i, role in enumerate(spec.roles)]
            found += self._walk(spec.children, (*place, "children"), path)
        return found

    def _seat(self, member: _Member, line: Callable[[Place], int]) -> None:
        role, place = member.role, member.place
        self.roles.append((place, role))
        handle = role.handle or slug(role.name)
        if not handle:
            self._note((*place, "name"), "this name has no letter or digit, so the role needs a 'handle'.")
        elif handle in self._members:
            first = line(self._members[handle].place)
            self._note(
                (*place, "handle"), f"duplicate handle {quoted(handle)}: the role on line {first} has it."
            )
        else:
            member.role = role.model_copy(update={"handle": handle})
            self._members[handle] = member
        if not role.unit:
            return
        path = self._paths.get(fold(role.unit))
        if path is None:
            hint = suggest(role.unit, (spec.name for _, spec in self.specs))
            self._note((*place, "unit"), f"no unit is called {quoted(role.unit)}. {hint}")
        elif member.path and member.path != path:
            self._note(
                (*place, "unit"), f"this role is listed under another unit, {quoted(member.path[-1])}."
            )
        else:
            member.path = path

    def _draw_units(self) -> dict[str, Unit]:
        units: dict[str, Unit] = {}
        for place, spec in self.specs:
            path = self._paths[fold(spec.name)]
            parent = units.get(path[-2]) if len(path) > 1 else None
            lead = self.find(spec.lead, (*place, "lead")) if spec.lead else parent.lead if parent else ""
            members = tuple(handle for handle, member in self._members.items() if member.path == path)
            units[spec.name] = Unit(spec.name, parent.name if parent else "", lead, members, spec)
        return units

    def _draw_lines(self) -> None:
        """Named seats first, then whole units, then leads: a vaguer line never overturns a clearer one."""
        whole_units = []
        for handle, member in self._members.items():
            for index, ref in enumerate(member.role.manages):
                place = (*member.place, "manages", index)
                if ref not in self.directory and fold(ref) in self._paths:
                    whole_units.append((handle, self._paths[fold(ref)][-1]))
                elif (report := self.find(ref, place, self.units)) and self._link(handle, [report]):
                    self._note(place, f"{handle} cannot manage {report}: the line would be a circle.")
        for manager, unit in whole_units:
            self._link(manager, [handle for handle, member in self._members.items() if unit in member.path])
        for handle, member in self._members.items():
            for unit in reversed(member.path):
                if not self._managers[handle] and (lead := self.units[unit].lead):
                    self._link(lead, [handle])

    def _link(self, manager: str, reports: list[str]) -> set[str]:
        """Returns those left out because they are the manager or above it."""
        circular = {manager, *reached(manager, self._managers)}.intersection(reports)
        for report in reports:
            if report not in circular and manager not in self._managers[report]:
                self._reports[manager].append(report)
                self._managers[report].append(manager)
        return circular

    def _finish(self, handle: str, member: _Member) -> Seat:
        role, path = member.role, member.path
        lines = tuple(self._managers[handle]), tuple(self._reports[handle])
        return Seat(handle, role.name, role.kind, path[-1] if path else "", path, *lines, role)
