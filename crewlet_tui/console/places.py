"""The screens beyond the main one. Each is imported on first use."""

import asyncio
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING, Literal

from crewlet_tui.console.actions import Action

if TYPE_CHECKING:
    from crewlet_tui.console.app import Console
    from crewlet_tui.console.widgets.page import Page


@dataclass(frozen=True)
class Place:
    key: str
    name: str
    help: str
    path: str  # of its class, within this package
    about: Literal["", "run_id", "seat"] = ""  # what on view it is opened with

    def load(self) -> type["Page"]:
        module, name = self.path.rsplit(".", 1)
        page: type[Page] = getattr(import_module(f"{__package__}.{module}"), name)
        return page

    def obstacle(self, app: "Console") -> str:
        if self.about and not getattr(app, self.about):
            return "No seat is on view. Pick one on the floor." if self.about == "seat" else NO_RUN
        return ""


NO_RUN = "There is no run yet. Press b to start one."
PLACES = (
    Place("d", "diff", "Review the run's diff, and apply it", "history.diff.DiffPage", "run_id"),
    Place("/", "search", "Search every brief, round and artifact", "transcript.search.SearchPage"),
    Place("g r", "runs", "Every run, with its stages and artifacts", "history.runs.RunsPage"),
    Place("g t", "time", "The run's timeline: who worked when", "history.timeline.TimelinePage", "run_id"),
    Place("g c", "costs", "Cost by run, seat, model and day", "history.costs.CostsPage"),
    Place("g s", "seat", "The seat's profile, turns, memory and spend", "office.seat.SeatPage", "seat"),
    Place("g m", "mail", "Threads of messages", "office.threads.ThreadsPage"),
    Place("g b", "board", "The work board", "office.board.BoardPage"),
    Place("g p", "pages", "The crew's pages", "office.pages.PagesPage"),
    Place("g a", "schedules", "Schedules, and when each fires next", "office.schedules.SchedulesPage"),
)


def go(app: "Console", name: str, *arguments: str) -> None:
    """Open a place by its name. Without `arguments`, it is about the run or seat on view."""
    place = next(place for place in PLACES if place.name == name)
    given = arguments or ((getattr(app, place.about),) if place.about else ())

    async def open_page() -> None:
        page = await asyncio.to_thread(place.load)
        if type(app.screen) is page:
            await app.pop_screen()
        await app.push_screen(page(*given))

    app.keyboard.after(app.attempt(open_page()))


def _action(place: Place) -> Action:
    run = partial(go, name=place.name)
    return Action(place.key, place.name, place.help, place.obstacle, run, footer=" " not in place.key)


ACTIONS = tuple(map(_action, PLACES))
