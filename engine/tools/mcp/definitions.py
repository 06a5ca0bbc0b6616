"""A server's tool definitions, adapted so that every vendor accepts them.

One definition that a vendor refuses fails every request that carries it. Adapting only ever loosens
a schema: the server still checks the arguments. Load this module with `engine.core.imports.load`.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from jsonschema import Draft202012Validator, SchemaError

from engine.models.messages import Json
from engine.tools.mcp.names import acceptable

DESCRIPTION_CHARACTERS = 4_000
SCHEMA_CHARACTERS = 50_000
_ONE = ("items", "additionalProperties", "not", "if", "then", "else", "contains", "propertyNames")
_SEVERAL = ("allOf", "anyOf", "oneOf", "prefixItems")
_NAMED = ("properties", "patternProperties", "$defs", "definitions")
_NOT_AT_THE_TOP = (*_SEVERAL, "$ref", "enum", "const", "not", "if", "then", "else")


@dataclass(frozen=True)
class Definition:
    name: str  # the server's own
    description: str
    schema: Json
    renamed: dict[str, str]  # the server's name for each argument that had to be renamed
    read_only: bool


def read(listing: list[Any]) -> tuple[list[Definition], list[str]]:
    """The tools that can be offered, and each of the others with its reason."""
    definitions: dict[str, Definition] = {}
    left_out = []
    for tool in listing:
        name = tool.get("name") if isinstance(tool, dict) else None
        if not (name and isinstance(name, str)):
            left_out.append("a tool without a name")
            continue
        try:
            definitions.setdefault(name, _define(name, tool))
        except SchemaError as error:
            left_out.append(f"{name[:100]} (its schema is invalid at {error.json_path[:100]})")
        except (AttributeError, TypeError, RecursionError):
            left_out.append(f"{name[:100]} (its schema is malformed)")
        except ValueError as error:
            left_out.append(f"{name[:100]} ({error})")
    return list(definitions.values()), left_out


def _define(name: str, tool: Json) -> Definition:
    sent = tool.get("inputSchema") or {}
    if len(json.dumps(sent, allow_nan=False)) > SCHEMA_CHARACTERS:
        raise ValueError(f"its schema is over {SCHEMA_CHARACTERS:,} characters")
    schema = _flat(sent, sent, iter(range(1_000)))
    types = schema.get("type") or "object"
    if "object" not in (types if isinstance(types, list) else [types]):
        raise ValueError("its arguments are not an object")
    renamed = _rename(schema)
    schema = _mend(schema | {"type": "object"}, schema)
    Draft202012Validator.check_schema(schema)
    description = str(tool.get("description") or tool.get("title") or name)[:DESCRIPTION_CHARACTERS]
    hints = tool.get("annotations")
    read_only = isinstance(hints, dict) and hints.get("readOnlyHint") is True
    return Definition(name, description, schema, renamed, read_only)


def _flat(schema: Json, root: Json, steps: Iterator[int]) -> Json:
    """One object with the properties of every branch. It requires what every choice of branches does."""
    if next(steps, None) is None:  # references may lead in circles, or multiply
        raise RecursionError
    if "$ref" in schema:
        rest = {key: value for key, value in schema.items() if key != "$ref"}
        target = _target(schema["$ref"], root)
        if not isinstance(target, dict):
            raise ValueError("its schema refers to one that it does not hold")
        schema = rest | {"allOf": [target, *rest.get("allOf", [])]}
    flat = {key: value for key, value in schema.items() if key not in _NOT_AT_THE_TOP}
    properties = {name: [each] for name, each in (schema.get("properties") or {}).items()}
    required = _required(schema)
    for keyword in ("allOf", "anyOf", "oneOf"):
        branches = [_flat(branch, root, steps) for branch in schema.get(keyword) or []]
        for branch in branches:
            for name, each in branch["properties"].items():
                if each not in properties.setdefault(name, []):
                    properties[name].append(each)
            required += [
                name
                for name in branch["required"]
                if keyword == "allOf" or all(name in other["required"] for other in branches)
            ]
    merged = {name: each[0] if len(each) == 1 else {"anyOf": each} for name, each in properties.items()}
    return flat | {"properties": merged, "required": required}


def _required(schema: Json) -> list[Any]:
    """Older drafts mark the property itself."""
    listed = schema.get("required")
    properties = (schema.get("properties") or {}).items()
    marked = [name for name, each in properties if isinstance(each, dict) and each.get("required") is True]
    return [*(listed if isinstance(listed, list) else []), *marked]


def _rename(schema: Json) -> dict[str, str]:
    properties = schema["properties"]
    names: dict[str, str] = {}
    for name in properties:
        if not re.fullmatch(r"[a-zA-Z0-9_.-]{1,64}", name):
            names[name] = acceptable(name, {*properties, *names.values()})
    schema["properties"] = {names.get(name, name): each for name, each in properties.items()}
    schema["required"] = [names.get(name, name) for name in schema["required"]]
    return {new: name for name, new in names.items()}


def _mend(schema: Any, root: Json) -> Any:
    """Bring the habits of older drafts and of schema generators up to draft 2020-12."""
    if not isinstance(schema, dict):
        return schema
    mended = {key: value for key, value in schema.items() if _keep(key, value, root)}
    mended.pop("required", None)
    if required := list(dict.fromkeys(_required(schema))):
        mended["required"] = required
    if isinstance(items := mended.get("items"), list):
        mended["items"] = {"anyOf": items} if items else {}
    if "array" in str(mended.get("type")):
        mended.setdefault("items", {})
    for key, value in mended.items():
        if key in _ONE:
            mended[key] = _mend(value, root)
        elif key in _SEVERAL:
            mended[key] = [_mend(each, root) for each in value]
        elif key in _NAMED:
            mended[key] = {name: _mend(each, root) for name, each in value.items()}
    return mended


def _keep(key: str, value: Any, root: Json) -> bool:
    match key:
        case "$schema" | "$id":
            return False
        case "$ref":
            return _target(value, root) is not None
        case "exclusiveMinimum" | "exclusiveMaximum" if isinstance(value, bool):
            return False
        case "pattern" if isinstance(value, str):
            return bool(Draft202012Validator.FORMAT_CHECKER.conforms(value, "regex"))
    return value is not None or key == "const"


def _target(reference: str, root: Json) -> Any:
    """What a reference inside the schema points to, or None."""
    start, *steps = reference.split("/")
    found: Any = root if start == "#" else None
    for step in steps:
        found = found.get(step.replace("~1", "/").replace("~0", "~")) if isinstance(found, dict) else None
    return found
