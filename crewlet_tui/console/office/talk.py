"""A pane of entries to read, such as messages or comments, with a cursor on one of them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache

from textual import events
from textual.content import Content
from textual.strip import Strip

from crewlet_tui.console.text.lines import Line, Span, indent, labelled, plain, spread, wrap
from crewlet_tui.console.text.markdown import markdown
from crewlet_tui.console.widgets.flow import Prose
from crewlet_tui.wording import one_line


@dataclass(frozen=True)
class Said:
    """`heading` and `aside` must be literal already. The rest is made so as it is laid out."""

    key: str
    heading: tuple[Span, ...]
    aside: str = ""
    text: str = ""
    is_markdown: bool = False
    facts: tuple[tuple[str, str], ...] = ()  # above the text; one with no value is left out
    problem: str = ""
    turn_id: str = ""
    run_id: str = ""  # set if it has a diff


class _Layout(list[Line]):
    """The lines, and which of them each entry has."""

    def __init__(self, entries: Sequence[Said], width: int) -> None:
        self.places: dict[str, range] = {}
        for entry in entries:
            self.extend([[]] * bool(self))
            lines = _lines(entry, width)
            self.places[entry.key] = range(len(self), len(self) + len(lines))
            self.extend(lines)


@lru_cache(maxsize=512)
def _lines(entry: Said, width: int) -> list[Line]:
    room, facts = width - 2, [fact for fact in entry.facts if fact[1]]
    named = max((len(name) for name, _ in facts), default=0) + 2
    body = [line for name, value in facts for line in labelled((name.ljust(named), "muted"), value, room)]
    if entry.text.strip():
        body += [[]] * bool(body) + (markdown if entry.is_markdown else plain)(entry.text, room)
    body += plain(entry.problem, room, "needs")
    heading = list(entry.heading)
    top = [spread(heading, [(entry.aside, "muted")], width)] if entry.aside else wrap(heading, width)
    return top + indent(body)


class Talk(Prose):
    """With `from_end` it opens on the last entry, and follows new ones while the cursor is there."""

    def __init__(self, *, from_end: bool = False, moved: Callable[[], object] = lambda: None) -> None:
        super().__init__("", id="talk")
        self.entries: Sequence[Said] = ()
        self.subject: object = None
        self._from_end, self._moved = from_end, moved
        self._key = ""
        self._following = from_end
        self._places: dict[str, range] = {}

    @property
    def current(self) -> Said | None:
        return next((entry for entry in self.entries if entry.key == self._key), None)

    @property
    def near_the_oldest(self) -> bool:
        top = self.scroll_offset.y
        return (top if self._from_end else self.max_scroll_y - top) < self.size.height

    def tell(self, subject: object, title: str, entries: Sequence[Said]) -> None:
        self.border_title = Content(one_line(title))
        if (subject, entries) == (self.subject, self.entries):
            return
        if subject != self.subject:
            self._key, self._following, self._places = "", self._from_end, {}
        self.subject, self.entries = subject, entries
        if self._following or not self.current:
            self._key = entries[-1 if self._following else 0].key
        self.flow(lambda width: _Layout(entries, width))

    def follow(self) -> None:
        """Go to the end, and stay there as entries arrive."""
        self.move(len(self.rows) + 1)
        self._following = True

    def say(self, message: Content | str) -> None:
        self.subject, self.entries = None, ()
        self.border_title = self.border_subtitle = ""
        super().say(message)

    def show(self, rows: Sequence[Line]) -> None:
        before, self._places = self._places.get(self._key), rows.places if isinstance(rows, _Layout) else {}
        super().show(rows)
        if self._following:
            self.put_on_top(len(rows))
        elif before and (now := self._places.get(self._key)):  # what is being read stays where it is
            self.put_on_top(self.scroll_offset.y + now.start - before.start)
        else:
            self.put_on_top(0)

    def move(self, by: int) -> None:
        """A step goes to the next entry once the edge of this one is in sight. Anything more scrolls."""
        if not (here := self._places.get(self._key)):
            return
        keys, height, top = list(self._places), self.size.height, self.scroll_offset.y
        if abs(by) == 1 and (here.stop <= top + height if by > 0 else here.start >= top):
            key = keys[max(0, min(keys.index(self._key) + by, len(keys) - 1))]
            there = self._places[key]
            low, high = sorted([there.start, there.stop - height])
            self.put_on_top(max(low, min(top, high)))
        else:
            super().move(by)
            top = self.scroll_offset.y
            seen = [k for k, lines in self._places.items() if lines.stop > top and lines.start < top + height]
            key = self._key if abs(by) == 1 or not seen else seen[-1 if by > 0 else 0]
        self._point_at(key)

    def on_click(self, event: events.Click) -> None:
        if (offset := event.get_content_offset(self)) is not None:
            line = offset.y + self.scroll_offset.y
            self._point_at(next((key for key, lines in self._places.items() if line in lines), self._key))
            if event.chain == 2:
                self.app.simulate_key("enter")

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        if new_value < min(old_value, self.max_scroll_y):
            self._following = False

    def _point_at(self, key: str) -> None:
        at_end = self.scroll_offset.y >= self.max_scroll_y and key == next(reversed(self._places), "")
        self._key, self._following = key, self._from_end and at_end
        self.refresh()
        self.refresh_bindings()
        self._moved()

    def _row(self, index: int) -> Strip:
        marked = self.has_focus and len(self._places) > 1 and index in self._places.get(self._key, ())
        margin = Content.styled("▎", "$primary") if marked else " "
        return self._strip(self._draw(self.rows[index], self.room), margin)
