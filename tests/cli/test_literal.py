import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crewlet_tui.literal import literal


@pytest.mark.parametrize(
    "text",
    [
        "a\tb\n[/x] list[int]",
        "👩\u200d💻 ❤\ufe0f\u200d🔥 1\ufe0f\u20e3",
        "می\u200cخواهم क्\u200dष 日本語 e\u0301",
    ],
)
def test_writing_in_any_script_is_left_alone(text):
    assert literal(text) == text


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("a\r\nb\rc", "a\nb␍c"),
        ("\x1b[2J\0\x7f\x9b", "␛[2J␀␡\\u009b"),
        ("rm \u202egpj.x", "rm \\u202egpj.x"),
        ("r\u200dm a\u200bb", "r\\u200dm a\\u200bb"),
        ("ok\U000e0041\u3164\u2028\ud800", "ok\\U000e0041\\u3164\\u2028\\ud800"),
        ("❤\ufe0f\ufe01", "❤\ufe0f\\ufe01"),
    ],
)
def test_what_is_invisible_is_spelled_out(text, shown):
    assert literal(text) == shown


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(st.text(st.characters(categories=["Cc", "Cf", "Cs", "Zl"]) | st.sampled_from("a é\r\n\u200d\ufe0f")))
def test_no_control_is_left(text):
    shown = literal(text)
    assert {char for char in shown if unicodedata.category(char)[0] == "C"} <= set("\n\t\u200c\u200d")
    assert "\u200d\u200d" not in shown
