"""`runs`, `show` and `search`. They read the store alone, so they work even when the org file is broken."""

from dataclasses import asdict

from crewlet_tui.cli import report
from crewlet_tui.cli.output import Output, indented
from crewlet_tui.cli.place import Place
from crewlet_tui.cli.saying import when
from crewlet_tui.wording import joined, standing, terms
from engine.runs import evidence
from store import reports
from store import search as index


async def runs(out: Output, place: Place, limit: int | None) -> None:
    async with place.store() as store:
        listed = [
            (place.as_it_stands(run), spend) for run, spend in await reports.list_runs(store, limit or -1)
        ]
    out.data([report.run_json(run, spend) for run, spend in listed])
    if not listed:
        out.say(f"No runs yet. Start one: {place.command('run', 'YOUR BRIEF')}")
        return
    rows = [
        [run.id, when(run.created_at), standing(run), run.verification, spend.text, out.gist(run.brief, 60)]
        for run, spend in listed
    ]
    out.table([["RUN", "STARTED", "STATUS", "VERIFICATION", "SPEND", "BRIEF"], *rows])


async def show(out: Output, place: Place, ref: str) -> None:
    async with place.store() as store:
        detail = await reports.run_detail(store, await place.run(store, ref))
    run = detail.run
    out.data(report.detail_json(detail))
    out.say(joined(f"Run {run.id}", terms(run), when(run.created_at)), "bold")
    out.say(f"{indented(run.brief, '  ')}\n")
    if warning := evidence.warning(run):
        out.say(f"{warning}\n", "yellow")
    report.say_stages(out, detail)
    report.say_ending(out, detail)
    report.say_next(out, place, detail)


async def search(out: Output, place: Place, words: tuple[str, ...], limit: int) -> None:
    async with place.store() as store:
        hits = [asdict(hit) for hit in await index.search(store, " ".join(words), limit)]
    out.data(hits)
    for hit in hits:
        where = [hit["run_id"] and f"run {hit['run_id']}", hit["turn_id"], hit["seat"] and f"@{hit['seat']}"]
        out.say(joined(*where, hit["kind"].replace("_", " "), when(hit["at"])), "bold")
        out.say(indented(hit["snippet"]))
    if not hits:
        out.say("Nothing matches.")
