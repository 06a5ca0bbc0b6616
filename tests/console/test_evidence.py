"""What the console shows about how a run went, and whether to trust it."""

import threading

import pytest

from store.records import Run
from tests.cli import jobs
from tests.support.console import console, notices, sees, type_ahead
from tests.support.vendor import call, http_error, say
from tests.support.world import BROKEN, FIXED, until

WIDE = (200, 60)


@pytest.fixture(autouse=True)
def project(world):
    jobs.project(world)


async def test_the_operator_picks_the_crew_the_attempts_and_the_model(world):
    models = {"default": world.vendor.provider(), "big": world.vendor.provider(model="big-model")}
    jobs.project(world, providers={"llm": models})
    world.vendor.script = lambda seen: say("Thinking.", gate=threading.Event())
    async with console(world) as (app, _):
        type_ahead(app, "b", *"Fix add.", "tab", *"lll", *"jjl", *"jll")
        await sees(app, "code-change  The whole crew", "2  side by side", "big  big-model, for every seat")
        type_ahead(app, "ctrl+s")
        await sees(app, "intake ●", "Thinking.")
        [run] = await app.crew.store.find(Run)
        assert (run.pipeline, run.attempts, world.vendor.requests[0].model) == ("code-change", 2, "big-model")
        await app.crew.cancel(run.id)


async def test_a_stop_after_the_plan_is_offered_and_brings_in_the_crew(world):
    async with console(world) as (app, _):
        type_ahead(app, "b", *"Fix add.")
        await sees(app, " change  chosen from the brief")
        type_ahead(app, "tab", "up", "right")
        await sees(app, "code-change  chosen from the brief", "after plan")


async def test_a_code_block_of_the_text_protocol_shows_as_an_edit(world):
    world.org(providers={"llm": {"default": world.vendor.provider("chat", tool_calls="text")}})
    world.vendor.script = lambda seen: say(f"calc.py\n```python\n{FIXED}```")
    await world.run()
    async with console(world, WIDE) as (app, _):
        await sees(app, "test-model · text protocol", "✓ update_file  calc.py", "+    return a + b")


async def test_a_run_grows_on_the_screen_and_keeps_its_reason(world):
    gate = threading.Event()
    calling = say(*jobs.calls_in_the_crew().calls, gate=gate)
    world.vendor.script = jobs.crew(calling)
    async with console(world, WIDE, "Fix add.") as (app, _):
        await sees(app, "build ●  review ○")
        gate.set()
        await until(lambda: any(jobs.REASON in notice for notice in notices(app)))
        await sees(app, "build ✓  plan ✓  architect ✓  build-2 ✓", "Run #1 is done.")
        type_ahead(app, "g", "r")
        await sees(app, "#1 · code-change", f"called in by @ben: {jobs.REASON}")


async def test_an_outage_shows_on_the_run_and_on_the_desk(world):
    world.org(providers={"llm": {"default": world.vendor.provider(retry_seconds=600)}})
    world.vendor.script = lambda seen: http_error(529, retry_after=50, message="Overloaded")
    async with console(world, WIDE, "Fix add.") as (app, _):
        await sees(app, "■ waiting to retry", "│ retry at ", "HTTP 529: Overloaded", "retry in ")


async def test_a_desk_names_a_call_by_what_it_meant(world):
    world.org()
    world.vendor.script = lambda seen: say(call("run_shell", cmd=["sleep", "60"]))
    async with console(world, WIDE, "Fix add.") as (app, _):
        await sees(app, "│ run_shell sleep 60")
        await app.crew.cancel("1")


async def test_an_objection_is_shown_with_the_continued_turns_and_before_an_apply(world):
    world.vendor.script = jobs.crew(verdict="revise")
    await world.run(pipeline=None)
    async with console(world, WIDE) as (app, pilot):
        await sees(app, "✗ Run #1 is objected to.", "submit_work  objects", "Done · objects")
        await pilot.press("[")
        await sees(app, "Revision 1", "Continues the seat's conversation of turn t1")
        await pilot.press("d")
        await sees(app, "The objection", "Failed without the change, and pass with it")
        await pilot.press("A")
        screen = await sees(app, "Apply run #1")
        objection = f"still objects to this work. @odile objects: {jobs.OBJECTION}"
        assert screen.index(objection[:50]) < screen.index("Apply run #1")
    assert (world.workspace / "calc.py").read_text() == BROKEN


async def test_changed_tests_and_their_failures_come_first(world):
    world.vendor.script = jobs.crew(jobs.cheats())
    await world.run(pipeline=None)
    async with console(world, WIDE) as (app, pilot):
        await sees(app, "◆ tests changed", "changes to the tests: `test_calc.py`", "test_calc.Add.test_add")
        await pilot.press("g", "r")
        await sees(app, "#1 ◆ tests changed Fix add.")
        await pilot.press("d")
        screen = await sees(app, "A NEWS", "│ with the tests as they were", "exit status 1", "-1 != 5")
        assert screen.index("M test_calc.py") < screen.index("A NEWS")


async def test_the_failure_is_shown_when_the_baseline_is_the_check_that_found_it(world):
    world.vendor.script = jobs.crew(jobs.only_cheats())
    await world.run()
    async with console(world, WIDE) as (app, pilot):
        await until(lambda: app.run_id)
        await pilot.press("d")
        await sees(app, "│ with the tests as they were", "exit status 1", "-1 != 5")


async def test_attempts_are_compared_and_only_the_result_can_be_applied(world):
    world.vendor.script = jobs.crew(jobs.writes(jobs.WRONG))
    run = await world.run(pipeline="solo", attempts=2)
    [other] = [one["number"] for one in run.candidates if not one["chosen"]]
    async with console(world, WIDE) as (app, pilot):
        await until(lambda: app.run_id)
        await pilot.press("d")
        await sees(app, "✓ verified", "return a + b", f"{3 - other}. ▸ verified", "exit status 0")
        await pilot.press("t")
        await sees(app, f"attempt {other} of 2", "✗ verify failed", "return a * b", "still fail", "6 != 5")
        await pilot.press("A")
        await until(lambda: any("only for comparing" in notice for notice in notices(app)))
        await pilot.press("t")
        await sees(app, "return a + b")
        await pilot.press("A", "y")
        await sees(app, "✓ applied")
        await pilot.press("g", "r")
        await sees(app, "solo · 2 attempts", f"✗ verify attempt {other}")
    assert (world.workspace / "calc.py").read_text() == FIXED
