"""The line of keys at the foot of every screen."""

from textual import events
from textual.content import Content
from textual.widget import Widget

from crewlet_tui.console.actions import Offer, offers
from crewlet_tui.console.look import key_hint, spread
from crewlet_tui.console.wired import console_of


class Footer(Widget):
    ALLOW_SELECT = False
    DEFAULT_CSS = "Footer { dock: bottom; height: 1; padding: 0 1; background: $surface; }"

    def __init__(self) -> None:
        super().__init__()
        self._targets: list[tuple[range, Offer]] = []

    def on_mount(self) -> None:
        self.screen.bindings_updated_signal.subscribe(self, lambda _: self.refresh(), immediate=True)

    def render(self) -> Content:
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
        if offer := next((offer for cells, offer in self._targets if event.x - 1 in cells), None):
            keyboard.prefix = ""
            keyboard.perform(offer)


def _hint(offer: Offer, prefix: str) -> Content:
    key = offer.action.shown_keys[0].removeprefix(f"{prefix} ")
    if offer.obstacle:
        return Content.styled(f"{key} {offer.action.label}", "$muted dim")
    return key_hint(key, offer.action.label)
