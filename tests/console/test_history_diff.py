import random
import subprocess
import threading

import pytest
from rich.cells import cell_len

from crewlet_tui.console.history.hunks import Patch
from engine.runs.options import Options
from engine.workspace.workspace import Change
from store.records import Run
from tests.support import history
from tests.support.console import console, notices, screen_text, sees
from tests.support.vendor import call, say
from tests.support.world import BROKEN, FIXED, VERIFY, agreeable, fix, submit, until


@pytest.fixture
def calc(world):
    world.vendor.script = agreeable
    return world.workspace / "calc.py"


async def open_diff(app, pilot, *texts):
    await until(lambda: app.run_id)
    await pilot.press("d")
    return await sees(app, "applied", *texts)


def git(world, *arguments):
    who = ["-c", "user.name=A", "-c", "user.email=a@example.test"]
    return subprocess.check_output(["git", *who, *arguments], cwd=world.workspace, text=True)


async def test_files_change_only_after_a_yes_and_undo_restores_them(world, calc):
    await world.run(verify=VERIFY)
    async with console(world, (80, 24)) as (app, pilot):
        await open_diff(
            app, pilot, "✓ verified", "2 -     return a - b", "2 +     return a + b", "exit status 0"
        )
        await pilot.press("A")
        assert "UNVERIFIED" not in await sees(app, "Apply run #1")
        await pilot.press("n")
        assert calc.read_text() == BROKEN
        await pilot.press("A", "y")
        await sees(app, "✓ applied")
        assert calc.read_text() == FIXED
        await pilot.press("u", "y")
        await sees(app, "○ not applied")
        assert calc.read_text() == BROKEN


@pytest.mark.parametrize(
    ("verify", "chosen", "label", "warning"),
    [
        ("", "", "○ unverified", "This work is UNVERIFIED"),
        ("false", "", "✗ verify failed", "This work FAILED its verify command."),
        ("", VERIFY, "✓ verified (model-chosen)", "A model chose the verify command"),
    ],
)
async def test_the_confirmation_says_what_is_in_doubt(world, verify, chosen, label, warning):
    world.vendor.script = lambda seen: say("", fix()) if seen.round == 1 else say("", submit(verify=chosen))
    await world.run(verify=verify)
    async with console(world, (80, 24)) as (app, pilot):
        await open_diff(app, pilot, label)
        await pilot.press("A")
        await sees(app, warning)


async def test_a_conflict_is_named_stays_in_sight_and_overwrites_nothing(world, calc):
    await world.run()
    calc.write_text(mine := BROKEN.replace("a - b", "sum((a, b))"))
    async with console(world, (200, 60)) as (app, pilot):
        await open_diff(app, pilot)
        await pilot.press("A", "y")
        await until(lambda: any("conflicts with what is now in calc.py" in notice for notice in notices(app)))
        app.notices.clear()
        await sees(app, "✗ Nothing was changed", "now in calc.py", "○ not applied")
    assert calc.read_text() == mine


async def test_a_branch_gets_the_diff_and_the_files_stay(world, calc):
    for command in ("init -q", "add .", "commit -qm Start"):
        git(world, *command.split())
    await world.run()
    async with console(world, (160, 40)) as (app, pilot):
        await open_diff(app, pilot)
        await pilot.press("B")
        await sees(app, "UNVERIFIED")
        await pilot.press("enter")
        await sees(app, "✓ on the branch crew/1-fix-add")
    assert (git(world, "show", "crew/1-fix-add:calc.py"), calc.read_text()) == (FIXED, BROKEN)


async def test_a_note_revises_the_run_and_its_diff_grows_while_on_view(world, calc):
    await world.run()
    gate = threading.Event()
    world.vendor.play(
        say("", call("write_file", path="new.py", content="x = 1\n"), gate=gate), say("", submit())
    )
    async with console(world) as (app, pilot):
        await open_diff(app, pilot)
        await pilot.press("r", "enter")
        await sees(app, "The note is empty.")
        await pilot.press(*"zebra", "enter")
        await until(lambda: app.screen is app.main)
        await open_diff(app, pilot, "The run is running.")
        await pilot.press("A")
        assert "The run is still going. Wait for it, or pause it." in notices(app)
        gate.set()
        await sees(app, "2 files", "return a + b", "x = 1")
    assert "zebra" in world.vendor.requests[-1].latest_task


async def test_work_that_changed_behind_the_confirmation_is_not_applied(world, calc):
    await world.run()
    world.vendor.play(say("", call("write_file", path="unseen.py", content="x = 1\n")), say("", submit()))
    async with console(world) as (app, pilot):
        await open_diff(app, pilot)
        await pilot.press("A")
        await app.crew.runs.wait(await app.crew.revise("1", "More."))
        await pilot.press("y")
        await until(lambda: any("The work changed" in notice for notice in notices(app)))
    assert calc.read_text() == BROKEN and not (await world.find(Run))[0].applied


async def test_a_secret_beside_a_change_is_masked_on_the_screen(world):
    env = "API_TOKEN=tok-9f8e7d6c5b4a\nDEBUG={}\n"
    work = await history.commits(
        world, {".env.local": env.format(0), "a.py": env.format(0)}, {"a.py": env.format(1)}
    )
    await history.save(world, history.run(1, **work))
    async with console(world) as (app, pilot):
        assert "tok-9f8e" not in await open_diff(app, pilot, "API_TOKEN=[secret hidden]", "DEBUG=1")


async def test_a_run_with_no_change_says_so(world):
    world.vendor.script = agreeable
    async with console(world) as (app, pilot):
        await app.crew.runs.wait(await app.crew.start("Why?", Options(pipeline="quick-answer")))
        await open_diff(app, pilot, "Run #1 has changed no files.")


async def test_a_huge_diff_draws_only_what_is_in_sight_and_the_file_list_keeps_up(world, monkeypatch):
    files = {f"pkg/m{n:03}.py": "".join(f"v{n}_{i} = {i}\n" for i in range(170)) for n in range(300)}
    await history.save(world, history.run(1, **await history.commits(world, {}, files)))
    drawn, draw = [], Patch.draw
    monkeypatch.setattr(Patch, "draw", lambda *arguments: drawn.append(1) or draw(*arguments))
    async with console(world, (80, 24)) as (app, pilot):
        await open_diff(app, pilot, "+51,000", "v0_0 = 0")
        await pilot.press("n", "n")
        await sees(app, "v2_0 = 0", "3 of 300")
        await pilot.press("z")
        await until(lambda: "Evidence" not in screen_text(app))
        await sees(app, "v2_0 = 0")
        await pilot.press("z", "end")
        await sees(app, "v299_169 = 169", "300 of 300", "A pkg/m299.py")
    assert len(drawn) < 2000


def patch_of(*lines):
    text = "\n".join(["diff --git a/a.py b/a.py", "--- a/a.py", "+++ b/a.py", *lines, ""])
    return Patch.read([(Change("a.py", "modified", 1, 1, False), text)])


def test_lines_that_look_like_headers_and_changed_line_ends_are_shown_as_changes():
    patch = patch_of(
        "@@ -7,3 +9,3 @@", " same\r", "--- a", "+++ b", "-x\r", "+x", "\\ No newline at end of file"
    )
    assert [line[1:] for line in patch.lines[2:]] == [
        (" ", 9, "same"),
        ("-", 8, "-- a"),
        ("+", 10, "++ b"),
        ("-", 9, "x␍"),
        ("+", 11, "x"),
        ("note", 0, "No newline at end of file"),
    ]


def test_wrapping_and_highlighting_lose_no_character():
    dice = random.Random(5)
    for _ in range(100):
        code = "".join(
            dice.choices(["def ", "x", "'s'", "漢字", "é", "👍", "#", "[b]"], k=dice.randrange(1, 60))
        )
        patch, width = patch_of("@@ -0,0 +1 @@", f"+{code}"), dice.randrange(12, 70)
        drawn = [patch.draw(row, width).plain for row in patch.rows(width) if row.line == 2]
        assert {cell_len(row) for row in drawn} == {width}
        assert "".join(row[4:] for row in drawn).replace(" ", "") == code.replace(" ", "")


def test_code_is_highlighted_by_its_files_language():
    patch = patch_of("@@ -0,0 +1 @@", "+return total")
    line = patch.draw(patch.rows(40)[-1], 40)
    assert [line.plain[span.start : span.end] for span in line.spans if span.style == "$primary"] == [
        "return"
    ]
