"""Paying less: a cheap start that goes up on evidence, and conversations that go on."""

import pytest

from store.records import Turn
from tests.support.vendor import WIRES, call, http_error, say
from tests.support.world import VERIFY, fix, submit
from tests.turn.rig import asked, busy, done, phases, script

CHEAP = {"cheap": {"stages": [{"kind": "build", "cheap_first": True}]}}
WRONG = call("write_file", path="calc.py", content="def add(a, b):\n    return a * b\n")
FIXING = say(fix(), submit())


def ladder(world):
    llm = {tier: world.vendor.provider(model=tier, tier=tier) for tier in ("small", "standard")}
    world.org(providers={"llm": llm}, pipelines=CHEAP)


def models(world):
    return [seen.model for seen in world.vendor.requests]


async def test_three_rounds_of_tool_errors_bring_a_better_model_that_a_resume_keeps(world):
    ladder(world)
    world.vendor.play(busy, busy, busy, http_error(400), FIXING)
    await world.run(pipeline="cheap", verify=VERIFY)
    assert (await world.resume()).verification == "verified"
    assert models(world) == ["small"] * 3 + ["standard"] * 2
    assert world.vendor.requests[-1].round == 4
    [turn] = await world.find(Turn)
    assert "1 setback" in turn.route["reason"]


async def test_commands_that_fail_and_errors_that_are_not_in_a_row_bring_none(world):
    ladder(world)
    failing = [say(call("run_shell", command=f"exit {status}")) for status in (1, 2, 3)]
    world.vendor.play(busy, busy, *failing, busy, FIXING)
    assert (await world.run(pipeline="cheap", verify=VERIFY)).status == "done"
    assert set(models(world)) == {"small"}


@pytest.mark.parametrize(
    "wire, model, setting",
    [("anthropic", "claude-sonnet-5-6", "output_config"), ("responses", "gpt-6.2-sol", "reasoning")],
)
async def test_with_one_model_it_is_the_effort_that_goes_up(world, wire, model, setting):
    world.org(providers={"llm": {"default": world.vendor.provider(wire, model)}}, pipelines=CHEAP)
    world.vendor.play(busy, busy, busy, FIXING)
    await world.run(pipeline="cheap", verify=VERIFY)
    assert [seen.body.get(setting, {}).get("effort") for seen in asked(world)] == ["low"] * 3 + [None]


@pytest.mark.parametrize("wire", WIRES)
async def test_a_repair_goes_on_with_the_authors_conversation_even_across_a_restart(world, wire):
    world.org(wire)
    world.vendor.play(say("Times.", WRONG, submit(), thinking="Hm."), http_error(400), FIXING)
    await world.run(verify=VERIFY)
    assert (await world.resume()).verification == "verified"
    first, refused, repair = world.vendor.requests
    sent = [[part.identity for part in seen.parts] for seen in (first, repair)]
    assert sent[1][: len(sent[0])] == sent[0] and repair.body == refused.body
    assert "Times." in repair.text and VERIFY in repair.said[-1]
    built, repaired = await phases(world, "execute")
    assert repaired.continues == built.id


async def test_a_conversation_that_has_nearly_filled_its_window_is_not_continued(world):
    entry = world.vendor.provider(context_window=100_000, max_output_tokens=70_000)
    world.org(providers={"llm": {"default": entry}})
    world.vendor.play(say(WRONG, submit(), output_tokens=65_000), FIXING)
    assert (await world.run(verify=VERIFY)).verification == "verified"
    repair = world.vendor.requests[-1]
    assert repair.round == 1 and "Fix add." in repair.task and "a * b" in repair.task


async def test_a_continued_conversation_that_overflows_reopens_with_both_tasks(world):
    world.org()
    script(
        world,
        execute=[say(WRONG, submit()), say(stop="context_exceeded"), say(fix()), done()],
        summary=say("So far."),
    )
    assert (await world.run(verify=VERIFY)).verification == "verified"
    reopened = asked(world)[2]
    assert reopened.round == 1
    assert all(part in reopened.task for part in ("Fix add.", "## Later", "write_file", "So far."))
