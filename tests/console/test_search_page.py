import pytest

from tests.support.console import console, pane_snapshot, sees
from tests.support.transcripts import eventful, long
from tests.support.world import agreeable, until


async def test_enter_opens_the_round_that_matched_though_it_is_long_past(world):
    await long(400).save(world.state)
    async with console(world) as (app, pilot):
        await pilot.press("/", *"file7.py", "enter")
        await sees(app, "Step 7 of the work.", "path: file7.py", "line of 7")
        assert app.main.turn.cursor == "t1.e1.7.1"


async def test_a_hit_inside_a_worker_unfolds_the_worker(world):
    await eventful().save(world.state)
    async with console(world) as (app, pilot):
        await pilot.press("/", *"callers")
        await sees(app, "2 results")
        await pilot.press("down", "up", "enter")
        await sees(app, "┊   1  Looking for callers.")


async def test_a_brief_opens_its_run_and_no_match_says_so(world):
    world.vendor.script = agreeable
    await world.run("Fix the quokka.")
    await world.run("Fix add.")
    async with console(world) as (app, pilot):
        await pilot.press("/", *"quokkaz")
        await sees(app, "Nothing holds all of those words")
        await pilot.press("backspace")
        await sees(app, "Fix the quokka.", "brief")
        await pilot.press("enter")
        await until(lambda: app.screen is app.main and app.run_id == "1")


@pytest.mark.parametrize("size", [(80, 24), (160, 48)])
async def test_picture_of_the_results(world, size):
    world.org(timezone="UTC")
    await eventful().save(world.state)
    async with console(world, size) as (app, pilot):
        await pilot.press("/", *"export")
        await sees(app, "7 results")
        await pane_snapshot(app.screen.results, "search_{}x{}".format(*size))
