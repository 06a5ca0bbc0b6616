"""Where a run's time went: for the whole run, each seat, each stage and each turn."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import NamedTuple

from store.database import Store
from store.records import Turn
from store.reports import RunDetail

# A moment that is several of these counts as the first. A reply is on the record only once it is whole,
# so the time since a running turn's last record is `now`.
KINDS = ("model", "tools", "checks", "you", "now", "waiting")
WORK = KINDS[:3]
LONG_GAP_SECONDS = 120

# A re-entrant call only waits for other work or for the operator, and those have their own spans.
_SPANS = """
SELECT turn_id, 'model', started_at, started_at + seconds FROM rounds
WHERE turn_id IN (SELECT id FROM turns WHERE run_id = ?1)
UNION ALL SELECT turn_id, 'tools', started_at, iif(status = 'running', ?2, started_at + seconds)
FROM tool_calls
WHERE turn_id IN (SELECT id FROM turns WHERE run_id = ?1) AND started_at AND effect != 'reentrant'
UNION ALL SELECT turn_id, 'you', created_at, iif(status = 'open', ?3, answered_at) FROM approvals
WHERE run_id = ?1 AND kind != 'message'
"""


class Span(NamedTuple):
    kind: str
    start: float
    end: float


class Lane:
    """Spans with their overlaps resolved, so that the kinds add up to the time on the clock."""

    def __init__(self, spans: Iterable[Span]) -> None:
        self.spans = list(_flatten(spans))
        self._of = {kind: [span for span in self.spans if span.kind == kind] for kind in KINDS}
        self._sums = {k: [0.0, *accumulate(s.end - s.start for s in of)] for k, of in self._of.items()}

    def total(self, *kinds: str) -> float:
        return sum(self._sums[kind][-1] for kind in kinds)

    def busiest(self, start: float, end: float) -> str:
        """What to draw for a stretch, or "". Work outranks waiting, so that a short call still shows."""
        spent = {kind: self._until(kind, end) - self._until(kind, start) for kind in KINDS}
        found = [kind for kind in KINDS if spent[kind] > 1e-6]
        return max(found, key=lambda kind: (kind in WORK, spent[kind]), default="")

    def _until(self, kind: str, moment: float) -> float:
        at = bisect_right(self._of[kind], moment, key=lambda span: span.start)
        return self._sums[kind][at] - max(0, self._of[kind][at - 1].end - moment) if at else 0


def _flatten(spans: Iterable[Span]) -> Iterator[Span]:
    edges = sorted(e for s in spans if s.end > s.start for e in ((s.start, s.kind, 1), (s.end, s.kind, -1)))
    depth = dict.fromkeys(KINDS, 0)
    for (moment, changed, by), (following, _, _) in pairwise(edges):
        depth[changed] += by
        if following > moment and (kind := next((kind for kind in KINDS if depth[kind]), "")):
            yield Span(kind, moment, following)


class Scale:
    """From a place on the chart to a moment. A long wait is drawn short, or it would crush the work."""

    def __init__(self, whole: Lane, start: float, end: float) -> None:
        self.start, self.end = start, end
        work = [(span.start, span.end) for span in whole.spans if span.kind in (*WORK, "now")]
        gaps = [(a[1], b[0]) for a, b in pairwise([(start, start), *work, (end, end)])]
        longest = max(LONG_GAP_SECONDS, whole.total(*WORK) / 2)
        self.folds = [(a, b) for a, b in gaps if b - a > longest]
        short = max(1, (end - start - sum(b - a for a, b in self.folds)) / 25)
        self._moments = [start, *(moment for fold in self.folds for moment in fold), end]
        lengths = (short if at % 2 else b - a for at, (a, b) in enumerate(pairwise(self._moments)))
        self._places = [0, *accumulate(lengths)]

    def columns(self, count: int) -> list[tuple[float, float]]:
        return list(pairwise(self._moment(self._places[-1] * at / count) for at in range(count + 1)))

    def folded(self, start: float, end: float) -> bool:
        return any(a < end and start < b for a, b in self.folds)

    def _moment(self, place: float) -> float:
        at = min(bisect_right(self._places, place), len(self._places) - 1)
        (left, right), (early, late) = self._places[at - 1 : at + 1], self._moments[at - 1 : at + 1]
        return early + (late - early) * (place - left) / (right - left) if right > left else late


@dataclass(frozen=True)
class Track:
    key: str
    label: str
    lane: Lane
    status: str = ""  # of a stage or a turn
    nested: bool = False
    turn_id: str = ""  # the turn that it opens


@dataclass(frozen=True)
class Timeline:
    scale: Scale
    whole: Lane
    seats: list[Track]
    steps: list[Track]


async def read_spans(store: Store, detail: RunDetail, now: float) -> dict[str, list[Span]]:
    """By turn. The key "" has what the engine itself asked of the operator."""
    run, spans = detail.run, defaultdict(list)
    live = now if run.status == "running" else 0
    for turn_id, *span in await store.rows(_SPANS, run.id, live, run.ended_at or now):
        spans[turn_id].append(Span(*span))
    return spans


def lay_out(detail: RunDetail, recorded: dict[str, list[Span]], now: float) -> Timeline:
    run = detail.run
    turns = {turn.id: _of_turn(turn, recorded.get(turn.id, []), now) for turn in detail.turns}
    checks = {
        check.id: Span("checks", check.started_at, now if running else check.started_at + check.seconds)
        for check in detail.checks
        for running in [check.status == "running"]
        if check.started_at >= run.created_at  # a fork's copies ran in the run that it came from
    }
    engine = [*checks.values(), *recorded.get("", [])]
    everything = [*engine, *(span for spans in turns.values() for span in spans)]
    end = now if run.status == "running" else run.ended_at
    end = max([end, run.created_at, *(span.end for span in everything)])
    whole = Lane([*everything, Span("waiting", run.created_at, end)])
    by_seat: dict[str, list[Turn]] = defaultdict(list)
    for turn in detail.turns:
        by_seat[turn.seat].append(turn)
    seats = [
        Track(f"seat {seat}", f"@{seat}", Lane(s for t in taken for s in turns[t.id]), turn_id=taken[-1].id)
        for seat, taken in by_seat.items()
    ]
    seats += [Track("engine", "the engine", Lane(engine))] * bool(engine)
    return Timeline(Scale(whole, run.created_at, end), whole, seats, list(_steps(detail, turns, checks)))


def _of_turn(turn: Turn, spans: Sequence[Span], now: float) -> list[Span]:
    last = max([turn.created_at, turn.started_at, *(span.end for span in spans)])
    end = now if turn.status in ("queued", "running") else turn.ended_at or last
    under_way = [Span("now", last, now)] * (turn.status == "running")
    return [*spans, *under_way, Span("waiting", turn.created_at, end)]


def _steps(detail: RunDetail, turns: dict[str, list[Span]], checks: dict[str, Span]) -> Iterator[Track]:
    for stage in [None, *detail.stages]:
        stage_id = stage.id if stage else ""
        inner = [
            (t.created_at, Track(t.id, f"@{t.seat} {t.title}", Lane(turns[t.id]), t.status, True, t.id))
            for t in detail.turns
            if t.stage_id == stage_id
        ] + [
            (c.started_at, Track(f"check {c.id}", c.purpose, Lane([checks[c.id]]), c.status, bool(stage)))
            for c in detail.checks
            if c.stage_id == stage_id and c.id in checks
        ]
        tracks = [track for _, track in sorted(inner, key=lambda step: step[0])]
        if stage and tracks:
            lane = Lane(span for track in tracks for span in track.lane.spans)
            first = next((track.turn_id for track in tracks if track.turn_id), "")
            yield Track(f"stage {stage.id}", stage.name, lane, stage.status, turn_id=first)
        yield from tracks
