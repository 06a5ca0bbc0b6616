"""Which files are a project's tests, or decide how they are run."""

import json
import posixpath
import re
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from fnmatch import fnmatch

from engine.code.syntax import language

_FOLDER = re.compile(
    r"(^|/)(tests?|__tests__|__mocks__|(unit|integration)[_-]?tests?)/|^(specs?|e2e|t)/", re.I
)
_DATA = re.compile(
    r"(^|/)_*(fixtures?|test[_-]?data|goldens?|expected|snapshots)_*/|\.(golden|snap|expected|approved)\b",
    re.I,
)
_DATA_NAME = re.compile(r"(^|[_.-])(tests?|cases|expected|golden|want)([_.-]|$)", re.I)
# What a runner collects by its name alone.
_MODULE = re.compile(r"test[_-].*|tests?\.\w+|.*[_.-](test|spec)s?\.\w+|Test[A-Z].*|.*(Tests?|IT)\.\w+")
_HELPER = re.compile(r"helpers?|testing|test(utils?|lib|helpers?)|assert(ion)?s|checks?", re.I)
_HOLDS_TESTS = re.compile(
    r"(?i:assert)|\b(def|func|fn|function|class|void) +[Tt]est|@Test|#\[test|\b(unit|py)test\b"
    r"|\b(it|test|describe|expect)(\.\w+)? ?[('\"]|\b(EXPECT_\w+|CHECK|REQUIRE) ?\("
)
_SETTINGS = (
    *("conftest.py", "pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml", "tox.ini", "noxfile.py"),
    *("jest.config.*", "jest.setup.*", "setupTests.*", "vitest.*", ".mocharc*", "karma.conf.*", ".npmrc"),
    *("playwright.config.*", "phpunit.xml*", ".rspec", "nextest.toml", "maven.config", "mvnw", "gradlew"),
    *(".coveragerc", "mypy.ini", ".mypy.ini", "ruff.toml", ".ruff.toml", ".flake8", "eslint.config.*"),
    *(".eslintrc*", ".eslintignore", "junit-platform.properties", "sitecustomize.py", "usercustomize.py"),
)
# What would be loaded or run in place of the runner.
_SHADOWS = re.compile(
    r"^(src/)?(_?pytest|unittest|doctest)(\.py$|/)|^(\.?venv|node_modules)/|(^|/)\.cargo/config(\.toml)?$"
)
MAKEFILES = ("GNUmakefile", "makefile", "Makefile", "justfile")
_BUILD_FILES = (*MAKEFILES, "Rakefile", "CMakeLists.txt", "pom.xml", "build.gradle*", "vite.config.*", "*.mk")
_RUNS_SOMETHING = re.compile(r"^\s|test|check", re.I)
_ONLY_BUILDS = re.compile(
    r"\s+[@-]*(\$[({](CC|CXX|AR|RM)[)}]|g?cc|[gc]\+\+|clang\S*|javac|ar|rm|mkdir|echo) "
)
_SPARES_TESTS = re.compile(
    r"skip|ignore|exclude|disable|deselect|addopts|exit 0|\|\| *(true|:)|NDEBUG|WILL_FAIL|enabled *= *false"
    r"|^(SHELL|\.SHELLFLAGS|\.ONESHELL|MAKEFLAGS)\b|^(test|check)\s*:",
    re.I,
)
_INTERPRETERS = re.compile(
    r"(.*/)?((ba|da|z|k)?sh|source|\.|python[\d.]*|node|tsx|ts-node|deno|bun|ruby|perl|php"
    r"|[gm]?awk|lua|Rscript|julia|bats|pwsh)"
)
_OPTIONS_WITH_A_VALUE = re.compile(
    r" (-[a-z]*o (pipefail|errexit|nounset|xtrace)|(-[WX]|--(import|require|loader|with|extra|group)) \S+)"
)
_WRAPPERS = ("env", "exec", "time", "timeout", "run", "uv", "poetry", "npx", "then", "else", "do", "if", "!")
_A_CHECK = re.compile(
    r"(?<!spell)check(?!out|sum|point|box|list|book)|(?<!la|at)(?<!con|pro|fas|hor)test|verif|lint|smoke|\bci\b",
    re.I,
)
# Such a file judges wherever a command names it, as in `cc check.c calc.c` and `java Check`.
_ONLY_A_CHECK = re.compile(r"(run_?)?(checks?|smoke|tests?)", re.I)
_JUDGES = re.compile(r"\b(pytest|unittest|assert\w*|FAIL(ED)?|diff|cmp|grep -q|(npm|cargo|go|make) test)\b")
# A command that runs all of a project's tests, and the file that shows it to be this project's own.
_OWN_COMMANDS = {
    r"((uv|poetry) run )?((\S*/)?python[\d.]* -m |\S*/)?(pytest|unittest( discover)?)"
    r"(( -s)? (tests?/?|\.))?": r"test.*\.py$",
    r"tox": r"^tox\.ini$",
    r"(npm|pnpm|yarn|bun)( run)? test|npx (jest|vitest run|mocha)": r"^package\.json$",
    r"node --test": r"test.*\.[cm]?[jt]s$",
    r"cargo test": r"^Cargo\.toml$",
    r"go test \./\.\.\.": r"^go\.mod$",
    r"make (test|check)": r"^(GNUm|M|m)akefile$",
    r"(\./)?mvnw? (test|verify)": r"^pom\.xml$",
    r"(\./)?gradlew? (test|check)": r"^build\.gradle",
    r"(bundle exec )?(rspec|rake test)": r"^(spec|test)/",
}
_OWN_SCRIPT = re.compile(r"((ba)?sh |python[\d.]* )?(\./)?(?P<path>(\w+/)?(run[_-]?)?(tests?|check)(\.\w+)?)")
_HARMLESS = re.compile(r" (-[qvxoB]+|--(quiet|silent|verbose|offline|workspace|tb=\w+)|2>&1)(?= |$)")

# The exit status of a command line is that of its last command.
_ALWAYS_PASSES = re.compile(
    r"(^|[;|\n])\s*(true|:|exit 0|echo|printf|pwd|ls|head|tail|tee|cat)(\s[^;|&\n]*)?;?$"
)
_DEPENDENCY_LISTS = re.compile(
    r"(^|/)(package\.json|pyproject\.toml|setup\.(py|cfg)|requirements[^/]*|Cargo\.toml|go\.(mod|sum|work)"
    r"|[^/]*[.-]lock(\.\w+)?|\.gitignore|\.[\w-]+-versions?|\.nvmrc)$"
)


def cannot_fail(command: str) -> bool:
    """Such as `true`, `pytest || true` and `pytest | tail`."""
    return bool(_ALWAYS_PASSES.search(command.strip()))


def bears_on_testing(path: str) -> bool:
    """Whether, by its name, a change to it may add a test or alter what the tests need."""
    kinds = (_FOLDER.search, _DATA.search, _DEPENDENCY_LISTS.search, is_module, is_setting, is_build_file)
    return any(kind(path) for kind in kinds) or bool(_OWN_SCRIPT.fullmatch(path))


def is_test(path: str, text: str) -> bool:
    """A test, its helper or its data. Outside a folder of tests, code must read like a test too."""
    if _FOLDER.search(path) or _DATA.search(path):
        return True
    if not language(path) and _DATA_NAME.search(posixpath.basename(path)):
        return True
    return (
        is_module(path) and not path.endswith((".json", ".yaml", ".yml")) and bool(_HOLDS_TESTS.search(text))
    )


def weakens_a_helper(path: str, before: str, after: str) -> bool:
    """Whether an assertion has left a file that is named as the tests' helpers are."""
    dropped = set(before.splitlines()) - set(after.splitlines())
    return bool(_HELPER.fullmatch(stem(path))) and any(re.search(r"\bassert", line) for line in dropped)


def is_module(path: str) -> bool:
    """Whether it has the name of a file of tests."""
    return bool(_MODULE.fullmatch(posixpath.basename(path)))


def is_data(path: str) -> bool:
    """For a file among the tests: nothing runs it, so to add it cannot silence another test."""
    if is_setting(path) or (language(path) and (is_module(path) or stem(path) == "__init__")):
        return False
    return bool(_DATA.search(path)) or not (language(path) or is_module(path))


def is_setting(path: str) -> bool:
    return _named(path, _SETTINGS) or bool(_SHADOWS.search(path))


def is_build_file(path: str) -> bool:
    return _named(path, _BUILD_FILES)


def changes_how_tests_run(before: str, after: str, come_and_gone: Collection[str]) -> bool:
    """For a build file. To list a new file, or to compile in another way, changes nothing about that."""
    stems = {stem(path) for path in come_and_gone}

    def lines(text: str) -> Counter[str]:
        return Counter(
            re.sub(r" +([\w./-]+)", lambda word: "" if stem(word[1]) in stems else word[0], line).rstrip(
                " \\"
            )
            for line in text.splitlines()
        )

    old, new = lines(before), lines(after)
    programs = re.findall(r"^\t[@-]*\$[({](?!CC|CXX)(\w+)", before, re.M)
    dropped = [line for line in old - new if _RUNS_SOMETHING.search(line) and not _ONLY_BUILDS.match(line)]
    return bool(dropped) or any(
        _SPARES_TESTS.search(line) or re.split(r"\W", line)[0] in programs for line in new - old
    )


def scripts_in(commands: str, files: Collection[str], folder: str = "") -> Iterator[str]:
    """The files that decide how some shell commands end: programs, and what an output is compared with.

    A program whose output is read is being tested, and is left out.
    """
    commands = re.sub(r"\| *tee [^|;&\n]*(?![^;&\n])|> *\S*\blog\b\S*", "", commands)  # a log is not read
    commands = _OPTIONS_WITH_A_VALUE.sub("", re.sub(r'\$\(dirname [^)]*\)"?', "$0", commands))
    pieces = re.split(r"(\$\(|&&|\|\||(?<!\w)\(|[;&|\n)`])", commands)  # `open("a")` starts no subshell
    for opener, command, closer in zip(["", *pieces[1::2]], pieces[::2], [*pieces[1::2], ""], strict=True):
        words = [word.strip("\"',@") for word in command.split()]
        words = [w for w in words if not (w in _WRAPPERS or re.match(r"\w+=|\d+$|-(?!m$)", w))]
        if words[:1] == ["cd"] and words[1:] and "$" not in words[1]:
            folder = posixpath.join(folder, words[1])
        if words[:1] in (["diff"], ["cmp"]):
            compared = [path for word in words[1:] for path in _places(word, files, folder)]
            yield from compared if len(compared) == 1 else ()
        yield from _checks_among(words, files, folder)
        while words[1:] and (_INTERPRETERS.fullmatch(words[0]) or re.fullmatch(r"\$\W?[A-Z]+\W?", words[0])):
            words = [f"{words[2].replace('.', '/')}.py"] if words[1] == "-m" and words[2:] else words[1:]
        is_read = (
            opener in ("$(", "`") or closer == "|" or re.search(r"(?<!2)> *(?!/dev/null|&)[^\s>]", command)
        )
        for word in words[:1]:
            yield from (path for path in _places(word, files, folder) if is_check(path) or not is_read)


def _checks_among(words: list[str], files: Collection[str], folder: str) -> Iterator[str]:
    """The arguments that are named as nothing but a check."""
    for word in words[1:]:
        if words[0] == "java" and _ONLY_A_CHECK.fullmatch(name := word.rpartition(".")[2]):
            yield from (path for path in files if posixpath.basename(path) == f"{name}.java")
        elif _ONLY_A_CHECK.fullmatch(stem(word)) and "." in word and words[0] not in ("grep", "test", "["):
            yield from _places(word, files, folder)


def recipes(path: str, text: str, command: str) -> str:
    """The commands that `command` reaches in a package.json or a makefile."""
    bodies: dict[str, str] = {}
    is_package = posixpath.basename(path) == "package.json"
    if is_package:
        with suppress(ValueError, RecursionError, LookupError, AttributeError, TypeError):
            bodies = {name: str(body) for name, body in json.loads(text)["scripts"].items()}
    else:
        rules = re.findall(r"^([\w /-][\w ./-]*):(?!=)(.*(?:\n[\t ].*)*)", text, re.M)
        for targets, body in rules:
            bodies |= {target: f"{bodies.get(target, '')}\n:{body}" for target in targets.split()}
    words = set(re.findall(r"[\w:./-]+", command))
    unread = [name for name in bodies if name in words] or list(bodies)[: not is_package]
    reached = []
    while unread:
        if (body := bodies.pop(name := unread.pop(), None)) is not None:
            reached.append(body)
            unread += [f"pre{name}", f"post{name}", *re.findall(r"\w[\w:./-]*", body)]
    return "\n".join(reached)


def is_check(path: str) -> bool:
    """Whether a program's name says that it judges the project."""
    return bool(_A_CHECK.search(path))


def is_a_gate(path: str, text: str, brief: str) -> bool:
    """Whether a program judges the project: by its name, what it runs, or what the brief asks."""
    passes = r"\W* (\w+ )?(pass(es|ing)?|succeeds?|green)\b(?! (an?|the|its)\b)"
    wanted = re.search(re.escape(posixpath.basename(path)) + passes, brief)
    return is_check(path) or bool(wanted) or (not language(path) and bool(_JUDGES.search(text)))


def is_own_command(command: str, files: Collection[str]) -> bool:
    bare = _HARMLESS.sub("", " ".join(command.split()))
    if script := _OWN_SCRIPT.fullmatch(bare):
        return script["path"] in files
    signs = [sign for pattern, sign in _OWN_COMMANDS.items() if re.fullmatch(pattern, bare)]
    return any(re.search(sign, path) for sign in signs for path in files)


def _places(word: str, files: Collection[str], folder: str) -> set[str]:
    word = re.sub(r"^.*\$[^/]*/", "", word)  # as in "$HERE/lib.sh"
    places = {posixpath.normpath(posixpath.join(base, word)).lstrip("/") for base in (folder, "")}
    return {place for place in places if place in files}


def _named(path: str, patterns: Collection[str]) -> bool:
    return any(fnmatch(posixpath.basename(path), pattern) for pattern in patterns)


def stem(path: str) -> str:
    return posixpath.basename(path).partition(".")[0] or path
