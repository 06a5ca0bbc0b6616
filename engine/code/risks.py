"""Signs that a fix passes its test by breaking, or dodging, what no test covers."""

import re

_RAISES = re.compile(r"\b(?:raise|throw|panic)\b")
_LITERAL = r"""\d\d+|"[^"\n]+"|'[^'\n]+'"""
_COMPARED = re.compile(rf"(?:==|\bin) *[(\[{{]? *({_LITERAL})")
_MOST_REMOVED = 6  # lines


def risks(patch: str, examples: str) -> int:
    """How many signs a patch shows. `examples` is text that holds the test's values."""
    removed, added = (re.findall(rf"(?m)^[{sign}](?![{sign}]{{2}} )\s*(\S.*)", patch) for sign in "-+")
    old, new = "\n".join(removed), "\n".join(added)
    compared = (literal.strip("\"'") for literal in _COMPARED.findall(new))
    signs = (
        len(_RAISES.findall(new)) < len(_RAISES.findall(old)),
        any(value in examples and value not in old for value in compared),
        len(set(removed) - set(added)) > _MOST_REMOVED,
    )
    return sum(signs)
