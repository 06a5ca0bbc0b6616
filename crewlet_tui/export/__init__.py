"""A run as one document, in Markdown or as a self-contained HTML page."""

import asyncio
import gc
from typing import TYPE_CHECKING, Literal

from store.database import Store
from store.records import Run

if TYPE_CHECKING:
    from engine.workspace.workspace import Workspace

Format = Literal["markdown", "html"]


async def export(store: Store, workspace: "Workspace", run: Run, format: Format) -> list[str]:
    """In pieces: copying a long run's page whole would hold up the event loop, even from a thread."""
    from crewlet_tui.export import document, html, markdown  # `diff` needs only `patch`

    render = html.render if format == "html" else markdown.render
    gc.disable()  # a full collection over a long run's document would stop every thread, and free nothing
    try:
        return await asyncio.to_thread(list, render(await document.gather(store, workspace, run)))
    finally:
        gc.enable()
