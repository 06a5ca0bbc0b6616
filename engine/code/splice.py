"""Files that hold both code and tests: one version's code with another version's tests."""

import json
import posixpath
import re
import tomllib
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from engine.code.syntax import Source, parse

# Manifests hold much else, such as dependencies that the new code needs. Only these parts count.
_TABLES = {
    "pyproject.toml": r"tool\.(pytest|coverage|tox|hatch\.envs|mypy|ruff)\b"
    r"|project\.entry-points\.\W?pytest11",
    "setup.cfg": r"tool:pytest|coverage:|tox:|testenv|flake8|mypy",
    "Cargo.toml": r"test\b|(lib|bin)\.(test|doctest|harness)$|package\.autotests|workspace\.default-members",
}
_PACKAGE_KEYS = ("scripts", "jest", "mocha", "ava")
_RUST_TEST = re.compile(r"#\[(cfg\((all\()?test\b|(\w+::)?test\b)")


def may_hold_tests(path: str) -> bool:
    return posixpath.basename(path) in (*_TABLES, "package.json") or path.endswith((".rs", ".py"))


def with_tests(path: str, code: str, tests: str, *, is_run: bool = False) -> str:
    """`code` as it is, if the two agree about the tests. What cannot be taken apart counts as all tests.

    `is_run` says that the verify command runs the file as a program.
    """
    name = posixpath.basename(path)
    try:
        if name == "package.json":
            return _package(code, tests)
        if name in _TABLES:
            return _tables(name, code, tests)
    except (ValueError, RecursionError, AttributeError):
        return tests
    return _rust(code, tests) if name.endswith(".rs") else _python(code, tests, is_run)


def has_rust_tests(path: str, text: str) -> bool:
    return path.endswith(".rs") and bool(_RUST_TEST.search(text))


def _package(code: str, tests: str) -> str:
    ours, theirs = json.loads(code or "{}"), json.loads(tests or "{}")
    kept = {key: value for key, value in ours.items() if key not in _PACKAGE_KEYS}
    spliced = kept | {key: value for key, value in theirs.items() if key in _PACKAGE_KEYS}
    return code if spliced == ours else json.dumps(spliced)


def _tables(name: str, code: str, tests: str) -> str:
    def tables(text: str, of_tests: bool) -> str:
        found = re.split(r"(?m)^(?=\[)", f"{text}\n")
        return "".join(t for t in found if bool(re.match(rf"\[+ *({_TABLES[name]})", t)) == of_tests)

    def settings(text: str) -> object:
        if name == "setup.cfg":
            return tables(text, True).split()
        return {key: value for key, value in _flat(tomllib.loads(text)) if re.match(_TABLES[name], key)}

    if settings(code) == settings(tests):
        return code
    with suppress(ValueError):
        if settings(spliced := tables(code, False) + tables(tests, True)) == settings(tests):
            return spliced
    return tests


def _flat(value: Any, key: str = "") -> Iterable[tuple[str, Any]]:
    if not isinstance(value, dict):
        return [(key[1:], value)]
    return [pair for name, inner in value.items() for pair in _flat(inner, f"{key}.{name}")]


def _rust(code: str, tests: str) -> str:
    def lines(source: Source) -> set[int]:
        # An item starts at its attributes, and an import after them.
        items = [(d.start, d.head + 1, d.end) for d in source.top]
        for one in source.imports:
            above = one.start > 0 and source.lines[one.start - 1].strip() == "#[cfg(test)]"
            items.append((one.start - above, one.start + 1, one.end))
        marked = (item for item in items if _RUST_TEST.search("".join(source.lines[item[0] : item[1]])))
        return {line for start, _, end in marked for line in range(start, end)}

    if not _RUST_TEST.search(code + tests):
        return code
    ours, theirs = (parse("lib.rs", text, check=False) for text in (code, tests))
    return _swapped(ours, lines(ours), theirs, lines(theirs))


def _python(code: str, tests: str, is_run: bool) -> str:
    """Examples in docstrings, and assertions that a module makes when it is run."""

    def lines(source: Source) -> set[int]:
        checks = r"(#.*\n)*(assert\b|if __name__(?s:.*)\bassert\b)"
        found = (d for d in source.top if is_run and re.match(checks, source.text(d)))
        return {line for d in found for line in range(d.start, d.end)}

    if ">>>" not in tests and not is_run:
        return code
    ours, theirs = (parse("module.py", text, check=False) for text in (code, tests))
    docstrings = {d.name: "".join(theirs.lines[d.body : d.code]) for d in theirs.definitions}
    for found in ours.definitions:
        now, wanted = "".join(ours.lines[found.body : found.code]), docstrings.get(found.name, "")
        if _examples(wanted) and _examples(now) != _examples(wanted) and found.body < found.end:
            indent = re.split(r"\S", "".join(ours.lines[found.body : found.end]).lstrip("\n"))[0]
            ours.lines[found.body : found.code] = [""] * (found.code - found.body)
            ours.lines[found.body - 1] += indent + wanted.lstrip()
    return _swapped(ours, lines(ours), theirs, lines(theirs))


def _examples(docstring: str) -> list[str]:
    return re.findall(r">>>.*(?:\n *\S.*)*", docstring)


def _swapped(ours: Source, dropped: set[int], theirs: Source, taken: set[int]) -> str:
    tests = "".join(theirs.lines[line] for line in sorted(taken))
    if tests.split() == "".join(ours.lines[line] for line in sorted(dropped)).split():
        return "".join(ours.lines)
    return "".join(text for line, text in enumerate(ours.lines) if line not in dropped) + f"\n{tests}"
