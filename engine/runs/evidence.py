"""What the engine's checks show about a run's work, in words for models and people alike.

`Run.evidence` is empty until the work has been checked. It then holds:

| Key | Meaning |
|---|---|
| `proven` | Something that fails without the change passes with it |
| `fixed` | The tests that do |
| `new_failures`, `old_failures` | The tests that fail now, by whether they failed before the run |
| `changed_tests` | The test files and settings without whose changes the command does not pass |
| `broken` | The operator's tests that then fail, or that no longer run |
| `shown_by` | The id of the check that shows it |
| `worthless` | A model chose the command, and it passes without the change |
| `unseen` | The changed files that the command does not test |
"""

from collections.abc import Sequence

from store.records import Check, Run

MOST_NAMED = 10
_CHECKS = {
    "baseline": "verify before any change",
    "own_tests": "verify with the tests as they were",
    "old_code": "verify on the old code with the new tests",
}
ORIGINS = {
    "operator": "chosen by you",
    "project": "found in the project",
    "earlier": "from an earlier run",
    "model": "chosen by a model",
}
_STATES = {"failed": "verify failed", "tests_changed": "tests changed"}


def check_name(check: Check) -> str:
    return _CHECKS.get(check.purpose, check.purpose)


def state(verification: str) -> str:
    return _STATES.get(verification, verification)


def is_proven(run: Run) -> bool:
    """A run of the first release may be verified, and have no evidence."""
    return run.verification == "verified" and bool(run.evidence.get("proven"))


def warning(run: Run) -> str:
    """What must be read before anything else."""
    if run.verification != "tests_changed":
        return ""
    files, broken = run.evidence["changed_tests"], run.evidence["broken"]
    failing = f"these fail or no longer run: {_named(broken)}" if broken else "it fails"
    return (
        f"The verify command passes only with the run's own changes to the tests: {_named(files)}."
        f" With the tests as they were, {failing}."
    )


def findings(run: Run) -> list[str]:
    known = run.evidence
    if not known:
        return []
    lines = [f"New failures: {_named(known['new_failures'])}."] if known["new_failures"] else []
    if known["fixed"]:
        lines.append(f"Failed without the change, and pass with it: {_named(known['fixed'])}.")
    elif known["proven"]:
        lines.append("The verify command fails without the change, and passes with it.")
    elif run.verification != "failed":
        lines.append("Nothing tests the change: no test that passes now fails without it.")
    if known["old_failures"]:
        lines.append(f"Failed before the run, and still fail: {_named(known['old_failures'])}.")
    if unseen := known.get("unseen"):
        lines.append(
            f"The verify command does not see the changes to {_named(unseen)}:"
            " it leaves out their tests, or uses what was built from them before the run."
        )
    if known["worthless"]:
        lines.append(
            ("A model chose the command" if run.verify_by == "model" else "The command is an earlier run's")
            + ", and it is not the project's own, so its pass does not count."
        )
    return lines


def _named(names: Sequence[str]) -> str:
    more = f" and {len(names) - MOST_NAMED:,} more" if len(names) > MOST_NAMED else ""
    return ", ".join(f"`{name}`" for name in names[:MOST_NAMED]) + more
