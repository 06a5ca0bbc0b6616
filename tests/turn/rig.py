"""Orgs and scripts for watching one turn."""

import asyncio
import threading
from collections import deque
from contextlib import asynccontextmanager
from itertools import count

from engine.runs.options import Options
from store.records import Phase, Turn
from tests.support.vendor import call, say
from tests.support.world import submit, until

PIPELINES = {
    "bare": {"stages": [{"kind": "design", "review": False}]},
    "checked": {"stages": [{"kind": "design", "review": True}]},
    "build": {"stages": [{"kind": "build", "review": False}]},
    "checked-build": {"stages": [{"kind": "build", "review": True}]},
    "two": {"stages": [{"kind": "plan"}, {"kind": "report"}]},
}
_serials = count()


def org(world, wire="anthropic", *, role=None, window=None, **keys):
    """One seat, and pipelines of one turn: `bare` has no reviewer, and `checked` has one."""
    if window:
        keys["providers"] = {"llm": {"default": world.vendor.provider(wire, context_window=window)}}
    keys.setdefault("roles", [{"name": "Ben Okafor", "handle": "ben"} | (role or {})])
    world.org(wire, pipelines=PIPELINES, **keys)


def kind_of(seen):
    """The kind of phase that sent a request."""
    for kind, tool in {"execute": "work", "review": "review", "worker": "result"}.items():
        if f"submit_{tool}" in seen.tools:
            return kind
    if "mark_onboarded" in seen.tools:
        return "onboarding"
    return "judge" if "`extend N`" in seen.system else "condense" if "Rewrite" in seen.system else "summary"


def script(world, **replies):
    """Each kind of phase gets its replies in order, and the last of them from then on."""
    left = {kind: deque(each if isinstance(each, list) else [each]) for kind, each in replies.items()}

    def answer(seen):
        queue = left[kind_of(seen)]
        reply = queue.popleft() if len(queue) > 1 else queue[0]
        return reply(seen) if callable(reply) else reply

    world.vendor.script = answer


def asked(world, kind="execute"):
    return [seen for seen in world.vendor.requests if kind_of(seen) == kind]


def busy(seen=None, **options):
    """A call that no earlier one repeats."""
    return say(call("read_result", id=f"none-{next(_serials)}"), **options)


def done(summary="Done.", **more):
    return say(submit(summary, **more))


def review(decision="done", **more):
    return say(call("submit_review", decision=decision, **more))


async def take(world, pipeline="bare", brief="Explain add.", **options):
    """The last turn of one run."""
    await world.run(brief, pipeline=pipeline, **options)
    return (await world.find(Turn))[-1]


async def resume(world, budget=None):
    await world.resume(budget=budget)
    return (await world.find(Turn))[-1]


async def phases(world, kind):
    return await world.find(Phase, "kind = ?", kind)


@asynccontextmanager
async def running(world, pipeline="bare", **options):
    async with world.crew(**options) as crew:
        yield crew, await crew.start("Explain add.", Options(pipeline=pipeline))


class Held:
    """A reply that the vendor keeps back until it is let go."""

    def __init__(self, reply):
        self._reply, self._reached, self._go = reply, threading.Event(), threading.Event()

    async def __call__(self, seen):
        self._reached.set()
        while not self._go.is_set():
            await asyncio.sleep(0.002)
        return self._reply

    async def reached(self):
        await until(self._reached.is_set)

    def go(self):
        self._go.set()


async def send(world, text="Hello.", **options):
    """Every turn so far, once a message to ben has had its effects."""
    async with world.crew(attended=False) as crew:
        await crew.send("ben", text, **options)
        await crew.office.idle()
    return await world.find(Turn)
