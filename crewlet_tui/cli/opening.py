"""Opening the console."""

import io
import sys
from decimal import Decimal
from typing import Any

from crewlet_tui.cli.output import Output
from crewlet_tui.cli.place import Place
from engine.core.errors import Misuse
from engine.runs.options import Options


def console(
    out: Output,
    place: Place,
    brief: str | None,
    demo: bool,
    approve: frozenset[str],
    budget: Decimal | None,
    **chosen: Any,
) -> int:
    launch = None if demo else place.unchecked_launch(approve)
    if not (sys.stdin.isatty() and out.terminal):
        raise Misuse("The console needs a terminal. In a script, use `crewlet-tui run ORG BRIEF`.")
    if isinstance(sys.stderr, io.TextIOWrapper):  # Textual draws on it, and reads keys as UTF-8 in any locale
        sys.stderr.reconfigure(encoding="utf-8", errors="backslashreplace")
    from crewlet_tui.console.app import run_console

    if launch:
        return run_console(launch, brief or "", Options(budget=budget, **chosen))
    from crewlet_tui import demo as scripted

    with scripted.launch() as opening:
        return run_console(*opening)
