"""A scrolling list of blocks with a cursor and folds, laid out off the event loop."""

import asyncio
import time
from bisect import bisect_right
from itertools import accumulate
from typing import ClassVar

from textual import events, work
from textual.geometry import Size

from crewlet_tui.console.actions import Action
from crewlet_tui.console.text.lines import Line, indent
from crewlet_tui.console.transcript.block import Block, Folds
from crewlet_tui.console.transcript.canvas import Canvas
from crewlet_tui.console.wired import console_of

REPAINT_SECONDS = 0.15
NEST = "     ┊ "


def _does_not_fold(view: "BlockView") -> bool:
    return view.current is None or view.current.open is None


def _nothing_there(view: "BlockView") -> str:
    return "" if view.current else "There is nothing here yet."


class BlockView(Canvas):
    """A subclass supplies `outline`, and calls `redraw` when that would differ."""

    ACTIONS: ClassVar[tuple[Action, ...]] = (
        Action("enter,space", "fold", "Fold or unfold", hidden=_does_not_fold),
        Action("c", "copy", "Copy the selection, or what the cursor is on", _nothing_there, footer=False),
        Action("e", "edit", "Open what the cursor is on in $EDITOR", _nothing_there, footer=False),
        Action("j,down", "down", "Move down", run=lambda view: view.action_move(1), footer=False),
        Action("k,up", "up", "Move up", run=lambda view: view.action_move(-1), footer=False),
        Action("pagedown", "page down", "Scroll down", run=lambda view: view.action_page(1), footer=False),
        Action("pageup", "page up", "Scroll up", run=lambda view: view.action_page(-1), footer=False),
        Action("home", "first", "Go to the start", footer=False),
        Action("end", "last", "Go to the end, and follow it", footer=False),
    )

    def __init__(self) -> None:
        super().__init__()
        self.blocks: list[Block] = []
        self.folds: Folds = {}
        self.cursor = ""  # a block's key. Without one, the view keeps to its end
        self._starts = [0]  # each block's first line, and then the number of lines
        self._places: dict[str, int] = {}
        self._width = 80
        self._reveal = False
        self._stale = self._drawing = self._scrolling = False
        self._pause = REPAINT_SECONDS
        self._timer: asyncio.TimerHandle | None = None

    async def outline(self) -> list[Block]:
        raise NotImplementedError

    def drawn(self) -> None:
        """The blocks or the lines in sight have changed."""

    def reached_end(self) -> None:
        """The operator has moved or scrolled to the end."""

    @property
    def current(self) -> Block | None:
        if self.cursor:
            return self.blocks[self._places[self.cursor]] if self.cursor in self._places else None
        return next((block for block in reversed(self.blocks) if block.stop), None)

    @property
    def in_sight(self) -> list[Block]:
        top = self.scroll_offset.y
        return self.blocks[self._at(top) : self._at(top + self.size.height - 1) + 1]

    def go_to(self, key: str) -> None:
        """Put the cursor on a block that the next outline will hold, and bring it into sight."""
        self.cursor, self._reveal = key, True
        self.refresh()
        self.refresh_bindings()
        self.redraw()

    def redraw_soon(self) -> None:
        if self._timer is None:
            pause = console_of(self).keyboard.spare(self._pause)
            self._timer = asyncio.get_running_loop().call_later(pause, self.redraw)

    def redraw(self) -> None:
        self._stop_timer()
        self._stale = True
        if self.is_attached and not self._drawing:
            self._drawing = True
            self._draw()

    def _stop_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None

    @work(group="draw")
    async def _draw(self) -> None:
        try:
            while self._stale:
                self._stale, began = False, time.monotonic()
                reveal, self._reveal = self._reveal, False
                blocks = await self.outline()
                width = max(20, self.scrollable_content_region.width - 2) if self.size else self._width
                laid = [self._laid(block) if width == self._width else None for block in blocks]
                if None in laid:
                    laid = await asyncio.to_thread(_lay_out, blocks, laid, width)
                self._swap(blocks, [lines or [] for lines in laid], width, reveal)
                self._pause = min(1, max(REPAINT_SECONDS, 4 * (time.monotonic() - began)))
                self.drawn()
        finally:
            self._drawing = False

    def _laid(self, block: Block) -> list[Line] | None:
        at = self._places.get(block.key)
        return self.lines[slice(*self._span(block))] if at is not None and self.blocks[at] == block else None

    def _swap(self, blocks: list[Block], laid: list[list[Line]], width: int, reveal: bool) -> None:
        """What the operator is reading stays where it is, whatever comes or goes above it."""
        top, height, marked = self.scroll_offset.y, self.size.height, self._marked()
        before, folded = self.lines[top : top + height], _does_not_fold(self)
        anchors = [(block.key, top - self._span(block)[0]) for block in self.in_sight]
        self.blocks, self._width = blocks, width
        self.lines = [line for lines in laid for line in lines]
        self._starts = [0, *accumulate(map(len, laid))]
        self._places = {block.key: at for at, block in enumerate(blocks)}
        kept = (self._starts[self._places[key]] + into for key, into in anchors if key in self._places)
        self._scroll(next(kept, top) if self.cursor else len(self.lines))
        if reveal and self.cursor in self._places:
            self._bring(self.blocks[self._places[self.cursor]])
        if self.cursor and self.cursor not in self._places and not self._stale:  # its block has gone
            self.cursor = next((block.key for block in reversed(self.in_sight) if block.stop), self.cursor)
        if folded != _does_not_fold(self):
            self.refresh_bindings()
        after = self.lines[top : top + height]
        if top != self.scroll_offset.y or marked != self._marked() or len(before) != len(after):
            self.refresh()
            return
        for y, (old, new) in enumerate(zip(before, after, strict=True), top):
            if old != new:
                self.refresh_line(y)

    def _scroll(self, y: int) -> None:
        self._scrolling = True
        # Assigning the size would lay out the whole screen again for each new line.
        self.set_reactive(BlockView.virtual_size, Size(self._width, len(self.lines)))
        self._scroll_update(self.virtual_size)
        self.scroll_target_y = self.scroll_y = max(0, min(y, self.max_scroll_y))
        self.vertical_scrollbar.position = self.scroll_y  # it is told nothing while it is hidden
        self._scrolling = False

    def _at(self, y: int) -> int:
        return max(0, min(bisect_right(self._starts, y), len(self.blocks)) - 1)

    def _span(self, block: Block) -> tuple[int, int]:
        at = self._places[block.key]
        return self._starts[at], self._starts[at + 1]

    def _marked(self) -> range:
        block = self.current if self.cursor or self.lit else None
        return range(*self._span(block)) if block else range(0)

    def _bring(self, block: Block, from_below: bool = False) -> None:
        """Scroll no further than it takes. A block taller than the view shows the end it is entered by."""
        (start, end), top, height = self._span(block), self.scroll_offset.y, self.size.height
        start = start if any(b.stop for b in self.blocks[: self._places[block.key]]) else 0
        if end <= top - height or start >= top + 2 * height:  # a jump, which needs what is around it
            top = start - height // 3
        self._scroll(max(min(top, start), end - height) if from_below else min(max(top, end - height), start))

    def _put(self, block: Block) -> None:
        self.cursor = block.key
        self.refresh()
        self.refresh_bindings()
        self.drawn()

    def action_move(self, step: int) -> None:
        if (block := self.current) is None:
            return
        (start, end), top = self._span(block), self.scroll_offset.y
        at = self._places[block.key]
        beyond = self.blocks[at + 1 :] if step > 0 else self.blocks[:at][::-1]
        if end > top + self.size.height if step > 0 else start < top:
            self._scroll(top + 3 * step)
        elif following := next((other for other in beyond if other.stop), None):
            self._bring(block := following, from_below=step < 0)
        elif step > 0:
            self.reached_end()
            return
        self._put(block)

    def action_page(self, step: int) -> None:
        if step > 0 and self.scroll_offset.y >= self.max_scroll_y:
            self.action_last()
            return
        self.scroll_to(y=self.scroll_offset.y + step * max(1, self.size.height - 2), animate=False)

    def action_first(self) -> None:
        self._enter(self.blocks)

    def action_last(self) -> None:
        self._enter(self.blocks[::-1])

    def _enter(self, blocks: list[Block]) -> None:
        if block := next((block for block in blocks if block.stop), None):
            self._bring(block)
            self._put(block)

    def action_fold(self) -> None:
        if (block := self.current) and block.open is not None:
            self.folds[block.key] = not self.folds.get(block.key, block.open)
            self.go_to(block.key)

    def action_copy(self) -> None:
        if text := self.screen.get_selected_text() or (self.current.source() if self.current else ""):
            console_of(self).copy(text)

    async def action_edit(self) -> None:
        if block := self.current:
            await console_of(self).edit(block.source(), block.suffix)

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        at_end = new_value >= self.max_scroll_y
        if self._scrolling or (at_end and new_value < old_value):  # the second is a resize
            return
        stops = [block for block in self.in_sight if block.stop]
        if stops:
            nearest = stops[-1] if new_value < old_value else stops[0]
            self._put(self.current if self.current and self.current in stops else nearest)
        if at_end:
            self.reached_end()

    def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        if offset is None or self.text_selection or (y := offset.y + self.scroll_offset.y) >= len(self.lines):
            return
        if (block := self.blocks[self._at(y)]).stop:
            self._put(block)
            self.clicked(block, y - self._span(block)[0])

    def clicked(self, block: Block, y: int) -> None:
        if y == 0:
            self.action_fold()

    def on_resize(self) -> None:
        self.redraw()

    def on_unmount(self) -> None:
        self._stop_timer()


def _lay_out(blocks: list[Block], laid: list[list[Line] | None], width: int) -> list[list[Line] | None]:
    return [
        indent(block.draw(width - len(NEST) * block.depth, *block.facts), NEST * block.depth)
        if lines is None
        else lines
        for block, lines in zip(blocks, laid, strict=True)
    ]
