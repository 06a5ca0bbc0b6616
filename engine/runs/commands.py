"""The commands that the engine runs itself: setup and verify, each on the record."""

import asyncio
import glob
import re
import time
from contextlib import suppress
from dataclasses import replace

from engine.code import reports, symptoms
from engine.core.text import plain
from engine.runs import memory
from engine.runs.active import ActiveRun
from engine.runs.evidence import check_name
from engine.runs.memory import Memory
from engine.tools.shell import approval
from engine.turn.ledger import digest
from engine.workspace import ecosystems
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
_EXTENSION = re.compile(r"(.*)\.(cpython-[\w-]+|abi3)\.so")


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
    if setup and setup.chosen_by != "operator":  # it may install things, but not change what is tested
        clone = await run.clone(".verify", commit)
    check = await _execute(run, id, stage_id, purpose, clone, seconds)
    run.equipment.workspace.release(clone)
    return check


async def set_up(run: ActiveRun, id: str, stage_id: str, clone: Clone) -> Check | None:
    return await _execute(run, id, stage_id, "setup", clone) if run.record.setup else None


async def trial(run: ActiveRun, failed: Check, share: list[str], env: list[str]) -> Check:
    """A baseline again, off the record. It is given more only once the setup and its network are gone."""
    record = run.record
    run.halt.check()
    clone = await run.clone(".verify", record.base, fresh=True)
    if record.setup:
        await _run(run, await _draft(run, "", "", "setup", clone), clone, LONGEST_SECONDS, network=True)
    given = replace(record, verify=failed.command, share=[*record.share, *share], env=[*record.env, *env])
    run = replace(run, record=given)
    clone = await run.clone(".verify", record.base, keep=True)
    check = await _draft(run, "", "", "baseline", clone)
    await _run(run, check, clone, 60 + 10 * failed.seconds, network=False)
    return check


async def end_trials(run: ActiveRun) -> None:
    """Their clone may hold copies of secret files."""
    run.equipment.workspace.release(await run.clone(".verify", run.record.base, fresh=True))


async def _draft(run: ActiveRun, id: str, stage_id: str, purpose: CheckPurpose, clone: Clone) -> Check:
    record = run.record
    command, by = (record.setup, record.setup_by) if purpose == "setup" else (record.verify, record.verify_by)
    return Check(
        id=id,
        run_id=record.id,
        stage_id=stage_id,
        purpose=purpose,
        command=command,
        chosen_by=by,
        commit=clone.base,
        tree=await run.equipment.workspace.tree(clone.base),
    )


async def _execute(
    run: ActiveRun, id: str, stage_id: str, purpose: CheckPurpose, clone: Clone, seconds: float | None = None
) -> Check:
    check = await _draft(run, id, stage_id, purpose, clone)
    network = purpose == "setup" or run.record.verify_network
    # The operator's own choice of a command is their yes to the network that it needs.
    given = check.chosen_by == "operator" or (check.chosen_by == "project" and purpose != "setup")
    if not await allowed(run, check.command, network=network and not given):
        check.status = "denied"
        await run.store.save(check)
        return check
    run.halt.check()
    check.started_at = time.time()
    await run.store.save(check)
    try:
        await _run(run, check, clone, seconds or LONGEST_SECONDS, network=network)
    except BaseException:
        check.status = "interrupted"
        raise
    finally:
        await run.store.save(check)
    return check


async def _run(run: ActiveRun, check: Check, clone: Clone, seconds: float, *, network: bool) -> None:
    is_setup, bus = check.purpose == "setup", run.equipment.turns.services.bus
    rebuild = "" if is_setup else await _rebuild(run, clone)
    for prefix in ("",) if is_setup else (_ASK_FOR_A_REPORT, ""):
        done = await run.equipment.sandbox.run(
            clone,
            rebuild + prefix + check.command,
            timeout=min(seconds, LONGEST_SECONDS),
            network=network,
            operators=check.chosen_by == "operator",
            on_output=bus.output_of(check.run_id, check_id=check.id) if check.id else None,
        )
        if "unrecognized arguments: --junitxml" not in done.output:  # a project may turn that plugin off
            break
    check.status = "passed" if done.exit_code == 0 else "failed"
    check.exit_code, check.output, check.seconds = (
        done.exit_code,
        run.store.scrub(plain(done.output)),
        done.seconds,
    )
    if not is_setup:
        check.tests = await asyncio.to_thread(_results, clone, check)
        if rebuild and check.status == "passed" and (unbuilt := await _unbuilt(run, clone)):
            check.status = "failed"
            check.output += f"\nError: the tests ran without {', '.join(unbuilt)}, which did not compile."
    elif done.exit_code:
        files = await run.equipment.workspace.files(clone.base)
        if instead := symptoms.without_lock_file(check.command, files):
            remedy = f"The lock file that this needs is missing, and `{instead}` makes it."
            check.output = f"{remedy}\n{symptoms.cause(check.output)}"


async def _rebuild(run: ActiveRun, clone: Clone) -> str:
    """What to run first, if the work has changed the sources of the project's compiled modules."""
    record = run.record
    changes = await run.once(run.equipment.workspace.changes, record.base, clone.base)
    if not ecosystems.outdated([*record.share, "any.so"], [change.path for change in changes]):
        return ""
    # Another's command, or a setup, may build them in a way of its own.
    ending = " || exit; " if record.verify_by == "project" and not record.setup else "; "
    return "".join(suite.rebuild + ending for suite in await memory.suites_of(run) if suite.rebuild)


async def _unbuilt(run: ActiveRun, clone: Clone) -> list[str]:
    """A package may fall back on plain Python when its extension fails to build, and pass its tests so."""
    changes = await run.once(run.equipment.workspace.changes, run.record.base, clone.base)
    removed = ecosystems.outdated(run.record.share, [c.path for c in changes if c.status == "deleted"])
    extensions = (
        _EXTENSION.fullmatch(path) for path in await run.outdated(clone.base) if path not in removed
    )
    modules = sorted({found[1] for found in extensions if found})
    return [module for module in modules if not any(clone.path.glob(f"{glob.escape(module)}.*.so"))]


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


async def allowed(run: ActiveRun, command: str, *, network: bool, why: str = "") -> bool:
    """It runs code that a model may have edited, so it asks as the shell would, but once in a run.

    A yes to the network holds for the workspace's later runs too.
    """
    needs, ask = (
        run.equipment.turns.services.needs,
        await approval(run.org, run.equipment.sandbox, command, network),
    )
    if ask and ask.kind == "network" and command in (await Memory.of(run.store)).approved:
        ask = await approval(run.org, run.equipment.sandbox, command, False)
    if ask is None:
        return True
    key, lasts = f"{run.record.id}/command/{ask.kind}/{digest(command)}", ask.kind == "network"
    if lasts:
        ask = replace(ask, like="", reason=f"{ask.reason} A yes holds for later runs here too.")
    ask = replace(ask, reason=why + ask.reason)
    answer = await needs.ask(key, ask, run.halt, seat="", run_id=run.record.id)
    if answer.status == "approved" and lasts and "network" not in needs.granted:
        known = await Memory.of(run.store)
        await run.store.save(replace(known, approved=[*known.approved, command]).record)
    return answer.status == "approved"


def describe(check: Check) -> str:
    """One line, such as: verify `pytest -q`: exit status 0."""
    ended = check.status if check.exit_code is None else f"exit status {check.exit_code}"
    chosen = " (model-chosen)" if check.chosen_by == "model" else ""
    return f"{check_name(check)} `{check.command}`{chosen}: {ended}"
