"""`delete` and `prune`."""

import time
from collections import Counter

from crewlet_tui.cli.output import Output
from crewlet_tui.cli.place import Place
from crewlet_tui.wording import counted
from engine.core.errors import Refused
from engine.runs.pruning import HOLDS, Hold, Pruner
from store.records import Run

_DAY = 86_400
_RELEASES: dict[Hold, str] = {
    "awaited": "",
    "paused": " --force deletes these too.",
    "unapplied": " --force deletes these too.",
    "ignored": " --force deletes these too.",
    "applied": " --applied deletes these too.",
}


async def delete(out: Output, place: Place, ref: str, force: bool) -> None:
    workspace = await place.workspace()
    async with place.store() as store:
        run = await place.run(store, ref)
        if run.status == "running":
            raise Refused(f"Run {run.id} is still running. Cancel it, or wait for it.")
        async with Pruner.open(store, workspace) as pruner:
            run = await place.run(store, run.id)
            hold = (await pruner.holds([run])).get(run.id)
            if hold == "awaited":
                raise Refused(f"Run {run.id} was not deleted: {HOLDS[hold]}. Let that seat's turn end first.")
            if hold and not force:
                again = place.command("delete", run.id, "--force")
                raise Refused(f"Run {run.id} was not deleted: {HOLDS[hold]}. To delete it anyway: {again}")
            freed = await pruner.delete([run])
    out.data({"deleted": [run.id], "freed_bytes": freed})
    out.say(f"Deleted run {run.id}, and freed {freed / 1e6:.1f} MB.")


async def prune(
    out: Output, place: Place, older_than: int, applied: bool, force: bool, dry_run: bool
) -> None:
    workspace = await place.workspace()
    async with place.store() as store, Pruner.open(store, workspace) as pruner:
        before = time.time() - older_than * _DAY
        old = [run for run in await store.find(Run) if max(run.created_at, run.ended_at) <= before]
        waived = set(HOLDS) - {"awaited"} if force else {"applied"} if applied else set()
        kept = {id: hold for id, hold in (await pruner.holds(old)).items() if hold not in waived}
        runs = [run for run in old if run.id not in kept]
        freed = 0 if dry_run else await pruner.delete(runs)
    out.data({"deleted": [run.id for run in runs], "kept": kept, "freed_bytes": freed, "dry_run": dry_run})
    which = f"{counted(len(runs), 'run')} older than {counted(older_than, 'day')}"
    out.say(f"Would delete {which}." if dry_run else f"Deleted {which}, and freed {freed / 1e6:.1f} MB.")
    for run in runs:
        out.say(f"  {run.id}  {out.gist(run.brief, 60)}")
    for hold, count in Counter(kept.values()).items():
        ids = ", ".join(id for id in kept if kept[id] == hold)
        out.say(f"Kept {'run' if count == 1 else 'each of runs'} {ids}: {HOLDS[hold]}.{_RELEASES[hold]}")
