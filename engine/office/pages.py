"""Pages: those written in the office, and those read from the units' knowledge folders."""

import asyncio
import json
import re
import time
from dataclasses import replace
from pathlib import Path

from engine.core.errors import Refused
from engine.core.events import Notice
from engine.core.text import gist
from engine.office import folders
from engine.office.post import Post, author, mentioned
from engine.office.ranking import search
from engine.office.text import one_line
from engine.org.chart import Seat
from engine.org.names import fold, suggest
from engine.runs.options import checked_text
from store.office import Comment, Page
from store.records import Turn
from store.table import Record

VERSIONS_KEPT = 20
_ONBOARDING = re.compile(r"on-?boarding", re.I)
_OF_UNITS = "EXISTS (SELECT 1 FROM json_each(units) WHERE value IN (SELECT value FROM json_each(?)))"
_SEEN = f"NOT gone AND (path = '' OR {_OF_UNITS})"


class Pages:
    """A `seat` sees every written page, and the files of its units. None is the operator, who sees all."""

    def __init__(self, post: Post) -> None:
        self.post = post
        self.lock = asyncio.Lock()  # held from reading a page until its change has committed
        self._store = post.services.store
        self._reported: set[str] = set()

    async def refresh(self) -> None:
        """Bring the copies of files up to date. It is done as each turn begins."""
        org = self.post.services.org()
        named = any(unit.spec.knowledge for unit in org.units.values())
        async with self.lock:
            files, problems = await asyncio.to_thread(folders.scan, org) if named else ({}, [])
            rows = await self._store.rows("SELECT path, id, stamp, units FROM pages WHERE path != ''")
            known = {path: (id, folders.File(stamp, json.loads(units))) for path, id, stamp, units in rows}
            changed = [
                Page(id=id, title="", body="", path=path, gone=True)
                for path, (id, file) in known.items()
                if file.stamp and path not in files
            ]
            for path, file in files.items():
                id, copied = known.get(path, ("", None))
                if file != copied:
                    try:
                        title, body = await asyncio.to_thread(folders.read, path)
                    except OSError as error:
                        problems.append(f"{path} cannot be read as a page: {error.strerror}.")
                        continue
                    id = id or await self._store.new_id(Page)
                    changed.append(Page(id=id, title=title, body=body, path=path, **vars(file)))
            if changed:
                await self._store.save(*changed)
        for problem in sorted(set(problems) - self._reported):
            self.post.services.bus.publish(Notice(problem, "warning"))
        self._reported.update(problems)

    async def titles(self, seat: Seat | None = None) -> dict[str, str]:
        """By id, in order of title."""
        sql = f"SELECT id, title FROM pages WHERE {_SEEN} ORDER BY title COLLATE NOCASE"
        return dict(await self._store.rows(sql, self._units(seat)))

    async def get(self, ref: str, seat: Seat | None = None) -> Page:
        """By id or title."""
        titles = await self.titles(seat)
        ids = [ref] if ref in titles else [id for id, title in titles.items() if fold(title) == fold(ref)]
        if len(ids) > 1:
            raise Refused(f"Several pages have that title. Use an id: {', '.join(ids)}.")
        if page := await self._store.get(Page, ids[0]) if ids else None:
            return page
        raise Refused(f"There is no page {gist(ref, 60)!r}. {suggest(ref, titles.values())}")

    async def search(self, text: str, seat: Seat | None = None, limit: int = 8) -> list[Page]:
        return await search(self._store, Page, text, _SEEN, self._units(seat), limit=limit)

    async def onboarding(self, seat: Seat) -> list[Page]:
        where = f"NOT gone AND (units = '[]' OR {_OF_UNITS}) AND title || path LIKE '%boarding%'"
        pages = await self._store.find(Page, where, self._units(seat))
        return [page for page in pages if _ONBOARDING.search(f"{page.title} {Path(page.path).name}")]

    async def comments(self, id: str) -> list[Comment]:
        return await self._store.find(Comment, "subject = ?", id)

    async def write(self, title: str, body: str) -> Page:
        """As the operator, like `save`, `comment` and `delete`."""
        async with self.lock:
            await self._store.save(page := await self.creation(None, title, body))
            return page

    async def save(self, id: str, base_version: int, body: str) -> Page:
        async with self.lock:
            await self._store.save(page := await self.revision(None, await self.get(id), base_version, body))
            return page

    async def comment(self, id: str, body: str) -> None:
        await self._store.save(*await self.remark(None, await self.get(id), body))

    async def delete(self, id: str) -> None:
        async with self.lock:
            page = _writable(await self.get(id))
            await self._store.save(Page(id=page.id, title="", body="", gone=True))

    async def creation(self, by: Turn | None, title: str, body: str) -> Page:
        seat = self.post.services.org().seats.get(author(by))
        title, body = one_line(title, "title"), checked_text(body, "page")
        for id, other in (await self.titles(seat)).items():
            if fold(other) == fold(title):
                raise Refused(f"Page {id} already has that title. Change that page, or choose another title.")
        page = Page(id=await self._store.new_id(Page), title=title, body=body, author=author(by))
        page.units = list(seat.path[-1:]) if seat else []
        return page

    async def revision(self, by: Turn | None, page: Page, base_version: int, body: str) -> Page:
        if _writable(page).version != base_version:
            raise Refused(
                f"Not saved: the page is at version {page.version}, not {base_version}. Read it again, and"
                " put your change on top."
            )
        kept = {name: getattr(page, name) for name in ("version", "author", "body", "updated_at")}
        return replace(
            page,
            body=checked_text(body, "page"),
            author=author(by),
            version=page.version + 1,
            earlier=[*page.earlier, kept][-VERSIONS_KEPT:],
            updated_at=time.time(),
        )

    async def remark(self, by: Turn | None, page: Page, body: str) -> list[Record]:
        comment = await self.post.comment(by, page.id, body)
        org = self.post.services.org()
        seats = mentioned(org, comment.body)
        for seat in (org.seats[handle] for handle in seats):
            if page.path and seat.kind == "agent" and not set(page.units) & set(seat.path):
                raise Refused(f"@{seat.handle} cannot read this page, which belongs to {page.units[0]}.")
        return [comment, *await self.post.mention(by, seats, page.id, comment.body, "page")]

    def _units(self, seat: Seat | None) -> str:
        return json.dumps(seat.path if seat else list(self.post.services.org().units))


def _writable(page: Page) -> Page:
    if page.path:
        raise Refused(
            f"That page is the file {Path(page.path).name}, which only an editor changes. Comment on it."
        )
    return page
