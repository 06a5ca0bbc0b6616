"""What is read from a reply's text, and when the rest of it is not waited for."""

import json

import pytest

from engine.turn.text_protocol import implied_calls, is_complete, only_talks
from tests.support.world import BROKEN, FIXED

OLD, NEW = f"```py\n{BROKEN}```", f"```py\n{FIXED}```"
LONG = "def total(prices, code):\n    amount = sum(prices)\n    return amount - rebate(amount, code) + 1\n"
TALK = "This now gives the right result for every input that the tests have. " * 4
RAMBLE = " ".join(f"Line {n} may be at fault." for n in range(30))


def read(text, expected="edits"):
    return [(call.name, json.loads(call.arguments)) for call in implied_calls(text, expected)]


@pytest.mark.parametrize(
    ("reply", "path"),
    [
        (f"calc.py\n{NEW}", "calc.py"),
        (f"Here is **`src/calc.py`**:\n\n{NEW}\nDone.", "src/calc.py"),
        (f"```python calc.py\n{FIXED}```", "calc.py"),
        (f"```python\n# File: calc.py\n{FIXED}```", "calc.py"),
        (NEW, ""),
        (FIXED.strip(), ""),
        (f"{FIXED}\nHowever, it's worth a note.", ""),
        ("```diff\ndef add(a, b):\n-    return a - b\n+    return a + b\n```", ""),
        (
            "```diff\n+++ b/calc.py\n@@ -1 +1 @@\n def add(a, b):\n-    return 0\n+    return a + b\n```",
            "calc.py",
        ),
        (f"Change it to\n```py\nreturn a + b\n```\nso that it reads\n{NEW}\nRun\n```sh\npytest\n```", ""),
    ],
)
def test_a_block_is_one_edit_however_it_is_introduced(reply, path):
    edit, (closing, _) = read(reply)
    assert (edit, closing) == (("update_file", {"path": path, "content": FIXED}), "submit_work")


@pytest.mark.parametrize("lines", ["`return a + b`.", "\n\n    return a + b\n\nThat adds."])
def test_a_corrected_line_without_a_fence_is_an_edit_where_one_was_asked_for(lines):
    reply = f"The line `return a - b` should be: {lines}"
    assert read(reply, "edit")[0][1]["content"].strip() == "return a + b"
    assert read(reply, "edits") == []


def test_prose_is_no_edit_but_answers_an_objection():
    assert read("The sign is right.") == []
    assert read("The sign is right.", "revision") == [
        ("submit_work", {"outcome": "no_action", "summary": "The sign is right."})
    ]


@pytest.mark.parametrize(
    ("reply", "verdicts"),
    [
        ("APPROVE", ["approve"]),
        ("**Approved.** There is nothing to revise.", ["approve"]),
        ("REVISION: 0 gives 1, so I cannot approve.", ["revise"]),
        ("Verdict: REVISE\nReason: I would approve if 0 gave 0.", ["revise"]),
        ("Verdict: APPROVE or REVISE", []),
        ("I do not approve. Revise it.", ["revise"]),
        ("I cannot approve this.", []),
        ("It looks plausible.", []),
    ],
)
def test_a_verdict_is_read_and_never_assumed(reply, verdicts):
    assert [work["verdict"] for _, work in read(reply, "verdict")] == verdicts


@pytest.mark.parametrize(
    ("expected", "reply", "complete"),
    [
        ("edit", NEW, True),
        ("edit", OLD, True),
        ("edit", f"This is wrong:\n{OLD}", False),
        ("edit", NEW[:-4], False),
        ("edit", "```py\ndef add(a, b):\n    ???\n", True),
        ("edit", f"{FIXED}\n# or more simply", True),
        ("edit", f"import os\n\n{FIXED}\n", False),
        ("edits", f"{FIXED}\ndef double(a):", False),
        ("edit", RAMBLE, True),
        ("edit", f"{RAMBLE}\n```py\n", False),
        ("edits", RAMBLE, False),
        ("edits", f"{NEW}\nAnd the other file:\n", False),
        ("edits", f"{NEW}\n{TALK}", True),
        ("edits", f"{NEW}\n{TALK} Next, in cart.py.", False),
        ("edits", f"{NEW}\n{TALK}\n```py\n{LONG}", False),
        ("edits", f"```py\n{LONG}```\n```py\n{LONG[:90]}", True),
        ("edits", f"<think>{NEW}\n{TALK}", False),
        ("answer", f"{NEW}\n{TALK}", False),
        ("answer", TALK * 4, True),
        ("verdict", "APPROVE.", True),
        ("verdict", "**Verdict:** APPROVE\n", True),
        ("verdict", "Verdict: REVISE\n", False),
    ],
)
def test_a_reply_is_complete_only_when_no_more_of_use_can_follow(expected, reply, complete):
    assert is_complete(expected, " ".join(BROKEN.split()), reply) == complete


def test_a_long_call_or_thought_is_not_mere_talk():
    starts = ["", "<think>", "<tool_call>", '{"name": "write_file", "content": "']
    assert [only_talks(start + TALK * 4) for start in starts] == [True, False, False, False]
