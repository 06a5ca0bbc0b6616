"""Commands about a run, the same from every screen."""

from dataclasses import replace
from decimal import Decimal, InvalidOperation
from typing import TYPE_CHECKING

from crewlet_tui.console.widgets import asking
from crewlet_tui.console.widgets.dialogs import AskText
from crewlet_tui.wording import one_line
from engine.core.errors import RAISE_RUN_LIMIT, Refused
from store.money import NANO, dollars, nanos
from store.records import Artifact, Run

if TYPE_CHECKING:
    from crewlet_tui.console.app import Console
    from engine.runs.options import Options


async def start(app: "Console", brief: str, options: "Options | None", *, remember: bool) -> None:
    from engine.runs.options import Options  # not needed for the first frame

    with app.main.drafts.sending("brief", brief, "b"):
        run = await app.crew.start(brief, replace(options or Options(), remember=remember))
    app.main.drafts.options = None
    app.trail.forget()
    await app.main.view.pick_run(run.id)


async def pause(app: "Console") -> None:
    again = app.run_id in app.scene.pausing
    run = await app.crew.pause(app.run_id)
    if run.status == "running" and not again:
        app.scene.pausing.add(run.id)
        app.notify("Pausing once the calls in flight have landed. p again cuts them short.", timeout=4)
        app.repaint()


async def cancel_run(app: "Console", run: Run) -> None:
    if await asking.confirm(
        app, f"Cancel run #{run.id}, “{one_line(run.brief, 80)}”?\nIts work so far is kept."
    ):
        await app.crew.cancel(run.id)


async def resume(app: "Console", run: Run) -> None:
    """A run that stopped at its own limit would stop again at once, so that asks for a higher one."""
    if run.paused_for == "budget" and run.error.endswith(RAISE_RUN_LIMIT):
        await resume_with_limit(app, run, higher=True)
    else:
        await app.crew.resume(run.id)
        app.show_run(run.id)


async def resume_with_limit(app: "Console", run: Run, *, higher: bool = False) -> None:
    if budget := await ask_limit(app, run, higher=higher):
        await app.crew.resume(run.id, budget)
        app.show_run(run.id)


async def edit_artifact(app: "Console", artifact: Artifact) -> None:
    if (body := await app.edit(artifact.body)) is None:
        return
    changed = body.strip() != artifact.body.strip()
    if changed:
        await app.crew.results.edit(artifact, body)
    app.notify("Saved. Stages that start later, and forks, get your version." if changed else "No change.")


def parse_usd(text: str) -> Decimal:
    from engine.runs.options import checked_budget  # not needed for the first frame

    try:
        return checked_budget(Decimal(text.strip().removeprefix("$")))
    except InvalidOperation:
        raise Refused(f"{text.strip()[:40]!r} is not an amount. Write dollars as in 7.50.") from None


async def ask_limit(app: "Console", run: Run, *, higher: bool = False) -> Decimal | None:
    def check(text: str) -> None:
        if nanos(parse_usd(text)) <= run.limit and higher:
            raise Refused(f"The limit is already {dollars(run.limit)}. Give a higher one.")

    proposed = f"{max(Decimal(2 * run.limit) / NANO, Decimal('0.01')):.2f}"
    detail = run.error or f"Its limit is {dollars(run.limit)} now."
    text = await app.push_screen_wait(
        AskText(
            f"New limit for run #{run.id}, in dollars", proposed, detail=detail, check=check, selected=True
        )
    )
    return None if text is None else parse_usd(text)
