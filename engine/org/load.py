"""From a path to an Org, or to one error that lists all that is wrong."""

import re
from itertools import islice
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from engine.core.secrets import MASK
from engine.org.chart import Org
from engine.org.charting import Draft
from engine.org.document import MAX_BYTES, Document
from engine.org.links import check_links, doubts
from engine.org.names import quoted, suggest
from engine.org.problems import MAX_PROBLEMS, OrgError, Place, Problem, Unreadable
from engine.org.schema import OrgFile

__all__ = ["OrgError", "load"]

# A key pasted in the wrong place: a vendor's prefix, or a long run of letters and digits.
_KEY_LIKE = re.compile(r"^sk-.{6}|(?=[A-Za-z]{0,19}\d)[A-Za-z\d]{20}")
_EXPECTED = {
    "string_type": "expected text. Put it in quotes if it holds ': ' or starts with '{' or '['.",
    "list_type": "expected a list, with '- ' before each item.",
    "dict_type": "expected keys with values.",
    "model_type": "expected keys with values.",
    "bool_parsing": "expected true or false.",
    "bool_type": "expected true or false.",
    "int_from_float": "expected a whole number.",
    "decimal_type": "expected a number.",
    "too_short": "must not be empty.",
    "string_too_short": "must not be empty.",
}


def load(path: Path) -> Org:
    document = Document()
    try:
        document.read(_read(path))
        return _interpret(path, document)
    except Unreadable as error:
        raise _refusal(path, document, [error.problem]) from None


def _interpret(path: Path, document: Document) -> Org:
    if not isinstance(document.data, dict):
        raise Unreadable(1, "the file is empty or is no org file. It needs 'name', 'providers' and 'roles'.")
    unserved: set[str] = set()
    file, problems = _validate(document.data, unserved)
    problems += document.problems
    if file is None:
        raise _refusal(path, document, problems)
    draft = Draft(file, document.line)
    problems += [*islice(check_links(file, draft), MAX_PROBLEMS + 1), *draft.problems]
    if problems:
        raise _refusal(path, document, problems)
    notices = [*_unserved_notice(file, unserved), *doubts(file, draft)]
    return Org(file, path.absolute(), draft.seats, draft.units, notices)


def _read(path: Path) -> bytes:
    try:
        with path.open("rb") as stream:
            source = stream.read(MAX_BYTES + 1)
    except OSError as error:
        raise OrgError(f"{path}: cannot read the org file: {error.strerror}.") from None
    if len(source) > MAX_BYTES:
        raise OrgError(f"{path}: an org file is at most {MAX_BYTES // 1_000_000} MB.")
    return source


def _validate(data: Any, unserved: set[str]) -> tuple[OrgFile | None, list[Problem]]:
    """If the file is wrong, try it without its wrong keys, so that its names are checked in the same go."""
    try:
        return OrgFile.model_validate(data, context=unserved), []
    except ValidationError as error:
        errors = error.errors()
    problems = [Problem(each["loc"], _cause(each)) for each in errors[: MAX_PROBLEMS + 1]]
    try:
        return OrgFile.model_validate(_without(data, {each["loc"] for each in errors})), problems
    except ValidationError:
        return None, problems


def _without(value: Any, wrong: set[Place], place: Place = ()) -> Any:
    if isinstance(value, list):
        items = enumerate(item for item in value if item is not None)
        return [_without(item, wrong, (*place, index)) for index, item in items]
    if isinstance(value, dict):
        # A provider or a worker that is wrong still exists: dropping it would break what refers to it.
        return {
            name: _without(item, wrong, (*place, name))
            for name, item in value.items()
            if (*place, name) not in wrong or place in (("providers", "llm"), ("workers",))
        }
    return value


def _cause(error: ErrorDetails) -> str:
    kind = error["type"]
    if kind == "extra_forbidden":
        name = str(error["loc"][-1])
        if name[:1].isdigit():
            return "unknown key. Inside {}, a comma ends a value: write numbers as 1500 or 1.50."
        return f"unknown key {quoted(name)}. {suggest(name, error['input'].known)}"
    if kind == "missing":
        return "this key is required."
    if kind == "value_error":
        return str(error["ctx"]["error"])
    return _EXPECTED.get(kind) or re.sub(r"^\w+ should", "must", error["msg"]) + "."


def _refusal(path: Path, document: Document, problems: list[Problem]) -> OrgError:
    found = [(each.line or document.line(each.place), each) for each in problems[:MAX_PROBLEMS]]
    found.sort(key=lambda pair: pair[0])
    lines = [f"{path}, line {line}: {_printable(document, problem)}" for line, problem in found]
    if len(problems) > MAX_PROBLEMS:
        lines.append("There are more problems after these.")
    return OrgError("\n".join(dict.fromkeys(lines)))  # an anchor's fault is met at each of its aliases


def _printable(document: Document, problem: Problem) -> str:
    where = ".".join(step for step in problem.place if isinstance(step, str) and step != "[key]")
    text = document.secrets.clean(f"{where}: {problem.cause}" if where else problem.cause)
    text = re.sub(r"[\w-]+", lambda word: MASK if _KEY_LIKE.search(word[0]) else word[0][:80], text)
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def _unserved_notice(file: OrgFile, unserved: set[str]) -> list[str]:
    if any(provider.cli.mode == "text" for provider in file.providers.llm.values()):
        unserved = unserved | {"providers.llm.cli.mode: text"}
    if not unserved:
        return []
    return [f"These Crewlet settings have no effect here: {', '.join(sorted(unserved))}."]
