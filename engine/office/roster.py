"""Telling a seat that has changed its name from one that has left, and moving what is its own."""

from collections.abc import Iterator

from engine.org.chart import Org
from store.database import Store
from store.records import Json

_LIKENESSES = (("name",), ("unit", "goal"), ("unit",))  # the surest first
_MOVES = (
    "UPDATE memos SET seat = ?2 WHERE seat = ?1",
    "UPDATE turns SET seat = ?2 WHERE seat = ?1 AND run_id = ''",
    "UPDATE mails SET seat = ?2 WHERE seat = ?1",
    "UPDATE mails SET sender = ?2 WHERE sender = ?1",
    "UPDATE items SET assignee = ?2 WHERE assignee = ?1",
    "UPDATE OR REPLACE settings SET id = 'onboarded/' || ?2 WHERE id = 'onboarded/' || ?1",
)


def of(org: Org) -> Json:
    return {
        seat.handle: {"name": seat.name, "unit": seat.unit, "goal": seat.role.goal} for seat in org.agents
    }


def renamed(before: Json, after: Json) -> Iterator[tuple[str, str]]:
    """Old and new handles, where exactly one seat vanished and exactly one like it appeared."""
    vanished = {handle: seat for handle, seat in before.items() if handle not in after}
    appeared = {handle: seat for handle, seat in after.items() if handle not in before}
    for fields in _LIKENESSES:
        for old, seat in list(vanished.items()):
            olds, news = (
                [handle for handle, other in side.items() if all(other[f] == seat[f] for f in fields)]
                for side in (vanished, appeared)
            )
            if len(olds) == len(news) == 1:
                del vanished[old], appeared[news[0]]
                yield old, news[0]


async def move(store: Store, old: str, new: str) -> None:
    """Safe to repeat, if the process dies half-way."""
    for statement in _MOVES:
        await store.execute(statement, old, new)
