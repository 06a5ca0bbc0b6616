"""Heavy libraries load on first use, off the event loop."""

import asyncio
import gc
import importlib
import threading
from types import ModuleType

_one_at_a_time = threading.Lock()
_loaded: dict[str, ModuleType] = {}


async def load(name: str) -> ModuleType:
    return _loaded.get(name) or await asyncio.to_thread(_import, name)


def _import(name: str) -> ModuleType:
    # A collection in the middle of an SDK's import holds the interpreter for a third of a second.
    with _one_at_a_time:
        if name not in _loaded:
            gc.disable()
            try:
                _loaded[name] = importlib.import_module(name)
            finally:
                gc.freeze()
                gc.enable()
    return _loaded[name]
