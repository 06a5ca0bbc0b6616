"""The terms on which a brief will run, each of which the operator may change."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar

from textual import events
from textual.content import Content
from textual.message import Message
from textual.widget import Widget

from crewlet_tui.console.actions import Action
from crewlet_tui.console.commands import parse_usd
from crewlet_tui.console.widgets.choosing import Tick, seat_choices
from crewlet_tui.console.widgets.dialogs import AskText
from crewlet_tui.console.wired import console_of
from crewlet_tui.wording import one_line
from engine.core.errors import Refused
from engine.runs import pipelines
from engine.runs.drafting import Preview
from engine.runs.evidence import ORIGINS
from engine.runs.options import Options
from store.money import dollars, nanos

ROWS = (
    "Pipeline",
    "Cast",
    "Attempts",
    "Model",
    "Budget",
    "Verify",
    "Setup",
    "Shared paths",
    "Network",
    "Stop for me",
)
_ATTEMPTS = {0: "one; more only if a cheap or free model misses", 1: ""}
_ORIGINS = ORIGINS | {"operator": ""}
_LABEL = 15


def _after(choices: Sequence[Any], current: object, by: int) -> Any:
    return choices[((choices.index(current) if current in choices else 0) + by) % len(choices)]


class Terms(Widget, can_focus=True):
    ALLOW_SELECT = False
    DEFAULT_CSS = "Terms { height: auto; text-wrap: nowrap; text-overflow: ellipsis; }"
    ACTIONS: ClassVar[tuple[Action, ...]] = (
        Action("enter,space,right,l", "change", "Change the term", run=lambda terms: terms.change(1)),
        Action(
            "left,h", "previous", "Take the choice before", run=lambda terms: terms.change(-1), footer=False
        ),
        Action("down,j", "down", "Go to the next term", run=lambda terms: terms.step(1), footer=False),
        Action("up,k", "up", "Go to the term before", run=lambda terms: terms.step(-1), footer=False),
    )

    class Changed(Message):
        pass

    def __init__(self, options: Options) -> None:
        super().__init__()
        self.options = options
        self.preview: Preview | None = None
        self._row = 0
        self._rows_by_line: list[int] = []

    def step(self, by: int) -> None:
        self._row = (self._row + by) % len(ROWS)
        self.refresh()

    async def on_click(self, event: events.Click) -> None:
        if event.y < len(self._rows_by_line):
            self._row = self._rows_by_line[event.y]
            console_of(self).attempt(self.change(1))

    async def change(self, by: int) -> None:
        if (changes := await self._changes(ROWS[self._row], by)) is not None:
            self.options = replace(self.options, **changes)
            self.post_message(self.Changed())

    async def _changes(self, row: str, by: int) -> dict[str, Any] | None:
        app, own = console_of(self), self.options
        shown = self.preview.options if self.preview else own
        if row == "Pipeline":
            choices = [None, *pipelines.available(app.org)]
            return {"pipeline": _after(choices, own.pipeline, by), "until": ""}
        if row == "Cast":
            return await self._pick_builders()
        if row == "Attempts":
            return {"attempts": _after([0, 2, 3, 4, 1], own.attempts, by)}
        if row == "Model":
            return {"model": _after(["", *app.org.file.providers.llm], own.model, by)}
        if row == "Network":
            return {"network": not (shown.network if own.network is None else own.network)}
        if row == "Stop for me":
            names = [stage.name for stage in self.preview.stages[:-1]] if self.preview else []
            if own.pipeline is None and shown.pipeline == pipelines.CHANGE and "plan" not in names:
                names.append("plan")  # the engine then takes the full crew's pipeline, which has one
            names.sort(key=lambda name: name != "plan")
            return {"until": _after(["", *names], own.until, by)}
        if row == "Budget":
            now = f"{shown.budget or app.org.file.budget.run_usd:.2f}"
            text = await app.push_screen_wait(
                AskText("The run's limit, in dollars", now, check=parse_usd, selected=True)
            )
            return None if text is None else {"budget": parse_usd(text)}
        if row == "Verify":
            detail = "The engine runs this on the crew's work. It is remembered for this workspace."
            text = await app.push_screen_wait(
                AskText(
                    "Verify command",
                    self.preview.commands.verify if self.preview else "",
                    detail=detail,
                    placeholder="pytest -q",
                )
            )
            return None if text is None else {"verify": text.strip()}
        if row == "Setup":
            raise Refused("To choose the setup command yourself, give `workspace.setup` in the org file.")
        detail = "Ignored folders that the crew's copy needs, with commas between them."
        text = await app.push_screen_wait(
            AskText("Shared paths", ", ".join(shown.share or ()), detail=detail, placeholder=".venv")
        )
        paths = (path.strip() for path in (text or "").replace("\n", ",").split(","))
        return None if text is None else {"share": tuple(filter(None, paths))}

    async def _pick_builders(self) -> dict[str, Any] | None:
        app = console_of(self)
        builds = [stage for stage in (self.preview.stages if self.preview else ()) if stage.kind == "build"]
        if not builds:
            raise Refused("Only the builders can be changed, and this pipeline has no build stage.")
        title = "Who builds? With nobody ticked, the pipeline's own"
        dialog = Tick(title, seat_choices(app.org.agents), builds[0].seats)
        return None if await app.push_screen_wait(dialog) is None else {"builders": tuple(dialog.ticked)}

    def get_content_height(self, container: object, viewport: object, width: int) -> int:
        return len(self._lines(width))

    def render(self) -> Content:
        return Content("\n").join(self._lines(self.size.width))

    def _lines(self, width: int) -> list[Content]:
        lines, self._rows_by_line = [], []
        for row, (name, value) in enumerate(zip(ROWS, self._values(), strict=True)):
            picked = self.has_focus and row == self._row
            label = Content.styled(
                f"{'▸' if picked else ' '} {name}", "bold $primary" if picked else "$muted"
            )
            for part in value.wrap(max(10, width - _LABEL))[:3] if name == "Cast" else [value]:
                lines.append(label.truncate(_LABEL, pad=True) + part)
                self._rows_by_line.append(row)
                label = Content()
        return lines

    def _values(self) -> list[Content]:
        if self.preview is None:
            return [Content.styled("…", "$muted")] * len(ROWS)
        org, chosen = console_of(self).org, self.preview.options
        found = self.preview.commands
        pipeline = pipelines.available(org).get(chosen.pipeline or "")
        about = (
            "chosen from the brief" if self.options.pipeline is None else pipeline and pipeline.description
        )
        cast = (_noted(f"{stage.name}", ",".join(stage.seats), "\u00a0") for stage in self.preview.stages)
        soft = org.file.budget.soft_usd
        asks = f"asks you at {dollars(nanos(soft))}" * (0 < soft < (chosen.budget or 0))
        return [
            _noted(chosen.pipeline or "", about or ""),
            Content.styled(" › ", "$muted").join(cast),
            _noted(
                str(chosen.attempts or "auto"),
                _ATTEMPTS.get(chosen.attempts, "side by side; the evidence picks one"),
            ),
            _noted(chosen.model, f"{provider.model}, for every seat")
            if (provider := org.file.providers.llm.get(chosen.model))
            else _noted("auto", "as the org file routes each turn"),
            _noted(dollars(nanos(chosen.budget or 0)), asks),
            _noted(
                found.verify or "none",
                _ORIGINS.get(found.verify_by, "") if found.verify else "the crew may choose one",
            ),
            _noted(found.setup, _ORIGINS.get(found.setup_by, ""))
            if found.setup
            else _noted(
                "none", found.spare_setup and f"if the tests need it, you are asked about {found.spare_setup}"
            ),
            _noted(", ".join(chosen.share or ()) or "none", ""),
            _noted("on" if chosen.network else "off", "for the verify command"),
            _noted(f"after {chosen.until}", "to read or edit it") if chosen.until else _noted("no", ""),
        ]


def _noted(value: str, note: str, between: str = "  ") -> Content:
    return Content.assemble(one_line(value), (between + one_line(note), "$muted"))
