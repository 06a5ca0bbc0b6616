"""The calls that close a phase."""

from collections.abc import Awaitable, Callable
from typing import Annotated, Any, ClassVar, Literal

from pydantic import BeforeValidator, Field

from engine.tools.tool import Arguments, Context, Tool, ToolError
from store.records import Json


def _lines(value: object) -> object:
    return "\n".join(map(str, value)) if isinstance(value, list) else value


class Submission(Arguments):
    tool: ClassVar[str]
    purpose: ClassVar[str]


class Work(Submission):
    tool = "submit_work"
    purpose = "End your turn with an account of it. The engine checks this against its own record."

    outcome: Literal["delivered", "no_action", "blocked"]
    summary: str = Field(description="What you did, or why you did nothing, in a few sentences")
    artifact: str = Field(
        "", description="Only if the task asks for an answer or a document: that, in Markdown"
    )
    evidence: str = Field("", description="Required when blocked: what you tried and what stopped you")
    open_questions: Annotated[str, BeforeValidator(_lines)] = ""


class Review(Submission):
    tool = "submit_review"
    purpose = "Give your decision on the work."

    decision: Literal["done", "self_iterate", "failed"]
    notes: str = Field("", description="Unless done: exactly what is wrong, and what to do about it")
    completed_work: str = Field("", description="What has already landed and must not be repeated")
    final_artifact: str = Field("", description="A corrected answer; leave it out to keep the author's")


class Onboarded(Submission):
    tool = "mark_onboarded"
    purpose = "Say that you have read the onboarding pages and kept what matters."


def closing(submission: type[Submission], objection: Callable[[Json], Awaitable[str]] | None = None) -> Tool:
    """An objection bounces the call, which costs the model one round and no review."""

    async def run(context: Context, submitted: Any) -> str:
        if objection and (problem := await objection(submitted.model_dump())):
            raise ToolError(f"Not accepted. {problem}")
        return "Recorded."

    return Tool(submission.tool, submission.purpose, submission, run, "record")
