import pytest

from engine.code.risks import risks

REWRITE = "".join(f"-    step_{n}()\n" for n in range(7)) + "+    return 0\n"


@pytest.mark.parametrize(
    ("lines", "signs"),
    [
        ("-    if n in (11, 12):\n+    if n % 100 in (11, 12):\n", 0),
        ("-    raise KeyError\n+    raise ValueError\n", 0),
        ("-    raise KeyError\n+    return None\n", 1),
        ('+    if n == 111:\n+        return "th"\n', 1),
        (REWRITE, 1),
    ],
)
def test_a_lost_raise_a_tests_own_value_and_a_large_rewrite_are_risks(lines, signs):
    assert risks(f"--- a/a.py\n+++ b/a.py\n@@ -1 +1 @@\n{lines}", "assert suffix(111) == 'th'") == signs
