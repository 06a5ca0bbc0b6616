"""Commands from other processes, carried out by the one that holds the engine.

One line of JSON goes each way over a Unix socket. It lies in a private folder inside the state folder,
which keeps out other users and sandboxed commands alike.
"""

import asyncio
import json
import logging
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING, Self

from engine.core.errors import Misuse, Refused
from store.errors import StoreError
from store.records import Approval, Json

if TYPE_CHECKING:
    from engine.crew import Crew

log = logging.getLogger(__name__)
_LONGEST_LINE = 2**26


class NoEngine(Exception):
    """Nobody listens, so the command was not handed over."""


class EngineStopped(Refused):
    pass


async def hand_over(state: Path, command: Json) -> Json:
    try:
        with _address(state) as address:
            reader, writer = await asyncio.open_unix_connection(address, limit=_LONGEST_LINE)
    except (FileNotFoundError, ConnectionRefusedError):
        raise NoEngine from None
    line = b""
    with closing(writer), suppress(ConnectionError):
        writer.write(json.dumps(command).encode() + b"\n")
        line = await reader.readline()
    if not line.endswith(b"\n"):
        raise EngineStopped("The engine stopped before it answered. What it had taken in is on the record.")
    answer: Json = json.loads(line)
    if "refused" in answer:
        raise (Misuse if answer.get("misuse") else Refused)(answer["refused"])
    return answer


class Desk:
    """Takes commands while it is open. Only the holder of the engine's lock may open one."""

    def __init__(self, crew: "Crew") -> None:
        self._crew = crew
        self._server: asyncio.Server | None = None
        self._callers: set[asyncio.Task[None]] = set()

    async def __aenter__(self) -> Self:
        try:
            with _address(self._crew.workspace.state) as address:
                address.parent.mkdir(mode=0o700, exist_ok=True)
                address.parent.chmod(0o700)
                # This replaces a socket that a killed process left behind.
                self._server = await asyncio.start_unix_server(self._take, address, limit=_LONGEST_LINE)
        except OSError as error:  # some network file systems hold no sockets
            log.warning("Other processes cannot hand commands to this one: %s", error)
        return self

    async def __aexit__(self, *error: object) -> None:
        if self._server:
            self._server.close()
        for caller in self._callers:
            caller.cancel()
        await self.finish()

    async def finish(self) -> None:
        """Wait until every command that was taken has been answered."""
        while self._callers:
            await asyncio.wait(self._callers)

    def _take(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        caller = asyncio.create_task(self._answer(reader, writer))
        self._callers.add(caller)
        caller.add_done_callback(self._callers.discard)

    async def _answer(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer), suppress(ConnectionError):
            try:
                answer = await perform(self._crew, json.loads(await reader.readline()), live=True)
            except (Refused, StoreError) as error:
                answer = {"refused": str(error), "misuse": isinstance(error, Misuse)}
            except Exception as error:
                log.exception("A command from another process failed")
                answer = {"refused": f"The running engine could not do that: {error!r}"}
            writer.write(json.dumps(answer).encode() + b"\n")
            writer.transport.set_write_buffer_limits(0)  # so that drain waits for the last byte
            await writer.drain()


@contextmanager
def _address(state: Path) -> Iterator[Path]:
    """A socket's path may have about 100 bytes, so it is reached through a short link."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        link = Path(folder, "state")
        link.symlink_to(state.resolve())
        yield link / "handover" / "socket"


async def perform(crew: "Crew", command: Json, *, live: bool) -> Json:
    """Unless the engine is `live`, it is about to close, so nothing is set going."""
    match command:
        case {"do": "steer", "seat": seat, "text": text}:
            note = await crew.steer(seat, text)
            return {"note": note.id, "seat": note.seat, "turn": note.turn_id, "run": note.run_id or None}
        case {"do": "answer"}:
            return await _answer_request(crew, command, live)
        case {"do": "pause", "run": ref}:
            return {"run": (await crew.pause(ref)).id}
        case {"do": "cancel", "run": ref}:
            run = await crew.cancel(ref)
            return {"run": run.id, "status": run.status}
        case {"do": "cancel", "turn": turn}:
            await crew.office.cancel(turn)
            return {"turn": turn, "status": "cancelled"}
        case {"do": "pause", "seat": seat}:
            await crew.pause_seat(seat)
            return {"seat": seat, "status": "paused"}
        case {"do": "resume", "seat": seat}:
            await crew.resume_seat(seat)
            return {"seat": seat, "status": "resumed"}
        case {"do": "send"}:
            return await _send(crew, command)
    raise Refused("The running engine does not know that command. It may be another version.")


async def _answer_request(crew: "Crew", command: Json, live: bool) -> Json:
    approval = await crew.answer(
        await _request_id(crew, command["ref"]),
        yes=command["yes"],
        text=command["note"],
        like=command["like"],
        budget=Decimal(command["budget"]) if command["budget"] else None,
        go_on=live,
    )
    run = await crew.runs.get(approval.run_id) if approval.run_id else None
    return {
        "id": approval.id,
        "kind": approval.kind,
        "subject": approval.subject,
        "status": approval.status,
        "like": approval.like if approval.standing else None,
        "run": run and run.id,
        "run_status": run and run.status,
    }


async def _request_id(crew: "Crew", ref: str) -> str:
    ref = ref.strip().lower()
    if ref.startswith(Approval.prefix):
        return ref
    run_id = (await crew.runs.get(ref)).id if ref else ""
    for approval in await crew.needs.open():
        if run_id in ("", approval.run_id):
            return approval.id
    raise Refused(f"Nothing{f' in run {run_id}' if ref else ''} is waiting for an answer.")


async def _send(crew: "Crew", command: Json) -> Json:
    mail = await crew.send(command["seat"], command["text"], command["source"], command["thread"])
    parked = await crew.office.idle()
    replies = [
        {
            "turn": turn.id,
            "seat": turn.seat,
            "status": turn.status,
            "outcome": turn.outcome or None,
            "artifact": turn.artifact or turn.summary,
            "error": turn.error or None,
            "error_kind": turn.error_kind or None,
        }
        for turn in await crew.office.replies(mail)
    ]
    return {"parked": parked, "replies": replies}
