"""How the store grows, and how fast it answers at 100,000 rounds."""

import asyncio
import statistics
from datetime import UTC

from benchmarks import harness, material
from crewlet_tui.console.transcript.transcript import Transcript
from store.database import Store
from store.reports import list_runs, spend_by
from store.search import search

SIZE = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
SEARCHES = {
    "a common word": "return",
    "a rare word": "module_t7.1.3.py",
    "two common words": "socket timeout",
    "a word that is nowhere": "zebrafish",
    "two letters": "qz",
}


def bytes_per_round(url, rounds):
    with harness.site(harness.crew(harness.provider(url, "quick"), seats=16)) as site:
        material.project(site.workspace)
        asyncio.run(material.history(site, 0, 0))
        empty = site.value(SIZE)
        site.cli("run", f"Read the files. ROUNDS={rounds - 1}", "--pipeline", "job")
        return (site.value(SIZE) - empty) / site.value("SELECT count(*) FROM rounds")


async def open_turn(store):
    transcript = await Transcript.load(store, "t2000")
    await transcript.move_to(transcript.total)
    await transcript.spend()
    assert len(transcript.rounds) == material.TURN_ROUNDS


async def answers(site):
    await material.history(site, runs=500, rounds=200)
    async with await Store.open(site.state) as store:
        questions = {
            "Opening a turn": lambda: open_turn(store),
            "Listing runs": lambda: list_runs(store),
            "Cost by day": lambda: spend_by(store, "day", UTC),
        }
        for name, words in SEARCHES.items():
            questions[f"Searching for {name}"] = lambda words=words: search(store, words)
        return {
            name: statistics.median([(await harness.timed(ask()))[0] for _ in range(3)])
            for name, ask in questions.items()
        }


def rows():
    yield ["Measure", "Figure", "Target"]
    with harness.server("chat_server") as url:
        for rounds in (10, 100):
            yield [f"Bytes per round, in turns of {rounds}", f"{bytes_per_round(url, rounds):,.0f}", "level"]
    with harness.site() as site:
        for name, seconds in asyncio.run(answers(site)).items():
            yield [f"{name}, at 100,000 rounds", harness.ms(seconds), "100 ms"]
