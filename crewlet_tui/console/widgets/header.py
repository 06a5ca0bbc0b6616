"""The top of every screen: where you are, and whether anything needs you."""

from textual.content import Content
from textual.widget import Widget

from crewlet_tui.console.look import short_path, spread
from crewlet_tui.console.wired import console_of
from crewlet_tui.wording import GLYPHS, counted, one_line


class Header(Widget):
    ALLOW_SELECT = False
    DEFAULT_CSS = "Header { dock: top; height: 1; padding: 0 1; background: $panel; }"

    def on_mount(self) -> None:
        for attribute in ("title", "sub_title"):
            self.watch(self.screen, attribute, self._retitled, init=False)

    def _retitled(self) -> None:
        self.refresh()

    def render(self) -> Content:
        app, screen = console_of(self), self.screen
        left = Content.styled(one_line(app.org.name), "bold $primary")
        if app.launch.demo:
            left = Content.assemble((" DEMO · scripted model ", "bold reverse $state-needs"), " ", left)
        if screen.title:
            left += Content.assemble((" › ", "$muted"), (one_line(screen.title), "bold"))
        if detail := screen.sub_title or ("" if screen.title else short_path(app.launch.workspace)):
            left += Content.styled(f" · {one_line(detail)}", "$muted")
        return spread(left, self._signs(), self.size.width)

    def _signs(self) -> Content:
        scene = console_of(self).scene
        signs = []
        if busy := len(scene.busy_seats):
            signs.append(
                Content.styled(f"{GLYPHS['working']} {counted(busy, 'seat')} busy", "$state-working")
            )
        if waiting := len(scene.needs):
            words = f"{GLYPHS['needs']} {waiting} need{'s' * (waiting == 1)} you (a)"
            signs.append(Content.styled(words, "bold $state-needs"))
        return Content("  ").join(signs)
