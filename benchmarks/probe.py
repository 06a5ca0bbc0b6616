"""The console, with a clock on its event loop: python -m benchmarks.probe LOG ARGUMENTS...

From the first frame on, each line of LOG is the time at which a stall ended, and its seconds.
"""

import asyncio
import sys
import time

from crewlet_tui.__main__ import main
from crewlet_tui.console.connection import Connection

TICK = 0.005


def tick(log, due):
    now = time.monotonic()
    if now - due > TICK:
        print(now, now - due, file=log, flush=True)
    asyncio.get_running_loop().call_later(TICK, tick, log, now + TICK)


if __name__ == "__main__":
    with open(sys.argv.pop(1), "w") as log:
        connect = Connection.open
        Connection.open = lambda self: (connect(self), tick(log, time.monotonic()))
        main()
