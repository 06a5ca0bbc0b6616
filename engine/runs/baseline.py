"""The operator's verify command is first tried on the untouched snapshot.

Tests that fail are the crew's job. Tests that cannot start are the operator's question.
"""

import re

from engine.core.needs import Ask
from engine.runs import commands
from engine.runs.active import ActiveRun
from engine.runs.options import default_share, remember
from store.records import Approval, Check, Run, Setting

_OFFLINE = re.compile(
    r"connection ?refused|\b(ECONNREFUSED|ENETUNREACH|EAI_AGAIN|ENOTFOUND)\b|network is unreachable"
    r"|name resolution|name or service not known|could ?n.t (resolve|connect)|can.t connect to"
    r"|failed to connect|connection to server .* failed",
    re.I,
)
# As a shell or Python says it, and not as a failing test may quote it.
_NO_PROGRAM = re.compile(
    r"^\S*sh: (line )?\d+: \S+: (command )?not found$|^\S+: No module named (pytest|tox|nox|mypy|ruff)$", re.M
)
_NO_MODULE = re.compile(r"No module named '(\w+)'|Cannot find (?:module|package) '([\w@][^']*)'")
_MANIFESTS = ("pyproject.toml", "requirements.txt", "setup.py", "setup.cfg", "package.json")


def settled(run: Run) -> Setting:
    """Stored once the run's baseline has nothing more to ask."""
    return Setting(id=f"baseline/{run.id}", value={})


async def try_verify(run: ActiveRun) -> None:
    record, workspace, needs = run.record, run.equipment.workspace, run.equipment.turns.services.needs
    if await run.store.get(Setting, settled(record).id) or await workspace.is_empty(record.base):
        return
    tries = len(await run.store.find(Check, "run_id = ? AND stage_id = ''", record.id))
    if tries:  # the operator may have mended it by making the environment
        record.share = list(dict.fromkeys([*record.share, *default_share(run.org, workspace.root)]))
    tried = set()
    while record.verify and (record.verify, record.verify_network) not in tried:
        tried.add((record.verify, record.verify_network))
        check = await commands.verify(
            run, f"{record.id}/baseline/{tries + len(tried)}", "", "baseline", record.base
        )
        if ask := await _question(run, check):
            key = f"{record.id}/baseline/{ask.kind}/{record.verify}"
            await _act_on(run, await needs.ask(key, ask, run.halt, seat="", run_id=record.id))
    await needs.withdraw("run_id = ? AND \"key\" LIKE '%/baseline/%'", record.id)
    await run.store.save(record, settled(record))


async def _question(run: ActiveRun, check: Check) -> Ask | None:
    if check.status != "failed":
        return None
    offline = bool(_OFFLINE.search(check.output))
    ending = "\n".join(check.output.strip().splitlines()[-6:])[-600:]
    seen = f"On your files as they are, it ended with:\n{ending}\n"
    cut_off = check.purpose != "setup" and not run.record.verify_network
    if offline and cut_off and await run.equipment.sandbox.available():
        choices = "Yes lets it use the network, localhost included. No goes on unverified."
        return Ask("network", check.command, seen + choices)
    if offline or await _cannot_start(run, check):
        choices = (
            "Mend that and resume, or answer: yes keeps it, yes with a verify command uses that one,"
            " no goes on unverified."
        )
        what = check.purpose.replace("baseline", "verify")
        return Ask("question", f"The {what} command cannot start: {check.command}", seen + choices)
    return None


async def _cannot_start(run: ActiveRun, check: Check) -> bool:
    read = run.equipment.workspace.read
    manifests = {name: await read(run.record.base, name) for name in _MANIFESTS}
    if check.purpose == "setup":  # unless it lacks the manifest of a project that is yet to be written
        return any(manifests.values()) or not any(name in check.output for name in manifests)
    if check.exit_code in (126, 127) or _NO_PROGRAM.search(check.output):
        return not _names_a_new_file(check)
    if missing := _NO_MODULE.search(check.output):
        name = re.escape(missing[1] or missing[2])
        listed = re.compile(rf"""(^\s*["']?|[\[,]\s*["']){name}\b""".encode(), re.M | re.I)
        return any(listed.search(text or b"") for text in manifests.values())
    return False


def _names_a_new_file(check: Check) -> bool:
    """`./check.sh` may be what the crew is asked to write."""
    missing = re.search(r"(?:^|: )([^\s:/][^\s:]*): No such file", check.output, re.M)
    return bool(missing and not re.search(r"\bbin/", missing[1]))


async def _act_on(run: ActiveRun, answer: Approval) -> None:
    record, said = run.record, answer.answer.strip()
    word = said.casefold().rstrip(".")
    if answer.status != "approved" or word in ("no", "n"):
        record.verify = ""  # still the operator's choice, so no model may put another in its place
        return
    if answer.kind == "network":
        record.verify_network = True
    elif word in ("", "yes", "y", "ok"):
        return
    else:
        record.verify = said
    for_this_run = answer.kind in run.equipment.turns.services.needs.granted
    await run.store.save(record, *([] if for_this_run else [remember(run.org, record)]))
