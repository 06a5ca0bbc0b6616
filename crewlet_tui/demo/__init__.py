"""The demo: a scripted model drives the real engine and tools on a scratch project."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from crewlet_tui.launch import Launch

if TYPE_CHECKING:
    from engine.runs.options import Options


@contextmanager
def launch(*, pace: float = 1.0) -> Iterator[tuple[Launch, str, "Options"]]:
    """What the console needs to play the demo. `pace` scales every delay, so 0 makes it instant."""
    from crewlet_tui.demo import scratch
    from crewlet_tui.demo.wire import ScriptedWire
    from engine.runs.options import Options

    with tempfile.TemporaryDirectory(prefix="crewlet-demo-") as name:
        folder = Path(name).resolve()
        script = scratch.read("script.yaml")
        opening = Launch(
            org=scratch.org(folder / "org.yaml"),
            workspace=scratch.project(folder / "shop"),
            state=folder / "state",
            wire=ScriptedWire(script, pace),
        )
        yield opening, script["brief"], Options(pipeline="demo")
