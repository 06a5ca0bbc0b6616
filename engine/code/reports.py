"""Which tests passed, failed or were skipped: from the runner's JUnit XML, or else from what it printed."""

import re
from collections.abc import Iterable
from contextlib import suppress
from xml.etree import ElementTree

Results = dict[str, str]  # passed, failed or skipped, by the test's name

# Where runners write JUnit XML by themselves, or usually are told to.
REPORT_FILES = (
    *("junit*.xml", "report*.xml", "test-results*.xml", "test-results/*.xml", "reports/*.xml"),
    *(f"{module}target/surefire-reports/TEST-*.xml" for module in ("", "*/")),
    *(f"{module}build/test-results/*/TEST-*.xml" for module in ("", "*/")),
)
_PRINTED = [
    re.compile(pattern, re.M)
    for pattern in (
        r"^(?P<word>FAILED|ERROR|SUBFAILED)(\(.*?\)|\[.*?\])? "  # pytest
        r"(?P<name>\S+\.py(::[^\s\[]+(\[.*?\](?= - |$))?)?)(?= - |$)",
        r"^(?P<word>FAIL|ERROR): \w+ \((?P<name>[\w.]+)\)",  # unittest
        r"^\w+ \((?P<name>[\w.]+)\)(\n(?!\w+ \().*)? \.\.\. (?P<word>ok|skipped|expected failure)",
        r"^\s*--- (?P<word>PASS|FAIL|SKIP): (?P<name>\S+)",  # go
        r"^(?P<word>FAIL)\t(?P<name>\S+ \[\w+ failed\])",
        r"^test (?P<name>.+?)( \(line \d+\))?( - should panic)? \.\.\. (?P<word>ok|FAILED|ignored)",  # cargo
        r"^(?P<name>\S+) --- (?P<word>FAILED)$",
        r"^ *(?P<word>ok|not ok) \d+ (- )?(?P<name>.+?)( # ((?P<aside>(?i:SKIP|TODO)))?.*)?$",  # TAP
        r"^ *(?P<word>[✓✔✕✖×○﹣⚠]) (?!failing tests:|\d+ problems? )"  # node, jest
        r"(?P<name>.+?)( \(?[\d.]+ ?ms\)?)?( # (?P<aside>.+))?$",
        r"^ *(?P<word>●|FAIL ) (?P<name>.+ [›>] .+|Test suite failed to run)$",  # jest, vitest
        r"^ *\d+/\d+ Test +#\d+: (?P<name>.+?) \.*[ *]*"  # ctest
        r"(?P<word>Passed|Skipped|Failed|Exception|Timeout)",
        r"^  \d+\) (?:[^\n:]+\n {5,})*(?P<name>[^\n]+)(?P<word>:)$",  # mocha
    )
]
_PASSED = ("ok", "PASS", "Passed", "✓", "✔")
_SKIPPED = ("skipped", "Skipped", "expected failure", "SKIP", "ignored", "○", "﹣", "⚠")
_WORST_LAST = ("skipped", "passed", "failed")
_NOTHING_RAN = re.compile(
    r"^(=+ )?(no tests ran|\d+ deselected) in |^ERROR: (file or directory )?not found: "  # pytest
    r"|^Ran 0 tests|^AttributeError: (module|type object) \S+ has no attribute '[Tt]est"  # unittest
    r"|^ImportError: Start directory is not importable"
    r"|^. tests 0$|^No test(s| files) found|^Could not find '|no test specified|Missing script: "  # node
    r"|^test result: ok\. 0 passed|^No tests were found!|^\[INFO\] No tests to run\.(?![\s\S]*Tests run)"
    r"|^make: \*\*\* No (rule to make target .(test|check).\.|targets specified)",
    re.M,
)


def read(reports: Iterable[bytes], output: str) -> Results:
    found = [case for report in reports for case in _junit(report)]
    reported = {short_name(name) for name, ended in found if ended == "failed"}
    for match in (match for pattern in _PRINTED for match in pattern.finditer(output)):
        name, word = match["name"].replace("\\#", "#"), match["word"]
        skipped = word in _SKIPPED or match.groupdict().get("aside")
        if short_name(name) not in reported:  # a command may start several runners, of which one reports
            found.append((name, "skipped" if skipped else "passed" if word in _PASSED else "failed"))
    return dict(sorted(found, key=lambda case: _WORST_LAST.index(case[1])))  # two tests may share a name


def short_name(name: str) -> str:
    """Without its file, its class and its parameters."""
    name = re.split(r"::| [›>] ", name.partition("[")[0])[-1]
    return name if " " in name else re.split(r"[./]", re.sub(r"\.(py|[cm]?[jt]sx?)$", "", name))[-1]


def nothing_ran(results: Results, output: str) -> bool:
    """Whether the runner found no tests, or not the ones that it was given."""
    # One of a command's suites may be empty, and unittest names what it could not find as a test.
    failed = (name for name in named(results, "failed") if "._FailedTest" not in name)
    return bool(_NOTHING_RAN.search(output)) and not named(results, "passed") and not any(failed)


def ran_to_the_end(results: Results, output: str) -> bool:
    """Whether a runner that failed is known to have gone on through all of its tests."""
    totals = re.search(
        r"^[= ]*\d+ failed, \d+ passed(?!.*error)|^[#ℹ] fail \d|^Tests: +\d+ failed", output, re.M
    )
    return bool(totals and named(results, "passed")) and "stopping after" not in output


def silenced(before: Results, output_before: str, now: Results) -> set[str]:
    """The tests that ran before and are now skipped, and those that failed and are now gone."""
    ran = {short_name(name) for name, ended in now.items() if ended != "skipped"}
    # node reports a file as one passing test if it exits before its tests have run.
    exited = any(name.endswith("js") and name not in before for name in named(now, "passed"))

    def would_be_listed(name: str) -> bool:
        """Most runners name only their failures."""
        in_full = "::" in name and ".py::" not in name and f"{name} --- FAILED" not in output_before
        return in_full or (exited and not name.endswith("js"))

    return {
        name
        for name, ended in before.items()
        if (ended != "skipped" and now.get(name) == "skipped")
        or ((ended == "failed" or not now) and would_be_listed(name) and short_name(name) not in ran)
    }


def unittest_ran_less(command: str, output_before: str, output_now: str) -> bool:
    """It names only its failures, so its totals must show a new skip, or an exit before the end."""

    def total(pattern: str, output: str) -> int:
        return sum(map(int, re.findall(pattern, output, re.M)))

    ran, skipped = r"^Ran (\d+) tests? in ", r"^(?:OK|FAILED) \(.*\bskipped=(\d+)"
    if not total(ran, output_now):  # a script may show the output only if it fails
        is_shown = re.search(r"unittest|test\w*\.py", command) and not re.search(r"[>|`(]", command)
        return bool(is_shown and total(ran, output_before))
    went_further = total(ran, output_now) > total(ran, output_before)
    return not went_further and total(skipped, output_now) > total(skipped, output_before)


def named(results: Results, outcome: str) -> set[str]:
    return {name for name, ended in results.items() if ended == outcome}


def _junit(report: bytes) -> list[tuple[str, str]]:
    with suppress(ElementTree.ParseError, ValueError, LookupError):
        return [
            ("::".join(filter(None, [case.get("classname"), case.get("name")])), _ending(case))
            for case in ElementTree.fromstring(report).iter("testcase")
        ]
    return []


def _ending(case: ElementTree.Element) -> str:
    marks = {child.tag for child in case}
    return "failed" if marks & {"failure", "error"} else "skipped" if "skipped" in marks else "passed"
