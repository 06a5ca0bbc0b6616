"""Checking the length of a text, and showing its start."""

from engine.core.errors import Misuse


def bounded(text: str, what: str, longest: int) -> str:
    """The text without the space around it. One that is empty or too long is refused."""
    if len(text) > longest:
        raise Misuse(f"The {what} has {len(text):,} characters, and the limit is {longest:,}.")
    if not text.strip():
        raise Misuse(f"The {what} is empty.")
    return text.strip()


def gist(text: str, characters: int) -> str:
    """The start of the text, on one line."""
    line = " ".join(text[: characters * 4].split())
    return line if len(line) <= characters else line[: characters - 1] + "…"
