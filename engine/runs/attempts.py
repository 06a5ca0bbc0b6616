"""Several candidates for one build, of which the engine's evidence picks one.

They are built side by side if the operator asks for them. Otherwise another follows only one that came
to nothing: on a better model after a cheap start, or on the same one if it costs nothing.
"""

import asyncio
from dataclasses import dataclass, replace

from engine.code.parts import parts
from engine.code.risks import risks
from engine.code.syntax import is_test, language
from engine.core.tasks import side_by_side
from engine.runs import briefing, context
from engine.runs.active import decisions, restore
from engine.runs.evidence import is_proven
from engine.runs.retries import Retry, retry
from engine.runs.stage import Steps, failed, instructions, require, said
from engine.runs.trees import texts
from store.records import Check, Json, Turn

FREE_ATTEMPTS = 4
FREE_REPAIRS = 1  # in each
FREE_TEXT_ATTEMPTS = 16  # of one reply each: a small model does better afresh than in a repair
SECOND_OPINIONS = 2  # more attempts after one that passes and looks risky
RETRY_TEMPERATURES = (0.9, 1.2, 1.5)  # each answer that brings nothing new moves on to the next
MOST_PARTS = 4  # of one attempt, each verified alone
PARTS_SECONDS = 20  # for their tests together
_MODELS_OWN_FAULT = ("", "stall", "max_iter", "error", "max_tokens")


@dataclass(frozen=True)
class _Candidate:
    turn: Turn
    decided: Json  # the run as it is with this candidate
    check: Check | None
    added: int
    removed: int
    files: int
    patch: str
    risks: int
    is_part: bool = False  # of what its turn wrote

    @property
    def missed(self) -> bool:
        return not self.files or self.decided["verification"] in ("failed", "tests_changed")

    @property
    def merit(self) -> tuple[int, ...]:
        standing = ["failed", "tests_changed", "unverified", "verified"].index(self.decided["verification"])
        shown = self.decided["evidence"]
        failures = len(shown.get("new_failures", ())) + len(shown.get("old_failures", ()))
        finished = self.turn.outcome == "delivered"
        return (
            self.files > 0,
            not failed(self.turn),  # what a failed turn left is unverified only because it was never tested
            standing,
            shown.get("proven", False),
            -failures,
            finished,
            -self.risks,
            -self.removed,
            -self.added,
        )


async def build(steps: Steps, seats: list[str], step: str, task: str) -> str:
    record = steps.run.record
    candidates = await (_side_by_side if record.attempts > 1 else _one_after_another)(
        steps, seats, step, task
    )
    best = candidates[-1] if steps.crew_wanted else max(reversed(candidates), key=lambda one: one.merit)
    restore(record, best.decided)
    if len(candidates) > 1:
        record.candidates = [_described(n, one, one is best) for n, one in enumerate(candidates, 1)]
    steps.last_check = best.check
    await steps.run.store.save(record)
    require([best.turn])
    return said(best.turn) + (f"\n\n{instructions('part_kept')}" if best.is_part else "")


async def _side_by_side(steps: Steps, seats: list[str], step: str, task: str) -> list[_Candidate]:
    record = steps.run.record
    turns = await side_by_side(
        steps.turn(f"{step}/attempt/{n}", seats[(n - 1) % len(seats)], f"Attempt {n}", task, candidate=n)
        for n in range(1, record.attempts + 1)
    )
    for turn in reversed(turns):  # one verify command judges them all
        steps.absorb(turn)
    start, candidates = decisions(record), []
    for turn in turns:
        restore(record, start)
        candidates.append(await _judged(steps, turn, f"{step}/attempt/{turn.candidate}", repairs=0))
    return candidates


async def _one_after_another(steps: Steps, seats: list[str], step: str, task: str) -> list[_Candidate]:
    record, candidates = steps.run.record, list[_Candidate]()
    start, title, key = decisions(record), steps.stage.name.capitalize(), step
    as_text = False
    while True:
        turn = await steps.turn(
            key,
            seats[0],
            title,
            task,
            setbacks=int(bool(candidates)),
            retry=await _retry(steps, candidates) if as_text else Retry(),
            temperature=_temperature(candidates),
        )
        steps.absorb(turn)
        free = bool(turn.route.get("free")) and record.attempts != 1
        as_text = free and "text_protocol" in turn.route
        repairs = FREE_REPAIRS if free and not as_text else 0
        last = await _judged(steps, turn, key, repairs)
        if as_text and (last.missed or last.risks):
            last = await _best_part(steps, last, key)
        candidates.append(last)
        if steps.crew_wanted or turn.error_kind not in _MODELS_OWN_FAULT:
            return candidates
        if free:
            again = _wants_another(candidates, as_text)
        else:
            again = not last.files and bool(turn.route.get("cheap"))
        if not again:
            return candidates
        restore(record, start)
        title, key = f"Attempt {len(candidates) + 1}", f"{step}/attempt/{len(candidates) + 1}"


def _wants_another(candidates: list[_Candidate], as_text: bool) -> bool:
    if len(candidates) >= (FREE_TEXT_ATTEMPTS if as_text else FREE_ATTEMPTS):
        return False
    passed = [n for n, one in enumerate(candidates, 1) if not one.missed]
    if not passed:
        return True
    doubted = as_text and all(candidates[n - 1].risks for n in passed)
    return doubted and len(candidates) < passed[0] + SECOND_OPINIONS


def _temperature(earlier: list[_Candidate]) -> float | None:
    if not earlier or not earlier[-1].turn.route.get("free"):
        return None
    stale = len(earlier) - len({one.patch for one in earlier} - {""})
    return RETRY_TEMPERATURES[min(stale, len(RETRY_TEMPERATURES) - 1)]


async def _retry(steps: Steps, earlier: list[_Candidate]) -> Retry:
    run = steps.run
    model = (await run.equipment.turns.services.models()).get(earlier[-1].turn.route["chain"][0])
    untouched = run.record.head == run.record.base  # which is what the suspects were taken from
    return await retry(run, model.window, len(earlier), earlier[0].patch) if model and untouched else Retry()


async def _judged(steps: Steps, turn: Turn, key: str, repairs: int) -> _Candidate:
    await steps.adopt(key, turn)
    return await _verified(steps, turn, key, repairs)


async def _best_part(steps: Steps, whole: _Candidate, key: str) -> _Candidate:
    """A part of a fix to one file that is proven to work where the whole failed or looked risky."""
    run, record, base = steps.run, steps.run.record, steps.stage.base
    workspace, path = run.equipment.workspace, next(iter(whole.turn.wrote), "")
    if not whole.check or whole.check.status == "denied" or whole.files != 1:
        return whole
    if not language(path) or is_test(path) or not await briefing.failed_baseline(run):
        return whole
    before, after = [(await texts(workspace, commit, [path])).get(path, "") for commit in (base, record.head)]
    most = min(MOST_PARTS, int(PARTS_SECONDS / max(whole.check.seconds, 1)))
    for text in await asyncio.to_thread(parts, path, before, after, most):
        record.head = await workspace.overlay(base, base, [], {path: text.encode(errors="surrogateescape")})
        part = await _verified(steps, whole.turn, key, repairs=0)
        if is_proven(record) and (whole.missed or part.risks < whole.risks):
            return replace(part, is_part=True)
    restore(record, whole.decided)
    return whole


async def _verified(steps: Steps, turn: Turn, key: str, repairs: int) -> _Candidate:
    run, record = steps.run, steps.run.record
    check = None
    if turn.wrote and record.verify and not failed(turn) and not steps.crew_wanted:
        check = await steps.repaired(f"{key}/end/1", repairs, spare=True)
    changes = await run.once(run.equipment.workspace.changes, steps.stage.base, record.head)
    added, removed = sum(c.added for c in changes), sum(c.removed for c in changes)
    patch = await run.once(context.readable_diff, run.equipment.workspace, steps.stage.base, record.head)
    failing = await briefing.failed_baseline(run)  # only the fix for a failing test should be small
    signs = risks(patch, failing.output) if failing else 0
    return _Candidate(turn, decisions(record), check, added, removed, len(changes), patch, signs)


def _described(number: int, candidate: _Candidate, chosen: bool) -> Json:
    return {
        "number": number,
        "chosen": chosen,
        "seat": candidate.turn.seat,
        "turn": candidate.turn.id,
        "commit": candidate.decided["head"],
        "verification": candidate.decided["verification"],
        "proven": candidate.decided["evidence"].get("proven", False),
        "evidence": candidate.decided["evidence"],
        "files": candidate.files,
        "added": candidate.added,
        "removed": candidate.removed,
    }
