"""The exact prompt of a phase, by its outline."""

from collections.abc import Iterator
from functools import partial

from textual.app import ComposeResult

from crewlet_tui.console.text.lines import Line, indent, plain, spread
from crewlet_tui.console.transcript import entries
from crewlet_tui.console.transcript.block import PART, Block, arrow, further_parts
from crewlet_tui.console.transcript.view import BlockView
from crewlet_tui.console.widgets.page import Page
from crewlet_tui.wording import counted, one_line
from store.records import Json, Message, Phase

Sections = list[tuple[str, str]]  # title and text
_BAR = 16


def sections(text: str, outline: list[Json]) -> Sections:
    """The outline tiles the text in bytes. The last section takes whatever is left."""
    data, found, at = text.encode(), [], 0
    for entry in outline:
        end = len(data) if entry is outline[-1] else at + entry["bytes"]
        found.append((entry["title"], data[at:end].decode(errors="replace")))
        at = end
    return found or [(one_line(text, 60), text)] * bool(text)


def _draw_whole(width: int, title: str, size: int) -> list[Line]:
    return [spread([(title, "bold keyword")], [(counted(size, "byte"), "muted")], width, "─")]


def _draw_section(width: int, title: str, text: str, largest: int, open: bool) -> list[Line]:
    size = len(text.encode())
    bar = "▬" * max(1, round(_BAR * size / largest))
    head = spread(
        [arrow(open), (one_line(title), "bold")], [(bar, "line"), (f"{size:>9,}      ", "muted")], width
    )
    return [head, *indent(plain(text[:PART], width - 4) if open else [], "  │ ")]


class PromptView(BlockView):
    def __init__(self) -> None:
        super().__init__()
        self.parts: list[tuple[str, Sections]] = []
        self.remark = ""

    async def outline(self) -> list[Block]:
        return [*self._blocks(), Block("remark", entries.draw_text, (self.remark,), stop=False)]

    def _blocks(self) -> Iterator[Block]:
        largest = max((len(text.encode()) for _, found in self.parts for _, text in found), default=0) or 1
        for part, (heading, found) in enumerate(self.parts):
            whole = "".join(text for _, text in found)
            yield Block(f"{part}", _draw_whole, (heading, len(whole.encode())), source=partial(str, whole))
            for at, (title, text) in enumerate(found):
                open = self.folds.get(key := f"{part}.{at}", False)
                yield (
                    block := Block(
                        key, _draw_section, (title, text, largest, open), open, source=partial(str, text)
                    )
                )
                yield from further_parts(block, text, self.folds) if open else ()
            yield Block(f"{part} gap", entries.draw_text, ("",), stop=False)


class PromptPage(Page):
    TITLE = "Prompt"

    def __init__(self, phase: Phase) -> None:
        super().__init__()
        self.phase, self.view = phase, PromptView()

    def compose(self) -> ComposeResult:
        yield self.view

    def on_mount(self) -> None:
        phase = self.phase
        self.sub_title = f"{phase.kind} {one_line(phase.title)}".strip() + f", iteration {phase.iteration}"
        self.view.border_title = "What the model was told"
        self.app.attempt(self._read())

    async def _read(self) -> None:
        phase, view = self.phase, self.view
        messages = await self.crew.store.find(
            Message, "turn_id = ? AND phase_id = ?", phase.turn_id, phase.id
        )
        view.parts = [("System prompt", sections(phase.system, phase.outline))] * bool(phase.system)
        view.parts += [
            (f"{m.kind.capitalize()}, before round {m.before_round}", sections(m.text, m.outline))
            for m in messages
        ]
        if tools := phase.size.get("tool_bytes"):
            view.remark = f"The definitions of its tools took {counted(tools, 'more byte')}."
        if phase.continues:
            view.remark += f" It goes on with the conversation of turn {phase.continues.partition('.')[0]}."
        view.go_to("0.0")
