import re
from pathlib import Path

import jsonschema
import pytest
import yaml
from genai_prices import Usage, calc_price

from engine.org.load import load
from engine.org.schema import OrgFile
from engine.runs.casting import parts
from tests.org.reference import DOC, current_doc

TEMPLATES = Path(__file__).parents[2] / "crewlet_tui" / "orgs"
EXAMPLES = re.findall(r"```yaml\n(.*?)```", DOC.read_text(encoding="utf-8"), re.S)


def test_the_key_tables_are_current():
    assert DOC.read_text(encoding="utf-8") == current_doc(), "run python -m tests.org.reference"


def test_every_key_is_described():
    schema = OrgFile.model_json_schema()
    for section in [schema, *schema["$defs"].values()]:
        assert all(each.get("description") for each in section["properties"].values()), section["title"]


@pytest.mark.parametrize("example", EXAMPLES, ids=range(len(EXAMPLES)))
def test_the_manuals_examples_load_and_fit_the_json_schema(org, example):
    crew = org(example)
    assert crew.notices == []
    jsonschema.validate(yaml.safe_load(crew.path.read_bytes()), OrgFile.model_json_schema())


@pytest.mark.parametrize("name", ["sample_org.yaml", "ollama.yaml"])
def test_a_template_plays_every_part_and_spends_nothing_unasked(name):
    crew = load(TEMPLATES / name)
    assert crew.notices == []
    assert all(part in crew.seats[seats[0]].role.plays for part, seats in parts(crew).items())
    assert not any(seat.role.schedules or seat.role.chain("default") for seat in crew.agents)


def test_the_sample_has_three_priced_tiers_with_either_key():
    providers = load(TEMPLATES / "sample_org.yaml").file.providers.llm.values()
    for key in ("${ANTHROPIC_API_KEY}", "${OPENAI_API_KEY}"):
        own = [provider for provider in providers if provider.api_keys == [key]]
        assert [provider.tier for provider in own] == ["small", "standard", "strong"]
        prices = [calc_price(Usage(output_tokens=1000), each.model, provider_id=each.type) for each in own]
        assert 0 < prices[0].total_price < prices[1].total_price < prices[2].total_price


def test_the_samples_commented_examples_load(org):
    text = (TEMPLATES / "sample_org.yaml").read_text()
    crew = org(re.sub(r"(?m)^( *)# (?=\w+:$| )", r"\1", text))
    assert crew.file.workspace.verify and crew.file.mcp_servers and crew.file.workers and crew.file.pipelines
    assert crew.seats["wen"].role.schedules and crew.notices == []
