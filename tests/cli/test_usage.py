import json
import shutil

import jsonschema
import pytest
import yaml

from tests.cli import reference
from tests.cli.shell import invoke, lines
from tests.support.world import agreeable


def refusal(shell, *words, status=2, **options):
    """One message on stderr, and the same as JSON on stdout."""
    result = shell(*words, "--json", status=status, **options)
    assert lines(result.stdout) == [{"type": "error", "error": result.stderr.strip(), "exit_status": status}]
    return result.stderr


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["run", " "], "empty"),
        (["run", "Fix.", "--pipeline", "sollo"], "solo"),
        (["run", "Fix.", "--until", "lunch"], "lunch"),
        (["run", "Fix.", "--attach", "absent.txt"], "absent.txt"),
        (["show", "7"], "no run '7'"),
        (["resume", "last"], "no runs"),
        (["cancel", "7"], "no run '7'"),
        (["approve", "7"], "no run '7'"),
        (["steer", "bem", "Hello."], "ben"),
        (["send", "bem", "Hello."], "ben"),
    ],
)
def test_a_name_or_text_that_cannot_be_used_exits_2(shell, world, words, cause):
    assert cause in refusal(shell, *words)
    assert not world.vendor.requests


@pytest.mark.parametrize(("given", "cause"), [(b"x" * 2_000_000, "limit"), (b"\xff\xfe", "UTF-8")], ids=len)
def test_unusable_standard_input_is_refused(shell, given, cause):
    assert cause in refusal(shell, "run", "-", input=given)


@pytest.mark.parametrize("amount", ["", "0", "-1", "nan", "5,00", "1e3", "five", "2000000"])
def test_a_budget_must_be_a_plain_amount(shell, amount):
    assert "5, 0.50 or '$5'" in shell("run", "Fix.", "--budget", amount, status=2).stderr


def test_whatever_is_missing_is_named(shell, world, monkeypatch, tmp_path):
    world.org(providers={"llm": {"default": {"type": "anthropic", "model": "claude"}}})
    assert "set ANTHROPIC_API_KEY" in refusal(shell, "run", "Fix.")
    world.org(budegt={})
    assert "line" in refusal(shell, "check") and "budget" in refusal(shell, "run", "Fix.")
    shell("runs")
    world.org()
    with monkeypatch.context() as patch:
        patch.setenv("PATH", str(tmp_path))
        assert "git" in refusal(shell, "run", "Fix.")
    shutil.rmtree(world.workspace)
    assert all("does not exist" in refusal(shell, *words) for words in (["run", "Fix."], ["runs"]))
    world.org_file.unlink()
    assert str(world.org_file) in refusal(shell, "runs")


def test_a_bad_store_exits_1_and_is_left_as_it_is(shell, world):
    world.state.mkdir()
    (world.state / "crew.db").write_text("Not a database." * 100)
    assert all("damaged" in refusal(shell, *words, status=1) for words in (["runs"], ["run", "Fix."]))
    assert (world.state / "crew.db").read_text() == "Not a database." * 100
    world.state = world.state / "crew.db"
    assert str(world.state) in refusal(shell, "runs", status=1)


def test_options_may_stand_anywhere_and_a_brief_may_begin_with_a_dash(shell, world, monkeypatch):
    monkeypatch.chdir(world.workspace)
    world.vendor.script = agreeable
    ran = invoke(
        "--pipeline", "bare", "run", "--json", world.org_file, "- fix add\n- nothing else", "--budget=1"
    )
    assert ran.exit_code == 0
    [run] = json.loads(invoke("--json", "runs", world.org_file).stdout)
    assert (run["brief"], run["pipeline"]) == ("- fix add\n- nothing else", "bare")
    assert json.loads(invoke("runs", "sample", "--json").stdout) == []


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ([], "needs a terminal"),
        (["--demo"], "needs a terminal"),
        (["--brief", "run", "sample"], "needs a terminal"),
        (["absent.yaml"], "absent.yaml does not exist"),
        (["rnu", "sample", "Fix."], "No such command 'rnu'"),
        (["run", "sample", "Fix.", "--aply"], "--apply"),
        (["run", "sample", "Fix.", "--approve", "everything"], "spend, shell, mcp, network or all"),
    ],
)
def test_what_is_no_command_is_an_org_for_the_console(words, cause):
    result = invoke(*words)
    assert result.exit_code == 2 and cause in result.stderr


@pytest.mark.parametrize("options", [[], ["--ollama"]])
def test_init_writes_an_org_that_checks_and_never_overwrites(tmp_path, monkeypatch, options):
    monkeypatch.chdir(tmp_path)
    assert invoke("init", *options).exit_code == 0
    written = (tmp_path / "org.yaml").read_text()
    assert ("localhost:11434" in written) == bool(options)
    jsonschema.validate(yaml.safe_load(written), json.loads(invoke("schema").stdout))
    assert "builder" in invoke("check", "org.yaml").stdout
    (tmp_path / "org.yaml").write_text("mine")
    assert invoke("init", *options).exit_code == 1
    assert (tmp_path / "org.yaml").read_text() == "mine"


def test_check_lists_people_and_notices_but_no_path(shell, world, tmp_path):
    units = [{"name": "Ops", "roles": [{"name": "Hana", "kind": "human"}]}]
    world.org(units=units, skill_folders="absent")
    checked = shell.json("check")
    assert checked["seats"] == [
        {"handle": "ben", "name": "Ben Okafor", "kind": "agent", "unit": None},
        {"handle": "hana", "name": "Hana", "kind": "human", "unit": "Ops"},
    ]
    assert {"bare", "solo"} < set(checked["pipelines"]) and checked["casting"]["builder"] == ["ben"]
    assert "absent" in checked["notices"][-1] and str(tmp_path) not in json.dumps(checked)
    assert not world.state.exists()


def test_the_manual_matches_the_commands():
    assert reference.DOC.read_text(encoding="utf-8") == reference.current_doc(), reference.__doc__
    assert invoke("--version").stdout.startswith("crewlet-tui, version ")
