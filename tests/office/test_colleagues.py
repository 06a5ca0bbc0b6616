"""Asks, answers, people, and the cap on seats that keep waking each other."""

from tests.office.rig import ROLES, answer, mails, results, seats, steps, talk, task_of, turns
from tests.support.vendor import call, say


def asking(target):
    return steps(call("a2a_ask", target=target, brief="Which sign?"), answer("I have asked."))


def passing_on(seen):
    return say("", answer(f"I hear: {task_of(seen).splitlines()[2]}"))


async def test_an_answer_wakes_the_asker_in_its_own_thread_at_the_depth_of_the_ask(world):
    world.vendor.script = seats(
        ada={"Find": asking("Cy Marsh"), "answers": passing_on}, cy=steps(answer("Plus."))
    )
    async with world.crew() as crew:
        assert await talk(crew, "ada", "Find out.", thread="sums") == ["I have asked.", "I hear: Plus."]
        assert [(t.seat, t.depth, t.chain) for t in await turns(crew)] == [
            ("ada", 0, []),
            ("cy", 1, ["ada"]),
            ("ada", 1, ["ada", "cy"]),
        ]


async def test_what_a_colleague_learns_from_a_third_reaches_the_first_asker(world):
    world.vendor.script = seats(
        ada={"Find": asking("ben"), "answers": passing_on},
        ben={"asks you": asking("cy"), "answers": passing_on},
        cy=steps(answer("Plus.")),
    )
    async with world.crew() as crew:
        await talk(crew, "ada", "Find out.")
        assert "I hear: Plus." in (await turns(crew, "ada"))[-1].task


async def test_a_failed_answering_turn_still_tells_the_asker(world):
    world.vendor.script = seats(
        ada={"Find": asking("cy"), "answers": passing_on}, cy=steps(say(stop="refusal"))
    )
    async with world.crew() as crew:
        assert "No answer: the turn ended as refusal" in (await talk(crew, "ada", "Find out."))[1]


async def test_seats_that_always_ask_each_other_stop_at_the_depth_cap(world):
    world.vendor.script = seats(ada=asking("ben"), ben=asking("ada"))
    async with world.crew() as crew:
        await talk(crew, "ada", "Go.")
        taken = await turns(crew)
        assert {(t.depth, t.error_kind) for t in taken} == {(0, ""), (1, ""), (2, ""), (3, "depth_cap")}


async def test_seats_that_mention_and_assign_each_other_stop_at_the_depth_cap(world):
    world.vendor.script = seats(
        ben=steps(
            call("comment_on_work_item", item="WORK-1", body="Yours, @cy."),
            answer("Sent.", "comment_on_work_item"),
        ),
        cy=steps(
            call("create_work_item", title="No, yours", assignee="ben"), answer("Sent.", "create_work_item")
        ),
    )
    async with world.crew() as crew:
        await crew.office.tracker.create("Hot potato", assignee="ben")
        await crew.open_office(schedules=False)
        assert not await crew.office.idle()
        *worked, stopped = await turns(crew)
        assert [t.status for t in worked] == ["done"] * 3
        assert (stopped.error_kind, stopped.chain) == ("depth_cap", ["ben", "cy", "ben"])
        assert "@cy will not act on it" in (await results(crew, "comment_on_work_item"))[-1]


async def test_asking_oneself_an_ambiguous_name_or_twice_is_refused(world):
    world.org(roles=[*ROLES, {"name": "Cy Marsh", "handle": "cy2"}])
    asks = [call("a2a_ask", target=target, brief="Well?") for target in ("ada", "Cy Marsh", "ben", "@Ben")]
    world.vendor.script = seats(
        ada={"Ask around": steps([*asks, call("lookup_colleague", query="Arithmetic")], answer("Ok."))}
    )
    async with world.crew() as crew:
        await talk(crew, "ada", "Ask around.")
        oneself, ambiguous, asked, again = await results(crew, "a2a_ask")
        assert (
            "yourself" in oneself and "cy, cy2" in ambiguous and "wakes @ben" in asked and "already" in again
        )
        assert await results(crew, "lookup_colleague") == [
            "- @cy Cy Marsh; reports to ada; Know the arithmetic"
        ]


async def test_one_turn_can_wake_only_so_many(world):
    asks = [call("a2a_ask", target="cy", brief=f"Question {n}?") for n in range(22)]
    world.vendor.script = seats(ada={"Ask around": steps(asks, answer("Asked."))})
    async with world.crew() as crew:
        await crew.pause_seat("cy")
        await crew.send("ada", "Ask around.")
        await crew.office.idle()
        assert len(await mails(crew, "cy")) == 20
        assert "the limit" in (await results(crew, "a2a_ask"))[-1]


async def test_an_ask_of_a_person_lands_in_needs_you_and_their_answer_wakes_the_asker(world):
    world.vendor.script = seats(ada={"Find": asking("dee"), "answers": passing_on})
    async with world.crew() as crew:
        mail = await crew.send("ada", "Find out.")
        assert not await crew.office.idle()
    async with world.crew() as crew:
        [message] = await crew.needs.open()
        assert (message.kind, message.seat, message.subject) == ("message", "ada", "Which sign?")
        await crew.answer(message.id, yes=True, text="Plus.")
        await crew.open_office(schedules=False)
        assert not await crew.office.idle()
        assert [t.artifact for t in await crew.office.replies(mail)] == ["I have asked.", "I hear: Plus."]
        assert not await turns(crew, "dee")
