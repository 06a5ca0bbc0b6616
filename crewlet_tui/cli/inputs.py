"""Text that the operator gives: on the command line, on standard input or in a file."""

import sys
from contextlib import nullcontext
from pathlib import Path

from crewlet_tui.cli.exits import as_misuse
from engine.core.errors import Misuse
from engine.runs.options import checked_text

_LARGEST = 1_000_000  # bytes


def typed(text: str, what: str) -> str:
    with as_misuse():
        return checked_text(read(Path(text)) if text == "-" else text, what)


def read(file: Path) -> str:
    """`-` is standard input."""
    name = "Standard input" if str(file) == "-" else str(file)
    try:
        with nullcontext(sys.stdin.buffer) if str(file) == "-" else file.open("rb") as stream:
            content = stream.read(_LARGEST + 1)
        if len(content) > _LARGEST:
            raise Misuse(f"{name} is larger than the limit of {_LARGEST:,} bytes.")
        return content.decode("utf-8-sig").replace("\r\n", "\n")
    except OSError as error:
        raise Misuse(f"{name} cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise Misuse(f"{name} is not UTF-8 text.") from None
