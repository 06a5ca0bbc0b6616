"""The one queue of things that need the operator.

Only the operator puts the cursor on a request, and it leaves with that request. So a key that was meant for
something else, or pressed twice, never answers one.
"""

from collections.abc import Callable, Coroutine
from functools import lru_cache
from typing import Any, ClassVar

from textual import events
from textual.content import Content
from textual.widget import Widget

from crewlet_tui.console.actions import Action, offers_of
from crewlet_tui.console.look import badge, key_hint, spread
from crewlet_tui.console.main import answers
from crewlet_tui.console.scene import Need
from crewlet_tui.console.wired import console_of
from crewlet_tui.literal import literal
from crewlet_tui.wording import GLYPHS, counted, one_line, standing
from engine.runs import evidence
from store.records import Approval

_ASKS = {
    "spend": "The run asks to spend more",
    "shell": "{} asks to run a command",
    "mcp": "{} asks to call a tool",
    "network": "{} asks for the network",
    "question": "{} has a question",
    "message": "{} has a message for you",
}
_MOST_LISTED = 4


@lru_cache(maxsize=8)
def _wrapped(text: str, ink: str, width: int) -> list[Content]:
    lines = literal(text).expandtabs(4).split("\n") if text else []
    return [part for line in lines for part in Content.styled(line, ink).wrap(width) or [Content()]]


class NeedsPane(Widget, can_focus=True):
    DEFAULT_CSS = "NeedsPane { height: 3; padding: 0 1; text-wrap: nowrap; }"
    ACTIONS: ClassVar[tuple[Action, ...]] = (
        *answers.ACTIONS,
        Action(
            "space,pagedown",
            "more",
            "Read on in a long request",
            run=lambda pane: pane.scroll_by(pane.page),
            hidden=lambda pane: not pane.overflows,
        ),
        Action("pageup", "back", "Read back", run=lambda pane: pane.scroll_by(-pane.page), footer=False),
        Action("down,j", "next", "Go to the next request", run=lambda pane: pane.step(1), footer=False),
        Action("up,k", "previous", "Go to the request before", run=lambda pane: pane.step(-1), footer=False),
    )

    def __init__(self) -> None:
        super().__init__(classes="pane")
        self._queue: dict[str, Need] = {}
        self._cursor = ""
        self._offset = 0
        self._read = ""  # the request whose end has been drawn
        self._ending = ""  # the request whose end is among `_lines`
        self._lines: list[Content] = []
        self._listed: dict[int, str] = {}  # by row
        self._named = ""
        self.page, self.overflows = 1, False

    @property
    def current(self) -> Need | None:
        return self._queue.get(self._cursor)

    @property
    def read_whole(self) -> bool:
        return self._read == self._cursor

    def point_at(self, id: str = "") -> None:
        """Without an id, at the oldest."""
        self._sync()
        self._cursor, self._offset = id or next(iter(self._queue), ""), 0
        self.redraw()

    def step(self, by: int) -> None:
        ids = list(self._queue)
        self.point_at(ids[(ids.index(self._cursor) + by) % len(ids)] if self._cursor in ids else "")

    def scroll_by(self, rows: int) -> None:
        self._offset = max(0, self._offset + rows)
        self.redraw()

    def answer(self, how: Callable[..., Coroutine[Any, Any, None]]) -> Coroutine[Any, Any, None]:
        app, need = console_of(self), self.current
        self._cursor = ""
        app.main.focus_back()
        return how(app, need)

    def on_resize(self) -> None:
        self.redraw()

    def on_focus(self) -> None:
        self.redraw()

    def on_blur(self) -> None:
        if self.screen.focused is not self and self.app.app_focus:
            self._cursor, self._offset = "", 0
        self.redraw()

    def on_click(self, event: events.Click) -> None:
        self.point_at(self._listed.get(event.y - 1, self._cursor))

    def on_mouse_scroll_down(self) -> None:
        self.scroll_by(2)

    def on_mouse_scroll_up(self) -> None:
        self.scroll_by(-2)

    def redraw(self) -> None:
        self._sync()
        width, zoomed = max(10, self.size.width), console_of(self).main.zoomed
        most = (
            self.screen.size.height - 7
            if zoomed
            else self.screen.size.height * (5 if self.current else 3) // 10
        )
        need = self.current or next(iter(self._queue.values()), None)
        self._listed, self._ending, self.overflows = {}, "", False
        lines = self._request(need, width, max(5, most)) if need else self._calm(width)
        if len(lines) != len(self._lines) or not all(map(Content.is_same, lines, self._lines)):
            self._lines, self.styles.height = lines, len(lines) + 2
            self.refresh()
        elif self._ending and self._ending != self._read:
            self.refresh()
        self.set_class(bool(need), "-waiting")
        if self._named != (title := "4 Needs you" + f" ({len(self._queue)})" * bool(need)):
            self.border_title = self._named = title

    def render(self) -> Content:
        if self._ending and self._read != self._ending and self.size.height >= len(self._lines):
            self._read = self._ending
            console_of(self).repaint_soon()
        return Content("\n").join(self._lines)

    def _sync(self) -> None:
        """Those that were there keep their places."""
        now = {need.id: need for need in console_of(self).scene.needs}
        self._queue = {id: now[id] for id in self._queue if id in now} | now
        if self._cursor and self._cursor not in now:
            self._cursor, self._offset = "", 0
        if self._read not in now:
            self._read = ""

    def _request(self, need: Need, width: int, most: int) -> list[Content]:
        others = [other for other in self._queue.values() if other is not need]
        listed = others[: min(_MOST_LISTED, max(0, most - 8))]
        subject, reason = (need.subject, need.reason) if isinstance(need, Approval) else (need.error, "")
        body = _wrapped(subject, "bold", width) + _wrapped(reason, "$muted", width)
        if isinstance(need, Approval) and need.like:
            body += _wrapped(f"Its like: {need.like}", "$muted", width)
        elif not isinstance(need, Approval):
            body = [
                Content(one_line(need.brief)).truncate(width, ellipsis=True),
                *_wrapped(subject, "$muted", width),
            ]
        self.page = most - 2 - len(listed)
        self._offset = min(self._offset, max(0, len(body) - self.page))
        unseen = max(0, len(body) - self._offset - self.page)
        self.overflows, self._ending = len(body) > self.page, "" if unseen else need.id
        where = Content.styled(
            f"#{need.run_id}" if isinstance(need, Approval) and need.run_id else "", "$muted"
        )
        heading = self._heading(need).stylize("reverse" if self.current else "")
        more = Content.styled(f"↓ {counted(unseen, 'more line')}" * bool(unseen), "bold $state-needs")
        lines = [spread(heading, where, width), *body[self._offset : self._offset + self.page]]
        lines.append(spread(self._keys(), more, width))
        for other in listed:
            self._listed[len(lines)] = other.id
            about = one_line(other.subject if isinstance(other, Approval) else other.brief)
            lines.append(
                Content.styled(f"{self._heading(other).plain}: {about}", "$muted").truncate(
                    width, ellipsis=True
                )
            )
        return lines

    def _heading(self, need: Need) -> Content:
        if not isinstance(need, Approval):
            return Content.styled(f"{GLYPHS['stopped']} Run #{need.id} is paused", "bold $state-stopped")
        seat = console_of(self).org.seats.get(need.seat)
        who = one_line(seat.name if seat else need.seat or "The run", 40)
        return Content.styled(f"{GLYPHS['needs']} {_ASKS[need.kind].format(who)}", "bold $state-needs")

    def _keys(self) -> Content:
        pairs = [
            (o.action.shown_keys[0], o.action.label) for o in offers_of(self) if o.action in answers.ACTIONS
        ]
        return Content("  ").join(key_hint(key, name) for key, name in pairs or [("a", "answer")])

    def _calm(self, width: int) -> list[Content]:
        """Nothing waits, so say what the run on view leaves to do."""
        run = console_of(self).main.view.run
        if run is None or run.status == "running":
            hint = "Nothing. Approvals and questions will wait here." if width > 48 else "Nothing needs you."
            return [Content.styled(hint, "$muted")]
        if run.status != "done":
            key, step = "p", "resumes it"
        elif run.head == run.base or run.applied == run.head:
            key, step = "b", "starts another"
        else:
            key, step = "d", "shows its diff"
        taken = run.status == "done" and run.base != run.head == run.applied
        state = "done" if taken else standing(run)
        words = "is applied" if taken else "failed" if state == "failed" else f"is {state}"
        said = badge(state, f"Run #{run.id} {words}.")
        if state == "failed":
            why = _wrapped(one_line(run.error), "", width)[:3]
        else:
            against = (evidence.warning(run) or run.objection) if key == "d" else ""
            why = _wrapped(one_line(against), "$state-needs", width)[:3]
        return [
            Content.assemble(said, " ", key_hint(key, f"{step}.")).truncate(width, ellipsis=True),
            *why,
        ]
