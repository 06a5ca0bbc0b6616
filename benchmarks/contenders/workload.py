"""What every contender shares: the tools, and how a turn is timed. Arguments: URL MODEL SEATS REPEATS."""

import asyncio
import statistics
import sys
import tempfile
import time
from pathlib import Path

URL, MODEL, SEATS, REPEATS = sys.argv[1], sys.argv[2], int(sys.argv[3]), int(sys.argv[4])
SHORT, LONG = 5, 35
_scratch = tempfile.TemporaryDirectory()
SCRATCH = Path(_scratch.name)
FILES = SCRATCH / "files"
FILES.mkdir()
for n in range(8):
    (FILES / f"file_{n}.txt").write_text(f"Line {n} of a small source file.\n" * 66)
reads = 0


def read_file(path: str) -> str:
    """Read a file of the workspace."""
    global reads
    reads += 1
    return (FILES / path).read_text()


def _unused(n):
    def tool(path: str, pattern: str, limit: int = 100) -> str:
        """Search the workspace for a pattern, and list the lines that match."""
        raise NotImplementedError

    tool.__name__ = f"tool_{n}"
    return tool


TOOLS = [read_file, *map(_unused, range(9))]
_PARAMETERS = {"type": "object", "properties": {"path": {"type": "string"}, "pattern": {"type": "string"}}}
SCHEMAS = [
    {
        "type": "function",
        "function": {"name": t.__name__, "description": t.__doc__, "parameters": _PARAMETERS},
    }
    for t in TOOLS
]


def each_seat(turn):
    """A crew made of `turn(task)`, which must really read a file in each round."""

    async def crew(rounds):
        before = reads
        await asyncio.gather(*(turn(f"Read the files. ROUNDS={rounds}") for _ in range(SEATS)))
        assert reads - before == rounds * SEATS

    return crew


async def measure(crew):
    """Print the median milliseconds of CPU, in all threads, that one more round costs."""

    async def cpu(rounds):
        start = time.process_time()
        await crew(rounds)
        return time.process_time() - start

    await cpu(SHORT)
    costs = [(await cpu(LONG) - await cpu(SHORT)) / (LONG - SHORT) / SEATS for _ in range(REPEATS)]
    print(statistics.median(costs) * 1000)
