"""`send`, and the commands that an operator uses around it."""

from tests.cli.shell import lines
from tests.office.rig import ROLES, answer, seats, steps
from tests.support.vendor import call


def test_send_points_to_a_coding_jobs_diff_and_search_finds_the_message(shell, world):
    world.org("chat", roles=ROLES)
    world.vendor.script = seats(ben=steps(call("run_sandbox", brief="Make add add."), answer("Done.")))
    said = shell("send", "ben", "Élodie says that add is wrong.").stdout
    assert "Run 1 is done." in said and "Apply it: crewlet-tui apply" in said
    [hit] = shell.json("search", "WRONG", "élodie")
    assert (hit["kind"], hit["turn_id"], hit["snippet"]) == (
        "message",
        "t1",
        "Élodie says that add is wrong.",
    )
    assert [run["id"] for run in shell.json("send", "ben", "Again.")["runs"]] == ["2"]


def test_commands_reach_a_running_engine_whatever_was_just_saved(shell, world):
    world.org("chat", roles=ROLES[1:2])
    world.vendor.script = seats()
    server = shell.start("serve", "--json")
    next(line for line in server.stdout if lines(line)[0]["type"] == "serving")
    world.org("chat", roles=ROLES)
    assert "@cy:\n  Noted." in shell("send", "cy", "Welcome.").stdout
    world.org_file.write_text("name: [")
    assert shell.json("pause", "@cy") == {"seat": "cy", "status": "paused"}
    assert "limit is 200" in shell("send", "cy", "Hello.", "--thread", "x" * 201, status=2).stderr
