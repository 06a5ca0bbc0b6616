"""The files in printed/ are what real runners wrote, less their stack frames and full paths."""

from pathlib import Path

import pytest

from engine.code.reports import named, nothing_ran, read, short_name, silenced, unittest_ran_less

PRINTED = Path(__file__).with_name("printed")
PYTHON_FAILS = {"test_bad", "test_error", "test_sub", "test_gone"}
PYTHON = (PYTHON_FAILS, {"test_good", "test_documented"}, {"test_skipped", "test_expected"})
NODE = ({"bad #1", "inner bad", "group", "test"}, {"good", "inner good"}, {"skipped", "todo"})


def printed(name):
    return (PRINTED / f"{name}.txt").read_text()


def endings(results):
    return tuple({*map(short_name, named(results, ended))} for ended in ("failed", "passed", "skipped"))


@pytest.mark.parametrize(
    ("runner", "wanted"),
    {
        "unittest": (PYTHON_FAILS, set(), set()),
        "unittest-v": PYTHON,
        "pytest": (PYTHON_FAILS, set(), set()),
        "node-tap": NODE,
        "node-spec": NODE,
        "cargo": ({"bad"}, {"good", "panics", "src/lib.rs - add"}, {"skipped"}),
        "cargo-q": ({"bad"}, set(), set()),
    }.items(),
)
def test_what_a_runner_prints_is_read(runner, wanted):
    results = read([], printed(runner))
    assert endings(results) == wanted and not nothing_ran(results, printed(runner))


def test_an_empty_suite_does_not_hide_the_failure_of_another():
    output = "test result: ok. 0 passed; 0 failed\ntest a ... FAILED\n"
    assert nothing_ran({}, output) and not nothing_ran(read([], output), output)


def test_a_report_is_preferred_and_a_second_runners_failures_are_kept():
    report = (PRINTED / "pytest.xml").read_bytes()
    results = read([report], printed("pytest"))
    assert endings(results) == PYTHON and len(results) == 8
    assert read([report], printed("cargo-q")) == results | {"tests::bad": "failed"}


@pytest.mark.parametrize("report", [b"", b"<testsuite><testcase", b'<?xml version="1.0" encoding="x"?><a/>'])
def test_a_broken_report_is_passed_over(report):
    assert read([report], printed("cargo-q")) == {"tests::bad": "failed"}


def test_a_failure_that_is_gone_is_silenced_only_if_its_runner_names_passes_too():
    for runner in ("unittest", "pytest", "cargo-q"):
        assert not silenced(read([], printed(runner)), printed(runner), {})
    before = read([], printed("cargo"))
    assert not silenced(before, printed("cargo"), before | {"tests::bad": "passed"})
    assert silenced(before, printed("cargo"), {"tests::good": "skipped"}) == {"tests::bad", "tests::good"}
    before = read([], printed("node-tap"))
    assert "inner bad" in silenced(before, "", {"calc.test.js": "passed"})
    assert not silenced({"add is wrong": "failed"}, "", {"all is well": "passed"})


def test_the_totals_of_unittest_show_a_new_skip_and_an_early_exit():
    before, command = "Ran 3 tests in 0.1s\n\nFAILED (failures=1, skipped=1)\n", "python -m unittest"
    now = "Ran {} tests in 0.1s\n\nOK (skipped={})\n".format
    assert unittest_ran_less(command, before, now(3, 2)) and unittest_ran_less(command, before, ".")
    assert not any(unittest_ran_less(command, before, output) for output in (now(3, 1), now(9, 2)))
    assert not unittest_ran_less(f"{command} >log 2>&1 || cat log", before, "")
    assert not unittest_ran_less(command, "", "")
