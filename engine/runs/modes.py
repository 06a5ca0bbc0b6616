"""The four ways in which a stage's seats take turns. Each returns the text of the stage's artifact."""

from collections.abc import Awaitable, Callable

from engine.runs.active import StageFailed
from engine.runs.stage import Steps, instructions
from engine.turn.prompt import Section, bullets
from engine.turn.submissions import Verdict
from store.records import Turn


async def perform(steps: Steps) -> str:
    """A build that changes nothing fails, unless a later one still may. A resume gives it fresh turns."""
    stage, record = steps.stage, steps.run.record
    seats = stage.seats[:1] if _small(steps) else stage.seats
    last_build = stage.kind == "build" and not any(s.kind == "build" for s in steps.run.after(stage))
    unchanged = stage.base if "revision" in stage.spec else record.base
    workspace = steps.run.equipment.workspace
    for attempt in range(1, stage.attempt + 1):
        text = await MODES[stage.mode](steps, seats, str(attempt))
        if not last_build or await workspace.tree(record.head) != await workspace.tree(unchanged):
            if stage.kind == "build" or record.head != stage.base:
                await steps.verify("end")
            return text
    raise StageFailed(f"The build changed nothing. {text}".strip())


async def single(steps: Steps, seats: list[str], step: str) -> str:
    return await parallel(steps, seats[:1], step)


async def parallel(steps: Steps, seats: list[str], step: str) -> str:
    stage = steps.stage
    planned = steps.run.record.workstreams if stage.kind == "build" and "revision" not in stage.spec else []
    owners = [seat for seat in seats if any(workstream["owner"] == seat for workstream in planned)]
    seats = owners or seats

    def task(seat: str) -> str:
        if "revision" in stage.spec:
            return instructions("revision", request=stage.spec["revision"])
        own = bullets(workstream["task"] for workstream in planned if workstream["owner"] == seat)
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

    async def speak(key: str, seat: str, title: str, task: str) -> Turn:
        heard = Section("transcript", "The discussion so far", _headed(speeches), elastic=True)
        turn = steps.turn(f"{step}/{key}", seat, title, task, audience=seats, sections=[heard])
        return (await steps.together(f"{step}/{key}", [turn]))[0]

    for round in range(1, stage.spec["rounds"] + 1 if len(seats) > 1 else 0):
        for seat in seats:
            task = instructions("opening" if round == 1 else "rebuttal", stage=stage.name)
            speeches.append(
                await speak(f"speech{round}", seat, f"{stage.name.capitalize()}, round {round}", task)
            )
    return (await speak("ruling", seats[0], "Ruling", instructions(stage.kind))).artifact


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


def _small(steps: Steps) -> bool:
    return bool(steps.stage.spec["shipped"]) and "small" in steps.run.record.tags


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
