"""What a seat knows from outside its turn, in a run or between runs. None of it costs a model call."""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal

from pydantic import Field

from engine.core.text import gist
from engine.office import memory
from engine.office.memory import DIARY, Memories
from engine.office.page_tools import PageTools, listing
from engine.office.pages import Pages
from engine.office.post import Post
from engine.org.chart import Seat
from engine.org.names import slug, suggest
from engine.tools.tool import Arguments, Context, Output, Tool, ToolError, tool
from engine.turn.active import Services
from engine.turn.prompt import Section, bullets
from store.office import Memory
from store.records import Run, Turn

RECALLED_ENTRIES = 8
RECALLED_CHARACTERS = 3_000  # of the diary
RECALLED_OTHERS = 3  # each of skills, episodes and pages


class Reflection(Arguments):
    content: str
    kind: Literal["long", "short"] = Field("long", description="short lasts a week")


class EpisodeQuery(Arguments):
    query: str = ""
    limit: int = 5


class SkillName(Arguments):
    name: str


class OfficeBackdrop:
    def __init__(self, services: Services) -> None:
        self.services = services
        self.pages = Pages(Post(services))
        self.memory = Memories(services)
        self._reflect = tool(self.reflect_and_persist, "record")
        self._page_tools = PageTools(self.pages).reading()
        self._by_kind = {"episode": tool(self.query_episodes, "read"), "skill": tool(self.use_skill, "read")}

    async def tools(self, seat: Seat, turn: Turn) -> Sequence[Tool]:
        """In a run, a tool that could find nothing is left out.

        Every seat gets the same, and memories made since the run began do not count, since the tools
        are the start of what vendors cache.
        """
        await self.pages.refresh()
        held = await self.services.store.rows(
            "SELECT DISTINCT kind FROM runs JOIN memos ON memos.created_at < runs.created_at"
            " WHERE NOT gone AND runs.id = ?",
            turn.run_id,
        )
        return [
            self._reflect,
            *(self._page_tools if await self.pages.titles(seat) else ()),
            *(finder for kind, finder in self._by_kind.items() if not turn.run_id or (kind,) in held),
        ]

    async def onboarding_pages(self, seat: Seat) -> list[Section]:
        pages = await self.pages.onboarding(seat)
        return [Section(f"page_{page.id}", page.title, page.body, elastic=True) for page in pages]

    async def recall(self, seat: Seat, turn: Turn) -> list[Section]:
        """A stage gets no episodes: they tell of changes that its snapshot may not have."""
        about, handle = await self._subject(turn), seat.handle
        skills = await self.memory.search(handle, about, ("skill",), RECALLED_OTHERS)
        episodes = [] if turn.run_id else await self._episodes_elsewhere(turn, about)
        found = {
            ("diary", "From your diary"): bullets(await self._diary(handle, about)),
            ("learned_skills", "Skills that you can load with use_skill"): bullets(
                f"{skill.title}: {gist(skill.body, 120)}" for skill in skills
            ),
            ("episodes", "Earlier turns that may bear on this"): self._told(episodes, 240),
            ("pages", "Pages that may bear on this"): listing(
                await self.pages.search(about, seat, RECALLED_OTHERS), 120
            ),
        }
        return [Section(key, title, body, elastic=True) for (key, title), body in found.items()]

    async def remember(self, turn: Turn) -> Sequence[Memory]:
        about = await self._subject(turn)
        return [memory.episode(turn, f"Run {turn.run_id}, {turn.title}: {about}" if turn.run_id else about)]

    async def reflect_and_persist(self, context: Context, asked: Reflection) -> Output:
        """Keep one fact or lesson in your diary, for later turns."""
        records = await self.memory.entry(context.turn.seat, asked.content, asked.kind, context.turn.id)
        return Output(
            "Kept." + " The diary was full, so its oldest entry went." * (len(records) > 1), records=records
        )

    async def query_episodes(self, context: Context, asked: EpisodeQuery) -> str:
        """Search your earlier turns by keywords. No query gives the latest."""
        seat, limit = context.turn.seat, min(max(asked.limit, 1), 20)
        if not asked.query.strip():
            return self._told(await self.memory.of(seat, ("episode",), limit), 800) or "There are none."
        return (
            self._told(await self.memory.search(seat, asked.query, ("episode",), limit), 800)
            or "None matches."
        )

    async def use_skill(self, context: Context, asked: SkillName) -> str:
        """Load a skill that you learned earlier."""
        skills = {skill.title: skill.body for skill in await self.memory.of(context.turn.seat, ("skill",))}
        if slug(asked.name) not in skills:
            raise ToolError(f"You have no such skill. {suggest(asked.name, skills)}")
        return skills[slug(asked.name)]

    async def _subject(self, turn: Turn) -> str:
        """What the turn is about, without the engine's own instructions."""
        store = self.services.store
        if run := await store.get(Run, turn.run_id) if turn.run_id else None:
            return run.brief
        where = "seat = ? AND thread = ? AND turn_id = ?"
        rows = await store.rows(f"SELECT text FROM mails WHERE {where}", turn.seat, turn.thread, turn.id)
        return "\n".join(text for (text,) in rows)

    async def _diary(self, seat: str, about: str) -> list[str]:
        """The best matches, then the latest: a convention holds for a task that shares no word with it."""
        entries = [
            *await self.memory.search(seat, about, DIARY, RECALLED_ENTRIES - 2),
            *await self.memory.of(seat, DIARY, RECALLED_ENTRIES),
        ]
        kept: list[str] = []
        for body in dict.fromkeys(entry.body for entry in entries):
            if len(kept) < RECALLED_ENTRIES and sum(map(len, [*kept, body])) <= RECALLED_CHARACTERS:
                kept.append(body)
        return kept

    async def _episodes_elsewhere(self, turn: Turn, about: str) -> list[Memory]:
        """Those of this thread are in its ledger already."""
        sql = "SELECT id FROM turns WHERE seat = ? AND thread = ?"
        here = set(await self.services.store.rows(sql, turn.seat, turn.thread))
        found = await self.memory.search(turn.seat, about, ("episode",))
        return [episode for episode in found if (episode.turn_id,) not in here][:RECALLED_OTHERS]

    def _told(self, episodes: list[Memory], characters: int) -> str:
        zone = self.services.org().zone
        return bullets(
            f"{datetime.fromtimestamp(e.created_at, zone):%Y-%m-%d}: {e.title} → {gist(e.body, characters)}"
            for e in episodes
        )
