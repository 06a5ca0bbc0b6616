"""The unit that a view lays out, folds and copies."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from crewlet_tui.console.text.lines import Line, indent, plain, spread

PART = 40_000  # characters that one unfolding shows
Folds = dict[str, bool]  # what the operator has opened or closed, by key


@dataclass(slots=True)
class Block:
    """`draw(width, *facts)` runs off the event loop, and runs again only when the block has changed."""

    key: str
    draw: Callable[..., list[Line]]
    facts: tuple[Any, ...]
    open: bool | None = None  # None: it does not fold
    depth: int = 0
    stop: bool = True  # whether the cursor rests on it
    phase_id: str = ""
    source: Callable[[], str] = field(default=str, compare=False)  # the whole text, to copy or edit
    suffix: str = ".md"


def arrow(open: bool) -> tuple[str, str]:
    return "▾ " if open else "▸ ", "muted"


def further_parts(owner: Block, text: str, folds: Folds, margin: int = 2) -> Iterator[Block]:
    """What lies past the first part of a long text, each part behind a fold in the one before."""
    for start in range(PART, len(text), PART):
        key = f"{owner.key}+{start}"
        open = folds.get(key, False)
        facts = (text, start, open, margin)
        yield Block(key, _part, facts, open, owner.depth, True, owner.phase_id, owner.source, owner.suffix)
        if not open:
            return


def _part(width: int, text: str, start: int, open: bool, margin: int) -> list[Line]:
    head = [arrow(open), (f"{len(text) - start:,} more characters", "primary")]
    hint = [] if open or width < 60 else [("Enter shows more · e opens it all", "muted")]
    body = plain(text[start : start + PART], width - margin) if open else []
    return indent([spread(head, hint, width - margin), *body], " " * margin)
