"""Titles and names, as the office writes them."""

from engine.core.errors import Misuse
from engine.turn.prompt import head_and_tail

LONGEST_TITLE = 200


def one_line(text: str, what: str) -> str:
    line = " ".join(text.split())
    if not line:
        raise Misuse(f"The {what} is empty.")
    if len(line) > LONGEST_TITLE:
        raise Misuse(f"The {what} has {len(line):,} characters, and the limit is {LONGEST_TITLE}.")
    return line


def gist(text: str, characters: int) -> str:
    """The start of the text, on one line."""
    line = " ".join(text[: characters * 4].split())
    return line if len(line) <= characters else line[: characters - 1] + "…"


def shortened(text: str, characters: int) -> str:
    return head_and_tail(text, 4 * characters, characters=characters)


def who(handle: str) -> str:
    return f"@{handle}" if handle else "the operator"
