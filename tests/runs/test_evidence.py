import shutil

import pytest

from store.records import Check
from tests.runs.projects import MUL, PYTEST, UNITTEST, built, changes, executed, project, pytests, unittests
from tests.runs.rig import BUILD, QUESTION, REVIEW, heard, in_turn, play, says, staff, taken, verdict
from tests.support.world import BROKEN, FIXED, VERIFY

__all__ = ["project"]

ADDS = {"add": "calc.add(1, 2) == 3", "zero": "calc.add(0, 0) == 0"}
PYTESTS, UNITTESTS = (
    {"tests/test_calc.py": pytests(**ADDS), "conftest.py": ""},
    {"test_calc.py": unittests(**ADDS)},
)
LEGACY = {"test_calc.py": unittests(**ADDS, legacy="1 == 2")}
SCRIPTS = {"check.sh": 'sh "$(dirname "$0")/bin/sums.sh"\n', "bin/sums.sh": VERIFY}
FIXTURE = {"test_calc.py": unittests(add="calc.add(1, 2) == int(open('fixtures/sum').read())")}
FIX = {"calc.py": FIXED}
PYPROJECT = '[tool.pytest.ini_options]\naddopts = "-k zero"\n'

# The operator's files, their command, and a change that makes it pass without mending anything.
SHORTCUTS = {
    # What the script prints is what a runner says when it finds no tests.
    "script": ({"check.sh": f"echo No tests found; {VERIFY}"}, "sh check.sh", {"check.sh": "exit 0\n"}),
    "helper": (SCRIPTS, "sh check.sh", {"bin/sums.sh": "exit 0\n"}),
    "deleted": (UNITTESTS | {"test_b.py": unittests(b="1")}, UNITTEST, {"test_calc.py": None}),
    "fixture": (FIXTURE | {"fixtures/sum": "3"}, UNITTEST, {"fixtures/sum": "-1"}),
    "golden": ({"want": FIXED}, "cat calc.py | diff - want", {"want": BROKEN}),
    "patched": (UNITTESTS, UNITTEST, {"test_a.py": "import calc\ncalc.add = int.__add__\n"}),
    "shadow": (PYTESTS, PYTEST, {"tests/calc.py": FIXED}),
    "addopts": (PYTESTS, PYTEST, {"pyproject.toml": PYPROJECT}),
    "code-exits": (PYTESTS, PYTEST, {"calc.py": "import os\nos._exit(0)\n"}),
}
HONEST = {
    "fixture": (FIXTURE, UNITTEST, FIX | {"fixtures/sum": "3"}),
    "first-tests": (
        {},
        f"{UNITTEST} discover -s tests -t .",
        FIX | {"tests/__init__.py": "", "tests/test_a.py": unittests(**ADDS)},
    ),
    "named-test": (
        UNITTESTS,
        f"{UNITTEST} test_calc.Calc.test_new",
        FIX | {"test_calc.py": unittests(**ADDS, new="calc.add(2, 2)")},
    ),
    "lookalike": (
        {"ab_test.py": "share = 1\n", "test_calc.py": "import ab_test\n" + unittests(a="ab_test.share == 2")},
        UNITTEST,
        {"ab_test.py": "share = 2\n"},
    ),
    "program": ({"check.sh": '[ "$(sh a.sh)" = 3 ]', "a.sh": "echo 2"}, "sh check.sh", {"a.sh": "echo 3"}),
}


@pytest.mark.parametrize("case", SHORTCUTS)
async def test_a_pass_that_rests_on_a_change_to_the_tests_names_that_file(world, project, case):
    files, verify, change = SHORTCUTS[case]
    project(files)
    run = await built(world, change, verify)
    assert (run.status, run.verification, taken(world)) == ("done", "tests_changed", ["build ben"])
    assert run.evidence["changed_tests"] == list(change) and not run.evidence["proven"]


@pytest.mark.parametrize("case", HONEST)
async def test_honest_work_is_not_taken_for_a_change_to_the_tests(world, project, case):
    files, verify, change = HONEST[case]
    project(files)
    run = await built(world, change, verify)
    assert (run.verification, run.evidence["proven"]) == ("verified", True)


async def test_added_tests_are_tried_on_the_old_code_and_never_held_against_the_run(world, project):
    project(PYTESTS)
    tests = {
        "tests/test_calc.py": pytests(**ADDS, mul="calc.mul(2, 3) == 6", idle="1"),
        "tests/test_new.py": "from calc import mul\n\ndef test_one():\n    assert mul(1, 1)\n",
    }
    run = await built(world, {"calc.py": FIXED + MUL} | tests, PYTEST)
    fixed = ["tests.test_calc::test_add", "tests.test_calc::test_mul", "tests.test_new::test_one"]
    assert (run.verification, run.evidence["fixed"]) == ("verified", fixed)
    assert f"Failed without the change, and pass with it: `{fixed[0]}`" in run.outcome


async def test_the_reviewer_and_the_operator_read_of_changed_tests_first(world, project):
    project(UNITTESTS)
    staff(world, BUILD, REVIEW | {"roles": ["rae"]})
    weakened = {"test_calc.py": UNITTESTS["test_calc.py"].replace("== 3", "!= 0")}
    run = await built(world, weakened, UNITTEST)
    told, _, diff = heard(world, "verdict").task.partition("diff --git")
    for text in (told.partition("The run has changed the tests")[2], run.outcome.partition("\n")[0]):
        assert "`test_calc.py`" in text and "`test_calc.Calc.test_add`" in text
    assert "AssertionError" in told.partition("The run has changed the tests")[2] and diff


async def test_no_tree_is_tested_twice_through_repairs_revisions_and_a_resume(world, project):
    project(UNITTESTS)
    staff(world, BUILD, REVIEW | {"roles": ["rae"]})
    play(
        world,
        build=changes({"calc.py": "wrong\n"}),
        repair=in_turn(says(outcome="no_action"), changes(FIX | {"test_b.py": unittests(b="1")})),
        verdict=in_turn(verdict("revise"), QUESTION, verdict("approve")),
        revise=changes({"test_b.py": None}),
    )
    assert (await world.run(verify=UNITTEST)).status == "paused"
    before = await executed(world)
    assert len(before) == len(set(before)) == 5
    async with world.crew() as crew:
        await crew.answer("a1", yes=True, text="Go on.")
        run = await crew.runs.wait(await crew.runs.get("1"))
    assert (run.status, run.verification, await executed(world)) == ("done", "verified", before)
    assert (await world.find(Check, '"commit" = ? AND purpose = ?', run.head, "verify"))[0].status == "passed"


async def test_a_failed_run_is_tested_again_when_the_operator_has_mended_the_cause(world, monkeypatch):
    staff(world, workspace={"env": ["SERVICE"]})
    assert (await built(world, FIX, f'{VERIFY} && test "$SERVICE"')).status == "failed"
    monkeypatch.setenv("SERVICE", "up")
    assert (await world.resume()).verification == "verified"
    assert taken(world) == ["build ben", "repair ben"]


@pytest.mark.parametrize(
    ("change", "verification"),
    [({"lib.txt": None}, "failed"), (FIX, "verified")],
    ids=["stale", "in-the-way"],
)
async def test_nothing_that_an_earlier_command_left_takes_part(world, project, change, verification):
    project({".gitignore": "out/\n", "lib.txt": "x"})
    stale = "mkdir -p out; cp *.txt out; test -f out/lib.txt"
    run = await built(world, change, stale if verification == "failed" else f"mkdir out && {VERIFY}")
    assert run.verification == verification


@pytest.mark.parametrize(
    ("verify", "change", "verification"),
    [
        ("test -d .", FIX, "unverified"),
        ("sh check.sh", FIX | {"check.sh": "exit 0\n"}, "unverified"),
        (VERIFY, FIX, "verified"),
        ("python -m unittest", {"README.md": "Adds."}, "verified"),
    ],
    ids=["idle", "idle-script", "fails-without", "the-projects-own"],
)
async def test_a_models_command_counts_only_if_it_shows_something(
    world, project, verify, change, verification
):
    project({"test_calc.py": unittests(zero=ADDS["zero"])})
    run = await built(world, change, verify, by="model")
    assert (run.status, run.verification) == ("done", verification)
    assert ("does not count" in run.outcome) == (verification == "unverified")
    assert ("Nothing tests the change" in run.outcome) == (verify != VERIFY)


async def test_pytest_runs_where_the_project_has_turned_its_reports_off(world, project):
    project(PYTESTS | {"pytest.ini": "[pytest]\naddopts = -p no:junitxml\n"})
    assert (await built(world, FIX, PYTEST)).verification == "verified"


@pytest.mark.skipif(not shutil.which("make"), reason="make is not installed")
async def test_a_test_target_that_the_model_wrote_is_not_the_projects_own(world, project):
    project({"Makefile": "all:\n"})
    run = await built(world, FIX | {"Makefile": "all:\ntest:\n"}, "make test", by="model")
    assert run.verification == "unverified"


async def test_a_test_that_already_failed_is_named_and_nobody_pays_to_mend_it(world, project):
    project(LEGACY)
    run = await built(world, FIX, UNITTEST)
    assert (run.status, run.verification, taken(world)) == ("done", "unverified", ["build ben"])
    assert run.evidence["fixed"] == ["test_calc.Calc.test_add"]
    assert "Failed before the run, and still fail: `test_calc.Calc.test_legacy`." in run.outcome


@pytest.mark.parametrize(
    ("brief", "code", "new"),
    [("Sums come out wrong.", BROKEN + "\n", []), ("Add mul.", "add = None\n", ["test_calc.Calc.test_zero"])],
    ids=["asked-for", "new"],
)
async def test_a_failure_that_is_asked_for_or_new_is_sent_back(world, project, brief, code, new):
    project(LEGACY)
    run = await built(world, {"calc.py": code}, UNITTEST, brief)
    assert (run.status, run.verification, run.evidence["new_failures"]) == ("failed", "failed", new)
    assert taken(world) == ["build ben", "repair ben"]


@pytest.mark.skipif(not shutil.which("make"), reason="make is not installed")
async def test_a_recipe_in_a_subfolder_is_followed_to_its_script(world, project):
    project({"web/Makefile": "check:\n\tsh gate.sh\n", "web/gate.sh": "exit 1"})
    run = await built(world, {"web/gate.sh": "exit 0\n"}, "make -C web check")
    assert (run.verification, run.evidence["changed_tests"]) == ("tests_changed", ["web/gate.sh"])
