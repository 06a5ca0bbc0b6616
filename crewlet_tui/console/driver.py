"""A terminal driver that outlives its terminal."""

import io
from typing import Any

from textual.drivers.linux_driver import LinuxDriver


class _Forgiving(io.FileIO):
    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError:
            return len(data)


class Driver(LinuxDriver):
    """Textual's writer dies with the terminal, and its full queue then blocks the event loop for good."""

    def start_application_mode(self) -> None:
        raw = _Forgiving(2, "w", closefd=False)
        self._file = io.TextIOWrapper(io.BufferedWriter(raw), "utf-8", "replace")
        super().start_application_mode()  # type: ignore[no-untyped-call]
