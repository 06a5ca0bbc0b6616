"""Opening the console."""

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
    from crewlet_tui.console.app import run_console

    if launch:
        return run_console(launch, brief or "", Options(budget=budget, **chosen))
    from crewlet_tui import demo as scripted

    with scripted.launch() as opening:
        return run_console(*opening)
