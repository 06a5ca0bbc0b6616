"""Titles and names, as the office writes them."""

from engine.core.text import bounded

LONGEST_TITLE = 200


def one_line(text: str, what: str) -> str:
    return bounded(" ".join(text.split()), what, LONGEST_TITLE)


def who(handle: str) -> str:
    return f"@{handle}" if handle else "the operator"
