import random

import pytest

from engine.tools.edits import replace
from engine.tools.tool import ToolError
from tests.support.toolbox import Toolbox, org_with


@pytest.mark.parametrize(
    ("data", "old", "new", "expected"),
    [
        (b"a\r\nb\nc\r\nd", "b", "B", b"a\r\nB\nc\r\nd"),
        (b"a\r\nb\nc\r\nd", "a\nb\nc\n", "a\nB\nc\n", b"a\r\nB\nc\r\nd"),
        (b"a\r\nb\nc\r\nd", "a\nb\nc\n", "b\nc\n", b"b\nc\r\nd"),
        (b"a\r\nb\r\n", "a", "a\nx", b"a\r\nx\r\nb\r\n"),
        (b"a\r\nb", "b", "b\nc", b"a\r\nb\r\nc"),
        (b"a\r\nb", "\nb", "", b"a"),
        (b"a\r\nb\r\n", "a\r\n", "a\n", b"a\nb\r\n"),
        (b"a\r\nb\r\n", "a\r\nb", "a\nx\nb", b"a\r\nx\r\nb\r\n"),
        (b"\xef\xbb\xbfa\xe9\xff", "a", "é", b"\xef\xbb\xbf\xc3\xa9\xe9\xff"),
        (b"f(.*)", "(.*)", r"\1\g<0>", rb"f\1\g<0>"),
    ],
)
def test_only_what_was_asked_for_changes(data, old, new, expected):
    assert replace(data, old, new, everywhere=False) == (expected, 1)


def test_replacing_everywhere_keeps_each_line_end():
    assert replace(b"a\r\na\n", "a\n", "b\n", everywhere=True) == (b"b\r\nb\n", 2)


@pytest.mark.parametrize(
    ("data", "old", "reason"),
    [
        (b"x\ny\nx", "x", "lines 1 and 3"),
        (b"aaa", "aa", "more than once"),
        (b"x\r\nx\n", "x\n", "more than once"),
        (b"\tif x:", "    if x:", "different whitespace"),
        (b"caf\xe9", "caf\ufffd", "not UTF-8"),
        (b"a", "b", "not found"),
    ],
)
def test_an_edit_that_does_not_fit_says_why(data, old, reason):
    with pytest.raises(ToolError, match=reason):
        replace(data, old, "new", everywhere=False)


async def test_any_edit_keeps_every_other_byte(workspace, tmp_path):
    box = Toolbox(org_with(tmp_path), await workspace.clone("1/ben", await workspace.snapshot()))
    path, rng = box.clone.path / "file", random.Random(4)
    pieces = ["a", " ", "\t", "é", "日", "\\1", "(", "\f", "\u2028", "\rx", "😀"]
    for _ in range(300):
        lines = [
            f"<{n}>" + "".join(rng.choices(pieces, k=rng.randrange(4))) for n in range(rng.randint(1, 8))
        ]
        ends = [*rng.choices(["\n", "\r\n"], k=len(lines) - 1), rng.choice(["", "\n", "\r\n"])]
        first, target, last = sorted(rng.choices(range(len(lines)), k=3))
        opening = rng.choice([b"", b"\xef\xbb\xbf", b"\xff\xe9\n"])
        changed = [*lines[:target], "".join(rng.choices(pieces, k=3)), *lines[target + 1 :]]
        before, after = (
            opening + "".join(map(str.__add__, text, ends)).encode() for text in (lines, changed)
        )
        path.write_bytes(before)
        old, new = ("\n".join(text[first : last + 1]) for text in (lines, changed))
        await box.call("edit_file", path="file", old=old, new=new)
        assert path.read_bytes() == after
