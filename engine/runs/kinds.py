"""The twelve kinds of stage: what each produces, what it may touch, and what it submits.

Every seat of a run is offered the same tools, the closing one included, since vendors cache them first.
"""

from dataclasses import dataclass
from typing import Literal

from pydantic import Field

from engine.tools.tool import Arguments
from engine.turn.submissions import Work


class StageWork(Work):
    verdict: Literal["approve", "revise"] | None = Field(None, description="Only if the task asks for one")
    verify: str = Field("", description="If the run has no verify command: the one that runs the tests")
    setup: str = Field("", description="A command that installs dependencies, if the tests need one")


class FirstWork(StageWork):
    """In a run that starts with one builder and may grow."""

    outcome: Literal["delivered", "no_action", "blocked", "needs_crew"]  # type: ignore[assignment]


class Workstream(Arguments):
    owner: str = Field(description="A builder's handle")
    task: str = Field(description="What to build, and in which files")


class CrewWork(StageWork):
    """In a run with stages that plan."""

    tags: list[str] = Field([], description="For intake: at most eight")
    research_question: str = Field("", description="For intake and plan: what must be looked up first")
    workstreams: list[Workstream] = Field([], description="For plan and architect")


@dataclass(frozen=True)
class Kind:
    artifact: str
    access: Literal["read", "run", "write"] = "read"  # what a `run` turn changes is dropped
    takes: tuple[str, ...] = ()  # the fields of its submission that the run acts on


KINDS = {
    "intake": Kind("objective", takes=("tags", "research_question")),
    "plan": Kind("plan", takes=("workstreams", "research_question")),
    "research": Kind("research", "run"),
    "debate": Kind("transcript"),
    "workshop": Kind("decision"),
    "design": Kind("design"),
    "architect": Kind("spec", "run", ("workstreams", "verify", "setup")),
    "build": Kind("code", "write", ("verify", "setup")),
    "review": Kind("review", "run", ("verdict",)),
    "test": Kind("test-report", "write", ("verdict",)),
    "integrate": Kind("note", "write"),
    "report": Kind("report"),
}
