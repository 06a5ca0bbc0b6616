"""Which files are a project's tests, or decide how they are run."""

import json
import posixpath
import re
import tomllib
from collections.abc import Collection, Iterator
from contextlib import suppress
from fnmatch import fnmatch
from typing import Any

_FOLDER = re.compile(r"(^|/)(tests?|__tests__|__mocks__|__snapshots__|specs?|testdata|e2e|t)/", re.I)
# What a runner collects by its name alone.
_MODULE = re.compile(
    r"(^|/)(test[_-][^/]*|tests?\.\w+|[^/]*[_.-](test|spec)s?\.\w+|[^/]*Tests?\.(java|kt|cs|scala|php|swift))$"
)
_SETTINGS = (
    *("conftest.py", "pytest.ini", ".pytest.ini", "pytest.toml", "tox.ini", "noxfile.py", ".coveragerc"),
    *("sitecustomize.py", "usercustomize.py", "pytest.py", "unittest.py"),
    *("jest.config.*", "jest.setup.*", "vitest.*", ".mocharc*", "karma.conf.*", "playwright.config.*"),
    *("phpunit.xml*", ".rspec", "nextest.toml", "mypy.ini", "ruff.toml", ".ruff.toml", ".flake8"),
)
# Manifests hold much else, such as dependencies that the new code needs. Only these parts count.
_MANIFEST_PARTS = {
    "pyproject.toml": (
        "tool.pytest",
        "tool.coverage",
        "tool.tox",
        "tool.hatch.envs",
        "tool.mypy",
        "tool.ruff",
    ),
    "package.json": ("scripts", "jest", "mocha", "ava"),
    "Cargo.toml": ("test", "lib.test", "lib.doctest", "lib.harness", "package.autotests"),
}
_BUILD_FILES = (
    *("Makefile", "makefile", "GNUmakefile", "justfile", "Rakefile", "CMakeLists.txt", "setup.cfg"),
    *("pom.xml", "build.gradle", "build.gradle.kts", "vite.config.*"),
)
_RAN_TESTS = re.compile(r"^\t|test|check", re.I)
_SPARES_TESTS = re.compile(
    r"skip|ignore|exclude|disable|deselect|addopts|exit 0|\|\| *(true|:)|^SHELL\b", re.I
)
_INTERPRETERS = re.compile(r"(.*/)?((ba|da|z)?sh|source|\.|python[\d.]*|node|tsx|deno|bun|ruby|perl|php)")
_WRAPPERS = ("env", "exec", "time", "timeout", "run", "uv", "poetry", "npx", "then", "do", "if", "!")
# A command that runs all of a project's tests, and the file that shows it to be this project's own.
_OWN_COMMANDS = {
    r"((uv|poetry) run )?((\S*/)?python[\d.]* -m |\S*/)?"
    r"(pytest( tests?/?)?|unittest( discover)?)": r"test.*\.py$",
    r"(npm|pnpm|yarn|bun)( run)? test|node --test|npx (jest|vitest run|mocha)": r"^package\.json$",
    r"cargo test": r"^Cargo\.toml$",
    r"go test \./\.\.\.": r"^go\.mod$",
    r"make (test|check)": r"^(GNUm|M|m)akefile$",
    r"(\./)?mvnw? (test|verify)": r"^pom\.xml$",
    r"(\./)?gradlew? (test|check)": r"^build\.gradle",
    r"(bundle exec )?(rspec|rake test)": r"^(spec|test)/",
}
_HARMLESS = re.compile(r" (-[qvxoB]+|--(quiet|silent|verbose|offline|workspace|tb=\w+))(?= |$)")


def is_test(path: str) -> bool:
    return bool(_FOLDER.search(path) or _MODULE.search(path))


def is_collected(path: str) -> bool:
    """Whether a runner would load it unasked, so that merely adding it can change how other tests end."""
    return bool(_MODULE.search(path)) or is_setting(path)


def is_setting(path: str) -> bool:
    return _named(path, _SETTINGS)


def is_manifest(path: str) -> bool:
    return _named(path, (*_MANIFEST_PARTS, *_BUILD_FILES))


def changes_how_tests_run(path: str, before: str, after: str) -> bool:
    """For a manifest or a build file."""
    if parts := _MANIFEST_PARTS.get(posixpath.basename(path)):
        return _read(path, before, parts) != _read(path, after, parts)
    old, new = set(before.splitlines()), set(after.splitlines())
    return any(map(_RAN_TESTS.search, old - new)) or any(map(_SPARES_TESTS.search, new - old))


def scripts_in(commands: str, files: Collection[str], folder: str = "") -> Iterator[str]:
    """The files that some shell commands run as programs, and not those that they only read or test."""
    for command in re.split(r"[;&|\n()`]+|\":\s*\"", commands):
        words = [word.strip("\"',@") for word in command.split()]
        words = [w for w in words if not (w in _WRAPPERS or re.match(r"\w+=|\d+$|-(?!m$)", w))]
        if words[:1] == ["cd"] and words[1:]:
            folder = posixpath.join(folder, words[1])
        while words[1:] and _INTERPRETERS.fullmatch(words[0]):
            words = [f"{words[2].replace('.', '/')}.py"] if words[1] == "-m" and words[2:] else words[1:]
        for word in words[:1]:
            word = re.sub(r"^.*\$[^/]*/", "", word)  # as in "$(dirname "$0")/lib.sh"
            places = (posixpath.normpath(posixpath.join(base, word)).lstrip("/") for base in (folder, ""))
            yield from {place for place in places if place in files}


def is_own_command(command: str, files: Collection[str]) -> bool:
    bare = _HARMLESS.sub("", " ".join(command.split()))
    signs = [sign for pattern, sign in _OWN_COMMANDS.items() if re.fullmatch(pattern, bare)]
    return any(re.search(sign, path) for sign in signs for path in files)


def _named(path: str, patterns: Collection[str]) -> bool:
    return any(fnmatch(posixpath.basename(path), pattern) for pattern in patterns)


def _read(path: str, text: str, parts: Collection[str]) -> object:
    with suppress(ValueError, RecursionError):
        document = (json.loads if path.endswith(".json") else tomllib.loads)(
            text or ("{}" if path.endswith(".json") else "")
        )
        return [_part(document, part.split(".")) for part in parts]
    return text


def _part(document: Any, keys: list[str]) -> Any:
    return _part(document.get(keys[0]), keys[1:]) if keys and isinstance(document, dict) else document
