import random
from contextlib import suppress

import pytest

from engine.core.secrets import Secrets
from engine.tools import edits
from engine.tools.reading import numbered
from engine.tools.tool import ToolError
from tests.support.toolbox import Toolbox, org_with


def replace(data, old, new, everywhere=False):
    return edits.replace(data, old, new, everywhere=everywhere, secrets=Secrets())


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
    assert replace(data, old, new)[0] == expected


def test_replacing_everywhere_keeps_each_line_end():
    assert replace(b"a\r\na\n", "a\n", "b\n", everywhere=True) == (
        b"b\r\nb\n",
        " in 2 places, at lines 1, 2.",
    )


@pytest.mark.parametrize(
    ("data", "old", "reason"),
    [
        (b"x\ny\nx", "x", "lines 1 and 3"),
        (b"aaa", "aa", "more than once"),
        (b"x\r\nx\n", "x\n", "more than once"),
        (b"\tif x:\n\t\tif x:", "    if x:", "more than one place, first at lines 1 and 2"),
        (b"\tmax = 1\n", "    x = 1", "not found"),
        (b"x = 10\n", "x = 1 ", "not found"),
        (b"\ta\n\treturn 10\n", "    a\n    return 1", "not found"),
        (b"if a:\n    b\nc\n", "if a:\n    b\n    c", "closest passage.\n1\tif a:\n2\t    b\n3\tc"),
        (b"new\n", "new  ", "Nothing changed"),
        (b"caf\xe9", "caf\ufffd", "not UTF-8"),
        (b"a", "b", "not found"),
    ],
)
def test_an_edit_that_does_not_fit_says_why(data, old, reason):
    with pytest.raises(ToolError, match=reason):
        replace(data, old, "new", everywhere=False)


@pytest.mark.parametrize(
    ("text", "old", "new", "expected"),
    [
        (
            "\tif x:\n\t\ty\n",
            "    if x:\n        y",
            "    if x:\n        if z:\n            y",
            "\tif x:\n\t\tif z:\n\t\t\ty\n",
        ),
        ("\t\ta\n", "    a", "    if b:\n        a", "\t\tif b:\n\t\t\ta\n"),
        ("  a\n    b\n", "\ta\n\t\tb", "\ta\n\t\tb\n\t\t\tc", "  a\n    b\n      c\n"),
        (
            "    if x:\n        y\n",
            "if x:\n    y\n",
            "if w:\n    y\n\nz\n",
            "    if w:\n        y\n\n    z\n",
        ),
        ("a\n  b\n", "    a\n      b", "    a\n      c", "a\n  c\n"),
        ("    if x: \n        y\n", "if x:\n        y", "if w:\n        z", "    if w:\n        z\n"),
        ("a  \r\nb\t\r\nc", "a\nb\n", "a\nB\n", "a  \r\nB\r\nc"),
        ("\tf(g('a'), 2)\n", "g(‘a’)", "g(‘b’)", "\tf(g('b'), 2)\n"),
        ("“Hi”\nbye\n", '"Hi"\nbye', '"Hi"\nlater', "“Hi”\nlater\n"),
        ("x = f(\n\ta,\n) # c\n", "f(\n    a,\n)", "g(\n    a,\n    b,\n)", "x = g(\n\ta,\n\tb,\n) # c\n"),
        ("a\n\tb\n\n\tc\n", "2\t\tb\n3\n4\t\tc\n", "2\t\tB\n\tnew\n4\t\tc\n", "a\n\tB\n\tnew\n\tc\n"),
        ("a\n  b\n", "     2→  b", "  c", "a\n  c\n"),
        ("5\tx\n6\ty\n", "2\t6\ty", "6\tz", "5\tx\n6\tz\n"),
        ("\ufeff\ta\n", "    a", "    b", "\ufeff\tb\n"),
        ("a \n\tb\nc\n", "\n    b", "", "a \nc\n"),
        ("a\n\tb\nc\n", "    b\n", "", "a\nc\n"),
    ],
)
def test_a_near_match_is_applied_in_the_files_own_style(text, old, new, expected):
    edited, account = replace(text.encode(), old, new)
    assert edited.decode() == expected and "fitted to the file" in account


def test_the_result_shows_where_the_edit_landed():
    data = "".join(f"line {n}\n" for n in range(1, 100)).encode()
    assert replace(data, "line 50\n", "a\nb\n")[1] == ".\n49\tline 49\n50\ta\n51\tb\n52\tline 51"
    assert replace(data, "line 50", "x\n" * 30 + "y")[1].endswith("51\tx\n…\n79\tx\n80\ty\n81\tline 51")


@pytest.mark.parametrize("old", ["total_7000 = add(7000, rate)", "}\ntotal_7000 = plus(7000, tax)\n}"])
def test_a_miss_shows_the_closest_passage_of_a_large_file(old):
    data = "".join(f"total_{n} = add({n}, tax)\n}}\n" for n in range(20_000)).encode()
    with pytest.raises(ToolError, match=r"\n14001\ttotal_7000 = add\(7000, tax\)\n") as error:
        replace(data, old, "x")
    assert len(str(error.value)) < 300


def test_a_miscopied_edit_changes_its_line_and_no_other_byte():
    rng = random.Random(7)
    for _ in range(1_000):
        unit, typed = rng.choice([("\t", "    "), ("\t", "  "), ("    ", "\t"), ("  ", "  ")])
        depths = [rng.randint(1, 3) for _ in range(rng.randint(1, 8))]
        words = [f"say('é{n}')" for n in range(len(depths))]
        tails = [rng.choice(["", " ", "\t"]) for _ in depths]
        ends = [*rng.choices(["\n", "\r\n"], k=len(depths) - 1), rng.choice(["", "\n", "\r\n"])]
        first, target, last = sorted(rng.choices(range(len(depths)), k=3))
        shift, quote, numbers = rng.choice([-1, 0, 1]), rng.choice("'’"), rng.random() < 0.3
        opening = rng.choice([b"", b"\xef\xbb\xbf", b"\xff\xe9\n"])
        lines = [
            unit * depth + "".join(rest) for depth, *rest in zip(depths, words, tails, ends, strict=True)
        ]
        before = opening + "".join(lines).encode()
        lines[target] = f"{unit * depths[target]}say('new'){ends[target]}"
        copied = [typed * (depths[n] + shift) + words[n].replace("'", quote) for n in range(first, last + 1)]
        old = "\n".join(copied) + " " * 2
        new = old.replace(f"é{target}", "new").removesuffix("  " if target == last else "")
        if numbers:
            old, new = numbered(old, first + 1), rng.choice([new, numbered(new, first + 1)])
        assert replace(before, old, new)[0] == opening + "".join(lines).encode(), (before, old, new)


def test_whatever_is_asked_an_edit_is_refused_or_stays_between_its_neighbours():
    rng, applied = random.Random(9), 0
    pieces = ["a", "b", " ", "  ", "\t", "\n", "\n", "\r\n", "'", "’", "1\t", "2\t", "\f", "\xa0"]
    for _ in range(5_000):
        middle, old, new = ("".join(rng.choices(pieces, k=rng.randint(1, most))) for most in (12, 4, 4))
        with suppress(ToolError):
            edited, account = replace(b"<\xff>\n#" + middle.encode() + b"#\r\n<z>", old, new)
            assert edited.startswith(b"<\xff>") and edited.endswith(b"<z>") and edited.count(b"#") == 2
            applied += "fitted" in account
    assert applied > 50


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
