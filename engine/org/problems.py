"""What can be wrong with an org file, and where."""

from dataclasses import dataclass

from engine.core.errors import Refused

MAX_PROBLEMS = 30  # in one error; looking for the nearest name to thousands would be slow

Place = tuple[str | int, ...]  # the keys and list positions that lead to a value


class OrgError(Refused):
    """The org file cannot be used. Each line of the message is one problem."""


@dataclass(frozen=True)
class Problem:
    place: Place
    cause: str
    line: int = 0  # known only to the reader; otherwise found from the place


class Unreadable(Exception):
    """A problem after which there is no use in looking for others."""

    def __init__(self, line: int, cause: str) -> None:
        self.problem = Problem((), cause, line)
