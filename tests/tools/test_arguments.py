import pytest

from engine.office.tracker_tools import NewItem
from engine.runs.kinds import CrewWork, StageWork
from engine.tools.files import Edit, Grep, Read, Todos, Write
from engine.tools.shell import Command
from engine.tools.tool import Arguments, Tool, ToolError
from engine.turn.graph import Tasks
from engine.turn.submissions import Review

PLAN = {"outcome": "delivered", "summary": "s"}


def parsed(model, given):
    return Tool("it", "", model, None, "read").parse(given).model_dump(exclude_unset=True)


@pytest.mark.parametrize(
    ("model", "given", "meant"),
    [
        (
            Read,
            {"limit": "5", "filePath": "a", "offset": 10},
            {"path": "a", "start_line": 10, "end_line": 14},
        ),
        (Read, {"path": "a", "limit": 5, "other": None}, {"path": "a", "end_line": 5}),
        (Read, {"path": "a", "view_range": "[2, 4]"}, {"path": "a", "start_line": 2, "end_line": 4}),
        (Read, {"path": "a", "file_path": "a", "explanation": "why"}, {"path": "a"}),
        (Read, {"arguments": {"file": "a"}}, {"path": "a"}),
        (Read, {"input": '{"path": "a"}'}, {"path": "a"}),
        (Write, {"path": "a", "file_text": '{"b": 1}'}, {"path": "a", "content": '{"b": 1}'}),
        (Edit, {"path": "a", "oldString": "[1]", "new_str": ""}, {"path": "a", "old": "[1]", "new": ""}),
        (Grep, {"query": "x", "-C": 2, "-n": True}, {"pattern": "x", "context": 2}),
        (Grep, {"pattern": "x", "include": "*.py"}, {"pattern": "x", "glob": "*.py"}),
        (Grep, {"pattern": "x", "caseSensitive": False}, {"pattern": "x", "ignore_case": True}),
        (Command, {"cmd": ["echo", "a b", "$x"]}, {"command": "echo 'a b' '$x'"}),
        (Command, {"command": '["bash", "-lc", "a | b"]'}, {"command": "a | b"}),
        (Command, {"command": '[ "a" ]', "description": "Test"}, {"command": '[ "a" ]'}),
        (Command, {"command": "a", "timeout": 60_000}, {"command": "a", "timeout_seconds": 60}),
        (Command, {"command": "a", "timeout": 3_600}, {"command": "a", "timeout_seconds": 3_600}),
        (Command, {"command": "a", "timeout_ms": 500}, {"command": "a", "timeout_seconds": 0.5}),
        (Todos, {"todos": "Fix"}, {"todos": [{"content": "Fix"}]}),
        (
            Todos,
            {"todos": '[{"content": "a", "status": "In-Progress", "activeForm": "b"}]'},
            {"todos": [{"content": "a", "status": "in_progress"}]},
        ),
        (
            Tasks,
            {"tasks": {"id": 1, "prompt": "p", "dependsOn": "b", "output": '{"type": "object"}'}},
            {"tasks": [{"id": "1", "prompt": "p", "after": ["b"], "output": {"type": "object"}}]},
        ),
        (StageWork, PLAN | {"verdict": "REVISE"}, PLAN | {"verdict": "revise"}),
        (Review, {"decision": "Done", "explanation": "Good."}, {"decision": "done", "notes": "Good."}),
        (NewItem, {"title": "t", "description": "d"}, {"title": "t", "body": "d"}),
    ],
)
def test_a_near_miss_is_read_as_meant(model, given, meant):
    assert parsed(model, given) == meant


@pytest.mark.parametrize(
    ("model", "given", "reason"),
    [
        (Command, {"command": "a", "env": {"A": "b"}}, "no argument `env`. It takes: command, workdir, "),
        (Command, {"command": "a", "cmd": "b"}, "`command` and `cmd` disagree"),
        (Command, {"command": "a", "timeout": "soon"}, "`timeout` cannot take"),
        (Read, {"path": "a", "end_line": 9, "limit": 2}, "`end_line` and `limit` disagree"),
        (Read, {"path": "a", "limit": 0}, "`limit` cannot take"),
        (Read, {"path": "a", "view_range": "12"}, "`view_range` cannot take"),
        (Grep, {"pattern": "x", "-c": True}, "no argument `-c`"),
        (Grep, {"pattern": "x", "output_mode": "count"}, "`output_mode` cannot take"),
        (Write, {"path": "a", "description": "d"}, "content: Field required"),
        (Write, {"path": "a", "content": "", "append": True}, "no argument `append`"),
        (Arguments, {"page": 2}, "It takes: none"),
        (
            CrewWork,
            PLAN | {"workstreams": [{"owner": "a", "task": "t", "files": ["f"]}]},
            "workstreams.0: There is no argument `files`. It takes: owner, task",
        ),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(model, given, reason):
    with pytest.raises(ToolError, match=reason):
        parsed(model, given)
