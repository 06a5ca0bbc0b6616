"""Taking a choice from the operator."""

from collections.abc import Mapping, Sequence
from typing import ClassVar

from textual.app import ComposeResult
from textual.content import Content

from crewlet_tui.console.actions import Action
from crewlet_tui.console.widgets.dialogs import Dialog
from crewlet_tui.console.widgets.rows import Picker
from crewlet_tui.wording import one_line
from engine.org.chart import Seat


class Choose(Dialog[str | None]):
    LIST: ClassVar[type[Picker[str]]] = Picker
    DEFAULT_CSS = """
    Choose > .frame { padding: 0 1; }
    Choose Picker { height: auto; max-height: 16; background: $surface; scrollbar-size-vertical: 1; }
    """
    ACTIONS: ClassVar[tuple[Action, ...]] = (
        Action("enter", "choose", "Take this one"),
        Action("escape", "cancel", "Leave it as it is", run=lambda dialog: dialog.close(None)),
    )

    def __init__(self, title: str, choices: Mapping[str, Content], at: str = "") -> None:
        super().__init__()
        self._heading, self._choices, self._at = title, choices, at
        self._picker: Picker[str] = self.LIST("", self._draw, str)
        self._picker.remove_class("pane")

    def compose(self) -> ComposeResult:
        with self.frame(self._heading):
            yield self._picker

    def on_mount(self) -> None:
        self._picker.show(list(self._choices), self._at)
        self.set_focus(self._picker)

    def _draw(self, choice: str, width: int) -> Content:
        return self._choices[choice]

    def action_choose(self) -> None:
        self.close(self._picker.current)


class _Boxes(Picker[str]):
    ACTIONS: ClassVar[tuple[Action, ...]] = (
        Action("space", "tick", "Take this one too, or leave it out", run=lambda boxes: boxes.screen.tick()),
    )


class Tick(Choose):
    """Several choices. Unless it closes with None, they are in `ticked`."""

    LIST = _Boxes
    ACTIONS: ClassVar[tuple[Action, ...]] = (
        Action("enter", "accept", "Take those that are ticked", run=lambda dialog: dialog.action_choose()),
    )

    def __init__(self, title: str, choices: Mapping[str, Content], ticked: Sequence[str]) -> None:
        super().__init__(title, choices, next(iter(ticked), ""))
        self.ticked = list(ticked)

    def _draw(self, choice: str, width: int) -> Content:
        box = ("[✓] ", "bold $primary") if choice in self.ticked else ("[ ] ", "$muted")
        return Content.assemble(box, super()._draw(choice, width))

    def tick(self) -> None:
        if choice := self._picker.current:
            (self.ticked.remove if choice in self.ticked else self.ticked.append)(choice)
            self._picker.show(self._picker.rows)


def seat_choices(seats: list[Seat]) -> dict[str, Content]:
    def line(seat: Seat) -> Content:
        name = Content(one_line(f"{seat.name} @{seat.handle}")).truncate(30, ellipsis=True, pad=True)
        return name + Content.styled(
            f" {'a person' if seat.kind == 'human' else one_line(seat.role.goal)}", "$muted"
        )

    return {seat.handle: line(seat) for seat in seats}
