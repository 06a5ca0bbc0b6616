"""Checking the length of a text, showing its start, and making terminal output plain."""

import re

from engine.core.errors import Misuse

LEFT_OUT = "[Some output is left out.]"
_ESCAPE = re.compile(
    r"\x1b\[[0-?]*[ -/]*[@-~]"  # colours and cursor movement
    r"|\x1b[\]PX^_][^\x07\x1b\n]*(?:\x07|\x1b\\)"  # titles, links and other strings
    r"|\x1b[ -/]*[0-~]?"
    r"|[\x00\x07\x0e\x0f]"
)
_TO_FIRST_COLUMN = re.compile(r"\x1b\[[01]?G")


def bounded(text: str, what: str, longest: int) -> str:
    """The text without the space around it. One that is empty or too long is refused."""
    if len(text) > longest:
        raise Misuse(f"The {what} has {len(text):,} characters, and the limit is {longest:,}.")
    if not text.strip():
        raise Misuse(f"The {what} is empty.")
    return text.strip()


def plain(text: str) -> str:
    """A command's output without escape sequences, and with only the last state of a line that is redrawn."""
    lines = _ESCAPE.sub("", _TO_FIRST_COLUMN.sub("\r", text)).split("\n")
    return "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in lines)


def redraws_line(text: str) -> bool:
    """Whether this output overwrites the line that the output before it left unfinished."""
    return "\r" in _ESCAPE.sub("", _TO_FIRST_COLUMN.sub("\r", text.partition("\n")[0])).rstrip("\r")


def newest(output: str, characters: int) -> str:
    """The end of a command's output, from the start of a line if there is one, and marked if it was cut."""
    if len(output) <= characters:
        return output
    end = output[-characters:]
    return f"{LEFT_OUT}\n" + (end.partition("\n")[2] or end)


def gist(text: str, characters: int) -> str:
    """The start of the text, on one line."""
    line = " ".join(text[: characters * 4].split())
    return line if len(line) <= characters else line[: characters - 1] + "…"
