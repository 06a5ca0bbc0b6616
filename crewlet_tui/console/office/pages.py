"""The crew's pages, each with its comments."""

from pathlib import Path
from typing import ClassVar, NamedTuple

from textual.content import Content

from crewlet_tui.console.actions import Action
from crewlet_tui.console.look import short_path, spread, when
from crewlet_tui.console.office.browser import Browser, needs_row
from crewlet_tui.console.office.talk import Said, Talk
from crewlet_tui.console.office.wording import of_comment, who
from crewlet_tui.console.widgets import asking
from crewlet_tui.console.widgets.rows import Picker
from crewlet_tui.wording import counted, joined, one_line
from engine.core.errors import Refused
from engine.core.events import Event, OrgReloaded
from store.office import Comment, Page

_NEEDS_PAGE = needs_row("There is no page yet. Press n to write one.")
_LISTED = """
    SELECT id, title, path, author, (SELECT count(*) FROM comments WHERE subject = pages.id)
    FROM pages WHERE NOT gone ORDER BY title COLLATE NOCASE
"""


class Listed(NamedTuple):
    id: str
    title: str
    path: str
    author: str
    comments: int


def _cannot_change(page: "PagesPage") -> str:
    if (row := page.list.current) and row.path:
        return f"This page is the file {short_path(Path(row.path))}. Change it there, or press m to comment."
    return _NEEDS_PAGE(page)


def _draw(row: Listed, width: int) -> Content:
    source = "read-only file" if row.path else who(row.author)
    aside = joined(f"✎ {row.comments}" * bool(row.comments), source)
    return spread(Content(one_line(row.title)), Content.styled(aside, "$muted"), width)


class PagesPage(Browser[Listed]):
    TITLE = "Pages"
    SHOWS = (Page, Comment)
    DEFAULT_CSS = "PagesPage.-wide #list { max-width: 56; }"
    ACTIONS: ClassVar[tuple[Action, ...]] = (
        Action("n", "new", "Give a title, then write the page in $EDITOR"),
        Action("e", "edit", "Edit the page in $EDITOR", _cannot_change),
        Action("m", "comment", "Comment on the page", _NEEDS_PAGE),
        Action("x", "delete", "Delete the page, with confirmation", _cannot_change),
    )

    def __init__(self) -> None:
        super().__init__()
        self.list = Picker("Pages", _draw, lambda row: row.id, self.chose, id="list")
        self.talk = Talk()
        self._scanned = False

    def on_crew_event(self, event: Event) -> None:
        self._scanned &= not isinstance(event, OrgReloaded)
        super().on_crew_event(event)

    async def _listed(self) -> list[Listed]:
        return [Listed(*row) for row in await self.crew.store.rows(_LISTED)]

    async def load(self) -> None:
        org, pages = self.app.org, self.crew.office.pages
        if not self._scanned:
            self._scanned = True
            await pages.refresh()
        await self.list_rows(self._listed())
        self.sub_title = counted(len(self.list.rows), "page")
        if not self.list.current:
            self.list.say("No page yet. Press n to write one.")
            self.talk.say(
                "Pages are what the crew knows. Seats write them too, and the Markdown files in a unit's"
                " knowledge folders are listed here."
            )
        elif (page := await self.crew.store.get(Page, self.selected.id)) and not page.gone:
            version = joined(f"version {page.version}", who(page.author), when(org, page.updated_at))
            source = short_path(Path(page.path)) if page.path else version
            text = Said(
                page.id, ((joined(source, one_line(", ".join(page.units))), "muted"),), "", page.body, True
            )
            comments = [of_comment(org, comment) for comment in await pages.comments(page.id)]
            self.talk.tell(page.id, page.title, [text, *comments])

    async def action_new(self) -> None:
        hint = "Its title. Enter opens $EDITOR for the text."
        if not (title := await asking.draft(self.app, "page title", "New page", hint)):
            return

        async def save(body: str) -> None:
            self.wanted = (await self.crew.office.pages.write(title, body)).id
            del self.app.main.drafts.texts["page title"]
            self.chose()

        await asking.edit(self.app, "page", "n", "", save)

    async def action_edit(self) -> None:
        pages, drafts = self.crew.office.pages, self.app.main.drafts.texts
        page = await pages.get(self.selected.id)
        kind, base = f"page {page.id}", f"version of page {page.id}"
        if kind not in drafts:  # a kept draft still rests on the version that it began from
            drafts[base] = str(page.version)

        async def save(body: str) -> None:
            now = await pages.get(page.id)
            question = (
                f"{who(now.author)} saved version {now.version} since you began. Replace it with yours?"
            )
            if now.version != int(drafts[base]) and not await asking.confirm(self.app, question):
                raise Refused(f"Not saved: version {now.version} stays.")
            await pages.save(page.id, now.version, body)

        await asking.edit(self.app, kind, "e", page.body, save)

    async def action_comment(self) -> None:
        row, pages = self.selected, self.crew.office.pages
        kind, title, hint = (
            f"comment {row.id}",
            f"Comment on {row.title}",
            "It wakes the seats that you @mention.",
        )
        if await asking.write(self.app, kind, "m", title, hint, lambda text: pages.comment(row.id, text)):
            self.talk.follow()

    async def action_delete(self) -> None:
        row = self.selected
        if await asking.confirm(self.app, f"Delete the page “{row.title}”, with its earlier versions?"):
            await self.crew.office.pages.delete(row.id)
