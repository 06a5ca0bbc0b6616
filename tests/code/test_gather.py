import subprocess
import sys

import pytest

from engine.code.failures import failed_tests, failure_digest
from engine.code.gather import gather
from engine.code.generated import generated
from engine.workspace.workspace import Workspace
from tests.support.folders import write


def module(name, count):
    return "".join(
        f'def {name}_{n}(x):\n    """Work out the total."""\n    return x + {n}\n\n\n' for n in range(count)
    )


async def gathered(workspace, brief, failure="", room=40_000):
    commit = await workspace.snapshot()
    return await gather(
        workspace, commit, brief, failure, room, lambda text: text.replace("hunter2", "[hidden]")
    )


async def test_files_that_come_and_go_between_runs_are_gathered_as_by_a_new_engine(workspace, root):
    write(root, {"b/old.py": module("step", 1), "c/kept.py": module("kept", 1)})
    await gathered(workspace, "Fix old.py")
    write(root, {"b/old.py": None, "a/new.py": module("step", 2), "dist/new.py": "x"})
    found = await gathered(workspace, "Fix old.py and new.py")
    assert found == await gathered(Workspace(root, workspace.state), "Fix old.py and new.py")
    assert [one.path for one in found.excerpts] == ["a/new.py"] and "b/" not in found.outline


@pytest.mark.parametrize("name", ["shop/part_7.py", "part_7.py", "shop.part_7", "part_7", "`step7_3`"])
async def test_a_named_module_brings_its_import_and_its_test_and_no_look_alike(root, workspace, name):
    files = {
        f"shop/part_{n}.py": f"from shop import part_{n + 1}\n\n{module(f'step{n}', 90)}" for n in range(30)
    }
    files |= {
        f"tests/test_part_{n}.py": f"from shop import part_{n}\n\n{module('test', 60)}" for n in range(30)
    }
    write(root, files)
    found = await gathered(workspace, f"The total in {name} is off by one.")
    wanted = ["shop/part_7.py", "shop/part_8.py", "tests/test_part_7.py"]
    assert {one.path: one.parts for one in found.excerpts} == {path: [(1, files[path])] for path in wanted}
    assert "shop/ (30)" in found.outline


async def test_a_failing_test_leads_through_a_re_export_to_one_function(root, workspace):
    bug = "def halve(x):\n    return x / 3\n"
    test = "def test_it():\n    assert halve(4) == 2\n"
    files = {
        "pkg/__init__.py": "from .big import *\n",
        "pkg/big.py": f"{module('a', 100)}{bug}\n\n{module('b', 100)}",
    }
    write(root, files | {"test_big.py": f"from pkg import halve\n\n\n{module('helper', 50)}{test}"})
    run = subprocess.run(
        [sys.executable, "-Bm", "pytest", "--noconftest"], cwd=root, capture_output=True, text=True
    )
    found = await gathered(workspace, "Fix the failing test", run.stdout, 6000)
    assert [(one.path, one.test, one.parts) for one in found.excerpts] == [
        ("test_big.py", True, [(1, "from pkg import halve\n"), (254, test)]),
        ("pkg/big.py", False, [(501, bug)]),
    ]
    digest = failure_digest(run.stdout, 300)
    assert (
        len(digest) <= 300
        and "E       assert 1.33" in digest
        and "1 failed" in digest
        and "100%" not in digest
    )


async def test_a_symbol_is_found_among_more_files_than_are_read(root, workspace):
    write(
        root, {f"a/m{n}.py": f"x = {n}\n" for n in range(620)} | {"z/y/x.py": "def fetch_all():\n    pass\n"}
    )
    assert [one.path for one in (await gathered(workspace, "fetch_all hangs")).excerpts] == ["z/y/x.py"]


async def test_secrets_are_masked_and_some_files_are_never_shown(root, workspace):
    never = {
        "AGENTS.md": "a",
        "uv.lock": "a",
        "vendor/v.py": "a",
        "g.go": "// DO NOT EDIT\n",
        "b.bin": b"\0",
        "l.py": "-> a.py",
    }
    write(root, never | {"a.py": "KEY = 'hunter2'\n"})
    found = await gathered(workspace, " ".join([*never, "a.py"]))
    assert [one.parts for one in found.excerpts] == [[(1, "KEY = '[hidden]'\n")]]


@pytest.mark.parametrize("room", [0, 300, 6000])
async def test_the_room_is_never_passed(root, workspace, room):
    write(root, {"a.py": "def long_one():\n" + "    x = 'é'\n" * 2000, "notes.txt": "é\n" * 9000})
    found = await gathered(workspace, "long_one notes.txt " * 11_000, room=room)
    texts = [found.outline, *(text for one in found.excerpts for _, text in one.parts)]
    assert len("".join(texts).encode()) <= room
    assert bool(found.excerpts) == bool(room)


@pytest.mark.parametrize(
    ("line", "name"),
    [
        ("FAILED tests/a.py::TestA::test_b[1] - assert", "TestA::test_b"),
        ("FAIL: test_b (tests.a.A.test_b)", "test_b"),
        ("--- FAIL: TestB (0.00s)", "TestB"),
        ("---- tests::b stdout ----", "tests::b"),
        ("  ● sums › adds two", "sums › adds two"),
        ("not ok 2 - adds two", "adds two"),
        ("[ERROR]   SumTest.addsTwo:12 expected: <3>", "SumTest.addsTwo"),
    ],
)
def test_each_runner_names_its_failures(line, name):
    assert failed_tests(line) == [name]


def test_generated():
    assert (
        generated("web/package-lock.json")
        and generated("a.js", b"x;" * 900)
        and generated("a.py", b"# @generated")
    )
    assert not generated("lock.py", b"MARK = '@generated'\n")


async def test_new_code_gets_an_example_and_the_head_of_the_changelog(root, workspace):
    log = "".join(f"## 1.{n}\n- A change.\n" for n in range(900, 0, -1))
    write(root, {"rules.py": module("rule", 600), "CHANGELOG.md": log})
    found = await gathered(workspace, "Add `IsEven` to rules.py, with a changelog entry.")
    shown = {one.path: "".join(text for _, text in one.parts) for one in found.excerpts}
    assert "def rule_300(" in shown["rules.py"]
    assert log.startswith(shown["CHANGELOG.md"]) and 100 < len(shown["CHANGELOG.md"]) <= 800
