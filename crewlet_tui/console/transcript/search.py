"""Search, with results as the operator types."""

import asyncio
import re
from typing import ClassVar

from textual import work
from textual.app import ComposeResult
from textual.widgets import Input

from crewlet_tui.console.actions import Action
from crewlet_tui.console.look import when
from crewlet_tui.console.text.lines import Line, indent, shorten, spread, wrap
from crewlet_tui.console.transcript import entries
from crewlet_tui.console.transcript.block import Block
from crewlet_tui.console.transcript.view import BlockView
from crewlet_tui.console.widgets.page import Page
from crewlet_tui.console.wired import console_of
from crewlet_tui.wording import counted, joined, one_line
from store.errors import StoreError
from store.search import Hit, search, words_of

MOST = 50
HINT = """Type to search every brief, round, tool call and artifact.
A result holds all your words, in any order or case."""


def _draw_hit(width: int, hit: Hit, words: list[str], found_at: str) -> list[Line]:
    number = hit.round_id.rpartition(".")[2]
    place = [
        f"run #{hit.run_id}" * bool(hit.run_id),
        f"@{hit.seat}" * bool(hit.seat),
        f"round {number}" * bool(number),
    ]
    head = [
        (f"{hit.kind.replace('_', ' '):<10} ", "bold keyword"),
        (one_line(joined(*place)), "muted"),
    ]
    pieces = re.split(f"({'|'.join(map(re.escape, words))})", one_line(hit.snippet), flags=re.IGNORECASE)
    first, *rest = wrap(
        [(piece, "bold underline needs" * (at % 2)) for at, piece in enumerate(pieces)], width - 2
    )
    second = [shorten([span for line in rest for span in (*line, (" ", ""))], width - 2)] * bool(rest)
    return [spread(head, [(found_at, "muted")], width), *indent([first, *second]), []]


class Results(BlockView, can_focus=False):
    """The keys stay with the text box, so the cursor is always lit."""

    def __init__(self) -> None:
        super().__init__()
        self.hits: dict[str, Hit] = {}
        self.words: list[str] = []
        self.remark = HINT

    @property
    def lit(self) -> bool:
        return True

    async def outline(self) -> list[Block]:
        org = console_of(self).org
        blocks = [
            Block(key, _draw_hit, (hit, self.words, when(org, hit.at))) for key, hit in self.hits.items()
        ]
        return blocks or [Block("remark", entries.draw_text, (self.remark,), stop=False)]

    def fill(self, text: str, hits: list[Hit]) -> None:
        self.hits, self.words = {f"{hit.kind} {hit.id}": hit for hit in hits}, words_of(text)
        self.remark = "Nothing holds all of those words. Try fewer, or part of one." if self.words else HINT
        found = f"The newest {MOST} results" if len(hits) == MOST else counted(len(hits), "result")
        self.border_title = found if self.words else "Results"
        self.scroll_to(y=0, animate=False)
        self.go_to(next(iter(self.hits), "remark"))

    def clicked(self, block: Block, y: int) -> None:
        self.open()

    def open(self) -> None:
        app = console_of(self)
        if (hit := self.hits.get(self.cursor)) and hit.turn_id:
            app.show_turn(hit.turn_id, hit.id if hit.round_id else "")
        elif hit and hit.run_id:
            app.show_run(hit.run_id)
        elif hit:
            app.notify(f"@{hit.seat} has not read that message yet.")


class SearchPage(Page):
    TITLE = "Search"
    DEFAULT_CSS = """
    SearchPage > Input.pane, SearchPage > Input.pane:focus { height: 3; padding: 0 1; background-tint: 0%; }
    SearchPage > Results { height: 1fr; }
    """
    ACTIONS: ClassVar[tuple[Action, ...]] = (
        Action("enter", "open", "Open the round that matched, or the run"),
        Action("down", "next", "The next result", run=lambda page: page.results.action_move(1)),
        Action("up", "previous", "The result before", run=lambda page: page.results.action_move(-1)),
        Action(
            "pagedown",
            "page down",
            "A page of results on",
            run=lambda page: page.results.action_page(1),
            footer=False,
        ),
        Action(
            "pageup",
            "page up",
            "A page of results back",
            run=lambda page: page.results.action_page(-1),
            footer=False,
        ),
    )

    def __init__(self) -> None:
        super().__init__()
        self.results = Results()
        self._searched = asyncio.Event()

    def compose(self) -> ComposeResult:
        box = Input(placeholder="Words, a path or an error message", classes="pane")
        box.cursor_blink, box.border_title, self.results.border_title = False, "Search for", "Results"
        yield box
        yield self.results

    def on_input_changed(self, event: Input.Changed) -> None:
        self._searched.clear()
        self._search(event.value)

    @work(group="search", exclusive=True)
    async def _search(self, text: str) -> None:
        try:
            self.results.fill(text, await search(self.crew.store, text, MOST))
        except StoreError as error:
            self.notify(str(error), severity="error")
        self._searched.set()

    def on_input_submitted(self) -> None:
        self.app.attempt(self.action_open())

    async def action_open(self) -> None:
        """Enter typed ahead of the results opens the first of them."""
        if self.query_one(Input).value:
            await self._searched.wait()
            if self.is_active:
                self.results.open()
