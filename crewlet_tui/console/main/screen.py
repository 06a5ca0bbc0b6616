"""The main screen: the floor, the turn, the budget and what needs you."""

from typing import TYPE_CHECKING, ClassVar

from textual import events
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.screen import Screen
from textual.widget import Widget

from crewlet_tui.console import commands
from crewlet_tui.console.actions import Action
from crewlet_tui.console.floor.pane import Floor
from crewlet_tui.console.main import obstacles
from crewlet_tui.console.main.budget import Budget
from crewlet_tui.console.main.drafts import Drafts
from crewlet_tui.console.main.needs import NeedsPane
from crewlet_tui.console.main.runbar import DemoHint, RunBar
from crewlet_tui.console.main.view import View
from crewlet_tui.console.main.welcome import Welcome
from crewlet_tui.console.transcript.pane import TurnPane
from crewlet_tui.console.widgets.footer import Footer
from crewlet_tui.console.widgets.header import Header
from engine.core.events import Activity, CommandOutput, Delta, Event, OrgReloaded
from engine.models.access import missing_keys
from store.records import Run

if TYPE_CHECKING:
    from crewlet_tui.console.app import Console
    from crewlet_tui.console.main.composer import Composer

DEMO = "demo"  # the app's result when the operator asks for the demo
_PANES = ("the floor", "the turn", "the budget", "what needs you")


def _focus(number: int, pane: str) -> Action:
    return Action(
        str(number), f"pane {number}", f"Go to {pane}", run=lambda m: m.focus_pane(number), footer=False
    )


class MainScreen(Screen[None]):
    AUTO_FOCUS = "Floor"
    ACTIONS: ClassVar[tuple[Action, ...]] = (
        Action(
            "escape",
            "go back",
            "Return to the screen that sent you here",
            run=lambda main: main.console.trail.go_back(),
            hidden=lambda main: not main.console.trail.pages or main.zoomed or main.focused is main.needs,
        ),
        Action("D", "demo", "With no key set: watch the demo", hidden=lambda main: not main.keyless),
        Action("b", "brief", "Write a brief, and start a run", obstacles.cannot_spend),
        Action("s", "steer", "Send a note to the turn on view", obstacles.cannot_steer),
        Action("m", "message", "Message the seat on view", obstacles.cannot_spend),
        Action(
            "p",
            "pause",
            "Pause the run. Pressed again, it cuts short the calls in flight",
            obstacles.cannot_pause,
            lambda main: commands.pause(main.console),
            hidden=lambda main: not obstacles.is_running(main),
        ),
        Action("p", "resume", "Resume a paused, failed or cancelled run", hidden=obstacles.is_running),
        Action("x", "cancel", "Cancel the run", obstacles.cannot_cancel, footer=False),
        Action("F", "follow", "Follow the newest work again", hidden=lambda main: main.following),
        Action("[", "earlier turn", "Show the turn before, of the run or the picked seat", footer=False),
        Action("]", "later turn", "Show the turn after", footer=False),
        *(_focus(number, pane) for number, pane in enumerate(_PANES, 1)),
        Action("tab", "next pane", "Go to the next pane", footer=False),
        Action("z", "zoom", "Give the pane the whole screen, or give it back", footer=False),
        Action("escape", "back", "Leave the zoom or the requests", footer=False),
    )
    composer: "Composer"  # once the crew is open

    def __init__(self, console: "Console") -> None:
        super().__init__()
        self.console = console
        self.floor, self.turn, self.budget, self.needs = Floor(), TurnPane(), Budget(), NeedsPane()
        self.welcome = Welcome()
        self.drafts = Drafts(console)
        self.view = View(console, self._show, self._held)
        self.keyless = bool(missing_keys(console.org))
        self.zoomed = False
        self._home: Widget = self.floor  # where the focus returns to
        self._office_stale = False
        self._lines: list[Widget] = [Header(), RunBar(), *([DemoHint()] if console.launch.demo else [])]

    def compose(self) -> ComposeResult:
        yield from self._lines[:2]
        with Horizontal(id="panes"):
            yield Vertical(self.floor, self.budget, id="left")
            yield Vertical(self.welcome, self.turn, self.needs, id="right")
        yield from self._lines[2:]
        yield Footer()

    def on_mount(self) -> None:
        self._arrange()

    async def begin(self) -> None:
        from crewlet_tui.console.main.composer import Composer  # not needed for the first frame

        app = self.console
        self.composer = Composer()
        await self.query_one("#right").mount(self.composer, before=self.needs)
        if await app.crew.store.last(Run):
            await self.view.pick_run("last")
        await app.crew.open_office(schedules=True)
        await self.read_office()
        if app.first_brief:
            app.attempt(commands.start(app, app.first_brief, app.first_options, remember=False))
        app.repaint()

    async def read_office(self) -> None:
        office, scene = self.console.crew.office, self.console.scene
        scene.mail, scene.paused_seats = await office.waiting(), set(office.paused)
        scene.armed = [(schedule.name, schedule.next_at) for schedule in office.armed()]
        self.console.repaint_soon()

    def feed(self, event: Event) -> None:
        self.turn.feed(event)
        if isinstance(event, Delta | Activity | CommandOutput):
            return
        self.view.feed(event)
        self.budget.feed(event)
        self._office_stale |= event.type in ("mail", "turn", "setting", "org_reloaded")
        if isinstance(event, OrgReloaded):
            self.keyless = bool(missing_keys(self.console.org))
            self._arrange()

    def redraw(self) -> None:
        if self._office_stale:
            self._office_stale = False
            self.console.attempt(self.read_office())
        if self.is_current:
            for pane in (self.floor, self.budget, self.needs):
                pane.redraw()
            for line in self._lines:
                line.refresh()
            self.refresh_bindings()

    def on_screen_resume(self) -> None:
        self.redraw()

    @property
    def following(self) -> bool:
        return self.view.follows == "crew" and self.turn.following

    @property
    def _panes(self) -> list[Widget]:
        return [
            self.floor,
            self.welcome if self.keyless and not self.view.turn else self.turn,
            self.budget,
            self.needs,
        ]

    def focus_pane(self, number: int) -> None:
        self._focus(self._panes[number - 1])
        if self.focused is self.needs:
            self.needs.point_at()

    def focus_requests(self, id: str = "") -> None:
        if self.console.scene.needs:
            self._focus(self.needs)
            self.needs.point_at(id)
        else:
            self.console.notify("Nothing needs you.", timeout=2)

    def focus_back(self) -> None:
        self._focus(self._home if self._home in self._panes else self.floor)

    def on_descendant_focus(self, event: events.DescendantFocus) -> None:
        if event.widget is self.focused and event.widget in self._panes[:3]:
            self._home = event.widget
        if self.focused in self._panes and self.console.ready.is_set() and self.composer.display:
            self.composer.close()

    def on_turn_pane_followed(self) -> None:
        self.view.catch_up()
        self.refresh_bindings()

    def action_demo(self) -> None:
        self.console.exit(DEMO)

    def action_brief(self) -> None:
        from crewlet_tui.console.main.brief import BriefDialog

        self.console.push_screen(BriefDialog(self.drafts))

    def action_steer(self) -> None:
        self._compose_for(self.view.turn.seat if self.view.turn else "", steer=True)

    def action_message(self) -> None:
        org = self.console.org
        self._compose_for(self.view.seat if self.view.seat in org.seats else org.lead.handle, steer=False)

    async def action_resume(self) -> None:
        if run := self.view.run:
            await commands.resume(self.console, run)

    async def action_cancel(self) -> None:
        if run := self.view.run:
            await commands.cancel_run(self.console, run)

    def action_follow(self) -> None:
        self.console.trail.forget()
        if not self.turn.following:
            self.turn.action_last()
        self.view.follow()

    async def action_earlier_turn(self) -> None:
        await self.view.step(-1)

    async def action_later_turn(self) -> None:
        await self.view.step(1)

    def action_next_pane(self) -> None:
        at = self._panes.index(self.focused) if self.focused in self._panes else 2
        self.focus_pane((at + 1) % len(_PANES) + 1)

    def action_zoom(self) -> None:
        self.zoomed = not self.zoomed
        self._arrange()

    def action_back(self) -> None:
        self.zoomed = False
        self.focus_back()

    def _compose_for(self, seat: str, *, steer: bool) -> None:
        if self.zoomed:
            self.focus_pane(2)
        self.composer.open(seat, self.view.turn if steer else None)

    def _focus(self, pane: Widget) -> None:
        self._arrange(pane)
        self.set_focus(pane, scroll_visible=False)
        if pane is not self.needs:
            self._home = pane

    def _arrange(self, chosen: Widget | None = None) -> None:
        panes = self._panes
        chosen = chosen or (self.focused if self.focused in panes else panes[1])
        for pane in (*panes, self.welcome, self.turn):
            pane.display = pane is chosen if self.zoomed else pane in panes
        self.query_one("#left").display = self.floor.display or self.budget.display
        self.query_one("#right").display = not (self.zoomed and chosen in (self.floor, self.budget))
        self.set_class(self.zoomed, "-zoomed")
        self.set_class(len(self.console.org.seats) < 4, "-few")

    def _show(self, turn_id: str, round_id: str) -> None:
        self.turn.show(turn_id, round_id)
        if self.keyless:
            self._arrange()

    def _held(self) -> bool:
        """The turn stays while the operator reads back in it, or writes to it."""
        return not self.turn.following or (self.console.ready.is_set() and self.composer.display)
