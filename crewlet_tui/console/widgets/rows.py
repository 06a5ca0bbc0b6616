"""Scrolling lists that draw only the rows in sight."""

from collections.abc import Callable, Hashable, Sequence
from typing import ClassVar, Generic, TypeVar

from textual import events
from textual.cache import LRUCache
from textual.content import Content
from textual.geometry import Size
from textual.scroll_view import ScrollView
from textual.strip import Strip
from textual.visual import Visual

from crewlet_tui.console.actions import Action

T = TypeVar("T")
LOADING = Content.styled("Reading…", "$muted")
_FAR = 10**9


class Rows(ScrollView, Generic[T], can_focus=True, inherit_bindings=False):
    """`draw` gives one line for a row and a width. With no rows, a message says why."""

    ALLOW_SELECT = False
    DEFAULT_CLASSES = "pane"
    DEFAULT_CSS = "Rows { overflow-x: hidden; text-wrap: nowrap; scrollbar-gutter: stable; }"
    ACTIONS: ClassVar[tuple[Action, ...]] = (
        Action("j,down", "down", "Move down", run=lambda rows: rows.move(1), footer=False),
        Action("k,up", "up", "Move up", run=lambda rows: rows.move(-1), footer=False),
        Action("pagedown,space", "page down", "Down a page", run=lambda rows: rows.turn(1), footer=False),
        Action("pageup", "page up", "Up a page", run=lambda rows: rows.turn(-1), footer=False),
        Action("home", "first", "Go to the start", run=lambda rows: rows.move(-_FAR), footer=False),
        Action("end,G", "last", "Go to the end", run=lambda rows: rows.move(_FAR), footer=False),
    )

    def __init__(self, title: str, draw: Callable[[T, int], Content], *, id: str | None = None) -> None:
        self._strips: LRUCache[tuple[int, int], Strip] = LRUCache(256)
        super().__init__(id=id)
        self.border_title = Content(title)
        self.styles.scrollbar_size_horizontal = 0  # or a row is kept free for it
        self.rows: Sequence[T] = ()
        self._draw = draw
        self._message = LOADING

    @property
    def room(self) -> int:
        """The width of a row, between its margins."""
        return max(1, self.scrollable_content_region.width - 2)

    def show(self, rows: Sequence[T]) -> None:
        self.rows = rows
        self._strips.clear()
        self.virtual_size = Size(0, len(rows))
        self.refresh()

    def say(self, message: Content | str) -> None:
        self._message = Content.styled(message, "$muted") if isinstance(message, str) else message
        self.show(())

    def move(self, by: int) -> None:
        self.put_on_top(self.scroll_offset.y + by)

    def turn(self, pages: int) -> None:
        self.move(pages * max(1, self.size.height - 1))

    def put_on_top(self, index: int) -> None:
        self.scroll_target_y = self.scroll_y = max(0, min(index, self.max_scroll_y))

    def notify_style_update(self) -> None:
        super().notify_style_update()
        self._strips.clear()

    def render_line(self, y: int) -> Strip:
        if not self.rows:
            lines = self._message.wrap(self.room)
            return self._strip(lines[y] if y < len(lines) else Content())
        index = y + self.scroll_offset.y
        return self._row(index) if index < len(self.rows) else self._strip(Content())

    def _row(self, index: int) -> Strip:
        key = index, self.room
        if key not in self._strips:
            self._strips[key] = self._strip(self._draw(self.rows[index], self.room))
        return self._strips[key]

    def _under_cursor(self, line: Content) -> Strip:
        margin = Content.styled("▎", "$primary" if self.has_focus else "$muted")
        return self._strip(line, margin, "on $panel" * self.has_focus)

    def _strip(self, line: Content, margin: Content | str = " ", ground: str = "") -> Strip:
        whole = Content.assemble(margin, line.truncate(self.room, ellipsis=True, pad=True), " ")
        width = self.room + 2
        return Visual.to_strips(self, whole.stylize_before(ground), width, 1, self.visual_style)[0]


class Picker(Rows[T]):
    """Rows with a cursor, which stays on its row, known by `key`, when the rows change."""

    def __init__(
        self,
        title: str,
        draw: Callable[[T, int], Content],
        key: Callable[[T], Hashable],
        moved: Callable[[], object] = lambda: None,
        *,
        id: str | None = None,
    ) -> None:
        super().__init__(title, draw, id=id)
        self.index = 0
        self._key, self._moved = key, moved

    @property
    def current(self) -> T | None:
        return self.rows[self.index] if self.rows else None

    def show(self, rows: Sequence[T], at: Hashable = None) -> None:
        if at is None and (current := self.current) is not None:
            at = self._key(current)
        index = next((index for index, row in enumerate(rows) if self._key(row) == at), 0)
        super().show(rows)
        if index != self.index:
            self.point_at(index)

    def point_at(self, index: int) -> None:
        self.index = max(0, min(index, len(self.rows) - 1))
        top, height = self.scroll_offset.y, max(1, self.size.height)
        self.put_on_top(min(self.index, max(top, self.index - height + 1)))
        self.refresh()
        self.refresh_bindings()

    def move(self, by: int) -> None:
        self.point_at(self.index + by)
        self._moved()

    def on_resize(self) -> None:
        self.point_at(self.index)

    def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        if offset is not None and (index := offset.y + self.scroll_offset.y) < len(self.rows):
            self.move(index - self.index)
            if event.chain == 2:
                self.app.simulate_key("enter")

    def _row(self, index: int) -> Strip:
        if index != self.index:
            return super()._row(index)
        return self._under_cursor(self._draw(self.rows[index], self.room))
