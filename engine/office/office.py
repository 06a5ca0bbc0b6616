"""The office: everything that wakes a seat outside a run. Nothing in it spends until it is opened."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence

from engine.core.errors import Misuse, Parked, Refused
from engine.core.events import Event, Notice, OrgReloaded
from engine.core.tasks import detached
from engine.office import roster
from engine.office.assignment import OfficeTurn
from engine.office.backdrop import OfficeBackdrop
from engine.office.backlog import Backlog
from engine.office.colleagues import Colleagues
from engine.office.desks import Desks
from engine.office.dispatch import Dispatcher
from engine.office.jobs import Jobs
from engine.office.page_tools import PageTools
from engine.office.places import PlacedHalt
from engine.office.schedules import Armed, Schedules
from engine.office.text import one_line
from engine.office.threads import OPERATOR_THREAD, Threads
from engine.office.tracker import Tracker
from engine.office.tracker_tools import TrackerTools
from engine.runs.options import checked_text
from engine.runs.runs import Runs
from store.office import Item, Mail
from store.records import Approval, Run, Setting, Turn

PAUSED = "paused_seats"  # the id of the Setting that announces a pause or a resume
_ROSTER = "roster"
_PASSING = ("quit", "crash", "store", "budget", "org", "provider")


class Office:
    """`tracker`, `pages`, `memory` and `threads` hold the operator's commands. They work while closed."""

    def __init__(self, runs: Runs, backdrop: OfficeBackdrop, prepare: Callable[[], Awaitable[None]]) -> None:
        """`prepare` readies the engine for model calls, or raises Refused."""
        services, post = backdrop.services, backdrop.pages.post
        self.pages, self.memory = backdrop.pages, backdrop.memory
        self.tracker, self.threads = Tracker(post), Threads(services.store)
        self.paused: set[str] = set()
        self._services, self._store, self._runs, self._prepare = services, services.store, runs, prepare
        self._jobs = Jobs(services, runs, prepare)
        self._tools = [
            *runs.equipment.reading,
            *Colleagues(post).tools(),
            *TrackerTools(self.tracker).tools(),
            *PageTools(self.pages).tools(),
        ]
        self._schedules = Schedules(services)
        self._desks = Desks(runs.equipment.turns, prepare, lambda: self._dispatcher.stir())
        self._dispatcher: Dispatcher = Dispatcher(
            post, self._desks, self._schedules, self._jobs, self.paused, self._assign
        )
        self._reloads: set[asyncio.Task[None]] = set()
        self._opening = asyncio.Lock()
        self._closed = False

    @property
    def is_open(self) -> bool:
        return self._dispatcher.running

    async def recover(self) -> None:
        if stored := await self._store.get(Setting, PAUSED):
            self.paused.update(stored.value["seats"])
        await self._schedules.recover()
        await self._follow_org()
        self._services.bus.subscribe(self._notice)

    async def open(self, schedules: bool) -> None:
        async with self._opening:
            if not self.is_open and not self._closed:
                await self._resume_jobs()
            if schedules:
                self._schedules.switch_on()
            if not self._closed:
                self._dispatcher.start()

    async def close(self, grace: float) -> None:
        self._closed = True
        await self._dispatcher.stop()
        cause = Parked("quit", "The engine was stopped in the middle of this turn.")
        await self._desks.stop(self._desks.busy, cause, grace)
        await asyncio.gather(*self._reloads, return_exceptions=True)

    async def send(self, handle: str, text: str, source: str, thread: str) -> Mail:
        seat = self._services.org().seat(handle)
        if seat.kind == "human":
            raise Misuse(f"@{seat.handle} is a human seat, which never runs. Message an agent.")
        text = checked_text(text, "message")
        source, thread = source and one_line(source, "source"), thread and one_line(thread, "thread's name")
        await self._prepare()
        name = self._store.scrub(":".join(filter(None, [source, thread]))) or OPERATOR_THREAD
        mail = Mail(
            id=await self._store.new_id(Mail),
            seat=seat.handle,
            trigger="external" if source else "operator",
            thread=name,
            text=self._store.scrub(text),
            # A seat with no server of that name cannot reply there, so the script gets the reply.
            reply="tool" if source in self._services.mcp.names(seat) else "engine",
            surface=source,
            item=name if await self._store.get(Item, name) else "",
        )
        await self._retry_turns_of(seat.handle)
        await self._store.save(mail)
        await self.open(schedules=False)
        return mail

    async def pause(self, handle: str) -> None:
        seat = self._services.org().seat(handle).handle
        self.paused.add(seat)
        self._desks.halt(seat, Parked("operator", f"You paused @{seat}."))
        await self._save_paused()

    async def resume(self, handle: str) -> None:
        seat = self._services.org().seat(handle).handle
        self.paused.discard(seat)
        self._desks.resting.pop(seat, None)
        await self._retry_turns_of(seat)
        await self._save_paused()

    async def cancel(self, id: str) -> None:
        """Give up an unfinished office turn, with its coding job, or a mail that no turn has taken yet."""
        reason = "You cancelled this turn."
        async with self._dispatcher.lock:
            mine = [seat for seat, desk in self._desks.busy.items() if desk.assignment.turn.id == id]
            await self._desks.stop(mine, Parked("operator", reason), 0)
            backlog = await Backlog.read(self._store)
            if mail := next((m for m in backlog.mails if m.id == id and m.status == "waiting"), None):
                mail.status = "done"
                told = "(No answer: the operator withdrew the question.)"
                answers = await self.tracker.post.answer(mail, told) if mail.trigger == "ask" else []
                await self._store.save(mail, *answers)
            elif turn := backlog.turns.get(id):
                for job in (run for run in backlog.runs if run.job_of == id):
                    await self._runs.cancel(job.id, reason)
                turn.status, turn.error_kind, turn.error = "cancelled", "", reason
                records = await self._assign(turn, backlog.of_turn(id)).conclude()
                await self._runs.equipment.turns.cancel(turn, reason, *records)
            else:
                raise Refused(f"{id} is neither an unfinished office turn nor mail that is waiting.")

    async def waiting(self) -> dict[str, int]:
        """How much mail each seat has that no turn has taken yet."""
        where = "status != 'done' AND status = 'waiting'"
        return dict(await self._store.rows(f"SELECT seat, count(*) FROM mails WHERE {where} GROUP BY seat"))

    async def idle(self) -> bool:
        """Returns when nothing can go on but by the operator or the calendar. True if parked work remains."""
        return await self._dispatcher.idle()

    async def replies(self, mail: Mail) -> list[Turn]:
        return await self.threads.replies(mail)

    def armed(self) -> list[Armed]:
        """What fires once the office is open with schedules, soonest first."""
        return self._schedules.armed()

    def _assign(self, turn: Turn, mails: Sequence[Mail]) -> OfficeTurn:
        seat = self._services.org().seats.get(turn.seat)
        return OfficeTurn(
            turn=turn,
            halt=PlacedHalt(self._desks.places),
            tools=[*self._tools, *(self._jobs.tools(seat) if seat else ())],
            mails=mails,
            tracker=self.tracker,
            workspace=self._runs.equipment.workspace,
        )

    def _notice(self, event: Event) -> None:
        if isinstance(event, OrgReloaded) and not self._closed:
            task = detached(self._follow_org())
            self._reloads.add(task)
            task.add_done_callback(self._reloads.discard)
            self._dispatcher.stir()
        elif (
            isinstance(event, Mail)
            or (isinstance(event, Approval) and event.status != "open")
            or (isinstance(event, Run) and event.origin)
        ):
            self._dispatcher.stir()

    async def _follow_org(self) -> None:
        async with self._dispatcher.lock:
            self._desks.wake()
            stored, now = await self._store.get(Setting, _ROSTER), roster.of(self._services.org())
            for old, new in roster.renamed(stored.value if stored else {}, now):
                await self._desks.stop([old], Parked("org", f"@{old} is now @{new}."), None)
                await roster.move(self._store, old, new)
                if old in self.paused:
                    self.paused.remove(old)
                    await self.pause(new)
                self._services.bus.publish(
                    Notice(f"@{old} is now @{new}, and keeps its memory, mail and items.")
                )
            if stored is None or stored.value != now:
                await self._store.save(Setting(id=_ROSTER, value=now))
            if self.is_open:
                await self._resume_jobs()
        self._dispatcher.stir()

    async def _resume_jobs(self) -> None:
        """Those whose cause of pausing may have passed. What the operator paused stays paused."""
        backlog = await Backlog.read(self._store)
        for run in backlog.runs:
            answered = not backlog.unanswered(self._services.needs.granted, run_id=run.id)
            if run.job_of and run.paused_for in (*_PASSING, *["approval"] * answered):
                await self._jobs.resume(run)

    async def _retry_turns_of(self, seat: str) -> None:
        for id in list(self._desks.held):
            if (turn := await self._store.get(Turn, id)) and turn.seat == seat:
                self._desks.held.pop(id, None)

    async def _save_paused(self) -> None:
        await self._store.save(Setting(id=PAUSED, value={"seats": sorted(self.paused)}))
        self._dispatcher.stir()
