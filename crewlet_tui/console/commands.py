"""The main screen's commands to the crew, and why each may be unavailable."""

from dataclasses import replace
from typing import TYPE_CHECKING

from crewlet_tui.console.look import one_line
from crewlet_tui.console.places import NO_RUN
from store.records import Run

if TYPE_CHECKING:
    from crewlet_tui.console.app import Console
    from crewlet_tui.console.main import MainScreen
    from engine.runs.options import Options

NO_KEY = "No model has a key. Set one and start again, or press D for the demo."


def cannot_spend(main: "MainScreen") -> str:
    return NO_KEY if main.keyless else ""


def cannot_steer(main: "MainScreen") -> str:
    turn = main.view.turn
    if turn is None:
        return "No turn is on view. b starts a run, and m messages a seat."
    return (
        ""
        if turn.id in main.console.scene.turns
        else "This turn has ended. F follows the work, and m messages its seat."
    )


def cannot_pause(main: "MainScreen") -> str:
    run = main.view.run
    return NO_RUN if run is None else f"Run #{run.id} is done." * (run.status == "done")


def cannot_cancel(main: "MainScreen") -> str:
    run = main.view.run
    return NO_RUN if run is None else f"Run #{run.id} has ended." * (run.status not in ("running", "paused"))


def is_running(main: "MainScreen") -> bool:
    return main.view.run is None or main.view.run.status in ("running", "done")


async def start(app: "Console", brief: str, options: "Options | None", *, remember: bool) -> None:
    from engine.runs.options import Options  # not needed for the first frame

    with app.main.drafts.sending("brief", brief, "b"):
        run = await app.crew.start(brief, replace(options or Options(), remember=remember))
    app.main.drafts.options = None
    await app.main.view.pick_run(run.id)


async def pause(main: "MainScreen") -> None:
    app = main.console
    again = app.run_id in app.scene.pausing
    run = await app.crew.pause(app.run_id)
    if run.status == "running" and not again:
        app.scene.pausing.add(run.id)
        app.notify("Pausing once the calls in flight have landed. p again cuts them short.", timeout=4)
        app.repaint()


async def cancel(main: "MainScreen") -> None:
    if main.view.run:
        await cancel_run(main.console, main.view.run)


async def cancel_run(app: "Console", run: Run) -> None:
    if await app.confirm(f"Cancel run #{run.id}, “{one_line(run.brief, 80)}”?\nIts work so far is kept."):
        await app.crew.cancel(run.id)


async def edit_artifact(app: "Console", run: Run) -> None:
    artifact = await app.crew.results.artifact(run)
    before = artifact.body.strip()
    if (body := await app.edit(artifact.body)) is not None and body.strip() != before:
        await app.crew.results.edit(artifact, body)
        app.notify(f"Later stages get your version of {artifact.title}.")
