"""Cost by run, seat, model and day, as bar charts."""

import json
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from operator import methodcaller
from typing import ClassVar

from rich.cells import cell_len
from textual.app import ComposeResult
from textual.containers import Grid
from textual.content import Content
from textual.widgets import Static

from crewlet_tui.console import places
from crewlet_tui.console.actions import Action
from crewlet_tui.console.widgets.page import LivePage
from crewlet_tui.console.widgets.rows import Picker
from crewlet_tui.wording import counted, headline, joined, one_line, tokens
from engine.core.events import Event
from store.records import Charge
from store.reports import Dimension, Spend, spend_by

DIMENSIONS: tuple[Dimension, ...] = ("run", "seat", "model", "day")
PERIODS = (("all time", 0), ("today", 1), ("the last 7 days", 7), ("the last 30 days", 30))
_LEAST_LABEL = 18  # cells, so that charts with short labels line up


@dataclass(frozen=True)
class Bar:
    key: str
    label: str
    spend: Spend


class Chart(Picker[Bar]):
    def __init__(self, by: Dimension) -> None:
        super().__init__(f"{DIMENSIONS.index(by) + 1} By {by}", self._draw_bar, lambda bar: bar.key, id=by)
        self.by = by
        self._most = self._total = self._label = self._figure = 0

    def plot(self, bars: list[Bar]) -> None:
        costs = [bar.spend.cost for bar in bars]
        self._most, self._total = max(costs), sum(costs)
        self._label = max(_LEAST_LABEL, *(cell_len(bar.label) for bar in bars))
        self._figure = max(len(bar.spend.text) for bar in bars)
        self.show(bars)

    def _draw_bar(self, bar: Bar, width: int) -> Content:
        spend, label = bar.spend, min(self._label, width * 2 // 5)
        share = f"{spend.cost / self._total:.0%}" if spend.cost else ""
        right = f"{share:>5}" + f"{tokens(spend.tokens):>7} tokens" * (width >= 90)
        room = max(1, width - label - self._figure - len(right) - 3)
        if spend.cost:
            drawn = Content.styled("▆" * round(room * spend.cost / self._most) or "▏", "$primary")
        else:
            drawn = Content.styled("no known price" if spend.unpriced else "", "$muted")
        return Content.assemble(
            Content(bar.label).truncate(label, ellipsis=True, pad=True),
            "  ",
            drawn.truncate(room, pad=True),
            f" {spend.text:>{self._figure}}",
            (right, "$muted"),
        )


class CostsPage(LivePage):
    TITLE = "Costs"
    REST_SECONDS = 2
    DEFAULT_CSS = """
    CostsPage #total { height: auto; padding: 0 1; }
    CostsPage Grid { grid-size: 2 2; height: 1fr; }
    CostsPage.-narrow Grid { grid-size: 1 4; }
    CostsPage.-zoomed Grid { grid-size: 1 1; }
    CostsPage.-zoomed Chart { display: none; }
    CostsPage.-zoomed Chart.-chosen { display: block; }
    """
    ACTIONS: ClassVar[tuple[Action, ...]] = (
        Action("p", "period", "All time, today, the last 7 days or the last 30"),
        Action("enter", "open", "Open the run or the seat", lambda page: page.why_not_open()),
        Action("z", "zoom", "Give this chart the whole screen", run=lambda p: p.toggle_class("-zoomed")),
        Action("tab", "next chart", "Move to the next chart", run=lambda page: page.choose(page.at + 1)),
        *(
            Action(str(at + 1), f"by {by}", f"Cost by {by}", run=methodcaller("choose", at), footer=False)
            for at, by in enumerate(DIMENSIONS)
        ),
    )

    def __init__(self) -> None:
        super().__init__()
        self.charts = [Chart(by) for by in DIMENSIONS]
        self.at = 0
        self._total = Static(id="total")
        self._period = 0

    def compose(self) -> ComposeResult:
        yield self._total
        yield Grid(*self.charts)

    def on_descendant_focus(self) -> None:
        if isinstance(self.focused, Chart):
            self.choose(self.charts.index(self.focused))

    def choose(self, at: int) -> None:
        self.at = at % len(self.charts)
        chosen = self.charts[self.at].add_class("-chosen")
        self.set_focus(chosen)
        for chart in self.charts:
            chart.set_class(chart is chosen, "-chosen")

    def on_crew_event(self, event: Event) -> None:
        if isinstance(event, Charge) and event.status in ("settled", "estimated"):
            self.reload()

    async def load(self) -> None:
        (period, days), zone = PERIODS[self._period], self.app.org.zone
        first = datetime.now(zone).date() - timedelta(days - 1)
        since = datetime.combine(first, time(), zone).timestamp() if days else 0
        self.sub_title = period
        for chart in self.charts:
            sums = await spend_by(self.crew.store, chart.by, zone, since)
            if not sums:
                hint = "Press p for another period." if days else "Press Esc, then b, to start a run."
                chart.say(
                    f"Nothing has been spent{f' in {period}' * (days > 1)}{' today' * (days == 1)}. {hint}"
                )
            else:
                labels = await self._labels(chart.by, [key for key, _ in sums])
                chart.plot([Bar(key, labels[key], spend) for key, spend in sums])
        self._total.update(_total(sum((spend for _, spend in sums), Spend())))

    async def _labels(self, by: Dimension, keys: list[str]) -> dict[str, str]:
        if by == "run":
            briefs = await self.crew.store.rows(
                "SELECT id, substr(brief, 1, 200) FROM runs WHERE id IN (SELECT value FROM json_each(?))",
                json.dumps(keys),
            )
            labels = {key: f"#{key} (deleted)" for key in keys} | {"": "outside runs"}
            return labels | {id: f"#{id} {headline(brief)}" for id, brief in briefs}
        if by == "day":
            return {key: f"{date.fromisoformat(key):%a} {key}" for key in keys}
        return {key: "@" * (by == "seat") + one_line(key) for key in keys}

    def action_period(self) -> None:
        self._period = (self._period + 1) % len(PERIODS)
        self.reload(at_once=True)

    def why_not_open(self) -> str:
        chart = self.charts[self.at]
        key = chart.current.key if chart.current else ""
        opens = key in self.app.org.seats if chart.by == "seat" else chart.by == "run" and key
        return "" if opens else "Only a run, or a seat of this org, can be opened."

    def action_open(self) -> None:
        chart = self.charts[self.at]
        places.go(self.app, "runs" if chart.by == "run" else "seat", chart.rows[chart.index].key)


def _total(spend: Spend) -> Content:
    facts = [
        counted(spend.calls, "model call"),
        f"{tokens(spend.tokens)} tokens",
        f"{spend.cache_share:.0%} of input cached",
    ]
    doubts = [
        f"{counted(spend.estimated, 'call')} counted at the upper bound" * bool(spend.estimated),
        f"{tokens(spend.unpriced)} tokens have no known price" * bool(spend.unpriced),
    ]
    line = Content.assemble((spend.text, "bold"), (" · ".join(["", *facts]), "$muted"))
    return line + Content.styled(f"\n{joined(*doubts)}" * any(doubts), "$muted")
