"""The shell tools, and when a command needs the operator's approval."""

import math
import re
import shlex
from collections.abc import Iterable
from contextlib import suppress

from pydantic import Field

from engine.core.needs import Ask
from engine.core.text import plain
from engine.org.chart import Org
from engine.tools.background import BackgroundCommand
from engine.tools.tool import Arguments, Context, Output, Tool, ToolError, tool
from engine.workspace.live_output import INTERVAL, OnOutput
from engine.workspace.paths import PathRefused, confine
from engine.workspace.sandbox import Finished, Sandbox
from store.records import ToolCall

LONGEST_SECONDS = 1800
FIRST_WAIT = 5  # seconds that a call waits for the first output of a background command
MOST_IN_BACKGROUND = 4
_WITH_NETWORK = "with network: "
_IN_FOLDER = "in folder "
_PLAIN = re.compile(r"""[\w @%+=:,./'"-]+""", re.ASCII)
# Only these generalise. Any other program might take a command as its argument.
_FAMILIES = re.compile(
    r"(pytest|mypy|pyright|tsc|eslint|jest|vitest|ls|cat|head|tail|wc|grep|echo|pwd|mkdir"
    r"|(python3? -m|uv run) (pytest|unittest|mypy)|ruff (check|format)"
    r"|git (status|diff|log|show|blame|add|commit)|(npm|pnpm|yarn) (test|run \w[\w:-]*)"
    r"|cargo (test|build|check|clippy|fmt)|go (test|build|vet|fmt))(?= |$)"
)
# An argument that leaves the clone, or an option that runs, loads or overwrites what it names.
_REACHES_OUT = re.compile(
    r"(^-\w|^|[=:,@ ])(/|\.\.(?!\.))|/\.\.(/|$)"
    r"|^--?(\w*exec|\w*tool|\w*flags|out|conf|base|ext|script|node|prefix|python|require|pdb|override)|^-o"
)
# Where `&` is only text: here-documents, escapes, quotations, arithmetic and comments.
_NOT_SYNTAX = re.compile(
    r"""<<-?\s*['"\\]?(\w+)['"]?([^\n]*\n).*?^\s*\1$|\\.|'[^']*'|"(?:\\.|[^"\\])*"|\(\(.*?\)\)|(?<!\S)#[^\n]*""",
    re.S | re.M,
)
_UNATTENDED_JOB = re.compile(r"(?<![&|<>;])&(?![&>])(?!.*\b(wait|p?kill)\b)", re.S)
_JOB_ENDED = (
    "[What `&` started has ended with this command."
    " To keep it running, give it a call of its own with background: true.]"
)


class Command(Arguments):
    command: str = Field(min_length=1)
    workdir: str = ""
    timeout_seconds: float = Field(120, gt=0)
    network: bool = False
    background: bool = False


class Reading(Arguments):
    id: str
    wait_seconds: float = 0
    stop: bool = False


def like(command: str, network: bool = False, folder: str = "") -> str:
    """What a standing yes to this command covers: its family if that is safe to tell, or else only itself.

    It holds in one folder, since the same words run other code in another.
    """
    if command.startswith((_WITH_NETWORK, _IN_FOLDER)):
        return ""
    return (_WITH_NETWORK if network else "") + _located(_family(command) or command, folder)


def _located(command: str, folder: str) -> str:
    return f"{_IN_FOLDER}{shlex.quote(folder)}: {command}" if folder else command


def _family(command: str) -> str:
    family = _PLAIN.fullmatch(command) and _FAMILIES.match(command)
    try:
        return family[0] if family and not any(map(_REACHES_OUT.search, shlex.split(command))) else ""
    except ValueError:  # an unclosed quotation
        return ""


async def approval(org: Org, sandbox: Sandbox, command: str, network: bool, folder: str = "") -> Ask | None:
    """What the operator must approve before `command` runs, if anything."""
    policy = org.file.approvals
    confined = await sandbox.available()
    subject, pattern = _located(command, folder), like(command, network, folder)
    if confined:
        reach = "can reach the network" if network else "has no network"
        reason = f"It runs in the sandbox, {reach}, and writes only to its own copy of the workspace."
    else:
        reason = (
            f"It runs outside the sandbox ({sandbox.why_not}), with your access to files and the network. "
            "That is beyond the promises on spend and on your files."
        )
    if not confined and policy.shell != "allow":
        return Ask("shell", subject, reason, pattern)
    if network and policy.network == "ask":
        return Ask("network", subject, reason, pattern)
    return Ask("shell", subject, reason, pattern) if policy.shell == "ask" else None


async def _folder(context: Context, workdir: str) -> str:
    """The working folder relative to the clone's root, with its links followed. The root is ""."""
    if not workdir:
        return ""
    try:
        place = confine(await context.clone(), workdir)
        with place.folder():
            return place.name if place.parts else ""
    except PathRefused as error:
        raise ToolError(f"Not run: {error}") from None
    except OSError as error:
        raise ToolError(f"Not run: workdir {workdir}: {error.strerror}.") from None


def leaves_a_job(command: str) -> bool:
    """Whether it starts something with `&` that it neither waits for nor kills."""
    return bool(_UNATTENDED_JOB.search(_NOT_SYNTAX.sub(lambda found: found[2] or " ", command)))


def used_background(calls: Iterable[ToolCall]) -> bool:
    for call in calls:
        with suppress(ValueError):
            if (
                call.name == "run_shell"
                and call.started_at
                and Command.model_validate(call.arguments).background
            ):
                return True
    return False


def _result(output: str, *remarks: str, ok: bool) -> Output:
    return Output("\n".join(filter(None, [output.removesuffix("\n"), *remarks])).lstrip("\n"), ok=ok)


def _ended(context: Context, command: str, done: Finished) -> Output:
    status = "" if done.exit_code is None else f"[exit status {done.exit_code}]"
    advice = ""
    if not context.phase.text_protocol and done.timed_out:
        advice = "[If it is a server, set background: true.]"
    elif not context.phase.text_protocol and leaves_a_job(command):
        advice = _JOB_ENDED
    return _result(plain(done.output), status, advice, *context.background.news(), ok=done.exit_code == 0)


def _started(context: Context, arguments: Command, started: BackgroundCommand, hidden: bool) -> Output:
    status = started.status
    if started.running:
        reach = (
            f"To reach it on localhost, a command must {'set' if arguments.network else 'not set'} network."
        )
        if hidden and not arguments.network:
            reach = "On this machine, other commands can reach its ports only if it and they set network."
        status = (
            f'Running in the background as id "{context.call.id}" for shell_output.'
            f" It is stopped for you when you submit. {reach}"
        )
    return _result(started.take(), f"[{status}]", *context.background.news(), ok=not started.failed)


async def shell_output(context: Context, asked: Reading) -> Output:
    """Read a background command's new output, or stop it."""
    found = context.background.commands.get(asked.id.strip())
    if found is None:
        return Output(
            f"No background command has the id {asked.id!r} now. They end when a turn ends, is paused or is"
            f" interrupted, and are not started again. {context.background.listing()}",
            ok=asked.stop and not context.background.running,
        )
    # Long enough for the log line of a request that the call before this one made.
    await found.wait(min(max(2 * INTERVAL, asked.wait_seconds), LONGEST_SECONDS), context.halt)
    if asked.stop:
        await found.stop()
    return _result(found.take() or "[no new output]", f"[{found.status}]", ok=asked.stop or not found.failed)


# It is safe to run again, but is no `read`: a worker would be given it, and has no commands.
OUTPUT_TOOL = tool(shell_output, "record")


def shell_tool(sandbox: Sandbox) -> Tool:
    async def run_shell(context: Context, arguments: Command) -> Output:
        """Run bash at the workspace root, or in workdir. No input. Set network to reach other hosts, and
        background to keep a server running."""
        clone, turn, background = await context.clone(), context.turn, context.background
        folder = await _folder(context, arguments.workdir)
        command = (f"cd {shlex.quote(f'./{folder}')} || exit; " if folder else "") + arguments.command
        publish = context.bus.output_of(
            turn.run_id, turn_id=turn.id, call_id=context.call.id, background=arguments.background
        )
        if not arguments.background:
            timeout = min(arguments.timeout_seconds, LONGEST_SECONDS)
            done = await sandbox.run(
                clone, command, timeout=timeout, network=arguments.network, on_output=publish
            )
            return _ended(context, arguments.command, done)
        if len(background.running) >= MOST_IN_BACKGROUND:
            raise ToolError(
                f"Not run: only {MOST_IN_BACKGROUND} commands can be in the background at once."
                f" Stop one with shell_output. {background.listing()}"
            )
        # A shell that exits takes its jobs with it.
        prefix = "trap wait EXIT; " if leaves_a_job(command) else ""

        async def run(on_output: OnOutput) -> Finished:
            return await sandbox.run(
                clone,
                prefix + command,
                timeout=math.inf,
                network=arguments.network,
                lasting=True,
                on_output=on_output,
            )

        started = background.commands[context.call.id] = BackgroundCommand(arguments.command, run, publish)
        await started.wait(min(arguments.timeout_seconds, FIRST_WAIT), context.halt)
        return _started(context, arguments, started, sandbox.hides_ports(clone))

    async def ask(context: Context, arguments: Command) -> Ask | None:
        folder = await _folder(context, arguments.workdir)
        return await approval(context.org, sandbox, arguments.command, arguments.network, folder)

    return tool(run_shell, "write", ask=ask)
