"""The budget pane: each limit as a gauge, the pace of spending, and what is armed to spend."""

import time
from collections import deque
from datetime import datetime
from typing import TYPE_CHECKING

from textual.content import Content
from textual.widget import Widget

from crewlet_tui.console.widgets.gauge import bar
from crewlet_tui.console.wired import console_of
from crewlet_tui.wording import counted, joined, one_line, tokens
from engine.core.events import Event, OrgReloaded
from store.money import dollars, nanos
from store.records import Charge, Run

if TYPE_CHECKING:
    from engine.budget.meter import Gauge

_SPARKS = "▁▂▃▄▅▆▇█"
_BUCKETS, _BUCKET_SECONDS = 12, 10
_REFRESH_SECONDS = 5.0  # no event tells of midnight, or of what other processes spend
_Row = tuple[str, int, int, int, int, str]  # name, spent, reserved, soft mark, limit, figures


class Budget(Widget, can_focus=True):
    DEFAULT_CSS = "Budget { height: 5; padding: 0 1; text-wrap: nowrap; text-overflow: ellipsis; }"

    def __init__(self) -> None:
        super().__init__(classes="pane")
        self.border_title = "3 Budget"
        self._gauges: list[Gauge] = []
        self._read_for: object = None
        self._recent: deque[tuple[float, int]] = deque()
        self._text = Content()

    def on_mount(self) -> None:
        self.set_interval(_REFRESH_SECONDS, self._read_again)

    def _read_again(self) -> None:
        self._read_for = None
        self.redraw()

    def on_resize(self) -> None:
        self._draw()

    def feed(self, event: Event) -> None:
        if isinstance(event, Charge | Run | OrgReloaded):
            self._read_for = None
        if isinstance(event, Charge) and event.status in ("settled", "estimated") and event.cost:
            now = time.monotonic()
            self._recent.append((now, event.cost))
            while self._recent[0][0] < now - _BUCKETS * _BUCKET_SECONDS:
                self._recent.popleft()

    def redraw(self) -> None:
        app = console_of(self)
        if app.is_open and self._read_for != (app.run_id, app.seat):
            self._read_for = app.run_id, app.seat
            app.attempt(self._read())
        else:
            self._draw()

    async def _read(self) -> None:
        app = console_of(self)
        self._gauges = await app.crew.meter.gauges(app.main.view.run, [app.seat])
        self._draw()

    def _draw(self) -> None:
        rows, width = self._rows(), self.size.width
        named, figured = (max(len(row[at]) for row in rows) for at in (0, 5))  # type: ignore[arg-type]
        lines = [
            Content.assemble(
                (f"{name:<{named}} ", "$muted"),
                bar(spent, reserved, soft, cap, max(3, width - named - figured - 2)),
                f" {figures:>{figured}}",
            )
            for name, spent, reserved, soft, cap, figures in rows
        ]
        lines += filter(
            None, [self._pace() or self._legend(), self._doubts(), self._elsewhere(), self._armed()]
        )
        if not (text := Content("\n").join(lines)).is_same(self._text):
            self._text, self.styles.min_height = text, len(lines) + 2
            self.refresh()

    def render(self) -> Content:
        return self._text

    def _rows(self) -> list[_Row]:
        app = console_of(self)
        budget, run = app.org.file.budget, app.main.view.run
        soft = nanos(budget.soft_usd)
        rows = []
        for gauge in sorted(self._gauges, key=lambda g: (g.limit.unit != "cost", g.limit.name != "run")):
            limit, spent = gauge.limit, gauge.spent
            if limit.unit == "cost":
                shown = "unpriced" if gauge.tally.unpriced and not spent else dollars(spent)
                figures = f"{'~' * bool(gauge.tally.estimated)}{shown} / {dollars(limit.cap)}"
                mark = soft if limit.name == "run" else 0
                rows.append((limit.name, spent, gauge.reserved, mark, limit.cap, figures))
            elif limit.unit == "tokens" or spent:
                figures = f"{tokens(spent)} / {tokens(limit.cap)} tok"
                rows.append((one_line(limit.name, 14), spent, gauge.reserved, 0, limit.cap, figures))
        if not self._gauges:
            rows.append(("day", 0, 0, 0, nanos(budget.day_usd), f"… / {dollars(nanos(budget.day_usd))}"))
        if not any(row[0] == "run" for row in rows):
            cap = run.limit if run else nanos(budget.run_usd)
            rows.insert(0, ("run", 0, 0, soft, cap, f"{'…' if run else 'up to'} {dollars(cap)}"))
        return rows

    @property
    def _nearest(self) -> "Gauge | None":
        """The run's gauge, or else the day's."""
        return next((g for g in self._gauges if g.limit.name == "run"), next(iter(self._gauges), None))

    def _pace(self) -> Content:
        parts, gauge, now = [], self._nearest, time.monotonic()
        if self._recent and console_of(self).scene.running:
            buckets = [0] * _BUCKETS
            for at, cost in self._recent:
                if (age := int((now - at) // _BUCKET_SECONDS)) < _BUCKETS:
                    buckets[-1 - age] += cost
            shown = buckets[-6:] if self.size.width < 44 else buckets
            sparks = "".join(_SPARKS[cost * 7 // max(1, *shown)] for cost in shown)
            minute = dollars(sum(buckets[-60 // _BUCKET_SECONDS :]))
            parts.append(Content.assemble((sparks, "$state-working"), f" {minute}/min"))
        if gauge and gauge.tally.input_tokens:
            parts.append(Content(f"cache {gauge.tally.cache_read_tokens * 100 // gauge.tally.input_tokens}%"))
        if gauge and gauge.reserved and self.size.width >= 56:
            parts.append(Content.assemble(("▒", "$state-working"), f" {dollars(gauge.reserved)} reserved"))
        return Content.styled(" · ", "$muted").join(parts)

    def _legend(self) -> Content:
        budget = console_of(self).org.file.budget
        if not 0 < budget.soft_usd < budget.run_usd:
            return Content.styled("A run pauses at its limit.", "$muted")
        asks = f" a run asks you at {dollars(nanos(budget.soft_usd))}"
        return Content.assemble(("┊", "bold $state-needs"), (asks, "$muted"))

    def _doubts(self) -> Content:
        if (gauge := self._nearest) is None:
            return Content()
        estimated = f"~ {counted(gauge.tally.estimated, 'call')} estimated" * bool(gauge.tally.estimated)
        unpriced = f"{tokens(gauge.tally.unpriced)} tokens unpriced" * bool(gauge.tally.unpriced)
        return Content.styled(joined(estimated, unpriced), "$state-needs")

    def _elsewhere(self) -> Content:
        spent = self._gauges[0].elsewhere if self._gauges else 0
        return Content.styled(f"{dollars(spent)} in other projects" if spent else "", "$muted")

    def _armed(self) -> Content:
        app = console_of(self)
        if not app.scene.armed:
            return Content()
        name, at = min(app.scene.armed, key=lambda schedule: schedule[1])
        when = datetime.fromtimestamp(at, app.org.zone).strftime(
            "%a %H:%M" if at < time.time() + 6e5 else "%d %b"
        )
        return Content.styled(f"◷ {len(app.scene.armed)} armed · {when} {one_line(name)}", "$state-needs")
