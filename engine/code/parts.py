"""The separate changes in a rewrite. A small model often mends one line and damages another."""

from difflib import SequenceMatcher

from engine.code.rewrite import likeness
from engine.code.syntax import parse, split_lines

_Edit = tuple[int, int, list[str]]  # the old lines' span, and the new lines
_MOST_EDITED = 40  # lines
_LEAST_LIKENESS = 0.5


def parts(path: str, before: str, after: str, most: int) -> list[str]:
    """Versions of the file that parse and have some of the changes: all but deletions, then each alone."""
    old, new = split_lines(before), split_lines(after)
    edits = [
        (start, end, new[first:last])
        for kind, start, end, first, last in SequenceMatcher(None, old, new).get_opcodes()
        if kind != "equal" and "".join(old[start:end] + new[first:last]).strip()
    ]
    if sum(end - start + len(lines) for start, end, lines in edits) > _MOST_EDITED:
        return []
    written = [edit for edit in edits if "".join(edit[2]).strip()]
    singles = [*(line for edit in written for line in _changed_lines(old, edit)), *written]
    found: list[str] = []
    for chosen in [written, *([edit] for edit in singles)]:
        lines = list(old)
        for start, end, replacement in reversed(chosen):
            lines[start:end] = replacement
        text = "".join(lines)
        known = (other.split() for other in (before, after, *found))
        if len(found) < most and text.split() not in known and not parse(path, text).error:
            found.append(text)
    return found


def _changed_lines(old: list[str], edit: _Edit) -> list[_Edit]:
    """Each old line, with the new one that is most like it."""
    start, end, lines = edit
    pairs = ((n, *max((likeness(old[n], line), line) for line in lines)) for n in range(start, end))
    return [(n, n + 1, [line]) for n, score, line in pairs if score >= _LEAST_LIKENESS]
