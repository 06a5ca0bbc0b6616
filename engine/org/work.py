"""The org file's sections on how work is done: turns, workers and pipelines."""

from collections import Counter
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, field_validator, model_validator

from engine.org.names import fold, quoted, suggest
from engine.org.values import Count, Fraction, Many, Name, Part, Positive, Seconds, Section, Word, key, one_of

StageKind = Literal[
    "intake",
    "plan",
    "research",
    "debate",
    "workshop",
    "design",
    "architect",
    "build",
    "review",
    "test",
    "integrate",
    "report",
]
StageMode = Literal["single", "parallel", "debate", "review-loop"]
Tag = Annotated[Name, AfterValidator(fold)]

_NATURAL_PARTS: dict[StageKind, list[Part]] = {
    "intake": ["lead"],
    "plan": ["lead"],
    "research": ["researcher"],
    "debate": ["architect", "designer", "builder", "reviewer"],
    "workshop": ["architect", "designer", "builder"],
    "design": ["designer"],
    "architect": ["architect"],
    "build": ["builder"],
    "review": ["reviewer"],
    "test": ["tester"],
    "integrate": ["builder"],
    "report": ["lead"],
}
_OUTPUT_PROPERTIES = 12
_OUTPUT_LEVELS = 3


class Delegation(Section):
    max_parallel: Positive = key(3, "Workers that run at once.")
    max_tasks_per_call: Positive = key(8, "Tasks in one `delegate` call.")
    max_turns: Positive = key(20, "Rounds that one worker may take.")
    max_turns_ceiling: Positive = key(40, "The highest `max_turns` that a template may ask for.")
    budget_fraction: Fraction = key(0.2, "The share of the remaining budget that one call may use.")
    min_tokens_per_task: Count = key(500, "A call is refused if each task would get fewer tokens.")
    task_timeout_seconds: Seconds = key(300, "The longest that one worker may take.")
    call_timeout_seconds: Seconds = key(900, "The longest that a whole call may take.")


class TurnEngine(Section):
    unserved = ("plan_*", "subagent_*")
    unserved_under = "turn_engine."

    max_iterations: Positive = key(3, "Passes of work and review in one turn.")
    max_tool_rounds: Positive = key(24, "Rounds in one pass, before any extension.")
    onboarding_max_tool_rounds: Count = key(10, "Rounds for a seat's onboarding. 0 turns it off.")
    extension_enabled: bool = key(True, "Whether a judge may extend a round cap.")
    extension_round_step: Positive = key(8, "Rounds that the judge may grant at a time.")
    execute_max_tool_rounds_ceiling: Positive = key(48, "Rounds in one pass, extensions included.")
    onboarding_max_tool_rounds_ceiling: Count = key(20, "Onboarding rounds, extensions included.")
    delegation_depth_limit: Positive = key(3, "How many times work may pass from colleague to colleague.")
    sandbox_min_budget_tokens: Count = key(2000, "A coding job is refused with fewer tokens left.")
    delegation: Delegation = key(Delegation, "The bounds on every `delegate` call.")


def _check_shape(schema: Any, level: int) -> None:
    if not isinstance(schema, dict):
        return
    properties, required = schema.get("properties", {}), schema.get("required", [])
    if not isinstance(properties, dict) or not isinstance(required, list):
        raise ValueError("'properties' must be a mapping, and 'required' a list.")
    if (properties or "items" in schema) and level > _OUTPUT_LEVELS:
        raise ValueError(f"the schema is more than {_OUTPUT_LEVELS} levels deep.")
    for name in map(str, required):
        if name not in properties:
            raise ValueError(f"{quoted(name)} is required but is no property. {suggest(name, properties)}")
    for inner in [*properties.values(), schema.get("items")]:
        _check_shape(inner, level + 1)


def _output(schema: dict[str, Any]) -> dict[str, Any]:
    _check_shape(schema, 1)
    if schema.get("type") != "object" or not 1 <= len(schema.get("properties", {})) <= _OUTPUT_PROPERTIES:
        raise ValueError(f"the schema needs 'type: object' and 1 to {_OUTPUT_PROPERTIES} named properties.")
    return schema


class Worker(Section):
    description: Word = key(
        ..., "What the worker is good for, as the delegating seat reads it.", min_length=1
    )
    system_prompt: Word = key(..., "The worker's instructions.", min_length=1)
    tools: Many[Name] = key(list, "The tools that it asks for. It gets only those that its seat has.")
    model: Word = key("", "A provider key. Omitted, the seat's `subagent` chain.")
    max_turns: Positive | None = key(None, "Its rounds. Omitted, `turn_engine.delegation.max_turns`.")
    output: Annotated[dict[str, Any], AfterValidator(_output)] | None = key(
        None, "A JSON Schema for its answer: an object of at most 12 properties and 3 levels."
    )


class StageSpec(Section):
    kind: Annotated[StageKind, one_of(StageKind)] = key(..., "What the stage is for.")
    name: Word = key("", "Unique in its pipeline. Omitted, the kind, and then `build-2`, `build-3`.")
    roles: Many[Name] = key(
        list, "Handles or parts; the first chairs. Omitted, the part that suits the kind."
    )
    mode: Annotated[StageMode, one_of(StageMode)] = key("single", "How its seats take turns.")
    max_seats: Positive | None = key(
        None, "The most seats that its parts fill. Omitted, 4, or 3 in a workshop or a review."
    )
    cheap_first: bool = key(False, "Start on a small model or a low effort, and go up after a setback.")
    review: bool | None = key(None, "Whether a second conversation of the same seat judges each turn.")
    rounds: Positive = key(2, "How often each seat speaks in a `debate`, at most.")
    max_iterations: Positive = key(2, "The most verdicts in a `review-loop` or a `test` stage.")
    optional: bool = key(False, "Whether the run goes on if the stage fails.")
    when_tags: Many[Tag] = key(list, "Run only if intake gave one of these tags.")
    unless_tags: Many[Tag] = key(list, "Skip if intake gave one of these tags.")

    @model_validator(mode="after")
    def _fill(self) -> Self:
        # Written past the freeze, so that `model_fields_set` still tells a given name from a default.
        vars(self).update(name=self.name or self.kind, roles=self.roles or list(_NATURAL_PARTS[self.kind]))
        return self


class Pipeline(Section):
    description: str = key("", "What the pipeline is for.")
    stages: Many[StageSpec] = key(..., "Its stages, in order.", min_length=1, max_length=100)

    @field_validator("stages")
    @classmethod
    def _name_apart(cls, stages: list[StageSpec]) -> list[StageSpec]:
        taken = Counter(fold(stage.name) for stage in stages if "name" in stage.model_fields_set)
        if twice := [name for name, count in taken.items() if count > 1]:
            raise ValueError(f"two stages are named {quoted(twice[0])}.")
        named = []
        for stage in stages:
            name, number = stage.name, 1
            while "name" not in stage.model_fields_set and name in taken:
                number += 1
                name = f"{stage.kind}-{number}"
            taken[name] = 1
            named.append(stage.model_copy(update={"name": name}))
        return named
