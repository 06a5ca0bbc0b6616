"""The turn pane: one turn, live or stored."""

from typing import ClassVar

from textual.content import Content
from textual.message import Message

from crewlet_tui.console.actions import Action
from crewlet_tui.console.transcript import entries
from crewlet_tui.console.transcript.block import Block
from crewlet_tui.console.transcript.live import Streams
from crewlet_tui.console.transcript.outline import EARLIER, LATER, Outline, running_checks
from crewlet_tui.console.transcript.transcript import Transcript
from crewlet_tui.console.transcript.view import BlockView
from crewlet_tui.console.wired import console_of
from crewlet_tui.wording import joined, one_line
from engine.core.events import CommandOutput, Event
from store.errors import StoreError
from store.records import Check, Phase, Turn
from store.table import Record, table

EMPTY = "No turn to show.\n\nPress b to give the crew a brief, or m to message a seat. Its work streams here."


class TurnPane(BlockView):
    ACTIONS: ClassVar[tuple[Action, ...]] = (
        Action("f", "failure", "Go to the run's next failed tool call", hidden=lambda pane: not pane.turn_id),
        Action("i", "prompt", "Read the exact prompt of this phase", hidden=lambda pane: not pane.turn_id),
    )

    class Followed(Message):
        """The operator has come back to the end."""

    def __init__(self) -> None:
        super().__init__()
        self.turn_id = ""
        self.transcript: Transcript | None = None
        self._streams = Streams()
        self._inbox: list[Record] = []
        self._centre: str | int | None = None  # an id or a position that the window is to move to
        self._moving = False
        self._title: list[str] = []

    @property
    def following(self) -> bool:
        return not self.cursor

    def show(self, turn_id: str, round_id: str = "") -> None:
        """`round_id` may be a tool call's too. Without it the pane follows the turn's end."""
        if turn_id != self.turn_id:
            self.turn_id, self.transcript, self.folds, self._inbox = turn_id, None, {}, []
        self.folds[round_id] = True  # what a search found may be behind the fold
        self._jump(round_id)

    def feed(self, event: Event) -> None:
        self._streams.feed(event)
        about = event.id if isinstance(event, Turn) else getattr(event, "turn_id", None)
        if about and about == self.turn_id:
            if isinstance(event, Record):  # a copy as it was stored: the engine goes on changing its own
                mapping = table(type(event))
                self._inbox.append(mapping.record(mapping.row(event, console_of(self).crew.store.scrub)))
            self.redraw_soon()
        elif isinstance(event, Check) or (isinstance(event, CommandOutput) and event.check_id):
            self.redraw_soon()

    def _jump(self, key: str) -> None:
        self._centre = key
        self.go_to(key)

    async def outline(self) -> list[Block]:
        turn_id, self._moving, said = self.turn_id, False, EMPTY
        try:
            if turn_id and (transcript := await self._catch_up(turn_id)):
                spend = await transcript.spend()
                self._take_inbox(transcript)
                outline = Outline(transcript, self._streams, self.folds)
                self._moving, self._title = outline.moving, self._describe(transcript, *spend)
                return outline.blocks + (
                    self._checks(transcript.turn.run_id) if transcript.total < transcript.end else []
                )
        except StoreError as error:
            self.transcript, said = None, str(error)
        self._title = []
        checks = [] if turn_id else self._checks(console_of(self).main.view.run_id)
        return checks or [Block("empty", entries.draw_text, (said,), stop=False)]

    def _checks(self, run_id: str) -> list[Block]:
        checks = (check for check in console_of(self).scene.checks.values() if check.run_id == run_id)
        return list(running_checks(checks, self._streams))

    async def _catch_up(self, turn_id: str) -> Transcript | None:
        centre, self._centre = self._centre, None
        fresh = self.transcript is None
        transcript = self.transcript or await Transcript.load(console_of(self).crew.store, turn_id)
        if transcript is None or turn_id != self.turn_id:
            return None
        self._take_inbox(transcript)
        if isinstance(centre, str) and centre:
            hosts = (p.id for p in transcript.phases.values() if centre.startswith(f"{p.id}.") and p.host)
            self.folds |= dict.fromkeys(hosts, True)
        position = transcript.position(centre) if isinstance(centre, str) else centre
        if position is None and (fresh or (self.following and transcript.total >= transcript.end)):
            position = transcript.total
        if position is not None and (fresh or transcript.centred_on(position) != transcript.start):
            await transcript.move_to(position)
        if turn_id == self.turn_id:
            self.transcript = transcript
        return transcript

    def _take_inbox(self, transcript: Transcript) -> None:
        if transcript.turn.id == self.turn_id:
            for record in self._inbox:
                transcript.take(record)
            self._inbox = []

    def _describe(self, transcript: Transcript, spent: int, unpriced: int, estimated: int) -> list[str]:
        turn = transcript.turn
        seat = console_of(self).org.seats.get(turn.seat)
        progress, model = str(turn.status), turn.route.get("model", "")
        if phase := self._last_phase():
            number = transcript.counts[phase.id]
            if last := transcript.rounds.get((phase.id, number)):
                model = last.model or model
            if (stream := self._streams.of(turn.id).get(phase.id)) and stream.activity.round:
                number = stream.activity.round
                model = stream.activity.text if stream.activity.state == "thinking" else model
            if turn.status == "running":
                progress = f"{phase.kind} {number}/{phase.cap}"
        external = bool(turn.route.get("external"))
        costs = [entries.cost(spent, estimated=bool(estimated), external=False)] * bool(spent)
        costs += [entries.cost(None, estimated=False, external=external)] * bool(unpriced or external)
        return [seat.name if seat else turn.seat, progress, model, " + ".join(costs)]

    def _last_phase(self) -> Phase | None:
        own = self.transcript.own if self.transcript else []
        return next((phase for phase, _ in reversed(own) if phase.kind != "summary"), None)

    def drawn(self) -> None:
        self._retitle()
        if self._moving and self.size:
            self.redraw_soon()
        transcript, sight = self.transcript, self.in_sight
        if transcript is None or self._centre is not None:
            return
        if self.following:
            if transcript.total >= transcript.end:
                self.redraw()
        elif any(block.key.startswith((EARLIER, LATER)) for block in sight):
            positions = (transcript.position(block.key) for block in sight)
            position = next((position for position in positions if position is not None), None)
            if position is not None and transcript.centred_on(position) != transcript.start:
                self._centre = position
                self.redraw()

    def _retitle(self) -> None:
        """In a narrow pane the model gives way first, then the word Turn, then the seat's name."""
        title = "2 Turn"
        if self._title:
            name, progress, model, cost = map(one_line, self._title)
            room = self.outer_size.width - 6
            forms = [
                ("Turn", name, progress, model, cost),
                ("Turn", name, progress, cost),
                (name, progress, cost),
            ]
            forms.append((name.partition(" ")[0][:12], progress, cost))
            titles = ["2 " + joined(*form) for form in forms]
            title = next((title for title in titles if Content(title).cell_length <= room), titles[-1])
        live = self.transcript and self.transcript.turn.status == "running"
        hint = "End follows again" if live and not self.following else ""
        if Content(title).markup != self.border_title:
            self.border_title = Content(title)
        if hint != (self.border_subtitle or ""):
            self.border_subtitle = hint

    def reached_end(self) -> None:
        if self.transcript is None or self.transcript.total < self.transcript.end:
            self.action_last()

    def action_first(self) -> None:
        if self.transcript:
            self._centre = 0
            self.go_to("task")

    def action_last(self) -> None:
        self._jump("")
        self.post_message(self.Followed())

    async def action_failure(self) -> None:
        if (transcript := self.transcript) is None:
            return
        found = await transcript.failure_after(self.cursor)
        if found is None:
            where = "run" if transcript.turn.run_id else "turn"
            self.notify(f"No tool call has failed in this {where}.", timeout=2)
        elif transcript is self.transcript and found[0] == self.turn_id:
            self._jump(found[1])
        elif transcript is self.transcript:
            console_of(self).show_turn(*found)

    def action_prompt(self) -> None:
        from crewlet_tui.console.transcript.prompt import PromptPage

        phases = self.transcript.phases if self.transcript else {}
        first = next((phase for phase in phases.values() if phase.kind == "execute"), None)
        under_cursor = phases.get(self.current.phase_id) if self.current and self.cursor else None
        if phase := under_cursor or (first if self.cursor == "task" else None) or self._last_phase():
            self.app.push_screen(PromptPage(phase))
        else:
            self.notify("This turn has not been given a prompt yet.", timeout=2)
