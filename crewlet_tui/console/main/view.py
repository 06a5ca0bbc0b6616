"""Which run, seat and turn are on view."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Literal

from engine.core.events import Event
from store.records import Run, Stage, Turn

if TYPE_CHECKING:
    from crewlet_tui.console.app import Console


class View:
    """It follows the newest work, but stays with a turn until that stops, so parallel seats do not flit.

    Picking a seat follows that seat alone. Picking a turn follows nothing.
    """

    def __init__(self, app: "Console", show: Callable[[str, str], None], held: Callable[[], bool]) -> None:
        self._app, self._show, self._held = app, show, held
        self.follows: Literal["crew", "seat", "nothing"] = "crew"
        self.run: Run | None = None
        self.stages: dict[str, Stage] = {}
        self.turn: Turn | None = None
        self.seat = ""
        self._by_seat = False  # whose turns `step` goes through
        self._picks = 0  # so that a slow read cannot undo a later choice

    @property
    def run_id(self) -> str:
        return self.run.id if self.run else ""

    def feed(self, event: Event) -> None:
        if isinstance(event, Run) and event.id == self.run_id:
            self.run = event
        elif isinstance(event, Stage) and event.run_id == self.run_id:
            self.stages[event.id] = event
        elif isinstance(event, Turn):
            self.turn = event if self.turn and self.turn.id == event.id else self.turn
            self.catch_up(event)

    def catch_up(self, ended: Turn | None = None) -> None:
        if self.follows == "nothing" or self._held():
            return
        if self.turn and self.turn.status == "running":
            self._prefer_first_seat(self.turn)
            return
        # A turn can start and end between two looks.
        turns = self._app.scene.running or ([ended] if ended and ended.started_at else [])
        if self.follows == "seat":
            turns = [turn for turn in turns if turn.seat == self.seat]
        if turns:
            self._put(newest := max(turns, key=lambda turn: (turn.run_id == self.run_id, turn.started_at)))
            self._prefer_first_seat(newest)

    def _prefer_first_seat(self, shown: Turn) -> None:
        """Seats that work side by side start in any order, and the view should not depend on it."""
        scene = self._app.scene
        stage, activity = scene.stages.get(shown.stage_id), scene.doing.get(shown.id)
        if self.follows == "crew" and stage and not (activity and activity.round > 1):
            first = (t for t in scene.running if t.stage_id == stage.id and t.seat == stage.seats[0])
            if shown.seat != stage.seats[0] and (turn := next(first, None)):
                self._put(turn)

    def follow(self) -> None:
        self.follows, self._by_seat = "crew", False
        self._picks += 1
        self.catch_up()

    async def pick_run(self, ref: str) -> None:
        crew, pick = self._app.crew, self._pick()
        run = await crew.runs.get(ref)
        turn = await crew.store.last(Turn, "run_id = ?", run.id)
        if pick == self._picks:
            others = any(other.run_id != run.id for other in self._app.scene.running)
            self.follows = "nothing" if others and run.status != "running" else "crew"
            self._by_seat = False
            self._set_run(run)
            live = [turn for turn in self._app.scene.running if turn.run_id == run.id]
            self._put(live[-1] if live else turn)
            if live:
                self._prefer_first_seat(live[-1])

    async def pick_turn(self, turn_id: str, round_id: str = "") -> None:
        pick = self._pick()
        turn = await self._app.crew.store.get(Turn, turn_id)
        if turn and pick == self._picks:
            self.follows, self._by_seat = "nothing", False
            self._put(turn, round_id)

    def pick_seat(self, handle: str, *, in_runs: bool = True) -> None:
        """Without `in_runs`, an old turn of the seat's cannot bring its run into view."""
        self.seat, self.follows, self._by_seat = handle, "seat", True
        pick = self._pick()

        async def latest() -> None:
            turn = await self._app.crew.store.last(Turn, "seat = ? AND (? OR run_id = '')", handle, in_runs)
            if pick == self._picks:
                self._put(turn)

        if live := [turn for turn in self._app.scene.running if turn.seat == handle]:
            self._put(live[-1])
        else:
            self._app.attempt(latest())

    async def step(self, by: int) -> None:
        """To the turn before or after, among those of the picked seat or else of the run."""
        if self.turn is None:
            return
        pick, by_seat = self._pick(), self._by_seat or not self.turn.run_id
        where = f"{'seat' if by_seat else 'run_id'} = ? AND rowid {'<' if by < 0 else '>'}"
        found = await self._app.crew.store.find(
            Turn,
            f"{where} (SELECT rowid FROM turns WHERE id = ?)",
            self.turn.seat if by_seat else self.turn.run_id,
            self.turn.id,
            order="rowid DESC" if by < 0 else "rowid",
            limit=1,
        )
        if not found:
            whose = f"@{self.turn.seat}" if by_seat else f"run #{self.turn.run_id}"
            self._app.notify(f"This is the {'first' if by < 0 else 'latest'} turn of {whose}.", timeout=2)
        elif pick == self._picks:
            self.follows = "nothing"
            self._put(found[0])

    def _pick(self) -> int:
        self._picks += 1
        return self._picks

    def _put(self, turn: Turn | None, round_id: str = "") -> None:
        scene = self._app.scene
        if turn:
            ended = scene.last.get(turn.seat)
            turn = scene.turns.get(turn.id) or (ended if ended and ended.id == turn.id else turn)
        changed = (turn and turn.id) != (self.turn and self.turn.id)
        self.turn, self.seat = turn, turn.seat if turn else self.seat
        if changed or round_id:
            self._show(turn.id if turn else "", round_id)
        if turn and turn.run_id and turn.run_id != self.run_id:
            self._app.attempt(self._bring_run(turn))
        self._app.repaint_soon(0.01)

    async def _bring_run(self, turn: Turn) -> None:
        run = await self._app.crew.runs.get(turn.run_id)
        if self.turn and self.turn.run_id == run.id:
            self._set_run(run)

    def _set_run(self, run: Run) -> None:
        if run.id != self.run_id:
            self.stages = {}
            self._app.attempt(self._read_stages(run.id))
        self.run = self._app.scene.runs.get(run.id, run)

    async def _read_stages(self, run_id: str) -> None:
        stages = await self._app.crew.store.find(Stage, "run_id = ?", run_id)
        if run_id == self.run_id:  # those that were announced meanwhile are newer
            self.stages = {stage.id: stage for stage in stages} | self.stages
            self._app.repaint_soon(0.01)
