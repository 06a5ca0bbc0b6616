"""The shell tool, and when a command needs the operator's approval."""

import re
import shlex

from pydantic import Field

from engine.core.needs import Ask
from engine.core.text import plain
from engine.org.chart import Org
from engine.tools.tool import Arguments, Context, Output, Tool, ToolError, tool
from engine.workspace.paths import PathRefused, confine
from engine.workspace.sandbox import Sandbox

LONGEST_SECONDS = 1800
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


class Command(Arguments):
    command: str = Field(min_length=1)
    workdir: str = ""
    timeout_seconds: float = Field(120, gt=0)
    network: bool = False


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


def shell_tool(sandbox: Sandbox) -> Tool:
    async def run_shell(context: Context, arguments: Command) -> Output:
        """Run bash at the workspace root, or in workdir. No input; background processes end with the
        command. Set network to reach any host."""
        timeout = min(arguments.timeout_seconds, LONGEST_SECONDS)
        clone = await context.clone()
        folder = await _folder(context, arguments.workdir)
        enter = f"cd {shlex.quote(f'./{folder}')} || exit; " if folder else ""
        done = await sandbox.run(clone, enter + arguments.command, timeout=timeout, network=arguments.network)
        status = "" if done.exit_code is None else f"\n[exit status {done.exit_code}]"
        return Output((plain(done.output).removesuffix("\n") + status).lstrip("\n"), ok=done.exit_code == 0)

    async def ask(context: Context, arguments: Command) -> Ask | None:
        folder = await _folder(context, arguments.workdir)
        return await approval(context.org, sandbox, arguments.command, arguments.network, folder)

    return tool(run_shell, "write", ask=ask)
