"""The org in force. It follows its file, and a bad edit leaves the last good org in place."""

import asyncio
import time
from collections.abc import Callable
from pathlib import Path

from engine.core.errors import Refused
from engine.core.events import Bus, Notice, OrgReloaded
from engine.org.chart import Org
from engine.org.load import load

_SECONDS = 1.0


def _stamp(path: Path) -> tuple[int, int, int] | None:
    try:
        stat = path.stat()
    except OSError:
        return None
    return stat.st_mtime_ns, stat.st_size, stat.st_ino


async def noticed(path: Path) -> None:
    """Wait until an engine that follows the file has had time to read its last save."""
    if (stamp := _stamp(path)) and (age := time.time() - stamp[0] / 1e9) > -_SECONDS:
        await asyncio.sleep(1.5 * _SECONDS - age)


async def follow(path: Path, bus: Bus, adopt: Callable[[Org], None]) -> None:
    seen = _stamp(path)
    while True:
        await asyncio.sleep(_SECONDS)
        if (stamp := _stamp(path)) in (seen, None):  # editors remove a file for a moment as they save it
            continue
        seen = stamp
        try:
            adopt(await asyncio.to_thread(load, path))
        except Refused as error:
            bus.publish(
                Notice(f"The org file was not reloaded, so the old one stays in force.\n{error}", "error")
            )
        else:
            bus.publish(OrgReloaded())
