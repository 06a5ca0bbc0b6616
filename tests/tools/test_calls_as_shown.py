"""Calls as later turns and the console show them."""

import json

import pytest

from crewlet_tui.tool_calls import summary
from engine.turn import ledger
from store.records import ToolCall

TEXT = "word " * 60


async def line(name, status="ok", **arguments):
    where = {"id": "c", "turn_id": "t", "phase_id": "p", "round": 1, "call_id": "c"}
    return await ledger.render([ToolCall(**where, name=name, status=status, arguments=json.dumps(arguments))])


async def test_only_text_that_is_in_a_file_is_shown_by_size():
    assert TEXT in await line("run_shell", command=TEXT)
    assert TEXT in await line("write_file", "error", path="a", content=TEXT)
    assert "word" not in await line("write_file", path="a", file_text=TEXT)
    edit = await line("edit_file", path="a", old=TEXT, new_string="x" * 300)
    assert TEXT in edit and "xxx" not in edit


async def test_a_very_long_value_keeps_its_head_and_tail():
    shown = await line("run_shell", command=f"first {TEXT * 100} last")
    assert "first word" in shown and " last" in shown and "left out" in shown and len(shown) < 2_200


@pytest.mark.parametrize(
    ("name", "arguments", "shown"),
    [
        ("read_file", {"file_path": "a.py", "offset": 10, "limit": 5}, "a.py:10–14"),
        ("read_file", {"path": "a.py", "start_line": 10}, "a.py:10–"),
        ("edit_file", {"old_string": "a", "new_string": "b", "file_path": "a.py"}, "a.py"),
        ("run_shell", {"cmd": ["npm", "test"], "cwd": "web"}, "web$ npm test"),
        ("run_shell", {"command": "ls", "unknown": 1}, "ls"),
    ],
)
def test_the_console_heads_a_call_by_what_it_meant(name, arguments, shown):
    assert summary(name, arguments) == shown
