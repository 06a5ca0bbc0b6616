"""What a tool is."""

import asyncio
import inspect
import typing
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from pydantic import ValidationError

from engine.core.events import Bus
from engine.core.halt import Halt
from engine.core.needs import Ask
from engine.core.secrets import Secrets
from engine.models.messages import Json, ToolSpec
from engine.org.chart import Org, Seat
from engine.tools.arguments import Arguments as Arguments
from store.records import Phase, ToolCall, Turn
from store.table import Record

if TYPE_CHECKING:
    from engine.tools.background import Background
    from engine.workspace.clone import Clone

Effect = Literal["read", "write", "record", "reentrant"]
"""What running a tool does, which decides what a resume does with a call that has no result.

read: changes nothing. It runs again.
write: changes something outside the store. Its intent is committed first, and it never runs twice.
record: changes only the store, by records that commit with its result. It runs again.
reentrant: keeps a record of its own and re-enters it. It runs again.
"""


class ToolError(Exception):
    """The call failed. The message goes to the model, so it says what to do instead."""


@dataclass(slots=True)
class Output:
    text: str
    ok: bool = True
    diff: str = ""  # a unified diff of an edit, for the operator
    images: Sequence[Json] = ()
    records: Sequence[Record] = ()  # committed in one transaction with the result
    paths: Sequence[str] = ()  # the files of the workspace that were read or changed


@dataclass(slots=True)
class Context:
    """Who is calling, and where."""

    org: Org
    seat: Seat
    turn: Turn
    phase: Phase
    call: ToolCall
    halt: Halt
    secrets: Secrets
    clone: "Callable[[], Awaitable[Clone]]"  # the turn's private copy of the workspace, made on first use
    bus: Bus
    background: "Background"
    skill_file: Callable[[str], Awaitable[str]] | None = None  # the real path behind a `skill:` one, or ""


@dataclass(frozen=True, eq=False)
class Tool:
    name: str
    description: str
    parameters: type[Arguments] | Json  # a model, or a JSON schema that the tool's owner enforces
    run: Callable[[Context, Any], Awaitable[Output | str]]
    effect: Effect
    ask: Callable[[Context, Any], Awaitable[Ask | None]] | None = None  # what to approve before it runs
    surface: str = ""  # where a successful call reaches somebody: work, page, a2a, or an MCP server
    server: str = ""  # the MCP server that serves it
    result_limit: int = 8_000  # characters of its result that the model gets at once
    text_only: bool = False  # it carries out the text protocol's code blocks, and no model calls it by name
    lock: asyncio.Lock | None = field(default=None, repr=False)  # held until its records have committed

    @cached_property
    def spec(self) -> ToolSpec:
        schema = self.parameters if isinstance(self.parameters, dict) else _schema(self.parameters)
        return ToolSpec(self.name, self.description, schema)

    def parse(self, arguments: Json) -> Any:
        if isinstance(self.parameters, dict):
            return arguments
        try:
            return self.parameters.model_validate(arguments)
        except ValidationError as error:
            problems = "; ".join(_problem(each["loc"], each["msg"]) for each in error.errors())
            raise ToolError(f"Invalid arguments for {self.name}. {problems}") from None


def _problem(where: Sequence[int | str], message: str) -> str:
    message = message.removeprefix("Value error, ")
    return f"{'.'.join(map(str, where))}: {message}" if where else message


A = TypeVar("A", bound=Arguments)


def tool(run: Callable[[Context, A], Awaitable[Output | str]], effect: Effect, **options: Any) -> Tool:
    """A Tool from a function or method: its name, its docstring, and the type of its last parameter."""
    *_, last = inspect.signature(run).parameters
    options.setdefault("description", " ".join((run.__doc__ or "").split()))
    return Tool(run.__name__, parameters=typing.get_type_hints(run)[last], run=run, effect=effect, **options)


@cache
def _schema(arguments: type[Arguments]) -> Json:
    """Each turn makes some tools anew, and pydantic takes a millisecond over each schema."""
    schema = arguments.model_json_schema()
    schema.pop("description", None)
    return _lean(schema, schema.pop("$defs", {}))


def _lean(schema: Json, definitions: Json) -> Json:
    """Pydantic's schema without titles, references, nulls and empty defaults, which only cost tokens."""
    if "anyOf" in schema and len(kept := [s for s in schema["anyOf"] if s != {"type": "null"}]) == 1:
        schema = kept[0] | {key: value for key, value in schema.items() if key != "anyOf"}
    if "$ref" in schema:
        schema = definitions[schema["$ref"].rpartition("/")[2]] | schema
    lean = {k: v for k, v in schema.items() if k not in ("title", "$ref") and (k != "default" or v)}
    if "items" in lean:
        lean["items"] = _lean(lean["items"], definitions)
    if "properties" in lean:
        lean["properties"] = {name: _lean(s, definitions) for name, s in lean["properties"].items()}
    return lean
