"""What a seat remembers: its diary, an episode for each turn, and the skills that it has distilled."""

import time
import uuid
from dataclasses import dataclass, replace
from typing import Literal

from engine.core.errors import Refused
from engine.core.text import bounded, gist
from engine.office.ranking import search
from engine.org.names import fold, slug
from engine.turn.active import Services
from engine.turn.prompt import shortened
from store.office import Memory, MemoryKind
from store.records import Turn

LONGEST_ENTRY = 2_000
LONGEST_SKILL = 8_000
MOST_LONG_ENTRIES = 500
SHORT_SECONDS = 7 * 24 * 3600
DIARY: tuple[MemoryKind, ...] = ("long", "short")
_ALL: tuple[MemoryKind, ...] = (*DIARY, "episode", "skill")


@dataclass(frozen=True)
class Memories:
    services: Services

    async def of(self, seat: str, kinds: tuple[MemoryKind, ...] = _ALL, limit: int = -1) -> list[Memory]:
        """Latest first."""
        return await self.services.store.find(
            Memory, _held(kinds), seat, order="created_at DESC", limit=limit
        )

    async def search(
        self, seat: str, text: str, kinds: tuple[MemoryKind, ...] = _ALL, limit: int = 50
    ) -> list[Memory]:
        return await search(self.services.store, Memory, text, _held(kinds), seat, limit=limit)

    async def counts(self) -> dict[str, int]:
        """How many each seat has, including seats that have left the org."""
        return dict(
            await self.services.store.rows(f"SELECT seat, count(*) FROM memos WHERE {_live()} GROUP BY seat")
        )

    async def add(self, seat: str, body: str) -> Memory:
        """A lasting diary entry, written by the operator."""
        entry, *displaced = await self.entry(self.services.org().seat(seat).handle, body, "long")
        entry.edited = True
        await self.services.store.save(entry, *displaced)
        return entry

    async def edit(self, id: str, body: str) -> Memory:
        memory = await self._get(id)
        memory.body = _checked(body, LONGEST_ENTRY if memory.kind in DIARY else LONGEST_SKILL)
        memory.edited = True
        await self.services.store.save(memory)
        return memory

    async def delete(self, id: str) -> None:
        await self.services.store.save(_erased(await self._get(id)))

    async def move(self, old: str, new: str) -> None:
        """Give one handle's memories to a seat. `old` need not be in the org any more."""
        handle = self.services.org().seat(new).handle
        await self.services.store.save(*(replace(memory, seat=handle) for memory in await self.of(old)))

    async def entry(
        self, seat: str, body: str, kind: Literal["long", "short"], turn_id: str = ""
    ) -> list[Memory]:
        """The diary entry to commit, then any that it displaces. A repeated one is only made recent."""
        body = self.services.store.scrub(_checked(body, LONGEST_ENTRY))
        diary = await self.of(seat, DIARY)
        entry = next((known for known in diary if fold(known.body) == fold(body)), None)
        entry = entry or Memory(id=uuid.uuid4().hex[:12], seat=seat, kind=kind, body=body, turn_id=turn_id)
        entry.kind, entry.created_at = "long" if entry.kind == "long" else kind, time.time()
        others = [known for known in diary if known.kind == "long" and known is not entry]
        if entry.kind == "short" or len(others) < MOST_LONG_ENTRIES:
            return [entry]
        if oldest := next((known for known in reversed(others) if not known.edited), None):
            return [entry, _erased(oldest)]
        raise Refused(f"The diary is full: it has {MOST_LONG_ENTRIES} entries, all kept by the operator.")

    async def skill(self, turn: Turn, name: str, body: str) -> list[Memory]:
        """It replaces the seat's skill of that name, unless the operator has edited that."""
        title = slug(name)[:60]
        known = next((skill for skill in await self.of(turn.seat, ("skill",)) if skill.title == title), None)
        if not title or not body.strip() or (known and known.edited):
            return []
        id, body = known.id if known else f"{turn.id}/skill", shortened(body.strip(), LONGEST_SKILL)
        return [Memory(id=id, seat=turn.seat, kind="skill", title=title, body=body, turn_id=turn.id)]

    async def _get(self, id: str) -> Memory:
        memory = await self.services.store.get(Memory, id)
        if memory is None or memory.gone:
            raise Refused("That memory has been deleted.")
        return memory


def episode(turn: Turn, about: str) -> Memory:
    ending = f"{turn.status}: {turn.error}" if turn.error else turn.summary or turn.status
    return Memory(
        id=f"{turn.id}/episode",
        seat=turn.seat,
        kind="episode",
        title=gist(about, 200),
        body=shortened(ending, 800),
        turn_id=turn.id,
        run_id=turn.run_id,
    )


def _live() -> str:
    return f"NOT gone AND (kind != 'short' OR edited OR created_at > {time.time() - SHORT_SECONDS})"


def _held(kinds: tuple[MemoryKind, ...]) -> str:
    return f"seat = ? AND kind IN ({', '.join(map(repr, kinds))}) AND {_live()}"


def _erased(memory: Memory) -> Memory:
    return replace(memory, title="", body="", gone=True)


def _checked(body: str, longest: int) -> str:
    return bounded(body.strip(), "memory", longest)
