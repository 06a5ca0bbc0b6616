import pytest

from engine.code.syntax import parse
from tests.code.samples import PYTHON, SAMPLES


@pytest.mark.parametrize("path", SAMPLES)
def test_definitions_are_found_and_broken_text_is_noticed(path):
    text, names = SAMPLES[path]
    source = parse(path, text)
    assert (" ".join(found.name for found in source.definitions), source.error) == (names, "")
    assert parse(path, text + "def f( {\n").error


def test_a_span_holds_the_comment_and_the_decorators():
    source = parse("a.py", PYTHON)
    assert source.text(source.definitions[1]).startswith("# Cached, since it is slow.\n@cache\ndef area")


@pytest.mark.parametrize(
    ("path", "text", "module", "names"),
    [
        ("a.py", "from .x import (y, z as w)", ".x", {"y": "y", "w": "z"}),
        ("a.js", "const { y } = require('./x');", "./x", {"y": "y"}),
        ("a.ts", "export * from './x';", "./x", {"*": "*"}),
        ("a.rs", "use crate::x::{Y, Z};", "crate::x::", {"Y": "Y", "Z": "Z"}),
    ],
)
def test_imports(path, text, module, names):
    assert [(one.module, one.names) for one in parse(path, text).imports] == [(module, names)]
