"""Work items: keys, who is woken, and which item a turn is charged to."""

import asyncio

import pytest

from engine.core.errors import Refused
from engine.office.post import mentioned
from engine.org.load import load
from tests.office.rig import ROLES, answer, mails, openings, results, seats, steps, talk, turns
from tests.support.vendor import call


@pytest.fixture
def world(world):
    unit = {"name": "Eng", "project": "ENG", "lead": "ben", "roles": ROLES[1:3]}
    world.org(roles=[ROLES[0], ROLES[3]], units=[unit])
    return world


async def test_keys_count_up_in_the_assignees_project_even_when_filed_at_once(world):
    async with world.crew() as crew:
        tracker = crew.office.tracker
        items = await asyncio.gather(*(tracker.create(f"Item {n}", assignee="cy") for n in range(3)))
        items += [await tracker.create("Other", "ops"), await tracker.create("Part", parent="ops-1")]
        assert [item.id for item in items] == ["ENG-1", "ENG-2", "ENG-3", "OPS-1", "OPS-2"]


async def test_who_an_item_wakes(world):
    async with world.crew() as crew:
        tracker = crew.office.tracker
        await tracker.create("For the unit's lead", "ENG")
        await tracker.create("For the org's lead", body="Ask @cy.")
        await tracker.update("ENG-1", assignee="Cy Marsh")
        await tracker.update("ENG-1", priority="high")
        await tracker.comment("ENG-1", "Any news?")
        await tracker.update("WORK-1", assignee="ben", status="cancelled")
        assert [(m.seat, m.trigger, m.thread, m.reply) for m in await mails(crew)] == [
            ("ben", "assignment", "ENG-1", "none"),
            ("ada", "assignment", "WORK-1", "none"),
            ("cy", "mention", "WORK-1", "tool"),
            ("cy", "assignment", "ENG-1", "tool"),
            ("cy", "mention", "ENG-1", "tool"),
        ]
        history = [line.body for line in await tracker.history("ENG-1")]
        assert history == ["filed it", "set assignee to cy", "set priority to high", "Any news?"]


@pytest.mark.parametrize(
    ("text", "handles"),
    [
        ("@Ben, and (@cy). @ben again", ["ben", "cy"]),
        ("请@ben看看", ["ben"]),
        ("@ben-2 knows", ["ben-2"]),
        ("me@ben.org, @benny, @ben/package, medium.com/@cy", []),
        ("`@ben` and\n```\n@cy\n```", []),
    ],
)
def test_a_mention_is_a_whole_handle_outside_code(world, text, handles):
    world.org(roles=[*ROLES, {"name": "Ben 2"}])
    assert mentioned(load(world.org_file), text) == handles


async def test_a_bad_change_is_refused_with_its_cause_and_changes_nothing(world):
    async with world.crew() as crew:
        tracker = crew.office.tracker
        item = await tracker.create("Whole")
        await tracker.create("Part", parent=item.id)
        for fields, cause in [
            ({"status": "doing"}, "no status 'doing'"),
            ({"assignee": "bem"}, "Did you mean 'ben'"),
            ({"title": " "}, "empty"),
            ({"parent": "WORK-2"}, "part of itself"),
            ({"parent": "WORK-9"}, "no item 'WORK-9'"),
            ({"author": "ben"}, "no field"),
        ]:
            with pytest.raises(Refused, match=cause):
                await tracker.update(item.id, **{"priority": "low"} | fields)
        assert await tracker.get(item.id) == item


async def test_an_assigned_seat_must_answer_by_a_tool_and_does_not_wake_itself(world):
    nothing = call("update_work_item", item="ENG-1", status="todo")
    comment = call("comment_on_work_item", item="ENG-1", body="Done, says @cy. Have a look, @dee.")
    claims = [answer("Done.", name) for name in ("update_work_item", "comment_on_work_item")]
    world.vendor.script = seats(cy=steps(nothing, claims[0], [comment, comment], claims[1]))
    async with world.crew() as crew:
        await crew.office.tracker.create("Count", body="Up to ten.", assignee="cy")
        await crew.open_office(schedules=False)
        assert not await crew.office.idle()
        assert "Nothing has reached" in (await results(crew, "submit_work"))[0]
        assert "already posted" in (await results(crew, "comment_on_work_item"))[1]
        assert [t.status for t in await turns(crew)] == ["done"]
        [message] = await crew.needs.open()
        await crew.answer(message.id, yes=True)  # read, with nothing to say
        await crew.office.idle()
        assert len(await turns(crew)) == 1
    assert "ENG-1 [todo, normal, @cy] Count" in openings(world, "cy")[0].task


async def test_a_turn_that_writes_two_items_is_charged_to_neither(world):
    filing = [call("create_work_item", title=title, assignee="ben") for title in ("One", "Two", "Two")]
    reading = [call("list_work_items", query="two"), call("get_work_item", item="eng-1")]
    world.vendor.script = seats(ben=steps(filing, reading, answer("Filed.")))
    async with world.crew() as crew:
        await talk(crew, "ben", "File two.")
        assert [(t.item, t.item_basis) for t in await turns(crew)] == [("", "")]
        assert await crew.office.tracker.spend() == {}
        assert "already filed that, as ENG-2" in (await results(crew, "create_work_item"))[2]
        assert await results(crew, "list_work_items") == ["- ENG-2 [todo, normal, @ben] Two"]
        assert "Filed by @ben" in (await results(crew, "get_work_item"))[0]


async def test_the_spend_of_an_unpriced_model_is_not_shown_as_free(world):
    world.org(roles=ROLES, providers={"llm": {"default": world.vendor.provider(price=None)}})
    async with world.crew() as crew:
        await crew.pause_seat("ada")
        await crew.office.tracker.create("Count")
        await crew.send("ben", "What of this?", thread="WORK-1")
        await crew.office.idle()
        spend = (await crew.office.tracker.spend())["WORK-1"]
    assert (spend.unpriced, spend.tokens) == (len(world.vendor.requests), world.vendor.tokens)


async def test_the_words_of_other_trackers_are_understood(world):
    filing = call("create_work_item", title="Fix add", assignee="ada", priority="Medium")
    moving = call("update_work_item", item="WORK-1", status="In Progress")
    world.vendor.script = seats(ada=steps(filing, moving, answer("Filed.")))
    async with world.crew() as crew:
        await talk(crew, "ada", "File it.")
        [item] = await crew.office.tracker.items()
    assert (item.status, item.priority) == ("in_progress", "normal")
