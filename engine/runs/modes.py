"""The four ways in which a stage's seats take turns. Each returns the text of the stage's artifact."""

from collections.abc import Awaitable, Callable

from engine.runs import context
from engine.runs.active import StageFailed
from engine.runs.stage import Steps, instructions
from engine.turn.prompt import Section, bullets
from engine.turn.submissions import Verdict
from store.records import Json, Turn


async def perform(steps: Steps) -> str:
    """A build that changes nothing fails, unless a later one still may. A resume gives it fresh turns."""
    stage, record = steps.stage, steps.run.record
    owes_change = stage.kind == "build" and not steps.run.builds_after(stage)
    unchanged = stage.base if "revision" in stage.spec else record.base
    workspace = steps.run.equipment.workspace
    for attempt in steps.attempts():
        text = await MODES[stage.mode](steps, steps.run.seats(stage), str(attempt))
        if not owes_change or await workspace.tree(record.head) != await workspace.tree(unchanged):
            if _owes_verify(steps):
                await steps.verify("end")
            return text
    raise StageFailed(f"The build changed nothing. {text}".strip())


async def single(steps: Steps, seats: list[str], step: str) -> str:
    return await parallel(steps, seats[:1], step)


async def parallel(steps: Steps, seats: list[str], step: str) -> str:
    stage = steps.stage
    planned = _workstreams(steps, seats) if stage.kind == "build" and "revision" not in stage.spec else []
    owners = [seat for seat in seats if any(workstream["owner"] == seat for workstream in planned)]
    seats = owners or seats

    def task(seat: str) -> str:
        if "revision" in stage.spec:
            return instructions("revision", request=stage.spec["revision"])
        own = bullets(w["task"] for w in planned if w["owner"] == seat and w["task"])
        others = ", ".join(f"@{other}" for other in seats if other != seat)
        parts = [
            instructions(stage.kind),
            instructions("workstream", tasks=own) if own and stage.mode == "parallel" else "",
            instructions("beside" if stage.kind == "build" else "independent", others=others)
            if others
            else "",
        ]
        return "\n\n".join(filter(None, parts))

    title = stage.name.capitalize()
    return _joined(await steps.together(step, [steps.turn(step, seat, title, task(seat)) for seat in seats]))


async def debate(steps: Steps, seats: list[str], step: str) -> str:
    """Everyone speaks in order, round after round, and the first seat rules. Alone, it only rules."""
    stage = steps.stage
    speeches: list[Turn] = []
    talk = "workshop" if stage.kind == "workshop" else "debate"  # only the ruling does the stage's own job

    async def speak(key: str, seat: str, title: str, task: str, kind: str) -> Turn:
        heard = Section("transcript", "The discussion so far", _headed(speeches), elastic=True)
        turn = steps.turn(f"{step}/{key}", seat, title, task, kind=kind, audience=seats, sections=[heard])
        return (await steps.together(f"{step}/{key}", [turn]))[0]

    for round in range(1, stage.spec["rounds"] + 1 if len(seats) > 1 else 0):
        for seat in seats:
            task = instructions("opening" if round == 1 else "rebuttal", stage=stage.name)
            title = f"{stage.name.capitalize()}, round {round}"
            speeches.append(await speak(f"speech{round}", seat, title, task, talk))
    return (await speak("ruling", seats[0], "Ruling", instructions(stage.kind), stage.kind)).artifact


async def review_loop(steps: Steps, seats: list[str], step: str) -> str:
    """The reviewers read side by side and the first seat, the chair, rules. Objections go to the authors."""
    stage, record = steps.stage, steps.run.record
    chair, *reviewers = seats
    text = ""
    for iteration in range(1, stage.spec["max_iterations"] + 1):
        key = f"{step}/{iteration}"
        before = [Section("last_verdict", "What the last review asked for", text, elastic=True)]
        reading = [
            steps.turn(
                f"{key}/review", seat, "Review", instructions(stage.kind), audience=[chair], sections=before
            )
            for seat in reviewers
        ]
        reviews = Section("reviews", "The reviews", _headed(await steps.together(key, reading)), elastic=True)
        ruling = steps.turn(
            f"{key}/verdict",
            chair,
            "Verdict",
            instructions("verdict"),
            kind="review",
            submission=Verdict,
            sections=[*before, reviews],
        )
        [ruled] = await steps.together(key, [ruling])
        record.verdict = "approve" if ruled.submission.get("verdict") == "approve" else "revise"
        text = ruled.artifact or ("Approved." if record.verdict == "approve" else reviews.body)
        if not ruled.submission:
            text = f"The chair gave no verdict, which is no approval.\n\n{text}".strip()
        if record.verdict == "approve" or not record.authors or iteration == stage.spec["max_iterations"]:
            break
        await steps.revise(
            f"{key}/revise", f"Revision {iteration}", instructions("revise", notes=text), text, iteration
        )
        await steps.verify(key)
    return text


MODES: dict[str, Callable[[Steps, list[str], str], Awaitable[str]]] = {
    "single": single,
    "parallel": parallel,
    "debate": debate,
    "review-loop": review_loop,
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
    return _said(turns[0]) if len(turns) == 1 else _headed(turns)


def _headed(turns: list[Turn]) -> str:
    return "\n\n".join(f"### @{turn.seat}: {turn.title}\n{_said(turn)}" for turn in turns)


def _said(turn: Turn) -> str:
    """The artifact, and whatever its author said against it."""
    work = turn.submission
    parts = {
        "": turn.artifact,
        "Blocked: ": work.get("evidence") if turn.outcome == "blocked" else "",
        "Incomplete: ": turn.summary if turn.outcome == "incomplete" else "",
        "Open questions: ": work.get("open_questions"),
    }
    return "\n\n".join(f"{label}{text}" for label, text in parts.items() if text)
