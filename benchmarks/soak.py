"""The money and crash promises, with real processes: python -m benchmarks.soak [KILLS] [RACES] [APPLIES]

Kills: `crewlet-tui` is stopped by a signal at random moments and resumed until its run is done.
Applies: an apply or an undo of 300 files is stopped part of the way, and the operator then works on them.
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
from tests.runs.rig import who
from tests.support.folders import LINES, git, repository, write
from tests.support.vendor import WIRES, Vendor, call, say
from tests.support.world import BROKEN, World, submit

BUILDERS = [{"name": f"b{n}", "plays": ["builder"]} for n in range(4)]
SIGNALS = [signal.SIGKILL] * 7 + [signal.SIGTERM, signal.SIGHUP, signal.SIGINT]
STAGES = [
    {"kind": "debate", "mode": "debate", "rounds": 1, "roles": ["b0", "b1"]},
    {"kind": "build", "mode": "parallel", "roles": ["b0", "b1", "b2"]},
    {"kind": "review", "mode": "review-loop", "roles": ["b3", "b2"]},
]
RUNS = [["--pipeline", "job"], [], ["--pipeline", "job"], ["--attempts", "2"]]
VERIFY = "sleep 0.1; ls effect-*"
FILES = 300


def busy_model(rng):
    serial = itertools.count()

    def calls(seen):
        n = next(serial)
        if "submit_review" in seen.tools:
            return [call("submit_review", decision="done")]
        if "submit_result" in seen.tools:
            return [call("submit_result", result="Found.")]
        if "`verdict`" in seen.latest_task or "your verdict again" in seen.latest_task:
            return [submit(verdict="approve" if "your verdict again" in seen.latest_task else "revise")]
        if who(seen)[0] in ("opening", "rebuttal", "debate"):
            return [submit()]
        if seen.round == 1:
            return [
                call("delegate", tasks=[{"id": i, "prompt": "Look.", "system_prompt": "Look."} for i in "ab"])
            ]
        ran = [result for result in seen.all_results if "exit status 0" in result]
        if len(ran) < 2 or seen.turn_round == 1 or seen.all_results[-1] != ran[-1]:  # or it was interrupted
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
        argv = world.argv("run", "Do the job.", *RUNS[seed % len(RUNS)], "--verify", VERIFY, "--json")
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
        if status != "done":
            print(f"seed {seed}:", world.cli("show", "last").stdout[-600:], file=sys.stderr)
        counts["runs"] += 1
        counts["runs that did not end as done"] += status != "done"
        counts["clones left behind"] += len(
            [*world.state.glob("clones/*/*/"), *world.state.glob("discarded/*")]
        )
        counts["side effects"] += len(effects)
        counts["side effects repeated"] += sum(effects.values()) - len(effects)
        counts["writes answered as interrupted"] += sum(one.status == "interrupted" for one in calls)
        counts["answered calls paid for again"] += sum(c.status == "settled" for c in charges) - len(rounds)
        counts["runs metered below their bill"] += sum(c.cost for c in charges) < nanos(vendor.bill)
        counts["requests that the server refused"] += len(vendor.rejected)


def stopped_apply(world, command, rng, counts):
    """Signal the command once it has changed a file that is chosen at random."""
    watched = world.workspace / f"f{rng.randrange(FILES):03}"
    before, sent = watched.read_text(), rng.choice(SIGNALS)
    with subprocess.Popen(
        world.argv(command, "1"), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as one:
        while one.poll() is None and watched.read_text() == before:
            time.sleep(0.001)
        one.send_signal(sent)
    counts[f"applies and undos stopped by {'SIGKILL' if sent == signal.SIGKILL else 'another signal'}"] += 1


def applies(total, counts):
    rng = random.Random(0)
    with tempfile.TemporaryDirectory() as folder, Vendor() as vendor:
        world = World(Path(folder), vendor)
        os.environ |= {"XDG_DATA_HOME": folder, "GIT_CONFIG_NOSYSTEM": "1"}
        mine = {f"f{number:03}": LINES for number in range(FILES)}  # what the operator has written
        repository(world.workspace, mine)
        vendor.play(
            say("", call("run_shell", command="for f in f???; do echo crew >> $f; done")), say(submit())
        )
        world.cli("run", "Add a line to each.", "--pipeline", "bare").check_returncode()
        for number in range(total):
            command = ("apply", "undo")[number % 2]
            stopped_apply(world, command, rng, counts)
            for name in rng.sample(sorted(mine), rng.choice([0, 5])):
                mine[name] = f"mine {number}\n{mine[name]}"
                write(world.workspace, {name: f"mine {number}\n{(world.workspace / name).read_text()}"})
            if rng.random() < 0.3:
                git(world.workspace, "commit", "-qam", "Mine", "--allow-empty")
            held = {(world.workspace / name).read_text().endswith("crew\n") for name in mine}
            warned = "interrupted" in world.cli("runs").stderr
            counts["half-made applies that were not reported"] += len(held) > 1 and not warned
            world.cli(command, "1")
            wanted = {name: text + ("crew\n" if command == "apply" else "") for name, text in mine.items()}
            found = {path.name: path.read_text() for path in world.workspace.iterdir() if path.is_file()}
            counts["files wrong or left over after a second try"] += len(
                dict(found.items() ^ (wanted | {"calc.py": BROKEN}).items())
            )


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
            call("write_file", path="round", content=str(seen.round)),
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


def main(kills=200, races=1000, stopped_applies=40):
    counts, seeds = Counter(), itertools.count()
    while counts["stops by SIGKILL"] < kills:
        killed_run(next(seeds), counts)
    applies(stopped_applies, counts)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as engines:
        shares = sorted(race(seed, engines, counts) for seed in range(races))
    for name, count in counts.items():
        print(f"{count:>6}  {name}")
    if shares:
        least, median, most = (f"{shares[i]:.1%}" for i in (0, races // 2, -1))
        print(f"share of the limit spent: least {least}, median {median}, most {most}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
