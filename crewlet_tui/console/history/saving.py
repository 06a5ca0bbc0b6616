"""Exporting a run from the console to a file."""

import asyncio
import os
from pathlib import Path
from typing import TYPE_CHECKING

from crewlet_tui.console.look import short_path
from crewlet_tui.console.widgets import asking
from crewlet_tui.console.widgets.dialogs import AskText
from crewlet_tui.export import Format, export
from engine.core.errors import Refused

if TYPE_CHECKING:
    from crewlet_tui.console.app import Console

_FORMATS: dict[str, Format] = {".html": "html", ".htm": "html", ".md": "markdown", ".markdown": "markdown"}


async def save_export(app: "Console", run_id: str) -> None:
    """It proposes the home folder, which a workspace can never be or hold."""
    text = await app.push_screen_wait(
        AskText(
            f"Export run #{run_id} to",
            f"~/crewlet-run-{run_id}.html",
            detail="A name that ends in .html gives one self-contained page, and .md gives Markdown.",
            check=_path,
        )
    )
    if text is None:
        return
    path = _path(text)
    if os.path.lexists(path) and not await asking.confirm(app, f"Replace {short_path(path)}?"):
        return
    crew = app.crew
    page = await export(
        crew.store, crew.workspace, await crew.runs.get(run_id), _FORMATS[path.suffix.lower()]
    )
    try:
        await asyncio.to_thread(_write, path, page)
    except OSError as error:
        raise Refused(f"{path} could not be written: {error.strerror}.") from None
    app.notify(f"Exported to {short_path(path)}")


def _write(path: Path, pieces: list[str]) -> None:
    with path.open("w", encoding="utf-8") as file:
        file.writelines(pieces)


def _path(text: str) -> Path:
    path = Path(os.path.expanduser(text.strip())).absolute()
    if path.suffix.lower() not in _FORMATS:
        raise Refused("End the name with .html or .md.")
    if not os.path.isdir(path.parent):
        raise Refused(f"There is no folder {path.parent}.")
    return path
