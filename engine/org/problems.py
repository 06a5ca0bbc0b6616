"""What can be wrong with an org file, and where."""

from dataclasses import dataclass

from engine.core.errors import Refused

Place = tuple[str | int, ...]  # the keys and list positions that lead to a value


class OrgError(Refused):
    """The org file cannot be used. Each line of the message is one problem."""


@dataclass(frozen=True)
class Problem:
    place: Place
    cause: str
    line: int = 0  # known only to the reader; otherwise found from the place
