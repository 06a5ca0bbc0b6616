"""The diary, episodes and skills."""

import time
from dataclasses import replace

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from engine.core.errors import Refused
from engine.office import memory
from engine.runs.options import Options
from tests.office.rig import answer, openings, results, seats, steps, talk
from tests.support.vendor import call


async def bodies(crew, seat, *kinds):
    return [one.body for one in await crew.office.memory.of(seat, kinds or memory.DIARY)]


async def test_the_diary_collapses_duplicates_and_refuses_long_entries(world):
    entries = [("Tabs, always.", "short"), ("tabs,  always.", "long"), ("x" * 2001, "long")]
    keeping = [call("reflect_and_persist", content=content, kind=kind) for content, kind in entries]
    world.vendor.script = seats(ben=steps(keeping, answer("Kept.")))
    async with world.crew() as crew:
        await talk(crew, "ben", "Remember.")
        assert await bodies(crew, "ben") == await bodies(crew, "ben", "long") == ["Tabs, always."]
        assert "the limit is 2,000" in (await results(crew, "reflect_and_persist"))[2]


async def test_a_full_diary_drops_its_oldest_entry_but_not_the_operators(world, monkeypatch):
    monkeypatch.setattr(memory, "MOST_LONG_ENTRIES", 3)
    world.vendor.script = seats(
        ben=steps([call("reflect_and_persist", content=c) for c in "abc"], answer("Kept."))
    )
    async with world.crew() as crew:
        await crew.office.memory.add("ben", "Mine.")
        await talk(crew, "ben", "Remember.")
        assert await bodies(crew, "ben") == ["c", "b", "Mine."]


async def test_recall_finds_an_old_entry_among_many_at_no_model_cost_and_only_for_its_seat(world):
    async with world.crew() as crew:
        await crew.office.memory.add("ben", "Deployments need the staging key.")
        for number in range(30):
            await crew.office.memory.add("ben", f"Lesson {number}.")
        [stale] = await crew.office.memory.entry("ben", "The deployment is frozen.", "short")
        await crew.store.save(replace(stale, created_at=time.time() - memory.SHORT_SECONDS - 1))
        for seat in ("ben", "cy"):
            await talk(crew, seat, "How is a deployment done?")
    [ben], [cy] = openings(world, "ben"), openings(world, "cy")
    assert "staging key" in ben.task and "staging key" not in cy.task
    assert ben.task.count("Lesson") < 10 and "frozen" not in ben.task
    assert len(world.vendor.requests) == 2


async def test_any_text_is_safe_to_search_by(world):
    texts = ['foo-bar "x', "NEAR(a b) AND NOT", "title: *", "\x00\ud800", "—", ""]

    @settings(derandomize=True, max_examples=60, database=None, suppress_health_check=list(HealthCheck))
    @given(st.text())
    def gather(text):
        texts.append(text)

    gather()
    async with world.crew() as crew:
        kept = await crew.office.memory.add("ben", "Zebras are striped.")
        for text in texts:
            assert await crew.office.memory.search("ben", f"zebra {text}") == [kept]


async def test_each_turn_leaves_one_episode_that_other_threads_recall(world):
    world.org()
    world.vendor.script = seats(
        ben={
            "Price": steps(answer("The zebra costs ten.")),
            "again": steps(call("query_episodes", query="zebra"), answer("Ten.")),
        }
    )
    async with world.crew() as crew:
        await crew.runs.wait(await crew.start("Fix add.", Options(pipeline="bare")))
        await talk(crew, "ben", "Price the zebra.")
        await talk(crew, "ben", "The zebra again?", thread="other")
        assert await bodies(crew, "ben", "episode") == ["Ten.", "The zebra costs ten.", "Fixed the sign."]
        assert "Price the zebra. → The zebra costs ten." in (await results(crew, "query_episodes"))[0]
    assert "The zebra costs ten." in openings(world, "ben")[-1].task


async def test_only_a_turn_of_five_calls_leaves_a_skill_and_it_costs_no_call(world):
    def auditing(calls, name):
        looks = [call("list_work_items", query=str(n)) for n in range(calls)]
        return steps(looks, answer("Audited.", skill_name=name, skill="List the items, then count."))

    using = steps(call("use_skill", name="Audit items"), answer("Ok."))
    world.vendor.script = seats(
        ben={"short": auditing(4, "Glance"), "long": auditing(5, "Audit items"), "Audit": using}
    )
    async with world.crew() as crew:
        for text in ("A short one.", "A long one.", "Audit the items."):
            await talk(crew, "ben", text)
        assert [skill.title for skill in await crew.office.memory.of("ben", ("skill",))] == ["audit-items"]
        assert await results(crew, "use_skill") == ["List the items, then count."]
    _, before, after = openings(world, "ben")
    assert {"use_skill", "query_episodes"} <= set(
        before.tools
    ) and "audit-items: List the items" in after.task
    assert len(world.vendor.requests) == 6


async def test_the_operator_edits_deletes_and_moves_memories(world):
    async with world.crew() as crew:
        memories = crew.office.memory
        wrong, secret = [await memories.add("ben", text) for text in ("Zebras are plain.", "Zebras bite.")]
        await memories.edit(wrong.id, "Zebras are striped.")
        await memories.delete(secret.id)
        with pytest.raises(Refused, match="deleted"):
            await memories.edit(secret.id, "Back.")
        await memories.move("ben", "cy")
        assert await memories.counts() == {"cy": 1}
        assert not await crew.store.rows("SELECT 1 FROM memos WHERE body LIKE '%bite%'")
        await talk(crew, "cy", "Tell me of zebras.")
    task = openings(world, "cy")[0].task
    assert "striped" in task and "plain" not in task and "bite" not in task


@pytest.mark.parametrize(
    ("entry", "task"),
    [
        ("数据库迁移之前必须先备份。", "请帮我做一次迁移"),
        ("請求書の合計は税込みで計算する。", "合計が違います"),
        ("ต้องสำรองข้อมูลก่อนเสมอ", "ช่วยสำรองให้หน่อย"),
        ("提交前运行pytest检查", "Pytest为何失败"),
    ],
)
async def test_recall_finds_a_word_in_a_script_without_spaces(world, entry, task):
    async with world.crew() as crew:
        for seat, body in [("ben", entry), ("cy", entry), ("ben", "周五不发布。")]:
            await crew.office.memory.add(seat, body)
        assert [found.body for found in await crew.office.memory.search("ben", task)] == [entry]
