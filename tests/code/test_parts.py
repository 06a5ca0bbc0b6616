from engine.code.parts import parts

BEFORE = """def size(n):
    if n < 0:
        raise ValueError
    log(n)
    if n > 10:
        return "large"
    return "small"
"""


def test_a_rewrite_is_tried_without_its_deletions_and_then_line_by_line():
    bound, word = BEFORE.replace("> 10", ">= 10"), BEFORE.replace("large", "big")
    both = bound.replace("large", "big")
    after = both.replace("    if n < 0:\n        raise ValueError\n", "")
    assert parts("a.py", BEFORE, after, 4) == [both, bound, word]
    assert parts("a.py", BEFORE, after, 1) == [both]


def test_a_single_change_has_no_parts_and_none_is_offered_that_does_not_parse():
    assert parts("a.py", BEFORE, BEFORE.replace("> 10", ">= 10"), 4) == []
    assert parts("a.py", BEFORE, BEFORE.replace("    log(n)", "    if n:\n        log(n)"), 4) == []
