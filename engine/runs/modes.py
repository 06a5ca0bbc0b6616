"""The four ways in which a stage's seats take turns. Each returns the text of the stage's artifact."""

from collections.abc import Awaitable, Callable

from engine.runs import attempts, context, reviews
from engine.runs.active import StageFailed
from engine.runs.stage import Steps, absences, failed, headed, instructions, require, said
from engine.turn.prompt import Section, bullets
from store.records import Json, Turn


async def perform(steps: Steps) -> str:
    """A build that changes nothing fails, unless a later one still may. A resume gives it fresh turns."""
    stage, record = steps.stage, steps.run.record
    owes_change = stage.kind == "build" and not steps.run.builds_after(stage)
    unchanged = stage.base if "revision" in stage.spec else record.base
    workspace = steps.run.equipment.workspace
    for number in steps.tries():
        text = await MODES[stage.mode](steps, steps.run.seats(stage), str(number))
        if steps.crew_wanted:
            return text
        if not owes_change or await workspace.tree(record.head) != await workspace.tree(unchanged):
            repairs = await steps.verify("end") if _owes_verify(steps) else ""
            return f"{text}\n\nVerify failed. {repairs}" if repairs else text
    raise StageFailed(f"The build changed nothing. {text}".strip())


async def side_by_side(steps: Steps, seats: list[str], step: str) -> str:
    """Each seat takes one turn: all of them in the mode `parallel`, and the first in `single`."""
    stage, record = steps.stage, steps.run.record
    title = stage.name.capitalize()
    if "revision" in stage.spec:
        task = instructions("revision", request=stage.spec["revision"])
        return _joined(await steps.together(step, [steps.turn(step, seats[0], title, task, news=())]))
    first_build = stage.kind == "build" and record.head == record.base
    if first_build and record.attempts > 1:
        return await attempts.build(steps, seats, step, instructions("build"))
    seats = seats if stage.mode == "parallel" else seats[:1]
    planned = _workstreams(steps, seats) if stage.kind == "build" else []
    owners = [seat for seat in seats if any(workstream["owner"] == seat for workstream in planned)]
    seats = owners or seats

    def task_of(seat: str) -> str:
        own = bullets(w["task"] for w in planned if w["owner"] == seat and w["task"])
        others = ", ".join(f"@{other}" for other in seats if other != seat)
        parts = [
            instructions("answer" if stage.spec["shipped"] and stage.name == "answer" else stage.kind),
            instructions("workstream", tasks=own) if own and stage.mode == "parallel" else "",
            instructions("beside" if stage.kind == "build" else "independent", others=others)
            if others
            else "",
        ]
        return "\n\n".join(filter(None, parts))

    if first_build and len(seats) == 1 and not steps.run.builds_after(stage):
        return await attempts.build(steps, seats, step, task_of(seats[0]))
    asked = [steps.turn(step, seat, title, task_of(seat)) for seat in seats]
    turns = await steps.together(step, asked, spare=stage.kind != "build")
    require(turns if all(map(failed, turns)) else ())
    missing = absences(turns)
    turns = [turn for turn in turns if not failed(turn)]
    judges = stage.kind in ("review", "test") and record.authors and not steps.run.builds_after(stage)
    unfinished = [turn for turn in turns if stage.kind == "review" and turn.outcome == "incomplete"]
    if judges and (rulings := [turn for turn in turns if reviews.verdict(turn)] or unfinished):
        others = [reviews.ruled(turn) for turn in turns if turn not in rulings]
        return "\n\n".join([*missing, *others, await reviews.settle(steps, rulings, step, stage.kind)])
    return "\n\n".join([_joined(turns), *missing])


async def debate(steps: Steps, seats: list[str], step: str) -> str:
    """Everyone speaks in order, until nobody disagrees, and the first seat rules. Alone, it only rules."""
    stage = steps.stage
    speeches: list[Turn] = []
    talk = "workshop" if stage.kind == "workshop" else "debate"  # only the ruling does the stage's own job

    async def speak(key: str, seat: str, title: str, task: str, kind: str) -> Turn:
        heard = Section("transcript", "The discussion so far", headed(speeches), elastic=True)
        turn = steps.turn(f"{step}/{key}", seat, title, task, kind=kind, audience=seats, sections=[heard])
        return (await steps.together(f"{step}/{key}", [turn], spare=key != "ruling"))[0]

    for round in range(1, stage.spec["rounds"] + 1 if len(seats) > 1 else 0):
        task = instructions("opening" if round == 1 else "rebuttal", stage=stage.name)
        answers = []
        for seat in seats:
            speech = await speak(
                f"speech{round}", seat, f"{stage.name.capitalize()}, round {round}", task, talk
            )
            if not failed(speech):
                answers += [speech] if speeches else []  # the very first speaker has nobody to agree with
                speeches.append(speech)
        if all(reviews.verdict(answer) == "approve" for answer in answers):
            break
    return said(await speak("ruling", seats[0], "Ruling", instructions(stage.kind), stage.kind))


MODES: dict[str, Callable[[Steps, list[str], str], Awaitable[str]]] = {
    "single": side_by_side,
    "parallel": side_by_side,
    "debate": debate,
    "review-loop": reviews.review_loop,
}


def _owes_verify(steps: Steps) -> bool:
    stage, record = steps.stage, steps.run.record
    if record.verification == "failed":  # a later build was to mend it, and tags may have ruled that out
        return stage.kind == "build" or not steps.run.builds_after(stage)
    tested = ("head", "verify", "setup")
    return stage.kind == "build" or any(getattr(record, name) != stage.before[name] for name in tested)


def _workstreams(steps: Steps, seats: list[str]) -> list[Json]:
    """One whose owner no longer builds, having left the org, goes to the first seat."""
    builders = {*seats, *context.builders(steps.run, steps.stage), *steps.run.record.authors}
    return [w if w["owner"] in builders else w | {"owner": seats[0]} for w in steps.run.record.workstreams]


def _joined(turns: list[Turn]) -> str:
    return said(turns[0]) if len(turns) == 1 else headed(turns)
