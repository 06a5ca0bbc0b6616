"""Complexity, tiers, pins and fallbacks."""

import pytest

from engine.core.errors import Failure
from engine.models.catalogue import resolve
from engine.models.router import Evidence, complexity, route, task_class
from tests.models.rig import make_org

CLI = {"type": "cli-agent", "cli": {"agent": "codex"}}


def entry(tier, price=1, **extra):
    price = {"input": price, "output": price}
    return {"model": "x", "api_keys": ["k"], "tier": tier, "price": price, "context_window": 9000, **extra}


LADDER = {tier: entry(tier) for tier in ("nano", "small", "standard", "strong", "max")}


@pytest.fixture
def routed(tmp_path):
    async def choose(llm=LADDER, role=None, phase="default", posture="balanced", **needs):
        org = make_org(tmp_path, llm, role, routing={"posture": posture})
        needs = {"task_class": "coding", "complexity": 0.5, "left": None} | needs
        return route(org, await resolve(org), org.lead, phase, **needs)

    return choose


def keys(chosen):
    return [model.key for model in chosen.chain]


@pytest.mark.parametrize(
    "given, expected",
    [
        ({}, 0.5),
        ({"text": "x" * 400, "stage_kind": "intake", "seniority": "senior", "files_written": 3}, 0.24),
        ({"text": "Fix a typo"}, 0.44),
        ({"text": "information, splinter, relabel"}, 0.5),
        ({"text": "A typo: Deadlocks, deadlock, migrating"}, 0.62),
        ({"touches_files": True, "files_written": 50}, 0.68),
        ({"text": "atomic schema rollback security protocol " * 999, "files_written": 9}, 0.96),
    ],
)
def test_complexity(given, expected):
    plain = {"stage_kind": "build", "text": "", "seniority": "executive", "touches_files": False}
    assert complexity(**plain | {"files_written": 0} | given) == expected


def test_work_outside_a_run_has_a_class_too():
    assert [task_class(kind) for kind in ("integrate", "report", "")] == ["coding", "summarize", "ops"]


@pytest.mark.parametrize(
    "given, tier",
    [
        ({}, "standard"),
        ({"task_class": "intake"}, "small"),
        ({"task_class": "review"}, "standard"),
        ({"task_class": "review", "role": {"seniority": "lead"}}, "strong"),
        ({"complexity": 0.7}, "strong"),
        ({"complexity": 0.9, "left": 49_000_000}, "small"),
        ({"complexity": 0.9, "posture": "cheap", "role": {"routing": {"min": "nano"}}}, "nano"),
        ({"posture": "quality"}, "strong"),
        ({"posture": "quality", "role": {"routing": {"max": "standard"}}}, "standard"),
        ({"role": {"routing": {"default": "nano", "by_task": {"coding": "max"}}}}, "max"),
        ({"role": {"routing": {"escalate_at": 0.4, "escalate_to": "max"}}}, "max"),
        ({"phase": "judge", "complexity": 1}, "small"),
        ({"phase": "auxiliary", "posture": "quality"}, "small"),
    ],
)
async def test_the_target_tier(routed, given, tier):
    chosen = await routed(**given)
    assert chosen.tier == keys(chosen)[0] == tier
    assert tier in chosen.reason


@pytest.mark.parametrize(
    "evidence, given, tier, cheap",
    [
        (Evidence(True), {}, "small", True),
        (Evidence(True, setbacks=1), {}, "standard", False),
        (Evidence(True, setbacks=2), {}, "strong", False),
        (Evidence(True), {"complexity": 0.7}, "standard", False),
        (Evidence(True, unproven=True), {"task_class": "review"}, "standard", False),
        (Evidence(True), {"task_class": "review", "role": {"seniority": "lead"}}, "standard", False),
        (Evidence(True), {"role": {"routing": {"default": "standard"}}}, "standard", False),
        (Evidence(True), {"role": {"routing": {"min": "standard"}}}, "standard", False),
        (Evidence(True), {"posture": "quality"}, "strong", False),
        (Evidence(True, setbacks=2), {"posture": "cheap"}, "small", False),
        (Evidence(setbacks=1), {}, "standard", False),
        (Evidence(setbacks=2), {}, "strong", False),
    ],
)
async def test_checked_work_starts_small_and_goes_up_on_evidence(routed, evidence, given, tier, cheap):
    chosen = await routed(evidence=evidence, **given)
    assert (chosen.tier, chosen.cheap, chosen.effort) == (tier, cheap, "configured")


@pytest.mark.parametrize(
    "settings, evidence, effort",
    [
        ({}, Evidence(True), "frugal"),
        ({}, Evidence(True, setbacks=1), "configured"),
        ({}, Evidence(), "configured"),
        ({"reasoning_effort": "high"}, Evidence(True), "configured"),
        ({"tier": "small"}, Evidence(True), "configured"),
        ({"model": "gpt-5.5-pro"}, Evidence(True), "configured"),
        ({"type": "openai-compatible"}, Evidence(True), "configured"),
        ({"model": "qwen3"}, Evidence(True), "configured"),
    ],
)
@pytest.mark.parametrize("role", [None, {"llm": "only"}])
async def test_with_no_small_model_the_cheap_start_is_a_low_effort(routed, role, settings, evidence, effort):
    only = entry("standard", model="claude-sonnet-5-6") | settings
    chosen = await routed({"only": only}, role, evidence=evidence)
    assert (chosen.effort, chosen.cheap) == (effort, effort == "frugal")


async def test_the_operators_model_for_a_run_outranks_pins_and_evidence(routed):
    for phase in ("default", "review", "judge"):
        chosen = await routed(role={"llm": "max"}, phase=phase, chosen="nano", evidence=Evidence(True, 2))
        assert keys(chosen) == ["nano"]


async def test_the_cheapest_of_a_tier_leads_and_three_fall_back(routed):
    llm = {"dear": entry("standard", 9), "cheap": entry("standard"), "low": entry("small")}
    llm |= {name: entry("strong", price) for name, price in (("c", 3), ("b", 2), ("a", 1))}
    assert keys(await routed(llm)) == ["cheap", "dear", "a", "b"]


async def test_a_missing_tier_is_served_from_above_before_below(routed):
    assert keys(await routed({"small": entry("small"), "max": entry("max")})) == ["max"]
    assert keys(await routed({"nano": entry("nano"), "small": entry("small")})) == ["small"]


async def test_requirements_filter_and_then_relax(routed):
    llm = {"blind": entry("standard", vision=False, context_window=50_000), "sighted": entry("small")}
    assert keys(await routed(llm, vision=True)) == ["sighted"]
    assert "dropped tool/vision" in (await routed(llm, vision=True, tokens=20_000)).reason
    assert "dropped both" in (await routed(llm, tokens=90_000)).reason


async def test_a_pin_beats_everything_and_skips_entries_without_keys(routed):
    llm = LADDER | {"locked": entry("max", api_keys=["${NOT_SET}"])}
    role = {"llm": ["locked", "max", "nano"], "llm_judge": "strong"}
    assert keys(await routed(llm, role, left=0)) == keys(await routed(llm, role, "review")) == ["max", "nano"]
    assert keys(await routed(llm, role, "judge")) == ["strong"]
    with pytest.raises(Failure, match="NOT_SET") as failure:
        await routed(llm, {"llm": "locked"})
    assert failure.value.kind == "auth"


async def test_a_cli_agent_serves_only_when_pinned_or_alone(routed):
    llm = {"cli": CLI, "nano": entry("nano")}
    assert keys(await routed(llm)) == keys(await routed(llm, {"llm": "cli"}, "review")) == ["nano"]
    assert keys(await routed(llm, {"llm": "cli"}, "sandbox")) == keys(await routed({"cli": CLI})) == ["cli"]


@pytest.mark.parametrize("slight", [entry("small", 0), entry("small", 0.1, model="llama-3.1-8b")])
@pytest.mark.parametrize("task", ["coding", "review"])
async def test_a_cheap_start_passes_over_a_local_or_tiny_model_unless_it_is_asked_for(routed, slight, task):
    llm, work = (
        {"default": entry("standard"), "slight": slight},
        {"evidence": Evidence(True), "task_class": task},
    )
    assert keys(await routed(llm, **work)) == ["default"]
    assert keys(await routed(llm, {"routing": {"default": "small"}}, **work))[0] == "slight"
    assert keys(await routed({"slight": slight}, **work)) == ["slight"]
