import json
import sqlite3
import subprocess
import sys
from contextlib import closing
from dataclasses import replace

import pytest

from crewlet_tui.launch import Launch
from engine.org.load import load
from engine.runs.options import Options
from tests.cli.shell import lines
from tests.support.folders import git, repository
from tests.support.vendor import KEY, call, http_error, say
from tests.support.world import BROKEN, FIXED, VERIFY, agreeable, fix, submit

BARE = ("--pipeline", "bare")
TEST = """import unittest
from calc import add
class Add(unittest.TestCase):
    def test_add(self):
        self.assertEqual(add(2, 3), 5)
"""


def test_a_fix_arrives_in_a_real_repository_and_costs_what_the_vendor_billed(shell, world, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    repository(world.workspace, {"test_calc.py": TEST})
    test = [sys.executable, "-B", "-m", "unittest"]
    assert subprocess.run(test, cwd=world.workspace, capture_output=True).returncode == 1
    world.vendor.script = agreeable

    options = ["--verify", " ".join(test), "--apply", "--require-verified", "--budget", "$2.50", "--json"]
    ran = world.cli("run", "-", *options, input="\ufeffFix add.\r\n")

    assert (ran.returncode, ran.stderr) == (0, "")
    assert subprocess.run(test, cwd=world.workspace, capture_output=True).returncode == 0
    events = lines(ran.stdout)
    assert {"run", "stage", "turn", "delta", "round", "tool_call", "check"} <= {e["type"] for e in events}
    assert not any({"raw", "system"} & set(event) for event in events)
    assert "".join(e["text"] for e in events if e["type"] == "delta") == "Fixing the sign."
    bill = float(world.vendor.bill)
    assert sum(e["cost_usd"] for e in events if e["type"] == "round") == pytest.approx(bill)
    shown = shell.json("show", "last")
    assert events[-1] == {"type": "result", **shown, "refusal": None, "exit_status": 0}
    wanted = {"id": "1", "status": "done", "brief": "Fix add.", "pipeline": "change", "error": None}
    assert (wanted | {"verification": "verified", "applied": True}).items() <= shown.items()
    assert (shown["budget"]["limit_usd"], shown["budget"]["spent_usd"]) == (2.5, bill)
    build = next(stage for stage in shown["stages"] if stage["kind"] == "build")
    assert (build["status"], build["summary"]) == ("done", "Fixed the sign.")
    assert [(t["seat"], t["status"], t["error_kind"]) for t in build["turns"]] == [("ben", "done", None)]

    shell("undo", "last")
    shell("apply", "last", "--branch", "fix-add")
    assert (world.workspace / "calc.py").read_text() == BROKEN
    assert git(world.workspace, "show", "fix-add:calc.py") == FIXED


def test_a_piped_diff_is_an_exact_patch_and_an_apply_never_overwrites(shell, world, tmp_path):
    odd = "red = '\x1b[31m'\r\nright = '\u202e'"
    world.vendor.play(say(fix(), call("write_file", path="odd.py", content=odd)), say(submit("Fixed it.")))
    ran = shell("run", "Fix add.", *BARE)
    assert "unverified" in ran.stdout and f"crewlet-tui apply {world.org_file} 1 --workspace" in ran.stdout

    copy = tmp_path / "copy"
    copy.mkdir()
    (copy / "calc.py").write_text(BROKEN)
    subprocess.run(["git", "apply"], cwd=copy, input=shell("diff", "1").stdout_bytes, check=True)
    assert ((copy / "calc.py").read_text(), (copy / "odd.py").read_bytes()) == (FIXED, odd.encode())
    assert [one["path"] for one in shell.json("diff", "#1")["files"]] == ["calc.py", "odd.py"]

    mine = "def add(a, b):\n    return b - a\n"
    (world.workspace / "calc.py").write_text(mine)
    assert "calc.py" in shell("apply", "last", status=1).stderr
    assert "calc.py" in shell.json("resume", "last", "--apply", status=1)["refusal"]
    assert [path.read_text() for path in world.workspace.iterdir()] == [mine]

    shell("export", "last", "-o", tmp_path / "run.HTML")
    assert (tmp_path / "run.HTML").read_text().lower().startswith("<!doctype html")
    assert shell("export", "last").stdout.startswith("# ")
    assert "Cannot use" in shell("export", "last", "-o", tmp_path / "no" / "run.md", status=1).stderr
    assert "artifact" in {hit["kind"] for hit in shell.json("search", "fixed", "it")}
    assert [(run["id"], run["status"]) for run in shell.json("runs")] == [("1", "done")]


def test_a_failed_run_exits_1_applies_nothing_and_resumes(shell, world):
    world.vendor.script = lambda seen: say(fix()) if seen.round == 1 else say("Half a", stop="max_tokens")
    assert "crewlet-tui resume" in shell("run", "Fix add.", *BARE, "--apply", status=1).stdout
    shown = shell.json("show", "last")
    assert shown["status"] == "failed" and shown["error"] and shown["stages"][0]["turns"][0]["error_kind"]
    assert (world.workspace / "calc.py").read_text() == BROKEN

    world.vendor.play(say(submit()))
    assert "unverified" in shell("resume", "last", "--apply", "--require-verified", status=1).stderr
    assert (world.workspace / "calc.py").read_text() == BROKEN
    shell("resume", "last", "--apply")
    assert (world.workspace / "calc.py").read_text() == FIXED


def test_a_question_has_nothing_to_apply(shell, world):
    world.vendor.script = lambda seen: say(submit(artifact="It subtracts."))
    assert "It subtracts." in shell("run", "What does add do?", "--apply").stdout


def test_the_soft_gate_pauses_a_run_that_nobody_attends(shell, world):
    world.org("chat", budget={"soft_usd": 0.0001})
    world.vendor.script = agreeable
    paused = shell("run", "Fix add.", *BARE, status=3).stdout
    assert f"crewlet-tui approve {world.org_file} a1" in paused and "crewlet-tui resume" in paused
    assert [one["kind"] for one in shell.json("show", "last")["approvals"]] == ["spend"]

    paid = len(world.vendor.requests)
    shell("steer", "@Ben", "Keep it short.")
    assert shell.json("approve", "last", "--budget", "7")["run_status"] == "paused"
    assert len(world.vendor.requests) == paid
    assert shell.json("resume", "last")["budget"]["limit_usd"] == 7
    assert "Keep it short." in world.vendor.requests[-1].text

    shell("run", "Fix add.", *BARE, "--budget", "0.50")
    shell("run", "Fix add.", *BARE, "--approve", "shell, SPEND")
    shell("run", "Fix add.", *BARE, status=3)
    assert shell.json("deny")["run_status"] == "cancelled"
    assert "Nothing" in shell("approve", status=1).stderr


def test_a_budget_stop_pauses_until_the_limit_is_raised(shell, world):
    world.org("chat", roles=[{"name": "Ben", "token_budget": {"week": 900_000}}])
    world.vendor.script = agreeable
    assert "resume" in shell("run", "Fix add.", *BARE, "--budget", ".001", status=3).stdout
    assert world.vendor.bill == 0
    shell("resume", "1", "--budget", "3")
    limits = {(one["name"], one["unit"]): one for one in shell.json("budgets")["limits"]}
    assert (limits["run", "usd"]["limit"], limits["day", "usd"]["spent"]) == (3, float(world.vendor.bill))
    assert limits["ben week", "tokens"]["spent"] == world.vendor.tokens
    assert "900,000 tokens" in shell("budgets").stdout


def test_a_plan_is_edited_then_built_revised_and_forked(shell, world, monkeypatch):
    stages = [{"kind": "plan"}, {"kind": "build", "review": False}]
    world.org("chat", pipelines={"two": {"stages": stages}})
    world.vendor.script = agreeable
    options = ["--pipeline", "two", "--until", "plan", "--verify", VERIFY]
    assert "crewlet-tui edit" in shell("run", "Fix add.", *options, status=3).stdout
    shell("edit", "last", "--file", "-", input="Use a minus.")
    monkeypatch.delenv("VISUAL", raising=False)
    monkeypatch.setenv("EDITOR", "sed -i.old s/minus/plus/")
    assert shell.json("edit", "last", "plan")["edited"]
    monkeypatch.setenv("EDITOR", "false")
    assert "--file" in shell("edit", "last", status=1).stderr
    assert "paused" in shell("revise", "last", "More.", status=1).stderr
    shell("resume", "last")
    assert "Use a plus." in world.vendor.requests[-1].task

    world.vendor.play(say(call("write_file", path="NEWS", content="Fixed.\n")), say(submit()))
    shell("revise", "last", "- Add a NEWS file.")
    assert [one["path"] for one in shell.json("diff", "last")["files"]] == ["NEWS", "calc.py"]

    world.vendor.script = agreeable
    assert "build" in shell("fork", "1", "--from", "biuld", status=2).stderr
    shell("run", "Fix add.", "--pipeline", "two")
    forked = shell.json("fork", "2", "--from", "build", "--note", "Be terse.", "--budget", "1")
    assert (forked["id"], forked["forked_from"], forked["budget"]["limit_usd"]) == ("3", "2", 1)
    assert "Be terse." in world.vendor.requests[-1].task


@pytest.mark.parametrize("mode", [(), ("--json",)])
def test_no_secret_or_terminal_command_is_printed(shell, world, mode):
    nasty = f"Key {KEY} \x1b]0;owned\x07 \x9b2J \u202e [b]"
    world.vendor.play(
        say(nasty, fix(), call("read_file", path=nasty), chunks=20),
        say(submit("x" * 280 + nasty, artifact=nasty)),
    )
    printed = shell("run", nasty, *BARE, *mode).output
    printed += "".join(shell(*words, *mode).output for words in (["show"], ["runs"], ["search", "Key"]))
    deltas = [json.loads(line)["text"] for line in printed.splitlines() if '"type": "delta"' in line]
    assert KEY[:12] not in printed + "".join(deltas)
    assert "[b]" in printed and not set(printed) & set("\x1b\x07\x9b\u202e")


def test_send_prints_the_reply_and_exits_by_how_it_went(shell, world):
    def reply(seen):
        return agreeable(seen) if "submit_review" in seen.tools else say(submit(artifact="All is well."))

    world.vendor.script = reply
    assert "@ben:\n  All is well." in shell("send", "ben", "How goes it?").stdout

    shell("pause", "@ben")
    paid = len(world.vendor.requests)
    assert shell.json("send", "ben", "And now?", "--thread", "later", status=3)["replies"] == []
    shell("resume", "@ben")
    assert len(world.vendor.requests) == paid

    world.vendor.script = lambda seen: http_error(400, message="No such thing.")
    assert "keeps its mail. default/test-model: HTTP 400" in shell("send", "ben", "Hello?", status=3).stdout

    world.vendor.script = lambda seen: say("No.", stop="refusal")
    [failed] = shell.json("send", "ben", "Still there?", "--thread", "new", status=1)["replies"]
    assert failed["status"] == "failed" and "declined" in failed["error"]


@pytest.mark.parametrize("failing", ["INSERT ON rounds", "UPDATE ON runs WHEN new.status != 'running'"])
def test_a_store_that_fails_in_mid_run_never_exits_0(shell, world, failing):
    shell("runs")
    with closing(sqlite3.connect(world.state / "crew.db")) as database:
        database.execute(f"CREATE TRIGGER full BEFORE {failing} BEGIN SELECT raise(FAIL, 'no room'); END")
    world.vendor.script = agreeable
    assert "no room" in shell("run", "Fix add.", *BARE, "--apply", status=3).stdout
    assert (world.workspace / "calc.py").read_text() == BROKEN


async def test_a_sandboxed_command_cannot_see_the_handover_socket(world):
    socket = world.state / "handover" / "socket"
    looking = call("run_shell", command=f"test -e {socket} && echo seen || echo hidden", network=True)
    world.vendor.play(say(looking), say(fix()), say(submit()))
    launch = Launch(org=load(world.org_file), workspace=world.workspace, state=world.state)
    async with replace(launch, approve=frozenset(["network"])).crew() as crew:
        if not await crew.sandbox.available():
            pytest.skip(crew.sandbox.why_not)
        await crew.runs.wait(await crew.start("Fix add.", Options(pipeline="bare")))
        assert socket.is_socket() and "hidden" in world.vendor.requests[1].results[0]
