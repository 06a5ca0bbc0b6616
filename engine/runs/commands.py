"""The commands that the engine runs itself: setup and verify, each on the record."""

import asyncio
import re
import time
from contextlib import suppress
from dataclasses import replace

from engine.code import reports
from engine.core.text import plain
from engine.runs.active import ActiveRun
from engine.runs.evidence import check_name
from engine.tools.shell import approval
from engine.turn.ledger import digest
from engine.workspace.clone import Clone
from engine.workspace.paths import PathRefused, confine
from store.records import Check, CheckPurpose

LONGEST_SECONDS = 1800
LARGEST_REPORT = 50_000_000  # bytes
# Whatever starts pytest, it then reports every test, also past a module that the old code cannot import.
_ASK_FOR_A_REPORT = (
    'export PYTEST_ADDOPTS="$PYTEST_ADDOPTS --continue-on-collection-errors'
    """ --junitxml='$TMPDIR/junit.xml'"; """
)
# The exit status of a command line is that of its last command.
_ALWAYS_PASSES = re.compile(
    r"(^|[;|\n])\s*(true|:|exit 0|echo|printf|pwd|ls|head|tail|tee|cat)(\s[^;|&\n]*)?;?$"
)


def cannot_fail(command: str) -> bool:
    """Such as `true`, `pytest || true` and `pytest | tail`."""
    return bool(_ALWAYS_PASSES.search(command.strip()))


async def finished(run: ActiveRun, id: str) -> Check | None:
    check = await run.store.get(Check, id)
    return check if check and check.status in ("passed", "failed", "denied") else None


async def verify(
    run: ActiveRun, id: str, stage_id: str, purpose: CheckPurpose, commit: str, seconds: float | None = None
) -> Check:
    """The verify command's result on a fresh checkout, from the record if it has run under this id.

    A setup that fails stands in for it, except on the old code, which may have nothing to install yet.
    """
    needs_setup = purpose != "old_code"
    setup = await finished(run, f"{id}/setup") if needs_setup else None
    if recorded := await finished(run, id) or (setup if setup and setup.status == "failed" else None):
        return recorded
    clone = await run.clone(".verify", commit, fresh=True)
    setup = await set_up(run, f"{id}/setup", stage_id, clone)
    if needs_setup and setup and setup.status == "failed":
        return setup
    if setup and setup.chosen_by == "model":  # it may install things, but not change what is tested
        clone = await run.clone(".verify", commit)
    return await _execute(run, id, stage_id, purpose, clone, seconds)


async def set_up(run: ActiveRun, id: str, stage_id: str, clone: Clone) -> Check | None:
    return await _execute(run, id, stage_id, "setup", clone) if run.record.setup else None


async def _execute(
    run: ActiveRun, id: str, stage_id: str, purpose: CheckPurpose, clone: Clone, seconds: float | None = None
) -> Check:
    record, equipment = run.record, run.equipment
    command, by = (record.setup, record.setup_by) if purpose == "setup" else (record.verify, record.verify_by)
    network = purpose == "setup" or record.verify_network
    tree = await equipment.workspace.tree(clone.base)
    check = Check(
        id=id,
        run_id=record.id,
        stage_id=stage_id,
        purpose=purpose,
        command=command,
        chosen_by=by,
        commit=clone.base,
        tree=tree,
    )
    # The operator's own choice of a command is their yes to the network that it needs.
    if not await _allowed(run, command, network and by == "model"):
        check.status = "denied"
        await run.store.save(check)
        return check
    run.halt.check()
    check.started_at = time.time()
    await run.store.save(check)
    try:
        timeout = min(seconds or LONGEST_SECONDS, LONGEST_SECONDS)
        for prefix in ("",) if purpose == "setup" else (_ASK_FOR_A_REPORT, ""):
            done = await equipment.sandbox.run(
                clone,
                prefix + command,
                timeout=timeout,
                network=network,
                operators=by == "operator",
                on_output=equipment.turns.services.bus.output_of(record.id, check_id=id),
            )
            if "unrecognized arguments: --junitxml" not in done.output:  # a project may turn that plugin off
                break
        check.status = "passed" if done.exit_code == 0 else "failed"
        check.exit_code, check.output, check.seconds = (
            done.exit_code,
            run.store.scrub(plain(done.output)),
            done.seconds,
        )
        if purpose != "setup":
            check.tests = await asyncio.to_thread(_results, clone, check)
    except BaseException:
        check.status = "interrupted"
        raise
    finally:
        await run.store.save(check)
    return check


def _results(clone: Clone, check: Check) -> reports.Results:
    """A report counts only if this command wrote it."""
    found = []
    scratch = replace(clone, path=clone.scratch / "tmp", shared=())
    for folder, patterns in ((scratch, ("junit.xml",)), (clone, reports.REPORT_FILES)):
        for path in (path for pattern in patterns for path in folder.path.glob(pattern)):
            with suppress(OSError, PathRefused), confine(folder, str(path)).open() as file:
                if path.stat().st_mtime >= check.started_at:
                    found.append(file.read(LARGEST_REPORT))
    output = check.output.replace(f"{clone.path}/", "").replace(f"{clone.source}/", "")
    return reports.read(found, output)


async def _allowed(run: ActiveRun, command: str, network: bool) -> bool:
    """It runs code that a model may have edited, so it asks as the shell would, but once in a run."""
    ask = await approval(run.org, run.equipment.sandbox, command, network)
    if ask is None:
        return True
    key = f"{run.record.id}/command/{ask.kind}/{digest(command)}"
    answer = await run.equipment.turns.services.needs.ask(key, ask, run.halt, seat="", run_id=run.record.id)
    return answer.status == "approved"


def describe(check: Check) -> str:
    """One line, such as: verify `pytest -q`: exit status 0."""
    ended = check.status if check.exit_code is None else f"exit status {check.exit_code}"
    chosen = " (model-chosen)" if check.chosen_by == "model" else ""
    return f"{check_name(check)} `{check.command}`{chosen}: {ended}"
