"""Every run, and what the selected one did."""

from collections.abc import Callable
from typing import ClassVar

from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.content import Content

from crewlet_tui.console import commands, places
from crewlet_tui.console.actions import Action
from crewlet_tui.console.history import outline, saving
from crewlet_tui.console.history.outline import Entry
from crewlet_tui.console.history.reader import ReaderPage, whole
from crewlet_tui.console.look import badge, spread, when
from crewlet_tui.console.widgets.dialogs import AskText
from crewlet_tui.console.widgets.flow import Prose
from crewlet_tui.console.widgets.page import LivePage, run_of
from crewlet_tui.console.widgets.rows import LOADING, Picker
from crewlet_tui.wording import counted, headline, one_line, standing, terms, verification
from engine.core.events import Event
from store.records import Approval, Artifact, Charge, Check, Run, Stage, Turn
from store.reports import RunDetail, Spend, list_runs, run_detail

PAGE = 50
Listed = tuple[Run, Spend]


def _needs_run(*statuses: str, otherwise: str = "") -> Callable[["RunsPage"], str]:
    def why_not(page: "RunsPage") -> str:
        if not page.runs.current:
            return "There is no run to choose."
        run = page.selected
        return (
            f"Run #{run.id} is {run.status}. {otherwise}" if statuses and run.status not in statuses else ""
        )

    return why_not


def _needs_stage(page: "RunsPage") -> str:
    return "" if page.entry and page.entry.stage else "Choose a stage to fork from: Enter, then ↓."


def _needs_artifact(page: "RunsPage") -> str:
    return "" if page.artifact else "Choose a finished stage, or its artifact, to edit: Enter, then ↓."


class RunsPage(LivePage):
    TITLE = "Runs"
    DEFAULT_CSS = """
    RunsPage #lists { width: 11fr; }
    RunsPage #runs { height: auto; min-height: 4; max-height: 35%; }
    RunsPage #outline { height: 1fr; }
    RunsPage #preview { width: 9fr; }
    RunsPage.-narrow #preview { display: none; }
    """
    ACTIONS: ClassVar[tuple[Action, ...]] = (
        Action("enter", "open", "Enter the run; open a turn; read an artifact or a check", _needs_run()),
        Action("d", "diff", "Review this run's diff", _needs_run(), lambda page: page.go("diff")),
        Action(
            "t,g t", "timeline", "Who worked when in this run", _needs_run(), lambda page: page.go("time")
        ),
        Action(
            "r",
            "resume",
            "Go on with a paused, failed or cancelled run",
            _needs_run("paused", "failed", "cancelled", otherwise="There is nothing to resume."),
        ),
        Action(
            "x",
            "cancel",
            "Cancel the run, with confirmation",
            _needs_run("running", "paused", otherwise="There is nothing to cancel."),
        ),
        Action("f", "fork", "Start a new run from the chosen stage, with a note", _needs_stage),
        Action("e", "edit", "Edit the chosen stage's artifact in $EDITOR", _needs_artifact),
        Action("E", "export", "Save the run as HTML or Markdown", _needs_run()),
        Action("escape", "back", "Back to the list of runs, then to the screen before"),
        Action("w", "watch", "Show this run on the main screen", _needs_run()),
        Action("c", "copy", "Copy the chosen row's text", _needs_run(), footer=False),
    )

    def __init__(self, run_id: str = "") -> None:
        super().__init__()
        self.runs: Picker[Listed] = Picker("Runs", self._draw, lambda row: row[0].id, self._chose, id="runs")
        self.outline: Picker[Entry] = Picker(
            "Run", outline.draw, lambda entry: entry.key, self._preview, id="outline"
        )
        self._prose = Prose("", id="preview")
        self._wanted = run_id  # to select, once it is listed
        self._listed: dict[str, Listed] = {}
        self._changed: set[str] = set()
        self._oldest, self._more = "", True
        self._detail: RunDetail | None = None

    def compose(self) -> ComposeResult:
        with Horizontal():
            with Vertical(id="lists"):
                yield self.runs
                yield self.outline
            yield self._prose

    def on_mount(self) -> None:
        self.watch(self.runs, "scroll_y", self._chose, init=False)  # the wheel pages too

    @property
    def selected(self) -> Run:
        return self.runs.rows[self.runs.index][0]

    @property
    def entry(self) -> Entry | None:
        """The outline's row, once the operator has entered the run and it is the run that they chose."""
        current = self._detail and self.runs.current and self._detail.run.id == self.selected.id
        return self.outline.current if current and not self.runs.has_focus else None

    @property
    def artifact(self) -> Artifact | None:
        stage = self.entry and self.entry.stage
        made = self._detail.artifacts_of(stage) if self._detail and stage else []
        return next((artifact for artifact in made if not artifact.path), None)

    def on_crew_event(self, event: Event) -> None:
        if isinstance(event, Run | Stage | Turn | Artifact | Check | Approval | Charge) and run_of(event):
            self._changed.add(run_of(event))
            self.reload()

    def on_descendant_focus(self) -> None:
        self._preview()

    async def load(self) -> None:
        store = self.crew.store
        while self._more and (self._near_the_end or (self._wanted and self._wanted not in self._listed)):
            page = await list_runs(store, PAGE, self._oldest)
            self._listed |= {run.id: (run, spend) for run, spend in page}
            self._oldest, self._more = page[-1][0].id if page else "", len(page) == PAGE
        changed, self._changed = self._changed, set()
        details = {id: await self._read_run(id) for id in changed}
        self.runs.show(sorted(self._listed.values(), key=lambda row: -int(row[0].id)), self._wanted or None)
        self._wanted = ""
        self.sub_title = counted(len(self._listed), "run") + " and more" * self._more
        if not self._listed:
            self.runs.say("No run yet. Press Esc, then b, to give the crew a brief.")
            self.outline.say("A run's stages, turns, checks and artifacts will show here.")
            self._prose.say("What you choose on the left will show here.")
        elif (id := self.selected.id) in details or not self._detail or self._detail.run.id != id:
            self._show(details.get(id) or await self._read_run(id))

    @property
    def _near_the_end(self) -> bool:
        return len(self._listed) - max(self.runs.index, self.runs.scroll_offset.y) < PAGE // 2

    async def _read_run(self, id: str) -> RunDetail:
        detail = await run_detail(self.crew.store, await self.crew.runs.get(id))
        self._listed[id] = detail.run, detail.spend
        return detail

    def _show(self, detail: RunDetail) -> None:
        run = detail.run
        if self._detail and self._detail.run.id != run.id:
            self.outline.say(LOADING)
        self._detail = detail
        origin = f" · forked from #{run.forked_from}" * bool(run.forked_from)
        self.outline.border_title = Content(one_line(f"#{run.id} · {terms(run)}{origin}"))
        self.outline.show(outline.entries(detail))
        self._preview()

    def fail(self, cause: str) -> None:
        self._detail = None
        super().fail(cause)

    def _chose(self) -> None:
        self.reload(at_once=True)

    def _preview(self) -> None:
        if entry := self.entry or next(iter(self.outline.rows), None):
            title = Content(one_line(entry.title))
            if entry.parts != self._prose.parts:
                self._prose.put_on_top(0)
            self._prose.border_title = title
            self._prose.read(entry.parts)

    def _draw(self, row: Listed, width: int) -> Content:
        run, spend = row
        digits = len(self.runs.rows[0][0].id)
        if (standing(run), run.verification) == ("done", "tests_changed"):
            status = badge(run.verification, verification(run)) + " "
        else:
            status = badge(standing(run)).truncate(14, pad=True)
        left = Content.assemble((f"#{run.id:<{digits}} ", "$muted"), status, headline(run.brief))
        right = f"{'applied  ' * bool(run.applied)}{when(self.app.org, run.created_at)} {spend.text:>8}"
        return spread(left, Content.styled(right, "$muted"), width)

    def go(self, place: str) -> None:
        attempt = [str(self.entry.attempt)] if place == "diff" and self.entry and self.entry.attempt else []
        places.go(self.app, place, self.selected.id, *attempt)

    def action_back(self) -> None:
        if self.runs.has_focus:
            super().action_back()
        else:
            self.set_focus(self.runs)

    def action_open(self) -> None:
        match entry := self.entry:
            case None:
                self.set_focus(self.outline)
            case Entry(record=Turn(id=turn_id)):
                self.app.show_turn(turn_id)
            case Entry(record=Approval()):
                self.app.action_requests()
            case Entry(record=Artifact(path=path)) if path:
                self.go("diff")
            case _:
                self.app.push_screen(ReaderPage(self.selected.id, entry.title, entry.parts))

    def action_watch(self) -> None:
        self.app.show_run(self.selected.id)

    def action_copy(self) -> None:
        self.app.copy(whole(self.entry.parts) if self.entry else self.selected.brief)

    async def action_resume(self) -> None:
        await commands.resume(self.app, await self.crew.runs.get(self.selected.id))

    async def action_cancel(self) -> None:
        await commands.cancel_run(self.app, self.selected)

    async def action_fork(self) -> None:
        if not (stage := self.entry and self.entry.stage):
            return
        note = await self.app.push_screen_wait(
            AskText(
                f"Fork run #{stage.run_id} from {stage.name}",
                placeholder="A note for the crew, or nothing",
                detail="A new run starts at this stage, with its own budget. Earlier stages are reused free.",
            )
        )
        if note is not None:
            self.app.show_run((await self.crew.fork(stage.run_id, stage.name, note)).id)

    async def action_edit(self) -> None:
        if artifact := self.artifact:
            await commands.edit_artifact(self.app, artifact)

    async def action_export(self) -> None:
        await saving.save_export(self.app, self.selected.id)
