"""The operator's verify command is first tried on the untouched snapshot.

Tests that fail are the crew's job. Tests that cannot start are the operator's question.
"""

import re

from engine.core.needs import Ask
from engine.runs import commands
from engine.runs.active import ActiveRun
from engine.runs.options import remember
from store.records import Approval, Check, Setting

_OFFLINE = re.compile(
    r"connection ?refused|ECONNREFUSED|ENETUNREACH|EAI_AGAIN|ENOTFOUND|network is unreachable|name resolution"
    r"|name or service not known|could ?n.t (resolve|connect)|can.t connect to|failed to connect|connection to server .* failed",
    re.I,
)
_NO_PROGRAM = re.compile(
    r"command not found|: not found$|: No module named (pytest|tox|nox|mypy|ruff)\b", re.M
)
_NO_MODULE = re.compile(r"No module named '(\w+)'|Cannot find (?:module|package) '([\w@][^']*)'")
_MANIFESTS = ("pyproject.toml", "requirements.txt", "setup.py", "setup.cfg", "package.json")


async def try_verify(run: ActiveRun) -> None:
    record, services = run.record, run.equipment.turns.services
    passed = Setting(id=f"baseline/{record.id}", value={})
    if await run.store.get(Setting, passed.id) or not await run.equipment.workspace.files(record.base):
        return
    tries = len(await run.store.find(Check, "run_id = ? AND stage_id = ''", record.id))
    while record.verify_by == "operator":
        tries += 1
        check = await commands.verify(run, f"{record.id}/baseline/{tries}", "", "baseline")
        ask = await _question(run, check)
        if ask is None:
            break
        key = f"{record.id}/baseline/{ask.kind}/{record.verify}"
        answer = await services.needs.ask(key, ask, run.halt, seat="", run_id=record.id)
        if not await _act_on(run, answer):
            break
    await services.needs.withdraw("run_id = ? AND \"key\" LIKE '%/baseline/%'", record.id)
    await run.store.save(record, passed)


async def _question(run: ActiveRun, check: Check) -> Ask | None:
    if check.status != "failed":
        return None
    offline = bool(_OFFLINE.search(check.output))
    ending = "\n".join(check.output.strip().splitlines()[-6:])[-600:]
    seen = f"On your files as they are, it ended with:\n{ending}\n"
    if (
        offline
        and check.purpose != "setup"
        and not run.record.verify_network
        and await run.equipment.sandbox.available()
    ):
        return Ask(
            "network",
            check.command,
            f"{seen}Yes lets it use the network, localhost included. No goes on unverified.",
        )
    broken = check.purpose == "setup" or check.exit_code in (126, 127) or _NO_PROGRAM.search(check.output)
    if offline or (broken and not _names_a_new_file(check)) or await _lacks_a_dependency(run, check):
        return Ask(
            "question",
            f"The {check.purpose.replace('baseline', 'verify')} command cannot start: {check.command}",
            f"{seen}Mend that and resume, or answer: yes keeps it, yes with a verify command uses that one, no goes on unverified.",
        )
    return None


def _names_a_new_file(check: Check) -> bool:
    """`./check.sh` may be what the crew is asked to write."""
    missing = re.search(r"(?:^|: )([^\s:/][^\s:]*): No such file", check.output, re.M)
    return bool(missing and check.purpose != "setup" and not re.search(r"\bbin/", missing[1]))


async def _lacks_a_dependency(run: ActiveRun, check: Check) -> bool:
    if not (missing := _NO_MODULE.search(check.output)):
        return False
    name = re.compile(
        rf"""^\s*["']?{re.escape(missing[1] or missing[2])}\b|[\[,]\s*["']{re.escape(missing[1] or missing[2])}\b""".encode(),
        re.M | re.I,
    )
    for manifest in _MANIFESTS:
        if name.search(await run.equipment.workspace.read(run.record.base, manifest) or b""):
            return True
    return False


async def _act_on(run: ActiveRun, answer: Approval) -> bool:
    """True if there is something new to try."""
    record = run.record
    if answer.status != "approved":
        record.verify, record.verify_by = "", ""
        return False
    if answer.kind == "network":
        record.verify_network = True
    elif answer.answer.strip() not in ("", record.verify):
        record.verify = answer.answer.strip()
    else:
        return False
    await run.store.save(
        record,
        *([] if answer.kind in run.equipment.turns.services.needs.granted else [remember(run.org, record)]),
    )
    return True
