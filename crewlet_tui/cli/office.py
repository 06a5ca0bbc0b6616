"""`send` and `serve`: the crew at work outside runs."""

import asyncio
import time

from crewlet_tui.cli import exits, report
from crewlet_tui.cli.holding import headless, reach
from crewlet_tui.cli.output import Output, indented
from crewlet_tui.cli.place import Place
from crewlet_tui.cli.saying import say_requests, when
from crewlet_tui.handover import EngineStopped, perform
from crewlet_tui.wording import counted
from engine.core import lock
from store import reports
from store.records import Approval, Json, Run, Turn


async def send(
    out: Output, place: Place, handle: str, text: str, source: str, thread: str, approve: frozenset[str]
) -> int:
    command = {"do": "send", "seat": await place.handle(handle), "text": text}
    command |= {"source": source, "thread": thread}

    async def alone() -> Json:
        async with headless(place, out, approve) as crew:
            return await perform(crew, command, live=True)

    began = time.time()
    try:
        done = await reach(place, command, alone)
    except EngineStopped as stopped:
        out.warn(str(stopped))
        done = {"parked": True, "replies": []}
    for reply in done["replies"]:
        failed = reply["status"] == "failed"
        short = f" ({reply['outcome']})" if reply["outcome"] in ("blocked", "incomplete") else ""
        out.say(f"\n@{reply['seat']}{' failed' if failed else short}:", "red" if failed else "bold")
        out.say(indented(reply["error"] if failed else reply["artifact"], "  "))
    async with place.store() as store:
        waiting = await store.find(Approval, "status = 'open'")
        parked = await store.find(Turn, "status = 'parked' AND run_id = '' AND parked_for != 'approval'")
        started = await store.find(Run, "origin != '' AND (ended_at >= ? OR status = 'paused')", began)
        runs = [await reports.run_detail(store, run) for run in started]
    for detail in runs:
        out.say(f"\nRun {detail.run.id}: {out.gist(detail.run.brief, 80)}", "bold")
        report.say_ending(out, detail)
        report.say_next(out, place, detail)
    told = {run.id for run in started}
    say_requests(out, place, [approval for approval in waiting if approval.run_id not in told])
    if lock.is_held(place.state):  # the notices went to that engine's screen
        for turn in parked:
            out.say(f"@{turn.seat} is parked. {out.gist(turn.error, 300)}", "yellow")
    if done["parked"]:
        out.say(f"\nSome work is parked. It goes on while an engine is up: {place.command('serve')}")
    elif not done["replies"]:
        out.say("The crew is idle, and nobody replied.")
    failure = any(reply["status"] == "failed" for reply in done["replies"])
    status = exits.FAILED if failure else exits.PAUSED if done["parked"] else exits.DONE
    approvals = [report.approval_json(approval) for approval in waiting]
    done["runs"] = [report.run_json(detail.run, detail.spend) for detail in runs]
    out.data({"type": "result", **done, "approvals": approvals, "exit_status": status})
    return status


async def serve(out: Output, place: Place, approve: frozenset[str]) -> None:
    async with headless(place, out, approve, patient=True) as crew:
        armed = [
            {"owner": one.owner, "name": one.name, "cron": one.cron, "next_at": one.next_at}
            for one in crew.office.armed()
        ]
        out.data({"type": "serving", "name": crew.org.name, "armed": armed})
        out.say(f"{crew.org.name} is up, with {counted(len(armed), 'schedule')}. Ctrl+C stops it.", "bold")
        for one in crew.office.armed():
            out.say(f"  {one.owner} {one.name} ({one.cron}), next at {when(one.next_at)}")
        out.say(f"Answer its requests from anywhere: {place.command('approve')}")
        say_requests(out, place, await crew.needs.open())
        await crew.open_office(schedules=True)
        await asyncio.Future()
