import copy
import json
import random
from contextlib import suppress
from decimal import Decimal
from pathlib import Path

import pytest
import yaml

from engine.org.document import Document
from engine.org.load import OrgError, load
from engine.org.variables import expand, unset

SAMPLE = Path(__file__).parents[2] / "sample_org.yaml"
SAVED = {
    "mark": lambda text: text.encode("utf-8-sig"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "notepad": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "big-endian": lambda text: f"\ufeff{text}".encode("utf-16-be"),
    "document-marks": lambda text: f"---\n{text}\n---\n".encode(),
    "json": lambda text: json.dumps(yaml.safe_load(text)).encode(),
    "empty-sections": lambda text: f"{text}workers:\nworkspace: ~\nmcp_servers:\n  -\ntoken_budget:".encode(),
    "capitals": lambda text: text.replace(": anthropic", ": Anthropic").replace("e: ben", "e: Ben").encode(),
}


@pytest.mark.parametrize("way", SAVED)
def test_a_file_means_the_same_however_it_was_saved(way, tmp_path):
    path = tmp_path / "org.yaml"
    path.write_bytes(SAVED[way](SAMPLE.read_text()))
    saved, clean = load(path), load(SAMPLE)
    assert (saved.file.model_dump(), list(saved.seats)) == (clean.file.model_dump(), list(clean.seats))


@pytest.mark.parametrize("text", ["no", "on", "1.10", "007", "12:30", "2026-01-02", ".nan", "李明"])
def test_text_that_looks_like_something_else_stays_text(org, text):
    assert org(f"name: {text}").name == text


def test_prose_is_literal(org):
    file = org("""
        mission: 'Reply with {"a": 1} for $5, or ${NOT_YET}'
        policies:
          - Tests: always run them
    """).file
    assert file.mission == 'Reply with {"a": 1} for $5, or ${NOT_YET}'
    assert file.policies == ["Tests: always run them"]


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        *[(five, "5") for five in ("$5", "5,00", "5 USD", "'5.00'", "US$ 5", "5,00 $")],
        *[("0.1", "0.1"), ("0,075", "0.075"), ("$1,250.50", "1250.5"), ("1.250,50", "1250.5")],
    ],
)
def test_money_is_exact(org, written, meant):
    assert org(f"budget:\n  run_usd: {written}").file.budget.run_usd == Decimal(meant)


@pytest.mark.parametrize("written", ["2000000", "2_000_000", "2,000,000", "2.000.000", "2 000 000", "2e6"])
def test_counts_may_be_grouped(org, written):
    assert org(f"token_budget: {written}").file.token_budget.lifetime == 2_000_000


def test_merge_keys_yield_to_the_mapping_and_to_earlier_merges(org):
    llm = org("""
        providers:
          llm:
            a: &a {type: anthropic, model: one, tier: small}
            b: &b {model: two, tier: strong, vision: yes}
            c: {model: three, <<: [*a, *b]}
    """).file.providers.llm
    assert (llm["c"].type, llm["c"].model, llm["c"].tier, llm["c"].vision) == (
        "anthropic",
        "three",
        "small",
        True,
    )


def test_a_worker_schema_keeps_its_types(org):
    shape = {
        "type": "object",
        "additionalProperties": False,
        "properties": {"no": {"enum": [1, 2.5, "3", None]}},
    }
    file = org(f"workers: {{w: {{description: d, system_prompt: s, output: {json.dumps(shape)}}}}}").file
    assert file.workers["w"].output == shape


def test_tool_annotations_take_each_spelling(org):
    (server,) = org("""
        mcp_servers:
          - name: s
            url: https://example.test/mcp
            tool_annotations: {t: {readOnlyHint: true, destructive_hint: false, open_world: no}}
    """).file.mcp_servers
    assert server.transport == "http"
    assert list(server.tool_annotations["t"].model_dump().values()) == [True, False, None, False]


def test_a_phase_takes_its_flat_key_then_its_own_then_the_seats(org):
    seats = org("""
        roles:
          - {name: a, llm: {default: [default, fast], review: default, judge: default}, llm_review: fast}
          - {name: b, llm: fast}
          - {name: c}
    """).seats
    chains = [seats["a"].role.chain(phase) for phase in ("review", "judge", "subagent", "default")]
    assert chains == [["fast"], ["default"], ["default", "fast"], ["default", "fast"]]
    assert (seats["b"].role.chain("sandbox"), seats["c"].role.chain("review")) == (["fast"], [])


def test_unserved_crewlet_keys_share_one_notice(org):
    assert org("""
        integrations: {slack: {}}
        turn_engine: {plan_max_tool_rounds: 3}
        roles:
          - {name: a, email: a@example.test, sandbox: {image: go}}
          - {name: b, email: b@example.test}
    """).notices == [
        "These Crewlet settings have no effect here: "
        "integrations, roles.email, roles.sandbox.image, turn_engine.plan_max_tool_rounds."
    ]


def test_a_near_miss_of_a_tool_is_only_a_notice_where_a_server_may_have_it(org):
    (notice,) = org("""
        mcp_servers: [{name: files, command: serve}]
        roles: [{name: a, tools: [read_files, files, jira_search]}]
    """).notices
    assert "'read_files'. Did you mean 'read_file'?" in notice


def test_variables_are_resolved_once_and_at_use(monkeypatch):
    monkeypatch.setenv("ORG_ONE", "${ORG_TWO}\\1")
    monkeypatch.delenv("ORG_TWO", raising=False)
    assert expand("a ${ORG_ONE} $ORG_ONE ${ORG_TWO}.") == "a ${ORG_TWO}\\1 $ORG_ONE ."
    assert unset("${ORG_TWO} ${ORG_ONE} ${ORG_TWO}") == ["ORG_TWO"]


def tree(rng, made, depth=0):
    if made and rng.random() < 0.15:
        return rng.choice(made)  # dumped as an alias
    if depth > 3 or rng.random() < 0.3:
        return rng.choice([None, "", "null", "no", "1.0", "a: b", "- x", "é\n李", "*a", " # "])
    items = [tree(rng, made, depth + 1) for _ in range(rng.randrange(4))]
    made.append(items if rng.random() < 0.5 else dict(zip(["a", "no", "1"], items, strict=False)))
    return made[-1]


def test_the_reader_returns_what_was_dumped():
    for seed in range(200):
        data, document = {"top": tree(random.Random(seed), [])}, Document()
        document.read(yaml.safe_dump(data, default_flow_style=seed % 2 == 0).encode())
        assert document.data == data


def slots(value):
    for name in value if isinstance(value, dict) else range(len(value)):
        yield value, name
        if isinstance(value[name], dict | list):
            yield from slots(value[name])


def test_a_wrong_value_anywhere_loads_or_is_refused_with_a_line(tmp_path):
    path = tmp_path / "org.yaml"
    uncommented = SAMPLE.read_text()
    for start in ("workspace:", "mcp_servers:", "workers:", "pipelines:", "schedules:", "  "):
        uncommented = uncommented.replace(f"# {start}", start)
    whole = yaml.safe_load(uncommented)
    for seed in range(300):
        rng, data = random.Random(seed), copy.deepcopy(whole)
        holder, name = rng.choice(list(slots(data)))
        holder[name] = rng.choice(
            [tree(rng, []), -1, 1e300, True, "ben", "Quality", "\x1b[2J", [[]], {"x": 1}]
        )
        path.write_text(json.dumps(data, indent=1))
        try:
            assert load(path).agents
        except OrgError as error:
            assert f"{path}, line " in str(error) and "\x1b" not in str(error)


def test_damaged_bytes_raise_nothing_but_a_refusal(tmp_path):
    path = tmp_path / "org.yaml"
    for seed in range(300):
        rng, source = random.Random(seed), bytearray(SAMPLE.read_bytes())
        for _ in range(3):
            source[rng.randrange(len(source))] = rng.choice(b"\0\xff\t\n:-[]{}&*!|>'\"%?@ ")
        path.write_bytes(source)
        with suppress(OrgError):
            assert load(path).agents
