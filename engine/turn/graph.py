"""The tasks of one `delegate` call. The whole graph is checked before any of it runs."""

from collections import Counter
from graphlib import CycleError, TopologicalSorter
from typing import Any

from pydantic import Field

from engine.tools.tool import Arguments, ToolError
from engine.turn.active import ActiveTurn
from engine.turn.briefing import visible_workers


class Task(Arguments):
    id: str = Field(min_length=1, max_length=64)
    prompt: str = Field(min_length=1)
    worker: str = Field("", description="A template's name; or give system_prompt")
    system_prompt: str = ""
    tools: list[str] | None = Field(None, description="Default: all your read-only tools")
    model: str = ""
    max_turns: int | None = Field(None, ge=1)
    output: dict[str, Any] | None = Field(None, description="JSON schema of the answer")
    after: list[str] = Field([], description="Ids of tasks whose answers it needs")


class Tasks(Arguments):
    tasks: list[Task] = Field(min_length=1)


def waves(turn: ActiveTurn, tasks: list[Task]) -> list[list[Task]]:
    """The tasks in the order in which they can run. Raises ToolError naming the task and the remedy."""
    most = turn.org.file.turn_engine.delegation.max_tasks_per_call
    if len(tasks) > most:
        raise ToolError(f"Nothing ran: {len(tasks)} tasks are too many. Send at most {most} in one call.")
    ids = Counter(task.id for task in tasks)
    if problems := [f"Task {t.id!r} {problem}" for t in tasks if (problem := _problem(turn, t, ids))]:
        raise ToolError("\n".join(["Nothing ran.", *dict.fromkeys(problems)]))
    sorter = TopologicalSorter({task.id: task.after for task in tasks})
    try:
        sorter.prepare()
    except CycleError as cycle:
        raise ToolError(f"Nothing ran: {' → '.join(cycle.args[1])} is a cycle. Remove one `after`.") from None
    found = []
    while ready := sorter.get_ready():
        found.append([task for task in tasks if task.id in ready])
        sorter.done(*ready)
    return found


def _problem(turn: ActiveTurn, task: Task, ids: Counter[str]) -> str:
    templates = visible_workers(turn.org, turn.seat)
    if ids[task.id] > 1:
        return "appears more than once. Give each task its own id."
    if unknown := [id for id in task.after if id not in ids]:
        return f"comes after {unknown[0]!r}, which is no task. Use one of: {', '.join(ids)}."
    if bool(task.worker) == bool(task.system_prompt):
        return "needs exactly one of `worker` and `system_prompt`."
    if task.worker and task.worker not in templates:
        return f"names the unknown worker {task.worker!r}. Use {', '.join([*templates, 'a system_prompt'])}."
    usable = [key for key, model in turn.models.items() if model.type != "cli-agent"]
    model = task.model or (templates[task.worker].model if task.worker else "")
    if model and model not in usable:
        return (
            f"needs the model {model!r}, which is not available. Set `model` to one of: {', '.join(usable)}."
        )
    return ""
