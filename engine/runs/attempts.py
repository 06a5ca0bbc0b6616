"""Several candidates for one build, of which the engine's evidence picks one.

They are built side by side if the operator asks for them. Otherwise another follows only one that came
to nothing: on a better model after a cheap start, or on the same one if it costs nothing.
"""

from dataclasses import dataclass

from engine.core.tasks import side_by_side
from engine.runs import briefing
from engine.runs.active import decisions, restore
from engine.runs.stage import Steps, failed, require, said
from store.records import Check, Json, Phase, Turn

FREE_ATTEMPTS = 4
FREE_REPAIRS = 1  # in each
FREE_TEXT_ATTEMPTS = 16  # of one reply each: a small model does better afresh than in a repair
RETRY_TEMPERATURE = 0.9
_MODELS_OWN_FAULT = ("", "stall", "max_iter", "error", "max_tokens")


@dataclass(frozen=True)
class _Candidate:
    turn: Turn
    decided: Json  # the run as it is with this candidate
    check: Check | None
    added: int
    removed: int
    files: int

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
    return said(best.turn)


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
        retry = bool(candidates)
        turn = await steps.turn(
            key,
            seats[0],
            title,
            task,
            setbacks=int(retry),
            one_block=await _retry_request(steps, candidates) if as_text else "",
            temperature=RETRY_TEMPERATURE if retry and candidates[-1].turn.route.get("free") else None,
        )
        steps.absorb(turn)
        free = bool(turn.route.get("free")) and record.attempts != 1
        as_text = free and bool(await steps.run.store.last(Phase, "turn_id = ? AND text_protocol", turn.id))
        repairs = FREE_REPAIRS if free and not as_text else 0
        candidates.append(last := await _judged(steps, turn, key, repairs))
        if steps.crew_wanted or turn.error_kind not in _MODELS_OWN_FAULT:
            return candidates
        if free:
            missed = not last.files or record.verification in ("failed", "tests_changed")
            again = missed and len(candidates) < (FREE_TEXT_ATTEMPTS if as_text else FREE_ATTEMPTS)
        else:
            again = not last.files and bool(turn.route.get("cheap"))
        if not again:
            return candidates
        restore(record, start)
        title, key = f"Attempt {len(candidates) + 1}", f"{step}/attempt/{len(candidates) + 1}"


async def _retry_request(steps: Steps, earlier: list[_Candidate]) -> str:
    run = steps.run
    model = (await run.equipment.turns.services.models()).get(earlier[-1].turn.route["chain"][0])
    untouched = run.record.head == run.record.base  # which is what the suspects were taken from
    return await briefing.retry_request(run, model.window, len(earlier)) if model and untouched else ""


async def _judged(steps: Steps, turn: Turn, key: str, repairs: int) -> _Candidate:
    run, record = steps.run, steps.run.record
    await steps.adopt(key, turn)
    check = None
    if turn.wrote and record.verify and not failed(turn) and not steps.crew_wanted:
        check = await steps.repaired(f"{key}/end/1", repairs, spare=True)
    changes = await run.once(run.equipment.workspace.changes, steps.stage.base, record.head)
    added, removed = sum(c.added for c in changes), sum(c.removed for c in changes)
    return _Candidate(turn, decisions(record), check, added, removed, len(changes))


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
