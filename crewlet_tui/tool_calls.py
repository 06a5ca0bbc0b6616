"""What a tool call is about, in one line: the same on a desk, in a transcript and on the command line."""

from contextlib import suppress

from crewlet_tui.wording import counted, decided, flat, headline
from engine.tools import files, shell
from store.records import Json

DECISIVE = ("verdict", "outcome", "decision")
_TELLING = ("command", "pattern", "path", "url", "question", "query", "target", "brief", "title", "name")
_PARAMETERS = {tool.name: tool.parameters for tool in (*files.TOOLS, shell.OUTPUT_TOOL)} | {
    "run_shell": shell.Command,
}


def understood(name: str, arguments: Json) -> Json:
    """The arguments as the tool read them, however the model spelt them."""
    if isinstance(parameters := _PARAMETERS.get(name), type):
        with suppress(ValueError):
            return parameters.model_validate(arguments).model_dump(exclude_unset=True)
    return arguments


def summary(name: str, arguments: Json) -> str:
    arguments = understood(name, arguments)
    match name, arguments:
        case "run_shell", {"command": str(command)}:
            folder, more = arguments.get("workdir", ""), " …" if "\n" in command.strip() else ""
            line = headline(command if folder in ("", ".") else f"{folder}$ {command}") + more
            return f"(background) {line}" if arguments.get("background") else line
        case "shell_output", {"id": id}:
            return headline(f"stop {id}" if arguments.get("stop") else str(id))
        case "read_file", {"path": path, "end_line": int(last)} if last > 0:
            return headline(f"{path}:{arguments.get('start_line') or 1}–{last}")
        case "read_file", {"path": path, "start_line": int(first)}:
            return headline(f"{path}:{first}–")
        case "grep" | "glob", {"pattern": pattern} if place := arguments.get("path") or arguments.get("glob"):
            return headline(f"{pattern} in {place}")
        case "list_dir", _:
            return headline(str(arguments.get("path") or "."))
        case "a2a_ask", {"target": target, "brief": brief}:
            return headline(f"@{target}: {brief}")
        case "delegate", {"tasks": list(tasks)}:
            return counted(len(tasks), "worker")
        case "todo_write", {"todos": list(todos)}:
            done = sum(isinstance(todo, dict) and todo.get("status") == "completed" for todo in todos)
            return f"{done} of {len(todos)} done"
    for key in (*DECISIVE, *_TELLING):
        if isinstance(value := arguments.get(key), str) and value.strip():
            more = " …" if "\n" in value.strip() else ""
            return headline(decided(value) if key in DECISIVE else value) + more
    return headline(" ".join(f"{key}={headline(flat(value), 60)}" for key, value in arguments.items()))
