"""The `crewlet-tui` command."""

import codecs
import gc
import importlib
import io
import locale
import os
import signal
import sys
from contextlib import suppress
from pathlib import Path


def main() -> None:
    _use_utf8()
    gc.disable()  # while the imports last. Whatever runs for long turns it on again
    os.environ["PYDANTIC_DISABLE_PLUGINS"] = "__all__"  # or it reads the metadata of every installed package
    _claim_packages()
    from crewlet_tui.cli import signals
    from crewlet_tui.cli.commands import cli

    for number in signals.stopping():
        signal.signal(number, signal.default_int_handler)
    cli(prog_name="crewlet-tui")


def _use_utf8() -> None:
    """Models and repositories name files in any script, which only UTF-8 can encode.

    Python fixes its encoding as it starts, so in another locale it starts again. An option, unlike a
    variable, is not passed on to the operator's commands.
    """
    if sys.getfilesystemencoding() != "utf-8":
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])
    terminal = locale.getencoding()
    if "utf8" in sys._xoptions and codecs.lookup(terminal).name not in ("utf-8", "ascii"):
        sys.argv[1:] = [_as_typed(argument, terminal) for argument in sys.argv[1:]]
        for stream in (sys.stdin, sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper) and "PYTHONIOENCODING" not in os.environ:
                stream.reconfigure(encoding=terminal, errors="backslashreplace")


def _as_typed(argument: str, encoding: str) -> str:
    """Words that are not UTF-8 are in the terminal's encoding. A path keeps its bytes."""
    with suppress(UnicodeError):
        return os.fsencode(argument).decode()
    is_path = os.path.lexists(argument.rpartition("=")[2]) or os.path.isabs(argument)
    return argument if is_path else os.fsencode(argument).decode(encoding, errors="surrogateescape")


def _claim_packages() -> None:
    """Our packages have common names, and the operator's project may have its own on the path."""
    sys.path.insert(0, str(Path(__file__).parents[1]))
    for name in ("engine", "store", "themes"):
        importlib.import_module(name)
    del sys.path[0]


if __name__ == "__main__":
    main()
