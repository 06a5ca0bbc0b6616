"""`doctor`: try everything that a run depends on, and say how to mend what fails."""

import os
import sys
from dataclasses import asdict

from crewlet_tui.cli import exits, trials
from crewlet_tui.cli.output import Output, indented
from crewlet_tui.cli.place import Place
from crewlet_tui.cli.trials import Finding
from engine.core import lock
from engine.core.errors import Refused
from engine.core.secrets import Secrets
from engine.core.tasks import side_by_side
from engine.models import access, catalogue
from engine.models.transport import Transport
from engine.org.chart import Org
from engine.workspace.git import check_version
from engine.workspace.sandbox import Sandbox
from store.errors import StoreError

_MARKS = {"ok": ("✓", "green"), "warning": ("!", "yellow"), "failed": ("✗", "red")}


async def doctor(out: Output, place: Place) -> int:
    org, secrets, transport = place.org, Secrets(), Transport()
    models = (await catalogue.resolve(org)).values()
    secrets.add_variables(os.environ)
    for model in models:
        secrets.add_variables({"base_url": model.base_url})
        for key in model.keys:
            secrets.add(key)
    out.clean = secrets.clean
    tries = [_workspace(place), _sandbox(secrets), _store(place)]
    tries += [trials.agent(org, m) if m.type == "cli-agent" else trials.model(transport, m) for m in models]
    tries += [trials.server(org, entry, secrets) for entry in org.file.mcp_servers]
    try:
        findings = [_keys(org), *await side_by_side(tries)]
    finally:
        await transport.close()
    for finding in findings:
        mark, colour = _MARKS[finding.status]
        out.say(f"{mark} {finding.name}: {indented(finding.detail).lstrip()}", colour)
        if finding.remedy:
            out.say(indented(finding.remedy))
    healthy = all(finding.status != "failed" for finding in findings)
    out.data({"ok": healthy, "checks": [asdict(finding) for finding in findings]})
    return exits.DONE if healthy else exits.FAILED


def _keys(org: Org) -> Finding:
    entries = org.file.providers.llm
    skipped = {key: entry for key, entry in entries.items() if access.needed_variables(entry)}
    if not skipped:
        return Finding("keys", "ok", "no model lacks one")
    remedy = f"To use them, {access.remedy(list(skipped.values()))}."
    status: trials.Status = "failed" if skipped == entries else "warning"
    return Finding("keys", status, f"these models are skipped: {', '.join(skipped)}", remedy)


async def _workspace(place: Place) -> Finding:
    try:
        await check_version()
    except Refused as refusal:
        return Finding("git", "failed", str(refusal), "Install git with your system's package manager.")
    try:
        await place.workspace()
    except Refused as refusal:
        return Finding("workspace", "failed", str(refusal), "Name your project's folder with --workspace.")
    return Finding("git", "ok", f"ready to work on {place.root}")


async def _sandbox(secrets: Secrets) -> Finding:
    sandbox = Sandbox(secrets)
    if await sandbox.available():
        return Finding("sandbox", "ok", "commands run confined")
    mend = " Install bubblewrap, and allow it user namespaces." * (sys.platform == "linux")
    return Finding("sandbox", "warning", sandbox.why_not, f"Without one, every command asks first.{mend}")


async def _store(place: Place) -> Finding:
    try:
        async with place.store() as store:
            [(verdict,)] = await store.rows("PRAGMA quick_check(1)")
        if verdict != "ok":
            raise StoreError(f"The store {store.path} is damaged: {verdict}")
    except (Refused, StoreError, OSError) as error:
        return Finding("store", "failed", str(error), "Mend that, or start a fresh history with --state.")
    return Finding("store", "ok", f"{place.state}{', with an engine running' * lock.is_held(place.state)}")
