"""The commands that the engine runs itself: setup and verify, each on the record."""

import re
import time
from typing import Literal

from engine.runs.active import ActiveRun
from engine.tools.shell import approval
from engine.turn.ledger import digest
from engine.workspace.clone import Clone
from store.records import Check

LONGEST_SECONDS = 1800
# The exit status of a command line is that of its last command.
_ALWAYS_PASSES = re.compile(
    r"(^|[;|\n])\s*(true|:|exit 0|echo|printf|pwd|ls|head|tail|tee|cat)(\s[^;|&\n]*)?;?$"
)
Purpose = Literal["baseline", "setup", "verify"]


def cannot_fail(command: str) -> bool:
    """Such as `true`, `pytest || true` and `pytest | tail`."""
    return bool(_ALWAYS_PASSES.search(command.strip()))


async def finished(run: ActiveRun, id: str) -> Check | None:
    check = await run.store.get(Check, id)
    return check if check and check.status in ("passed", "failed", "denied") else None


async def verify(run: ActiveRun, id: str, stage_id: str, purpose: Purpose = "verify") -> Check:
    """Run the verify command on a clean copy of the run's head. A setup that fails stands in for it."""
    clone = await run.clone(".verify", run.record.head)
    setup = await set_up(run, f"{id}/setup", stage_id, clone)
    if setup and setup.status == "failed":
        return setup
    if setup and setup.chosen_by == "model":  # it may install things, but not change what is tested
        clone = await run.clone(".verify", run.record.head)
    return await _execute(run, id, stage_id, purpose, clone)


async def set_up(run: ActiveRun, id: str, stage_id: str, clone: Clone) -> Check | None:
    return await _execute(run, id, stage_id, "setup", clone) if run.record.setup else None


async def _execute(run: ActiveRun, id: str, stage_id: str, purpose: Purpose, clone: Clone) -> Check:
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
        done = await equipment.sandbox.run(
            clone, command, timeout=LONGEST_SECONDS, network=network, operators=by == "operator"
        )
        check.status = "passed" if done.exit_code == 0 else "failed"
        check.exit_code, check.output, check.seconds = (
            done.exit_code,
            run.store.scrub(done.output),
            done.seconds,
        )
    except BaseException:
        check.status = "interrupted"
        raise
    finally:
        await run.store.save(check)
    return check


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
    purpose = "verify, before any change," if check.purpose == "baseline" else check.purpose
    return f"{purpose} `{check.command}`{' (model-chosen)' * (check.chosen_by == 'model')}: {ended}"
