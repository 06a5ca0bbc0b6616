"""What an exported document is made of. Every string in a block is plain text, in any format."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Line:
    """One short line."""

    text: str


@dataclass(frozen=True)
class Passage:
    text: str
    kind: Literal["prose", "code", "diff"] = "prose"
    label: str = ""


@dataclass(frozen=True)
class Table:
    head: Sequence[str]
    rows: Sequence[Sequence[str]]


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence["Block"]
    status: str = ""
    about: str = ""
    folded: bool = False  # where the format can fold


Block = Line | Passage | Table | Section
