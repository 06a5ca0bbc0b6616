"""Which models serve a piece of work, and why."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

from engine.core.errors import Failure
from engine.models.access import remedy
from engine.models.catalogue import Model
from engine.models.families import billions, takes_effort
from engine.models.messages import Effort
from engine.org.chart import Org, Seat
from engine.org.schema import TIERS, Tier
from store.money import NANO

PRESSURE = NANO // 20  # with less than this left, every choice is the cheap one
_FALLBACKS = 3
_ESCALATE_AT = 0.7
_STAGES = {
    "intake": ("intake", 0.15),
    "report": ("summarize", 0.20),
    "research": ("research", 0.35),
    "plan": ("planning", 0.40),
    "review": ("review", 0.40),
    "test": ("testing", 0.40),
    "design": ("design", 0.45),
    "debate": ("debate", 0.50),
    "build": ("coding", 0.50),
    "workshop": ("workshop", 0.55),
    "architect": ("architecture", 0.60),
    "integrate": ("coding", 0.60),
}
_OUTSIDE_RUNS = ("ops", 0.35)
_SENIORITY = {"junior": 0.04, "mid": 0.03, "senior": 0.02, "lead": 0.01}
_HARD = re.compile(
    r"\b(concurren|race condition|deadlock|migrat|refactor|backward compat|breaking change|distributed|atomic"
    r"|idempot|security|vulnerab|performance|optimi|architecture|protocol|schema|rollback|transaction"
    r"|cache invalidation)"
)
_TRIVIAL = re.compile(r"\b(typo|rename|copy change|label|comment|format|lint)")


@dataclass(frozen=True, slots=True)
class Route:
    chain: tuple[Model, ...]
    reason: str
    tier: str
    effort: Effort = "configured"
    cheap: bool = False  # a setback would bring a better model or a higher effort


@dataclass(frozen=True, slots=True)
class Evidence:
    """What a run has shown so far about how hard its work is."""

    cheap_first: bool = False  # a check follows that would catch a weak model's mistake
    setbacks: int = 0  # failed verifies, objections, and streaks of tool errors
    unproven: bool = False  # for a review: no test shows that the change works


def task_class(stage_kind: str) -> str:
    return _STAGES.get(stage_kind, _OUTSIDE_RUNS)[0]


def complexity(
    *, stage_kind: str, text: str, touches_files: bool, files_written: int, seniority: str
) -> float:
    """From 0 to 1. A signal counts once, however often it appears."""
    words = text.lower()
    hard = len(set(_HARD.findall(words)))
    signals = min(0.22, 0.055 * hard) if hard else -min(0.15, 0.06 * len(set(_TRIVIAL.findall(words))))
    score = (
        _STAGES.get(stage_kind, _OUTSIDE_RUNS)[1]
        + min(0.15, 0.045 * math.log2(1 + len(text) / 400))
        + signals
        + 0.08 * touches_files
        + min(0.10, 0.01 * files_written)
        + _SENIORITY.get(seniority, 0)
    )
    return round(min(max(score, 0), 1), 2)


def route(
    org: Org,
    models: Mapping[str, Model],
    seat: Seat,
    phase: str,
    *,
    task_class: str,
    complexity: float,
    left: int | None,
    vision: bool = False,
    tokens: int = 0,
    evidence: Evidence = Evidence(),
    chosen: str = "",
) -> Route:
    """`left` is the nanodollars not yet spent; `vision` and `tokens` are what the request needs.

    `chosen` is the operator's model for the run, which outranks the seat's own.
    """
    entries, pins = org.file.providers.llm, [chosen] if chosen else seat.role.chain(phase)
    usable = [models[key] for key in dict.fromkeys(pins or models) if key in models]
    if not usable:
        whose = (
            f"{seat.name} is pinned to {', '.join(pins)}, which has no key" if pins else "No model has a key"
        )
        raise Failure("auth", f"{whose}: {remedy([entries[key] for key in pins or entries])}.")
    callable = [model for model in models.values() if model.type != "cli-agent"]
    if callable and phase not in ("default", "sandbox"):
        usable = [model for model in usable if model.type != "cli-agent"]
    frugal = evidence.cheap_first and not evidence.setbacks and org.file.routing.posture != "quality"
    frugal = frugal and not _is_hard(seat, complexity)
    if pins and usable:
        return _route(tuple(usable), [f"pinned to {usable[0].key}"], frugal)
    if not callable:
        return Route((usable[0],), "only an outside coding agent is set up", usable[0].tier)
    target, reasons = _target(org, seat, phase, task_class, complexity, left, evidence)
    capable, relaxed = _capable(callable, vision, tokens)
    if evidence.cheap_first:
        plain = replace(evidence, cheap_first=False)
        usual = _chain(capable, _target(org, seat, phase, task_class, complexity, left, plain)[0])
        capable = [model for model in capable if model in usual or not _is_slight(model)]
    chain = _chain(capable, target)
    if chain[0].tier != target:
        reasons.append(f"no {target} model, so {chain[0].tier}")
    raised = replace(evidence, setbacks=evidence.setbacks + 1)
    after_a_setback = _chain(capable, _target(org, seat, phase, task_class, complexity, left, raised)[0])
    return _route(chain, [*reasons, *relaxed], frugal, after_a_setback[0] is not chain[0])


def _route(chain: tuple[Model, ...], reasons: list[str], frugal: bool, has_better: bool = False) -> Route:
    """A cheap start is a small model or a low effort, never both."""
    head = chain[0]
    # Over Chat Completions, servers differ too much in which efforts they take.
    adjustable = (
        takes_effort(head.id) and head.type != "openai-compatible" and not head.provider.sets_reasoning
    )
    if frugal and adjustable and TIERS.index(head.tier) > TIERS.index("small"):
        return Route(chain, "; ".join([*reasons, "low effort first"]), head.tier, "frugal", cheap=True)
    return Route(chain, "; ".join(reasons), head.tier, cheap=frugal and has_better)


def _is_slight(model: Model) -> bool:
    """A local model, or open weights of a few billion parameters: far weaker than a vendor's small one."""
    return model.tier in ("nano", "small") and (model.free or billions(model.id) > 0)


def _is_hard(seat: Seat, complexity: float) -> bool:
    threshold = seat.role.routing.escalate_at
    return complexity >= (_ESCALATE_AT if threshold is None else threshold)


def _target(
    org: Org, seat: Seat, phase: str, task_class: str, complexity: float, left: int | None, evidence: Evidence
) -> tuple[Tier, list[str]]:
    if phase in ("judge", "auxiliary"):
        return "small", [f"{phase} calls take small"]
    policy, posture = seat.role.routing, org.file.routing.posture
    by_task = {str(name): tier for name, tier in policy.by_task.items()}
    stated = by_task.get(task_class) or policy.default
    tier = stated or _usual(seat, task_class)
    pressed = left is not None and left < PRESSURE
    if pressed or posture == "cheap":
        tier = policy.min or min(tier, "small", policy.max or "max", key=TIERS.index)
        return tier, [f"{'under $0.05 left' if pressed else 'the cheap posture'} takes {tier}"]
    higher, hard = policy.escalate_to or "strong", _is_hard(seat, complexity)
    raised = [f"complexity {complexity:.2f}"] if hard else []
    if evidence.setbacks:
        raised.append(f"{evidence.setbacks} setback{'' if evidence.setbacks == 1 else 's'}")
    if evidence.cheap_first and not stated and posture == "balanced":
        # Nothing checks a review, so it starts only one tier below its usual one.
        tier = "standard" if (task_class, tier) == ("review", "strong") else "small"
        reasons = [f"{task_class} starts at {tier}"]
        steps = max(evidence.setbacks + hard, evidence.unproven)
        target: Tier = "small" if not steps else "standard" if steps == 1 else higher
    else:
        reasons = [f"{task_class} takes {tier}"]
        target = higher if hard or evidence.setbacks > 1 else tier  # one repair keeps its model and its cache
    if TIERS.index(target) > TIERS.index(tier):
        tier = target
        reasons.append(f"{' with '.join(raised) or 'a change that no test proves'} raises it to {tier}")
    if posture == "quality" and tier != "max":
        tier = TIERS[TIERS.index(tier) + 1]
        reasons.append(f"the quality posture raises it to {tier}")
    held = sorted([policy.min or "nano", tier, policy.max or "max"], key=TIERS.index)[1]
    return held, reasons if held == tier else [*reasons, f"the seat's policy holds it at {held}"]


def _usual(seat: Seat, task_class: str) -> Tier:
    if task_class in ("intake", "summarize"):
        return "small"
    leads = bool(seat.reports) or seat.role.seniority in ("lead", "executive")
    return "strong" if leads and task_class in ("review", "architecture") else "standard"


def _capable(models: list[Model], vision: bool, tokens: int) -> tuple[list[Model], list[str]]:
    """A poor match is better than none, and the reason says what was given up."""
    roomy = [model for model in models if model.window > tokens]
    if capable := [model for model in roomy if model.vision or not vision]:
        return capable, []
    if roomy:
        return roomy, ["no model met the capability requirements; dropped tool/vision requirements"]
    return models, ["no model met capability or context requirements; dropped both"]


def _chain(models: list[Model], target: Tier) -> tuple[Model, ...]:
    def rank(model: Model) -> tuple[bool, int, float, str]:
        above = TIERS.index(model.tier) - TIERS.index(target)
        cost = model.worst_cost(10_000, 1000)
        return above < 0, abs(above), math.inf if cost is None else cost, model.id

    first, *others = sorted(models, key=rank)
    steps = {model.key: TIERS.index(model.tier) - TIERS.index(first.tier) for model in others}
    return (first, *[model for model in others if steps[model.key] in (0, 1)][:_FALLBACKS])
