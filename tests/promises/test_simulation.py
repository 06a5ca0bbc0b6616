"""Random orgs, limits, faults, notes, pauses and deaths, with the promises checked after each life.

The operator goes on editing and committing meanwhile, and at the end applies the result and undoes it.

A death is a store that takes no more writes from some commit on: like a killed process, the engine then
leaves nothing behind but what it had committed. CREWLET_SIMULATIONS sets how many are run.
"""

import asyncio
import itertools
import os
import random
import re
import sqlite3
from collections import Counter
from contextlib import suppress
from decimal import Decimal

import pytest

from engine.core.errors import Refused
from engine.models import progress
from engine.runs.options import Options
from engine.workspace.sandbox import Sandbox
from store.database import Store
from store.errors import StoreError
from store.money import nanos
from store.records import Charge, Note, Round, Run, Turn
from tests.runs.rig import who
from tests.support.folders import git, home, picture, repository
from tests.support.vendor import WIRES, broken, call, http_error, say
from tests.support.world import submit

__all__ = ["home"]

STAGES = [
    {"kind": "plan"},
    {"kind": "debate", "mode": "debate", "rounds": 1, "roles": ["builder"]},
    {"kind": "build", "mode": "parallel"},
    {"kind": "review", "mode": "review-loop", "roles": ["builder"]},
]
UNLUCKY_LIVES = 6
# The org's own pipeline or the default one, each with and without --attempts.
RUNS = [{"pipeline": "job"}, {}, {"pipeline": "job"}, {"attempts": 2}, {"pipeline": "job", "attempts": 3}, {}]
VERIFY = "ls file-*"


class Simulation:
    def __init__(self, world, seed):
        self.world, self.vendor = world, world.vendor
        self.rng, self.model_rng = random.Random(seed), random.Random(-seed)
        self.serial = itertools.count()
        self.unlucky = True
        self.writes_left = None
        self.commands = Counter()
        self.options = RUNS[seed % len(RUNS)]
        repository(world.workspace, {})
        self.own_files = picture(world.workspace, with_git=False)
        rng = self.rng
        self.usd = {
            "run": Decimal(rng.choice(["0.2", "0.6", "5"])),
            "day": Decimal(rng.choice(["0.4", "20"])),
        }
        self.tokens = rng.choice([80_000, 10_000_000])
        self.keys = {
            "providers": {
                "llm": {
                    name: self.vendor.provider(rng.choice(WIRES), name) for name in ("one", "two", "three")
                }
            },
            "roles": [
                {"name": f"b{n}", "plays": ["builder"], "llm": ["one", "two", "three"]}
                for n in range(rng.choice([1, 2, 3, 3]))
            ],
            "pipelines": {
                "job": {"stages": [s for s in STAGES if s["kind"] == "build" or rng.random() < 0.4]}
            },
        }
        self.greedy = rng.random() < 0.4  # each reply is billed for its whole output cap
        self.soft = rng.choice([0, 0.05])
        self.vendor.script = self.model

    def model(self, seen):
        rng = self.model_rng
        if self.unlucky and seen.model == "one" and rng.random() < 0.12:
            return rng.choice(
                [
                    http_error(529),
                    http_error(429),
                    say("No.", stop="refusal"),
                    say("Cut", submit(), stop="max_tokens"),
                ]
                + [broken(say("Half", submit()), how=how) for how in ("eof", "drop", "error_event")]
            )
        size = {
            "output_tokens": rng.choice([300, 300, 4_000])
            if not self.greedy or not self.unlucky
            else seen.max_output,
            "delay": rng.random() / 200,
        }
        return say("Working.", *self.calls(seen), usage=not self.unlucky or rng.random() > 0.03, **size)

    def calls(self, seen):
        rng, n = self.model_rng, next(self.serial)
        if "submit_review" in seen.tools:
            return [call("submit_review", decision="done")]
        if "submit_result" in seen.tools:
            return [call("submit_result", result="Found.")]
        step = who(seen)[0]
        if step in ("review", "verdict", "test", "opening", "rebuttal"):
            return [submit(verdict=rng.choice(["approve", "revise"]))]
        if step in ("intake", "plan", "architect", "debate", "report"):
            return [submit()]
        if seen.round == 1 and rng.random() < 0.2 and "needs_crew" in seen.latest_task:
            return [submit("It needs a design.", outcome="needs_crew")]
        if seen.round == 1 and rng.random() < 0.3:
            return [
                call(
                    "delegate",
                    tasks=[{"id": id, "prompt": "Look.", "system_prompt": "You look."} for id in "ab"],
                )
            ]
        if seen.turn_round == 1 or not any("file-" in result for result in seen.all_results):
            return [
                call("run_shell", command=f"echo {n} >> log-{n}"),
                call("write_file", path=f"file-{n}", content="x"),
            ]
        return [submit()]

    async def live(self):
        """One process, from its start to its end or its death."""
        rng = self.rng
        self.world.org(
            budget={
                "run_usd": float(self.usd["run"]),
                "day_usd": float(self.usd["day"]),
                "soft_usd": self.soft,
            },
            token_budget={"week": self.tokens},
            **self.keys,
        )
        self.fatal_word, most = rng.choice([("", 60), ("", 60), ("settled", 5), ("exit status", 2)])
        self.writes_left = rng.randint(1, most) if self.unlucky and rng.random() < 0.8 else None
        with suppress(StoreError):
            async with self.world.crew(approve=frozenset({"spend"})) as crew:
                if await crew.store.last(Run):
                    run = await crew.resume("last", self.usd["run"])
                else:
                    run = await crew.start("Do it.", Options(verify=rng.choice(["", VERIFY]), **self.options))
                meddling = asyncio.create_task(self.meddle(crew, rng.randint(1, 80), rng.randrange(5)))
                await crew.runs.wait(run)
                meddling.cancel()
                await asyncio.wait([meddling])
                assert meddling.cancelled() or not meddling.exception()
        self.writes_left = None

    async def meddle(self, crew, after, choice):
        moment, events = asyncio.Event(), itertools.count(1)
        crew.bus.subscribe(lambda event: next(events) == after and self.unlucky and moment.set())
        await moment.wait()
        with suppress(Refused, StoreError):
            await (
                [crew.pause, crew.cancel][choice]("last") if choice < 2 else crew.steer("b0", "Mind the gap.")
            )

    def edit(self):
        with (self.world.workspace / "calc.py").open("a") as file:
            file.write(f"# {next(self.serial)}\n")
        if self.rng.random() < 0.5:
            git(self.world.workspace, "commit", "-qam", "Mine")
        self.own_files = picture(self.world.workspace, with_git=False)

    async def land(self, run):
        async with self.world.crew() as crew:
            paths = {change.path for change in await crew.results.changes(run)}
            await crew.results.apply(run)
            applied = picture(self.world.workspace, with_git=False)
            assert paths and applied.keys() == {*paths, "calc.py"}
            assert applied["calc.py"] == self.own_files["calc.py"]
            await crew.results.undo(run)
        assert picture(self.world.workspace, with_git=False) == self.own_files

    async def check(self):
        assert picture(self.world.workspace, with_git=False) == self.own_files
        charges, vendor = await self.world.find(Charge), self.vendor
        assert vendor.bill <= min(self.usd.values())
        assert vendor.tokens <= self.tokens
        assert sum(charge.cost for charge in charges) >= nanos(vendor.bill)
        assert sum(charge.tokens for charge in charges) >= vendor.tokens
        # A round's id is its place in its phase, so a call that was paid for again would leave a charge over.
        assert sum(c.status == "settled" for c in charges) == len(
            await self.world.find(Round, "NOT estimated")
        )
        assert not [
            command for command, count in self.commands.items() if count > 1 and VERIFY not in command
        ]
        assert not vendor.rejected

    def raise_limit(self, reason):
        if "week" in reason:
            self.tokens *= 3
        for name in self.usd:
            if f"The {name} limit" in reason:
                self.usd[name] *= 3


@pytest.mark.parametrize("seed", range(1, 1 + int(os.environ.get("CREWLET_SIMULATIONS", 6))))
async def test_the_promises_hold_whatever_happens(world, home, monkeypatch, seed):
    simulation = Simulation(world, seed)
    write, run_command = Store._write, Sandbox.run

    def mortal_write(store, writes, *more):
        # Some deaths are aimed at the worst moments: a reply or a command's result is in, but not committed.
        if simulation.writes_left and simulation.fatal_word in repr([values for _, values in writes]):
            simulation.writes_left -= 1
        if simulation.writes_left == 0:
            raise sqlite3.OperationalError("the process is dead")
        return write(store, writes, *more)

    def counted(sandbox, clone, command, **options):
        simulation.commands[command] += 1
        return run_command(sandbox, clone, command, **options)

    monkeypatch.setattr(progress, "TOKENS_PER_SECOND", 10**6)  # this vendor writes a whole reply in no time
    monkeypatch.setattr(Store, "_write", mortal_write)
    monkeypatch.setattr(Sandbox, "run", counted)
    for life in range(UNLUCKY_LIVES + 15):
        simulation.unlucky = life < UNLUCKY_LIVES
        await simulation.live()
        await simulation.check()
        simulation.edit()
        [run] = await world.find(Run) or [None]
        if run and run.status == "done":
            break
        if run and run.paused_for == "budget":
            simulation.raise_limit(run.error)
    assert (run.status, run.error) == ("done", "")
    # A run goes on without an attempt, a speech or a reviewer that failed.
    for turn in await world.find(Turn, "status != 'done'"):
        assert turn.status == "failed" and re.search("/(attempt|speech|review|verdict)", turn.key)
    assert not await world.find(Note, "status = 'queued'")
    assert not [*world.state.glob("clones/*"), *world.state.glob("discarded/*")]
    await simulation.land(run)
