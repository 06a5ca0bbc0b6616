"""A transcript as blocks, in reading order. A live turn and a stored one differ only in their streams."""

import math
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

from crewlet_tui.console.text.lines import Line, Span
from crewlet_tui.console.transcript import calls, entries
from crewlet_tui.console.transcript.block import Block, Folds, further_parts
from crewlet_tui.console.transcript.live import Stream, Streams
from crewlet_tui.console.transcript.transcript import Transcript
from crewlet_tui.wording import counted, duration, headline, joined, sign
from engine.runs.evidence import check_name
from store.records import UNANSWERED, Check, Message, Phase, ToolCall

EARLIER, LATER = "earlier", "later"  # what the keys of the window's two edges begin with
CHECK_LINES = 12
_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
_NOTHING = ("", "")
_MESSAGES = {
    "corrective": ("Corrective", "needs"),
    "repetition": ("Corrective for repeating", "needs"),
    "extension": ("More rounds", "primary"),
    "reopening": ("Context full: a fresh conversation", "needs"),
    "note": ("Your earlier note", "primary"),
}


class Outline:
    def __init__(self, transcript: Transcript, streams: Streams, folds: Folds) -> None:
        self.record, self.turn, self.folds = transcript, transcript.turn, folds
        self.streams, self.outputs = streams.of(self.turn.id), streams.outputs
        self.now = time.time()
        self.moving = False  # whether a spinner or a countdown is drawn
        self._hosted: dict[str, list[Phase]] = defaultdict(list)
        for phase in transcript.phases.values():
            self._hosted[phase.host].append(phase)
        self.blocks = list(self._turn())

    def _turn(self) -> Iterator[Block]:
        record, turn = self.record, self.turn
        yield from [_edge(EARLIER, "↑", record.start)] if record.start else self._opening()
        for phase, first in record.own:
            lowest, highest = max(1, record.start - first + 1), record.end - first
            if lowest > record.counts[phase.id] + 1 or highest < 1:
                continue
            if phase.kind == "summary":
                yield from self._aside(phase)
                continue
            if lowest == 1:
                yield self._heading(phase)
            if lowest == 1 and phase.continues:
                earlier = (phase.continues.partition(".")[0],)
                yield Block(f"{phase.id} continues", entries.draw_continuation, earlier, stop=False)
            yield from self._rounds(phase, lowest, highest)
            if highest > record.counts[phase.id]:
                yield from self._closing(phase)
        if record.total >= record.end:
            yield _edge(LATER, "↓", record.total - record.end)
            return
        for note in record.notes.values():
            if note.status != "read":
                yield Block(note.id, entries.draw_note, (note,), source=partial(str, note.text))
        for ask in record.asks.values():
            if ask.kind == "spend":
                yield Block(ask.id, entries.draw_remark, (("◆", "needs"), "Needs you", ask.subject))
        if turn.status != "running":
            said = partial(str, turn.error or turn.artifact)
            yield Block("gap", entries.draw_text, ("",), stop=False)
            yield Block("ending", entries.draw_ending, (turn, record.total), source=said)

    def _opening(self) -> Iterator[Block]:
        turn = self.turn
        open = self.folds.get("task", False)
        facts = ("", ("Task ", "bold"), turn.title or turn.task, turn.task, open)
        yield Block("task", entries.draw_folded, facts, open, source=partial(str, turn.task))
        if turn.route:
            route = (turn.route.get("model", ""), turn.route.get("reason", ""))
            yield Block("route", entries.draw_route, route, stop=False)

    def _heading(self, phase: Phase) -> Block:
        name = phase.kind + f", iteration {phase.iteration}" * (phase.iteration > 1)
        first = self.record.rounds.get((phase.id, 1))
        detail = joined(first and first.model, phase.text_protocol and "text protocol")
        return Block(phase.id, entries.draw_phase, (name, detail), stop=False)

    def _closing(self, phase: Phase) -> Iterator[Block]:
        remarks = entries.closing_remarks(phase)
        pair = {p.kind: p for p in self._hosted[""] if p.iteration == phase.iteration}
        work, review = pair.get("execute"), pair.get("review")
        # The executor's phase holds the last word, which is the engine's wherever it is not the reviewer's.
        sent_back = work and work.decision == "self_iterate" and phase is (review or work)
        if work and sent_back and (review is None or review.decision == "done"):
            remarks.append((("↩", "needs"), "The engine sent the work back", work.notes))
        for at, remark in enumerate(remarks):
            key = f"{phase.id}.{self.record.counts[phase.id]}.end{at}"
            yield Block(key, entries.draw_remark, remark, phase_id=phase.id, source=partial(str, phase.notes))

    def _rounds(self, phase: Phase, lowest: int, highest: int) -> Iterator[Block]:
        record = self.record
        read = [note for note in record.notes.values() if note.phase_id == phase.id]
        for number in range(lowest, min(highest, record.counts[phase.id] + 1) + 1):
            notes = [note for note in read if note.round == number]
            for message in record.messages.get((phase.id, number), {}).values():
                own_note = message.kind == "note" and any(message.text.endswith(n.text) for n in notes)
                if message.kind in _MESSAGES and not own_note:
                    yield self._message(phase, message)
            for note in notes:
                key = f"{phase.id}.{number}.{note.id}"
                yield _block(phase, key, entries.draw_note, (note,), note.text)
            yield from self._round(phase, number)
            for call in record.calls.get((phase.id, number), {}).values():
                yield from self._call(phase, call)
            for side in "js":
                if aside := record.phases.get(f"{phase.id}.{side}{number}"):
                    yield from self._aside(aside)

    def _message(self, phase: Phase, message: Message) -> Block:
        key = f"{phase.id}.{message.before_round}.{message.id.rpartition('.')[2]}"
        open = self.folds.get(key, False)
        gist = message.text.partition("\n\n")[2] if message.kind == "note" else message.text
        facts = ("   ", _MESSAGES[message.kind], gist * (message.kind != "reopening"), message.text, open)
        return _block(phase, key, entries.draw_folded, facts, message.text, open)

    def _round(self, phase: Phase, number: int) -> Iterator[Block]:
        key, stream = f"{phase.id}.{number}", self.streams.get(phase.id)
        if round := self.record.rounds.get((phase.id, number)):
            text, reasoning, setbacks = round.text, round.reasoning, tuple(round.attempts)
            right = [(entries.figures(round, bool(self.turn.route.get("external"))), "muted")]
        elif stream and stream.activity.state != "working" and number > self.record.counts[phase.id]:
            text, reasoning, setbacks = stream.said("text"), stream.said("reasoning"), stream.setbacks
            setbacks += (stream.activity.text,) * (stream.activity.state == "waiting")
            right = self._progress(stream)
        else:
            return
        open = self.folds.get(key, False)
        facts = (number, text, reasoning, open, setbacks, right, round is None)
        said = f"{reasoning}\n\n{text}".strip() if open or not text else text
        yield _block(phase, key, entries.draw_round, facts, said, open if reasoning.strip() else None)
        if round and round.discarded:
            remark = (
                sign("error"),
                f"This reply did not finish ({round.stop}), so none of its calls ran",
                "",
            )
            yield _block(phase, f"{key}.cut", entries.draw_remark, remark, text)

    def _progress(self, stream: Stream) -> Line:
        if stream.activity.state == "thinking":
            return [self._spinner(), (f" {self._elapsed(stream)}", "muted")]
        if not stream.activity.until:
            return [("waiting", "needs")]
        self.moving = True
        return [(f"retry in {_whole(math.ceil(stream.activity.until - self.now))}", "needs")]

    def _spinner(self) -> Span:
        self.moving = True
        return _SPINNER[int(self.now * 6) % len(_SPINNER)], "primary"

    def _elapsed(self, stream: Stream) -> str:
        return _whole(int(self.now - stream.since))

    def _call(self, phase: Phase, call: ToolCall) -> Iterator[Block]:
        open = self.folds.get(call.id, calls.is_submission(call) and call.status == "ok")
        block = _block(
            phase, call.id, calls.draw_call, (call, open, *self._unanswered(phase, call)), "", open
        )
        block.source = partial(calls.whole, call)
        block.suffix = ".diff" if call.diff else ".md" if calls.is_submission(call) else ".txt"
        yield block
        if output := self.outputs.get(call.id):
            yield Block(f"{call.id} output", calls.draw_output, (output.text,), stop=False)
        if open:
            yield from further_parts(block, call.result, self.folds, margin=7)
        for worker in self._hosted.get(call.id, ()):
            yield from self._aside(worker)

    def _unanswered(self, phase: Phase, call: ToolCall) -> tuple[Span, Span]:
        """The glyph and the word for a call that has no result."""
        if call.status not in UNANSWERED:
            return _NOTHING, _NOTHING
        if call.id in self.record.asks:
            return ("◆", "needs"), ("needs you", "needs")
        stream = self.streams.get(phase.id)
        if stream and stream.activity.call_id == call.id:
            return self._spinner(), (self._elapsed(stream), "muted")
        if self.turn.status == "running" and phase.status == "open":
            return sign(call.status), _NOTHING
        if call.status == "running":
            return sign("interrupted"), ("interrupted", "stopped")
        return sign("pending"), ("not run", "muted")

    def _aside(self, phase: Phase) -> Iterator[Block]:
        count, stream = self.record.counts[phase.id], self.streams.get(phase.id)
        last = self.record.rounds.get((phase.id, count))
        gist = phase.error or (last.text if last else "")
        if phase.status != "open":
            whole = phase.status == "done" and (phase.kind != "worker" or phase.ending == "submitted")
            glyph = sign("done" if whole else "failed")
            gist = str(next(iter(phase.submission.values()), gist)) if whole else phase.error or "no result"
        elif self.turn.status == "running":
            glyph = self._spinner() if stream else sign("running")
            gist = (stream.said("text") or stream.activity.text) if stream else gist
        else:
            glyph, gist = sign("interrupted"), phase.ending or "interrupted"
        right = counted(count, "round")
        if phase.decision:
            right = "more rounds" if phase.decision == "extend" else "no more rounds"
        open = self.folds.get(phase.id, False)
        yield _block(phase, phase.id, entries.draw_aside, (phase, open, glyph, gist, right), gist, open)
        for block in self._rounds(phase, 1, count + 1) if open else ():
            block.depth += 1
            yield block


def running_checks(checks: Iterable[Check], streams: Streams) -> Iterator[Block]:
    """The engine's own commands belong to no turn, and are shown under the one on view."""
    for check in checks:
        yield Block(
            check.id, entries.draw_phase, (check_name(check), headline(check.command, 60)), stop=False
        )
        if output := streams.outputs.get(check.id):
            yield Block(f"{check.id} output", calls.draw_output, (output.text, CHECK_LINES), stop=False)


def _block(
    phase: Phase,
    key: str,
    draw: Callable[..., list[Line]],
    facts: tuple[Any, ...],
    text: str,
    open: bool | None = None,
) -> Block:
    return Block(key, draw, facts, open, phase_id=phase.id, source=partial(str, text))


def _edge(side: str, glyph: str, rounds: int) -> Block:
    text = f"  {glyph}  {counted(rounds, f'{side} round')}"
    return Block(f"{side} {rounds}", entries.draw_text, (text,), stop=False)


def _whole(seconds: int) -> str:
    return f"{max(0, seconds)} s" if seconds < 60 else duration(seconds)
