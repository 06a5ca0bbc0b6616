import asyncio
import sys
import threading

import pytest

from crewlet_tui.console.history.runs import RunsPage
from engine.runs.options import Options
from store.records import Run
from tests.support import history
from tests.support.console import console, notices, screen_text, sees, type_ahead
from tests.support.history import a_week
from tests.support.vendor import say
from tests.support.world import VERIFY, agreeable, fix, submit, until

TWO_STAGES = {"two": {"stages": [{"kind": "plan"}, {"kind": "build", "review": False}]}}


@pytest.fixture
def world(world):
    world.org(pipelines=TWO_STAGES)
    world.vendor.script = agreeable
    return world


async def enter_run(app, pilot, row):
    """Open the newest run, and move to its first row that has this text."""
    await pilot.press("g", "r")
    await sees(app, "Result")
    await pilot.press("enter")
    rows = [entry.left.plain for entry in app.screen.outline.rows]
    await pilot.press(*"j" * next(at for at, text in enumerate(rows) if row in text))


async def ended(app, run_id):
    run = await until(lambda: app.crew.store.last(Run, "id = ? AND status = 'done'", run_id))
    return await app.crew.runs.wait(run)


async def test_enter_reads_a_check_and_an_artifact_and_opens_a_turn(world):
    await world.run(pipeline="two", verify=f"echo 42 passed; {VERIFY}")
    async with console(world, (80, 24)) as (app, pilot):
        await enter_run(app, pilot, "before any change")
        await pilot.press("enter")
        await sees(app, "$ echo 42 passed", "exit status 1", "chosen by you")
        await pilot.press("escape", "j", "j", "j", "enter")
        await sees(app, "Artifact: plan", "An artifact.")
        await pilot.press("c")
        assert app.clipboard == "An artifact."
        await pilot.press("escape", "k", "enter")
        await until(lambda: app.screen is app.main and app.main.view.turn.title == "Plan")


async def test_a_plan_edited_in_the_editor_reaches_the_builder_on_resume(world, monkeypatch, tmp_path):
    editor = tmp_path / "editor.py"
    editor.write_text("import sys; open(sys.argv[1], 'a').write(' Mind the zebra.')")
    monkeypatch.setenv("VISUAL", f"{sys.executable} {editor}")
    await world.run(pipeline="two", until="plan")
    async with console(world) as (app, pilot):
        await enter_run(app, pilot, "✓ plan")
        await pilot.press("e")
        await sees(app, "plan, edited by you")
        await pilot.press("r")
        await ended(app, "1")
        assert app.screen is app.main
    assert "An artifact. Mind the zebra." in world.vendor.requests[-1].text


async def test_a_fork_reuses_the_stages_before_the_chosen_one_and_carries_the_note(world):
    await world.run(pipeline="two")
    world.vendor.requests.clear()
    async with console(world) as (app, pilot):
        await enter_run(app, pilot, "✓ build")
        await pilot.press("f", *"zebra", "enter")
        assert (await ended(app, "2")).forked_from == "1"
        await pilot.press("g", "r")
        await sees(app, "forked from #1", "plan  reused")
    assert [("zebra" in seen.text, "write_file" in seen.tools) for seen in world.vendor.requests] == [
        (True, True)
    ] * 2


async def test_a_new_run_shows_live_without_moving_the_cursor_and_can_be_cancelled(world):
    await world.run("The first.", pipeline="two")
    world.vendor.play(say("", submit(artifact="A plan.")), say("", fix(), gate=threading.Event()))
    async with console(world) as (app, pilot):
        await pilot.press("g", "r")
        await sees(app, "The first.")
        await app.crew.start("The second.", Options(pipeline="two"))
        await sees(app, "#2 ● running")
        await pilot.press("x")
        assert "Run #1 is done. There is nothing to cancel." in notices(app)
        await pilot.press("k")
        await sees(app, "✓ plan", "● build")
        await pilot.press("x", "n")
        assert app.crew.runs.active
        await pilot.press("x", "y")
        await sees(app, "#2 ■ cancelled")


async def test_older_runs_are_read_as_the_cursor_nears_them(world):
    await history.save(world, *(history.run(n, f"Job {n}.") for n in range(1, 121)))
    async with console(world) as (app, pilot):
        await pilot.press("g", "r")
        await sees(app, "50 runs and more", "Job 120.")
        for count in ("100 runs and more", "120 runs"):
            await pilot.press("end")
            await sees(app, count)
        await pilot.press("end")
        await sees(app, "Job 1.", "#1 · code-change")
        await app.switch_screen(RunsPage("7"))
        await sees(app, "Job 7.", "#7 · code-change")


async def test_export_goes_outside_the_workspace_and_asks_before_it_replaces_a_file(
    world, monkeypatch, tmp_path
):
    monkeypatch.setenv("HOME", str(tmp_path))
    await world.run(pipeline="two")
    page, notes = tmp_path / "crewlet-run-1.html", tmp_path / "crewlet-run-1.md"
    notes.write_text("mine")
    async with console(world) as (app, pilot):
        await pilot.press("g", "r")
        await sees(app, "Result")
        await pilot.press("E", "enter")
        await sees(app, "Exported to ~/crewlet-run-1.html")
        assert "<h1>Run 1: Fix add." in page.read_text()
        await pilot.press("E", *["backspace"] * 4, "enter")
        await sees(app, "End the name with .html or .md.")
        await pilot.press("m", "d", "enter")
        await sees(app, "Replace ~/crewlet-run-1.md?")
        assert notes.read_text() == "mine"
        await pilot.press("y")
        await until(lambda: notes.read_text().startswith("# Run 1: Fix add."))
    assert [path.name for path in world.workspace.iterdir()] == ["calc.py"]


async def test_the_diff_and_the_timeline_are_those_of_the_chosen_run(world):
    await history.a_week(world)
    async with console(world) as (app, pilot):
        await pilot.press("g", "r")
        await sees(app, "Result")
        await pilot.press("j", "j", "d")
        await sees(app, "Diff · #4")
        await pilot.press("escape", "g", "t")
        await sees(app, "Timeline · #4")
        await pilot.press("escape")
        await pilot.click("#runs", offset=(10, 5), times=2)
        await until(lambda: app.screen.outline.has_focus)
        await pilot.press("w")
        await until(lambda: app.run_id == "2")


async def test_a_long_artifact_can_be_read_to_its_end(world):
    story = history.Story(history.run(1))
    story.stage("plan", artifact="\n\n".join(f"Step {n} of the plan." for n in range(3000)))
    await history.save(world, *story.records)
    async with console(world, (80, 24)) as (app, pilot):
        await enter_run(app, pilot, "≡ plan")
        await pilot.press("enter")
        await sees(app, "Step 3 of")
        await pilot.press("end")
        await sees(app, "Step 2999 of")
        assert "Step 3 of" not in screen_text(app)


async def test_escape_returns_from_a_turn_to_the_row_that_it_was_opened_from(world):
    await a_week(world)
    async with console(world) as (app, _):
        type_ahead(app, "g", "t")
        await sees(app, "@ada Plan")
        page = app.screen
        for _ in range(2):
            type_ahead(app, "home", "down", "down", "down", "enter")
            await sees(app, "Esc go back", "Task   Plan")
            type_ahead(app, "escape")
            await sees(app, "▎  ✓ @ada Plan")
            assert app.screen is page
        type_ahead(app, "enter")
        await sees(app, "Esc go back")
        type_ahead(app, "F")
        await until(lambda: not page.is_attached)


async def test_a_page_closed_during_a_read_does_not_crash_the_console(world, monkeypatch):
    await a_week(world)
    reading, closed, load = asyncio.Event(), asyncio.Event(), RunsPage.load

    async def late(page):
        await load(page)
        reading.set()
        await closed.wait()
        page.runs.point_at(2)

    monkeypatch.setattr(RunsPage, "load", late)
    async with console(world) as (app, _):
        type_ahead(app, "g", "r")
        await reading.wait()
        [worker] = [worker for worker in app.workers if worker.node is app.screen]
        await app.screen.runs.remove()  # as when a page closes: its panes go before it does
        closed.set()
        await until(lambda: worker.is_finished)
        assert worker.error is None
