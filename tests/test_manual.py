"""The manual's links lead somewhere, its org examples load, and its commands parse."""

import re
import shlex
from pathlib import Path

import pytest
import yaml

from crewlet_tui.cli import dispatch
from engine.org.load import load
from engine.org.schema import OrgFile
from tests.cli.shell import invoke

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
PROVIDER = {"type": "anthropic", "model": "claude-sonnet-5-6"}


def blocks(language):
    return [
        pytest.param(block, id=f"{page.name}-{n}")
        for page in PAGES
        for n, block in enumerate(re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S))
    ]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere_and_the_readme_lists_every_page():
    for page in PAGES:
        for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", page.read_text()):
            name, _, anchor = link.partition("#")
            target = page.parent / name if name else page
            assert target.exists() and (not anchor or anchor in anchors(target)), f"{page.name}: {link}"
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in ROOT.glob("docs/*.md") if f"docs/{page.name}" not in readme] == []


@pytest.mark.parametrize(
    "block", [b for b in blocks("yaml") if OrgFile.model_fields.keys() & yaml.safe_load(b.values[0])]
)
def test_an_org_example_loads(block, tmp_path):
    """An example may lean on the seats and providers that the ones before it set up."""
    example = yaml.safe_load(block)
    providers = dict.fromkeys(("default", "claude", "gpt", "ollama"), PROVIDER)
    org = {"name": "Acme", "providers": {"llm": providers}, "roles": [{"name": "Ben"}]} | example
    (tmp_path / "org.yaml").write_text(yaml.safe_dump(org))
    assert load(tmp_path / "org.yaml").seats


def test_every_command_in_the_manual_parses(monkeypatch):
    parsed = []
    monkeypatch.setattr(dispatch, "dispatch", lambda *command: parsed.append(command) or 0)
    text = "".join(block.values[0] for block in blocks("sh"))
    commands = re.findall(r"^(?:uv run )?crewlet-tui\b([^|>\n]*)", text, re.M)
    for command in commands:
        result = invoke(*shlex.split(command, comments=True))
        assert result.exit_code == 0, f"{command}\n{result.output}"
    assert len(parsed) == len(commands) > 15
