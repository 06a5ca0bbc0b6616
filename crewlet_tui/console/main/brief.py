"""The dialog in which the operator writes a brief."""

from statistics import median_low
from typing import ClassVar

from textual import work
from textual.app import ComposeResult
from textual.content import Content
from textual.timer import Timer
from textual.widgets import Rule, Static

from crewlet_tui.console import commands
from crewlet_tui.console.actions import Action
from crewlet_tui.console.main.drafts import Drafts
from crewlet_tui.console.main.terms import Terms
from crewlet_tui.console.widgets.dialogs import Dialog
from crewlet_tui.console.widgets.textbox import TextBox
from crewlet_tui.console.wired import console_of
from crewlet_tui.wording import one_line
from engine.core.errors import Refused
from engine.runs.options import Options
from store.database import Store
from store.money import dollars

_PAUSE_SECONDS = 0.25  # in the typing, before the terms are worked out again
_PAST_COSTS = """
SELECT sum(c.cost), sum(c.cost IS NULL)
FROM (SELECT id FROM runs WHERE pipeline = ? AND status = 'done' ORDER BY rowid DESC LIMIT 10) r
JOIN charges c ON c.run_id = r.id AND c.status IN ('settled', 'estimated') GROUP BY r.id
"""


async def past_costs(store: Store, pipeline: str) -> str:
    costs = sorted(cost for cost, unpriced in await store.rows(_PAST_COSTS, pipeline) if not unpriced)
    if len(costs) < 2:
        return f"The last {pipeline} run cost {dollars(costs[0])}." if costs else ""
    span = f"{dollars(costs[0])} to {dollars(costs[-1])}, median {dollars(median_low(costs))}"
    return f"The last {len(costs)} {pipeline} runs cost {span}."


class BriefDialog(Dialog[None]):
    DEFAULT_CSS = """
    BriefDialog > .frame { width: 100; padding: 0 1; }
    BriefDialog TextBox, BriefDialog TextBox:focus { min-height: 4; max-height: 30vh; margin: 1 1 0 1; }
    BriefDialog Rule.-horizontal { margin: 0; color: $line; }
    BriefDialog .note { padding: 0 2; color: $muted; }
    """
    ACTIONS: ClassVar[tuple[Action, ...]] = (
        Action("enter,ctrl+s", "start", "Start the run. Among the terms, only ctrl+s does"),
        Action("tab,shift+tab", "terms", "Go between the brief and its terms"),
        Action("escape", "keep draft", "Close the dialog, and keep the draft"),
    )

    def __init__(self, drafts: Drafts) -> None:
        super().__init__()
        self._drafts = drafts
        self._box = TextBox(
            drafts.texts.get("brief", ""), "What should the crew do? @ names a file or a seat."
        )
        self._terms = Terms(drafts.options or Options())
        self._note = Static(classes="note")
        self._pause: Timer | None = None

    def compose(self) -> ComposeResult:
        with self.frame("New brief") as frame:
            frame.border_subtitle = "Enter starts · Tab changes the terms"
            yield self._box
            yield self._box.menu
            yield Rule()
            yield self._terms
            yield self._note

    def on_mount(self) -> None:
        self.set_focus(self._box)
        console_of(self).attempt(self._look_round())

    def on_text_area_changed(self) -> None:
        if self._pause:
            self._pause.stop()
        self._pause = self.set_timer(_PAUSE_SECONDS, self.on_terms_changed)

    def on_terms_changed(self) -> None:
        self._preview()

    def action_terms(self) -> None:
        self.set_focus(self._terms if self.focused is self._box else self._box)

    def action_keep_draft(self) -> None:
        self._drafts.texts["brief"], self._drafts.options = self._box.draft, self._terms.options
        self.close(None)

    def action_start(self) -> None:
        app = console_of(self)
        if self._box.text.strip() and self.is_active:
            self.action_keep_draft()
            app.attempt(commands.start(app, self._box.text, self._terms.options, remember=True))

    async def _look_round(self) -> None:
        await self._drafts.equip(self._box, "brief")
        if self.is_attached:
            self.on_terms_changed()

    @work(exclusive=True)
    async def _preview(self) -> None:
        crew, options = console_of(self).crew, self._terms.options
        if not self._drafts.snapshot:
            return
        try:
            self._terms.preview = preview = await crew.preview(self._box.text, options, self._drafts.snapshot)
            note = Content(one_line(await past_costs(crew.store, preview.options.pipeline or "")))
        except Refused as refusal:
            note = Content.styled(one_line(str(refusal)), "$state-error")
        if options.attach:
            note = (
                Content(one_line(f"Attached: {', '.join(path.name for path in options.attach)}.") + " ")
                + note
            )
        self._terms.refresh(layout=True)
        self._note.update(note)
