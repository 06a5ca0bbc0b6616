"""What the model is sent: a conversation that only grows, on any vendor, within its window."""

import re
from itertools import pairwise

import pytest

from store.records import Message, Round, ToolCall, Turn
from tests.support import mcp_server
from tests.support.vendor import WIRES, call, http_error, say
from tests.turn.rig import Held, asked, busy, done, org, phases, resume, review, running, script, take

TEXTS = {
    "prose": "the quick brown fox ",
    "cjk": "数据库迁移失败了。",
    "digits": "9182736450",
    "controls": "\x01\x02",
}


def thoughts(seen):
    return [part.text or part.kind for part in seen.parts if part.thinks]


def keep_to_the_window(world, window=8_000):
    assert max(seen.input_tokens + seen.max_output for seen in world.vendor.requests) <= window


def cat(name):
    return call("run_shell", command=f"cat {name}")


@pytest.mark.parametrize("wire", WIRES)
async def test_each_request_extends_the_last_even_across_a_restart(world, wire):
    org(world, wire)
    dialect = "reasoning_content" if wire == "chat" else ()
    held = Held(busy(thinking="Second.", dialect=dialect))
    script(
        world,
        execute=[
            busy(thinking="First.", redacted=wire == "anthropic", dialect=dialect),
            held,
            say("Hm."),
            done(),
        ],
    )
    async with running(world) as (crew, run):
        await held.reached()
        await crew.pause(run.id)
        held.go()
        assert (await crew.runs.wait(run)).status == "paused"
    org(world, wire, mission="A mission that the open phase must not pick up.")
    assert (await resume(world)).status == "done"
    sent = [[(part.identity, part.seal) for part in seen.parts] for seen in asked(world)]
    assert len(sent) == 4 and all(later[: len(earlier)] == earlier for earlier, later in pairwise(sent))
    assert thoughts(asked(world)[-1]) == ["First.", *["redacted"] * (wire == "anthropic"), "Second."]


async def test_thinking_from_before_a_tool_was_activated_is_shed_and_later_thinking_kept(world):
    org(world, mcp_servers=[mcp_server.entry()])
    activate = say(call("activate_tool", name="echo"), thinking="B")
    world.vendor.play(busy(thinking="A"), activate, say(call("echo"), thinking="C"), http_error(400), done())
    await take(world)
    assert (await resume(world)).status == "done"
    assert [thoughts(seen) for seen in asked(world)] == [[], ["A"], [], ["C"], ["C"]]
    assert "echo" in asked(world)[-1].tools


async def test_a_phase_moves_between_vendors_and_back(world):
    org(
        world,
        providers={"llm": {wire: world.vendor.provider(wire) for wire in WIRES}},
        role={"llm": list(WIRES)},
    )
    gone = http_error(404)
    world.vendor.play(
        busy(thinking="A"), gone, busy(thinking="B"), gone, gone, busy, busy(thinking="C"), done()
    )
    assert (await take(world)).status == "done"
    assert [round.provider for round in await world.find(Round)] == [*WIRES, WIRES[0], WIRES[0]]


async def test_a_chain_with_no_model_left_fails_with_what_was_tried(world):
    models = {key: world.vendor.provider(model=key) for key in ("first", "second")}
    org(world, providers={"llm": models}, role={"llm": list(models)})
    world.vendor.play(http_error(404), http_error(401))
    turn = await take(world)
    assert turn.error_kind == "auth" and re.match("llm_unavailable: first.*second", turn.error)


async def test_each_kind_of_phase_runs_on_its_own_chain(world):
    keys = ["default", "review", "subagent", "auxiliary", "judge", "flat"]
    role = {"llm": {key: key for key in keys[:-1]}, "llm_review": "flat"}
    models = {key: world.vendor.provider(model=key) for key in keys}
    org(world, providers={"llm": models}, role=role, turn_engine={"max_tool_rounds": 1})
    delegate = say(call("delegate", tasks=[{"id": "a", "prompt": "Look.", "system_prompt": "You look."}]))
    script(
        world,
        execute=[delegate, say(stop="context_exceeded"), done()],
        worker=say(call("submit_result", result="Seen.")),
        judge=say("extend 1"),
        summary=say("So far."),
        review=review(),
    )
    assert (await take(world, "checked")).outcome == "delivered"
    served = [seen.model for seen in world.vendor.requests]
    assert served == ["default", "subagent", "judge", "default", "auxiliary", "default", "flat"]


@pytest.mark.parametrize("text", TEXTS.values(), ids=TEXTS)
async def test_a_small_window_survives_a_huge_result_and_many_large_ones(world, text):
    org(world, window=8_000)
    (world.workspace / "huge").write_text(text * (2_000_000 // len(text.encode())))
    (world.workspace / "lines").write_text(f"{text * 10}\n" * 500)
    many = say(*(call("read_file", path="lines", start_line=n) for n in range(1, 9)))
    replies = [say(cat("huge")), many, say(cat("lines")), many, done(outcome="no_action")]
    script(world, execute=replies, summary=say(text * 100), review=review())
    turn = await take(world, "checked-build", brief="Explain `add`, and mind the {braces}.")
    assert (turn.status, turn.error) == ("done", "")
    assert all("Explain `add`, and mind the {braces}." in seen.task for seen in asked(world))
    keep_to_the_window(world)


async def test_a_fresh_conversation_keeps_task_notes_and_calls_and_resets_no_cap(world):
    org(world, window=8_000, turn_engine={"max_tool_rounds": 6, "extension_enabled": False})
    (world.workspace / "lines").write_text(("the quick brown fox " * 5 + "\n") * 180)

    def read(seen):
        return say(*(call("read_file", path="lines", start_line=len(asked(world)) + n) for n in (0, 50)))

    held = Held(say(call("glob", pattern="*.py")))
    script(world, execute=[held, read], summary=[say("Foxes so far."), http_error(400)])
    async with running(world) as (crew, run):
        await held.reached()
        await crew.steer("ben", "Count the foxes.")
        held.go()
        await crew.runs.wait(run)
    [turn], reopenings = await world.find(Turn), await world.find(Message, "kind = 'reopening'")
    assert (turn.error_kind, len(asked(world))) == ("max_iter", 6)
    assert len(reopenings) >= 2 and "Foxes so far." in reopenings[0].text
    for message in reopenings:
        assert message.text.startswith(asked(world)[0].task) and message.text.count("Count the foxes.") == 1
        assert "- glob" in message.text
    keep_to_the_window(world)


@pytest.mark.parametrize("wire", ["anthropic", "chat"])
async def test_a_vendor_that_says_the_window_is_full_gets_one_fresh_conversation(world, wire):
    org(world, wire)
    script(world, execute=[busy, say(stop="context_exceeded")], summary=say("So far."))
    assert (await take(world)).error_kind == "context_exceeded"
    assert [seen.round for seen in asked(world)] == [1, 2, 1] and "So far." in asked(world)[-1].task


async def test_a_fallback_with_a_smaller_window_gets_a_conversation_that_fits_it(world):
    models = {"large": world.vendor.provider(), "small": world.vendor.provider("chat", context_window=8_000)}
    org(world, providers={"llm": models}, role={"llm": list(models)})
    (world.workspace / "lines").write_text("the quick brown fox\n" * 2_000)
    reads = say(*(call("read_file", path="lines", start_line=n) for n in (1, 2, 3)))

    def answer(seen):
        return done() if seen.wire == "chat" else http_error(404)

    script(world, execute=[reads, answer], summary=http_error(404))
    assert (await take(world)).status == "done"


async def test_a_task_too_long_for_the_window_fails_by_name_and_costs_nothing(world):
    org(world, window=8_000)
    turn = await take(world, brief="word " * 9_000)
    assert turn.error_kind == "context_exceeded" and "8,000" in turn.error and not world.vendor.requests


@pytest.mark.parametrize("window", [8_000, 200_000])
async def test_a_long_result_is_stored_whole_and_paging_reads_all_that_was_left_out(world, window):
    org(world, window=window)
    (world.workspace / "log").write_text("a" * 6_000 + "数" * 2_000 + "7" * 2_000 + "z" * 3_000)
    offsets = range(6_000, 13_000, 1_500)
    replies = [say(cat("log")), *(say(call("read_result", id="t1.e1.1.1", offset=n)) for n in offsets)]
    script(world, execute=[*replies, done(outcome="no_action")], summary=say("Paging."))
    await take(world, "build")
    whole, *pages, _ = await world.find(ToolCall)
    assert "数" * 2_000 in whole.result and len(whole.shown) <= min(8_000, window // 2)
    offset = int(re.search(r'read_result with id "t1.e1.1.1" and offset (\d+)', whole.shown)[1])
    assert whole.shown.startswith(whole.result[:offset] + "\n[")
    for page in pages:
        start, end, text = re.fullmatch(
            r"\[characters (\d+) to (\d+) of \d+\]\n(.+)", page.result, re.S
        ).groups()
        assert not page.shown and text == whole.result[int(start) : int(end)]
    assert len(pages) == 5


async def test_the_record_holds_each_rounds_timing_and_cache_counts(world):
    script(world, execute=[busy, done()])
    await take(world)
    first, second = await world.find(Round)
    assert first.cache_write_tokens == second.cache_read_tokens == world.vendor.cache_read_tokens > 0
    assert second.seconds > 0 and second.started_at > first.started_at
    [phase] = await phases(world, "execute")
    assert phase.size["system_bytes"] == len(asked(world)[0].system.encode())
