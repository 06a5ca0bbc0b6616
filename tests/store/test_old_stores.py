"""Every store format must open whole in every later version. Fixtures are never rewritten after a release.

To add one for the present format: python -m tests.store.test_old_stores
"""

import asyncio
import dataclasses
import json
import os
import sqlite3
import tarfile
import tempfile
from contextlib import closing
from decimal import Decimal
from pathlib import Path

import pytest

from engine.runs.options import Options
from store import office, records, schema
from store.database import FILE_NAME, Store
from store.search import search
from store.table import Record, table
from tests.support.vendor import Vendor, call, say
from tests.support.world import FIXED, VERIFY, World, agreeable, fix, submit

FOLDER = Path(__file__).with_name("fixtures")
FIXTURES = sorted(FOLDER.glob("format-*.tar.xz"))
KINDS = {
    table(kind).name: kind
    for module in (records, office)
    for kind in vars(module).values()
    if isinstance(kind, type) and Record in kind.__mro__[1:]
}


def unpack(fixture, world):
    with tarfile.open(fixture) as archive:
        archive.extractall(world.state, filter="data")


def test_the_present_format_has_a_fixture():
    assert FOLDER / f"format-{len(schema.MIGRATIONS)}.tar.xz" in FIXTURES


@pytest.mark.parametrize("fixture", FIXTURES, ids=lambda path: path.name)
async def test_every_value_of_an_old_store_is_still_there(world, fixture):
    unpack(fixture, world)
    with closing(sqlite3.connect(world.state / FILE_NAME)) as old:
        old.row_factory = sqlite3.Row
        names = KINDS.keys() & {row["name"] for row in old.execute("SELECT name FROM sqlite_schema")}
        before = {name: [dict(row) for row in old.execute(f"SELECT * FROM {name}")] for name in names}
    assert sum(map(bool, before.values())) >= 18
    async with await Store.open(world.state) as store:
        for name, rows in before.items():
            now = {record.id: dataclasses.asdict(record) for record in await store.find(KINDS[name])}
            for row in rows:
                for column, value in row.items():
                    kept = now[row["id"]][column]
                    assert kept == (json.loads(value) if isinstance(kept, list | dict) else value)
        assert {hit.kind for hit in await search(store, "sign")} >= {"narration", "tool_call", "artifact"}


@pytest.mark.parametrize("fixture", FIXTURES, ids=lambda path: path.name)
async def test_a_run_paused_in_an_old_store_goes_on_from_its_round(world, fixture):
    unpack(fixture, world)
    world.vendor.play(say("", fix()), say("", submit()))
    async with world.crew() as crew:
        await crew.store.execute("UPDATE runs SET workspace = ?", str(crew.workspace.root))
        assert b"+    return a + b" in await crew.results.diff(await crew.runs.get("1"))
        await crew.answer((await crew.needs.open())[0].id, yes=True, text="Plus.")
        run = await crew.runs.wait(await crew.runs.get("2"))
        assert run.status == "done"
        await crew.results.apply(run)
    first = world.vendor.requests[0]
    assert (first.round, first.said[-1].splitlines()[-1]) == (2, "Keep it short.")
    assert (world.workspace / "calc.py").read_text() == FIXED


async def write_fixture(world):
    """A finished run, some office life, and a run that waits for an answer with a note unread."""
    world.vendor.script = agreeable
    async with world.crew(attended=False) as crew:
        options = Options(pipeline="code-change", verify=VERIFY, attempts=2)
        await crew.runs.wait(await crew.start("Fix add.", options))
        world.vendor.script = lambda seen: (
            agreeable(seen)
            if seen.round > 1 or "submit_review" in seen.tools
            else say(
                "Filing it.",
                call("create_work_item", title="Add 引き算", body="Later.", project="ENG", assignee="ben"),
                call("comment_on_work_item", item="ENG-1", body="Soon."),
                call("write_page", title="Arithmetic", body="Signs matter."),
                call("reflect_and_persist", content="Tests come first.", kind="long"),
            )
        )
        await crew.send("ben", "File what is left.")
        await crew.office.idle()
        world.vendor.play(say("Asking.", call("ask_operator", question="Plus or minus?")))
        await crew.runs.wait(await crew.start("Fix it again.", Options(pipeline="bare", budget=Decimal(2))))
        await crew.steer("ben", "Keep it short.")
    with closing(sqlite3.connect(world.state / FILE_NAME, isolation_level=None)) as connection:
        connection.execute("UPDATE runs SET workspace = '/home/ada/shop'")
        connection.execute("VACUUM")
    FOLDER.mkdir(exist_ok=True)
    with tarfile.open(FOLDER / f"format-{len(schema.MIGRATIONS)}.tar.xz", "w:xz") as archive:
        for name in (FILE_NAME, "work.git"):
            archive.add(world.state / name, name, filter=lambda one: None if "snapshot" in one.name else one)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, Vendor() as vendor:
        os.environ["XDG_DATA_HOME"] = folder  # a ledger of its own
        asyncio.run(write_fixture(World(Path(folder), vendor)))
