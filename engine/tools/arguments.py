"""A built-in tool's arguments: each is read as the model meant it, or refused by name. None is dropped."""

import json
import re
import shlex
from contextlib import suppress
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import BaseModel, ConfigDict, model_validator

from engine.tools.spellings import CONVERTED, folded, is_ignored, meant

_THROUGH_A_SHELL = re.compile(r"(/usr)?(/bin/)?(ba)?sh -l?c")


class Arguments(BaseModel):
    """A built-in tool's arguments."""

    model_config = ConfigDict(defer_build=True, coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _as_meant(cls, given: Any) -> Any:
        fields = cls.model_fields
        given = _decoded(given, dict)
        required = [name for name, field in fields.items() if field.is_required()]
        if isinstance(given, str) and len(required) == 1:
            given = {required[0]: given}
        if not isinstance(given, dict):
            return given
        named = _named(given, list(fields))
        return {name: _shaped(name, value, fields[name].annotation) for name, value in named.items()}


def _named(given: dict[str, Any], known: list[str]) -> dict[str, Any]:
    """The arguments under their own names."""
    # Models often send null for an argument that they mean to leave out.
    given = {name: value for name, value in given.items() if value is not None}
    named: dict[str, Any] = {}
    spelt: dict[str, str] = {}
    unknown = []

    def take(spelling: str, name: str, value: Any) -> None:
        if name in named and named[name] != value and str(named[name]) != str(value):
            raise ValueError(f"`{spelt[name]}` and `{spelling}` disagree. Give only `{name}`.")
        named[name], spelt[name] = value, spelling

    for spelling in sorted(given, key=lambda name: folded(name) in CONVERTED):  # a conversion reads the rest
        conversions = CONVERTED.get(folded(spelling), {})
        if name := meant(spelling, known):
            take(spelling, name, given[spelling])
        elif conversions and conversions.keys() <= set(known):
            for name, convert in conversions.items():
                try:
                    value = convert(_decoded(given[spelling], list), named)
                except (ValueError, TypeError, LookupError, AttributeError, OverflowError):
                    raise ValueError(f"`{spelling}` cannot take that value. Use `{name}`.") from None
                take(spelling, name, value)
        elif not is_ignored(spelling, known):
            unknown.append(spelling)
    if len(unknown) == 1 and not named and isinstance(inner := _decoded(given[unknown[0]], dict), dict):
        return _named(inner, known)
    if unknown:
        names = ", ".join(f"`{name}`" for name in unknown)
        raise ValueError(f"There is no argument {names}. It takes: {', '.join(known) or 'none'}.")
    return named


def _shaped(name: str, value: Any, annotation: Any) -> Any:
    """The value in the form that its type asks for, where that is plain. Validation refuses the rest."""
    origin, inner = get_origin(annotation), get_args(annotation)
    if origin is Annotated or (origin in (Union, UnionType) and inner[1:] == (NoneType,)):
        return _shaped(name, value, inner[0])
    if origin is Literal and isinstance(value, str):
        return next((option for option in inner if folded(str(option)) == folded(value)), value)
    if origin is dict:
        return _decoded(value, dict)
    if origin is list:
        items = [] if value == "" else _decoded(value, list)
        return [_shaped("", item, inner[0]) for item in (items if isinstance(items, list) else [items])]
    return _command_line(value) if name == "command" else value


def _command_line(command: Any) -> Any:
    # `[ "a" ]` is JSON too, but it is the shell's test.
    argv = command if str(command).startswith("[ ") else _decoded(command, list)
    if not isinstance(argv, list) or not all(type(word) in (str, int) for word in argv):
        return command
    words = [str(word) for word in argv]
    # It runs in bash anyway, and a login shell would lose the workspace's PATH.
    if len(words) == 1 or (len(words) == 3 and _THROUGH_A_SHELL.fullmatch(" ".join(words[:2]))):
        return words[-1]
    return shlex.join(words)


def _decoded(value: Any, kind: type) -> Any:
    """An array or object that was sent as a string of JSON. Any other value is left as it is."""
    if isinstance(value, str):
        with suppress(ValueError, RecursionError):
            if isinstance(decoded := json.loads(value), kind):
                json.dumps(decoded, allow_nan=False, ensure_ascii=False).encode()  # it must be storable
                return decoded
    return value
