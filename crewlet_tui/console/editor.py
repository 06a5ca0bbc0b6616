"""The operator's own editor."""

import asyncio
import os
import shlex
import tempfile
from pathlib import Path

from engine.core.errors import Refused


async def edit(text: str, suffix: str) -> str | None:
    """The text as it was saved, or None if the editor was left with an error, as by vim's `:cq`."""
    command = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
    with tempfile.TemporaryDirectory(prefix="crewlet-tui-") as folder:
        path = Path(folder) / f"draft{suffix}"
        await asyncio.to_thread(path.write_text, text, "utf-8", "replace")
        try:
            process = await asyncio.create_subprocess_exec(*shlex.split(command), path)
        except (OSError, ValueError) as error:
            raise Refused(f"The editor {command!r} could not start ({error}). Set $EDITOR.") from None
        try:
            status = await process.wait()
        except asyncio.CancelledError:
            process.terminate()
            raise
        saved = status == 0 and path.exists()
        return await asyncio.to_thread(path.read_text, "utf-8-sig", "replace") if saved else None
