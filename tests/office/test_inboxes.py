"""Mail is durable and in order, and a turn that stops is re-entered."""

import threading

import pytest

from engine.core.errors import Refused
from engine.models import retries
from engine.runs.options import Options
from store.money import nanos
from store.office import Mail
from store.records import Charge, Turn
from tests.office.rig import ROLES, answer, mails, openings, results, seats, steps, talk, task_of, turns
from tests.support.mcp_server import entry
from tests.support.vendor import call, http_error, say
from tests.support.world import fix, submit, until


@pytest.fixture
def no_waiting(monkeypatch):
    monkeypatch.setattr(retries, "PAUSE_SECONDS", 0.01)


async def test_a_busy_seat_queues_in_order_and_merges_the_mail_of_one_thread(world):
    gate = threading.Event()
    world.vendor.script = seats(ben={"first": steps(say("", answer("One."), gate=gate))})
    async with world.crew() as crew:
        await crew.send("ben", "first")
        await until(lambda: world.vendor.requests)
        for text, thread in [("second", "a"), ("third", "b"), ("fourth", "a")]:
            last = await crew.send("ben", text, thread=thread)
        assert await crew.office.waiting() == {"ben": 3}
        gate.set()
        assert not await crew.office.idle()
        _, merged, third = await turns(crew)
        assert merged.task.index("second") < merged.task.index("fourth") and "third" in third.task
        assert await crew.office.replies(last) == [merged]
        assert await crew.office.waiting() == {}
    assert world.vendor.peak == 1


async def test_merged_mail_keeps_the_strongest_obligation(world):
    reply = call("comment_on_work_item", item="WORK-1", body="On it.")
    world.vendor.script = seats(
        ada=steps(submit(outcome="no_action"), reply, answer("Replied.", "comment_on_work_item"))
    )
    async with world.crew() as crew:
        await crew.office.tracker.create("Unowned")  # owes nothing
        await crew.office.tracker.comment("WORK-1", "@ada, is this ours?")
        await crew.open_office(schedules=False)
        await crew.office.idle()
        [turn] = await turns(crew)
        assert (turn.status, turn.reply, turn.surface) == ("done", "tool", "work")
        assert "silence is not a decline" in (await results(crew, "submit_work"))[0]


async def test_nothing_runs_until_the_office_opens_and_a_pause_outlives_the_engine(world):
    async with world.crew() as crew:
        await crew.pause_seat("Ben Okafor")
        mail = await crew.send("ben", "Hello?")
        assert await crew.office.idle()
    async with world.crew() as crew:
        assert crew.office.paused == {"ben"}
        await crew.resume_seat("ben")
        assert await crew.office.idle() and not world.vendor.requests
        await crew.open_office(schedules=False)
        await crew.open_office(schedules=False)
        assert not await crew.office.idle()
        assert [turn.artifact for turn in await crew.office.replies(mail)] == ["Noted."]


async def test_pausing_a_seat_parks_its_turn_alone_and_keeps_the_paid_round(world):
    gate = threading.Event()
    world.vendor.script = seats(ben=steps(say("", call("list_work_items"), gate=gate), answer("None.")))
    async with world.crew() as crew:
        await crew.send("ben", "Any items?")
        await until(lambda: world.vendor.requests)
        await crew.pause_seat("ben")
        gate.set()
        await crew.send("cy", "Hello.")
        assert await crew.office.idle()
        assert [(t.status, t.parked_for) for t in await turns(crew)] == [("parked", "operator"), ("done", "")]
        await crew.resume_seat("ben")
        assert not await crew.office.idle()
    assert len(openings(world, "ben")) == 1


async def test_quitting_parks_the_turn_and_the_next_opening_finishes_it_with_its_write_landed_once(world):
    filing = call("create_work_item", title="Once", assignee="ben")
    world.vendor.script = seats(ben=steps(filing, say("Hm.", gate=threading.Event())))
    async with world.crew() as crew:
        await crew.send("ben", "File it.")
        await until(lambda: len(world.vendor.requests) == 2)
    assert [(t.status, t.parked_for) for t in await world.find(Turn)] == [("parked", "quit")]
    world.vendor.script = seats(ben=steps(filing, answer("Filed.")))
    async with world.crew() as crew:
        await crew.open_office(schedules=False)
        assert not await crew.office.idle()
        assert [t.status for t in await turns(crew)] == ["done"]
        assert len(await crew.office.tracker.items()) == 1


async def test_a_turn_broken_by_the_vendor_is_reentered_where_it_stopped(world, no_waiting):
    world.org(roles=ROLES, providers={"llm": {"default": world.vendor.provider(retry_seconds=0)}})
    faults = [http_error(529), http_error(401), http_error(429, 0.01)]
    filing = call("create_work_item", title="Once", assignee="ben")
    world.vendor.script = seats(ben=steps(filing, lambda seen: faults.pop() if faults else answer("Filed.")))
    async with world.crew() as crew:
        mail = await crew.send("ben", "File it.")
        assert [turn.artifact for turn in await until(lambda: crew.office.replies(mail))] == ["Filed."]
        assert len(await turns(crew)) == len(await crew.office.tracker.items()) == 1


async def test_a_refusal_is_final(world):
    world.vendor.play(say("No.", stop="refusal"))
    async with world.crew() as crew:
        mail = await crew.send("ben", "Hello.")
        assert not await crew.office.idle()
        assert [(t.status, t.error_kind) for t in await crew.office.replies(mail)] == [("failed", "refusal")]


@pytest.mark.parametrize(
    ("status", "then"),
    [(401, "restart"), (401, "message"), (404, "reload"), (400, "resume"), (413, "reload"), (529, "restart")],
)
async def test_mail_outlasts_a_failure_that_the_operator_can_fix(world, quick_reload, status, then):
    world.org(roles=ROLES, providers={"llm": {"default": world.vendor.provider(retry_seconds=0)}})
    world.vendor.script = lambda seen: http_error(status)
    async with world.crew() as crew:
        mail = await crew.send("ben", "Hello.")
        assert await crew.office.idle() and not await crew.office.replies(mail)
        world.vendor.script = seats()
        match then:
            case "message":
                await crew.send("ben", "Still there?", thread="other")
            case "reload":
                world.org(roles=ROLES)
            case "resume":
                await crew.resume_seat("ben")
        if then != "restart":
            await until(lambda: crew.office.replies(mail))
    async with world.crew() as crew:
        await crew.open_office(schedules=False)
        assert not await crew.office.idle()
        assert [turn.artifact for turn in await crew.office.replies(mail)] == ["Noted."]


async def test_mail_outlasts_an_output_cap_that_is_too_low(world, quick_reload):
    world.org(roles=ROLES, providers={"llm": {"default": world.vendor.provider(max_output_tokens=5)}})
    world.vendor.script = seats()
    async with world.crew() as crew:
        mail = await crew.send("ben", "Hello.")
        assert await crew.office.idle() and not await crew.office.replies(mail)
        world.org(roles=ROLES)
        assert [turn.artifact for turn in await until(lambda: crew.office.replies(mail))] == ["Noted."]


async def test_mail_that_the_vendor_always_rejects_holds_no_other_up_and_can_be_cancelled(world):
    world.vendor.script = seats(ben={"Odd": lambda seen: http_error(400)})
    async with world.crew() as crew:
        await crew.send("ben", "Odd.", thread="a")
        await crew.send("ben", "Hello.", thread="b")
        assert await crew.office.idle()
        assert [(t.status, t.parked_for) for t in await turns(crew)] == [("parked", "error"), ("done", "")]
    assert world.cli("cancel", "t1").stdout == "Turn t1 is cancelled.\n"
    assert {mail.status for mail in await world.find(Mail)} == {"done"}


async def test_a_seat_out_of_budget_keeps_its_mail_until_the_org_raises_the_limit(world, quick_reload):
    world.org(roles=ROLES, budget={"day_usd": 0.001})
    async with world.crew() as crew:
        await crew.send("ben", "One.", thread="a")
        await crew.send("ben", "Two.", thread="b")
        assert await crew.office.idle()
        assert [t.parked_for for t in await turns(crew)] == ["budget"]
        assert await crew.office.waiting() == {"ben": 1} and not world.vendor.requests
        world.org(roles=ROLES)
        await until(lambda: world.vendor.requests)
        assert not await crew.office.idle()
        assert [t.status for t in await turns(crew)] == ["done", "done"]


async def test_a_seat_out_of_budget_wakes_when_the_day_turns(world, clock):
    world.org(roles=ROLES, timezone="UTC")
    blank = dict.fromkeys(("seat", "run_id", "turn_id", "purpose", "slice", "provider", "model"), "")
    async with world.crew() as crew:
        await crew.store.save(
            Charge(id="c1", status="settled", cost=nanos(20), created_at=clock.now, **blank)
        )
    async with world.crew() as crew:
        crew.meter.now = clock.time
        mail = await crew.send("ben", "Hello.")
        assert await crew.office.idle() and not world.vendor.requests
        clock.set("2027-06-02 00:00:01Z")
        await until(lambda: crew.office.replies(mail))


async def test_a_turn_parked_on_a_question_gives_its_seat_back_and_wakes_at_the_answer(world):
    asking = steps(call("ask_operator", question="Red or blue?"), lambda seen: answer(seen.results[0]))
    world.vendor.script = seats(ben={"Paint": asking})
    async with world.crew(attended=False) as crew:
        mail = await crew.send("ben", "Paint it.")
        assert await crew.office.idle()
        await crew.send("ben", "Hello.", thread="other")
        assert await crew.office.idle()
        assert [t.status for t in await turns(crew)] == ["parked", "done"]
        [question] = await crew.needs.open()
        await crew.answer(question.id, yes=True, text="Blue")
        assert not await crew.office.idle()
        assert [t.artifact for t in await crew.office.replies(mail)] == ["The operator answered: Blue"]


async def test_no_more_office_turns_run_at_once_than_max_concurrency(world):
    world.org(roles=ROLES, max_concurrency=2)
    gate = threading.Event()
    held = steps(say("", answer("Hi."), gate=gate))
    world.vendor.script = seats(ada=held, ben=held, cy=held)
    async with world.crew() as crew:
        for seat in ("ada", "ben", "cy"):
            await crew.send(seat, "Hello.")
        await until(lambda: world.vendor.in_flight == 2)
        assert await crew.office.waiting() == {"cy": 1}
        gate.set()
        assert not await crew.office.idle()
    assert world.vendor.peak == 2


async def test_a_message_waits_for_the_seats_stage_turn(world):
    gate = threading.Event()
    world.vendor.script = seats(coder=steps(say("", fix(), gate=gate), submit()))
    world.org()
    async with world.crew() as crew:
        await crew.start("Fix add.", Options(pipeline="bare"))
        await until(lambda: world.vendor.requests)
        await crew.send("ben", "Hello.")
        await until(lambda: turns(crew))
        gate.set()
        await crew.office.idle()
        stage, message = await crew.store.find(Turn)
        assert stage.ended_at <= message.started_at


@pytest.mark.parametrize(
    ("seat", "text", "cause"),
    [
        ("dee", "Hello.", "human seat"),
        ("bem", "Hello.", "Did you mean 'ben'"),
        ("ben", " \n", "empty"),
        ("ben", "x" * 200_001, "200,001 characters"),
        ("ben", "Hello.", "NO_SUCH_KEY"),
    ],
    ids=["human", "unknown", "empty", "oversized", "no key"],
)
async def test_a_message_that_cannot_be_sent_is_refused_with_its_cause(world, seat, text, cause):
    keyless = {"type": "anthropic", "model": "test-model", "api_keys": ["${NO_SUCH_KEY}"]}
    world.org(roles=ROLES, providers={"llm": {"default": keyless}})
    async with world.crew() as crew:
        with pytest.raises(Refused, match=cause):
            await crew.send(seat, text)
        assert not await mails(crew)


async def test_a_seat_remembers_its_thread_and_no_other(world):
    looking = steps(call("read_file", path="calc.py"), answer("It subtracts."))
    world.vendor.script = seats(ben={"Read calc": looking})
    async with world.crew() as crew:
        await talk(crew, "ben", "Read calc.py.")
        await talk(crew, "ben", "And then?")
        await talk(crew, "ben", "Hello.", thread="other")
        threads = crew.office.threads
        assert [(t.name, t.mails, t.open) for t in await threads.of("ben")] == [
            ("other", 1, 0),
            ("operator", 2, 0),
        ]
        assert [entry.type for entry in await threads.read("ben", "operator")] == ["mail", "turn"] * 2
    _, second, other = (seen.task for seen in openings(world, "ben"))
    assert all(part in second for part in ("Read calc.py.", "→ success (read)", "It subtracts."))
    assert "return a - b" not in second and "It subtracts." not in other


async def test_an_outside_event_is_answered_on_the_server_of_its_source(world):
    world.org(roles=ROLES, mcp_servers=[entry("chat")])
    posting = [call("activate_tool", name="post"), call("post", text="Hi."), answer("Posted.", "post")]
    world.vendor.script = seats(ben={"chat": steps(answer("Hi."), *posting)})
    async with world.crew(approve=frozenset({"mcp"})) as crew:
        assert await talk(crew, "ben", "Anyone?", source="chat", thread="42") == ["Posted."]
        assert "Nothing has reached whoever is waiting on chat" in (await results(crew, "submit_work"))[0]
        assert await talk(crew, "ben", "Build is red.", source="ci") == ["Noted."]
    assert "not the word of the operator" in task_of(openings(world, "ben")[0])


async def test_an_outside_event_outlasts_a_server_that_cannot_start(world):
    world.org(roles=ROLES, mcp_servers=[{"name": "chat", "command": "no-such-program"}])
    world.vendor.script = seats(
        ben={"chat": lambda seen: say(submit("It is down.", "blocked", evidence="Tried."))}
    )
    async with world.crew() as crew:
        await crew.send("ben", "Anyone?", source="chat")
        assert await crew.office.idle()
        [turn] = await turns(crew)
    assert turn.status == "parked" and "no-such-program" in turn.error


async def test_mail_outlasts_an_outside_agent_that_breaks_down(world):
    world.org(
        roles=ROLES, providers={"llm": {"default": {"type": "cli-agent", "cli": {"command": ["false"]}}}}
    )
    async with world.crew() as crew:
        mail = await crew.send("ben", "Hello.")
        assert await crew.office.idle() and not await crew.office.replies(mail)


async def test_a_chat_needs_no_snapshot_and_cannot_write(world):
    (world.workspace / "AGENTS.md").write_text("Use tabs.")
    world.vendor.script = seats(ben=steps(call("read_file", path="calc.py"), answer("Hi.")))
    async with world.crew() as crew:
        await talk(crew, "ben", "Hello.")
        world.workspace.rename(world.workspace.with_name("moved"))
        assert await talk(crew, "ben", "Hello again.") == ["Hi."]
        read, refused = await results(crew, "read_file")
        assert "a - b" in read and "does not exist" in refused
    first = openings(world, "ben")[0]
    assert "Use tabs." in first.system and not {"write_file", "edit_file", "run_shell"} & set(first.tools)


async def test_an_office_turn_with_a_long_thread_fits_a_window_of_8000_tokens(world):
    world.org(roles=ROLES, providers={"llm": {"default": world.vendor.provider(context_window=8000)}})
    world.vendor.script = seats(ben=steps(call("get_page", page="Sums"), answer("Sums are hard. " * 100)))
    async with world.crew() as crew:
        await crew.office.pages.write("Sums", "All about sums. " * 3000)
        for number in range(4):
            await crew.office.memory.add("ben", f"Sums, lesson {number}. " * 100)
            await talk(crew, "ben", "Tell me about sums. " * 50)
        assert {(turn.status, turn.error) for turn in await turns(crew)} == {("done", "")}


async def test_the_operator_can_cancel_a_running_turn_and_waiting_mail(world):
    stuck = steps(say("Hm.", gate=threading.Event()))
    asking = steps(call("a2a_ask", target="cy", brief="Well?"), answer("Asked."))
    world.vendor.script = seats(ben={"Ask Cy": asking}, cy=stuck)
    async with world.crew() as crew:
        await crew.send("ben", "Ask Cy.")
        await until(lambda: openings(world, "cy"))
        await crew.office.cancel((await crew.send("cy", "Never mind.")).id)
        await crew.office.cancel((await turns(crew, "cy"))[0].id)
        assert not await crew.office.idle()
        assert [t.status for t in await turns(crew, "cy")] == ["cancelled"]
        assert "No answer: the turn ended as cancelled" in (await turns(crew, "ben"))[1].task
        with pytest.raises(Refused, match="neither"):
            await crew.office.cancel("t1")


async def test_a_turn_that_ends_while_the_backlog_is_being_read_does_not_stop_the_office(world, monkeypatch):
    gate = threading.Event()
    world.vendor.script = seats(ben=steps(say("", answer("Hi."), gate=gate)))
    async with world.crew() as crew:
        mail, find = await crew.send("ben", "Hello."), crew.store.find
        await until(lambda: world.vendor.requests)

        async def slowly(kind, *arguments, **options):
            found = await find(kind, *arguments, **options)
            if kind is Mail and not gate.is_set():
                gate.set()
                await until(lambda: crew.office.replies(mail))
            return found

        monkeypatch.setattr(crew.store, "find", slowly)
        assert not await crew.office.idle()
        assert len(await turns(crew)) == 1


async def test_a_turn_that_waits_gives_up_its_place_and_needs_one_to_go_on(world):
    stage, chat = threading.Event(), threading.Event()
    world.org(roles=[ROLES[0], ROLES[1] | {"plays": ["builder"]}, ROLES[2]], max_concurrency=1)
    world.vendor.script = seats(
        coder=steps(say("", fix(), gate=stage), submit()),
        ada=steps(call("ask_operator", question="Red or blue?"), answer("Blue.")),
        cy=steps(say("", answer("Hi."), gate=chat)),
    )
    async with world.crew() as crew:
        run = await crew.start("Fix add.", Options(pipeline="solo"))
        await until(lambda: world.vendor.requests)
        for seat in ("ben", "ada", "cy"):
            await crew.send(seat, "Hello.")
        await until(lambda: openings(world, "cy"))
        [question] = await crew.needs.open()
        await crew.answer(question.id, yes=True)
        stage.set()
        await crew.runs.wait(run)
        assert [t.status for t in await turns(crew)] == ["queued", "running", "running"]
        chat.set()
        assert not await crew.office.idle()
        assert [t.status for t in await turns(crew)] == ["done"] * 3
