"""YAML as plain data that remembers its lines.

Scalars stay text until the schema says what they are, so `name: no` is "no" and `1.10` keeps its zero.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

import yaml

from engine.core.secrets import Secrets
from engine.org.names import quoted
from engine.org.problems import Place, Problem, Unreadable

MAX_BYTES = 4_000_000
MAX_DEPTH = 40
MAX_VALUES = 100_000  # this and the next count what aliases expand to
MAX_CHARACTERS = 16_000_000

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_NULLS = ("", "~", "null", "Null", "NULL")
_JSON_SCALAR = re.compile(r"true|false|-?(0|[1-9][0-9]{0,17})(\.[0-9]+)?", re.I)
_HINTS = (
    (rb"(?m)^ *\t", "Indent with spaces, not tabs."),
    (rb"[\[{]{%d}" % MAX_DEPTH, f"An org file nests at most {MAX_DEPTH} levels deep."),  # libyaml looks ahead
    (rb"(?m)^```", "Remove the Markdown fence (```)."),
    (rb"(?m)(^ *|:)\xc2\xa0", "Replace the no-break space on or above this line with an ordinary one."),
    (rb"[\[{][^\n\"']{0,200}\$\{", 'Inside [] or {}, write "${VAR}" in quotes.'),
    (rb'"[^"\n]{0,200}\\', "Put text with backslashes in single quotes."),
    (rb"", "Check the indentation, and quote text that holds ': ' or starts with a symbol."),
)


class Mapping(dict[str, Any]):
    lines: dict[str | int, int]


class Sequence(list[Any]):
    lines: dict[str | int, int]


class Document:
    def __init__(self) -> None:
        self.data: Any = None
        self.problems: list[Problem] = []
        self.secrets = Secrets()  # what no message may repeat
        self._events: Iterator[Any] = iter(())
        self._anchors: dict[str, tuple[Any, int, int, int]] = {}  # value, values, characters, depth
        self._values = self._characters = self._deepest = 0

    def read(self, source: bytes) -> None:
        """Raises Unreadable. Built from events, because PyYAML's composer has no bound on depth."""
        self._events = yaml.parse(source, _LOADER)
        try:
            for event in self._events:
                if isinstance(event, yaml.NodeEvent) and (value := self._value(event, ())) is not None:
                    if self.data is not None:
                        raise Unreadable(_line(event), "a second document starts here. Remove the '---'.")
                    self.data = value
        except yaml.MarkedYAMLError as error:
            raise _syntax(error, source) from None
        except yaml.reader.ReaderError as error:
            line = source.count(b"\n", 0, error.position) + 1
            raise Unreadable(line, f"this is not text ({error.reason}). Save the file as UTF-8.") from None

    def line(self, place: Place) -> int:
        """The line of a place, or of as much of it as the file has."""
        value, line = self.data, 1
        for step in place:
            if isinstance(value, Sequence) and isinstance(step, int):
                # The schema drops empty items, so positions count only the others.
                step = next(iter([i for i, item in enumerate(value) if item is not None][step:]), -1)
            if step not in getattr(value, "lines", ()):
                break
            value, line = value[step], value.lines[step]
        return line

    def _value(self, event: Any, place: Place) -> Any:
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise Unreadable(
                    _line(event), "this alias has no anchor above it. Quote text that starts with '*'."
                )
            value, values, characters, depth = self._anchors[event.anchor]
            self._count(event, values, characters, len(place) + depth)
            return value
        if (event.tag and not event.tag.startswith("tag:yaml.org,2002:")) or "python/" in (event.tag or ""):
            raise Unreadable(_line(event), "YAML tags are not supported. Quote text that starts with '!'.")
        values, characters, deepest, self._deepest = self._values, self._characters, self._deepest, 0
        self._count(event, 1, len(getattr(event, "value", "")), len(place))
        if isinstance(event, yaml.ScalarEvent):
            value = self._scalar(event, place)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = self._sequence(place)
        else:
            value = self._mapping(place)
        if event.anchor:
            size = (self._values - values, self._characters - characters, self._deepest - len(place))
            self._anchors[event.anchor] = (value, *size)
        self._deepest = max(deepest, self._deepest)
        return value

    def _count(self, event: Any, values: int, characters: int, depth: int) -> None:
        self._values += values
        self._characters += characters
        self._deepest = max(self._deepest, depth)
        if depth > MAX_DEPTH:
            raise Unreadable(_line(event), f"the file nests more than {MAX_DEPTH} levels deep.")
        if self._values > MAX_VALUES or self._characters > MAX_CHARACTERS:
            limits = f"{MAX_VALUES:,} values or {MAX_CHARACTERS:,} characters"
            raise Unreadable(_line(event), f"the file holds more than {limits}, with aliases expanded.")

    def _scalar(self, event: Any, place: Place) -> Any:
        text, plain = event.value, event.implicit[0]
        if plain and text in _NULLS:
            return None
        if plain and place[:1] == ("workers",) and place[2:3] == ("output",) and _JSON_SCALAR.fullmatch(text):
            return json.loads(text.lower())  # a JSON Schema is passed on as it is, so it needs its types
        if "api_keys" in place[-2:] and "${" not in text:
            self.secrets.add(text.strip())
        return text

    def _sequence(self, place: Place) -> Sequence:
        items = Sequence()
        items.lines = {}
        while not isinstance(event := next(self._events), yaml.SequenceEndEvent):
            items.lines[len(items)] = _line(event)
            items.append(self._value(event, (*place, len(items))))
        return items

    def _mapping(self, place: Place) -> Mapping:
        mapping, merged = Mapping(), []
        mapping.lines = {}
        while not isinstance(event := next(self._events), yaml.MappingEndEvent):
            line, name = _line(event), self._value(event, (*place, ""))
            name = getattr(event, "value", name)
            if not isinstance(name, str):
                raise Unreadable(line, "a key must be text. Quote text that starts with '{' or '['.")
            value = self._value(next(self._events), (*place, name))
            if name == "<<":
                merged += [(line, each) for each in (value if isinstance(value, list) else [value])]
            elif name in mapping:
                cause = f"duplicate key {quoted(name)}, first given on line {mapping.lines[name]}."
                self.problems.append(Problem(place, cause, line))
            else:
                mapping[name], mapping.lines[name] = value, line
        for line, other in merged:
            if not isinstance(other, Mapping):
                raise Unreadable(line, "'<<' takes a mapping or a list of mappings.")
            for name in [name for name in other if name not in mapping]:
                mapping[name], mapping.lines[name] = other[name], other.lines[name]
        return mapping


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1


def _syntax(error: yaml.MarkedYAMLError, source: bytes) -> Unreadable:
    """PyYAML's own message quotes the line, which may hold a key."""
    line = error.problem_mark.line + 1 if error.problem_mark else 1
    cause = f"this is not valid YAML: {error.problem}"
    if error.context_mark and error.context_mark.line + 1 != line:
        cause += f" ({error.context} that starts on line {error.context_mark.line + 1})"
    nearby = b"\n".join(source.splitlines()[max(line - 2, 0) : line])
    hint = next(hint for sign, hint in _HINTS if re.search(sign, nearby))
    return Unreadable(line, f"{cause}. {hint}")
