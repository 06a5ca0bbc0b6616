"""The ways in which work stops short."""

from typing import Literal

ParkedFor = Literal[
    "operator",
    "budget",
    "approval",
    "job",
    "until",
    "quit",
    "crash",
    "store",
    "org",
    "declined",
    "provider",
    "error",
]

RAISE_RUN_LIMIT = "Resume with a higher budget."  # ends the reason of a pause that a higher budget would lift


class Refused(Exception):
    """A command cannot be carried out as given. The message names the cause, for the operator."""


class Misuse(Refused):
    """Something that the command was given cannot be used, whatever state the crew is in."""


class Broken(Refused):
    """The command was sound, and something that it relies on failed, such as git on a full disk."""


class Parked(Exception):
    """Work stopped at a point from which its record re-enters it."""

    def __init__(self, kind: ParkedFor, reason: str, *, until: float = 0) -> None:
        super().__init__(reason)
        self.kind = kind
        self.until = until  # when the cause ends by itself, if it does


class Failure(Exception):
    """A phase, and with it its turn, failed. `kind` is recorded as the `error_kind`."""

    def __init__(self, kind: str, reason: str) -> None:
        super().__init__(reason)
        self.kind = kind
