"""Reviews and tests: a verdict, the authors' answer to an objection, and a second look at that alone."""

from engine.runs.active import StageFailed, decisions, restore
from engine.runs.evidence import is_proven
from engine.runs.stage import Steps, absences, answer, failed, headed, instructions, require, said
from engine.turn.prompt import Section, fill
from store.records import Turn

SMALL_MODEL_LOOKS = 3  # in each of which it must object, to send back work that a test proves


async def review_loop(steps: Steps, seats: list[str], step: str) -> str:
    """The reviewers read side by side and the first seat, the chair, rules. Any one of them may fail."""
    chair, *others = seats
    task, key = instructions(steps.stage.kind), f"{step}/1"
    reading = [steps.turn(f"{key}/review", seat, "Review", task, audience=[chair]) for seat in others]
    turns = await steps.together(key, reading, spare=True)
    reviews = [turn for turn in turns if not failed(turn)]
    heard = Section("reviews", "The other reviews", headed(reviews), elastic=True)
    task = "\n\n".join([instructions("review"), *([instructions("chair")] if reviews else [])])
    ruling = steps.turn(f"{key}/verdict", chair, "Verdict", task, kind="review", sections=[heard])
    rulings = await steps.together(key, [ruling], spare=True)
    missing = absences([*turns, *rulings])
    if failed(rulings[0]):  # the others' verdicts then decide
        rulings = [turn for turn in reviews if verdict(turn)] or rulings
    require(rulings)
    advice = [ruled(turn) for turn in reviews if turn not in rulings]
    for number in range(2, SMALL_MODEL_LOOKS + 1):
        if not _is_a_weak_objection(steps, rulings):
            break
        look = steps.turn(
            f"{key}/verdict/{number}",
            chair,
            "Another look",
            task,
            kind="review",
            sections=[heard],
            temperature=0.9,
        )
        if verdict((again := await steps.together(key, [look], spare=True))[0]) == "approve":
            advice, rulings = [*advice, *map(ruled, rulings), "A fresh look did not repeat that."], again
    return "\n\n".join([*missing, *advice, await settle(steps, rulings, step, "review")])


def _is_a_weak_objection(steps: Steps, rulings: list[Turn]) -> bool:
    """A small free model objects to sound work now and then, and its revisions tend to break it."""
    route = rulings[0].route
    is_small = "text_protocol" in route and bool(route.get("free"))
    return is_small and verdict(rulings[0]) == "revise" and is_proven(steps.run.record)


async def settle(steps: Steps, rulings: list[Turn], step: str, kind: str) -> str:
    """Send an objection to the authors while the stage has passes left. Returns all that was said."""
    stage, record = steps.stage, steps.run.record
    passes = stage.spec["max_iterations"] if stage.mode == "review-loop" or kind == "test" else 1
    # A tester's approval does not lift what the review still holds against the work.
    approved = (record.verdict, record.objection) if kind == "test" else ("approve", "")
    log: list[str] = []
    for number in range(1, passes + 1):
        log += map(ruled, rulings)
        objectors = [turn for turn in rulings if verdict(turn) != "approve"]
        objection = "\n\n".join(map(ruled, objectors))
        record.verdict, record.objection = ("revise", objection) if objectors else approved
        if all(map(_stopped, objectors)) or not record.authors or number == passes:
            break
        key, before = f"{step}/{number}", decisions(record)
        task = instructions("revise", notes=objection)
        revised = steps.revise(f"{key}/revise", f"Revision {number}", task, objection, answers_objection=True)
        answers = list(map(answer, await revised))
        log += answers
        try:
            if repairs := await steps.verify(key):
                answers.append(f"Verify then failed. {repairs}")
                log += answers[-1:]
        except StageFailed:
            if before["verification"] == "failed" or not before["evidence"]:
                raise
            restore(record, before)
            log.append("The revision failed the verify command, so the work from before it stands.")
            break
        answered = Section("answers", "The authors' answer", "\n\n".join(answers), elastic=True)
        earlier = Section("last_verdict", "What you objected to", objection, elastic=True)
        again = [
            steps.turn(
                f"{step}/{number + 1}/verdict",
                turn.seat,
                "Second look",
                instructions("recheck"),
                kind=kind,
                sections=[earlier, answered],
                news=[answered],
            )
            for turn in objectors
        ]
        rulings = await steps.together(f"{step}/{number + 1}", again)
    return "\n\n".join(log)


def verdict(turn: Turn) -> str:
    return str(turn.submission.get("verdict") or "")


def _stopped(turn: Turn) -> bool:
    """A guard ended it before it had its say, so the authors have nothing to answer."""
    return turn.outcome == "incomplete" and turn.summary != fill("rescue_declined")


def ruled(turn: Turn) -> str:
    stance = {"approve": "approves", "revise": "objects"}.get(
        verdict(turn), "gave no verdict, so has not approved"
    )
    return f"@{turn.seat} {stance}: {said(turn)}".removesuffix(": ")
