"""The signals that stop a command."""

import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager


def stopping() -> list[signal.Signals]:
    under_nohup = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
    return [signal.SIGINT, signal.SIGTERM, *([] if under_nohup else [signal.SIGHUP])]


def cancel_on_signal() -> None:
    """The first signal cancels the current task. Later ones must not cut its clean-up short."""
    import asyncio

    task = asyncio.current_task()
    assert task
    _handle(lambda: task.cancelling() or task.cancel())


@contextmanager
def interrupting() -> Iterator[None]:
    """Around a call that may block the event loop for ever, as opening a pipe does."""
    handlers = {number: signal.signal(number, signal.default_int_handler) for number in stopping()}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)


def ignore() -> None:
    _handle(lambda: None)


def _handle(handler: Callable[[], object]) -> None:
    import asyncio

    for number in stopping():
        asyncio.get_running_loop().add_signal_handler(number, handler)
