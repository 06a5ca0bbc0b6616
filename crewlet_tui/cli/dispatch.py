"""From a parsed command to the function that does it, and from its ending to an exit status."""

import asyncio
import gc
import inspect
import logging
import sys
from collections.abc import Coroutine
from importlib import import_module
from typing import Any

from crewlet_tui.cli import exits, signals
from crewlet_tui.cli.output import Output
from crewlet_tui.cli.place import BUNDLED, Place
from engine.core.errors import Misuse, Refused
from store.errors import StoreError


def dispatch(module: str, name: str, values: dict[str, Any]) -> int:
    out = Output(as_json=values.pop("json", False))
    if "org" in values:
        values["place"] = Place(values.pop("org") or BUNDLED, values.pop("workspace"), values.pop("state"))
    logging.lastResort = logging.NullHandler()  # the log is a file in the state folder, never the terminal
    try:
        for what in ("brief", "text"):
            if values.get(what) is not None:  # before the event loop, so that ctrl+c ends a wait for input
                from crewlet_tui.cli.inputs import typed

                values[what] = typed(values[what], what)
        ending = getattr(import_module(f"crewlet_tui.cli.{module}"), name)(out=out, **values)
        status = (asyncio.run(_stoppable(ending)) if inspect.iscoroutine(ending) else ending) or exits.DONE
    except (Refused, StoreError, OSError) as error:
        status = exits.MISUSED if isinstance(error, Misuse) else exits.FAILED
        message = _explained(error)
        out.warn(message)
        out.data({"type": "error", "error": message, "exit_status": status})
    except (KeyboardInterrupt, asyncio.CancelledError):
        status = exits.INTERRUPTED
    finally:
        out.close()
    if out.broken:
        print(out.broken, file=sys.stderr)
        return status or exits.FAILED
    return status


async def _stoppable(work: Coroutine[Any, Any, int | None]) -> int | None:
    gc.freeze()
    gc.enable()
    signals.cancel_on_signal()
    return await work


def _explained(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"Cannot use {error.filename}: {error.strerror}."
    return str(error)
