"""The money and crash promises, with real processes: python -m benchmarks.soak [KILLS] [RACES]

Kills: `crewlet-tui` is stopped by a signal at random moments and resumed until its run is done.
Races: two runs of four builders each compete for the last of a small limit, against a server in this process.
"""

import asyncio
import itertools
import json
import multiprocessing
import os
import random
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from decimal import Decimal
from pathlib import Path

import psutil

from engine.crew import open_crew
from engine.org.load import load
from engine.runs.options import Options
from store.money import nanos
from store.records import Charge, Round, ToolCall
from tests.support.vendor import WIRES, Vendor, call, say
from tests.support.world import World, submit

BUILDERS = [{"name": f"b{n}", "plays": ["builder"]} for n in range(4)]
SIGNALS = [signal.SIGKILL] * 7 + [signal.SIGTERM, signal.SIGHUP, signal.SIGINT]
STAGES = [
    {"kind": "debate", "mode": "debate", "rounds": 1, "roles": ["b0", "b1"]},
    {"kind": "build", "mode": "parallel", "roles": ["b0", "b1", "b2"]},
    {"kind": "review", "mode": "review-loop", "roles": ["b3", "b2"]},
]


def busy_model(rng):
    serial = itertools.count()

    def calls(seen):
        n = next(serial)
        if "submit_review" in seen.tools:
            return [call("submit_review", decision="done")]
        if "submit_verdict" in seen.tools:
            return [call("submit_verdict", verdict="approve" if "last review" in seen.task else "revise")]
        if "submit_result" in seen.tools:
            return [call("submit_result", result="Found.")]
        if "write_file" not in seen.tools:
            return [submit()]
        if seen.round == 1:
            return [
                call("delegate", tasks=[{"id": i, "prompt": "Look.", "system_prompt": "Look."} for i in "ab"])
            ]
        if sum("exit status 0" in result for result in seen.all_results) < 2:
            return [call("run_shell", command=f"echo effect-{n} >> effect-{n}; sleep 0.15")]
        return [submit()]

    return lambda seen: say("Working.", *calls(seen), delay=rng.random() / 20)


def survivors(children):
    _, alive = psutil.wait_procs(children, timeout=5)
    return sum(process.is_running() and process.status() != psutil.STATUS_ZOMBIE for process in alive)


def killed_run(seed, counts):
    rng = random.Random(seed)
    with tempfile.TemporaryDirectory() as folder, Vendor() as vendor:
        world = World(Path(folder), vendor)
        os.environ["XDG_DATA_HOME"] = folder  # a ledger of its own
        budget = {"run_usd": 200, "day_usd": 200, "soft_usd": 0}
        world.org(WIRES[seed % 3], roles=BUILDERS, pipelines={"job": {"stages": STAGES}}, budget=budget)
        vendor.script = busy_model(rng)
        argv = world.argv("run", "Do the job.", "--pipeline", "job", "--verify", "sleep 0.1", "--json")
        while True:
            with subprocess.Popen(
                argv, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True
            ) as engine:
                next((line for line in engine.stdout if json.loads(line)["type"] == "run"), None)
                for _ in itertools.islice(engine.stdout, rng.randint(0, 120)):
                    pass
                time.sleep(rng.random() / 20)
                children, sent = psutil.Process(engine.pid).children(recursive=True), rng.choice(SIGNALS)
                engine.send_signal(sent)
                engine.communicate()
            counts["children that outlived the engine"] += survivors(children)
            status = json.loads(world.cli("show", "last", "--json").stdout)["status"]
            if status != "paused":
                break
            counts[f"stops by {sent.name}"] += 1
            argv = world.argv("resume", "last", "--json")
        effects = Counter(re.findall(r"^\+(effect-\d+)$", world.cli("diff", "last").stdout, re.M))
        charges, rounds, calls = (asyncio.run(world.find(kind)) for kind in (Charge, Round, ToolCall))
        counts["runs"] += 1
        counts["runs that did not end as done"] += status != "done"
        counts["side effects"] += len(effects)
        counts["side effects repeated"] += sum(effects.values()) - len(effects)
        counts["writes answered as interrupted"] += sum(one.status == "interrupted" for one in calls)
        counts["answered calls paid for again"] += sum(c.status == "settled" for c in charges) - len(rounds)
        counts["runs metered below their bill"] += sum(c.cost for c in charges) < nanos(vendor.bill)
        counts["requests that the server refused"] += len(vendor.rejected)


def race_engine(org_file, workspace, state):
    os.environ["XDG_DATA_HOME"] = str(state.parent)

    async def race():
        async with open_crew(load(org_file), workspace, state) as crew:
            runs = await asyncio.gather(*(crew.start("Work.", Options(pipeline="job")) for _ in range(2)))
            return [(await crew.runs.wait(run)).paused_for for run in runs]

    return asyncio.run(race())


def race(seed, engines, counts):
    """Returns the share of the limit that was spent."""
    rng = random.Random(seed)
    limit = Decimal(rng.randint(50, 500)) / 100
    with tempfile.TemporaryDirectory() as folder, Vendor() as vendor:
        world = World(Path(folder), vendor)
        pipelines = {"job": {"stages": [{"kind": "build", "mode": "parallel"}]}}
        budget = {"day_usd": float(limit), "soft_usd": 0}
        world.org(WIRES[seed % 3], roles=BUILDERS, pipelines=pipelines, budget=budget)
        vendor.script = lambda seen: say(
            "",
            call("todo_write", todos=[], n=seen.round),
            output_tokens=rng.randint(100, 32_000),
            delay=rng.random() / 200,
        )
        ended = engines.submit(race_engine, world.org_file, world.workspace, world.state).result()
        counts["races"] += 1
        counts["races past the limit"] += vendor.bill > limit
        counts["races that did not pause for budget"] += ended != ["budget"] * 2
        metered = sum(charge.cost for charge in asyncio.run(world.find(Charge)))
        counts["races metered off their bill"] += metered != nanos(vendor.bill)
        return vendor.bill / limit


def main(kills=200, races=1000):
    counts, seeds = Counter(), itertools.count()
    while counts["stops by SIGKILL"] < kills:
        killed_run(next(seeds), counts)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as engines:
        shares = sorted(race(seed, engines, counts) for seed in range(races))
    for name, count in counts.items():
        print(f"{count:>6}  {name}")
    if shares:
        least, median, most = (f"{shares[i]:.1%}" for i in (0, races // 2, -1))
        print(f"share of the limit spent: least {least}, median {median}, most {most}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
