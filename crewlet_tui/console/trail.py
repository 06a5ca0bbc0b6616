"""The pages that the operator left for the main screen, kept as they were so that Esc returns to them."""

from typing import Any

from textual.app import App

from crewlet_tui.console.widgets.page import Page


class Trail:
    def __init__(self, app: App[Any]) -> None:
        self._app = app
        self.pages: list[Page] = []

    def go_home(self) -> None:
        if pages := [screen for screen in self._app.screen_stack if isinstance(screen, Page)]:
            self.forget()
            self.pages = pages
        while len(self._app.screen_stack) > 1:
            self._app.pop_screen()

    def go_back(self) -> None:
        pages, self.pages = self.pages, []
        for page in pages:
            self._app.push_screen(page)

    def forget(self) -> None:
        pages, self.pages = self.pages, []
        for page in pages:
            page.remove()
