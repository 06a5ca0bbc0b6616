"""Pages, as a seat's tools."""

from dataclasses import dataclass

from engine.core.text import gist
from engine.office.pages import Pages
from engine.office.text import who
from engine.tools.tool import Arguments, Context, Output, Tool, tool
from engine.turn.prompt import bullets
from store.office import Page


class Query(Arguments):
    query: str


class Name(Arguments):
    page: str


class NewPage(Arguments):
    title: str
    body: str


class Remark(Name):
    body: str


class Edit(Remark):
    base_version: int


@dataclass(frozen=True)
class PageTools:
    pages: Pages

    def reading(self) -> list[Tool]:
        return [tool(read, "read") for read in (self.search_knowledge, self.get_page, self.list_pages)]

    def tools(self) -> list[Tool]:
        options = {"surface": "page", "lock": self.pages.lock}
        return [
            *self.reading(),
            tool(self.write_page, "record", **options),
            tool(self.save_page, "record", **options),
            tool(self.comment_on_page, "record", **options),
        ]

    async def search_knowledge(self, context: Context, asked: Query) -> str:
        """Search the org's pages by keywords."""
        return listing(await self.pages.search(asked.query, context.seat), 300) or "No page matches."

    async def get_page(self, context: Context, asked: Name) -> str:
        """Read a page, by id or title."""
        page = await self.pages.get(asked.page, context.seat)
        state = "read-only" if page.path else f"version {page.version}"
        comments = (f"Comment by {who(c.author)}: {c.body}" for c in await self.pages.comments(page.id))
        return "\n\n".join([f"{page.id} ({state}): {page.title}", page.body, *comments])

    async def list_pages(self, context: Context, asked: Arguments) -> str:
        """List the pages."""
        titles = await self.pages.titles(context.seat)
        return bullets(f"{id}: {title}" for id, title in titles.items()) or "There are no pages yet."

    async def write_page(self, context: Context, asked: NewPage) -> Output:
        """Add a Markdown page that everyone can read."""
        page = await self.pages.creation(context.turn, asked.title, asked.body)
        return Output(f"Wrote page {page.id}, version 1.", records=[page])

    async def save_page(self, context: Context, asked: Edit) -> Output:
        """Replace the body of a page, giving the version that you read."""
        page = await self.pages.get(asked.page, context.seat)
        page = await self.pages.revision(context.turn, page, asked.base_version, asked.body)
        return Output(f"Saved page {page.id}, version {page.version}.", records=[page])

    async def comment_on_page(self, context: Context, asked: Remark) -> Output:
        """Comment on a page. An @handle wakes that seat."""
        page = await self.pages.get(asked.page, context.seat)
        records = await self.pages.remark(context.turn, page, asked.body)
        return Output(f"Commented on {page.id}.{self.pages.post.receipt(records)}", records=records)


def listing(pages: list[Page], characters: int) -> str:
    return bullets(f"{page.id}: {page.title}. {gist(page.body, characters)}" for page in pages)
