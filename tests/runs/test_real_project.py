"""Two builders mend two bugs in toolz 1.0.0, whose own tests are the verify command. It is opt-in:

pip download --no-deps --no-binary toolz toolz==1.0.0
CREWLET_TEST_TOOLZ=toolz-1.0.0.tar.gz pytest -s tests/runs/test_real_project.py
"""

import os
import sys
import tarfile

import pytest

from store.records import Check
from tests.runs.rig import BOTH, REVIEW, clones, finish, need_sandbox, play, says, shell, staff, start, taken
from tests.support.folders import git, picture, repository
from tests.support.vendor import call, say
from tests.support.world import until

SDIST = os.environ.get("CREWLET_TEST_TOOLZ", "")
PYTEST = f"{sys.executable} -m pytest -q"
ITER, DICT = "toolz/itertoolz.py", "toolz/dicttoolz.py"
SECOND = "    seq = iter(seq)\n    next(seq)\n    return next(seq)\n"
SECOND_BROKEN = "    seq = iter(seq)\n    return next(seq)  # second\n"


def edit(path, old, new):
    return say(call("edit_file", path=path, old=old, new=new))


@pytest.mark.skipif(not SDIST, reason="CREWLET_TEST_TOOLZ is not set")
async def test_two_builders_mend_toolz_beside_the_operators_uncommitted_edits(world, tmp_path, monkeypatch):
    def change(path, old, new):
        (root / path).write_text((root / path).read_text().replace(old, new))

    def together(reply):
        async def script(seen):
            await until(lambda: world.vendor.peak == 2)
            return reply

        return script

    await need_sandbox()
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    with tarfile.open(SDIST) as archive:
        archive.extractall(tmp_path, filter="data")
    root = world.workspace = tmp_path / "toolz-1.0.0"
    released = {path: (root / path).read_bytes() for path in (ITER, DICT)}
    change(ITER, SECOND, SECOND_BROKEN)
    change(DICT, "if predicate(v):", "if not predicate(v):")
    repository(root, {})
    unfinished = b"\r\n# unfinished \xc3\xa9"
    (root / DICT).write_bytes((root / DICT).read_bytes() + unfinished)
    (root / "README.rst").write_text("Staged.")
    git(root, "add", "README.rst")
    (root / "my notes.txt").write_text("Untracked.")
    before = picture(root)

    staff(world, "plan", BOTH | {"review": True}, REVIEW, approvals={})
    play(
        world,
        plan=says(workstreams=[{"owner": "ben", "task": "second"}, {"owner": "cy", "task": "valfilter"}]),
        build_ben=[
            together(shell("git checkout -- . && git clean -fd")),
            edit(ITER, SECOND_BROKEN, SECOND),
            shell(f"{PYTEST} toolz/tests/test_itertoolz.py"),
            says(),
        ],
        build_cy=[together(edit(DICT, "if not predicate(v):", "if predicate(v) is None:")), says()],
        repair_ben=says(outcome="no_action"),
        repair_cy=[edit(DICT, "if predicate(v) is None:", "if predicate(v):"), says()],
    )
    async with world.crew(attended=False) as crew:
        run = await finish(crew, start(crew, "Fix second and valfilter.", verify=PYTEST))
        checks = await crew.store.find(Check)
        print(taken(world), *(f"{c.purpose}: {c.output.splitlines()[-1]}" for c in checks), sep="\n")
        assert [check.status for check in checks] == ["failed", "failed", "passed"]
        assert (run.status, run.verification, clones(world)) == ("done", "verified", [])
        assert picture(root) == before

        await crew.results.apply(run)
        after = picture(root)
        assert {path for path in {*before, *after} if before.get(path) != after.get(path)} == {ITER, DICT}
        assert (after[ITER][1], after[DICT][1]) == (released[ITER], released[DICT] + unfinished)
        await crew.results.undo(run)
        assert picture(root) == before
        await until(lambda: not list(world.state.glob("discarded/*")))
