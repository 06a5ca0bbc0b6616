import pytest

from engine.code.gaps import with_gaps

HEADER, BODY = "def f(a):\n", "    if a > 1:\n        a = g(a)\n    b = h(a)\n    raise Odd(b)\n"


@pytest.mark.parametrize(
    "failure",
    [
        "        if a > 1:\n            a = g(a)\n>       b = h(a)\nE       KeyError",
        'File "m.py", line 4, in f\n    b = h(a)\nKeyError',
    ],
)
def test_the_failing_line_goes_first_then_a_condition_and_never_a_raise(failure):
    gapped = [with_gaps(HEADER, BODY, "It crashes.", failure, n) for n in range(4)]
    gone = ["b = h(a)", "if a > 1:", "a = g(a)", "b = h(a)"]
    assert gapped == [(HEADER + BODY).replace(line, "???").rstrip() for line in gone]
    assert with_gaps(HEADER, "    return a\n", "It crashes.", failure, 0) == ""
