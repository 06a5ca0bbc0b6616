"""A small local model, from the first prompt to a verified result."""

import threading

import pytest

from tests.runs.rig import staff
from tests.support.vendor import call, say
from tests.support.world import BROKEN, FIXED, VERIFY

OTHER = "\n\ndef double(a):\n    return 2 * a\n"
APPROVE = say("APPROVE")


def block(code, **options):
    return say(f"```py\n{code}```", **options)


def local(world, model="local", parameters=3_000_000_000):
    world.vendor.parameters = parameters
    staff(world, providers={"llm": {"default": world.vendor.provider("chat", model, price=None)}})


async def mended(world):
    """The run, and calc.py as it leaves it."""
    run = await world.run("`add` subtracts.", pipeline=None, verify=VERIFY)
    async with world.crew() as crew:
        return run, (await crew.workspace.read(run.head, "calc.py")).decode()


@pytest.mark.parametrize(
    ("model", "parameters", "tools"),
    [("local", 3e9, False), ("tiny:1.5b", 0, False), ("local", 8e9, True), ("local", 0, True)],
)
async def test_a_models_size_can_settle_the_protocol_before_any_call(world, model, parameters, tools):
    local(world, model, parameters)
    world.vendor.play(say("It subtracts."))
    await world.run("What does add do?", pipeline="answer")
    assert [bool(seen.tools) for seen in world.vendor.requests] == [tools]


async def test_misses_are_thrown_away_and_the_retry_points_at_the_function(world):
    local(world)
    (world.workspace / "calc.py").write_text(BROKEN + OTHER)
    world.vendor.play(block(BROKEN), say("The sign."), block(BROKEN.replace("-", "*")), block(FIXED), APPROVE)
    run, code = await mended(world)
    assert (run.verification, run.verdict, code) == ("verified", "approve", FIXED + OTHER)
    first, second, *_, review = world.vendor.requests
    assert [seen.round for seen in world.vendor.requests] == [1] * 5
    assert "Rewrite `add`" in second.task and "Rewrite" not in first.task
    assert review.system == first.system  # so that the server reads the files once


async def test_a_reply_that_goes_on_talking_is_not_waited_for(world):
    local(world)
    never = threading.Event()
    talk = "That is all there is to it, and here is why it works as it should. " * 4
    world.vendor.play(say(f"```py\n{FIXED}```\n{talk}", gate=never), say("APPROVE.", gate=never))
    run, code = await mended(world)
    assert (run.status, run.verdict, code) == ("done", "approve", FIXED)


@pytest.mark.parametrize("answer", [say("The sum is right."), block(FIXED)], ids=["prose", "the same code"])
async def test_a_builder_may_stand_by_its_work(world, answer):
    local(world)
    world.vendor.play(block(FIXED), *[say("REVISE: it should subtract.")] * 3, answer, APPROVE)
    run, code = await mended(world)
    assert (run.status, run.verdict, code) == ("done", "approve", FIXED)


async def test_an_objection_to_proven_work_that_a_fresh_look_does_not_repeat_is_only_reported(world):
    local(world)
    world.vendor.play(block(FIXED), say("REVISE: it should subtract."), APPROVE)
    run, code = await mended(world)
    assert (run.verdict, code, len(world.vendor.requests)) == ("approve", FIXED, 3)
    assert "it should subtract" in run.outcome


async def test_a_call_that_the_server_takes_out_of_the_text_still_runs(world):
    local(world)
    world.vendor.play(say(call("read_file", path="calc.py")), block(FIXED), APPROVE)
    run, _ = await mended(world)
    assert run.verification == "verified" and "[read_file]" in world.vendor.requests[1].text


async def test_a_fix_that_only_indents_or_drops_lines_is_a_change(world):
    local(world)
    before = "def add(a, b):\n    if b:\n        a = a + b\n        return a\n    print(b)\n"
    after = "def add(a, b):\n    if b:\n        a = a + b\n    return a\n"
    (world.workspace / "calc.py").write_text(before)
    world.vendor.play(block(after), APPROVE)
    assert (await mended(world))[1] == after


async def test_loose_lines_go_into_the_suspect_and_quoted_ones_change_nothing(world):
    local(world)
    fix = "```py\nreturn a + b\n```\nin place of\n```py\nreturn a - b\n```\n```py\nprint(add(1, 2))\n```"
    world.vendor.play(say(fix), APPROVE)
    run, code = await mended(world)
    assert (run.verification, code) == ("verified", FIXED)


async def test_a_retry_hides_the_likeliest_line_and_repeats_raise_the_temperature(world):
    local(world)
    before = (
        "def add(a, b):\n    a = int(a)\n    b = int(b)\n    if b > 0:\n        return a - b\n    return a\n"
    )
    after = before.replace("a - b", "a + b")
    (world.workspace / "calc.py").write_text(before)
    world.vendor.play(block(before), block(before), block(after), APPROVE)
    assert (await mended(world))[1] == after
    *attempts, _ = world.vendor.requests
    assert [seen.body.get("temperature") for seen in attempts] == [None, 1.2, 1.5]
    assert "b = int(b)\n    ???\n" in attempts[2].task and "b > 0" not in attempts[2].task


@pytest.mark.parametrize("careful", [True, False])
async def test_a_fix_that_drops_a_raise_stands_only_if_two_more_attempts_do_no_better(world, careful):
    local(world)
    before = "def add(a, b):\n    if b is None:\n        raise ValueError\n    return a - b\n"
    after = before.replace("a - b", "a + b")
    (world.workspace / "calc.py").write_text(before)
    risky = "def add(a, b):\n    return sum([a + b, 0], start=0)\n"
    world.vendor.play(block(risky), block(before), block(after if careful else before), APPROVE)
    run, code = await mended(world)
    assert (run.verification, run.verdict, code) == ("verified", "approve", after if careful else risky)
    assert len(run.candidates) == 3


async def test_the_line_that_mends_is_kept_from_a_rewrite_that_breaks_another(world):
    local(world)
    before = "def add(a, b):\n    a = int(a)\n    b = int(b)\n    return a - b\n"
    after = before.replace("a - b", "a + b")
    (world.workspace / "calc.py").write_text(before)
    world.vendor.play(block(after.replace("int(b)", "str(b)")), APPROVE)
    run = await world.run("`add` subtracts.", pipeline=None, verify=f"{VERIFY} && ! grep str calc.py")
    assert (run.verification, run.verdict) == ("verified", "approve")
    async with world.crew() as crew:
        await crew.workspace.apply(run.base, run.head)
    assert (world.workspace / "calc.py").read_text() == after
