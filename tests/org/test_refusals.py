import pytest

from engine.org.document import MAX_BYTES
from engine.org.load import OrgError, load

WORKER = "workers:\n  w:\n    description: d\n    system_prompt: s\n    "
SCHEDULE = "roles:\n- name: a\n  schedules:\n  - name: s\n    task: t\n    "
STAGES = "pipelines:\n  p:\n    stages:\n    - "
DEEP = "{type: object, properties: {a: " * 4 + "{}" + "}}" * 4


@pytest.mark.parametrize(
    ("text", "line", "says"),
    [
        ("\nmission: m\nbudegt:", 2, "Did you mean 'budget'?"),
        ("budget:\n  run_usd: 1\n  run_usd: 2", 3, "duplicate key 'run_usd', first given on line 2"),
        ("budget:\n  run_usd: -1", 2, "greater than or equal to 0"),
        ("budget:\n  run_usd: .nan", 2, "not a number"),
        ("budget:\n  run_usd: €5", 2, "not a number"),
        ("budget:\n  run_usd: 1,500", 2, "Write 1500 or 1.500"),
        ("budget: {run_usd: 5,50}", 1, "a comma ends a value"),
        ("token_budget:\n  day: 200.000", 2, "ambiguous"),
        ("max_concurrency: 17", 1, "less than or equal to 16"),
        ("max_concurrency: 2.5", 1, "whole number"),
        ("approvals:\n  shell: alow", 2, "Did you mean 'allow'?"),
        ("mission: [a]", 1, "expected text"),
        ("timezone: Europe/Berlim", 1, "'Europe/Berlin'"),
        ("timezone: ../etc", 1, "not a time zone"),
        ("providers:\n  llm:\n    a:\n      type: openai", 3, "'model' is required"),
        ("providers:\n  llm:\n    a: {model: m, base_url: 'localhost:1'}", 3, "http://"),
        ("providers:\n  llm:\n    a:\n      api_keys: [${KEY}]", 4, "in quotes"),
        ("mcp_servers:\n- name: s", 2, "'command' is required"),
        ("mcp_servers:\n- {name: s, command: c}\n- {name: s, command: c}", 3, "duplicate name"),
        ("roles:\n-\n- name: a\n  llm: fsat", 4, "Did you mean 'fast'?"),
        ("roles:\n- name: a\n  llm_judge:\n  - fast\n  - slow", 5, "no provider is called 'slow'"),
        ("roles:\n- name: a\n  tools: [read_flie]", 3, "Did you mean 'read_file'?"),
        ("roles:\n- name: a\n  sandbox: {coding_agent: opencod}", 3, "Did you mean 'opencode'?"),
        ("providers:\n  llm:\n    a: {type: cli-agent, cli: {agent: codx}}", 3, "Did you mean 'codex'?"),
        ("roles:\n- name: a\n  workers: [w]", 3, "no worker is called 'w'"),
        ("roles:\n- name: a\n  mcp_env:\n    git: {A: b}", 4, "no MCP server is called 'git'"),
        ("roles:\n- name: a\n  sandbox: {enabeld: no}", 3, "Did you mean 'enabled'?"),
        ("roles:\n- name: a\n  routing: {min: max, max: nano}", 3, "above max"),
        ("roles:\n- name: a\n  routing: {by_task: {codng: max}}", 3, "Did you mean 'coding'?"),
        ("roles:\n- name: a\n  handle: ../a b", 3, "Try 'a-b'"),
        ("roles:\n- name: a\n  unit: Core", 3, "no unit is called 'Core'"),
        ("roles:\n- name: Ada\n- name: ADA", 3, "duplicate handle 'ada': the role on line 2"),
        ("roles:\n- name: 🙂", 2, "needs a 'handle'"),
        ("roles:\n- {name: a, kind: human}", 1, "not human"),
        ("roles:\n- {name: a, manages: b}\n- {name: b, manages: a}", 3, "circle"),
        ("units:\n- name: u\n  lead: adda", 3, "Did you mean"),
        ("units:\n- name: u\n  children:\n  - name: U", 4, "another unit"),
        (SCHEDULE + "cron: 61 * * * *", 6, "bad minute"),
        (SCHEDULE + "cron: 0 0 0 * * *", 6, "five fields"),
        ("workers:\n  w:\n    description: d", 2, "system_prompt: this key is required"),
        (WORKER + "model: fsat", 5, "Did you mean 'fast'?"),
        (WORKER + "max_turns: 41", 5, "max_turns_ceiling, 40"),
        (WORKER + "output: {type: string}", 5, "'type: object'"),
        (WORKER + "output: {type: object, properties: {a: {}}, required: [b]}", 5, "'b' is required"),
        (WORKER + f"output: {DEEP}", 5, "more than 3 levels"),
        (WORKER + f"output: {{type: object, properties: { {n: {} for n in range(13)} }}}", 5, "1 to 12"),
        (STAGES + "{kind: build, roles: [buidler]}", 4, "Did you mean 'builder'?"),
        (STAGES + "{kind: plan, name: x}\n    - {kind: test, name: X}", 3, "two stages"),
        (STAGES + "{kind: plan, roles: me}\nroles: [{name: a}, {name: me, kind: human}]", 4, "human seat"),
        ("budget:\n\trun_usd: 1", 2, "not tabs"),
        ("```yaml", 1, "Markdown fence"),
        ("name:\xa0Acme\nmission: m", 2, "no-break space"),
        ('mission: "C:\\Users"', 1, "single quotes"),
        ("mission: m\n---\nvision: v", 3, "second document"),
        ("mission: !!python/object/apply:os.getcwd []", 1, "tags are not supported"),
        ("policies: &a [*a]", 1, "no anchor"),
    ],
)
def test_a_mistake_is_named_with_its_file_and_line(refusal, text, line, says):
    (message,) = refusal(text).splitlines()
    assert f"org.yaml, line {line}: " in message
    assert says in message


def test_problems_of_every_kind_are_listed_together_in_file_order(refusal):
    lines = refusal("""
        roles:
          - {name: a, manages: [nobody]}
          - {name: b, seniority: boss}
        mission: one
        mission: two
        budegt: {}
    """).splitlines()
    assert [line.split("line ")[1][0] for line in lines] == ["2", "3", "5", "6"]


def test_a_flood_of_problems_is_cut_short(refusal):
    lines = refusal(f"roles: [{{name: a, manages: {[f'x{n}' for n in range(5000)]}}}]").splitlines()
    assert len(lines) == 31 and "more problems" in lines[-1]


@pytest.mark.parametrize("key", ["sk-ant-api03-abcdefgh", "gsk_4eC39HqLyjWDarjtT1zdp7dc"])
@pytest.mark.parametrize(
    "body",
    [
        "api_key: KEY",
        "api_keys: {KEY}",
        "api_keys: [KEY",
        'api_keys: "KEY',
        "KEY:",
        "tier: KEY",
        "price: KEY",
    ],
)
def test_an_error_never_repeats_a_key(refusal, key, body):
    message = refusal(f"providers:\n  llm:\n    a:\n      model: m\n      {body.replace('KEY', key)}")
    assert key[-8:] not in message


def test_a_key_of_any_shape_is_known_by_where_it_stands(org, refusal):
    providers = "providers: {llm: {a: {model: m, api_keys: [Open-Sesame]}}}"
    assert "Sesame" not in refusal(f"{providers}\nroles: [{{name: a, llm: Open-Sesame}}]")
    assert "Sesame" not in repr(org(providers))


def laughs(first, copies, levels):
    chain = [f"- &a{n + 1} [{', '.join([f'*a{n}'] * copies)}]" for n in range(levels)]
    return "\n".join(["extensions:", f"- &a0 {first}", *chain])


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("#" * MAX_BYTES, "at most 4 MB"),
        ("policies: " + "[" * 100_000, "40 levels"),
        (laughs("x", 1, 50), "40 levels"),
        (laughs("x", 9, 12), "100,000 values"),
        (laughs("x" * 100_000, 9, 3), "16,000,000 characters"),
        ("roles:\n" + "".join(f"- name: s{n}\n" for n in range(1001)), "1,000 seats"),
    ],
    ids=["size", "depth", "alias-depth", "alias-values", "alias-text", "seats"],
)
def test_a_file_past_a_limit_is_refused(refusal, text, says):
    assert says in refusal(text)


@pytest.mark.parametrize(
    ("content", "says"),
    [
        (None, "No such file"),
        (b"", "empty"),
        (b"- a", "no org file"),
        (b"a: b\nname: Jos\xe9 M\n", "line 2.*UTF-8"),
    ],
)
def test_what_is_no_org_file_says_so(tmp_path, content, says):
    path = tmp_path / "org.yaml"
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(OrgError, match=says):
        load(path)


@pytest.mark.parametrize("name", ["aider", "Claude Code", "built-in", "fast", "${AGENT}"])
def test_only_a_coding_agent_that_is_unknown_gets_a_notice(org, name):
    notices = org(f"roles: [{{name: a, sandbox: {{coding_agent: '{name}'}}}}]").notices
    assert ["'aider'" in notice for notice in notices] == [True] * (name == "aider")
