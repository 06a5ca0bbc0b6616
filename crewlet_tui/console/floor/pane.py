"""The floor's pane."""

from functools import partial
from typing import ClassVar

from rich.segment import Segment
from textual import events
from textual.content import Content
from textual.geometry import Region, Size
from textual.strip import Strip

from crewlet_tui.console import places
from crewlet_tui.console.actions import Action
from crewlet_tui.console.floor.canvas import Canvas
from crewlet_tui.console.floor.desks import Picture, picture
from crewlet_tui.console.floor.drawing import Drawing
from crewlet_tui.console.floor.plan import plan
from crewlet_tui.console.widgets.painted import Painted
from crewlet_tui.console.wired import console_of


def _no_seat(floor: "Floor") -> str:
    return "" if console_of(floor).seat else "No seat is picked. Use the arrows."


def _move(floor: "Floor", dx: int, dy: int) -> None:
    floor.move(dx, dy)


class Floor(Painted):
    ALLOW_SELECT = False
    DEFAULT_CSS = "Floor { height: 1fr; overflow-x: hidden; overflow-y: auto; }"
    ACTIONS: ClassVar[tuple[Action, ...]] = (
        Action("left,h", "left", "Pick the desk to the left", run=partial(_move, dx=-1, dy=0), footer=False),
        Action("down,j", "down", "Pick the desk below", run=partial(_move, dx=0, dy=1), footer=False),
        Action("up,k", "up", "Pick the desk above", run=partial(_move, dx=0, dy=-1), footer=False),
        Action(
            "right,l", "right", "Pick the desk to the right", run=partial(_move, dx=1, dy=0), footer=False
        ),
        Action("enter", "open seat", "Open the seat's page", _no_seat, footer=False),
        Action(
            "P", "pause seat", "Pause the seat's work outside runs, or let it go on", _no_seat, footer=False
        ),
    )

    def __init__(self) -> None:
        super().__init__()
        self.border_title = "1 Floor"
        self._drawing: Drawing | None = None
        self._planned: object = None
        self._drawn: tuple[Picture, str] | None = None
        self._canvas = Canvas(0, 0)

    def on_resize(self) -> None:
        self.redraw()

    def redraw(self) -> None:
        app, (width, height) = console_of(self), self.container_size
        if not (width and height):
            return
        now = picture(app.org, app.scene)
        debaters = now.meeting.seats if now.meeting else ()
        if self._drawing is None or self._planned != (app.org, debaters, width, height):
            self._planned, self._drawn = (app.org, debaters, width, height), None
            layout = plan(app.org, debaters, width, height)
            if layout.height > height:  # the scrollbar takes a column
                layout = plan(app.org, debaters, width - 1, height)
            self._drawing = Drawing(layout)
            self.virtual_size = Size(layout.width, layout.height)
            self.refresh()
        if self._drawn == (now, app.seat):
            return
        moved = self._drawn is None or self._drawn[1] != app.seat
        self._drawn, before = (now, app.seat), self._canvas
        self._canvas = self._drawing.draw(now, app.seat)
        for y, row in enumerate(zip(self._canvas.cells, self._canvas.inks, strict=True)):
            if y >= len(before.cells) or row != (before.cells[y], before.inks[y]):
                self.refresh_line(y)
        if moved and (spot := self._drawing.plan.spots.get(app.seat)):
            self.scroll_to_region(spot.grow((1, 0, 1, 0)), animate=False, x_axis=False, immediate=True)
        self._caption(now, app.seat)

    def render_line(self, y: int) -> Strip:
        y += self.scroll_offset.y
        runs = self._canvas.runs(y) if 0 <= y < len(self._canvas.cells) else ()
        strip = Strip([Segment(text, self.paint(ink)) for text, ink in runs])
        return strip.adjust_cell_length(self.size.width, self.paint(""))

    def move(self, dx: int, dy: int) -> None:
        app = console_of(self)
        spots = self._drawing.plan.spots if self._drawing else {}
        if (here := spots.get(app.seat)) is None:
            self._pick(next(iter(spots), ""))
            return

        def distance(to: Region) -> tuple[int, int]:
            across, down = to.x - here.x, to.y - here.y
            return (abs(down), abs(across)) if dx else (abs(down) + abs(across) // 6, abs(across))

        ahead = [h for h, to in spots.items() if (to.x - here.x) * dx + (to.y - here.y) * dy > 0]
        self._pick(min(ahead, key=lambda handle: distance(spots[handle]), default=app.seat))

    def on_click(self, event: events.Click) -> None:
        if (offset := event.get_content_offset(self)) is None or self._drawing is None:
            return
        layout, y = self._drawing.plan, offset.y + self.scroll_offset.y
        for handle, spot in [*layout.desks.items(), *layout.chairs.items()]:
            if spot.contains(offset.x, y):
                self._pick(handle)
                if event.chain == 2:
                    self.action_open_seat()

    def action_open_seat(self) -> None:
        places.go(console_of(self), "seat")

    async def action_pause_seat(self) -> None:
        app = console_of(self)
        paused = app.seat in app.crew.office.paused
        await (app.crew.resume_seat if paused else app.crew.pause_seat)(app.seat)
        await app.main.read_office()

    def _pick(self, handle: str) -> None:
        if handle:
            console_of(self).main.view.pick_seat(handle)
            self.redraw()

    def _caption(self, now: Picture, seat: str) -> None:
        """Where desks are too small to say it, the picked seat's name and work go in the border."""
        desk = now.desks.get(seat)
        small = self._drawing is not None and self._drawing.plan.scale.name in ("name", "dot")
        caption = Content(f"{desk.name} · {desk.doing}" if desk and small else "")
        if caption.plain != (self._border_subtitle.plain if self._border_subtitle else ""):
            self.border_subtitle = caption
