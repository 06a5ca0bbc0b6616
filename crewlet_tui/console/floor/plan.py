"""Where rooms and desks go, at the most detailed scale that fits."""

from dataclasses import dataclass, field, replace
from math import ceil

from rich.cells import cell_len
from textual.geometry import Region

from crewlet_tui.wording import one_line
from engine.org.chart import Org

_NAMED_UP_TO = 30  # seats. A crew of this size scrolls rather than lose its names
_ROOMY_CARD = 9  # rows. Up to this, cards take the rows that their rooms have to spare


@dataclass(frozen=True)
class Scale:
    name: str
    least: int  # a desk's width
    most: int
    height: int
    gap: int = 1  # columns to the left of each desk, along which lines run
    aisle: int = 0  # rows under each row of desks
    table: int = 2  # rows for what is said in the meeting room

    @property
    def cards(self) -> bool:
        return self.height > 2


SCALES = (
    Scale("card", 28, 56, 10, gap=2, aisle=1, table=6),
    Scale("card", 24, 46, 6, gap=2, aisle=1, table=5),
    Scale("card", 20, 40, 5, gap=2, aisle=1, table=4),
    Scale("card", 18, 40, 4, gap=2, table=4),
    Scale("card", 15, 40, 4, table=3),
    Scale("pair", 17, 40, 2),
    Scale("line", 28, 200, 1),
    Scale("name", 10, 27, 1),
    Scale("dot", 1, 1, 1),
    Scale("dot", 1, 1, 1, gap=0),
)


@dataclass
class Room:
    title: str
    seats: tuple[str, ...]
    purpose: str = ""
    columns: int = 1
    width: int = 0  # from its left wall up to, but not with, its right one
    walls: Region = field(default_factory=Region)


@dataclass
class Plan:
    """Neighbours share a wall. Without cards the outer walls lie beyond the pane, whose border stands in."""

    scale: Scale
    width: int
    height: int = 0
    rooms: list[Room] = field(default_factory=list)
    desks: dict[str, Region] = field(default_factory=dict)
    meeting: Room | None = None
    chairs: dict[str, Region] = field(default_factory=dict)
    table: Region = field(default_factory=Region)
    roster: Region = field(default_factory=Region)  # where dots leave room to name those at work

    @property
    def spots(self) -> dict[str, Region]:
        return self.desks | self.chairs


def plan(org: Org, debaters: tuple[str, ...], width: int, height: int) -> Plan:
    scales = [scale for scale in SCALES if scale.name != "dot" or len(org.seats) > _NAMED_UP_TO]
    for scale in scales:
        tight = _lay_out(org, debaters, scale, width, 0)
        if tight.height <= height and scale.least + 2 * scale.gap + 2 <= width:
            break
    while scale.cards and scale.height < _ROOMY_CARD:
        taller = _lay_out(org, debaters, replace(scale, height=scale.height + 1), width, 0)
        if taller.height > height:
            break
        scale, tight = taller.scale, taller
    spare = max(0, height - tight.height)
    if scale.name != "dot":
        return _lay_out(org, debaters, scale, width, spare)
    if spare > 2:
        tight.roster, tight.height = Region(0, tight.height, width, spare), height
    return tight


def _rooms(org: Org, away: tuple[str, ...]) -> list[Room]:
    outside = tuple(handle for handle, seat in org.seats.items() if not seat.unit)
    rooms = [Room("Head office" if org.units else "Office", outside, one_line(org.file.mission))]
    rooms += [
        Room(one_line(unit.name), unit.seats, one_line(unit.spec.purpose)) for unit in org.units.values()
    ]
    for room in rooms:
        room.seats = tuple(handle for handle in room.seats if handle not in away)
    return [room for room in rooms if room.seats]


def _rows(rooms: list[Room], scale: Scale, span: int) -> list[list[Room]]:
    """Each room goes in the first row that has space for it."""
    step, edge = scale.least + scale.gap, 1 + scale.gap * (scale.cards or scale.name == "dot")
    rows: list[list[Room]] = []
    for room in rooms:
        most = max(1, (span - edge) // step)
        room.columns = ceil(len(room.seats) / ceil(len(room.seats) / most))
        room.width = min(
            span, max(room.columns * step + edge, min(cell_len(room.title), 14 if scale.gap else 6) + 5)
        )
        row = next((row for row in rows if sum(other.width for other in row) + room.width <= span), None)
        if row is None:
            rows.append(row := [])
        row.append(room)
    for row in rows:
        natural = sum(room.width for room in row)
        even = all(room.width <= span // len(row) for room in row)
        for room in row:
            room.width = span // len(row) if even else room.width * span // natural
        row[-1].width += span - sum(room.width for room in row)
    return rows


def _lay_out(org: Org, debaters: tuple[str, ...], scale: Scale, width: int, spare: int) -> Plan:
    result = Plan(scale, width)
    left, span = (0, width - 1) if scale.cards else (-1, width + 1)
    rows = _rows(_rooms(org, () if scale.height > 1 else debaters), scale, span)
    has_meeting = bool(debaters) or (scale.aisle > 0 and len(org.agents) > 1)
    shares, y = len(rows) + has_meeting, 0
    extra = spare // shares if scale.cards else min(spare // shares, 2 * (scale.height - 1))
    slack = spare - extra * len(rows)  # for the meeting room, or else the last row
    if has_meeting and not scale.cards:  # first, so that a floor which scrolls still shows it
        y = _seat_meeting(result, debaters, Region(left, y, span + 1, 0), slack)
    for row in rows:
        lines = max(ceil(len(room.seats) / room.columns) for room in row)
        inside = lines * (scale.height + scale.aisle) + extra
        inside += slack * (scale.cards and not has_meeting and row is rows[-1])
        x = left
        for room in row:
            room.walls = Region(x, y, room.width + 1, inside + 2)
            _furnish(result, room, y + 1 + (extra + scale.aisle) // 2)
            x += room.width
        result.rooms += row
        y += inside + 1
    if has_meeting and scale.cards:
        y = _seat_meeting(result, debaters, Region(left, y, span + 1, 0), slack)
    result.height = y + scale.cards
    return result


def _furnish(result: Plan, room: Room, top: int) -> None:
    scale = result.scale
    inside = room.width - 1 - scale.gap * scale.cards
    step = max(1 + scale.gap, min(scale.most + scale.gap, inside // room.columns))
    left = room.walls.x + 1 + scale.gap + (inside - step * room.columns) // 2 * scale.cards
    for at, handle in enumerate(room.seats):
        row, column = divmod(at, room.columns)
        y = top + row * (scale.height + scale.aisle)
        result.desks[handle] = Region(left + column * step, y, step - scale.gap, scale.height)


def _seat_meeting(result: Plan, debaters: tuple[str, ...], at: Region, slack: int) -> int:
    """Chairs stand along a table. Returns the row of the room's lower wall."""
    scale = result.scale
    margin = 2 + scale.cards * max(1, at.width // 12)
    width = max(1, at.width - 2 * margin)
    columns = max(1, min(len(debaters), width // 8))
    deeper = min(2, slack if slack < 2 or not scale.cards else slack - 2)
    around = (slack - deeper) * scale.cards
    top = at.y + 1 + around // 2
    for number, handle in enumerate(debaters):
        row, column = divmod(number, columns)
        step = width // columns
        result.chairs[handle] = Region(at.x + margin + column * step + scale.cards, top + row, step - 1, 1)
    top += max(1, ceil(len(debaters) / columns))
    result.table = Region(at.x + margin, top, width, scale.table + deeper)
    bottom = result.table.bottom + around - around // 2
    result.meeting = Room("Meeting room", debaters, walls=Region(at.x, at.y, at.width, bottom - at.y + 1))
    return bottom
