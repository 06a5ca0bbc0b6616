"""Putting a few changed lines in the place of those that they resemble, inside a function."""

import re
import textwrap
from typing import NamedTuple

from engine.code.blocks import indentation, placeholder, read_block
from engine.code.rewrite import likeness
from engine.code.syntax import parse, split_lines

_LONGEST = 15  # lines of a fragment
_SEARCHED = 120  # lines of a function
_LEAST_LIKENESS = 0.5
_SAME_CONDITION = 0.7
_MOST_TRIED = 5
_GUARD = re.compile(r"(?:(?:#|//).*\n)*(?P<condition>if\b.*)\n\s+(?:return|raise|throw)\b.*\n(?:\}\n)?")


class Placed(NamedTuple):
    likeness: float
    text: str  # the whole file


def is_fragment(path: str, block: str) -> bool:
    return not any(found.kind != "value" for found in read_block(path, block).definitions)


def place(path: str, text: str, function: str, fragment: str) -> Placed | None:
    """None if no lines are much like it, if two places are equally so, or if the result does not parse.

    A guard with a new condition replaces nothing, and opens the function.
    """
    source = parse(path, text)
    found = next((one for one in source.definitions if one.name == function), None)
    new = split_lines(textwrap.dedent(fragment.replace("\r\n", "\n")).strip("\n") + "\n")
    if not found or len(new) > _LONGEST or placeholder(text, fragment):
        return None
    old, last = source.lines, min(found.end, found.code + _SEARCHED)
    filled = [n for n in range(found.code, last) if old[n].strip()]
    spans = [(a, b + 1) for at, a in enumerate(filled) for b in filled[at : at + len(new) + 2]]
    scores = {(a, b): likeness("".join(old[a:b]), "".join(new)) for a, b in spans}
    if filled and (guard := _GUARD.fullmatch("".join(new))):
        conditions = (
            line for line in old[found.code : last] if line.lstrip().startswith(("if", "el", "} el"))
        )
        if all(likeness(line, guard["condition"]) < _SAME_CONDITION for line in conditions):
            scores = {(filled[0], filled[0]): _LEAST_LIKENESS}
    for start, end in sorted(scores, key=lambda span: -scores[span])[:_MOST_TRIED]:
        score = scores[start, end]
        rivals = (span for span in scores if span != (start, end) and (span[1] <= start or span[0] >= end))
        if score < _LEAST_LIKENESS or any(scores[span] == score for span in rivals):
            break
        margin = min(
            (indentation(line) for line in old[start : max(end, start + 1)] if line.strip()), key=len
        )
        ending = "\r\n" if old[start].endswith("\r\n") else "\n"
        lines = [(margin + line).rstrip() + ending for line in new]
        after = "".join([*old[:start], *lines, *old[end:]])
        if not parse(path, after).error:
            return Placed(score, after)
    return None
