import textwrap

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from engine.code.blocks import placeholder
from engine.code.rewrite import home, left_out, merge
from engine.code.syntax import parse
from tests.code.samples import PYTHON, SAMPLES


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.sampled_from(list(SAMPLES)), st.sampled_from(["\n", "\r\n"]), st.booleans(), st.data())
def test_a_definition_sent_back_changes_only_what_was_changed_in_it(path, ending, dedent, data):
    before = SAMPLES[path][0].replace("\n", ending)
    source = parse(path, before)
    found = data.draw(
        st.sampled_from([d for d in source.definitions if d.kind == "function" or not d.parent])
    )
    own = source.text(found)
    block = textwrap.dedent(own.replace("\r\n", "\n")) if dedent else own
    assert merge(path, before, block).text == before
    assert merge(path, before, before).text == before
    changed = "".join([*source.lines[: found.start], own.replace(" 1", " 77"), *source.lines[found.end :]])
    assert merge(path, before, block.replace(" 1", " 77")).text == changed


def test_a_function_keeps_its_docstring_and_decorators_and_examples_stay_out():
    block = (
        "import pytest\nfrom a import area\ndef area(r):\n    return math.pi * r * r\n\n"
        "# Example\nx = area(2)\n"
        "print(x)\n\ndef test_area():\n    assert area(1) == pytest.approx(3.14)\n"
    )
    merged = merge("a.py", PYTHON, block)
    assert merged.text == PYTHON.replace("pi * r", "pi * r * r")
    assert (merged.replaced, merged.added, merged.kept) == (["area"], [], ["SIDES", "Box"])
    assert merged.ignored == ["x", "print(x)", "test_area", "import pytest", "from a import area"]


def test_new_imports_values_and_methods_find_their_places():
    block = (
        "import os\nSTEP = 2\nclass Box:\n    # ... rest unchanged\n"
        "    def shrink(self):\n        return os.sep * STEP\n"
    )
    text = merge("a.py", PYTHON, block).text
    assert "import math\nimport os\n" in text and "class Box(Base):" in text
    assert text.index("STEP = 2") < text.index("# Cached")
    assert "self.size - by\n\n    def shrink(self):\n" in text
    assert not left_out("a.py", PYTHON, text) and "unchanged" not in text


def test_imports_are_not_bound_twice():
    go = merge("a.go", SAMPLES["a.go"][0], 'import (\n\t"fmt"\n\t"os"\n)\nfunc G() { os.Exit(1) }\n')
    assert '(\n\t"fmt"\n\t"os"\n)' in go.text
    js = merge(
        "a.js",
        'import { a, b } from "x";\nfunction f() {}\n',
        'import { a, c } from "x";\nfunction f() { c }\n',
    )
    assert js.text == 'import { a, b } from "x";\nimport { c } from "x";\nfunction f() { c }\n'


def test_a_script_can_be_changed_by_sending_all_of_it():
    before = "def f():\n    return 1\n\n\nprint('a', f())\n"
    after = "def f():\n    return 1\n\n\nprint('b', f())\nprint('done')\n"
    assert merge("a.py", before, after).text == after


@pytest.mark.parametrize(
    ("path", "before", "block", "message"),
    [
        ("a.py", PYTHON, "def area(r:\n    return", "does not parse"),
        ("a.py", PYTHON, "def area(r):\n    r += 1\n    # ... rest unchanged\n", "leaves part of area out"),
        ("a.py", PYTHON, "def area(r):\n    ...\n", "leaves part of area out"),
        ("a.py", PYTHON, "def area(r): ...\n", "leaves the body of area out"),
        (
            "a.js",
            SAMPLES["a.js"][0],
            "function f() {\n  // ... existing code ...\n}\n",
            "leaves part of f out",
        ),
        ("a.py", PYTHON, "print(3)\n", "defines nothing"),
        (
            "a.py",
            "class A:\n  def f(self): 1\nclass B:\n  def f(self): 1\n",
            "def f(self): 2",
            "any of A.f, B.f",
        ),
        ("a.txt", "line\n" * 20, "line\n", "drop most"),
        ("a.yaml", "a: 1\n", "a: 2\n# ... rest unchanged\n", "leaves part"),
    ],
)
def test_a_block_that_would_lose_code_is_refused(path, before, block, message):
    with pytest.raises(ValueError, match=message):
        merge(path, before, block)


def test_placeholders_are_told_from_ordinary_comments():
    for line in (
        "# ... rest unchanged",
        "// rest of the code remains the same",
        "/* ... */",
        "# existing code...",
    ):
        assert placeholder("", f"a\n  {line}\n") == line
    for line in (
        "# Loading...",
        "...rest,",
        "# The input is left unchanged",
        "...",
        "# Other functions call this",
    ):
        assert not placeholder("", f"a\n  {line}\n")
    assert not placeholder("# ...\n", "# ...\n")


def test_left_out_and_home():
    assert left_out("a.py", PYTHON, "SIDES = 3\n") == ["area", "Box"]
    files = {"test_a.py": "def test_grow():\n    pass\n", "a.py": PYTHON}
    assert home("    def grow(self, by):\n        return 1\n\ndef test_grow():\n    pass\n", files) == "a.py"
    assert home("def other():\n    pass\n", files) == ""


@pytest.mark.parametrize("docstring", ["", '    """Add up.\n\n    """\n', '    """Sums."""\n'])
def test_a_docstring_that_is_dropped_or_abridged_is_kept(docstring):
    before = 'def f(x):\n    """Add up.\n\n    >>> f(1)\n    2\n    """\n    return x - 1\n'
    assert merge("a.py", before, f"def f(x):\n{docstring}    return x + 1\n").text == before.replace("-", "+")
