"""A door with a real meter and store behind it, and a conversation to take through it."""

import asyncio
import json
import os

from engine.budget.meter import Meter, Payer
from engine.core import lock
from engine.core.events import Activity, Bus
from engine.core.halt import Halt
from engine.core.needs import Needs
from engine.core.secrets import Secrets
from engine.models.catalogue import resolve
from engine.models.door import Door
from engine.models.messages import Request, Result, ToolSpec, User
from engine.org.load import load
from store.database import Store
from store.ledger import Ledger
from store.records import Charge

READ = ToolSpec("read_file", "Read a file.", {"type": "object", "properties": {"path": {"type": "string"}}})
GREP = ToolSpec("grep", "Search.", {"type": "object", "properties": {}})
IMAGE = {"media_type": "image/png", "data": "iVBORw0KGgo="}


def make_org(folder, llm, role=None, **rest):
    path = folder / "org.yaml"
    roles = [{"name": "Ada", **(role or {})}]
    path.write_text(json.dumps({"name": "Acme", "providers": {"llm": llm}, "roles": roles, **rest}))
    return load(path)


class Rig:
    def __init__(self, folder):
        self.folder = folder
        self.system = "You are Ada."
        self.tools = (READ,)
        self.messages = [User("Go.")]
        self.events = []

    async def __aenter__(self):
        self._lock = lock.acquire(self.folder / "state")
        self.store = await Store.open(self.folder / "state")
        self.bus, self.secrets, self.halt = Bus(), Secrets(), Halt()
        self.bus.subscribe(self.events.append)
        self.ledger = await Ledger.open(self.folder / "state")
        self.meter = Meter(self.store, self.ledger, lambda: self.org, Needs(self.store))
        self.door = Door(self.meter, self.bus, self.secrets)
        return self

    async def __aexit__(self, *exception):
        await self.door.close()
        await self.ledger.__aexit__()
        await self.store.close()
        os.close(self._lock)

    async def use(self, *entries, **rest):
        """The chain, under the keys m1, m2 and so on."""
        self.org = make_org(self.folder, {f"m{n}": entry for n, entry in enumerate(entries, 1)}, **rest)
        self.chain = list((await resolve(self.org)).values())

    async def ask(self, chain=None, *, keep=lambda answer: (), **options):
        request = Request(self.system, self.tools, self.messages, **options)
        payer = Payer("ada", "t1", "p1", "execute")
        return await self.door.call(chain or self.chain, request, payer, self.halt, keep, round=1)

    async def step(self, chain=None, result="Done."):
        """Ask, and answer the reply so that the conversation can go on."""
        answer = await self.ask(chain)
        message = answer.reply.message
        self.messages += [message, *([Result(call.id, result) for call in message.calls] or [User("Go on.")])]
        return answer

    async def statuses(self):
        return [charge.status for charge in await self.store.find(Charge)]

    async def spent(self):
        return sum(charge.cost or 0 for charge in await self.store.find(Charge))

    @property
    def waits(self):
        return [event for event in self.events if isinstance(event, Activity) and event.state == "waiting"]


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0.002)
