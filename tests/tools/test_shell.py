import pytest

from engine.tools.shell import approval, like, shell_tool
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
        (False, "[Stopped after 0.1 seconds.]"),
    ]
