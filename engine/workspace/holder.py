"""The overlays and the loopback that a clone's commands share while any of them runs.

Bubblewrap before 0.10 cannot mount an overlay, and no two overlays may use one upper folder at once.
So a process of ours holds them in namespaces of its own, which each command enters before its sandbox.
"""

import asyncio
import os
import shutil
import stat
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from subprocess import DEVNULL, PIPE

from engine.workspace import bubblewrap, loans
from engine.workspace.clone import Clone
from engine.workspace.disk import remove, to_the_end
from engine.workspace.loans import Loan

_MOUNTER = [sys.executable, "-I", "-S", str(Path(__file__).with_name("mounter.py"))]
_NAMESPACES = ["--dev-bind", "/", "/", "--unshare-user", "--unshare-net", "--cap-add", "ALL"]


@dataclass
class Holder:
    merged: dict[Path, Path] = field(default_factory=dict)  # by origin
    pins: bubblewrap.Mounts = field(default_factory=dict)
    entry: list[str] = field(default_factory=list)  # empty if there is no process
    process: asyncio.subprocess.Process | None = None
    users: int = 0
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)

    def enter(self, network: bool) -> list[str]:
        """What goes before a command's own bubblewrap."""
        return [*self.entry, *([] if network else ["--net"])] if self.entry else []

    async def stop(self) -> None:
        process, self.process, self.entry, self.merged = self.process, None, [], {}
        if process and process.stdin:
            process.stdin.close()  # as happens when the engine dies
            await process.wait()


class Holders:
    def __init__(self) -> None:
        self._of: dict[Path, Holder] = {}
        self._can_enter: bool | None = None  # None: not tried yet

    @asynccontextmanager
    async def of(self, clone: Clone, lent: list[Loan], bwrap: str, lasting: bool) -> AsyncIterator[Holder]:
        """It has a process if there is something to overlay or the command is `lasting`, and one can run."""
        holder = self._of.setdefault(clone.path, Holder())
        wanted = [loan for loan in lent if loan.way == "overlay"]
        holder.users += 1
        try:
            async with holder.lock:
                if bwrap and (wanted or lasting) and not holder.entry and self._can_enter is not False:
                    await self._start(holder, clone, wanted, bwrap)
            yield holder
        finally:
            holder.users -= 1
            # Shielded, so that a second cancellation cannot leave the process behind.
            await asyncio.shield(self._release(clone, holder))

    def is_missing(self, clone: Clone) -> bool:
        """Whether the clone's running commands have turned out to have no process that holds them."""
        holder = self._of.get(clone.path)
        return bool(holder and not holder.lock.locked() and not holder.entry)

    async def _release(self, clone: Clone, holder: Holder) -> None:
        async with holder.lock:
            if not holder.users:
                holder.pins = {}
                await holder.stop()
            if not holder.users and self._of.get(clone.path) is holder:
                del self._of[clone.path]

    async def _start(self, holder: Holder, clone: Clone, wanted: list[Loan], bwrap: str) -> None:
        if not (nsenter := shutil.which("nsenter")):
            return
        await holder.stop()  # one whose start was cancelled
        layers = await to_the_end(_lay_out, clone, wanted)
        argv = [bwrap, *_NAMESPACES, *_MOUNTER, *(str(path) for pair in layers.items() for path in pair)]
        holder.process = await asyncio.create_subprocess_exec(
            *argv, stdin=PIPE, stdout=PIPE, stderr=DEVNULL, cwd="/", start_new_session=True
        )
        assert holder.process.stdout
        if said := (await holder.process.stdout.readline()).decode().split():
            entry = [nsenter, "--target", said[0], "--preserve-credentials", "--user", "--mount"]
            if self._can_enter is None:
                self._can_enter = await _succeeds(
                    *entry, "--net", bwrap, *bubblewrap.PROBE, "/bin/sh", "-c", ":"
                )
            if self._can_enter:
                mounted = (origin for origin, done in zip(layers, said[1:], strict=True) if done == "1")
                holder.entry, holder.merged = entry, {origin: layers[origin] / "merged" for origin in mounted}


async def _succeeds(*argv: str) -> bool:
    process = await asyncio.create_subprocess_exec(*argv, stdin=DEVNULL, stdout=DEVNULL, stderr=DEVNULL)
    return await process.wait() == 0


def _lay_out(clone: Clone, wanted: list[Loan]) -> dict[Path, Path]:
    """`upper` keeps what commands wrote. `mask` lies over the origin, and whites out what is hidden."""
    ready = {}
    for loan in wanted:
        layers = loans.layers(clone, loan.origin)
        with suppress(PermissionError):  # a kernel too old for whiteouts
            for name in ("work", "mask"):
                remove(layers / name)
            for name in ("upper", "work", "mask", "merged"):
                (layers / name).mkdir(parents=True, exist_ok=True)
            for path in set(loan.hidden()):
                (layers / "mask" / path).parent.mkdir(parents=True, exist_ok=True)
                os.mknod(layers / "mask" / path, stat.S_IFCHR, 0)
            ready[loan.origin] = layers
    return ready
