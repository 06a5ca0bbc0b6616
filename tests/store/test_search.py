import asyncio
import json
import random
import sqlite3
from contextlib import closing

import pytest

from store import schema
from store.database import Store
from store.records import Artifact, Round, ToolCall
from store.search import search
from tests.support.transcripts import NOON, Written, eventful, long

INDEXED = 300  # rounds after which the first ones have left the scanned tail for the index


@pytest.fixture
async def store(tmp_path):
    async with await Store.open(tmp_path) as store:
        yield store


async def found(store, text, **options):
    return [hit.id for hit in await search(store, text, **options)]


def pad(turn, rounds):
    for _ in range(rounds):
        turn.round("filler")
        turn.call("filler", {})


async def test_every_kind_is_found_newest_first_with_its_place(store):
    plan = Artifact(
        id="plan",
        run_id="1",
        stage_id="s",
        kind="plan",
        title="Plan",
        body="Export it.",
        created_at=NOON + 900,
    )
    await store.save(*eventful().records, plan)
    hits = await search(store, "export")
    assert [hit.at for hit in hits] == sorted((hit.at for hit in hits), reverse=True)
    assert [hits[0].kind, hits[-1].kind] == ["artifact", "brief"]
    assert {hit.kind for hit in hits} == {"artifact", "brief", "narration", "tool_call"}
    [call] = await search(store, "test_header pytest")
    assert (call.run_id, call.turn_id, call.round_id, call.seat) == ("1", "t1", "t1.e1.3", "ben")
    assert "FAILED test_export.py::test_header" in call.snippet


@pytest.mark.parametrize("later_rounds", [0, INDEXED])
async def test_input_is_plain_words_in_any_script_or_case(store, later_rounds):
    turn = Written()
    turn.begin()
    said = turn.round('NEAR(a b) foo-bar "quoted" 100% snake_case c:\\dir [x]* Élan Привет ส่งออก 请导出订单')
    call = turn.call("write_file", {"content": 'first\n"注文" \ud800 last'})
    turn.round("100 snakeXcase")
    pad(turn, later_rounds)
    await store.save(*turn.records)
    for text in ["near(a", "foo-bar", '"quoted"', "100%", "snake_case", "c:\\dir", "[x]*", "éLAN", "пРИВЕТ"]:
        assert await found(store, text) == [said.id], text
    for text in ["ออก", "导出订", "订单", "单", "请 订单", "Él", "\0foo\ud800"]:
        assert await found(store, text) == [said.id], text
    assert await found(store, '"注文" last') == [call.id]
    for text in ["", "  ", "foo OR absent", "text:foo", "foo*", "订出", '"" )', "é?an", "z" * 100_000]:
        assert await found(store, text) == [], text[:20]


async def test_a_result_that_arrives_after_its_call_was_indexed_replaces_it(store):
    turn = Written()
    turn.begin()
    turn.round()
    call = turn.call("run_shell", {"command": "make"}, "earlier words", status="running")
    pad(turn, INDEXED)
    await store.save(*turn.records)
    call.result = "segmentation fault"
    await store.save(call)
    assert await found(store, "make segmentation") == [call.id]
    assert await store.rows("SELECT rowid FROM tool_call_index('ear AND lie')") == []


async def test_the_index_agrees_with_reading_everything(store):
    dice, turn = random.Random(7), Written()
    turn.begin()

    def words(most):
        return " ".join("".join(dice.choices("abÉé订单%_", k=dice.randint(1, 4))) for _ in range(most))

    for _ in range(400):
        turn.round(words(4))
        turn.call("t", {"k": words(2)}, words(3))
    await store.save(*turn.records)
    texts = {"1": turn.records[0].brief} | {r.id: r.text for r in turn.records if isinstance(r, Round)}
    calls = [c for c in turn.records if isinstance(c, ToolCall)]
    texts |= {c.id: f"{json.loads(c.arguments)['k']} {c.result}" for c in calls}
    for _ in range(60):
        query = words(dice.randint(1, 2))
        expected = [id for id, text in texts.items() if all(w in text.lower() for w in query.lower().split())]
        assert sorted(await found(store, query, limit=1000)) == sorted(expected), query


async def test_the_limit_keeps_the_newest(store):
    await store.save(*long(400).records)
    assert await found(store, "step work", limit=200) == [f"t1.e1.{n}" for n in range(400, 200, -1)]


async def test_history_from_before_the_index_is_found_from_another_connection(tmp_path, monkeypatch):
    records = long(INDEXED).records
    with monkeypatch.context() as older:
        older.setattr(schema, "MIGRATIONS", schema.MIGRATIONS[:1])
        async with await Store.open(tmp_path) as store:  # later formats gave the other records more columns
            await store.save(*(one for one in records if isinstance(one, Round | ToolCall)))
    async with await Store.open(tmp_path) as store:
        await store.save(*(one for one in records if not isinstance(one, Round | ToolCall)))
        with closing(sqlite3.connect(store.path)) as writer:
            writer.execute("BEGIN IMMEDIATE")
            assert await found(store, "file7.py") == ["t1.e1.7.1"]


async def test_a_cancelled_search_leaves_the_next_one_right(store):
    await store.save(*long(INDEXED).records)
    abandoned = asyncio.create_task(search(store, "z"))
    await asyncio.sleep(0)
    abandoned.cancel()
    assert await found(store, "file7.py") == ["t1.e1.7.1"]
