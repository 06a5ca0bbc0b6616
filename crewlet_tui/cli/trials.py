"""Trying the org's models, outside agents and MCP servers, at no cost."""

import asyncio
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from crewlet_tui.wording import counted
from engine.core.errors import Failure
from engine.core.imports import load
from engine.core.secrets import Secrets
from engine.models.catalogue import Model
from engine.models.transport import Transport
from engine.models.wire import Fault
from engine.org.chart import Org
from engine.org.names import suggest
from engine.org.schema import McpServer
from engine.tools.mcp import launch
from engine.tools.mcp.instance import Instance
from engine.tools.tool import ToolError
from engine.turn.acp import agents

Status = Literal["ok", "warning", "failed"]
_LISTING_SECONDS = 15


@dataclass(frozen=True)
class Finding:
    name: str
    status: Status
    detail: str
    remedy: str = ""


async def model(transport: Transport, model: Model) -> Finding:
    """Each key asks the model's own server for its list of models."""
    name, names = f"model {model.key}", None
    try:
        for key in model.keys or ("",):
            names = await _listed(transport, model, key)
    except Fault as fault:
        remedy = "Check its `api_keys`." if fault.kind == "auth" else "Start the server, or check `base_url`."
        return Finding(name, "failed", str(fault), remedy)
    if names is None:
        detail = f"{model.base_url} answers but lists no models, so {model.id} and its key are untried"
        return Finding(name, "warning", detail, "If a run fails, check `base_url`. Many end in /v1.")
    # A list gives `name-20260101` or `name:latest` where a request may say `name`.
    if not any(
        listed == model.id or listed.startswith((f"{model.id}-2", f"{model.id}:")) for listed in names
    ):
        remedy = f"Check `model`, or install it on the server. {suggest(model.id, names)}".strip()
        return Finding(name, "warning", f"{model.base_url} does not list {model.id}", remedy)
    if not model.priced:
        remedy = model.price_caveat or "Give it a `price`. Until then only the token limits bound it."
        return Finding(name, "warning", f"{model.id} is served, but unpriced", remedy)
    return Finding(name, "ok", f"{model.id} is served by {model.base_url}")


async def _listed(transport: Transport, model: Model, key: str) -> list[str] | None:
    if not (key.isascii() and key.isprintable()):
        raise Fault("auth", "a key holds a character that no key has")
    anthropic = model.type == "anthropic"
    client = await transport.client(model)
    sdk, httpx = await load("anthropic" if anthropic else "openai"), await load("httpx2")
    options = {
        "headers": {"Authorization": f"Bearer {key}" if key else sdk.omit},
        "timeout": _LISTING_SECONDS,
    }
    path = "/v1/models?limit=1000" if anthropic else "/models"
    try:
        response = await client.get(path, cast_to=httpx.Response, options=options)
    except sdk.APIStatusError as error:
        if error.status_code in (404, 405):
            return None
        kind = "auth" if error.status_code in (401, 403) else "server"
        raise Fault(kind, f"{model.base_url} answered HTTP {error.status_code}") from error
    except sdk.APIConnectionError as error:
        raise Fault("network", f"cannot reach {model.base_url}: {error.__cause__ or error}") from error
    with suppress(ValueError, LookupError, TypeError):
        return [str(entry["id"]) for entry in response.json()["data"]]
    return None


async def agent(org: Org, model: Model) -> Finding:
    name = f"agent {model.key}"
    try:
        return Finding(name, "ok", f"found {(await asyncio.to_thread(agents.command, org, model))[0]}")
    except Failure as failure:
        return Finding(name, "failed", str(failure))


async def server(org: Org, entry: McpServer, secrets: Secrets) -> Finding:
    """It is started, asked for its tools and stopped. One that is not shared starts as for its first seat."""
    name = f"MCP server {entry.name}"
    variables = (launch.seat_variables(org, seat, entry.name) for seat in org.agents)
    own = {} if entry.shared else next((found for found in variables if found is not None), None)
    if own is None:
        return Finding(name, "warning", "no seat uses it", "Name it in a seat's `mcp_env`, or share it.")
    with tempfile.TemporaryDirectory() as folder:
        instance = Instance(Path(folder), secrets)
        try:
            tools = await instance.listing(launch.resolve(org, entry, own, secrets))
        except ToolError as error:
            return Finding(name, "failed", str(error), "Check its entry under `mcp_servers`.")
        finally:
            await instance.close()
    return Finding(name, "ok", f"offers {counted(len(tools), 'tool')}")
