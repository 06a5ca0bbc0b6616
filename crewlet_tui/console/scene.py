"""What is going on now, kept from events. It holds only open work, so it never grows with history."""

from typing import TYPE_CHECKING

from engine.core.events import Activity, Delta, Event
from store.records import OPEN, Approval, Check, Phase, Round, Run, Stage, ToolCall, Turn
from store.table import R

if TYPE_CHECKING:
    from engine.crew import Crew

Need = Approval | Run
_LINE = 400  # characters kept of what a seat is saying


class Scene:
    def __init__(self) -> None:
        self.runs: dict[str, Run] = {}  # running or paused
        self.stages: dict[str, Stage] = {}  # running
        self.turns: dict[str, Turn] = {}  # open
        self.approvals: dict[str, Approval] = {}  # open
        self.checks: dict[str, Check] = {}  # running
        self.workers: dict[str, Phase] = {}  # open
        self.last: dict[str, Turn] = {}  # by seat: the last that ended while the console was open
        self.doing: dict[str, Activity] = {}  # by turn, and by a worker's phase
        self.calls: dict[str, ToolCall] = {}  # by turn: the one that runs
        self.lines: dict[str, str] = {}  # by turn: the end of what it said last
        self.reviewing: set[str] = set()  # turns
        self.pausing: set[str] = set()  # runs
        self.paused_seats: set[str] = set()
        self.mail: dict[str, int] = {}  # by seat: messages that wait
        self.armed: list[tuple[str, float]] = []  # schedules, and when each fires next
        self._fresh: set[str] = set()  # turns whose next delta starts a new line

    async def load(self, crew: "Crew") -> None:
        """Call it before anything runs."""
        for event in [
            *await crew.store.find(Run, "status IN ('running', 'paused')"),
            *await crew.store.find(Turn, "status IN ('queued', 'running', 'parked')"),
            *await crew.needs.open(),
        ]:
            self.feed(event)

    @property
    def running(self) -> list[Turn]:
        return [turn for turn in self.turns.values() if turn.status == "running"]

    @property
    def busy_seats(self) -> set[str]:
        return {turn.seat for turn in self.running}

    @property
    def needs(self) -> list[Need]:
        """Requests, then the paused runs that none of them would set going again."""
        asked = {approval.run_id for approval in self.approvals.values()}
        paused = [
            run
            for run in self.runs.values()
            if run.status == "paused"
            and run.paused_for != "operator"
            and not (run.paused_for == "approval" and run.id in asked)
        ]
        return [*self.approvals.values(), *paused]

    def feed(self, event: Event) -> None:
        match event:
            case Delta(kind="text") if event.phase_id not in self.workers:
                before = "" if event.turn_id in self._fresh else self.lines.get(event.turn_id, "")
                self._fresh.discard(event.turn_id)
                self.lines[event.turn_id] = (before + event.text)[-_LINE:]
            case Activity() if event.phase_id in self.workers:
                self.doing[event.phase_id] = event
            case Activity() if event.turn_id in self.turns:
                self.doing[event.turn_id] = event
                self._fresh.add(event.turn_id)
            case Round() if event.text.strip() and event.phase_id not in self.workers:
                self.lines[event.turn_id] = event.text[-_LINE:]
            case ToolCall(status="running") if event.phase_id not in self.workers:
                self.calls[event.turn_id] = event
            case Phase():
                self._phase(event)
            case Turn():
                self._turn(event)
            case Stage():
                _keep(self.stages, event, event.status == "running")
            case Check():
                _keep(self.checks, event, event.status == "running")
            case Approval():
                _keep(self.approvals, event, event.status == "open")
            case Run():
                _keep(self.runs, event, event.status in ("running", "paused"))
                if event.status != "running":
                    self.pausing.discard(event.id)

    def _phase(self, phase: Phase) -> None:
        if phase.kind == "worker":
            _keep(self.workers, phase, phase.status == "open" and phase.turn_id in self.turns)
            if phase.id not in self.workers:
                self.doing.pop(phase.id, None)
        elif phase.kind == "review" and phase.status == "open":
            self.reviewing.add(phase.turn_id)
        elif phase.kind == "review":
            self.reviewing.discard(phase.turn_id)

    def _turn(self, turn: Turn) -> None:
        _keep(self.turns, turn, turn.status in OPEN)
        if turn.status == "running":
            return
        if turn.status not in OPEN:
            self.last[turn.seat] = turn
            for worker in [worker for worker in self.workers.values() if worker.turn_id == turn.id]:
                del self.workers[worker.id]
                self.doing.pop(worker.id, None)
        for by_turn in (self.doing, self.calls, self.lines):
            by_turn.pop(turn.id, None)
        self._fresh.discard(turn.id)
        self.reviewing.discard(turn.id)


def _keep(kept: dict[str, R], record: R, wanted: bool) -> None:
    if wanted:
        kept[record.id] = record
    else:
        kept.pop(record.id, None)
