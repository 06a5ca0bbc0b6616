import pytest

from engine.code.fragments import place

CODE = """class Span:
    def load(self, value):
        '''value = float(value)'''
        try:
            value = float(value)
        except OverflowError as error:
            raise self.invalid() from error
        if value < 0:
            self.count += 1
        if value > self.longest:
            self.count += 1
        return value
"""


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("fragment", "old", "new"),
    [
        ("except (OverflowError, ValueError) as error:", "OverflowError", "(OverflowError, ValueError)"),
        ("  value = float(value or 0)", " value = float(value)", " value = float(value or 0)"),
        ("if value <= 0:\n    self.count += 1", "< 0", "<= 0"),
        ("if not value:\n  return 0", "try:", "if not value:\n          return 0\n        try:"),
    ],
)
def test_lines_replace_those_most_like_them_at_their_depth(fragment, old, new, ending):
    placed = place("a.py", CODE.replace("\n", ending), "Span.load", fragment)
    assert placed.text == CODE.replace(old, new).replace("\n", ending)


@pytest.mark.parametrize(
    "fragment",
    [
        "self.count += 2",
        "print(Span().load('1'))",
        "value = float(value",
        "# ... rest unchanged\nreturn value",
    ],
    ids=["two places", "an example", "no syntax", "a placeholder"],
)
def test_lines_with_no_sure_place_are_not_merged(fragment):
    assert place("a.py", CODE, "Span.load", fragment) is None
