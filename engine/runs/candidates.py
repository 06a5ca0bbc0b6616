"""Reading the attempts that a run has on record. `engine.runs.attempts` makes them."""

from dataclasses import replace

from engine.core.errors import Misuse
from engine.runs import evidence
from store.records import Json, Run


def describe(one: Json) -> str:
    state = evidence.state(one["verification"]) + (", shown by a test" if one["proven"] else "")
    size = f"+{one['added']} -{one['removed']} in {one['files']} file{'' if one['files'] == 1 else 's'}"
    facts = f"{state}, {size}" if one["files"] else "no change"
    return f"{facts} (chosen)" if one["chosen"] else facts


def as_attempt(run: Run, number: int) -> Run:
    """The run with that attempt's files for its result, to be read and never saved."""
    if not 1 <= number <= len(run.candidates):
        had = f"{len(run.candidates)} attempts" if run.candidates else "only one attempt"
        raise Misuse(f"Run {run.id} had {had}, so there is no attempt {number} to compare.")
    one = run.candidates[number - 1]
    return replace(run, head=one["commit"], verification=one["verification"], evidence=one["evidence"])
