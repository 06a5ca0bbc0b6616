"""Reading a stored turn."""

import re
import sys
from contextlib import asynccontextmanager

import pytest
from textual import events

from crewlet_tui.console.transcript.block import PART
from tests.support.console import console, pane_snapshot, screen_text, sees, still, type_ahead
from tests.support.transcripts import Written, eventful, long
from tests.support.world import until


@asynccontextmanager
async def reading(world, turn, size=(160, 48)):
    await turn.save(world.state)
    async with console(world, size) as (app, pilot):
        app.show_turn("t1")
        await pilot.press("z")
        await until(lambda: app.main.turn.current and app.main.turn.current.key == "ending")
        yield app, pilot, app.main.turn


@pytest.mark.parametrize("size", [(80, 24), (160, 48)])
async def test_pictures_of_a_turn_and_its_prompt(world, size):
    async with reading(world, eventful(), size) as (app, pilot, pane):
        await pane_snapshot(pane, "turn_end_{}x{}".format(*size))
        await pilot.press("home", "j", "j", "enter", "j", "j", "space")
        await pane_snapshot(pane, "turn_unfolded_{}x{}".format(*size))
        await pilot.press("home", "i")
        await sees(app, "Identity")
        await pilot.press("enter")
        await pane_snapshot(app.screen.view, "turn_prompt_{}x{}".format(*size))


async def test_failed_calls_are_found_in_order_far_outside_the_window(world):
    async with reading(world, long(500, failing=(3, 250))) as (app, pilot, pane):
        for number in (3, 250, 3):
            await pilot.press("f")
            await sees(app, f"✗ read_file  file{number}.py")
            assert pane.cursor == f"t1.e1.{number}.1"


async def test_paging_up_passes_every_round_and_the_wheel_returns_to_following(world):
    async with reading(world, long(200)) as (app, pilot, pane):
        seen = set()

        def page_up():
            seen.update(map(int, re.findall(r"Step (\d+) of", screen_text(app))))
            if not pane._drawing:
                pane.action_page(-1)
            return "Task" in screen_text(app) and 1 in seen

        await until(page_up)
        assert seen == set(range(1, 201))
        await pilot.press("end")
        await sees(app, "200 rounds")
        pane.post_message(events.MouseScrollUp(pane, 5, 5, 0, 0, 0, False, False, False))
        await until(lambda: not pane.following)
        pane.post_message(events.MouseScrollDown(pane, 5, 5, 0, 0, 0, False, False, False))
        await until(lambda: pane.following)


async def test_a_huge_result_unfolds_in_parts_and_opens_whole_in_the_editor(world, tmp_path, monkeypatch):
    turn, result = Written(), "".join(f"line {n:014}\n" for n in range(200_000))
    turn.begin()
    turn.round()
    turn.call("run_shell", {"command": "seq"}, result)
    copier = f"import shutil, sys; shutil.copy(sys.argv[1], {str(tmp_path / 'opened')!r})"
    monkeypatch.setenv("VISUAL", f'{sys.executable} -c "{copier}"')
    async with reading(world, turn) as (app, pilot, pane):
        await pilot.press("k", "enter")
        await sees(app, "command: seq", "line 00000000000001")
        assert len(pane.lines) < PART // 10
        pane.go_to(f"t1.e1.1.1+{PART}")
        await sees(app, "3,960,000 more characters")
        await pilot.press("enter")
        await sees(app, "line 00000000002001")
        await pilot.press("e")
        await until(lambda: (tmp_path / "opened").exists() and (tmp_path / "opened").read_text() == result)


async def test_what_a_stopped_turn_left_unfinished_does_not_look_alive(world):
    turn = Written(status="parked", parked_for="crash", error="The process ended.", ended_at=0)
    turn.begin(status="done", decision="self_iterate", notes="No file has changed.")
    turn.round(cost=None)
    turn.begin("e2", iteration=2, status="open")
    turn.tell("reopening", "Here is where you were.")
    turn.round()
    turn.call("run_shell", {"command": "make"}, status="running")
    turn.call("read_file", {"path": "out.log"}, status="pending")
    async with reading(world, turn) as (app, _, pane):
        screen = await sees(app, "Parked · crash", "The process ended.", "$0.03 + unpriced", "Context full")
        assert re.search(r"■ run_shell  make +interrupted", screen)
        assert re.search(r"○ read_file  out.log +not run", screen)
        assert re.search(r"The engine sent the work back.*\n.*No file has changed.", screen)
        await until(lambda: pane._timer is None and not pane._drawing)


async def test_an_outside_agents_rounds_are_external_and_never_free(world):
    turn = Written(route={"model": "agent", "reason": "pinned", "external": True})
    turn.begin()
    turn.round("Working.", cost=None, model="agent")
    async with reading(world, turn) as (app, _, _pane):
        await sees(app, "agent · external", "2.1 s external")


async def test_the_mouse_folds_and_selects_and_c_copies(world):
    async with reading(world, eventful()) as (app, pilot, pane):

        def where(text):
            rows = screen_text(app).splitlines()
            return next((row.index(text), y) for y, row in enumerate(rows) if text in row)

        await sees(app, "▸ Task", "run_shell", "Done ·")
        await still(lambda: screen_text(app))  # the zoom lays the turn out again, which moves its rows
        await pilot.click(offset=where("run_shell"))
        await sees(app, "command: pytest -q")
        await pilot.press("c")
        assert app.clipboard.startswith("F.\nFAILED") and not pane.following
        x, y = where("Now the tests")
        await pilot.mouse_down(offset=(x + 4, y))
        await pilot.hover(offset=(x + 12, y))
        await pilot.mouse_up(offset=(x + 12, y))
        await pilot.press("c")
        assert app.clipboard == "the tests"


async def test_f_goes_on_to_the_failures_in_the_runs_other_turns(world):
    await long(3, failing=(2,)).save(world.state)
    calm = Written("t2")
    calm.begin()
    calm.round("Nothing went wrong here.")
    await calm.save(world.state)
    async with console(world) as (app, _):
        await sees(app, "Nothing went wrong here.")
        type_ahead(app, "2", "f")
        await sees(app, "✗ read_file  file2.py")
        assert app.main.turn.cursor == "t1.e1.2.1"
