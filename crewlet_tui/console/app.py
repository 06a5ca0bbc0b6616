"""The console's app. It only wires the screens to the crew."""

import asyncio
import math
import os
import sys
import time
import weakref
from collections.abc import Coroutine, Iterable
from contextlib import nullcontext
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar

import textual.screen
from textual import events
from textual.app import App, SystemCommand
from textual.binding import Binding, BindingType
from textual.screen import Screen
from textual.timer import Timer
from textual.worker import Worker

from crewlet_tui.console import editor, places, theming
from crewlet_tui.console.actions import Action, offers
from crewlet_tui.console.connection import Connection
from crewlet_tui.console.driver import Driver
from crewlet_tui.console.keyboard import Keyboard
from crewlet_tui.console.main.screen import DEMO, MainScreen
from crewlet_tui.console.notices import Notices
from crewlet_tui.console.scene import Scene
from crewlet_tui.console.terminal import Terminal
from crewlet_tui.console.trail import Trail
from crewlet_tui.console.widgets.footer import Footer
from crewlet_tui.console.widgets.header import Header
from crewlet_tui.console.widgets.page import Page
from crewlet_tui.launch import Launch
from crewlet_tui.literal import literal
from crewlet_tui.wording import counted
from engine.core.errors import Refused
from engine.core.events import Delta, Event, Notice, OrgReloaded
from store.errors import StoreError

if TYPE_CHECKING:
    from engine.crew import Crew
    from engine.runs.options import Options

REPAINT_SECONDS = 0.15


class Console(App[str], inherit_bindings=False):
    TITLE = "crewlet-tui"
    CSS_PATH = "console.tcss"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+q", "quit", priority=True),
        Binding("ctrl+c", "help_quit"),
    ]
    ACTIONS: ClassVar[tuple[Action, ...]] = (
        Action("a", "requests", "Go to the oldest request that needs you", footer=False),
        *places.ACTIONS,
        Action("g", "go to", "Then a letter: go to a screen", run=lambda app: app.keyboard.set_prefix("g")),
        Action("T", "next theme", "Change the theme, and remember it", footer=False),
        Action("ctrl+p", "command palette", "Find any action by name", footer=False),
        Action("?", "help", "Show the keys that work here"),
        Action("q,ctrl+q", "quit", "Quit. Work in flight pauses, and is offered at the next start"),
    )
    crew: "Crew"  # once it is open

    def __init__(self, launch: Launch, brief: str = "", options: "Options | None" = None) -> None:
        super().__init__(Driver, ansi_color=True if os.environ.get("NO_COLOR") else None)
        self.launch, self.org = launch, launch.org
        self.first_brief, self.first_options = brief, options
        self.scene = Scene()
        self.notices = Notices(self._show_notices)
        self.keyboard = Keyboard(self)
        self.trail = Trail(self)
        self.connection = Connection(self)
        self.terminal = Terminal(self)
        self.ready = asyncio.Event()
        self.animation_level = "none"
        self._early: list[events.Event] = []
        self._repaint_at = math.inf
        self._repaint_timer: Timer | None = None
        self._theme_problems = theming.install(self)
        self.main = MainScreen(self)

    @property
    def run_id(self) -> str:
        return self.main.view.run_id

    @property
    def seat(self) -> str:
        return self.main.view.seat

    @property
    def is_open(self) -> bool:
        return hasattr(self, "crew")

    def get_default_screen(self) -> Screen[None]:
        return self.main

    def on_mount(self) -> None:
        self.call_after_refresh(self.connection.open)

    async def on_unmount(self) -> None:
        await self.connection.close()

    async def begin(self, crew: "Crew") -> None:
        self.crew = crew
        try:
            await self.main.begin()
        finally:
            self.call_later(self._take_early_keys)
        for problem in self._theme_problems:
            self.notify(problem, severity="warning")
        for one in (*self.launch.pointers, *crew.workspace.applies.receipts.news()):
            self.notify(str(one), severity="warning", timeout=30)
        await crew.models()

    def feed(self, event: Event) -> None:
        if isinstance(event, Notice):
            self.notify(event.text, severity=event.level, timeout=15)
        elif isinstance(event, OrgReloaded):
            self.org = self.crew.org
        self.scene.feed(event)
        self.terminal.feed(event)
        self.main.feed(event)
        for screen in (*self.screen_stack, *self.trail.pages):
            if isinstance(screen, Page) and screen.is_mounted:
                screen.on_crew_event(event)
        self.repaint_soon(self.keyboard.spare(REPAINT_SECONDS * (2 if isinstance(event, Delta) else 1)))

    def repaint_soon(self, seconds: float = REPAINT_SECONDS) -> None:
        """Whatever happens meanwhile shares the one repaint, and no timer runs while nothing does."""
        if (at := time.monotonic() + seconds) < self._repaint_at:
            self._cancel_repaint()
            self._repaint_at, self._repaint_timer = at, self.main.set_timer(seconds, self.repaint)

    def _cancel_repaint(self) -> None:
        if self._repaint_timer:
            self._repaint_timer.stop()
        self._repaint_at, self._repaint_timer = math.inf, None

    def repaint(self) -> None:
        self._cancel_repaint()
        self.main.redraw()
        self.terminal.retitle()
        for screen in self.screen_stack[1:]:
            screen.query(Header).refresh()

    def attempt(self, command: Coroutine[Any, Any, object]) -> Worker[None]:
        """Run a command beside the screen. If it is refused, the operator is told why."""

        async def guarded() -> None:
            try:
                await command
            except (Refused, StoreError) as error:
                self.notify(str(error), severity="error", timeout=12)

        weakref.finalize(guarded, command.close)  # on quitting, a worker may be dropped before it starts
        return self.run_worker(guarded, group="commands")

    def notify(
        self, message: str, *, severity: str = "information", timeout: float | None = None, **_: Any
    ) -> None:
        self.notices.add(message, severity, timeout or self.NOTIFICATION_TIMEOUT)

    def _show_notices(self) -> None:
        for screen in self.screen_stack if self.is_running else ():
            for footer in screen.query(Footer):
                footer.fit()

    def copy(self, text: str) -> None:
        """What is pasted into a terminal must be as harmless as what was shown in one."""
        self.copy_to_clipboard(literal(text))
        self.notify(f"Copied {counted(len(text), 'character')}.", timeout=2)

    def show_turn(self, turn_id: str, round_id: str = "") -> None:
        self.trail.go_home()
        self.attempt(self.main.view.pick_turn(turn_id, round_id))
        self.main.focus_pane(2)

    def show_run(self, run_id: str) -> None:
        self.trail.go_home()
        self.attempt(self.main.view.pick_run(run_id))

    def is_screen_installed(self, screen: Screen[Any] | str) -> bool:
        """Textual destroys any other screen when it is popped."""
        return screen in self.trail.pages or super().is_screen_installed(screen)

    async def edit(self, text: str, suffix: str = ".md") -> str | None:
        """The crew works on while the editor has the terminal."""
        with nullcontext() if self.is_headless else self.terminal.lent():
            return await editor.edit(text, suffix)

    async def on_event(self, event: events.Event) -> None:
        typed = isinstance(event, events.Key | events.Paste) and not event.is_forwarded
        if not self.ready.is_set() and not (isinstance(event, events.Key) and event.key == "ctrl+q"):
            if typed:
                self._early.append(event)
            if typed or isinstance(event, events.MouseEvent):
                return
        if typed:
            if not await self.keyboard.settle():
                return
            if isinstance(event, events.Key):
                self.app_focus = True
                if event.key == "escape":
                    self.notices.clear()
                if not self.keyboard.typing and self.keyboard.press(event):
                    return
            elif not self.keyboard.typing:
                self.notify("Pasted text is never taken as keys. Open a box first: b, s or m.")
                return
        await super().on_event(event)

    def on_key(self, event: events.Key) -> None:
        """A key that a text box had no use for."""
        if self.keyboard.typing and self.keyboard.press(event):
            event.prevent_default()

    async def _take_early_keys(self) -> None:
        self.ready.set()
        while self._early:
            await self.on_event(self._early.pop(0))

    def get_system_commands(self, screen: Screen[Any]) -> Iterable[SystemCommand]:
        for offer in offers(screen):
            action = offer.action
            help = f"{action.shown_keys[0]} · {action.help}".replace("[", "\\[")
            yield SystemCommand(action.label.capitalize(), help, partial(self.keyboard.perform, offer))

    def action_help(self) -> None:
        from crewlet_tui.console.widgets.help import Help

        self.push_screen(Help(self.screen))

    def action_requests(self) -> None:
        self.trail.go_home()
        self.main.focus_requests()

    async def action_next_theme(self) -> None:
        names = list(self.available_themes)
        self.theme = names[(names.index(self.theme) + 1) % len(names)]
        self.notify(f"Theme: {self.theme}", timeout=2)
        await asyncio.to_thread(theming.remember, self.theme)


def run_console(launch: Launch, brief: str = "", options: "Options | None" = None) -> int:
    """Returns the exit status."""
    # Textual rests for up to two periods after each paint, so a key would wait behind a streaming seat.
    textual.screen.UPDATE_PERIOD = 0.001  # type: ignore[misc]
    sys.setswitchinterval(0.001)  # the loop waits this long for a busy thread at each of its system calls
    app = Console(launch, brief, options)
    if asyncio.run(app.terminal.run()) == DEMO:
        from crewlet_tui import demo

        with demo.launch() as demonstration:
            return run_console(*demonstration)
    return app.return_code or 0
