"""The foot of every screen: any notices, and under them the line of keys."""

from textual import events
from textual.content import Content
from textual.widget import Widget

from crewlet_tui.console.actions import Offer, offers
from crewlet_tui.console.look import key_hint, spread, toned
from crewlet_tui.console.text.lines import plain, text_of
from crewlet_tui.console.wired import console_of

_SEVERITIES = {"information": ("›", "primary"), "warning": ("!", "needs"), "error": ("✗", "error")}


class Footer(Widget):
    ALLOW_SELECT = False
    DEFAULT_CSS = "Footer { dock: bottom; height: 1; padding: 0 1; background: $surface; text-wrap: nowrap; }"

    def __init__(self) -> None:
        super().__init__()
        self._targets: list[tuple[range, Offer]] = []
        self._notices: list[Content] = []

    def on_mount(self) -> None:
        self.screen.bindings_updated_signal.subscribe(self, lambda _: self.refresh(), immediate=True)

    def on_resize(self) -> None:
        self.fit()

    def fit(self) -> None:
        """The first line of notices lies over the panes' lower border. Further lines take rows from them."""
        width, most = max(10, self.size.width - 2), max(1, self.app.size.height // 4)
        lines = []
        for text, severity in reversed(console_of(self).notices.severities.items()):
            glyph, tone = _SEVERITIES[severity]
            for at, line in enumerate(plain(text, width)):
                lines.append(toned([("  " if at else f"{glyph} ", tone), (text_of(line), f"bold {tone}")]))
        self._notices = lines[:most]
        self.styles.height, self.styles.margin = 1 + len(self._notices), (-bool(lines), 0, 0, 0)
        self.refresh()

    def render(self) -> Content:
        return Content("\n").join([*self._notices, self._keys()])

    def _keys(self) -> Content:
        keyboard, width = console_of(self).keyboard, self.size.width
        prefix, everything = keyboard.prefix, offers(self.screen)
        if prefix:
            listed = [offer for offer in everything if offer.action.key.startswith(f"{prefix} ")]
        else:
            listed = [offer for offer in everything if offer.action.footer]
        if keyboard.typing:
            listed = [offer for offer in listed if len(offer.action.keys[0]) > 1]
        self._targets, line, last = [], Content(), Content()
        if pinned := next((offer for offer in listed if offer.action.key == "?"), None):
            listed.remove(pinned)
            last = _hint(pinned, "")
            self._targets.append((range(width - last.cell_length, width), pinned))
        room = width - last.cell_length
        if sum(_hint(offer, prefix).cell_length + 2 for offer in listed) > room + 2 * (not last):
            listed = [offer for offer in listed if not offer.obstacle]
        for offer in listed:
            hint, start = _hint(offer, prefix), line.cell_length
            if start + hint.cell_length + 2 * bool(last) <= room:
                self._targets.append((range(start, start + hint.cell_length), offer))
                line += hint + "  "
        return spread(line.rstrip(), last, width)

    def on_click(self, event: events.Click) -> None:
        keyboard = console_of(self).keyboard
        if event.y < len(self._notices):
            console_of(self).notices.clear()
        elif offer := next((offer for cells, offer in self._targets if event.x - 1 in cells), None):
            keyboard.prefix = ""
            keyboard.perform(offer)


def _hint(offer: Offer, prefix: str) -> Content:
    key = offer.action.shown_keys[0].removeprefix(f"{prefix} ")
    if offer.obstacle:
        return Content.styled(f"{key} {offer.action.label}", "$muted dim")
    return key_hint(key, offer.action.label)
