"""`runs`, `show` and `search`. They read the store alone, so they work even when the org file is broken."""

from dataclasses import asdict

from crewlet_tui.cli import report
from crewlet_tui.cli.output import Output, indented, joined
from crewlet_tui.cli.place import Place
from crewlet_tui.cli.wording import when
from store import reports
from store import search as index
from store.database import Store
from store.records import Json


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
        [run.id, when(run.created_at), run.status, run.verification, spend.text, out.gist(run.brief, 60)]
        for run, spend in listed
    ]
    out.table([["RUN", "STARTED", "STATUS", "VERIFICATION", "SPEND", "BRIEF"], *rows])


async def show(out: Output, place: Place, ref: str) -> None:
    async with place.store() as store:
        detail = await reports.run_detail(store, await place.run(store, ref))
    run = detail.run
    out.data(report.detail_json(detail))
    out.say(joined([f"Run {run.id}", run.pipeline, when(run.created_at)]), "bold")
    out.say(f"{indented(run.brief, '  ')}\n")
    report.say_stages(out, detail)
    report.say_ending(out, detail)
    report.say_next(out, place, detail)


async def search(out: Output, place: Place, words: tuple[str, ...], limit: int) -> None:
    async with place.store() as store:
        text = " ".join(words)
        hits = [*map(asdict, await index.search(store, text, limit)), *await _messages(store, text)]
    hits = sorted(hits, key=lambda hit: -hit["at"])[:limit]
    out.data(hits)
    for hit in hits:
        where = [hit["run_id"] and f"run {hit['run_id']}", hit["turn_id"], hit["seat"] and f"@{hit['seat']}"]
        out.say(joined([*where, hit["kind"].replace("_", " "), when(hit["at"])]), "bold")
        out.say(indented(hit["snippet"]))
    if not hits:
        out.say("Nothing matches.")


async def _messages(store: Store, text: str) -> list[Json]:
    """Mail is not in the index, so it is read. That finds what no turn has taken yet, too."""
    words, hits = index.words_of(text.lower()), []
    for id, turn, seat, at, body in await store.rows("SELECT id, turn_id, seat, created_at, text FROM mails"):
        if words and min(found := [*map(body.lower().find, words)]) >= 0:
            snippet = " ".join(body[max(0, found[0] - 30) : found[0] + 170].split())
            where = {"run_id": "", "turn_id": turn, "round_id": "", "seat": seat}
            hits.append({"kind": "message", "id": id, **where, "snippet": snippet, "at": at})
    return hits
