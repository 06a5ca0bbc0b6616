import asyncio
import dataclasses
import sqlite3
import stat
from contextlib import closing

import pytest

from store import records, schema
from store.database import FILE_NAME, Store
from store.errors import StoreError
from store.records import Run, Setting
from store.table import Record, table


def setting(id, **value):
    return Setting(id=id, value=value)


async def test_every_record_has_a_column_for_each_field(tmp_path):
    kinds = [kind for kind in vars(records).values() if isinstance(kind, type) and Record in kind.__mro__[1:]]
    assert len(kinds) > 10
    async with await Store.open(tmp_path) as store:
        for kind in kinds:
            columns = {
                name
                for (name,) in await store.rows("SELECT name FROM pragma_table_info(?)", table(kind).name)
            }
            assert columns == {field.name for field in dataclasses.fields(kind)}


async def test_records_come_back_exactly_and_are_announced_after_the_commit(tmp_path):
    run = Run(
        id="1",
        brief="名前\0'; DROP TABLE runs",
        pipeline="solo",
        soft_passed=True,
        workstreams=[{"n": 10**30}],
    )
    async with await Store.open(tmp_path) as store:
        seen = []

        def look(record):
            with closing(sqlite3.connect(store.path)) as other:
                seen.append(other.execute("SELECT count(*) FROM runs").fetchone())

        store.on_commit = look
        await store.save(run)
        assert seen == [(1,)]
        assert await store.get(Run, "1") == run


async def test_a_save_commits_all_of_its_records_or_none(tmp_path):
    async with await Store.open(tmp_path) as store:
        with pytest.raises(StoreError):
            await store.save(setting("first"), Run(id="1", brief=None, pipeline="solo"))
        assert await store.find(Setting) == []


async def test_a_save_lands_even_if_its_caller_is_cancelled(tmp_path):
    async with await Store.open(tmp_path) as store:
        store.save(setting("a"), setting("b")).cancel()
    async with await Store.open(tmp_path) as store:
        assert [one.id for one in await store.find(Setting)] == ["a", "b"]


async def test_numbering_goes_on_after_a_restart(tmp_path):
    async with await Store.open(tmp_path) as store:
        ids = [await store.new_id(Run) for _ in range(11)]
        await store.save(*(Run(id=id, brief="", pipeline="") for id in reversed(ids)))
    async with await Store.open(tmp_path) as store:
        assert await store.new_id(Run) == "12"


async def test_state_files_are_private(tmp_path):
    async with await Store.open(tmp_path / "new") as store:
        await store.save(setting("a"))
        paths = [tmp_path / "new", *(tmp_path / "new").iterdir()]
        assert len(paths) == 5
        assert not any(stat.S_IMODE(path.stat().st_mode) & 0o077 for path in paths)


async def test_a_write_waits_for_another_lock_while_reads_go_on(tmp_path):
    async with await Store.open(tmp_path) as store:
        with closing(sqlite3.connect(store.path, isolation_level=None)) as other:
            other.execute("BEGIN IMMEDIATE")
            saving = store.save(setting("a"))
            assert await store.find(Setting) == []
            assert not saving.done()
            other.execute("COMMIT")
        await saving
        assert await store.get(Setting, "a")


async def test_a_lock_that_is_never_released_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(schema, "LOCK_WAIT_SECONDS", 0.01)
    async with await Store.open(tmp_path) as store:
        with closing(sqlite3.connect(store.path, isolation_level=None)) as other:
            other.execute("BEGIN IMMEDIATE")
            with pytest.raises(StoreError, match="locked by another process"):
                await store.save(setting("a"))


async def test_a_full_store_is_named_and_keeps_what_it_had(tmp_path):
    async with await Store.open(tmp_path) as store:
        await store.save(setting("kept"))
        await store.rows_in_order("PRAGMA max_page_count = 1")
        with pytest.raises(StoreError, match="disk is full"):
            await store.save(setting("large", text="x" * 100_000))
        assert [one.id for one in await store.find(Setting)] == ["kept"]


async def newer(path):
    await (await Store.open(path.parent)).close()
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("PRAGMA user_version = 999")


async def foreign(path):
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("CREATE TABLE theirs (x)")


async def garbage(path):
    path.write_bytes(b"not a database " * 500)


async def torn(path):
    await (await Store.open(path.parent)).close()
    whole = path.read_bytes()
    path.write_bytes(whole[:200] + b"\xff" * (len(whole) - 200))


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [(newer, "newer"), (foreign, "another program"), (garbage, "damaged"), (torn, "damaged")],
)
async def test_a_store_that_cannot_be_read_is_named_and_left_as_it_is(tmp_path, spoil, cause):
    await spoil(tmp_path / FILE_NAME)
    before = (tmp_path / FILE_NAME).read_bytes()
    with pytest.raises(StoreError, match=cause):
        await Store.open(tmp_path)
    assert (tmp_path / FILE_NAME).read_bytes() == before


async def test_a_state_folder_that_cannot_be_made_is_named(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(StoreError, match="file/state"):
        await Store.open(tmp_path / "file" / "state")


async def test_several_may_create_one_store_at_once(tmp_path):
    for store in await asyncio.gather(*(Store.open(tmp_path) for _ in range(4))):
        assert await store.find(Run) == []
        await store.close()


async def test_a_new_store_waits_for_whoever_else_is_setting_it_up(tmp_path, monkeypatch):
    other = sqlite3.connect(tmp_path / "crew.db", isolation_level=None, check_same_thread=False)
    other.execute("BEGIN IMMEDIATE")
    monkeypatch.setattr(schema.time, "sleep", lambda seconds: other.close())
    async with await Store.open(tmp_path) as store:
        assert await store.find(Run) == []
