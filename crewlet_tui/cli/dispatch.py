"""From a parsed command to the function that does it, and from its ending to an exit status."""

import asyncio
import gc
import inspect
import logging
import sys
from collections.abc import Coroutine
from contextlib import suppress
from importlib import import_module
from typing import Any

from crewlet_tui.cli import exits, signals
from crewlet_tui.cli.output import Output
from crewlet_tui.cli.place import BUNDLED, Place
from engine.core.errors import Misuse, Refused
from engine.workspace.receipts import Receipts
from store.errors import StoreError


def dispatch(module: str, name: str, values: dict[str, Any]) -> int:
    out = Output(as_json=values.pop("json", False))
    if "org" in values:
        values["place"] = Place(values.pop("org") or BUNDLED, values.pop("workspace"), values.pop("state"))
    logging.lastResort = logging.NullHandler()  # the log is a file in the state folder, never the terminal
    place, said = None if values.get("demo") else values.get("place"), set[str]()
    try:
        if place and name not in ("apply", "undo"):  # which are the cure
            _report(out, place, said)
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
        if place:
            _report(out, place, said)
        out.close()
    if out.broken:
        print(out.broken, file=sys.stderr)
        return status or exits.FAILED
    return status


def _report(out: Output, place: Place, said: set[str]) -> None:
    """Whatever the command, tell of an interrupted apply, and of history that is elsewhere."""
    with suppress(Refused, StoreError, OSError):  # the command itself says what is wrong with its place
        lines = list(place.pointers)
        for one in Receipts(place.state).news():
            lines.append(str(one))
            if one.outcome == "unfinished":
                run = one.run or "RUN"
                lines[-1] += f"\n  Apply all of it: {place.command('apply', run)}"
                lines[-1] += f"\n  Take it all out: {place.command('undo', run)}"
        for line in lines:
            if line not in said:
                said.add(line)
                out.warn(line)


async def _stoppable(work: Coroutine[Any, Any, int | None]) -> int | None:
    gc.freeze()
    gc.enable()
    signals.cancel_on_signal()
    return await work


def _explained(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"Cannot use {error.filename}: {error.strerror}."
    return str(error)
