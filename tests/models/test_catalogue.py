"""Keys, limits and prices."""

import random

import genai_prices
import pytest

from engine.models.access import missing_keys
from engine.models.catalogue import resolve
from engine.models.families import infer_tier
from engine.models.messages import Usage
from store.money import nanos
from tests.models.rig import make_org

LOCAL = "http://127.0.0.1:11434/v1"


@pytest.fixture
def model(tmp_path):
    async def resolved(id, **entry):
        return (await resolve(make_org(tmp_path, {"m": {"model": id, "api_keys": ["k"], **entry}})))["m"]

    return resolved


async def test_entries_without_their_key_are_skipped_and_named(tmp_path, monkeypatch):
    org = make_org(
        tmp_path,
        {"a": {"type": "anthropic", "model": "x"}, "b": {"model": "y", "api_keys": ["${K1}", "pre-${K2}"]}},
    )
    assert await resolve(org) == {}
    assert missing_keys(org) == "No model has a key: set ANTHROPIC_API_KEY or K1 or K2."
    monkeypatch.setenv("K1", "secret-1\n")
    models = await resolve(org)
    assert (missing_keys(org), list(models), models["b"].keys) == ("", ["b"], ("secret-1",))
    assert "secret-1" not in repr(models)


async def test_a_key_of_nothing_but_spaces_is_missing(tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", " ")
    assert "OPENAI_API_KEY" in missing_keys(make_org(tmp_path, {"m": {"model": "x"}}))


@pytest.mark.parametrize(
    "base_url, keys", [("", ("sk-1",)), ("https://api.openai.com/v1/", ("sk-1",)), (LOCAL, ())]
)
async def test_the_usual_variable_is_for_the_vendors_host_alone(model, monkeypatch, base_url, keys):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-1")
    assert (await model("x", type="openai-compatible", base_url=base_url, api_keys=[])).keys == keys


async def test_cached_input_is_billed_once(model):
    priced = await model("x", price={"input": 10, "output": 30, "cache_read": 1})
    assert priced.cost(Usage(input=1000, cache_read=900)) == nanos(0.0019)


async def test_a_missing_cache_rate_is_never_too_low(model):
    priced = await model("x", type="anthropic", price={"input": 4, "output": 20})
    assert priced.cost(Usage(2_000_000, 0, cache_read=1_000_000, cache_write=1_000_000)) == nanos(9)


@pytest.mark.parametrize("id", ["claude-haiku-5-5", "claude-opus-5-6", "gpt-6.2-sol", "gpt-4o"])
async def test_costs_agree_with_the_catalogue_and_never_pass_the_worst_case(model, id):
    listed, chance = await model(id, base_url=LOCAL), random.Random(1)
    for input in [100_000, 100_001, 272_000, 272_001, *(chance.randrange(1, 600_000) for _ in range(40))]:
        read = chance.randrange(input)
        usage = Usage(input, chance.randrange(9000), read, chance.randrange(input - read))
        theirs = genai_prices.Usage(
            input_tokens=input,
            output_tokens=usage.output,
            cache_read_tokens=read,
            cache_write_tokens=usage.cache_write,
        )
        assert listed.cost(usage) == nanos(genai_prices.calc_price(theirs, id).total_price)
        assert listed.cost(usage) <= listed.worst_cost(input + chance.choice([0, 50_000]), usage.output)


@pytest.mark.parametrize("id", ["anthropic/claude-sonnet-5.6", "global.anthropic.claude-sonnet-5-6-v1:0"])
async def test_a_gateways_name_for_a_claude_model_is_priced(model, id):
    renamed, plain = await model(id, base_url=LOCAL), await model("claude-sonnet-5-6", type="anthropic")
    assert renamed.priced and (renamed.rates, renamed.window) == (plain.rates, plain.window)


async def test_an_open_model_is_priced_at_its_vendor_but_not_on_a_local_server(model):
    assert (await model("deepseek-chat", base_url="https://api.deepseek.com")).priced
    local = await model("deepseek-chat", base_url=LOCAL)
    assert (local.priced, local.cost(Usage(5, 5)), local.worst_cost(5, 5)) == (False, None, None)


@pytest.mark.parametrize(
    "id, base_url, paid",
    [
        ("claude-opus-9", "", True),
        ("new-model", "https://api.example.com/v1", True),
        ("new-model", "http://8.8.8.8:8000/v1", True),
        ("vendor/new-model", "https://openrouter.ai/api/v1", True),
        ("vendor/new-model:free", "https://openrouter.ai/api/v1", False),
        *(
            (id, LOCAL, True)
            for id in ["gpt-9", "anthropic/claude-opus-9", "gemini-9-pro", "sonnet", "groq/x"]
        ),
        *((id, LOCAL, True) for id in ["ft:gpt-4.1:acme::x", "mistral-large-latest", "qwen3-max"]),
        *(
            (id, LOCAL, False)
            for id in ["openai/gpt-oss-20b", "google/gemma-4", "qwen3-claude-distill", "mistral-small:latest"]
        ),
        *(
            ("qwen3", f"https://{host}:8443/v1", False)
            for host in ["localhost", "[::1]", "192.168.1.9", "100.64.0.7", "gpu", "gpu.local", "a.b.ts.net"]
        ),
    ],
)
async def test_an_unlisted_model_counts_high_only_if_somebody_bills_for_it(model, id, base_url, paid):
    found = await model(id, base_url=base_url)
    assert (found.price_assumed, found.cost(Usage(10**6, 10**6))) == (paid, nanos(210) if paid else None)
    assert (await model(id, base_url=base_url, price={"input": 0, "output": 0})).cost(Usage(5, 5)) == 0


@pytest.mark.parametrize(
    "id, base_url, plain",
    [
        ("gpt-6.2-sol", "https://eu.api.openai.com/v1", "gpt-6.2-sol"),
        ("us.anthropic.claude-sonnet-5-6", LOCAL, "claude-sonnet-5-6"),
        (
            "eu.anthropic.claude-sonnet-5-6",
            "https://bedrock-runtime.eu-west-1.amazonaws.com",
            "claude-sonnet-5-6",
        ),
        ("claude-sonnet-5-6", "https://us-east5-aiplatform.googleapis.com/v1", "claude-sonnet-5-6"),
    ],
)
async def test_a_regional_endpoint_costs_a_tenth_more(model, id, base_url, plain):
    usage = Usage(10_000, 1000, 5000)
    regional, usual = await model(id, base_url=base_url), await model(plain, base_url=LOCAL)
    assert regional.cost(usage) * 10 == usual.cost(usage) * 11


async def test_limits_have_defaults(model):
    unknown, small = await model("claude-opus-5-9"), await model("x", context_window=8000)
    assert (unknown.window, unknown.max_output, unknown.priced) == (128_000, 32_000, False)
    assert small.max_output == 2000


@pytest.mark.parametrize(
    "tier, ids",
    {
        "nano": ["gpt-5.4-nano", "qwen3:0.6b"],
        "small": ["claude-haiku-5-5", "gpt-6-luna", "gemini-3-flash", "Qwen3-30B-A3B"],
        "standard": ["claude-sonnet-5-6", "gpt-6.2-sol", "llama3.3:70b", "minimax-m2", "local"],
        "strong": ["claude-opus-5-6"],
        "max": ["claude-fable-5-2", "gpt-6.3-astra"],
    }.items(),
)
def test_a_tier_is_read_from_the_id(tier, ids):
    assert {infer_tier(id) for id in ids} == {tier}
