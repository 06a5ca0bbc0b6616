"""Why each of the main screen's keys may be unavailable."""

from textual.dom import DOMNode

from crewlet_tui.console.places import NO_RUN
from crewlet_tui.console.wired import console_of

NO_KEY = "No model has a key. Set one and start again, or press D for the demo."


def cannot_spend(node: DOMNode) -> str:
    return NO_KEY if console_of(node).main.keyless else ""


def cannot_steer(node: DOMNode) -> str:
    turn = console_of(node).main.view.turn
    if turn is None:
        return "No turn is on view. b starts a run, and m messages a seat."
    return (
        ""
        if turn.id in console_of(node).scene.turns
        else "This turn has ended. F follows the work, and m messages its seat."
    )


def cannot_pause(node: DOMNode) -> str:
    run = console_of(node).main.view.run
    return NO_RUN if run is None else f"Run #{run.id} is done." * (run.status == "done")


def cannot_cancel(node: DOMNode) -> str:
    run = console_of(node).main.view.run
    return NO_RUN if run is None else f"Run #{run.id} has ended." * (run.status not in ("running", "paused"))


def is_running(node: DOMNode) -> bool:
    run = console_of(node).main.view.run
    return run is None or run.status in ("running", "done")
