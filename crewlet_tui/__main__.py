"""The `crewlet-tui` command."""

import gc
import importlib
import os
import signal
import sys
from pathlib import Path


def main() -> None:
    gc.disable()  # while the imports last. Whatever runs for long turns it on again
    os.environ["PYDANTIC_DISABLE_PLUGINS"] = "__all__"  # or it reads the metadata of every installed package
    _claim_packages()
    from crewlet_tui.cli import signals
    from crewlet_tui.cli.commands import cli

    for number in signals.stopping():
        signal.signal(number, signal.default_int_handler)
    cli(prog_name="crewlet-tui")


def _claim_packages() -> None:
    """Our packages have common names, and the operator's project may have its own on the path."""
    sys.path.insert(0, str(Path(__file__).parents[1]))
    for name in ("engine", "store", "themes"):
        importlib.import_module(name)
    del sys.path[0]


if __name__ == "__main__":
    main()
