"""What the operator has written and not yet sent, and what they sent before."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from engine.core.errors import Refused
from store.errors import StoreError

if TYPE_CHECKING:
    from crewlet_tui.console.app import Console
    from crewlet_tui.console.widgets.textbox import TextBox
    from engine.runs.options import Options

_STORED = {"brief": "SELECT brief FROM runs", "steer": "SELECT text FROM notes"}
_REMEMBERED = 50


class Drafts:
    def __init__(self, app: "Console") -> None:
        self._app = app
        self.texts: dict[str, str] = {}  # by kind
        self.options: Options | None = app.first_options
        self.snapshot = ""  # of the workspace, as last seen
        self._files: list[str] = []
        self._sent: dict[str, list[str]] = defaultdict(list)

    @contextmanager
    def sending(self, kind: str, text: str, key: str) -> Iterator[None]:
        """If the crew refuses the text, it is a draft again. It is in the history either way."""
        self.texts.pop(kind, None)
        self._sent[kind].insert(0, text)
        try:
            yield
        except (Refused, StoreError) as error:
            self.texts.setdefault(kind, text)
            raise Refused(f"{error}\nYour text is kept: press {key}.") from None

    async def equip(self, box: "TextBox", kind: str) -> None:
        """Give a box its history, and the names to complete."""
        crew, sent = self._app.crew, self._sent[kind]
        box.names, box.earlier = [*crew.org.seats, *self._files], sent
        if kind in _STORED:
            rows = await crew.store.rows(f"{_STORED[kind]} ORDER BY rowid DESC LIMIT {_REMEMBERED}")
            box.earlier = list(dict.fromkeys([*sent, *(text for (text,) in rows)]))
        run = self._app.main.view.run
        if kind == "brief":
            self.snapshot = await crew.workspace.snapshot()
        if commit := run.head if run and kind != "brief" else self.snapshot:
            self._files = await crew.workspace.files(commit)
            box.names = [*crew.org.seats, *self._files]
            box.offer()
