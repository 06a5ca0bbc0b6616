"""Our own engine as users run it: store, search index and meter on, and a listener on the bus."""

import asyncio
import json
import os

from workload import FILES, MODEL, SCRATCH, SEATS, URL, measure

from engine.crew import open_crew
from engine.org.load import load
from engine.runs.options import Options
from store.records import ToolCall

PROVIDER = {"type": "openai-compatible", "model": MODEL, "base_url": URL, "price": {"input": 3, "output": 15}}
SEAT_NAMES = [f"s{n}" for n in range(SEATS)]
ORG = {
    "name": "Bench",
    "providers": {"llm": {"default": PROVIDER}},
    "roles": [{"name": name} for name in SEAT_NAMES],
    "max_concurrency": 16,
    "turn_engine": {"max_tool_rounds": 100, "execute_max_tool_rounds_ceiling": 100},
    "budget": {"run_usd": 1000, "day_usd": 100_000, "soft_usd": 0},
    "pipelines": {
        "read": {"stages": [{"kind": "test", "mode": "parallel", "roles": SEAT_NAMES, "review": False}]}
    },
}


async def main():
    os.environ["XDG_DATA_HOME"] = str(SCRATCH)  # a ledger of its own
    (SCRATCH / "org.yaml").write_text(json.dumps(ORG))
    async with open_crew(load(SCRATCH / "org.yaml"), FILES, SCRATCH / "state") as engine:
        read = set()
        engine.bus.subscribe(
            lambda e: type(e) is ToolCall and e.name == "read_file" and e.status == "ok" and read.add(e.id)
        )

        async def crew(rounds):
            read.clear()
            run = await engine.runs.wait(
                await engine.start(f"Read the files. ROUNDS={rounds}", Options(pipeline="read"))
            )
            assert (run.status, len(read)) == ("done", rounds * SEATS), run.error

        await measure(crew)


asyncio.run(main())
