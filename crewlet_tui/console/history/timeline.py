"""A run's timeline: who worked when, and where the time went."""

import asyncio
import math
import re
import time
from itertools import groupby
from typing import ClassVar

from textual.app import ComposeResult
from textual.content import Content

from crewlet_tui.console import places
from crewlet_tui.console.actions import Action
from crewlet_tui.console.history import lanes
from crewlet_tui.console.history.lanes import KINDS, Timeline, Track
from crewlet_tui.console.look import glyph
from crewlet_tui.console.widgets.page import LivePage
from crewlet_tui.console.widgets.rows import Picker, Rows
from crewlet_tui.wording import duration, headline, one_line
from engine.core.events import Event
from engine.runs.results import find_run
from store.records import Run
from store.reports import run_detail

_LOOKS = {
    "model": ("▆", "$state-thinking", "model"),
    "tools": ("▒", "$state-working", "tools"),
    "checks": ("▚", "$primary", "checks"),
    "you": ("◆", "$state-needs", "your answer"),
    "now": ("▸", "$state-working", "under way"),
    "waiting": ("·", "$muted", "other waits"),
    "": (" ", "", ""),
}
_FOLD = "≈"
_FIGURE = 10  # cells
_TICK = 9  # cells between marks on the axis, at least
_STEPS = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21_600, 86_400)
_FIGURES = {"model": ("model",), "tools": ("tools",), "checks": ("checks",), "waiting": ("you", "waiting")}


class TimelinePage(LivePage):
    TITLE = "Timeline"
    AUTO_FOCUS = "#steps"
    REST_SECONDS = 1
    DEFAULT_CSS = """
    TimelinePage #whole { height: auto; min-height: 4; }
    TimelinePage #seats { height: auto; min-height: 3; max-height: 33%; }
    TimelinePage #steps { height: 1fr; }
    """
    ACTIONS: ClassVar[tuple[Action, ...]] = (
        Action(
            "enter", "open", "Open the turn", lambda page: "" if page.turn_id else "This row has no turn."
        ),
        Action("tab", "seats/stages", "Move between the seats and the stages", run=lambda p: p.focus_next()),
        Action("d", "diff", "Review this run's diff", run=lambda p: places.go(p.app, "diff", p.run_id)),
    )

    def __init__(self, run_id: str) -> None:
        super().__init__()
        self.run_id = run_id
        self._timeline: Timeline
        self._whole: Rows[str] = Rows("Where the time went", self._draw_whole, id="whole")
        self._whole.can_focus = False
        self._seats: Picker[Track] = Picker("Seats", self._draw, lambda track: track.key, id="seats")
        self._steps: Picker[Track] = Picker("Stages and turns", self._draw, lambda t: t.key, id="steps")

    def compose(self) -> ComposeResult:
        yield from (self._whole, self._seats, self._steps)

    @property
    def turn_id(self) -> str:
        track = (self._seats if self._seats.has_focus else self._steps).current
        return track.turn_id if track else ""

    def on_crew_event(self, event: Event) -> None:
        if isinstance(event, Run) and event.id == self.run_id:
            self.reload()

    async def load(self) -> None:
        store, now = self.crew.store, time.time()
        detail = await run_detail(store, await find_run(store, self.run_id))
        self.sub_title = f"#{detail.run.id} {headline(detail.run.brief)}"
        if detail.run.status == "running":  # the clock moves even when nothing is recorded
            self.reload()
        spans = await lanes.read_spans(store, detail, now)
        timeline = self._timeline = await asyncio.to_thread(lanes.lay_out, detail, spans, now)
        if not timeline.steps:
            self._whole.say(f"Run #{detail.run.id} is {detail.run.status}, and nobody has worked on it yet.")
            self._seats.say("Each seat will have a row here.")
            self._steps.say("Each stage, turn and check will have a row here.")
            return
        scale = timeline.scale
        self._whole.border_title = f"Where {duration(scale.end - scale.start)} went"
        folded = sum(end - start for start, end in scale.folds)
        self._whole.border_subtitle = f"{_FOLD} {duration(folded)} of waiting is drawn short" * bool(folded)
        self._whole.show(["work", "rest", "axis", "run"])
        self._seats.show(timeline.seats)
        self._steps.show(timeline.steps)

    def action_open(self) -> None:
        self.app.show_turn(self.turn_id)

    def _draw_whole(self, row: str, width: int) -> Content:
        if row == "run":
            return self._draw(Track("run", "the whole run", self._timeline.whole), width)
        if row == "axis":
            label, chart, figures = _widths(width)
            heads = "".join(f"{name:>{_FIGURE}}" for name in figures)
            return Content.styled(f"{'':{label}}{self._axis(chart)}{heads}", "$muted")
        kinds = KINDS[:3] if row == "work" else KINDS[3:]
        return Content().join(self._share(kind, min(30, (width + 2) // 3)) for kind in kinds)

    def _share(self, kind: str, width: int) -> Content:
        whole, (mark, tone, name) = self._timeline.whole, _LOOKS[kind]
        seconds = whole.total(kind)
        if kind == "now" and not seconds:
            return Content()
        share = f" {seconds / whole.total(*KINDS):.0%}" if seconds else ""
        figure = duration(seconds) if seconds else "none"
        return Content.assemble((f"{mark} {name} ", tone), (figure, "bold"), (share, "$muted")).truncate(
            width, pad=True
        )

    def _axis(self, width: int) -> str:
        """A mark at each round number of seconds since the start, as far as they fit."""
        scale, axis = self._timeline.scale, ""
        columns = [(start - scale.start, end - scale.start) for start, end in scale.columns(width)]
        least = _TICK * min(end - start for start, end in columns)
        step = next((step for step in _STEPS if step >= least), _STEPS[-1])
        for at, (start, end) in enumerate(columns):
            seconds = math.ceil(start / step) * step
            mark = "▏" + (re.sub(r"\.0| 00 .", "", duration(seconds)) if seconds else "0")
            if seconds < end and len(axis) <= at <= width - len(mark):
                axis = f"{axis:{at}}{mark} "
        return f"{axis.rstrip():{width}}"

    def _draw(self, track: Track, width: int) -> Content:
        label, chart, figures = _widths(width)
        name = Content.styled(one_line(track.label), "bold" if track.key.startswith(("stage", "run")) else "")
        left = Content.assemble("  " * track.nested, glyph(track.status) if track.status else "", name)
        totals = (track.lane.total(*kinds) for kinds in figures.values())
        right = "".join(f"{duration(total) if total >= 0.0005 else '–':>{_FIGURE}}" for total in totals)
        named = left.truncate(label - 1, ellipsis=True, pad=True)
        return Content.assemble(named, " ", self._bar(track, chart), (right, "$muted"))

    def _bar(self, track: Track, width: int) -> Content:
        scale, cells = self._timeline.scale, []
        for column in scale.columns(width):
            mark, tone, _ = _LOOKS[kind := track.lane.busiest(*column)]
            cells.append((_FOLD if kind == "waiting" and scale.folded(*column) else mark, tone))
        return Content.assemble(*((mark * len(list(run)), tone) for (mark, tone), run in groupby(cells)))


def _widths(width: int) -> tuple[int, int, dict[str, tuple[str, ...]]]:
    """The cells of a label and of the chart, and the figures that there is room for."""
    label, figures = (30, _FIGURES) if width >= 125 else (20, {"total": KINDS})
    return label, max(1, width - label - _FIGURE * len(figures)), dict(figures)
