"""The one door to the engine: commands in, events out."""

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from decimal import Decimal
from pathlib import Path

from engine.budget.meter import Meter
from engine.core import lock
from engine.core.errors import Refused
from engine.core.events import Bus
from engine.core.needs import Needs
from engine.core.secrets import Secrets
from engine.core.tasks import detached
from engine.models import access, catalogue
from engine.models.door import Door
from engine.models.quirks import Quirks
from engine.models.wire import Wire
from engine.office.backdrop import OfficeBackdrop
from engine.office.office import Office
from engine.org import watch
from engine.org.chart import Org
from engine.runs import drafting
from engine.runs.active import Equipment
from engine.runs.options import Options
from engine.runs.results import Results
from engine.runs.runs import Runs
from engine.tools import files, web
from engine.tools.mcp.servers import McpServers
from engine.tools.questions import question_tool
from engine.tools.shell import shell_tool
from engine.turn import tracing
from engine.turn.acp.executor import AcpExecutor
from engine.turn.active import Services
from engine.turn.steer import Notes
from engine.turn.turns import Turns
from engine.workspace.sandbox import Sandbox
from engine.workspace.secrets import learn_secrets
from engine.workspace.workspace import OFFICE_CLONES, Workspace
from store.database import Store
from store.ledger import Ledger
from store.office import Mail
from store.records import IS_OPEN, Approval, Note, Run, Turn

QUIT_GRACE_SECONDS = 1.0


@asynccontextmanager
async def open_crew(
    org: Org,
    workspace: Path,
    state: Path,
    *,
    approve: frozenset[str] = frozenset(),
    attended: bool = True,
    wire: Wire | None = None,
) -> AsyncIterator["Crew"]:
    """Take the state folder's engine. Nothing spends until it is told to. On exit, work in flight pauses.

    `approve` is the kinds of request that are granted in advance. If not `attended`, any other parks
    its work at once. `wire` stands in for every model.
    """
    folder = Workspace(workspace.resolve(), state.resolve())
    await folder.check()
    async with AsyncExitStack() as stack:
        stack.callback(os.close, await asyncio.to_thread(lock.acquire, folder.state))
        store = await stack.enter_async_context(await Store.open(folder.state))
        # What a stand-in for the models spends is not real, so it stays out of the user's ledger.
        ledger = await stack.enter_async_context(
            await Ledger.open(folder.state, folder.state if wire else None)
        )
        crew = Crew(org, folder, store, ledger, Needs(store, granted=approve, attended=attended), wire)
        stack.push_async_callback(crew._close)
        await crew._open()
        yield crew


class Crew:
    """A command that cannot be carried out raises Refused. Views read `store`, and listen on `bus`."""

    def __init__(
        self, org: Org, workspace: Workspace, store: Store, ledger: Ledger, needs: Needs, wire: Wire | None
    ) -> None:
        self.org = org
        self.workspace = workspace
        self.store = store
        self.needs = needs
        self.bus = Bus()
        self.secrets = Secrets()
        self.meter = Meter(store, ledger, lambda: self.org, needs)
        self.sandbox = Sandbox(self.secrets, lambda: self.org.file.workspace.env)
        self.results = Results(store, workspace)
        store.on_commit, store.scrub = self.bus.publish, self.secrets.clean
        self._models: asyncio.Task[dict[str, catalogue.Model]] | None = None
        self._watching: asyncio.Task[None] | None = None
        self._door = Door(self.meter, self.bus, self.secrets, wire)
        self._mcp = McpServers(lambda: self.org, workspace.state, self.secrets, self.bus)
        self._notes = Notes(store)
        services = Services(
            org=lambda: self.org,
            models=self.models,
            store=store,
            bus=self.bus,
            secrets=self.secrets,
            needs=needs,
            meter=self.meter,
            door=self._door,
            quirks=Quirks(store, self.bus, self._door),
            mcp=self._mcp,
            notes=self._notes,
        )
        backdrop = OfficeBackdrop(services)
        self._turns = Turns(services, backdrop, AcpExecutor())
        self.runs = Runs(
            Equipment(
                turns=self._turns,
                workspace=workspace,
                sandbox=self.sandbox,
                reading=[*(t for t in files.TOOLS if t.effect == "read"), *web.TOOLS, question_tool(needs)],
                shell=shell_tool(self.sandbox),
                writing=[t for t in files.TOOLS if t.effect == "write"],
            )
        )
        self.office = Office(self.runs, backdrop, self._ready)

    async def models(self) -> dict[str, catalogue.Model]:
        """The usable models. The first call also starts to load their SDKs, off the event loop."""

        async def resolve() -> dict[str, catalogue.Model]:
            models = await catalogue.resolve(self.org)
            await self._door.warm(models)
            return models

        self._models = self._models or detached(resolve())
        return await asyncio.shield(self._models)

    async def preview(self, brief: str, options: Options, snapshot: str) -> drafting.Preview:
        """What `start` would do. `snapshot` is from `workspace.snapshot()`, and need not be the latest."""
        return await drafting.preview(self.runs.equipment, brief, options, snapshot)

    async def start(self, brief: str, options: Options | None = None) -> Run:
        """Returns once the run is on the record. `runs.wait` waits for its end."""
        await self._ready()
        return await self.runs.start(brief, options or Options())

    async def resume(self, run: str, budget: Decimal | None = None) -> Run:
        await self._ready()
        return await self.runs.resume(run, budget)

    async def revise(self, run: str, text: str, budget: Decimal | None = None) -> Run:
        await self._ready()
        return await self.runs.revise(run, text, budget)

    async def fork(self, run: str, stage: str, note: str = "") -> Run:
        await self._ready()
        return await self.runs.fork(run, stage, note)

    async def pause(self, run: str) -> Run:
        return await self.runs.pause(run)

    async def cancel(self, run: str) -> Run:
        return await self.runs.cancel(run)

    async def open_office(self, schedules: bool) -> None:
        """Seats take up their stored mail and parked turns. Schedules, once on, stay on."""
        await self.office.open(schedules)

    async def send(self, handle: str, text: str, source: str = "", thread: str = "") -> Mail:
        """Message a seat, or relay an outside event from `source`. `office.idle` waits for what follows."""
        return await self.office.send(handle, text, source, thread)

    async def pause_seat(self, handle: str) -> None:
        await self.office.pause(handle)

    async def resume_seat(self, handle: str) -> None:
        await self.office.resume(handle)

    async def steer(self, seat: str, text: str) -> Note:
        """Send a note to the seat's running turn or, if it has none, to its latest open one."""
        handle = self.org.seat(seat).handle
        turns = await self.store.find(
            Turn, f"{IS_OPEN} AND +seat = ?", handle, order="status = 'running', rowid"
        )
        if not turns:
            raise Refused(f"@{handle} has no turn in flight to read a note. Send a message instead.")
        return await self.steer_turn(turns[-1].id, text)

    async def steer_turn(self, turn_id: str, text: str) -> Note:
        return await self._notes.offer(turn_id, text)

    async def answer(
        self,
        id: str,
        *,
        yes: bool,
        text: str = "",
        like: bool = False,
        budget: Decimal | None = None,
        go_on: bool = True,
    ) -> Approval:
        """`budget` raises its run's limit too. With `go_on`, a run that paused for it resumes."""
        asked = await self.store.get(Approval, id)
        if asked and asked.status == "open" and asked.run_id and yes and budget is not None:
            await self.runs.set_limit(await self.runs.get(asked.run_id), budget)
        approval = await self.needs.answer(id, yes=yes, text=text, like=like)
        if approval.run_id and (run := await self.runs.landed(approval.run_id)).status == "paused":
            if approval.kind == "spend" and not yes:
                await self.runs.cancel(run.id, "You declined to spend more on this run.")
            elif go_on and run.paused_for == "approval":
                await self.resume(run.id)
        return approval

    async def _ready(self) -> None:
        if missing := access.missing_keys(self.org):
            raise Refused(missing)
        await asyncio.to_thread(learn_secrets, self.secrets, self.workspace.root)
        await self.models()

    def _adopt(self, org: Org) -> None:
        self.org, self._models = org, None
        self.needs.timeout = org.file.approvals.timeout_seconds
        self.meter.wake()

    async def _open(self) -> None:
        self._adopt(self.org)
        self._watching = detached(watch.follow(self.org.path, self.bus, self._adopt))
        self.secrets.add_variables(os.environ)
        await self.results.recover()
        await self.meter.recover()
        await self._turns.recover()
        await self.runs.recover()
        await self.office.recover()
        await tracing.start(self.bus)

    async def _close(self) -> None:
        if self._watching:
            self._watching.cancel()
        await self.office.close(QUIT_GRACE_SECONDS)
        await self.runs.stop(QUIT_GRACE_SECONDS)
        await asyncio.gather(self._mcp.close(), self._door.close(), asyncio.to_thread(tracing.stop))
        with suppress(OSError):  # on a full disk they wait for the next exit
            await self.workspace.discard(OFFICE_CLONES)
            await self.workspace.pool.empty(but_for=1)
        await self.workspace.sweep()
