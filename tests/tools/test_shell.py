import pytest

from engine.core.text import plain as plain_text
from engine.tools.shell import approval, like, shell_tool
from engine.tools.tool import ToolError
from tests.support.folders import write
from tests.support.toolbox import Toolbox, org_with


@pytest.mark.parametrize(
    ("command", "family"),
    [
        ("pytest", "pytest"),
        ("pytest -q tests/test_a.py::test_b -k 'a or b'", "pytest"),
        ("python -m pytest -x", "python -m pytest"),
        ("git status --short", "git status"),
        ("git diff main..work", "git diff"),
        ("npm run lint -- --fix", "npm run lint"),
        ("go test ./...", "go test"),
    ],
)
def test_plain_commands_have_a_family(command, family):
    assert like(command) == like(family) == family


@pytest.mark.parametrize(
    "command",
    [
        *(f"pytest{rest}" for rest in ["; rm -rf x", " && rm x", " | sh", " &", " $(x)", " `x`", " > x"]),
        *(f"pytest{rest}" for rest in [" <(x)", "\nrm x", "\n", "\rrm x", " $X", " *", " 'open", "-evil"]),
        *(f"pytest {rest}" for rest in ["--basetemp=x", "../x", "a/../..", "/x", "-c/x", "'/x'", "~/x"]),
        *["X=1 pytest", "./pytest", "bash -c pytest", "env pytest", "python -c pass", "python x.py"],
        *["xargs rm", "sudo pytest", "git -c a=b status", "find . -delete", "git push", "rm -rf build"],
        *["git diff --output=x", "go test -exec x", "cargo test --config x", "git difftool", "npx jest"],
    ],
)
def test_anything_else_is_like_only_itself(command):
    assert like(command) == command


def test_a_yes_without_network_does_not_cover_one_with():
    with_network = like("npm test", network=True)
    assert with_network not in (like("npm test"), like(with_network))


def test_a_yes_holds_in_one_folder():
    inside = like("npm run lint -- --fix", folder="web")
    assert inside == like("npm run lint", folder="web")
    others = [like("npm run lint", folder=other) for other in ("", "api", "web: npm run lint")]
    assert inside not in [*others, like(inside), like("cd web && npm run lint")]


async def test_a_command_runs_in_its_workdir_and_never_outside_the_clone(sandbox, workspace, tmp_path):
    clone = await workspace.clone("1/ben", await workspace.snapshot())
    write(clone.path, {"-it's $x/here": "\x1b[31m1%\r\x1b[Kfound\x1b[0m\n", "out": f"-> {tmp_path}"})
    box = Toolbox(org_with(tmp_path, "shell: ask"), clone, [shell_tool(sandbox)])
    assert await box.text("run_shell", cmd=["cat", "here"], cwd="-it's $x") == "found\n[exit status 0]"
    assert "-it" in (await box.ask("run_shell", command="ls", workdir="-it's $x")).subject
    at_root = await box.ask("run_shell", command="ls", workdir=str(clone.path))
    assert at_root == await box.ask("run_shell", command="ls")
    for workdir in ["..", "out", str(tmp_path), "missing", "-it's $x/here"]:
        for step in (box.ask, box.call):
            with pytest.raises(ToolError, match="Not run"):
                await step("run_shell", command="true", workdir=workdir)


@pytest.mark.parametrize(
    ("printed", "read"),
    [
        ("\x1b[1;32mok\x1b(B\x1b[m\r\n\tnext\n", "ok\n\tnext\n"),
        ("10%\r50%\r100%\r\ndone\r", "100%\ndone"),
        ("wait\x1b[2K\x1b[1Gready", "ready"),
        ("\x1b]8;;file:a\x1b\\link\x1b]8;;\x07", "link"),
        ("\x1b]never closed\nerror\x1b", "never closed\nerror"),
    ],
)
def test_output_is_made_plain(printed, read):
    assert plain_text(printed) == read


async def kinds(tmp_path, sandbox, policy):
    org = org_with(tmp_path, policy)
    asks = [await approval(org, sandbox, "pytest -q", network) for network in (False, True)]
    return [ask and ask.kind for ask in asks]


@pytest.mark.parametrize(
    ("policy", "inside", "outside"),
    [
        ("", [None, "network"], ["shell", "shell"]),
        ("network: allow", [None, None], ["shell", "shell"]),
        ("shell: ask", ["shell", "network"], ["shell", "shell"]),
        ("shell: ask, network: allow", ["shell", "shell"], ["shell", "shell"]),
        ("shell: allow", [None, "network"], [None, "network"]),
        ("shell: allow, network: allow", [None, None], [None, None]),
    ],
)
async def test_what_asks_without_and_with_network(tmp_path, plain, walled, policy, inside, outside):
    assert await kinds(tmp_path, walled, policy) == inside
    assert await kinds(tmp_path, plain, policy) == outside


async def test_the_question_says_when_there_is_no_sandbox(tmp_path, plain):
    ask = await Toolbox(org_with(tmp_path), extra=[shell_tool(plain)]).ask("run_shell", command="pytest -q")
    assert (ask.subject, ask.like) == ("pytest -q", "pytest")
    assert plain.why_not in ask.reason and "outside the sandbox" in ask.reason and "promises" in ask.reason


async def test_the_result_shows_how_the_command_ended(sandbox, workspace, tmp_path):
    clone = await workspace.clone("1/ben", await workspace.snapshot())
    box = Toolbox(org_with(tmp_path), clone, [shell_tool(sandbox)])
    results = [
        await box.call("run_shell", command="true"),
        await box.call("run_shell", command="echo no; exit 2"),
        await box.call("run_shell", command="sleep 60", timeout_seconds=0.1),
    ]
    assert [(result.ok, result.text) for result in results] == [
        (True, "[exit status 0]"),
        (False, "no\n[exit status 2]"),
        (False, "[Stopped after 0.1 seconds.]\n[If it is a server, set background: true.]"),
    ]
