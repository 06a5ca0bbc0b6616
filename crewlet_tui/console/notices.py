"""What the console has told the operator lately. The footer shows it, so it hides no pane's text."""

import asyncio
from collections.abc import Callable

from crewlet_tui.literal import literal

_LONGEST = 1000  # characters
_MOST = 3


class Notices:
    def __init__(self, changed: Callable[[], None]) -> None:
        self.severities: dict[str, str] = {}  # by text, oldest first
        self._timers: dict[str, asyncio.TimerHandle] = {}
        self._changed = changed

    def add(self, text: str, severity: str, seconds: float) -> None:
        """Mere information gives way to whatever comes next. A problem has its time."""
        text = literal(text[:_LONGEST])
        passing = [old for old, kind in self.severities.items() if kind == "information" or old == text]
        self._drop(*passing)
        self._drop(*list(self.severities)[: 1 - _MOST])
        self.severities[text] = severity
        self._timers[text] = asyncio.get_running_loop().call_later(seconds, self._drop, text)
        self._changed()

    def clear(self) -> None:
        self._drop(*self.severities)

    def _drop(self, *texts: str) -> None:
        for text in texts:
            del self.severities[text]
            self._timers.pop(text).cancel()
        if texts:
            self._changed()
