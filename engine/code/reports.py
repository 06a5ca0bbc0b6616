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
        r"^(?P<word>FAILED|ERROR) (?P<name>\S+\.py\S*)",  # pytest
        r"^(?P<word>FAIL|ERROR): \w+ \((?P<name>[\w.]+)\)",  # unittest
        r"^\w+ \((?P<name>[\w.]+)\) \.\.\. (?P<word>ok|skipped)",
        r"^\s*--- (?P<word>PASS|FAIL|SKIP): (?P<name>\S+)",  # go
        r"^(?P<word>FAIL)\t(?P<name>\S+ \[\w+ failed\])",
        r"^test (?P<name>\S+) \.\.\. (?P<word>ok|FAILED|ignored)",  # cargo
        r"^\s*(?P<word>ok|not ok) \d+ (?:- )?(?P<name>[^#\n]+?)$",  # TAP
        r"^\s*ok \d+ (?:- )?(?P<name>[^#\n]+?) # (?P<word>SKIP|TODO)",
        r"^\s*(?P<word>[✓✔✕✖×○﹣]) (?!failing tests:)"  # node, jest
        r"(?P<name>.+?)(?: \(?[\d.]+ ?ms\)?)?(?: # \w+)?$",
        r"^\s*(?P<word>●|FAIL ) (?P<name>.+ [›>] .+|Test suite failed to run)$",  # jest, vitest
    )
]
_PASSED = ("ok", "PASS", "✓", "✔")
_SKIPPED = ("skipped", "SKIP", "TODO", "ignored", "○", "﹣")
_WORST_LAST = ("skipped", "passed", "failed")


def read(reports: Iterable[bytes], output: str) -> Results:
    found = [case for report in reports for case in _junit(report)]
    for pattern in _PRINTED[1:] if found else _PRINTED:
        for match in pattern.finditer(output):
            word = match["word"]
            found.append(
                (match["name"], "passed" if word in _PASSED else "skipped" if word in _SKIPPED else "failed")
            )
    return dict(sorted(found, key=lambda case: _WORST_LAST.index(case[1])))  # two tests may share a name


def named(results: Results, outcome: str) -> set[str]:
    return {name for name, ended in results.items() if ended == outcome}


def _junit(report: bytes) -> list[tuple[str, str]]:
    with suppress(ElementTree.ParseError, ValueError):
        return [
            ("::".join(filter(None, [case.get("classname"), case.get("name")])), _ending(case))
            for case in ElementTree.fromstring(report).iter("testcase")
        ]
    return []


def _ending(case: ElementTree.Element) -> str:
    marks = {child.tag for child in case}
    return "failed" if marks & {"failure", "error"} else "skipped" if "skipped" in marks else "passed"
