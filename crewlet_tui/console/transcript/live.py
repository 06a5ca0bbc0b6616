"""What every running phase and command is doing right now, which no record holds yet."""

import time
from dataclasses import dataclass, field, replace

from engine.core.events import Activity, CommandOutput, Delta, Event
from store.records import UNANSWERED, Check, Phase, Round, ToolCall, Turn

_TAIL = 4_000  # characters kept of a running command's output


@dataclass(slots=True)
class Stream:
    activity: Activity
    since: float
    setbacks: tuple[str, ...] = ()  # why earlier attempts at this round failed
    pieces: dict[str, list[str]] = field(default_factory=lambda: {"text": [], "reasoning": []})

    def said(self, kind: str) -> str:
        pieces = self.pieces[kind]
        pieces[:] = ["".join(pieces)]
        return pieces[0]


class Streams:
    """Kept for every turn, so that one opened in mid-stream shows what it has said so far."""

    def __init__(self) -> None:
        self._turns: dict[str, dict[str, Stream]] = {}
        self.outputs: dict[str, CommandOutput] = {}  # by call or check: the end of what it has printed

    def of(self, turn_id: str) -> dict[str, Stream]:
        """By phase."""
        return self._turns.get(turn_id, {})

    def feed(self, event: Event) -> None:
        if isinstance(event, Delta):
            if stream := self.of(event.turn_id).get(event.phase_id):
                stream.pieces[event.kind].append(event.text)
        elif isinstance(event, CommandOutput):
            id = event.call_id or event.check_id
            before = self.outputs[id].text if id in self.outputs else ""
            self.outputs[id] = replace(event, text=(before + event.text)[-_TAIL:])
        elif isinstance(event, ToolCall | Check):
            goes_on = event.status == "ok" and event.id in self.outputs and self.outputs[event.id].background
            if event.status not in UNANSWERED and not goes_on:
                self.outputs.pop(event.id, None)
        elif isinstance(event, Activity):
            streams = self._turns.setdefault(event.turn_id, {})
            last = streams.get(event.phase_id)
            setbacks = last.setbacks if last and last.activity.round == event.round else ()
            if last and last.activity.until and event.state == "thinking":
                setbacks += (last.activity.text,)
            streams[event.phase_id] = Stream(event, time.time(), setbacks)
        elif isinstance(event, Round):
            # An outside agent may be into its next round by the time this one is committed.
            stream = self.of(event.turn_id).get(event.phase_id)
            if stream and stream.activity.state != "working" and stream.activity.round <= event.number:
                del self._turns[event.turn_id][event.phase_id]
        elif isinstance(event, Phase) and event.status != "open":
            self.of(event.turn_id).pop(event.id, None)
        elif isinstance(event, Turn) and event.status != "running":
            self._turns.pop(event.id, None)
            self.outputs = {id: last for id, last in self.outputs.items() if last.turn_id != event.id}
