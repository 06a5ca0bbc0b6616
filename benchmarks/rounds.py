"""CPU per round beside the peers, each in an environment of its own, with the server in another process."""

import os
import subprocess
import sys
from pathlib import Path

from benchmarks.harness import server

CONTENDERS = Path(__file__).with_name("contenders")
OURS = "crewlet-tui, store and meter on"
AGNO = ["agno", "openai", "sqlalchemy[asyncio]"]
# name: script with any last argument, and the packages of its environment (none: ours)
UNSTORED = {
    "bare httpx loop": ("bare_httpx.py", []),
    "agno, storing only at a turn's end": ("with_agno.py runs", AGNO),
}
PEERS = {
    "agno with SQLite": ("with_agno.py tool-batch", AGNO),
    "openai-agents with SQLite": ("with_openai_agents.py", ["openai-agents"]),
    "LangGraph with SQLite": (
        "with_langgraph.py",
        ["langchain", "langchain-openai", "langgraph-checkpoint-sqlite"],
    ),
}
# column: model, seats, repeats
SETTINGS = {"one seat": ("quick", 1, 9), "chunks 2 ms apart": ("paced", 1, 3), "16 seats": ("quick", 16, 3)}
NO_TELEMETRY = {"AGNO_TELEMETRY": "false", "OPENAI_AGENTS_DISABLE_TRACING": "1", "LANGSMITH_TRACING": "false"}


def python(packages):
    if not packages:
        return [sys.executable]
    wanted = [f"--with={package}" for package in packages]
    return ["uv", "run", "-q", "--isolated", "--no-project", f"--python={sys.executable}", *wanted, "python"]


def output(argv):
    return subprocess.run(
        argv, env=os.environ | NO_TELEMETRY, stdout=subprocess.PIPE, text=True, check=True
    ).stdout.strip()


def rows():
    yield ["CPU per round, ms", *SETTINGS]
    measured = {}
    with server("chat_server") as url:
        for name, (command, packages) in (UNSTORED | {OURS: ("with_crewlet.py", [])} | PEERS).items():
            script, *last = command.split()
            argv = [*python(packages), str(CONTENDERS / script), url]
            measured[name] = [
                float(output([*argv, *map(str, setting), *last])) for setting in SETTINGS.values()
            ]
            version = (
                f"from importlib.metadata import version; print(version({packages[0]!r}))" if packages else ""
            )
            label = (
                f"{name} ({packages[0]} {output([*python(packages), '-c', version])})" if packages else name
            )
            yield [label, *(f"{ms:.2f}" for ms in measured[name])]
    best = [min(column) for column in zip(*(measured[name] for name in PEERS), strict=True)]
    yield [
        "ours ÷ the fastest peer that stores each round",
        *(f"{ours / peer:.2f}" for ours, peer in zip(measured[OURS], best, strict=True)),
    ]
