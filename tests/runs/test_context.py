"""What a run's seats are shown, and that it is paid for once."""

import json
import re

import pytest

from store.records import Round, Turn
from tests.runs.rig import (
    BOTH,
    BUILD,
    REVIEW,
    finish,
    heard,
    in_turn,
    play,
    shell,
    staff,
    verdict,
    writes,
)
from tests.support.vendor import WIRES, call, say
from tests.support.vendor_script import tokens
from tests.support.world import BROKEN, FIXED, VERIFY


def helpers(count):
    return "".join(f"def helper_{n}(value):\n    return value + {n}\n\n\n" for n in range(count))


LONG = helpers(200)


async def first_rounds(world):
    seats = {turn.id: turn.seat for turn in await world.find(Turn)}
    return [(seats[round.turn_id], round) for round in await world.find(Round, "number = 1")]


async def test_the_first_call_has_the_named_file_its_import_the_failure_and_an_outline(world):
    files = {
        "till.py": "from rates import RATE\n\n\ndef total(price):\n    return price * RATE\n",
        "rates.py": "RATE = 1.19\n",
        "weather.py": LONG,
    }
    for path, text in files.items():
        (world.workspace / path).write_text(text)
    staff(world)
    play(world)
    await world.run("Fix till.py.", verify=f"{VERIFY} || ! echo 'AssertionError: 3 != 5'")
    task = world.vendor.requests[0].task
    for shown in (
        "return price * RATE",
        "RATE = 1.19",
        "weather.py",
        "\nAssertionError: 3 != 5",
        "On the PATH",
    ):
        assert shown in task
    assert "return value + 150" not in task


async def test_what_is_gathered_is_sized_to_the_window(world):
    (world.workspace / "helpers.py").write_text(helpers(4_000))
    staff(world, providers={"llm": {"default": world.vendor.provider(context_window=16_000)}})
    play(world)
    assert (await world.run("Fix helper_7 in helpers.py.")).status == "done"
    task = world.vendor.requests[0].task
    assert "def helper_7(" in task and tokens(task) < 16_000 / 4


@pytest.mark.parametrize("wire", WIRES)
async def test_the_reviewer_reads_from_the_cache_all_that_was_gathered_for_the_builder(world, wire):
    (world.workspace / "helpers.py").write_text(LONG)
    staff(world, providers={"llm": {"default": world.vendor.provider(wire)}})
    play(world)
    await world.run("Fix add in calc.py, as in helpers.py.", pipeline=None, verify=VERIFY)
    builder, reviewer = world.vendor.requests
    own = builder.task[builder.task.index("You are Ben") :]
    assert "return value + 150" in builder.task and (builder.seat, reviewer.seat) == ("ben", "rae")
    assert world.vendor.cache_read_tokens >= builder.input_tokens - tokens(own) - 256  # billed by the 128


async def test_the_whole_crew_writes_the_shared_prefix_once(world):
    (world.workspace / "helpers.py").write_text(LONG)
    staff(world, BOTH, "plan", "architect", REVIEW, "test", "report")
    play(world)
    await world.run("Fix add in calc.py, as in helpers.py.", verify=VERIFY)
    read = sorted(round.cache_read_tokens for _, round in await first_rounds(world))
    assert len(read) == 8 and read[0] == 0 and read[1] > tokens(LONG)


async def test_a_repair_an_objection_and_a_revision_go_on_in_the_authors_conversation(world):
    staff(world)
    play(
        world,
        build=writes({"calc.py": "wrong\n"}),
        repair=writes({"calc.py": FIXED}),
        verdict=in_turn(verdict("revise", "Add a docstring."), verdict("approve")),
        revise=writes({"calc.py": f'"""Sums."""\n{FIXED}'}),
        revision=writes({"notes.md": "x"}),
    )
    await world.run(pipeline=None, verify=f"{VERIFY} || ! echo the sum is off")
    async with world.crew() as crew:
        assert (await finish(crew, crew.revise("1", "Add notes."))).status == "done"
    bens = [seen for seen in world.vendor.requests if seen.seat == "ben"]
    assert [seen.round for seen in bens] == [1, 2, 3, 4]
    for seen, news in zip(
        bens[1:], ("printed:\nthe sum is off", "Add a docstring.", "Add notes."), strict=True
    ):
        assert news in seen.latest_task and "diff --git" not in seen.latest_task  # it wrote that itself
    read = [round.cache_read_tokens for seat, round in await first_rounds(world) if seat == "ben"]
    assert read[1:] == [seen.input_tokens for seen in bens[:-1]]


async def test_an_author_who_goes_on_is_shown_what_the_others_changed(world):
    staff(world, BOTH)
    play(
        world,
        build_ben=writes({"calc.py": "wrong\n"}),
        build_cy=writes({"notes.md": "By Cy.\n"}),
        repair=writes({"calc.py": FIXED}),
    )
    await world.run(verify=f"{VERIFY} || ! echo calc.py is off")
    news = heard(world, "repair", "ben").latest_task
    assert "+By Cy." in news and "+wrong" not in news


async def test_a_lock_file_is_one_line_in_every_prompt(world):
    lock = json.dumps({f"package-{n}": {"integrity": f"sha512-{n}"} for n in range(500)}, indent=1)
    staff(world, BUILD | {"review": True}, REVIEW, "test", "report")
    (world.workspace / "seed.txt").write_text(lock)
    play(world, build=[shell("cp seed.txt package-lock.json"), writes({"calc.py": FIXED})])
    await world.run()
    later = world.vendor.requests[2:]
    assert len(later) == 5 and all("package-lock.json" in seen.text for seen in later)
    assert not any("sha512-" in seen.text for seen in later) and "+    return a + b" in later[0].text


async def test_prompts_have_the_latest_result_of_setup_as_plain_text(world):
    setup = r"test -f ready || { printf '\033[31mnot ready\033[0m\n'; exit 1; }"
    staff(world, BUILD, REVIEW | {"roles": ["rae"]}, approvals={"shell": "allow", "network": "allow"})
    play(
        world,
        build=writes({"calc.py": FIXED}, setup=setup),
        repair=in_turn(writes({"almost": ""}), writes({"ready": ""})),
    )
    run = await world.run(verify=VERIFY)
    assert "printed:\nnot ready" in heard(world, "repair").latest_task
    review = heard(world, "verdict").task
    assert re.findall(r"^- setup .*: (exit status \d)", review, re.M) == ["exit status 0"]
    assert "printed:" not in review and not any("\x1b" in seen.text for seen in world.vendor.requests)
    assert run.verification == "verified"


@pytest.mark.parametrize("pipeline", ["product-build", "change", "quick-answer"])
async def test_a_prompt_names_only_tools_fields_and_values_that_are_on_offer(world, pipeline):
    staff(world)
    play(world, verdict=in_turn(verdict("revise"), verdict("approve")), revise=writes({"notes.md": "x"}))
    assert (await world.run(pipeline=pipeline)).status == "done"
    for seen in world.vendor.requests:
        offered = set(re.findall(r'"(\w+)"', json.dumps(seen.body["tools"]))) | {"small"}  # a tag
        instructions = "\n".join([seen.system, seen.latest_task.rpartition("## Task\n")[2]])
        named = {"".join(found) for found in re.findall(r"`(\w+)`|\b([a-z]+_[a-z_]+)\b", instructions)}
        assert named and named <= offered


async def test_the_debugging_skill_goes_to_the_builder_and_not_to_a_step_that_cannot_run_anything(world):
    staff(world, "intake", BUILD)
    play(world)
    await world.run("There is a bug: add crashes with an error. Debug it.")
    intake, build = await world.find(Turn)
    assert [[skill for skill in turn.skills if "debug" in skill] for turn in (intake, build)] == [
        [],
        ["debugging"],
    ]


@pytest.mark.parametrize("pipeline", ["answer", "bare"])
async def test_calls_that_a_researcher_writes_as_text_are_run_and_are_never_its_findings(world, pipeline):
    staff(world, "research")
    world.vendor.play(
        say('<tool_call>{"name": "read_file", "arguments": {"path": "calc.py"}}</tool_call>'),
        say('<tool_call>{"name": "look_it_up", "arguments": {}}</tool_call>'),
        say("It subtracts."),
    )
    run = await world.run("What does add do?", pipeline=pipeline)
    read, unknown = world.vendor.requests[-1].all_results
    assert BROKEN.splitlines()[1] in read and "look_it_up" in unknown
    assert (run.status, run.outcome) == ("done", "It subtracts.")


async def test_a_call_written_as_text_after_a_real_one_is_not_the_answer(world):
    staff(world)
    written = say('<tool_call>{"name": "read_file", "arguments": {"path": "calc.py"}}</tool_call>')
    world.vendor.play(say(call("list_dir")), written, say("It subtracts."))
    assert (await world.run("What does add do?", pipeline=None)).outcome == "It subtracts."
