"""Why an agent must stop before it has ended by itself."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager


class Stop:
    """The SDKs turn an error in a handler into a reply to the agent. This carries it to the phase."""

    def __init__(self) -> None:
        self.cause: Exception | None = None  # None: the work is submitted, or over for another reason
        self.signal: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    @property
    def asked(self) -> bool:
        return self.signal.done()

    def ask(self, cause: Exception | None = None) -> None:
        self.cause = self.cause or cause
        if not self.asked:
            self.signal.set_result(None)

    @contextmanager
    def on_error(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self.ask(error)
