"""The twelve kinds of stage: what each produces, what it may touch, and what it submits."""

from dataclasses import dataclass
from typing import Literal

from pydantic import Field

from engine.tools.tool import Arguments
from engine.turn.submissions import Work


class Intake(Work):
    tags: list[str] = Field([], description="At most eight")


class Workstream(Arguments):
    owner: str = Field(description="A builder's handle")
    task: str = Field(description="What to build, and in which files")


class Planned(Work):
    workstreams: list[Workstream] = Field([])


class Built(Work):
    verify: str = Field("", description="The command that tests the project, if the run has none")
    setup: str = Field("", description="The command that installs what it needs, if anything")


class Specified(Planned, Built):
    pass


@dataclass(frozen=True)
class Kind:
    artifact: str
    access: Literal["read", "run", "write"] = (
        "read"  # a `run` turn has the shell, but its changes are dropped
    )
    submission: type[Work] = Work


KINDS = {
    "intake": Kind("objective", submission=Intake),
    "plan": Kind("plan", submission=Planned),
    "research": Kind("research", "run"),
    "debate": Kind("transcript"),
    "workshop": Kind("decision"),
    "design": Kind("design"),
    "architect": Kind("spec", "run", Specified),
    "build": Kind("code", "write", Built),
    "review": Kind("review", "run"),
    "test": Kind("test-report", "write"),
    "integrate": Kind("note", "write"),
    "report": Kind("report"),
}
