"""Whatever model and operator do, a turn ends within its caps and the vendor accepts every request."""

import asyncio
import random
from collections import Counter
from contextlib import suppress

import pytest

from engine.core.errors import Refused
from engine.runs.options import Options
from store.money import nanos
from store.records import Approval, Charge, Note, Phase, Round, ToolCall, Turn
from tests.support import mcp_server
from tests.support.vendor import WIRES, broken, call, http_error, raw_call, say
from tests.support.world import submit
from tests.turn.rig import kind_of, org

CAP, CEILING, ITERATIONS = 5, 9, 3
SETTINGS = {
    "max_tool_rounds": CAP,
    "execute_max_tool_rounds_ceiling": CEILING,
    "extension_round_step": 2,
    "max_iterations": ITERATIONS,
    "delegation": {"max_turns": 3},
}
CEILINGS = {"execute": CEILING, "review": 4, "worker": 3, "judge": 1, "summary": 2}
LOOK = {"prompt": "Look.", "system_prompt": "You look."}


def any_call(rng):
    return rng.choice(
        [
            call("read_file", path="long", start_line=rng.randint(1, 3)),
            call("read_file", path="long", start_line=rng.randint(1, 3)),
            call("list_dir"),
            call("activate_tool", name=rng.choice(["echo", "post"])),
            call("post", body="数据" * rng.choice([1, 200])),
            call("ask_operator", question="Which?"),
            call(
                "delegate", tasks=[LOOK | {"id": "a"}, LOOK | {"id": "b", "after": rng.choice([[], ["a"]])}]
            ),
            call("no such tool"),
            raw_call("grep", '{"pattern": '),
        ]
    )


def any_reply(rng, seen):
    kind, luck = kind_of(seen), rng.random()
    options = {"thinking": rng.choice(["", f"Thought {luck}."]), "usage": rng.random() > 0.1}
    closing = {
        "execute": submit(f"Draft {rng.randint(1, 9)}.", rng.choice(["delivered", "delivered", "blocked"])),
        "review": call("submit_review", decision=rng.choice(["self_iterate"] * 4 + ["done", "failed"])),
        "worker": call("submit_result", result="Seen."),
    }.get(kind)
    if luck < 0.04:
        return rng.choice(
            [http_error(529, 0.001), http_error(429, 0.001), http_error(400), broken(say("Half."))]
        )
    if luck < 0.08:
        stop = rng.choice(["max_tokens", "refusal", "context_exceeded", "context_exceeded"])
        return say("Cut.", any_call(rng), stop=stop, **options)
    if luck < 0.25:
        return say(rng.choice(["", " ", "Words."]), **options)
    if closing is None:
        return say(rng.choice(["extend 2", "extend", "rescue"]), **options)
    calls = [any_call(rng) for _ in range(rng.randint(1, 3))]
    if rng.random() < (0.2 if kind == "execute" else 0.7):
        calls[rng.randrange(len(calls))] = closing
    return say(rng.choice(["", "Next."]), *calls, **options)


async def meddle(rng, crew, run):
    """Act at random moments of the record. True if the engine is to be restarted."""
    moment = asyncio.Event()
    unsubscribe = crew.bus.subscribe(lambda event: rng.random() < 0.04 and moment.set())
    ended = asyncio.ensure_future(crew.runs.wait(run))
    ended.add_done_callback(lambda _: moment.set())
    while await moment.wait() and not ended.done():
        moment.clear()
        with suppress(Refused):
            match rng.choice(["note"] * 4 + ["pause", "cut", "cancel"]):
                case "note":
                    await crew.steer("ben", "Mind the gap.")
                case "pause":
                    await crew.pause(run.id)
                case "cut":
                    await crew.pause(run.id)
                    await crew.pause(run.id)
                case "cancel":
                    await crew.cancel(run.id)
    unsubscribe()
    return ended.result()


async def see_through(world, rng):
    """Go on after every stop, in the same engine or a new one. A failure is resumed twice."""
    run, failures = None, 0
    while True:
        async with world.crew(attended=False) as crew:
            while True:
                for approval in await crew.needs.open():
                    await crew.answer(approval.id, yes=rng.random() < 0.7, go_on=False)
                run = await (crew.resume(run.id) if run else crew.start("Go.", Options(pipeline="checked")))
                run = await meddle(rng, crew, run)
                failures += run.status == "failed"
                if run.status == "done" or failures == 3:
                    return run
                if rng.random() < 0.2:
                    break


@pytest.mark.parametrize("seed", [0, 1, 2, 4, 5, 8])
async def test_any_turn_ends_within_its_caps_with_a_whole_record(world, seed, monkeypatch):
    monkeypatch.setattr("engine.models.retries._FIRST_WAIT", 0.001)
    rng, model = random.Random(seed), random.Random(-seed)
    wires = WIRES[seed % 3 :] + WIRES[: seed % 3]
    models = {wire: world.vendor.provider(wire, context_window=[8_000, 200_000][seed % 2]) for wire in wires}
    budget = {"run_usd": 1_000, "day_usd": 1_000, "soft_usd": 0}
    org(
        world,
        providers={"llm": models},
        role={"llm": list(wires)},
        turn_engine=SETTINGS,
        budget=budget,
        mcp_servers=[mcp_server.entry()],
    )
    (world.workspace / "long").write_text("the 9 quick 狐狸\n" * 400)
    world.vendor.script = lambda seen: any_reply(model, seen)
    run = await see_through(world, rng)

    [turn], lives = await world.find(Turn), run.reopened + 1
    assert turn.status in ("done", "failed") and turn.error_kind != "unhandled_exception"
    assert not world.vendor.rejected
    assert all(seen.parts[-1].role == "user" for seen in world.vendor.requests)
    rounds = Counter(round.phase_id for round in await world.find(Round, "NOT discarded"))
    for phase in await world.find(Phase):
        assert rounds[phase.id] - (phase.first_round - 1) <= CEILINGS[phase.kind]
        assert phase.iteration <= ITERATIONS * lives
        assert phase.status != "open" or phase.kind not in ("execute", "review")
    assert not await world.find(
        ToolCall, "status IN ('pending', 'running') OR result LIKE 'The tool % crashed%'"
    )
    assert not await world.find(Note, "status = 'queued'") and not await world.find(
        Approval, "status = 'open'"
    )
    assert not await world.find(Charge, "status = 'reserved'")
    assert sum(charge.cost for charge in await world.find(Charge)) >= nanos(world.vendor.bill)
