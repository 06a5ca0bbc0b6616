"""The names and forms of arguments that models have learnt from other agents, and what each means here.

Case, `_` and `-` never matter in a name, except in a flag of one letter. A spelling counts only for a tool
that has the argument which it stands for, and never where the tool has an argument of that very name.
"""

from collections.abc import Callable, Collection, Mapping
from typing import Any

# An argument, and its other names. Where a name could stand for two of a tool's arguments, the first wins.
_OTHER_NAMES = {
    "path": "file_path file filename target_file absolute_path relative_path dir dir_path directory folder"
    " target_directory",
    "start_line": "offset start line_start from_line first_line",
    "end_line": "end line_end to_line last_line",
    "content": "contents text file_text file_content body",
    "old": "old_string old_str old_text search find",
    "new": "new_string new_str new_text replace replacement",
    "replace_all": "all",
    "pattern": "regex query search glob glob_pattern",
    "glob": "include include_pattern file_pattern",
    "ignore_case": "-i case_insensitive",
    "before": "-B before_context",
    "after": "-A after_context depends_on dependencies",
    "context": "-C context_lines",
    "files_only": "-l files_with_matches",
    "limit": "head_limit max_results",
    "command": "cmd script argv",
    "workdir": "cwd working_directory working_dir dir dir_path directory folder path",
    "timeout_seconds": "timeout_s timeout_sec timeout_secs",
    "background": "run_in_background is_background in_background bg detach detached async run_async",
    "id": "shell_id bash_id task_id process_id session_id command_id job_id",
    "wait_seconds": "wait",
    "stop": "kill terminate",
    "todos": "items tasks",
    "url": "uri link",
    "query": "q search",
    "question": "message text description",
    "brief": "message question task description",
    "body": "content text comment description",
    "item": "id key",
    "page": "id title name",
    "task": "description",
    "notes": "note reason feedback comments explanation description",
    "summary": "explanation description",
    "outcome": "status",
    "verdict": "decision",
    "decision": "verdict",
}


def _seconds(timeout: Any, _: object) -> float:
    """Agents differ on the unit. A round number past the longest time allowed is in milliseconds."""
    value = float(timeout)
    return value / 1000 if value > 1800 and value % 500 == 0 else value


def _last_line(count: Any, given: Mapping[str, Any]) -> int:
    if int(count) < 1:
        raise ValueError(count)
    return max(int(given.get("start_line", 1)), 1) + int(count) - 1


def _span(value: Any) -> tuple[int, int]:
    if not isinstance(value, list):
        raise TypeError(value)
    first, last = value
    return int(first), int(last)


_OPPOSITE = {"true": False, "false": True}
_FILES_ONLY = {"content": False, "fileswithmatches": True}

# Names whose value must be converted: each argument that it gives, from the value and the other arguments.
CONVERTED: dict[str, dict[str, Callable[[Any, Mapping[str, Any]], Any]]] = {
    "timeout": {"timeout_seconds": _seconds},
    "timeoutms": {"timeout_seconds": lambda value, _: float(value) / 1000},
    "limit": {"end_line": _last_line},
    "viewrange": {
        "start_line": lambda value, _: _span(value)[0],
        "end_line": lambda value, _: _span(value)[1],
    },
    "casesensitive": {"ignore_case": lambda value, _: _OPPOSITE[str(value).lower()]},
    "outputmode": {"files_only": lambda value, _: _FILES_ONLY[folded(value)]},
}

# Names that cannot change what a call does, by the arguments that a tool must have for that to be so.
_IGNORED = {
    "": "description explanation",
    "command": "justification",
    "old new": "instruction",
    "pattern glob": "-n line_numbers",
    "content status": "active_form id priority",
}


def folded(name: str) -> str:
    bare = name.replace("_", "").replace("-", "").replace(" ", "")
    return bare.lower() if len(bare) > 1 else bare


def meant(name: str, known: Collection[str]) -> str:
    """Which of the known arguments the name stands for, or ""."""
    if name in known:
        return name
    same = (one for one in known if folded(one) == folded(name))
    other = (one for one, names in _OTHER_NAMES.items() if one in known and _among(name, names))
    return next(same, "") or next(other, "")


def is_ignored(name: str, known: Collection[str]) -> bool:
    return any(
        set(needed.split()) <= set(known) and _among(name, names) for needed, names in _IGNORED.items()
    )


def _among(name: str, names: str) -> bool:
    return folded(name) in map(folded, names.split())
