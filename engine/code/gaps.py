"""A function with its likeliest faulty lines taken out. A small model copies those that it is shown."""

import re

from engine.code.blocks import indentation
from engine.code.relevance import terms

GAP = "???"
_KEPT = re.compile(r"\s*(#|//|/?\*|raise\b|throw\b|(else|try|finally|return|break|continue)?\W*$)")
_DECIDES = re.compile(r"\b(if|elif|while|except)\b|[<>=!]=| [<>] |\|\||&&")
# The line at which a frame stopped. Pytest also lists those before it.
_STOPPED_AT = re.compile(r"(?m)^(?:\s*>(?:\s*\d+ \|)?|.*\d[:,] in \S+\n) *(\S.*)")
_FEWEST = 3  # lines; with fewer, a gap leaves nothing to go by
_LINES_PER_GAP = 8


def with_gaps(header: str, body: str, brief: str, failure: str, number: int) -> str:
    """Each `number`, from 0, takes out other lines. It is "" for a function that is too short."""
    lines, wanted = body.splitlines(), set(terms(brief))
    stopped_at = _STOPPED_AT.findall(failure)

    def suspicion(n: int) -> float:
        line = lines[n].strip()
        shared = len(wanted & set(terms(line)))
        return 3 * (line in stopped_at) + bool(_DECIDES.search(line)) + min(shared, 3)

    ranked = sorted((n for n, line in enumerate(lines) if not _KEPT.match(line)), key=suspicion, reverse=True)
    if len(ranked) < _FEWEST:
        return ""
    size = min(1 + len(ranked) // _LINES_PER_GAP, 3)
    for place in range(number * size, (number + 1) * size):
        n = ranked[place % len(ranked)]
        lines[n] = indentation(lines[n]) + GAP
    return header + "\n".join(lines)
