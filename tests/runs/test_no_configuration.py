"""The project's own commands are found, tried and remembered, and a copy that is at fault costs nothing."""

import json
import os

import pytest

from engine.workspace import environments
from engine.workspace.sandbox import Sandbox
from store.records import Approval, Check
from tests.runs.projects import unittests
from tests.runs.rig import heard, need_sandbox, play, staff, taken, writes
from tests.runs.test_environment import answered
from tests.support.folders import picture, script, write
from tests.support.world import FIXED, VERIFY

NOTE = {"notes.txt": "A note.\n"}


def make(recipe):
    return {"Makefile": f"test:\n\t@{recipe}\n"}


@pytest.fixture
def npm(world, tmp_path, monkeypatch):
    """A project whose runner comes from `npm ci`, and an npm that needs no registry."""
    installs = "mkdir -p node_modules/.bin; cp runner node_modules/.bin"
    needs_lock = f"test -e package-lock.json || {{ echo 'npm error Usage: npm ci'; exit 1; }}; {installs}"
    script(tmp_path / "bin/npm", f"case $1 in test) runner;; ci) {needs_lock};; *) {installs};; esac")
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=os.pathsep)
    script(world.workspace / "runner", VERIFY)
    manifest = {"scripts": {"test": "runner"}, "devDependencies": {"runner": "1"}}
    write(world.workspace, {"package.json": json.dumps(manifest)})


async def test_the_way_that_works_is_found_shown_and_remembered_and_no_model_replaces_it(world):
    tests = unittests(add="calc.add(1, 2) == 3")
    write(world.workspace, {"tests/test_calc.py": tests, "pytest.py": "raise SystemExit(127)"})
    script(world.workspace / "node_modules/.bin/pytest", "exit 127")
    staff(world)
    play(world, build=writes({"calc.py": FIXED}, verify=VERIFY))
    first, second = await world.run(), await world.run()
    for run in (first, second):
        assert (run.verify_by, run.verification, run.evidence["proven"]) == ("project", "verified", True)
        assert run.verify.endswith(" -m unittest discover -s tests")
    assert "test_add" in heard(world, "build").latest_task
    assert len(await world.find(Check, "run_id = ? AND purpose = 'baseline'", second.id)) == 1


async def test_a_found_command_that_cannot_start_leaves_the_choice_to_the_crew_and_theirs_is_kept(world):
    write(world.workspace, make("no-such-runner"))
    staff(world)
    play(world, build=writes({"calc.py": FIXED}, verify=VERIFY))
    run = await world.run()
    assert (run.verify, run.verify_by, run.verification) == (VERIFY, "model", "verified")
    play(world)
    write(world.workspace, {"Makefile": "check:\n\t@no-such-runner\n"})  # so the search begins again
    run = await world.run()
    assert (run.verify, run.verify_by, run.verification) == (VERIFY, "earlier", "verified")
    write(world.workspace, {"calc.py": FIXED})
    play(world, build=writes(NOTE))
    assert (await world.run("Add a note.")).verification == "unverified"  # it says nothing of this change


async def test_a_found_command_that_never_passed_costs_no_repair_unless_the_brief_is_about_a_fault(world):
    write(world.workspace, make(f"echo ok 1 - first; {VERIFY}"))
    staff(world)
    play(world, build=writes(NOTE), repair=writes({"calc.py": FIXED}))
    run = await world.run("Add a note.")
    assert (run.status, run.verification, taken(world)) == ("done", "unverified", ["build ben"])
    assert (await world.run("Sums come out wrong.")).verification == "verified"


async def test_missing_dependencies_are_one_yes_for_this_run_and_the_next(world, npm):
    await need_sandbox()
    write(world.workspace, {"package-lock.json": "{}"})
    staff(world, approvals={})
    play(world)
    assert ((await world.run()).paused_for, world.vendor.requests) == ("approval", [])
    asked, run = await answered(world, yes=True)
    assert (asked.kind, asked.subject, run.verification) == ("network", "npm ci", "verified")
    assert "runner: not found" in asked.reason
    run = await world.run()
    assert (run.setup, run.verification, len(await world.find(Approval))) == ("npm ci", "verified", 1)


async def test_npm_ci_with_no_lock_file_names_the_cause_and_offers_npm_install(world, npm):
    staff(world, workspace={"setup": "npm ci"})
    play(world)
    await world.run()
    asked, run = await answered(world, yes=True)
    assert "needs a lock file" in asked.subject and "Usage" not in asked.reason
    assert (run.setup, run.verification) == ("npm install", "verified")


async def test_so_it_does_when_the_crew_has_only_just_written_the_project(world, npm):
    manifest = (world.workspace / "package.json").read_text()
    (world.workspace / "package.json").unlink()
    staff(world, workspace={"setup": "npm ci"})
    play(world, build=writes({"calc.py": FIXED, "package.json": manifest}, verify="npm test"))
    await world.run()
    asked, run = await answered(world, yes=True)
    assert "needs a lock file" in asked.subject
    assert (run.setup, run.verification, taken(world)) == ("npm install", "verified", ["build ben"])


async def test_a_models_npm_ci_with_no_lock_file_costs_no_repair(world, npm):
    await need_sandbox()
    staff(world, approvals={})
    play(world, build=writes({"calc.py": FIXED}, setup="npm ci"))
    await world.run(verify=VERIFY)
    asked, run = await answered(world, yes=True)
    assert (asked.subject, run.verification, taken(world)) == ("npm install", "verified", ["build ben"])


async def test_what_the_copy_lacks_is_named_before_any_call_and_shared_with_one_yes(world, monkeypatch):
    await need_sandbox()
    monkeypatch.setenv("SHOP_REGION", "north")
    private = {"data/rates.csv": "1\n", "diary.txt": "Dear diary\n", "scratch/a": "", "z.bin": ""}
    needs = 'test -n "$$SHOP_REGION" || echo SHOP_REGION is not set; test -n "$$SHOP_REGION" && cat */*.csv'
    write(world.workspace, make(needs) | private | {".gitignore": "data/\ndiary.txt\nscratch/\n*.bin\n"})
    before = picture(world.workspace)
    staff(world)
    play(world, build=writes(NOTE))
    assert ((await world.run()).paused_for, world.vendor.requests) == ("approval", [])
    asked, run = await answered(world, yes=True)
    assert asked.subject == "The crew's copy lacks data, the variable SHOP_REGION"
    assert (run.share, run.env, run.verification) == (["data"], ["SHOP_REGION"], "verified")
    assert ((await world.run()).verification, len(await world.find(Approval))) == ("verified", 1)
    assert picture(world.workspace) == before


async def test_a_test_that_fails_in_the_operators_folder_too_is_the_crews_job(world):
    write(world.workspace, make(f"cat .env; {VERIFY}") | {".env": "WORD=sesame-street\n"})
    staff(world)
    play(world)
    assert ((await world.run()).verification, await world.find(Approval)) == ("verified", [])
    assert not any("sesame" in check.output for check in await world.find(Check))


async def test_a_command_known_to_pass_is_tried_beside_the_first_turn_unless_the_tests_have_changed(world):
    write(world.workspace, make("test ! -e gone || no-such-runner"))
    staff(world)
    play(world, build=writes(NOTE))
    await world.run()

    async def is_beside(run):
        return bool(await world.find(Check, "id = ?", f"{run.id}/baseline/beside"))

    write(world.workspace, {"calc.py": FIXED})
    run = await world.run()
    assert (await is_beside(run), run.verification) == (True, "verified")
    write(world.workspace, {"tests/new.txt": ""})
    assert not await is_beside(await world.run())
    write(world.workspace, {"gone": ""})
    world.vendor.requests.clear()
    run = await world.run()
    assert (run.status, taken(world)) == ("failed", ["build ben"])  # and no repair
    assert "worked before" in run.error and "no-such-runner" in run.error


async def test_an_extension_is_built_again_when_its_source_changes_and_no_fallback_hides_a_failure(world):
    module = "fast.cpython-311-x86_64-linux-gnu.so"
    setup = (
        f"import shutil\next_modules = 'oops' in open('fast.c').read() or shutil.copy('fast.c', '{module}')"
    )
    files = {"setup.py": setup, "fast.c": "old", module: "old", "test_fast.py": "", ".gitignore": "*.so\n"}
    write(world.workspace, files)
    staff(world)
    play(world, build=writes({"fast.c": "oops"}), repair=writes({"fast.c": "new"}))
    run = await world.run(verify=f"test ! -e {module} || cmp fast.c {module}")
    assert (run.verification, taken(world)) == ("verified", ["build ben", "repair ben"])
    assert "without fast, which did not compile" in heard(world, "repair").latest_task


async def test_a_change_that_the_command_cannot_see_is_not_verified(world, npm):
    write(world.workspace, {"calc.py": FIXED, "test_calc.py": unittests(add="calc.add(1, 2) == 3")})
    write(world.workspace, {"requirements.txt": "six\n", ".gitignore": "dist\n", "lib/dist/a.py": ""})
    staff(world, workspace={"share": ["lib/dist"]})
    play(world, build=writes({"left_out.js": ")", "lib/a.py": ")", "seen.py": ""}))
    run = await world.run("Add a note.")
    assert (run.verification, run.evidence["unseen"]) == ("unverified", ["left_out.js", "lib/a.py"])
    assert "does not see the changes to `left_out.js`" in run.outcome


async def test_trials_follow_a_setup_and_leave_no_secret_behind(world, tmp_path):
    await need_sandbox()
    write(
        world.workspace, make("cat installed .env") | {".env": "WORD=sesame\n", ".gitignore": "installed\n"}
    )
    staff(world, workspace={"setup": "test ! -e .env && touch installed"})
    play(world, build=writes(NOTE))
    assert ((await world.run()).paused_for, world.vendor.requests) == ("approval", [])
    assert [one.subject for one in await world.find(Approval)] == ["The crew's copy lacks .env"]
    assert list(tmp_path.rglob(".env")) == [world.workspace / ".env"]


async def test_a_lack_that_shows_beside_the_first_turn_is_asked_about_before_any_repair(world):
    await need_sandbox()
    write(world.workspace, {"main.txt": "calc.py", ".gitignore": "made.h\n", "made.h": ""})
    staff(world)
    play(world, build=writes(NOTE))
    await world.run(verify="xargs cat < main.txt")
    write(world.workspace, {"main.txt": "made.h"})
    world.vendor.requests.clear()
    await world.run(verify="xargs cat < main.txt")
    asked, run = await answered(world, yes=True)
    assert (asked.subject, run.verification) == ("The crew's copy lacks made.h", "verified")
    assert taken(world) == ["build ben"] and await world.find(Check, "id LIKE '%/beside/shared'")


@pytest.mark.parametrize(("name", "questions"), [("made.h", 1), (".env", 0)])
async def test_with_no_sandbox_a_trial_is_given_no_secret(world, monkeypatch, name, questions):
    async def never(self):
        return False

    monkeypatch.setattr(Sandbox, "available", never)
    write(world.workspace, make(f"cat {name}") | {name: "WORD=sesame\n", ".gitignore": name})
    staff(world)
    play(world, build=writes(NOTE))
    await world.run("Add a note.")
    assert len(await world.find(Approval, "kind = 'question'")) == questions


def test_a_package_of_a_monorepo_gets_the_environment_at_its_top(tmp_path, monkeypatch):
    monkeypatch.setattr(environments, "active", lambda: None)
    write(tmp_path, {"all/.git/HEAD": "", "all/.venv/pyvenv.cfg": "", "all/a/x": "", "all/b/.git/HEAD": ""})
    assert environments.of_project(tmp_path / "all/a") == [(tmp_path / "all/.venv").resolve()]
    assert environments.of_project(tmp_path / "all/b") == []
