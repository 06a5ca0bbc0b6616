"""A run as one document, in Markdown or as a self-contained HTML page."""

import asyncio
from typing import Literal

from crewlet_tui.export import html, markdown
from crewlet_tui.export.document import gather
from engine.workspace.workspace import Workspace
from store.database import Store
from store.records import Run

Format = Literal["markdown", "html"]


async def export(store: Store, workspace: Workspace, run: Run, format: Format) -> str:
    render = html.render if format == "html" else markdown.render
    return await asyncio.to_thread(render, await gather(store, workspace, run))
