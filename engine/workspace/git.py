"""Running git with a minimal environment, and the file locks that keep its writers apart."""

import asyncio
import fcntl
import os
import re
import signal
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import asynccontextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from pathlib import Path

from engine.core import full_disk
from engine.core.errors import Broken, Refused

LEAST_VERSION = (2, 38)  # for `merge-tree --write-tree`
IDENTITY = {"NAME": "crewlet-tui", "EMAIL": "crew@crewlet-tui.invalid"}

_NO_CONFIG = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "GIT_ATTR_NOSYSTEM": "1"}
# Containers and CI give git its settings, such as safe.directory, through variables.
_OPERATOR_CONFIG = re.compile(
    r"HOME|XDG_CONFIG_HOME|SUDO_UID|GIT_CONFIG_(GLOBAL|SYSTEM|NOSYSTEM|COUNT|KEY_\d+|VALUE_\d+)"
)
_held: ContextVar[tuple[int, ...]] = ContextVar("held_locks", default=())


class GitError(Broken):
    """git failed. The message holds what it said."""


class GitTimeout(GitError):
    """git was stopped because it took too long."""


@dataclass(frozen=True)
class Git:
    """How to start git: where, with which variables and with which settings."""

    cwd: Path
    env: Mapping[str, str] = field(default_factory=lambda: _NO_CONFIG)
    settings: tuple[str, ...] = (f"core.hooksPath={os.devnull}", "core.fsmonitor=false", "gc.auto=0")

    @classmethod
    def as_operator(cls, cwd: Path) -> "Git":
        """With the operator's configuration, for their own repository."""
        return cls(
            cwd, {name: value for name, value in os.environ.items() if _OPERATOR_CONFIG.fullmatch(name)}
        )

    def using(self, *settings: str, **env: str | Path) -> "Git":
        variables = {**self.env, **{name: str(value) for name, value in env.items()}}
        return replace(self, env=variables, settings=(*self.settings, *settings))

    def in_tree(self, tree: Path, index: Path) -> "Git":
        return replace(self.using(GIT_WORK_TREE=tree, GIT_INDEX_FILE=index), cwd=tree)

    async def run(
        self, *args: str, stdin: bytes = b"", ok: Iterable[int] = (0,), seconds: float = 600, most: int = 0
    ) -> bytes:
        """What git printed. With `most`, git is stopped once it has printed that many bytes."""
        code, output, errors = await self.attempt(*args, stdin=stdin, seconds=seconds, most=most)
        if code not in ok and not 0 < most <= len(output):
            ending = signal.strsignal(-code) if code < 0 else f"exit status {code}"
            cause = full_disk.behind(errors, self.cwd)
            why = f" ({cause.strerror})" if cause and not full_disk.says_full(errors) else ""
            raise GitError(f"git {args[0]} failed: {errors or ending}{why}") from cause
        return output

    async def line(self, *args: str, stdin: bytes = b"", ok: Iterable[int] = (0,)) -> str:
        return os.fsdecode(await self.run(*args, stdin=stdin, ok=ok)).removesuffix("\n")

    async def names(self, *args: str, seconds: float = 600) -> list[str]:
        return split(await self.run(args[0], "-z", *args[1:], seconds=seconds))

    async def attempt(
        self, *args: str, stdin: bytes = b"", seconds: float = 600, most: int = 0
    ) -> tuple[int, bytes, str]:
        process = await self._start(args)
        assert process.stdin and process.stdout and process.stderr
        if stdin:
            process.stdin.write(stdin)
        process.stdin.close()
        errors = asyncio.ensure_future(process.stderr.read())
        output = bytearray()
        try:
            async with asyncio.timeout(seconds):
                while chunk := await process.stdout.read(1 << 20):
                    output += chunk
                    if 0 < most <= len(output):
                        return -1, bytes(output), ""
                return await process.wait(), bytes(output), (await errors).decode(errors="replace").strip()
        except TimeoutError:
            raise GitTimeout(f"git {args[0]} took more than {seconds:g} seconds in {self.cwd}.") from None
        finally:
            if process.returncode is None:
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(process.pid, signal.SIGKILL)
            await asyncio.gather(process.stdout.read(), errors, process.wait(), return_exceptions=True)

    async def _start(self, args: Iterable[str]) -> asyncio.subprocess.Process:
        env = {"PATH": os.environ.get("PATH", os.defpath), "LC_ALL": "C", "GIT_OPTIONAL_LOCKS": "0"}
        try:
            return await asyncio.create_subprocess_exec(
                "git",
                *(part for setting in self.settings for part in ("-c", setting)),
                *args,
                cwd=self.cwd,
                env={**env, **self.env},
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
                stderr=asyncio.subprocess.PIPE,
                start_new_session=True,  # ctrl+c is for the engine, which decides what stops
                pass_fds=_held.get(),  # a git that outlives a killed engine keeps the lock until it ends
            )
        except OSError as error:
            if error.filename == "git":
                raise Refused(f"git was not found on the PATH. {_needed()}") from None
            raise GitError(f"git could not be started: {error}") from None


def split(output: bytes) -> list[str]:
    return os.fsdecode(output).split("\0")[:-1]


def joined(names: Iterable[str]) -> bytes:
    return os.fsencode("".join(f"{name}\0" for name in names))


def lines(names: Iterable[str]) -> bytes:
    return "".join(f"{name}\n" for name in names).encode()


def signed(**fields: str) -> dict[str, str]:
    """The variables that make the engine the author and committer."""
    values = {**IDENTITY, **fields}
    return {f"GIT_{who}_{name}": value for who in ("AUTHOR", "COMMITTER") for name, value in values.items()}


def _needed() -> str:
    return f"crewlet-tui needs git {LEAST_VERSION[0]}.{LEAST_VERSION[1]} or later."


async def check_version() -> None:
    said = await Git(Path("/")).line("version")
    if tuple(map(int, re.findall(r"\d+", said)[:2])) < LEAST_VERSION:
        raise Refused(f"This is {said}. {_needed()}")


@asynccontextmanager
async def locked(path: Path) -> AsyncIterator[None]:
    """Exclusive between tasks and between processes. The system frees it when its holder dies."""
    descriptor = os.open(path, os.O_CREAT | os.O_RDWR, 0o600)
    token = _held.set((*_held.get(), descriptor))
    try:
        while True:
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                await asyncio.sleep(0.02)
        yield
    finally:
        _held.reset(token)
        os.close(descriptor)
