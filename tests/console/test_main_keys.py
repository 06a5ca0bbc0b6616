"""Help, the palette, themes, the manual's key table, and keys pressed at random."""

import os
import random

import pytest

from crewlet_tui.console import theming
from crewlet_tui.console.actions import declared
from crewlet_tui.console.app import Console
from crewlet_tui.console.floor.pane import Floor
from crewlet_tui.console.main.brief import BriefDialog
from crewlet_tui.console.main.composer import Composer
from crewlet_tui.console.main.needs import NeedsPane
from crewlet_tui.console.main.screen import MainScreen
from crewlet_tui.console.main.terms import Terms
from crewlet_tui.console.widgets.textbox import TextBox
from engine.runs.options import Options
from store.records import Run
from tests.support.console import assert_keys_listed, console, notices, sees, type_ahead
from tests.support.vendor import call, say
from tests.support.world import agreeable, until

SECTIONS = {
    "Everywhere": [Console],
    "The main screen": [MainScreen],
    "The floor": [Floor],
    "A request under the cursor": [NeedsPane],
    "Writing": [TextBox, Composer],
    "A brief and its terms": [BriefDialog, Terms],
}


def test_the_manual_lists_the_keys_as_they_are_declared():
    assert_keys_listed(
        "console.md",
        {name: [a for owner in owners for a in declared(owner)] for name, owners in SECTIONS.items()},
    )


async def test_help_the_footer_and_the_palette_reach_the_same_actions(world):
    async with console(world) as (app, pilot):
        type_ahead(app, "d", "?")
        await sees(app, "Write a brief, and start a run", "Not now: There is no run yet.")
        assert notices(app) == ["There is no run yet. Press b to start one."]
        type_ahead(app, "escape", "g")
        await sees(app, "r runs  t time")
        type_ahead(app, "r")
        await sees(app, "Acme › Runs", "Esc back")
        type_ahead(app, "escape")
        await sees(app, " b brief")
        await pilot.click(offset=(3, 35))
        await sees(app, "New brief")
        type_ahead(app, "escape")
        await sees(app, " b brief")
        type_ahead(app, "ctrl+p", *"zoom")
        await sees(app, "z · Give the pane")
        type_ahead(app, "enter")
        await until(lambda: app.main.floor.outer_size.width == 120)


async def test_a_theme_of_ones_own_is_offered_and_remembered_and_a_bad_one_is_named(
    world, monkeypatch, tmp_path
):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    own = theming.folder() / "themes"
    own.mkdir(parents=True)
    (own / "mine.yaml").write_text('dark: true\ncolours: {needs: "#123456"}')
    (own / "typo.yaml").write_text('dark: true\ncolours: {neds: "#123456"}')
    async with console(world) as (app, _):
        await until(lambda: any("typo.yaml" in notice and "needs" in notice for notice in notices(app)))
        assert set(app.available_themes) == {"dark", "light", "high-contrast", "mine"}
        type_ahead(app, "T", "T", "T")
        await until(lambda: theming._chosen() == "mine")
    async with console(world) as (app, _):
        assert app.theme_variables["state-needs"] == "#123456"


async def test_an_idle_console_draws_nothing(world, monkeypatch):
    await world.run()
    async with console(world) as (app, pilot):
        await sees(app, "#1 Fix add.", "cache")
        frames = []
        monkeypatch.setattr(app, "_display", lambda *frame: frames.append(frame))

        async def still():
            frames.clear()
            await pilot.pause(0.6)
            return not frames

        await until(still, 10)


@pytest.mark.parametrize("seed", range(int(os.environ.get("RANDOM_KEY_SEEDS", 1))))
async def test_random_keys_and_resizes_during_a_live_run_break_nothing(world, monkeypatch, seed):
    monkeypatch.setenv("VISUAL", "true")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(world.state))
    world.org(roles=[{"name": n} for n in ("Ada", "Ben", "Cy")], approvals={"shell": "ask"})
    chatter = say("Looking [b] 日本. " * 9, call("run_shell", command="ls"), chunks=20, pace=0.005)
    world.vendor.script = lambda seen: (
        chatter if seen.round == 1 and "run_shell" in seen.tools else agreeable(seen)
    )
    keys = [*"bsmpxF[]1234zPaaayyynAre+jkhl?@", "enter", "tab", "up", "down", "space", "ctrl+j", "ctrl+o"]
    keys += ["escape"] * 6
    rng = random.Random(seed)
    async with console(world, brief="Fix add.", options=Options(pipeline="product-build")) as (app, pilot):
        await until(lambda: app.scene.running)
        for _ in range(25):
            type_ahead(app, *rng.choices(keys, k=5))
            if rng.random() < 0.3:
                await pilot.resize_terminal(rng.randint(10, 200), rng.randint(4, 60))
            await pilot.pause(0.02)
        await pilot.resize_terminal(100, 30)
        type_ahead(app, *["escape"] * 4)
        await sees(app, "1 Floor", "? help")
        assert not await app.crew.store.find(Run, "error LIKE '%crashed%'")
