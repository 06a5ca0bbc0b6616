"""Finding the commands that test and set up a project, from its own files."""

import json
import re
import shlex
import tomllib
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from engine.code.testing import MAKEFILES, cannot_fail, recipes

_PROJECTS = (
    *("package.json", "pyproject.toml", "setup.py", "requirements.txt", "manage.py", "Cargo.toml"),
    *("go.mod", "pom.xml", "build.gradle", "build.gradle.kts", "CMakeLists.txt"),
)
_READ = (*_PROJECTS, *MAKEFILES, "setup.cfg", "tox.ini", "go.work")
_NO_PROJECT = re.compile(r"\.|(docs?|examples?|samples?|bench\w*|vendor|third_party|tests?|fixtures)$")
_MOST_SUBPROJECTS = 4
_TELLING = ("src/", "script", "bin/", "ci/", "requirements/")  # other folders tell only by their tests
_PYTHON_TEST = re.compile(r"^(?:.*/)?(test_[^/\n]*|[^/\n]*_test|tests?)\.py$", re.M)
_NODE_TEST = re.compile(r"[._-]test\.[cm]?js$|^test/.*\.[cm]?js$|^test\.[cm]?js$", re.M)
_SCRIPT = re.compile(
    r"^(?:(?:scripts?|bin|ci|tests?)/)?(?:run[_-]?)?(?:tests?|check)\.sh$|^scripts?/test$", re.M
)
# No setup command can install these.
TOOLCHAINS = {"node", "npm", "pnpm", "yarn", "bun", "python3", "cargo", "go", "mvn", "gradle", "make"}
TOOLCHAINS |= {"cmake", "ctest"}
_TEST_GROUPS = ("test", "tests", "testing", "dev")
# How a Python project's compiled modules are built again, by a sign in its manifests.
_EXTENSIONS = {
    r"build-backend *= *.maturin": "maturin develop --offline",
    r"scikit_build_core\.build|mesonpy": "{python} -m pip install -q --no-build-isolation --no-deps .",
    r"ext_modules|rust_extensions": "{python} setup.py -q build_ext --inplace",
    r"ext-modules": "{python} -c 'import setuptools; setuptools.setup()' -q build_ext --inplace",
}
# Runners that may wait for changes for ever, unless they are told that nobody is there.
_WATCHES = re.compile(r"\bvitest\b(?! (--)?run\b)|react-scripts|--watch")
_EVERY = "npm test --workspaces --if-present"
# By lock file: the package manager, how it installs, and how it tests every package of a workspace.
_NODE = {
    "pnpm-lock.yaml": ("pnpm", "pnpm install --frozen-lockfile", "pnpm -r test"),
    "yarn.lock": ("yarn", "yarn install", _EVERY),  # Yarn 1 would stop at a package that has no such script
    "bun.lock": ("bun", "bun install", ""),
    "bun.lockb": ("bun", "bun install", ""),
    "package-lock.json": ("npm", "npm ci", _EVERY),
    "": ("npm", "npm install --no-package-lock", _EVERY),
}


@dataclass(frozen=True)
class Suite:
    """The tests of one ecosystem in one folder."""

    verify: tuple[str, ...]  # ways to run them, the likeliest first
    setup: str = ""  # installs what they need, with the network
    rebuild: str = ""  # builds their compiled modules again, without it
    folder: str = ""  # with a slash at its end
    sources: tuple[str, ...] = ("",)  # how the names of the files that it tests end

    def covers(self, path: str) -> bool:
        return path.startswith(self.folder) and path.endswith(self.sources)


@dataclass(frozen=True)
class _Folder:
    listing: str  # a path on each line, so that one search covers a large project quickly
    texts: Mapping[str, str]
    python: str

    def has(self, path: str) -> bool:
        return f"\n{path}\n" in self.listing

    def text(self, *names: str) -> str:
        return "\n".join(self.texts.get(name, "") for name in names)


def manifests(files: Iterable[str]) -> list[str]:
    """The files whose text `suites` needs."""
    return [path for path in files if path.endswith(_READ) and path.count("/") <= 1]


def suites(files: Collection[str], texts: Mapping[str, str], python: str) -> list[Suite]:
    """Those of the project at the root, and of the projects in its folders that it does not cover."""

    def within(folder: str) -> list[Suite]:
        paths = [path.removeprefix(folder) for path in files if path.startswith(folder)] if folder else files
        paths = [path for path in paths if "test" in path or "/" not in path or path.startswith(_TELLING)]
        own = {path.removeprefix(folder): text for path, text in texts.items() if path.startswith(folder)}
        return _suites(_Folder("\n".join(["", *paths, ""]), own, python))

    places = (path.partition("/") for path in texts)
    folders = sorted(
        {folder for folder, _, name in places if name in _PROJECTS and not _NO_PROJECT.match(folder)}
    )
    is_a_project = any(name in texts for name in (*_PROJECTS, *MAKEFILES, "go.work"))
    at_root = within("") if is_a_project or not folders else []
    if len(folders) > _MOST_SUBPROJECTS:
        return at_root
    below = [_moved(suite, folder) for folder in folders for suite in within(f"{folder}/")]
    apart = [one for one in below if not any(root.covers(one.sources[0]) for root in at_root)]
    found = [*at_root, *(one for one in apart if one.sources[0] or not at_root)]
    return found or ([] if is_a_project or not folders else within(""))


def together(commands: Iterable[str]) -> str:
    return " && ".join(dict.fromkeys(filter(None, commands)))


def left_out(found: Collection[Suite], command: str, paths: Iterable[str]) -> list[str]:
    """The paths that only those suites test which are no part of the command."""
    run = [one for one in found if any(f" && {way} && " in f" && {command} && " for way in one.verify)]
    if any(way in command for one in run for way in one.verify if re.match("make |just |bash ", way)):
        return []  # the project's own target may run them all
    return [p for p in paths if any(one.covers(p) for one in found) and not any(one.covers(p) for one in run)]


def _moved(suite: Suite, folder: str) -> Suite:
    def there(command: str) -> str:
        return command and f"(cd {shlex.quote(f'./{folder}' if folder[0] == '-' else folder)} && {command})"

    ways = tuple(map(there, suite.verify))
    return Suite(ways, there(suite.setup), there(suite.rebuild), f"{folder}/", suite.sources)


def _suites(folder: _Folder) -> list[Suite]:
    kinds = {
        _python: ".py .pyx",
        _node: ".js .cjs .mjs .jsx .ts .cts .mts .tsx .vue .svelte",
        _cargo: ".rs",
        _go: ".go",
        _maven: ".java .kt",
        _gradle: ".java .kt",
        _cmake: ".c .cc .cpp .cxx .h .hpp",
    }
    compiled = f" {kinds[_cargo]} {kinds[_cmake]}"  # an extension is tested through what imports it
    found = [
        replace(suite, sources=tuple((ends + compiled * bool(suite.rebuild)).split()))
        for kind, ends in kinds.items()
        if (suite := kind(folder))
    ]
    # A project's own target or script often lints and installs too, so it comes after the runner itself.
    own = _own_commands(folder)
    if not found:
        return [Suite(own)] if own else []
    return [replace(found[0], verify=(*found[0].verify, *own)), *found[1:]]


def _own_commands(folder: _Folder) -> tuple[str, ...]:
    targets = [
        f"{'just' if name == 'justfile' else 'make'} {target}"
        for name in MAKEFILES
        for target in ("test", "tests", "check")
        if re.search(rf"^([\w.-]+ +)*{target}( +[\w.-]+)* *:(?!=)", folder.text(name), re.M)
    ]
    return (*targets[:1], *(f"bash {script}" for script in _SCRIPT.findall(folder.listing)[:1]))


def _python(folder: _Folder) -> Suite | None:
    first = ".py\n" in folder.listing and _PYTHON_TEST.search(folder.listing)
    settings = folder.text("pyproject.toml", "setup.py", "setup.cfg", "tox.ini", "requirements.txt")
    uses_pytest = "pytest" in settings or folder.has("pytest.ini") or "conftest.py\n" in folder.listing
    is_python = settings.strip() or not any(name in folder.texts for name in _PROJECTS)
    if not ((first and is_python) or "pytest" in settings or folder.has("manage.py")):
        return None
    python = folder.python
    ways = [f"{python} -m pytest -q"]
    if not uses_pytest:
        start = first[0].rpartition("/")[0] if first else ""
        is_a_package = not start or folder.has(f"{start}/__init__.py")
        ways.append(f"{python} -m unittest" + ("" if is_a_package else f" discover -s {shlex.quote(start)}"))
        ways += [f"{python} {first[0]}"] if first and first[0] in ("test.py", "tests.py") else []
    ways.append("pytest -q")  # which may be another environment's
    if re.search(r"\nsrc/(?!__init__)(\w+/)?\w+\.py\n", folder.listing) and not folder.has("src/__init__.py"):
        # Otherwise a copy that was installed without --editable would be tested in place of these files.
        ways = [*(f"PYTHONPATH=src {way}" for way in ways), ways[0]]
    if folder.has("manage.py"):
        ways.insert(len(ways) if uses_pytest else 0, f"{python} manage.py test")
    rebuild = next((how for sign, how in _EXTENSIONS.items() if re.search(sign, settings)), "")
    rebuild = rebuild.format(python=python)
    return Suite(tuple(ways), _python_setup(folder), rebuild)


def _python_setup(folder: _Folder) -> str:
    project = _parsed(tomllib.loads, folder.text("pyproject.toml"))
    extras = _at(project, "project", "optional-dependencies")
    extra = next((name for name in _TEST_GROUPS if name in extras), "")
    if folder.has("uv.lock"):
        return "uv sync --frozen --all-groups" + (f" --extra {extra}" if extra else "")
    if folder.has("poetry.lock"):
        return "POETRY_VIRTUALENVS_IN_PROJECT=true poetry install"
    lists = re.findall(
        r"^(?:(?:test|dev)[_-])?requirements(?:[_/-](?:tests?|dev))?\.txt$", folder.listing, re.M
    )
    wanted = [f"-r {path}" for path in lists]
    if "project" in project or folder.has("setup.py"):
        wanted.append(f"-e '.[{extra}]'" if extra else "-e .")
    return f"python3 -m venv .venv && .venv/bin/pip install -q {' '.join(wanted)} pytest" if wanted else ""


def _node(folder: _Folder) -> Suite | None:
    package = _parsed(json.loads, folder.text("package.json"))
    scripts = {name: str(body) for name, body in _at(package, "scripts").items()}
    tool, install, every = next(how for lock, how in _NODE.items() if not lock or folder.has(lock))
    if folder.has("pnpm-workspace.yaml"):
        tool, every = "pnpm", "pnpm -r test"
    usable = {
        name for name, body in scripts.items() if not cannot_fail(body) and "no test specified" not in body
    }
    ways = [f"{tool} run test" if tool == "bun" else f"{tool} test"] if "test" in usable else []
    is_a_workspace = bool(package.get("workspaces")) or folder.has("pnpm-workspace.yaml")
    if tool == "yarn" and folder.has(".yarnrc.yml"):
        every = "yarn workspaces foreach -At run test"
    every = every if is_a_workspace else ""
    if every and not ways:
        ways = [every]
    reached = recipes("package.json", folder.text("package.json").removeprefix("\ufeff"), "test")
    if _WATCHES.search(reached) or (is_a_workspace and '"vitest"' in folder.text(*folder.texts)):
        ways = [f"CI=true {way}" for way in ways]
    build = f"{tool} run build" if "build" in scripts else re.sub("(run )?test", "run build", every)
    if ways and build:
        ways.append(f"{build} && {ways[0]}")
    ways += [f"{tool} run {name}" for name in ("test:unit", "unit", "tests") if name in usable][:1]
    alone = not any(name in folder.texts for name in _PROJECTS[1:])
    if not ways and alone and "js\n" in folder.listing and _NODE_TEST.search(folder.listing):
        ways = ["node --test"]
    installs = is_a_workspace or package.get("dependencies") or package.get("devDependencies")
    rebuild = "npm rebuild --offline" if folder.has("binding.gyp") else ""
    return Suite(tuple(ways), install if installs else "", rebuild) if ways else None


def _cargo(folder: _Folder) -> Suite | None:
    if not folder.has("Cargo.toml"):
        return None
    manifest = _parsed(tomllib.loads, folder.text("Cargo.toml"))
    whole = ("cargo test --workspace",) if "workspace" in manifest and "package" in manifest else ()
    return Suite((*whole, "cargo test"), "cargo fetch")


def _go(folder: _Folder) -> Suite | None:
    if "_test.go\n" not in folder.listing:
        return None
    modules = re.findall(r"^(?:use)?\s+(\.[\w./-]*)\s*$", folder.text("go.work"), re.M)
    paths = " ".join(f"{module}/..." for module in modules or ["."])
    return Suite((f"go test {paths}",), "go mod download") if modules or folder.has("go.mod") else None


def _maven(folder: _Folder) -> Suite | None:
    if not folder.has("pom.xml"):
        return None
    programs = ["./mvnw", "mvn"] if folder.has("mvnw") else ["mvn"]
    # Maven fetches the parts of its test runner only when it runs the tests.
    setup = f"{programs[0]} -B -q test -Dmaven.test.failure.ignore"
    return Suite(tuple(f"{program} -B -o test" for program in programs), setup)


def _gradle(folder: _Folder) -> Suite | None:
    if not any(folder.has(f"{name}.gradle{kind}") for name in ("build", "settings") for kind in ("", ".kts")):
        return None
    programs = ["./gradlew", "gradle"] if folder.has("gradlew") else ["gradle"]
    setup = f"{programs[0]} --no-daemon test --continue || true"
    return Suite(tuple(f"{program} --offline --no-daemon test" for program in programs), setup)


def _cmake(folder: _Folder) -> Suite | None:
    text = folder.text("CMakeLists.txt")
    if not re.search(
        r"enable_testing|include *\( *CTest|add_test|add_subdirectory *\( *tests?\b", text, re.I
    ):
        return None
    switches = re.findall(
        r"option *\(\s*(\w*(?:BUILD|ENABLE|WITH)\w*TEST(?:S|ING)?|[A-Z0-9]+_TESTS?)\s", text, re.I
    )
    on = "".join(f" -D{name}=ON" for name in switches[:1])
    build = '"$TMPDIR/build"'  # a project need not ignore any folder that is free for it
    steps = f"cmake --build {build} -j 4 && ctest --test-dir {build} --output-on-failure --no-tests=error"
    return Suite((f"cmake -S . -B {build}{on} && {steps}",))


def _parsed(load: Any, text: str) -> dict[str, Any]:
    with suppress(ValueError, RecursionError):
        return _at(load(text.removeprefix("\ufeff")))
    return {}


def _at(value: Any, *keys: str) -> dict[str, Any]:
    """The table at these keys, or an empty one if the file has anything else there."""
    for key in keys:
        value = _at(value).get(key)
    return value if isinstance(value, dict) else {}
