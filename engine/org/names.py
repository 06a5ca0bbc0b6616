"""Comparing names as people type them, and suggesting the one they meant."""

import difflib
import unicodedata
from collections.abc import Iterable

_LISTED = 12


def fold(name: str) -> str:
    """The form in which two spellings of a name are equal."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split()).removeprefix("@")


def slug(name: str) -> str:
    # Marks stay, because many scripts write their vowels with them.
    letters = unicodedata.normalize("NFKC", name).lower()
    return "-".join("".join(c if unicodedata.category(c)[0] in "LMN" else " " for c in letters).split())


def nearest(name: str, known: Iterable[str], cutoff: float = 0.6) -> str:
    """The known name most like this one, or "" if none is close."""
    spellings = {fold(each): each for each in known}
    close = difflib.get_close_matches(fold(name)[:100], spellings, n=1, cutoff=cutoff)
    return spellings[close[0]] if close else ""


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence that points from a wrong name to the right ones."""
    choices = list(dict.fromkeys(known))
    if match := nearest(name, choices):
        return f"Did you mean {match!r}?"
    if not choices:
        return "None is defined."
    return f"Choose from: {', '.join(choices[:_LISTED])}{', ...' if len(choices) > _LISTED else '.'}"


def quoted(text: str) -> str:
    """Text from the file, fit for one line of a message."""
    return repr(text) if len(text) <= 60 else "this long text"
