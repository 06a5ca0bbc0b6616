import json

import pytest

from engine.code import discovery, reports, symptoms


def package(**keys):
    return json.dumps(keys)


def found(files):
    texts = {path: files[path] for path in discovery.manifests(files)}
    return discovery.suites(list(files), texts, "python")


TESTED = package(scripts={"test": "mocha"}, devDependencies={"mocha": "1"})
PYTEST = {"pyproject.toml": "[project]\n[tool.pytest.ini_options]", "tests/test_a.py": ""}
VENV = "python3 -m venv .venv && .venv/bin/pip install -q"


@pytest.mark.parametrize(
    ("files", "verify", "setup"),
    [
        (PYTEST, "python -m pytest -q", f"{VENV} -e . pytest"),
        (PYTEST | {"uv.lock": ""}, "python -m pytest -q", "uv sync --frozen --all-groups"),
        (PYTEST | {"src/a/b.py": ""}, "PYTHONPATH=src python -m pytest -q", f"{VENV} -e . pytest"),
        (
            {"manage.py": "", "requirements.txt": "django"},
            "python manage.py test",
            f"{VENV} -r requirements.txt pytest",
        ),
        ({"package.json": "\ufeff" + TESTED, "package-lock.json": ""}, "npm test", "npm ci"),
        ({"package.json": TESTED, "tools/test_gen.py": ""}, "npm test", "npm install --no-package-lock"),
        ({"package.json": TESTED, "yarn.lock": ""}, "yarn test", "yarn install"),
        (
            {
                "package.json": "{}",
                "pnpm-workspace.yaml": "",
                "pnpm-lock.yaml": "",
                "app/package.json": TESTED,
            },
            "pnpm -r test",
            "pnpm install --frozen-lockfile",
        ),
        ({"package.json": package(scripts={"test": "react-scripts test"})}, "CI=true npm test", ""),
        (
            {"package.json": package(scripts={"test": "npm run unit", "unit": "vitest"})},
            "CI=true npm test",
            "",
        ),
        ({"package.json": package(scripts={"test": "vitest run", "dev": "vitest"})}, "npm test", ""),
        ({"package.json": "[", "a.test.js": ""}, "node --test", ""),
        ({"Cargo.toml": "[package]\n[workspace]"}, "cargo test --workspace", "cargo fetch"),
        ({"go.mod": "", "a_test.go": ""}, "go test ./...", "go mod download"),
        (
            {"go.work": "use (\n\t./a\n\t./b\n)\n", "a/a_test.go": ""},
            "go test ./a/... ./b/...",
            "go mod download",
        ),
        ({"Makefile": "all:\n\tcc a.c\ncheck: all\n\t./a.out"}, "make check", ""),
        (
            {"go.mod": "", "a_test.go": "", "b/go.mod": "", "b/a_test.go": "", "web/package.json": TESTED},
            "go test ./... && (cd web && npm test)",
            "go mod download && (cd web && npm install --no-package-lock)",
        ),
        ({"run_tests.sh": ""}, "bash run_tests.sh", ""),
        (
            {
                "my api/go.mod": "",
                "my api/a_test.go": "",
                "web/package.json": TESTED,
                "docs/package.json": TESTED,
            },
            "(cd 'my api' && go test ./...) && (cd web && npm test)",
            "(cd 'my api' && go mod download) && (cd web && npm install --no-package-lock)",
        ),
        ({"package.json": package(scripts={"test": 'echo "Error: no test specified" && exit 1'})}, "", ""),
        ({"package.json": package(scripts={"test": "jest || true"}), "calc.py": ""}, "", ""),
        ({"package.json": package(scripts=["test"]), "pyproject.toml": "project = 3", "go.mod": ""}, "", ""),
    ],
)
def test_the_likeliest_commands(files, verify, setup):
    suites = found(files)
    assert discovery.together(suite.verify[0] for suite in suites) == verify
    assert discovery.together(suite.setup for suite in suites) == setup


def test_other_ways_follow_the_likeliest():
    [python] = found({"tests/test_a.py": "", "Makefile": "test:\n\ttox"})
    assert python.verify == (
        "python -m pytest -q",
        "python -m unittest discover -s tests",
        "pytest -q",
        "make test",
    )
    [node] = found({"package.json": package(scripts={"test": "jest", "build": "tsc"})})
    assert node.verify == ("npm test", "npm run build && npm test")
    [node] = found({"package.json": package(workspaces=["*"], scripts={"test": "jest"})})
    assert node.verify[1] == "npm run build --workspaces --if-present && npm test"
    [cmake] = found({"CMakeLists.txt": 'option(FMT_TEST "Tests" OFF)\nenable_testing()'})
    assert "-DFMT_TEST=ON" in cmake.verify[0] and "--no-tests=error" in cmake.verify[0]


def test_the_cause_is_shown_and_the_usage_text_is_not():
    said = "npm error code EUSAGE\nnpm error The `npm ci` command can only install with a lock file\n"
    usage = "npm error Usage:\nnpm error npm ci\n" + "npm error [--option]\n" * 20
    assert symptoms.cause(said + usage) == said.strip()
    assert symptoms.cause("one\nsh: 1: jest: not found\n" + "more\n" * 9) == "sh: 1: jest: not found"
    assert symptoms.without_lock_file("npm ci --silent", ["package.json"]) == "npm install --silent"
    assert not symptoms.without_lock_file("npm ci", ["package-lock.json"])


def test_a_projects_own_package_is_no_missing_dependency():
    manifest = 'name = "my-shop"\npackages = ["my_shop"]\ndependencies = ["six"]'
    assert symptoms.cannot_start(2, "No module named 'six'", [manifest])
    assert not symptoms.cannot_start(2, "No module named 'my_shop'", [manifest])


def test_results_of_ctest_and_mocha():
    ctest = "1/2 Test #1: parse ......   Passed    0.00 sec\n2/2 Test #2: print ......***Failed    0.01 sec\n"
    assert reports.read([], ctest) == {"parse": "passed", "print": "failed"}
    mocha = (
        "  add\n    ✔ of zeros\n    1) of two\n\n  1 failing\n\n  1) add\n       of two:\n\n      Error: 3\n"
    )
    assert reports.read([], mocha) == {"of zeros": "passed", "of two": "failed"}
