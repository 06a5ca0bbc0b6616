"""Running a shell command in a clone, inside the OS sandbox where there is one."""

import asyncio
import shutil
import sys
import threading
from collections.abc import Callable, Iterable
from pathlib import Path

from engine.core import full_disk
from engine.core.errors import Broken
from engine.core.secrets import Secrets
from engine.workspace import bubblewrap, copies, loans, prepare, seatbelt, toolchains, variables
from engine.workspace.capture import Finished, capture
from engine.workspace.clone import Clone
from engine.workspace.disk import to_the_end
from engine.workspace.holder import Holder, Holders
from engine.workspace.live_output import OnOutput
from engine.workspace.loans import Loan
from engine.workspace.policy import SandboxPolicy

__all__ = ["Finished", "Sandbox"]

_MACOS = sys.platform == "darwin"
_CANNOT_START = 126


class Sandbox:
    def __init__(self, secrets: Secrets, env: Callable[[], Iterable[str]] = tuple) -> None:
        """`env` gives the names in `workspace.env`, which may change while the engine runs."""
        self.why_not = ""  # set by `available`
        self._secrets = secrets
        self._env = env
        self._program: str | None = None  # None: not probed yet. Empty: there is no sandbox
        self._probing = asyncio.Lock()
        self._preparing = threading.Lock()
        self._holders = Holders()

    async def available(self) -> bool:
        async with self._probing:
            if self._program is None:
                program = shutil.which("sandbox-exec" if _MACOS else "bwrap") or ""
                self.why_not = await self._probe(program)
                self._program = "" if self.why_not else program
        return bool(self._program)

    async def run(
        self,
        clone: Clone,
        command: str,
        *,
        timeout: float,
        network: bool = False,
        operators: bool = False,
        lasting: bool = False,
        on_output: OnOutput | None = None,
    ) -> Finished:
        """Run `command` at the clone's root. With no sandbox it runs plainly, so get approval first.

        If it is the operator's own (`operators`), it may also read the files that it names.
        Commands that start while a `lasting` one runs share its loopback, unless they have the network.
        A failure for lack of disk space says nothing about the command, and raises Broken.
        """
        await self.available()
        try:
            lent = await asyncio.to_thread(loans.of, clone)
            async with self._holders.of(
                clone, lent, "" if _MACOS else self._program or "", lasting
            ) as holder:
                argv, env = await to_the_end(self._prepare, clone, command, network, operators, lent, holder)
                done = await capture(
                    argv, cwd=clone.path, env=env, timeout=timeout, secrets=self._secrets, on_output=on_output
                )
        except (OSError, ValueError) as error:  # a full disk, a NUL, or a command past the system's length
            done = Finished(_CANNOT_START, f"The command could not start: {error}", False, 0)
        if done.exit_code != 0 and (cause := full_disk.behind(done.output, clone.path)):
            raise Broken(f"The command could not finish: {cause.strerror}.") from cause
        return done

    def hides_ports(self, clone: Clone) -> bool:
        """Whether, on this machine, later commands cannot reach the `lasting` one that runs in the clone."""
        return bool(self._program) and (_MACOS or self._holders.is_missing(clone))

    async def _probe(self, program: str) -> str:
        if not program:
            return "sandbox-exec is missing" if _MACOS else "bubblewrap (bwrap) is not installed"
        options = seatbelt.PROBE if _MACOS else bubblewrap.PROBE
        argv, env = [program, *options, "/bin/sh", "-c", ":"], variables.inherited(self._secrets)
        tried = await capture(argv, cwd=Path("/"), env=env, timeout=30, secrets=self._secrets)
        return "" if tried.exit_code == 0 else f"{Path(program).name} cannot run here: {tried.output.strip()}"

    def _prepare(
        self, clone: Clone, command: str, network: bool, operators: bool, lent: list[Loan], holder: Holder
    ) -> tuple[list[str], dict[str, str]]:
        mounts = bool(self._program) and not _MACOS
        named = variables.named([*self._env(), *clone.env], self._secrets)
        inherited = variables.inherited(self._secrets)
        root, home = (
            (bubblewrap.root(clone), bubblewrap.home(clone))
            if mounts
            else (clone.path, clone.scratch / "home")
        )
        offline = bool(self._program) and not network
        env = variables.for_command(clone, inherited | named, lent, root, home, offline)
        copied, shown = loans.sort(clone, lent, holder.merged, mounts=mounts, offline=offline)
        prepare.drop_bytecode(clone)
        with self._preparing:
            prepare.make_scratch(clone, self._secrets)
            copies.copy_in(clone, copied, [loan for loan in shown if loan.in_clone], repoint=not mounts)
            if not mounts:
                prepare.link_caches(clone, lent, shown)
                prepare.stand_in(clone, env)
        # +h: after `python -m venv .venv`, bash must not remember where the old `python` was.
        shell = [shutil.which("bash") or "/bin/sh", "+h", "-c", command]
        if not self._program:
            return shell, env
        granted = [path for path in toolchains.paths_in(named.values()) if path.is_dir()]
        granted += toolchains.named_files(command) if operators else []
        policy = SandboxPolicy.for_command(clone, inherited, command, granted, network, lent)
        if _MACOS:
            return [self._program, "-p", seatbelt.profile(policy, shown), *shell], env
        with self._preparing:
            walls = bubblewrap.arguments(
                policy, shown, holder.merged, holder.pins, network or bool(holder.entry)
            )
        return [*holder.enter(network), self._program, *walls, *shell], env | {"TMPDIR": "/tmp"}
