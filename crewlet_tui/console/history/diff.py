"""Reviewing a run's diff, and taking it."""

import asyncio
import re
from collections.abc import Awaitable, Callable
from typing import ClassVar, TypeVar

from rich.cells import cell_len, set_cell_size
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.content import Content

from crewlet_tui.console.actions import Action
from crewlet_tui.console.history import evidence
from crewlet_tui.console.history.hunks import Patch, PatchView, counts, tally
from crewlet_tui.console.history.reader import ReaderPage
from crewlet_tui.console.look import short_path, spread
from crewlet_tui.console.widgets import asking
from crewlet_tui.console.widgets.dialogs import AskText
from crewlet_tui.console.widgets.flow import Part, Prose
from crewlet_tui.console.widgets.page import LivePage, run_of
from crewlet_tui.console.widgets.rows import Picker
from crewlet_tui.export.patch import read_patch
from crewlet_tui.wording import counted, doubts, headline, one_line
from engine.core.errors import Refused
from engine.core.events import Event
from engine.core.text import gist
from engine.runs.candidates import as_attempt
from engine.runs.options import checked_text
from engine.runs.results import find_run
from engine.workspace.workspace import Change
from store.records import Check, Run, Stage
from store.reports import run_detail

T = TypeVar("T")
_LETTERS = {"added": ("A ", "$state-done"), "modified": ("M ", "$muted"), "deleted": ("D ", "$state-error")}


def _needs(*conditions: Callable[[Run], str]) -> Callable[["DiffPage"], str]:
    def why_not(page: "DiffPage") -> str:
        if page.shown is None:
            return "The diff has not been read."
        if page.attempt and conditions:
            return "This attempt is only for comparing. Press t until the run's result is on view."
        return next((why for condition in conditions if (why := condition(page.shown))), "")

    return why_not


def _no_attempts(page: "DiffPage") -> bool:
    return not (page.shown and page.shown.candidates)


def _changed(run: Run) -> str:
    return "This run has changed no files." * (run.head == run.base)


def _at_rest(run: Run) -> str:
    return "The run is still going. Wait for it, or pause it." * (run.status == "running")


def _unapplied(run: Run) -> str:
    return "This diff is already applied. Press u to undo that." * (run.applied == run.head)


def _applied(run: Run) -> str:
    return "This diff is not applied, so there is nothing to undo." * (not run.applied)


def _ended(run: Run) -> str:
    return f"The run is {run.status}. Steer it, or let it end first." * (run.status in ("running", "paused"))


class DiffPage(LivePage):
    TITLE = "Diff"
    AUTO_FOCUS = "#patch"
    DEFAULT_CSS = """
    DiffPage #side { width: 28%; min-width: 30; max-width: 56; }
    DiffPage #files { height: auto; min-height: 4; max-height: 55%; }
    DiffPage #evidence { height: 1fr; }
    DiffPage #patch { width: 1fr; }
    DiffPage.-zoomed #side { display: none; }
    """
    ACTIONS: ClassVar[tuple[Action, ...]] = (
        Action("A", "apply", "Put these changes in your files", _needs(_changed, _at_rest, _unapplied)),
        Action("u", "undo", "Take them out of your files again", _needs(_applied, _at_rest)),
        Action("B", "branch", "Commit them to a new branch; your files stay", _needs(_changed, _at_rest)),
        Action("r", "revise", "Write a note, and a builder goes on from this work", _needs(_ended)),
        Action("t", "next attempt", "Show the next attempt's diff and evidence", hidden=_no_attempts),
        Action("n,],right", "next file", "Go to the next file", run=lambda page: page.files.move(1)),
        Action(
            "N,[,left", "previous file", "Go to the file before", run=lambda p: p.files.move(-1), footer=False
        ),
        Action("escape", "back", "Go back"),
        Action("v", "evidence", "Read the verify output and the reviewers' verdict", _needs()),
        Action("z", "zoom", "Give the diff the whole screen"),
        Action("enter", "read", "Move to the diff", run=lambda p: p.set_focus(p.view), footer=False),
        Action("c", "copy", "Copy this file's patch", _needs(_changed), footer=False),
        Action("d", "reload", "Read the run again", run=lambda page: page.reload(at_once=True), footer=False),
    )

    def __init__(self, run_id: str, attempt: str = "") -> None:
        super().__init__()
        self.run_id, self.attempt = run_id, int(attempt or 0)
        self.shown: Run | None = None  # a copy of the record, as the operator is seeing it
        self.files: Picker[Change] = Picker("Files", _draw_file, lambda c: c.path, self._chose, id="files")
        self.view = PatchView(self._scrolled)
        self._evidence = Prose("Evidence", id="evidence")
        self._refusal = ""
        self._others: list[int] = []  # the attempts that are not the run's result

    def compose(self) -> ComposeResult:
        with Horizontal():
            with Vertical(id="side"):
                yield self.files
                yield self._evidence
            yield self.view

    def on_crew_event(self, event: Event) -> None:
        if isinstance(event, Run | Stage | Check) and run_of(event) == self.run_id:
            self.reload()

    async def load(self) -> None:
        run = await find_run(self.crew.store, self.run_id)
        detail = await run_detail(self.crew.store, run)
        self._others = [one["number"] for one in run.candidates if one["commit"] != run.head]
        self.attempt = attempt = self.attempt if self.attempt in self._others else 0
        run = as_attempt(run, attempt) if attempt else run
        about = evidence.of_attempt(detail, run) if attempt else evidence.of_work(detail)
        which = f", attempt {attempt} of {len(run.candidates)}:" if attempt else ""
        self.sub_title = f"#{run.id}{which} {headline(run.brief)}"
        if not self.shown or self.shown.head != run.head:
            await self._read_patch(run)
        self.shown = run
        refusal = Part(self._refusal and f"✗ {self._refusal}", tone="error")
        self._evidence.read([refusal, *about])

    async def _read_patch(self, run: Run) -> None:
        files = await read_patch(self.crew.store, self.crew.workspace, run)
        if not files:
            self.files.say("None.")
            self.files.border_title = "Files"
            self.view.border_title = self.view.border_subtitle = ""
            later = "Changes show here as each builder's work is merged."
            nothing = (
                f"Run #{run.id} has changed no files. {later if _ended(run) else 'Press r to ask again.'}"
            )
            self.view.say("This attempt changed no files." if self.attempt else nothing)
            return
        patch = await asyncio.to_thread(Patch.read, files)
        changes = patch.changes
        total = tally(sum(c.added for c in changes), sum(c.removed for c in changes))
        self.files.border_title = Content.assemble(counted(len(changes), "file"), " ", total).rstrip()
        self.files.show(changes)
        self.view.open(patch)
        self._name_file()

    def fail(self, cause: str) -> None:
        self.shown = None
        super().fail(cause)

    def _chose(self) -> None:
        self.view.go_to(self.files.index)
        self._name_file()

    def _scrolled(self, file: int) -> None:
        if file != self.files.index:
            self.files.point_at(file)
            self._name_file()

    def _name_file(self) -> None:
        if change := self.files.current:
            self.view.border_title = Content(one_line(change.path))
            self.view.border_subtitle = f"{self.files.index + 1:,} of {len(self.files.rows):,}"

    def action_next_attempt(self) -> None:
        self.attempt = next((number for number in self._others if number > self.attempt), 0)
        self._evidence.put_on_top(0)
        self.reload(at_once=True)

    def action_zoom(self) -> None:
        self.set_focus(self.view)
        self.toggle_class("-zoomed")

    def action_evidence(self) -> None:
        self.app.push_screen(ReaderPage(self.run_id, "Evidence", self._evidence.parts))

    def action_copy(self) -> None:
        self.app.copy("".join(self.view.patch.parts[self.files.index : self.files.index + 1]))

    async def action_apply(self) -> None:
        if not (seen := self.shown):
            return
        where = short_path(self.crew.workspace.root)
        question = f"Apply run #{seen.id} to {where}? Its diff has {counted(len(self.files.rows), 'file')}."
        warnings = [gist(doubt, 340) for doubt in doubts(seen)]  # so that the question fits in 24 rows
        if await asking.confirm(self.app, "\n\n".join([*warnings, question])):
            changes = await self._take(seen, self.crew.results.apply)
            done = f"Applied {counted(len(changes), 'file')}. Press u to undo."
            self.notify(done if changes else "Your files already had these changes.")

    async def action_undo(self) -> None:
        if (seen := self.shown) and await asking.confirm(
            self.app, f"Take the changes of run #{seen.id} out of your files?"
        ):
            changes = await self._take(seen, self.crew.results.undo)
            self.notify(f"Undone in {counted(len(changes), 'file')}.")

    async def action_branch(self) -> None:
        if not (seen := self.shown):
            return
        slug = "-".join(re.findall(r"\w+", headline(seen.brief, 60).lower())[:5])
        about = "The diff alone is committed on top of your HEAD. Your files stay as they are."
        name = await self.app.push_screen_wait(
            AskText(
                "Commit to a new branch",
                f"crew/{seen.id}-{slug}".rstrip("-"),
                detail="\n".join([*doubts(seen), about]),
            )
        )
        if name is not None:
            commit = await self._take(seen, lambda run: self.crew.results.branch(run, name.strip()))
            self.notify(f"Committed {commit[:8]} to the branch {name.strip()}.")

    async def action_revise(self) -> None:
        note = await self.app.push_screen_wait(
            AskText(
                f"Revise run #{self.run_id}",
                draft=(kind := f"revision {self.run_id}"),
                placeholder="What should change?",
                detail="A builder goes on from this work, within the run's budget. You get one diff of all.",
                check=lambda text: checked_text(text, "note"),
            )
        )
        if note is not None:
            with self.app.main.drafts.sending(kind, note, "r"):
                await self.crew.revise(self.run_id, note)
            self.app.show_run(self.run_id)

    async def _take(self, seen: Run, command: Callable[[Run], Awaitable[T]]) -> T:
        """Only the work that the operator was asked about is taken. A refusal stays on the screen."""
        self._refusal = ""
        try:
            run = await self.crew.runs.get(seen.id)
            if run.head != seen.head:
                raise Refused("The work changed while you were deciding, so nothing was done. Read it again.")
            return await command(run)
        except Refused as refusal:
            self._refusal = str(refusal)
            raise
        finally:
            self._evidence.put_on_top(0)
            self.reload(at_once=True)


def _draw_file(change: Change, width: int) -> Content:
    """A long path loses its start, since its end tells files apart."""
    path, right = one_line(change.path[-400:]), counts(change)
    room = max(2, width - right.cell_length - 3)
    if cell_len(path) > room:
        path = "…" + set_cell_size(path[::-1], room - 1)[::-1]
    return spread(Content.assemble(_LETTERS[change.status], path), right, width)
