"""Models that do not call tools, and servers that cut the prompt."""

import json

import pytest

from engine.core.events import Notice
from engine.runs.options import Options
from store.records import Round, ToolCall, Turn
from tests.support.vendor import WIRES, call, http_error, say
from tests.support.world import FIXED, fix, submit
from tests.turn.rig import busy, org, phases, send, take

READ = json.dumps({"name": "read_file", "arguments": {"path": "calc.py"}})
MARKUP = f"<tool_call>{READ}</tool_call>"
CODE = say(f"calc.py\n```python\n{FIXED}```")
TALK = say("I would change the sign.")


def local(world, **settings):
    org(world, providers={"llm": {"default": world.vendor.provider("chat", price=None, **settings)}})


def offered_tools(world):
    return [bool(seen.tools) for seen in world.vendor.requests]


async def watched(world, brief, pipeline):
    """The run, and the notices that it gave."""
    events = []
    async with world.crew(attended=False) as crew:
        crew.bus.subscribe(events.append)
        run = await crew.runs.wait(await crew.start(brief, Options(pipeline=pipeline)))
    return run, "\n".join(event.text for event in events if isinstance(event, Notice))


@pytest.mark.parametrize("wire", WIRES)
async def test_calls_written_as_text_run_and_are_never_the_answer(world, wire):
    org(world, wire)
    world.vendor.play(say(MARKUP), say(call("list_dir")), say(f"Again. {MARKUP}"), say(READ), say("It is -."))
    assert (await take(world, "answer")).artifact == "It is -."
    assert ["a - b" in result for result in world.vendor.requests[-1].all_results] == [
        True,
        False,
        True,
        True,
    ]
    assert "<tool_call>" not in world.vendor.requests[-1].text


@pytest.mark.parametrize("answer", [f"Write `{MARKUP}`.", f"Like this:\n```json\n{READ}\n```"])
async def test_a_call_that_an_answer_only_quotes_does_not_run(world, answer):
    world.vendor.play(say(call("list_dir")), say(answer))
    assert (await take(world, "answer")).artifact == answer
    assert len(await world.find(ToolCall)) == 1


@pytest.mark.parametrize(
    "signs",
    [
        [CODE],
        [TALK, TALK],
        [http_error(400, message="registry.ollama.ai/library/gemma does not support tools")],
        [http_error(500, message="tools param requires --jinja flag")],
        [http_error(404, message="No endpoints found that support tool use.")],
        [busy, busy, busy],
    ],
    ids=["shows code", "only talks", "Ollama", "llama.cpp", "OpenRouter", "keeps misusing them"],
)
async def test_a_model_that_does_not_call_tools_is_found_out_and_remembered(world, signs):
    local(world)
    world.vendor.play(*signs, CODE, CODE)
    run, notices = await watched(world, "Fix add in calc.py.", "build")
    assert (run.status, run.authors) == ("done", {"ben": ["calc.py"]}) and "text protocol" in notices
    assert [phase.ending for phase in await phases(world, "execute")] == ["restarted", "submitted"]
    assert (await take(world, "build", "Fix add in calc.py.")).wrote == ["calc.py"]  # in a new engine
    assert offered_tools(world) == [True] * len(signs) + [False, False]


async def test_the_entry_can_settle_the_protocol_whatever_was_found_out(world):
    local(world, tool_calls="text")
    world.vendor.play(CODE, CODE, CODE, CODE, say(fix(), submit()))
    await take(world, "build")
    local(world)
    await take(world, "build")
    local(world, tool_calls="native")
    assert (await take(world, "build")).wrote == ["calc.py"]
    assert offered_tools(world) == [False, True, False, True, True]


@pytest.mark.parametrize("model, rounds", [("claude-sonnet-5-6", 0), ("test-model", 10)])
async def test_a_slip_of_a_model_that_is_known_to_call_tools_is_only_corrected(world, model, rounds):
    org(world, providers={"llm": {"default": world.vendor.provider("chat", model)}})
    looking = [say(call("glob", pattern=f"*{n}")) for n in range(rounds)]
    world.vendor.play(*looking, CODE, TALK, say(fix(), submit()))
    assert (await take(world, "build")).wrote == ["calc.py"]
    assert all(offered_tools(world))


async def test_in_the_text_protocol_a_seat_reads_by_written_calls_and_answers_in_plain_text(world):
    local(world, tool_calls="text")
    world.vendor.play(say(MARKUP), say("It subtracts."))
    [turn] = await send(world, "What does add do?")
    assert (turn.status, turn.artifact) == ("done", "It subtracts.")
    assert "return a - b" in world.vendor.requests[1].said[-1] and not any(offered_tools(world))


async def test_a_server_that_cuts_the_prompt_is_named_and_gets_one_that_fits(world):
    local(world, context_window=None)
    for n in range(12):
        helpers = (f"def add_{n}_{m}(a, b):\n    return add(a, b) + {m}\n" for m in range(150))
        (world.workspace / f"add_{n}.py").write_text("from calc import add\n" + "".join(helpers))
    world.vendor.play(say("A guess.", reads=4_096), say("It subtracts.", reads=4_096))
    names = " ".join(f"add_{n}.py" for n in range(12))
    run, notices = await watched(world, f"What does add in calc.py do for {names}?", "answer")
    cut, fitted = world.vendor.requests
    assert cut.input_tokens > 10_000 and fitted.input_tokens + fitted.max_output <= 4_096
    assert "4,096 tokens" in notices and "OLLAMA_CONTEXT_LENGTH" in notices
    assert [round.stop for round in await world.find(Round)] == ["prompt_cut", "end"]
    assert (run.status, (await world.find(Turn))[0].artifact) == ("done", "It subtracts.")


async def test_a_brief_that_such_a_server_cannot_read_whole_fails_by_name(world):
    local(world, context_window=None)
    world.vendor.play(say("A guess.", reads=4_096))
    turn = await take(world, "answer", "Why does it add so? " * 4_000)
    assert turn.error_kind == "context_exceeded" and "4,096" in turn.error


async def test_a_frugal_tokenizer_is_not_taken_for_a_cut(world):
    local(world, context_window=None)
    world.vendor.play(lambda seen: say("Because.", reads=len(seen.text.split())))
    assert (await take(world, "answer", "Explain internationalization " * 3_000)).artifact == "Because."


async def test_a_review_whose_prompt_was_cut_does_not_count_and_is_asked_for_again(world):
    local(world, context_window=None)
    lines = "".join(f"x_{n} = add({n}, 1)\n" for n in range(3_000))
    work = say(call("write_file", path="long.py", content=lines), submit())
    approve = say(call("submit_review", decision="done"), reads=8_192)
    world.vendor.play(work, approve, approve)
    assert (await take(world, "checked-build")).status == "done"
    _, cut, fitted = world.vendor.requests
    assert fitted.input_tokens < 8_192 < cut.input_tokens
