"""What `run`, `runs`, `show`, `diff` and `apply` say about how a run went, and whether to trust it."""

import pytest

from tests.cli import jobs
from tests.support.vendor import call, http_error, say
from tests.support.world import BROKEN, FIXED, submit


@pytest.fixture(autouse=True)
def project(shell, world):
    jobs.project(world)


def in_order(text, *parts):
    for part in parts:
        assert part in text
        text = text.partition(part)[2]


def test_an_outage_a_repair_and_the_evidence_are_told_as_they_happen(shell, world):
    spelt = call("edit_file", old_string="a - b", new_string="a * b", file_path="calc.py")
    world.vendor.script = jobs.crew(http_error(529, retry_after=0.05), say(spelt, submit()))
    in_order(
        shell("run", "Fix add.").stdout,
        "Run 1 · change · limit",
        "s to retry: default/test-model: HTTP 529",
        "@ben ✓ edit_file calc.py\n",
        "verify failed",
        "@ben starts: Repair 1\n  @ben continues the conversation of turn t1\n",
        "▸ review: @odile\n  @odile finished (approves)",
        "Failed without the change, and pass with it: `test_calc.Add.test_add`",
        "✓ Run 1 is done.",
    )


def test_a_run_that_grows_says_why(shell, world):
    world.vendor.script = jobs.crew(jobs.calls_in_the_crew())
    in_order(shell("run", "Fix add.").stdout, f"(called in the crew): {jobs.REASON}", "▸ plan", "▸ build-2")
    in_order(shell("show").stdout, "code-change", f"called in the crew) {jobs.REASON}", "✓ plan")


def test_each_attempt_has_its_own_evidence_and_diff(shell, world):
    world.vendor.script = jobs.crew(jobs.cheats())
    ran = shell("run", "Fix add.", "--attempts", "2", "--model", "default").stdout
    shown = shell.json("show")
    [other] = [one for one in shown["attempts"] if not one["chosen"]]
    number = other["number"]
    assert (shown["verification"], shown["model"]) == ("verified", "default")
    assert other["evidence"]["broken"] == ["test_calc.Add.test_add"]
    in_order(
        ran,
        "change · 2 attempts · on default",
        f"@ben (attempt {number}) ✓ write_file test_calc.py",
        f"verify (attempt {number}) passed",
        f"--attempt {number}",
    )
    compared, chosen = shell("diff", "1", "--attempt", number), shell("diff", "1")
    in_order(compared.stderr, f"Attempt {number} of 2: tests changed", "`test_calc.py`", "test_add")
    assert compared.stdout.startswith("diff --git") and "a + b" not in compared.stdout
    assert "a + b" in chosen.stdout and not chosen.stderr
    assert "no attempt 3" in shell("diff", "1", "--attempt", "3", status=2).stderr


def test_changed_tests_and_their_failures_come_first(shell, world):
    world.vendor.script = jobs.crew(jobs.cheats())
    ran = shell("run", "Fix add.", "--require-verified", status=1)
    in_order(ran.stdout, "◆ Run 1 is done.", "Verification: tests_changed", "Apply it anyway")
    first = ("changes to the tests: `test_calc.py`", "`test_calc.Add.test_add`")
    in_order(shell("show").stdout, *first, "✓ build")
    in_order(shell("diff").stderr, *first)
    assert [one["path"] for one in shell.json("diff")["files"]] == ["test_calc.py", "NEWS"]
    assert "tests_changed" in shell("runs").stdout
    in_order(shell("apply").stdout, *first, "Applied 2 files")


def test_work_that_the_review_rejects_is_applied_only_by_hand_and_after_its_objection(shell, world):
    world.vendor.script = jobs.crew(verdict="revise")
    ran = shell("run", "Fix add.", "--apply", status=1)
    in_order(ran.stdout, "finished (objects)", "@ben starts: Revision 1", "✗ Run 1 is objected to.")
    assert "not applied" in ran.stderr and (world.workspace / "calc.py").read_text() == BROKEN
    assert "objected to" in shell("runs").stdout and jobs.OBJECTION in shell.json("show")["objection"]
    in_order(shell("apply").stdout, "still objects", jobs.OBJECTION, "Applied 1 file")
    assert (world.workspace / "calc.py").read_text() == FIXED
