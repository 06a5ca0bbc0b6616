"""How a server is started for a seat: its entry in the org file, with every variable resolved."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from urllib.parse import parse_qsl

from engine.core.secrets import SECRET_NAME, Secrets
from engine.org.chart import Org, Seat
from engine.org.schema import McpServer
from engine.org.variables import expand, unset
from engine.tools.tool import ToolError

_CREDENTIAL = re.compile(r"(^|_)(AUTH|AUTHORIZATION|COOKIE|PAT)(_|$)", re.I)
_RANDOM_LOOKING = re.compile(r"(?=.*\d)(?=.*[A-Za-z0-9]{16})[\w.+=-]+")


@dataclass(frozen=True)
class Launch:
    """Equal launches are the same server, so a reload restarts only those that changed."""

    server: str
    command: tuple[str, ...] = field(repr=False)  # empty for HTTP
    url: str = field(repr=False)
    variables: dict[str, str] = field(repr=False)  # the environment or, for HTTP, the headers
    startup_timeout: float


def seat_variables(org: Org, seat: Seat, server: str) -> dict[str, str] | None:
    """The seat's `mcp_env` for a server, over its units'. None if none of them names the server."""
    layers = [*(org.units[unit].spec.mcp_env for unit in seat.path), seat.role.mcp_env]
    named = [layer[server] for layer in layers if server in layer]
    return {name: value for layer in named for name, value in layer.items()} if named else None


def resolve(org: Org, entry: McpServer, own: dict[str, str], secrets: Secrets) -> Launch:
    stdio = entry.transport == "stdio"
    command = [entry.command, *entry.args] if stdio else []
    url = "" if stdio else entry.url
    if stdio:
        variables = entry.env | own
    else:  # header names ignore case
        variables = {name.lower(): value for name, value in (entry.headers | own).items()}
    written = " ".join([*command, url, *variables.values()])
    if missing := unset(written):
        raise ToolError(f"MCP server {entry.name} cannot start until the operator sets {', '.join(missing)}.")
    launch = Launch(
        entry.name,
        tuple(_located(expand(word), org.path.parent) for word in command),
        expand(url),
        {name: expand(value) if stdio else expand(value).strip() for name, value in variables.items()},
        entry.startup_timeout_seconds,
    )
    _register(
        launch, {name: value for name, value in os.environ.items() if f"${{{name}}}" in written}, secrets
    )
    return launch


def _located(word: str, folder: Path) -> str:
    """The server runs in a folder of its own, so a relative path is taken from the org file's."""
    if word.startswith(("./", "../")):
        return os.path.join(folder.absolute(), word)
    return os.path.expanduser(word) if word.startswith("~/") else word


def _register(launch: Launch, referenced: dict[str, str], secrets: Secrets) -> None:
    """Not every variable is a secret: masking a host or a project's name would spoil the results."""
    secrets.add_variables({"url": launch.url, "command": " ".join(launch.command)})
    options = [(word.partition("=")[0], word.partition("=")[2]) for word in launch.command]
    options += [pair for pair in pairwise(launch.command) if re.fullmatch(r"--[\w-]+", pair[0])]
    query = parse_qsl(launch.url.partition("?")[2])
    _register_named([*referenced.items(), *launch.variables.items(), *options, *query], secrets)
    for value in filter(_RANDOM_LOOKING.fullmatch, referenced.values()):
        secrets.add(value)


def _register_named(pairs: Iterable[tuple[str, str]], secrets: Secrets) -> None:
    for name, value in pairs:
        name = name.replace("-", "_")
        secrets.add_variables({name: value})
        if SECRET_NAME.search(name) or _CREDENTIAL.search(name):
            secrets.add(value.rpartition(" ")[2])  # without a scheme such as `Bearer`
