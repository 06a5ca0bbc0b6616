"""The engine's events as lines of JSON."""

import re
from dataclasses import fields, replace

from crewlet_tui.cli.output import Output
from engine.core.events import Activity, Delta, Event
from store.money import usd
from store.records import Json, Round

_BULKY = ("raw", "system")
_MONEY = ("cost", "limit")
_WHOLE_WORDS = re.compile(r".*[^!-~]", re.S)


class Stream:
    def __init__(self, out: Output) -> None:
        self._out = out
        self._begun: dict[str, Delta] = {}  # by phase

    def __call__(self, event: Event) -> None:
        if isinstance(event, Delta):
            self._delta(event)
            return
        if isinstance(event, Round):
            self._flush(event.phase_id)
        elif isinstance(event, Activity) and event.state == "thinking":  # a new attempt voids the last
            self._begun.pop(event.phase_id, None)
        self._out.data(as_json(event))

    def _delta(self, delta: Delta) -> None:
        """A word is held back until it is whole, since a secret cut in two would not be masked."""
        if delta.phase_id in self._begun and self._begun[delta.phase_id].kind != delta.kind:
            self._flush(delta.phase_id)
        begun = self._begun.pop(delta.phase_id, None)
        whole = found[0] if (found := _WHOLE_WORDS.match(delta.text)) else ""
        start = begun.text if begun else ""
        if whole:
            self._out.data(as_json(replace(delta, text=start + whole)))
        if rest := delta.text[len(whole) :] if whole else start + delta.text:
            self._begun[delta.phase_id] = replace(delta, text=rest)

    def _flush(self, phase_id: str) -> None:
        if begun := self._begun.pop(phase_id, None):
            self._out.data(as_json(begun))


def as_json(event: Event) -> Json:
    shown: Json = {"type": event.type}
    for field in fields(event):
        name, value = field.name, getattr(event, field.name)
        if name in _MONEY:
            shown[f"{name}_usd"] = None if value is None else usd(value)
        elif name in ("images", "attachments"):
            shown[name] = [
                {key: item for key, item in one.items() if key not in ("data", "text")} for one in value
            ]
        elif name not in _BULKY:
            shown[name] = value
    return shown
