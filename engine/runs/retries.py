"""What a small model is asked on a fresh attempt. Asked in the same words, it repeats its mistake."""

from dataclasses import dataclass

from engine.code.gaps import GAP, with_gaps
from engine.code.gather import Suspect
from engine.runs import briefing
from engine.runs.active import ActiveRun
from engine.turn.prompt import fill

_PLACES = (0, 1, 0, 0, 1, 2, 0, None, 0, 1, 3, 0, 1, 2, 0)  # among the suspects; None is the usual request
_WAYS = ("text_rewrite", "text_gap", "text_blame", "text_gap", "text_gap")  # for each suspect in turn
_GAPS = (0, 1, 0, 2, 0, 3, 4)  # the likeliest line is the faulty one about half the time


@dataclass(frozen=True)
class Retry:
    request: str = ""  # for one function; "" is the usual request
    hides_files: bool = False


async def retry(run: ActiveRun, window: int, missed: int, first_patch: str) -> Retry:
    """After so many misses. The function that the model first chose to change is suspected most."""
    found = await briefing.suspects(run, window)
    if not found or _PLACES[(missed - 1) % len(_PLACES)] is None:
        return Retry()
    found = sorted(found, key=lambda one: not _changes(first_patch, one))
    *earlier, suspect = _in_turn(found, missed)
    *tried, way = (_WAYS[n % len(_WAYS)] for n in range(earlier.count(suspect) + 1))
    code = suspect.code
    if way == "text_gap":
        failure = await briefing.baseline_failure(run)
        number = _GAPS[tried.count(way) % len(_GAPS)]
        gapped = with_gaps(suspect.header, suspect.body, run.record.brief, failure, number)
        code, way = (gapped, way) if gapped else (code, "text_rewrite")
    request = fill(way, __package__, code=briefing.block(suspect.path, code), name=suspect.name, gap=GAP)
    return Retry(request, hides_files=way == "text_gap")


def _in_turn(found: list[Suspect], count: int) -> list[Suspect]:
    """The suspects of so many retries. A lesser one of a single line gets only one."""
    chosen: list[Suspect] = []
    for one in (found[place % len(found)] for place in _PLACES[:count] if place is not None):
        chosen.append(found[0] if one.is_one_line and one in chosen else one)
    return chosen


def _changes(patch: str, suspect: Suspect) -> bool:
    return f" a/{suspect.path}\n" in patch and any(
        f"\n-{line}\n" in patch or f"\n {line}\n+" in patch
        for line in suspect.body.splitlines()
        if line.strip()
    )
