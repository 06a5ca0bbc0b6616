"""Laying text out as lines."""

import json

from hypothesis import given, settings
from hypothesis import strategies as st

from crewlet_tui.console.text.lines import plain, text_of, width_of
from crewlet_tui.console.text.markdown import markdown
from crewlet_tui.console.transcript.calls import draw_call
from crewlet_tui.console.transcript.prompt import sections
from engine.turn.prompt import Section, assemble
from store.records import ToolCall

quick = settings(derandomize=True, max_examples=150, deadline=None, database=None)
PIECES = [
    "word",
    " ",
    "\n",
    "\n\n",
    "订单",
    "- ",
    "1. ",
    "> ",
    "```",
    "```py\n",
    "|a|b|\n|-|-|\n",
    "**",
    "\x1b",
    "\t",
]
texts = st.lists(st.sampled_from([*PIECES, "[a](b)", "&#x202e;", "x" * 50]), max_size=30).map("".join)


def shown(text, width=60):
    return [text_of(line).rstrip() for line in markdown(text, width)]


@quick
@given(texts, st.integers(10, 60))
def test_plain_text_fits_and_loses_nothing(text, width):
    lines = plain(text, width)
    assert all(width_of(line) <= width for line in lines)
    assert "".join("".join(map(text_of, lines)).split()) == "".join(text.replace("\x1b", "␛").split())


@quick
@given(texts)
def test_markdown_fits_and_holds_no_control_character(text):
    for line in shown(text, 40):
        assert line.isprintable() and width_of([(line, "")]) <= 40


def test_markdown_keeps_what_a_programmer_would_miss():
    assert shown("See __init__.py, <div> and [docs](https://a.test/x).\n[1]: a note") == [
        "See __init__.py, <div> and docs (https://a.test/x).",
        "[1]: a note",
    ]
    assert shown("3. three\n\n4. four") == ["3. three", "", "4. four"]
    table = "| name | use |\n|---|---|\n| ben | builds things |"
    assert shown(table)[2] == "ben   builds things"
    assert shown(table, 18) == ["name: ben", "use: builds things"]


def test_a_long_code_block_stays_one_highlighted_block():
    code = [line for n in range(60) for line in (f"def f{n}(): ...", "")][:-1]
    text = "\n".join(["```python", *code, "```", "", "After."])
    assert shown(text) == [*(f"│ {line}".rstrip() for line in code), "", "After."]
    assert ("def", "keyword") in markdown(text, 60)[-3]


@quick
@given(
    st.sampled_from(["read_file", "todo_write", "delegate", "grep", "submit_work", "mcp_tool"]),
    st.recursive(
        st.none() | st.integers() | texts,
        lambda inner: (
            st.lists(inner, max_size=3)
            | st.dictionaries(
                st.sampled_from(["path", "todos", "tasks", "summary", "outcome", "\x1b"]), inner
            )
        ),
        max_leaves=5,
    ),
    st.booleans(),
)
def test_a_call_with_any_arguments_is_drawn_as_printable_lines(name, arguments, open):
    place = {"id": "c", "turn_id": "t", "phase_id": "p", "round": 1, "call_id": "c"}
    call = ToolCall(name=name, arguments=json.dumps(arguments), status="ok", **place)
    lines = [text_of(line) for line in draw_call(50, call, open, ("", ""), ("", ""))]
    assert name in lines[0] and all(line.isprintable() for line in lines)


def test_a_prompt_is_cut_at_its_sections_in_bytes():
    prompt = assemble([Section("a", "Première", "订单"), Section("b", "Next", "é")])
    assert sections(prompt.text, prompt.outline) == [
        ("Première", "## Première\n订单\n\n"),
        ("Next", "## Next\né"),
    ]
