"""Finding the place that an edit means when its `old` is not quite what the file has."""

import difflib
import heapq
import re
from collections import Counter
from collections.abc import Callable
from itertools import islice, pairwise

from engine.tools.tool import ToolError

_STRAIGHT = str.maketrans("‘’“”", "''\"\"")
_NUMBER = re.compile(r" *(\d{1,9})(?:\t|→|$)")
_TOKEN = re.compile(r"\w+|\S")
_TAB_WIDTHS = (4, 8, 2, 3)  # the likeliest first


def near_match(text: str, old: str, new: str) -> tuple[int, int, str] | None:
    """Where `old` is but for whitespace, quotes or line numbers, and `new` as the file would have it."""
    lines = text.split("\n")
    outline = "\n".join(["", *map(_essence, lines), ""])
    olds, news = (re.split(r"\r?\n", one) for one in (old, new))
    if olds[-1] == news[-1] and olds[-1].isspace():
        olds[-1] = news[-1] = ""
    if found := _fitted(lines, outline, olds, news, whole_lines=False):
        return found
    if (bare := _unnumbered(olds)) is None:
        return None
    # In a file whose own lines start with numbers, those of `new` may be its data.
    if not any(map(_NUMBER.match, bare)) or _number(news[0]) == _number(olds[0]):
        news = [_without_number(line) for line in news]
    return _fitted(lines, outline, bare, news, whole_lines=True)


def closest(lines: list[str], old: str) -> range | None:
    """The indexes of the lines most like `old`, from its first difference on, if any are much like it."""
    olds = old.strip("\r\n").split("\n")
    olds = _unnumbered(olds) or olds
    wanted, have = [_essence(line) for line in olds], [_essence(line) for line in lines]
    # Comparing is slow, so only a few places are compared: those with whole lines or words in common.
    offsets = {line: at for at, line in enumerate(wanted) if line}
    votes: Counter[int] = Counter()
    for at, line in enumerate(have):
        if line in offsets:
            votes[at - offsets[line]] += len(line)
    longest = max(wanted, key=len)
    words = heapq.nlargest(8, dict.fromkeys(re.findall(r"\w+", longest)), key=len)
    shared = Counter(at for word in words for at, line in enumerate(have) if word in line)
    starts = [at for at, _ in votes.most_common(5)]
    starts += [at - wanted.index(longest) for at, _ in shared.most_common(20)]

    def likeness(start: int) -> float:
        pair = (wanted, have[start : start + len(wanted)])
        one, other = (_TOKEN.findall("\n".join(side)[:1_500]) for side in pair)
        return difflib.SequenceMatcher(None, one, other).ratio()

    best = max((max(start, 0) for start in starts), key=likeness, default=None)
    if best is None or likeness(best) < 0.4:
        return None
    differing = (at for at, (a, b) in enumerate(zip(wanted, have[best:], strict=False)) if a != b)
    # Of a long passage, the start that agrees is not worth its tokens.
    return range(best + max(next(differing, 0) - 10, 0), min(best + len(wanted), len(lines)))


def _essence(line: str) -> str:
    return " ".join((line if line.isascii() else line.translate(_STRAIGHT)).split())


def _indent(line: str) -> str:
    return line[: len(line) - len(line.lstrip())]


def _number(line: str) -> int | None:
    return int(found[1]) if (found := _NUMBER.match(line)) else None


def _without_number(line: str) -> str:
    return line[found.end() :] if (found := _NUMBER.match(line)) else line


def _unnumbered(lines: list[str]) -> list[str] | None:
    """The lines without read_file's numbers, if they have them. A copy may start after the first number."""
    numbers = [_number(line) for line in (lines if lines[-1] else lines[:-1])]
    numbers = numbers[1:] if numbers[:1] == [None] else numbers
    if numbers and numbers[0] and numbers == list(range(numbers[0], numbers[0] + len(numbers))):
        return [_without_number(line) for line in lines]
    return None


def _fitted(
    lines: list[str], outline: str, olds: list[str], news: list[str], *, whole_lines: bool
) -> tuple[int, int, str] | None:
    if (place := _locate(lines, outline, olds, whole_lines)) is None:
        return None
    first, left, right = place
    found = [line.removesuffix("\r") for line in lines[first : first + len(olds)]]
    found[-1] = found[-1][:right]
    margin, found[0] = found[0][:left], found[0][left:]
    pairs = [(_indent(a), _indent(b)) for a, b in zip(olds, found, strict=True) if a.strip()]
    inline = bool(margin) or not olds[0].strip()  # the first line of `new` continues one of the file's
    reindent = _reindenter(pairs[1:] if margin and olds[0].strip() else pairs, news, lines)
    if not inline and not _indent(olds[0]):
        # A copy may start at the first word of a line, and have the file's indentation from there on.
        deep = all(len(_indent(line)) >= len(pairs[0][1]) for line in news[1:] if line.strip())
        if reindent is None or (len(pairs) == 1 and deep and pairs[0][1]):
            inline, left, found[0] = True, len(pairs[0][1]), found[0].lstrip()
            reindent = _reindenter(pairs[1:], news, lines)
    if reindent is None:
        return None
    straighten = not _is_straight("".join(olds)) and _is_straight("".join(found))
    fitted = [line.translate(_STRAIGHT) if straighten else line for line in news]
    fitted = [line if inline and not at else reindent(line) for at, line in enumerate(fitted)]
    for at, to, size in difflib.SequenceMatcher(None, olds, news).get_matching_blocks():
        for step in range(size):  # a line that the edit keeps stays as the file has it
            if not inline or (at + step == 0) == (to + step == 0):
                fitted[to + step] = found[at + step]
    last = first + len(olds) - 1
    start, end = (sum(map(len, lines[:line])) + line for line in (first, last))
    return start + left, end + right, "\n".join(fitted)


def _is_straight(text: str) -> bool:
    return text == text.translate(_STRAIGHT)


def _locate(
    lines: list[str], outline: str, olds: list[str], whole_lines: bool
) -> tuple[int, int, int] | None:
    """The index of the first line of the one match, its column there, and where it ends in its last line."""
    core = "\n".join(map(_essence, olds))
    if not core.strip() or olds[-1].isspace():
        return None
    opening = "\n" if olds[0].strip() and (whole_lines or olds[0][0].isspace()) else ""
    closing = "\n" if olds[-1] and (whole_lines or olds[-1][-1].isspace()) else ""
    needle = opening + core + closing
    if (at := outline.find(needle)) < 0:
        return None
    start, end = at + len(opening), at + len(opening) + len(core)
    first = outline.count("\n", 0, start) - 1
    if (again := outline.find(needle, at + 1)) >= 0:
        other = outline.count("\n", 0, again + len(opening))
        raise ToolError(
            "`old` was not found exactly, and nearly matches more than one place, first at lines "
            f"{first + 1} and {other}. Copy the text exactly, with more of what is around it."
        )
    splits_a_word = any(re.fullmatch(r"\w\w", outline[edge - 1 : edge + 1]) for edge in (start, end))
    if splits_a_word or first < 0 or first + len(olds) > len(lines):
        return None
    top, bottom = (lines[line].removesuffix("\r") for line in (first, first + len(olds) - 1))

    def column(line: str, edge: int, back: int) -> int:
        """The outline has the same characters as the file, whitespace aside."""
        before = len(outline[outline.rfind("\n", 0, edge) + 1 : edge].replace(" ", ""))
        return next(islice(re.finditer(r"\S", line), before - back, None)).start() + back

    left = len(top) if not olds[0].strip() else 0 if outline[start - 1] == "\n" else column(top, start, 0)
    return first, left, 0 if not olds[-1] else len(bottom) if closing else column(bottom, end, 1)


def _reindenter(
    pairs: list[tuple[str, str]], news: list[str], lines: list[str]
) -> Callable[[str], str] | None:
    """What gives a new line the file's indentation, if one shift takes each of `old`'s to the file's."""
    given = {_indent(line) for line in news if line.strip()}
    depths = sorted({len(indent) for indent in given.union(old for old, _ in pairs) if "\t" not in indent})
    step = min((deeper - depth for depth, deeper in pairwise(depths)), default=0)
    fits = []
    for width in _TAB_WIDTHS:
        shifts = {len(has.expandtabs(width)) - len(old.expandtabs(width)) for old, has in pairs} or {0}
        if len(shifts) == 1 and all(len(indent.expandtabs(width)) >= -min(shifts) for indent in given):
            fits.append((width, shifts.pop()))
    if not fits:
        return None
    width, shift = min(fits, key=lambda fit: (fit[0] != step, fit[1] != 0))
    known = dict(pairs)
    marks = [has[0] for _, has in pairs if has] or [
        line[0] for line in lines if line.startswith(("\t", "  "))
    ]
    tabs = marks.count("\t") * 2 >= len(marks) if marks else any("\t" in indent for indent in given)

    def reindent(line: str) -> str:
        if not line.strip():
            return ""
        depth = len(_indent(line).expandtabs(width)) + shift
        made = "\t" * (depth // width) + " " * (depth % width) if tabs else " " * depth
        return known.get(_indent(line), made) + line.lstrip()

    return reindent
