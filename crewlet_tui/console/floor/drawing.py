"""Drawing a picture of the crew on a plan."""

from collections.abc import Callable

from textual.content import Content
from textual.geometry import Region

from crewlet_tui.console.floor.canvas import EAST, HEAVY, ROUND, WEST, Canvas, Lines, Point, clipped, outline
from crewlet_tui.console.floor.desks import Desk, Picture
from crewlet_tui.console.floor.plan import Plan, Room
from crewlet_tui.console.floor.wires import Port, route
from crewlet_tui.wording import GLYPHS, counted, joined

_URGENCY = ("needs", "error", "talking", "working", "thinking", "stopped")


class Drawing:
    """The walls and the lines' routes are worked out once for a plan."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self._empty = Canvas(plan.width, plan.height)
        self._walls: Lines = {}
        self._blocked: set[Point] = set()
        self._routes: dict[tuple[str, str], Lines] = {}
        for room in [*plan.rooms, *filter(None, [plan.meeting])]:
            outline(room.walls, self._walls)
        self._empty.stroke(self._walls, HEAVY if plan.scale.cards else ROUND, "line")
        for room in plan.rooms:
            self._sign(room)

    def draw(self, picture: Picture, selected: str) -> Canvas:
        plan, canvas = self.plan, self._empty.copy()
        lines: Lines = {}
        links = picture.links if plan.scale.gap else ()
        for link in links:
            for point, directions in self._route(*link).items():
                lines[point] = lines.get(point, 0) | directions
        canvas.stroke(lines, ROUND, "talking bold")
        for handle, region in plan.desks.items():
            desk = picture.desks[handle]
            if handle in plan.chairs:
                _vacated(canvas, region, desk)
            else:
                _PAINTERS[plan.scale.name](canvas, region, desk, handle == selected)
        for pair in links:
            for one, other in (pair, pair[::-1]) if self._route(*pair) else ():
                (x, y), side = _port(plan.spots[one], plan.spots[other])
                if plan.spots[one].height > 2:
                    canvas.write(x + (1 if side == EAST else -1), y, "┤" if side == EAST else "├", "talking")
        if plan.meeting:
            self._meeting(canvas, plan.meeting, picture, selected)
        if plan.roster:
            _roster(canvas, plan.roster, picture, selected)
        return canvas

    def _sign(self, room: Room) -> None:
        x, y, width, _ = room.walls
        if not self.plan.scale.gap:
            self._empty.write(x + 1, y, room.title, "foreground bold", width - 2)
            return
        end = self._empty.write(x + 2, y, f" {clipped(room.title, width - 5)} ", "foreground bold")
        left = x + width - end - 7
        if self.plan.scale.cards and room.purpose and left > 15:
            end = self._empty.write(end, y, f"· {clipped(room.purpose, left - 2)} ", "muted italic")
        self._blocked.update((column, y) for column in range(x + 2, end))

    def _route(self, one: str, other: str) -> Lines:
        plan, spots = self.plan, self.plan.spots
        if (one, other) not in self._routes:
            furniture = [*plan.desks.values(), *plan.chairs.values(), plan.table, plan.roster]
            blocked = self._blocked | {
                (x, y) for r in furniture for x in r.column_range for y in r.line_range
            }
            start, end = _port(spots[one], spots[other]), _port(spots[other], spots[one])
            self._routes[one, other] = route(start, end, (plan.width, plan.height), blocked, self._walls)
        return self._routes[one, other]

    def _meeting(self, canvas: Canvas, room: Room, picture: Picture, selected: str) -> None:
        meeting, table, cards = picture.meeting, self.plan.table, self.plan.scale.cards
        x, y, width, _ = room.walls
        end = canvas.write(x + 2, y, f" {room.title} ", "talking bold" if meeting else "foreground bold")
        if cards:
            canvas.stroke(outline(table, {}), ROUND, "talking" if meeting else "line")
            table = table.shrink((1, 2, 1, 2))
        if not meeting:
            hint = clipped("Empty. Seats gather here to debate.", table.width)
            canvas.write(
                table.x + (table.width - len(hint)) // 2, table.y + (table.height - 1) // 2, hint, "muted"
            )
            return
        canvas.write(end, y, f"· {clipped(meeting.title, x + width - end - 4)} ", "talking")
        for handle, chair in self.plan.chairs.items():
            _label(canvas, chair, picture.desks[handle], handle == selected)
            if cards and handle == meeting.speaker and chair.bottom == self.plan.table.y:
                canvas.write(chair.x, chair.bottom, "┴", "talking")
        if meeting.speaker in picture.desks:
            name = _fitting_name(picture.desks[meeting.speaker], 10)
            said = f"{name}: “{meeting.line}”" if meeting.line else f"{name} is about to speak…"
            _prose(canvas, table, said, "foreground", end=True)


def _port(desk: Region, other: Region) -> Port:
    """A card has one on each side."""
    if desk.height > 2 and other.x >= desk.right:
        return (desk.right, desk.y + 2), WEST
    return (desk.x - 1, desk.y + 2 * (desk.height > 2)), EAST


def _fitting_name(desk: Desk, width: int) -> str:
    """A name that is too long gives way to the handle, spelt as the first name if it is that."""
    first = desk.name.partition(" ")[0]
    short = first if first.casefold() == desk.handle else desk.handle
    return desk.name if clipped(desk.name, width) == desk.name else clipped(short, width)


def _prose(canvas: Canvas, region: Region, text: str, ink: str, *, end: bool = False) -> int:
    """Returns the rows used. With `end`, long text loses its middle, so that the newest words show."""
    if not (region.area and text):
        return 0
    lines = [line.plain.rstrip() for line in Content(text).wrap(region.width)]
    if len(lines) > region.height:
        cut = region.height - 1 if end and region.height > 1 else region.height
        lines = [*lines[: cut - 1], f"{lines[cut - 1]}…", *lines[-1:][: region.height - cut]]
    for row, line in enumerate(lines):
        canvas.write(region.x, region.y + row, line, ink, region.width)
    return len(lines)


def _marks(desk: Desk) -> str:
    workers = "".join(GLYPHS[state] for state, _ in desk.workers[:4]) + "…" * (len(desk.workers) > 4)
    return f" ↳{workers}" * bool(workers) + f" +{desk.queue}" * bool(desk.queue)


def _label(canvas: Canvas, at: Region, desk: Desk, selected: bool, marks: str | None = None) -> int:
    """The glyph, the name and the marks. Returns the column after them."""
    marks = _marks(desk) if marks is None else marks
    room = max(3, at.width - 2 - len(marks))
    ink = "foreground" if desk.state == "idle" else f"{desk.state} bold"
    canvas.write(at.x, at.y, f"{GLYPHS[desk.state]} ", desk.state)
    end = canvas.write(at.x + 2, at.y, _fitting_name(desk, room), f"{ink} reverse" if selected else ink, room)
    return canvas.write(end, at.y, marks, desk.state, at.right - end)


def _brief(desk: Desk) -> str:
    """Where there is one line to spare, an idle seat's part says more than that it is idle."""
    return desk.part if desk.doing == "idle" and desk.part else desk.doing


def _dot(canvas: Canvas, at: Region, desk: Desk, selected: bool) -> None:
    canvas.write(at.x, at.y, GLYPHS[desk.state], desk.state + " reverse" * selected)


def _line(canvas: Canvas, at: Region, desk: Desk, selected: bool) -> None:
    named = 20 if at.width > 44 else 9
    marks = _marks(desk)
    end = _label(canvas, Region(at.x, at.y, named + len(marks), 1), desk, selected)
    start = max(end + 1, at.x + named + 1)
    canvas.write(start, at.y, _brief(desk), desk.state, at.right - start)


def _pair(canvas: Canvas, at: Region, desk: Desk, selected: bool) -> None:
    _label(canvas, at, desk, selected)
    canvas.write(at.x + 2, at.y + 1, _brief(desk), desk.state, at.width - 2)


def _card(canvas: Canvas, at: Region, desk: Desk, selected: bool) -> None:
    idle = desk.state == "idle"
    canvas.stroke(outline(at, {}), ROUND, "line" if idle else desk.state)
    canvas.write(at.x + 1, at.y, " ")
    canvas.write(_label(canvas, Region(at.x + 2, at.y, at.width - 4, 1), desk, selected, ""), at.y, " ")
    x, y, width, height = at.shrink((1, 2, 1, 2))
    whole, short = (
        (f"{desk.task} · round {desk.round}" if desk.round else desk.task, desk.task)
        if desk.task
        else (f"@{desk.handle} · {desk.part}".removesuffix(" · "), desk.part or f"@{desk.handle}")
    )
    bottom = y + height
    for text, ink in (whole if len(whole) <= width else short, "muted"), (desk.doing, desk.state):
        if height > 4:
            y += _prose(canvas, Region(x, y, width, 2), text, ink)
        else:
            canvas.write(x, y, text, ink, width)
            y += 1
    listed = desk.workers[: bottom - y]
    for row, (state, title) in enumerate(listed):
        canvas.write(x, y + row, f"↳ {GLYPHS[state]} {title}", state, width)
    below = Region(x, y + len(listed), width, bottom - y - len(listed))
    _prose(canvas, below, desk.line, "muted italic" if idle else "foreground italic")
    workers = counted(len(desk.workers), "worker") * (len(desk.workers) > len(listed))
    if foot := clipped(joined(workers, f"{desk.queue} queued" * bool(desk.queue)), width - 2):
        canvas.write(at.right - len(foot) - 4, at.bottom - 1, f" {foot} ", desk.state)


def _vacated(canvas: Canvas, at: Region, desk: Desk) -> None:
    inset = 2 * (at.height > 2)
    if inset:
        canvas.stroke(outline(at, {}), ROUND.replace("─", "╌").replace("│", "╎"), "line")
    canvas.write(at.x + 1, at.y, f" {_fitting_name(desk, at.width - 4)} ", "muted")
    canvas.write(at.x + 2, at.y + 1 + (at.height > 4), "in meeting", "muted italic", at.width - 2 - inset)


def _roster(canvas: Canvas, at: Region, picture: Picture, selected: str) -> None:
    busy = sorted(
        (desk for desk in picture.desks.values() if desk.state != "idle"),
        key=lambda desk: _URGENCY.index(desk.state),
    )
    canvas.write(0, at.y, "─" * at.width, "line")
    canvas.write(1, at.y, f" At work: {len(busy)} of {len(picture.desks)} ", "foreground bold")
    if not busy:
        canvas.write(1, at.y + 1, "Each ○ is a seat. z makes more room.", "muted")
    for row, desk in enumerate(busy[: at.height - 1], 1):
        _line(canvas, Region(1, at.y + row, at.width - 1, 1), desk, desk.handle == selected)


_PAINTERS: dict[str, Callable[[Canvas, Region, Desk, bool], object]] = {
    "card": _card,
    "pair": _pair,
    "line": _line,
    "name": _label,
    "dot": _dot,
}
