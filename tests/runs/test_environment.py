"""The baseline question, and the setup and sharing that let real projects run their tests."""

import http.server
import io
import json
import os
import shutil
import sys
import tarfile
import threading
import venv

import pytest

from store.records import Approval
from tests.runs.rig import (
    checks,
    finish,
    heard,
    need_sandbox,
    play,
    result,
    says,
    shell,
    staff,
    start,
    taken,
    writes,
)
from tests.support.folders import picture, script, write
from tests.support.vendor import call, say
from tests.support.world import BROKEN, FIXED, VERIFY, fix, submit

MISSING = "no-such-test-runner -q"


@pytest.fixture
def port():
    """A server on localhost that gives a small npm package to any request."""
    package = io.BytesIO()
    files = {"package.json": '{"name": "plus", "version": "1.0.0"}', "index.js": "module.exports = 42"}
    with tarfile.open(fileobj=package, mode="w:gz") as archive:
        for name, text in files.items():
            entry = tarfile.TarInfo(f"package/{name}")
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(package.getvalue())

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server.server_port
        server.shutdown()


async def answered(world, **answer):
    async with world.crew(attended=False) as crew:
        [asked] = await crew.needs.open()
        await crew.answer(asked.id, **answer)
        return asked, await crew.runs.wait(await crew.runs.get(asked.run_id))


def environment(world):
    """A virtual environment in which the project is installed editable. Gives its site-packages."""
    venv.create(world.workspace / ".venv", symlinks=True)
    [site] = world.workspace.glob(".venv/lib/python*/site-packages")
    (site / "shop.pth").write_text(f"{world.workspace / 'src'}\n")
    write(world.workspace, {"src/shop.py": BROKEN})
    return site


async def test_tests_that_need_a_local_database_ask_for_the_network_once(world, port):
    await need_sandbox()
    staff(world, workspace={"verify": f"exec 3<>/dev/tcp/127.0.0.1/{port} && {VERIFY}"})
    play(world)
    assert ((await world.run()).paused_for, world.vendor.requests) == ("approval", [])
    asked, run = await answered(world, yes=True)
    assert (asked.kind, run.verification) == ("network", "verified")
    assert (await world.run()).verification == "verified"


async def test_a_missing_program_is_the_operators_question_and_a_fork_keeps_the_answer(world):
    staff(world)
    play(world)
    await world.run(verify=MISSING)
    assert not world.vendor.requests
    asked, run = await answered(world, yes=True, text=VERIFY)
    assert "cannot start" in asked.subject and "not found" in asked.reason
    async with world.crew(attended=False) as crew:
        fork = await finish(crew, crew.fork(run.id, "build"))
    assert {(r.verify, r.verify_by, r.verification) for r in (run, fork)} == {
        (VERIFY, "operator", "verified")
    }


@pytest.mark.parametrize("answer", [{"yes": False}, {"yes": True, "text": "No"}])
async def test_a_model_cannot_replace_a_command_that_the_operator_declined(world, answer):
    staff(world)
    play(world, build=writes({"calc.py": FIXED}, verify=VERIFY))
    await world.run(verify=MISSING)
    _, run = await answered(world, **answer)
    assert (run.status, run.verify, run.verification) == ("done", "", "unverified")


async def test_a_typed_yes_keeps_the_command_and_going_back_to_one_asks_no_more(world):
    staff(world)
    play(world, repair=says(outcome="blocked", evidence="No runner."))
    await world.run(verify=MISSING)
    assert (await answered(world, yes=True, text="yes"))[1].verify == MISSING
    await world.run(verify=MISSING)
    await answered(world, yes=True, text="nor-this-one")
    assert (await answered(world, yes=True, text=MISSING))[1].status == "failed"


async def test_an_environment_made_during_the_question_is_used_on_resume(world):
    staff(world)
    play(world)
    await world.run(verify=MISSING)
    environment(world)
    script(world.workspace / ".venv/bin/no-such-test-runner", VERIFY)
    assert (await world.resume()).verification == "verified"
    assert [asked.status for asked in await world.find(Approval)] == ["withdrawn"]


@pytest.mark.parametrize(
    "verify",
    [f"{VERIFY} || ! echo 'FileNotFoundError: 404: not found'", "bash check.sh", "./check.sh"],
    ids=["failing-test", "script-to-write", "program-to-write"],
)
async def test_a_failure_that_is_the_crews_job_asks_nothing(world, verify):
    staff(world)
    play(
        world, build=[shell("echo 'grep -q b calc.py' > check.sh; chmod +x *.sh"), writes({"calc.py": FIXED})]
    )
    assert (await world.run(verify=verify)).verification == "verified"
    assert not await world.find(Approval)


async def test_verify_tests_the_runs_copy_of_a_project_installed_editable(world):
    environment(world)
    before = picture(world.workspace)
    staff(world)
    play(world, build=writes({"src/shop.py": FIXED}))
    run = await world.run(verify="python -c 'import shop; assert shop.add(1, 2) == 3'")
    assert await checks(world) == ["baseline failed", "verify passed"]
    assert (await result(world, run), picture(world.workspace)) == ({"src/shop.py": FIXED}, before)


@pytest.mark.parametrize("chooser", ["model", "operator"])
async def test_setup_installs_into_a_copy_of_the_operators_active_environment(world, monkeypatch, chooser):
    site = environment(world).relative_to(world.workspace)
    monkeypatch.setenv("PATH", f"{world.workspace}/.venv/bin{os.pathsep}{os.environ['PATH']}")
    before, setup = picture(world.workspace), f"echo 'N = 3' > {site}/extra.py"
    configured = {"setup": setup} if chooser == "operator" else {}
    staff(world, workspace=configured, approvals={"shell": "allow", "network": "allow"})
    play(world, build=writes({"src/shop.py": FIXED}, setup=setup))
    run = await world.run(verify="python -c 'import shop, extra; assert shop.add(1, 2) == extra.N'")
    assert (run.verification, run.setup_by, taken(world)) == ("verified", chooser, ["build ben"])
    assert picture(world.workspace) == before


async def test_setup_runs_before_a_builders_first_command_and_stays_out_of_the_diff(world):
    staff(world, workspace={"setup": f"{sys.executable} -m venv --without-pip .venv"})
    play(world, build=[shell("which python"), shell("true"), writes({"calc.py": FIXED})])
    run = await world.run()
    found = heard(world, "build").all_results[0]
    assert "/work/.venv/bin/python" in found or f"{world.workspace}/.venv/bin/python" in found
    assert (await checks(world), await result(world, run)) == (["setup passed"], {"calc.py": FIXED})


async def test_a_setup_that_fails_is_a_question_unless_its_project_is_yet_to_be_written(world):
    staff(world, workspace={"setup": "cat package.json", "verify": VERIFY})
    play(world, build=writes({"calc.py": FIXED, "package.json": "{}"}))
    assert (await world.run()).verification == "verified"
    staff(world, workspace={"setup": "false", "verify": VERIFY})
    assert "The setup command cannot start" in (await world.run()).error


@pytest.mark.skipif(not shutil.which("npm"), reason="npm is not installed")
async def test_a_new_node_project_installs_over_the_network_once_that_is_approved(world, port):
    await need_sandbox()
    (world.workspace / "calc.py").unlink()
    manifest = json.dumps({"dependencies": {"plus": f"http://127.0.0.1:{port}/plus.tgz"}})
    files = {"package.json": manifest, "test.js": "require('assert').equal(require('plus'), 42)"}
    setup = f"npm install --no-audit --no-fund --no-update-notifier --registry http://127.0.0.1:{port}"
    staff(world, approvals={})
    play(world, build=writes(files, setup=setup, verify="node test.js"))
    async with world.crew(attended=False) as crew:
        await finish(crew, start(crew))
    asked, run = await answered(world, yes=True)
    assert (asked.kind, asked.subject, run.verification) == ("network", setup, "verified")
    assert await result(world, run) == files


async def test_the_operators_verify_script_may_lie_outside_the_workspace_where_no_model_reads_it(
    world, tmp_path
):
    await need_sandbox()
    (tmp_path / "check.sh").write_text(VERIFY)
    world.vendor.play(
        say("", fix(), call("run_shell", command=f"cat {tmp_path}/check.sh")), say("", submit())
    )
    run = await world.run(verify=f"sh {tmp_path}/check.sh")
    assert (run.status, run.verification) == ("done", "verified")
    assert "No such file" in world.vendor.requests[1].results[1]
