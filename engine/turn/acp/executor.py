"""A phase run by an outside coding agent: the operator's consent, a place, a folder and a time cap."""

import asyncio
import shlex
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from tempfile import gettempdir

from engine.core.errors import Failure
from engine.core.events import Activity
from engine.core.halt import working
from engine.core.imports import load
from engine.core.needs import Ask
from engine.models.catalogue import Model
from engine.turn import ledger
from engine.turn.acp import agents, reentry
from engine.turn.phase import ActivePhase
from engine.workspace.disk import temporary


class AcpExecutor:
    def __init__(self) -> None:
        self._places: dict[tuple[str, int], asyncio.Semaphore] = {}

    async def __call__(self, phase: ActivePhase, model: Model) -> str:
        approved = await reentry.settle(phase)
        if phase.record.ending == "submitted":
            return "submitted"
        argv = await asyncio.to_thread(agents.command, phase.turn.org, model)
        await _consent(phase, model, argv)
        sessions = await load("engine.turn.acp.session")
        # A reviewer or a summary is given all it needs, and must not be able to change the work.
        clone = await phase.turn.assignment.private_clone() if phase.plan.kind == "execute" else None
        cap = model.provider.cli.timeout_seconds
        async with self._place(phase, model), temporary(Path(gettempdir())) as private:
            try:
                async with working(cap, worked=phase.record.worked_seconds) as clock:
                    session = sessions.Session(phase, model, private, clone and clone.path, approved)
                    ending: str = await session.run(argv)
            except TimeoutError:
                if not clock.expired:
                    raise
                raise Failure(
                    "timeout", f"{model.key} worked past its `cli.timeout_seconds`, {cap:g}, and was stopped."
                ) from None
        return ending

    @asynccontextmanager
    async def _place(self, phase: ActivePhase, model: Model) -> AsyncIterator[None]:
        turn, most = phase.turn, model.provider.cli.max_concurrent
        places = self._places.setdefault((model.key, most), asyncio.Semaphore(most))
        taking = asyncio.create_task(places.acquire())
        try:
            await asyncio.sleep(0)  # a free place is taken by now, even if two ask in the same instant
            if not taking.done():
                why = f"{model.key} is at its `cli.max_concurrent` of {most}"
                turn.services.bus.publish(
                    Activity(turn.record.id, phase.record.id, turn.seat.handle, "waiting", why)
                )
            await turn.halt.wait(taking)
            yield
        finally:
            if not taking.cancel():
                places.release()


async def _consent(phase: ActivePhase, model: Model, argv: list[str]) -> None:
    """Asked once in a run or, outside runs, in a turn. Resuming a failed run asks afresh."""
    turn, run = phase.turn, phase.turn.assignment.run
    if turn.org.file.approvals.shell == "allow":
        return
    line = turn.services.secrets.clean(shlex.join(argv))
    reason = (
        f"This starts the outside coding agent {model.key}. It runs outside the sandbox, with your access to"
        " files and the network, and on its own account, which the meter cannot see. That is beyond the"
        " promises on spend and on your files."
    )
    scope = f"{run.id}/{run.reopened}" if run else turn.record.id
    approval = await turn.ask(
        f"{scope}/agent/{ledger.digest(f'{model.key} {line}')}", Ask("shell", line, reason)
    )
    if approval.status != "approved":
        raise Failure(
            "declined", f"You declined to start the outside agent {model.key}. {approval.answer}".strip()
        )
