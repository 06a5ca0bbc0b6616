"""`delegate`: validation, waves, statuses, the slice, and what a worker may touch."""

import asyncio
import json
import time
from decimal import Decimal

import pytest

from store.money import nanos
from store.records import Approval, Charge, Turn
from tests.support import mcp_server
from tests.support.vendor import call, http_error, say
from tests.support.world import fix, until
from tests.turn.rig import Held, asked, busy, done, org, phases, resume, running, script, take

FINDINGS = {"type": "object", "properties": {"findings": {"type": "array"}}, "required": ["findings"]}
SCOUT = {"description": "Finds things.", "system_prompt": "You scout."}


def task(id, **more):
    return {
        "id": id,
        "prompt": f"Do {id}",
        **({} if "worker" in more else {"system_prompt": "You look."}),
    } | more


def delegate(*tasks):
    return say(call("delegate", tasks=tasks))


def result(text="Seen."):
    return say(call("submit_result", result=text))


def by_task(**replies):
    def answer(seen):
        reply = replies[seen.task.rpartition("Do ")[2]]
        reply = reply[min(seen.round, len(reply)) - 1] if isinstance(reply, list) else reply
        return reply(seen) if callable(reply) else reply

    return answer


def limits(world, **delegation):
    org(world, turn_engine={"delegation": delegation})


def statuses(world):
    return {each["id"]: each["status"] for each in json.loads(asked(world)[-1].results[0])}


@pytest.fixture
def fetching(monkeypatch):
    """A read that needs approval. It never gets it, and nothing may be looked up or sent."""
    monkeypatch.setattr("engine.tools.web._get", pytest.fail)
    return say(call("web_fetch", url="https://docs.invalid/"))


def skip_ahead(seconds):
    loop = asyncio.get_running_loop()
    loop.time = lambda: time.monotonic() + seconds


async def never(seen):
    await asyncio.sleep(600)


async def test_a_graph_that_cannot_run_runs_nothing_and_says_what_to_write(world):
    org(world, workers={"scout": SCOUT, "hidden": SCOUT}, role={"workers": ["scout"]})
    graphs = {
        "at most 8": [task(str(n)) for n in range(9)],
        "'a' appears more than once": [task("a"), task("a")],
        "'a' comes after 'z'": [task("a", after=["z"])],
        "a → b → a is a cycle": [task("a", after=["b"]), task("b", after=["a"])],
        "Use scout, a system_prompt": [task("a", worker="hidden")],
        "exactly one of": [task("a", system_prompt="")],
        "Set `model` to one of: default": [task("a", model="fast")],
        "is no JSON schema": [task("a", output={"type": "thing"})],
        "of type object": [task("a", output={"type": "string"})],
        "rename 'my key'": [task("a", output={"type": "object", "properties": {"my key": {}}})],
    }
    calls = [call("delegate", tasks=[task("sound"), *tasks]) for tasks in graphs.values()]
    script(world, execute=[say(*calls), done()])
    await take(world)
    for remedy, refusal in zip(graphs, asked(world)[1].results, strict=True):
        assert refusal.startswith("Nothing ran") and remedy in refusal


async def test_waves_run_side_by_side_and_answers_reach_dependents_and_come_back_in_order(world):
    limits(world, max_parallel=2)

    async def together(seen):
        await until(lambda: world.vendor.peak == 2)
        return result(f"Answer {seen.task[-1]}")

    graph = delegate(task("z", after=["a", "c"]), task("a"), task("b"), task("c"))
    script(world, execute=[graph, done()], worker=together)
    await take(world)
    answers = json.loads(asked(world)[1].results[0])
    assert answers == [{"id": id, "status": "ok", "result": {"result": f"Answer {id}"}} for id in "zabc"]
    last = asked(world, "worker")[-1].task
    assert "Answer a" in last and "Answer c" in last and "Answer b" not in last
    assert world.vendor.peak == 2
    assert {(phase.host, phase.title) for phase in await phases(world, "worker")} == {
        ("t1.e1.1.1", id) for id in "zabc"
    }


async def test_a_template_sets_persona_tools_model_and_the_shape_of_the_answer(world):
    scout = SCOUT | {"tools": ["grep"], "model": "fast", "output": FINDINGS}
    models = {"default": world.vendor.provider(), "fast": world.vendor.provider(model="fast")}
    org(world, workers={"scout": scout}, providers={"llm": models}, role={"llm": "default"})
    answers = [result(), say(call("submit_result", findings=[12345678901234567890]))]
    script(world, execute=[delegate(task("a", worker="scout")), done()], worker=answers)
    await take(world)
    first, second = asked(world, "worker")
    assert (first.model, first.tools) == ("fast", ["grep", "read_result", "submit_result"])
    assert first.system.startswith("You scout.") and "'findings' is a required property" in second.results[0]
    assert "scout: Finds things." in asked(world)[0].system
    assert json.loads(asked(world)[1].results[0])[0]["result"] == {"findings": [12345678901234567890]}


@pytest.mark.parametrize("model", [{}, {"model": "default"}], ids=["routed", "named"])
async def test_a_worker_thinks_as_hard_as_its_entry_says(world, model):
    entry = world.vendor.provider(model="claude-sonnet-5-6", reasoning_effort="high")
    org(world, providers={"llm": {"default": entry}})
    script(world, execute=[delegate(task("a", **model)), done()], worker=result())
    await take(world)
    assert [seen.body["output_config"] for seen in world.vendor.requests] == [{"effort": "high"}] * 3


async def test_each_worker_has_its_own_end_and_nothing_is_made_up(world):
    graph = [task("ok"), task("prose"), task("brief", max_turns=1), task("broken"), task("cut")]
    graph += [task("next", after=["prose"]), task("last", after=["ok", "next"])]
    replies = by_task(
        ok=result(),
        prose=say("Only words."),
        brief=say("Hm."),
        broken=http_error(400),
        cut=say("A", stop="max_tokens"),
    )
    script(world, execute=[delegate(*graph), done()], worker=replies)
    assert (await take(world)).status == "done"
    skipped = "skipped_dependency_failed"
    assert list(statuses(world).values()) == [
        "ok",
        "no_result",
        "no_result",
        "failed",
        "failed",
        skipped,
        skipped,
    ]
    answers = json.loads(asked(world)[1].results[0])
    assert answers[1]["text"] == "Only words." and "'prose', which ended as no_result" in answers[5]["error"]
    assert len(asked(world, "worker")) == 9


async def test_a_worker_that_runs_out_of_time_ends_alone(world):
    limits(world, task_timeout_seconds=0.2)
    script(world, execute=[delegate(task("slow"), task("next", after=["slow"])), done()], worker=never)
    assert (await take(world)).status == "done"
    assert statuses(world) == {"slow": "timed_out", "next": "skipped_dependency_failed"}
    assert not await world.find(Charge, "status = 'reserved'")


async def test_a_call_that_runs_out_of_time_keeps_its_answers_and_withdraws_its_requests(world, fetching):
    limits(world, call_timeout_seconds=40, max_parallel=2)
    graph = [task(id) for id in ("ok", "asking", "slow", "slower", "waiting")] + [
        task("next", after=["slow"])
    ]
    replies = by_task(ok=result(), asking=fetching, slow=never, slower=never)
    script(world, execute=[delegate(*graph), Held(done())], worker=replies)
    async with running(world, attended=False) as (crew, _):
        await until(lambda: len(asked(world, "worker")) == 4)
        skip_ahead(41)
        await until(lambda: len(asked(world)) == 2)
        assert not await crew.needs.open()
        await crew.cancel("last")
    late = ["timed_out"] * 3
    assert list(statuses(world).values()) == ["ok", *late, "never_started", "skipped_dependency_failed"]
    assert len(await world.find(Approval)) == 1


async def test_one_slice_covers_the_whole_call_and_its_end_is_not_the_runs(world):
    graph = delegate(task("a"), task("b"), task("c"))
    script(world, execute=[graph, done()], worker=lambda seen: busy(output_tokens=900))
    assert (await take(world, budget=Decimal(1))).status == "done"
    assert set(statuses(world).values()) == {"budget_exhausted"}
    spent = sum(charge.cost for charge in await world.find(Charge, "purpose = 'worker'"))
    assert nanos(Decimal("0.15")) < spent <= nanos(Decimal("0.20"))


async def test_a_slice_too_thin_to_share_is_refused_up_front(world):
    limits(world, min_tokens_per_task=600_000)
    script(world, execute=[delegate(task("a"), task("b")), done()])
    await take(world)
    assert "too few to share" in asked(world)[1].results[0]


async def test_neither_a_grant_nor_discovery_widens_a_worker_into_a_write(world):
    org(world, mcp_servers=[mcp_server.entry()], approvals={"mcp_writes": "allow"})
    wanted = ["write_file", "run_shell", "delegate", "ask_operator", "post", "about", "read_file"]
    activate = say(call("activate_tool", name="post"), call("activate_tool", name="about"))
    tries = [
        call("list_mcp_server_tools", server="toy"),
        call("activate_tool", name="post"),
        call("post"),
        fix(),
    ]
    worker = [say(*tries, call("activate_tool", name="echo")), say(call("echo", n=1)), result()]
    script(
        world, execute=[activate, delegate(task("a", tools=wanted)), done(outcome="no_action")], worker=worker
    )
    assert not (await take(world, "build")).wrote
    first, second, third = asked(world, "worker")
    assert set(first.tools) & set(wanted) == {"about", "read_file"}
    listed, *refused, _ = second.results
    assert "echo" in listed and "post" not in listed
    assert ["no tool" in text or "No server has" in text for text in refused] == [True] * 3
    assert '"n": 1' in third.results[0]


async def test_a_workers_approval_parks_the_turn_and_re_entry_repeats_no_finished_worker(world, fetching):
    replies = by_task(a=result(), b=[fetching, result()], c=result())
    script(
        world, execute=[delegate(task("a"), task("b"), task("c", after=["a", "b"])), done()], worker=replies
    )
    assert (await take(world)).parked_for == "approval"
    async with world.crew() as crew:
        [approval] = await crew.needs.open()
        await crew.answer(approval.id, yes=False, text="Stay offline.")
        await crew.runs.wait(await crew.runs.get("last"))
    assert (approval.kind, approval.seat) == ("network", "ben")
    assert set(statuses(world).values()) == {"ok"} and len(asked(world, "worker")) == 4
    assert "Stay offline." in asked(world, "worker")[2].results[0]


async def test_a_workers_wait_for_the_operator_counts_against_no_timeout(world, fetching):
    limits(world, task_timeout_seconds=40, call_timeout_seconds=40)
    script(world, execute=[delegate(task("a")), done()], worker=[fetching, result()])
    async with running(world) as (crew, run):
        [approval] = await until(crew.needs.open)
        await until(lambda: crew.needs._answers)
        skip_ahead(41)
        await crew.answer(approval.id, yes=False)
        await crew.runs.wait(run)
    assert statuses(world) == {"a": "ok"}


async def test_cancelling_marks_the_workers_in_flight_and_a_resume_takes_them_up(world):
    replies = by_task(
        a=result(), b=lambda seen: never(seen) if len(asked(world, "worker")) == 2 else result()
    )
    script(world, execute=[delegate(task("a"), task("b", after=["a"])), done()], worker=replies)
    async with running(world) as (crew, run):
        await until(lambda: len(asked(world, "worker")) == 2)
        await crew.cancel(run.id)
    assert [phase.ending for phase in await phases(world, "worker")] == ["submitted", "cancelled"]
    assert (await world.find(Turn))[0].status == "cancelled"
    assert (await resume(world)).status == "done"
    assert statuses(world) == {"a": "ok", "b": "ok"} and len(asked(world, "worker")) == 3


async def test_a_model_that_always_delegates_is_stopped_by_a_named_guard(world):
    script(world, execute=delegate(task("a")), worker=result())
    assert (await take(world)).error_kind == "stall"
