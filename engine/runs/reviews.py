"""Reviews and tests: a verdict, the authors' answer to an objection, and a second look at that alone."""

from engine.runs.active import StageFailed, decisions, restore
from engine.runs.stage import Steps, failed, headed, instructions, require, said
from engine.turn.prompt import Section
from store.records import Turn


async def review_loop(steps: Steps, seats: list[str], step: str) -> str:
    """The reviewers read side by side and the first seat, the chair, rules. Any one of them may fail."""
    chair, *others = seats
    task, key = instructions(steps.stage.kind), f"{step}/1"
    reading = [steps.turn(f"{key}/review", seat, "Review", task, audience=[chair]) for seat in others]
    reviews = [turn for turn in await steps.together(key, reading, spare=True) if not failed(turn)]
    heard = Section("reviews", "The other reviews", headed(reviews), elastic=True)
    task = "\n\n".join([instructions("review"), *([instructions("chair")] if reviews else [])])
    ruling = steps.turn(f"{key}/verdict", chair, "Verdict", task, kind="review", sections=[heard])
    [ruled] = await steps.together(key, [ruling], spare=True)
    stand_ins = sorted(
        (turn for turn in reviews if verdict(turn)), key=lambda turn: verdict(turn) == "approve"
    )
    if failed(ruled) and not stand_ins:
        require([ruled])
    return await settle(steps, stand_ins[:1] if failed(ruled) else [ruled], step, "review")


async def settle(steps: Steps, rulings: list[Turn], step: str, kind: str) -> str:
    """Send an objection to the authors while the stage has passes left. Returns all that was said."""
    stage, record = steps.stage, steps.run.record
    passes = stage.spec["max_iterations"] if stage.mode == "review-loop" or kind == "test" else 1
    # A tester's approval does not lift what the review still holds against the work.
    approved = (record.verdict, record.objection) if kind == "test" else ("approve", "")
    log: list[str] = []
    for number in range(1, passes + 1):
        log += map(_ruled, rulings)
        objectors = [turn for turn in rulings if verdict(turn) != "approve"]
        objection = "\n\n".join(map(_ruled, objectors))
        record.verdict, record.objection = ("revise", objection) if objectors else approved
        if not objectors or not record.authors or number == passes:
            break
        key, before = f"{step}/{number}", decisions(record)
        task = instructions("revise", notes=objection)
        answers = [
            f"@{turn.seat} {'revised it' if turn.wrote else 'changed nothing'}: {said(turn)}"
            for turn in await steps.revise(f"{key}/revise", f"Revision {number}", task, objection)
        ]
        log += answers
        try:
            await steps.verify(key)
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


def _ruled(turn: Turn) -> str:
    stance = {"approve": "approves", "revise": "objects"}.get(
        verdict(turn), "gave no verdict, so has not approved"
    )
    return f"@{turn.seat} {stance}: {said(turn)}".removesuffix(": ")
