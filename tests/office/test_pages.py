"""Pages, knowledge folders and onboarding."""

import pytest

from engine.core.errors import Refused
from engine.runs.options import Options
from store.records import Phase
from tests.office.rig import ROLES, answer, mails, openings, results, seats, steps, talk
from tests.support.vendor import call


@pytest.fixture
def handbook(world):
    folder = world.org_file.parent / "handbook"
    (folder / "deep").mkdir(parents=True)
    (folder / "deep/release.md").write_bytes("\ufeff# Releases\r\n\r\nWe ship on Thursdays.\r\n".encode())
    team = {"name": "Team", "roles": [ROLES[1]]}
    unit = {"name": "Eng", "knowledge": ["handbook", "System architecture " * 30], "children": [team]}
    world.org(roles=[ROLES[2]], units=[unit])
    return folder


async def test_a_units_folder_is_read_by_the_seats_below_it_and_never_written(world, handbook):
    before = (handbook / "deep/release.md").read_bytes()
    (handbook / "link.md").symlink_to(world.org_file)
    calls = [
        call("search_knowledge", query='shipping "day'),
        call("get_page", page="releases"),
        call("save_page", page="p1", base_version=1, body="Fridays."),
        call("comment_on_page", page="p1", body="Is this so, @cy?"),
    ]
    world.vendor.script = seats(ben=steps(calls, answer("Ok.")), cy=steps(calls[:2], answer("Ok.")))
    async with world.crew() as crew:
        await talk(crew, "ben", "When do we ship?")
        await talk(crew, "cy", "When do we ship?")
        assert await crew.office.pages.titles() == {"p1": "Releases"}
        found, hidden = await results(crew, "search_knowledge")
        assert "p1: Releases" in found and hidden == "No page matches."
        read, hidden = await results(crew, "get_page")
        assert "Thursdays" in read and "no page" in hidden
        assert "only an editor changes" in (await results(crew, "save_page"))[0]
        assert "@cy cannot read this page" in (await results(crew, "comment_on_page"))[0]
    assert "Thursdays" in openings(world, "ben")[0].task
    assert (handbook / "deep/release.md").read_bytes() == before


async def test_pages_follow_their_files(world, handbook):
    async with world.crew() as crew:
        pages = crew.office.pages
        await pages.refresh()
        (handbook / "deep/release.md").write_text("---\ntitle: 'Shipping'\n---\nWe ship on Mondays.")
        await pages.refresh()
        assert [(page.id, page.title) for page in await pages.search("monday")] == [("p1", "Shipping")]
        assert not await pages.search("thursday")
        (handbook / "deep/release.md").unlink()
        await pages.refresh()
        assert not await pages.titles() and not await pages.search("monday")


async def test_a_seat_is_onboarded_once_and_only_where_there_are_onboarding_pages(world, handbook):
    (handbook / "onboarding.md").write_text("# Welcome\n\nWe indent with tabs.")
    keeping = steps([call("reflect_and_persist", content="We indent with tabs."), call("mark_onboarded")])
    world.vendor.script = lambda seen: (keeping if "mark_onboarded" in seen.tools else seats())(seen)
    async with world.crew() as crew:
        for seat in ("ben", "ben", "cy"):
            await talk(crew, seat, "Hello.")
        assert [phase.turn_id for phase in await crew.store.find(Phase, "kind = 'onboarding'")] == ["t1"]
    assert "We indent with tabs." in world.vendor.requests[0].task
    assert all("We indent with tabs." in seen.task for seen in openings(world, "ben"))


async def test_a_save_on_a_stale_version_is_refused_and_earlier_versions_are_kept(world):
    calls = [
        call("write_page", title="plan", body="Mine."),
        call("save_page", page="Plan", base_version=1, body="Stale."),
        call("save_page", page="Plan", base_version=2, body="Third."),
        call("write_page", title="Notes", body="New."),
        call("list_pages"),
    ]
    world.vendor.script = seats(ben=steps(calls, answer("Ok.")))
    async with world.crew() as crew:
        pages = crew.office.pages
        page = await pages.save((await pages.write("Plan", "First.")).id, 1, "Second.")
        await talk(crew, "ben", "Edit the plan.")
        assert "already has that title" in (await results(crew, "write_page"))[0]
        assert "at version 2, not 1" in (await results(crew, "save_page"))[0]
        assert await results(crew, "list_pages") == ["- p2: Notes\n- p1: Plan"]
        page = await pages.get(page.id)
        assert (page.body, page.author, [old["body"] for old in page.earlier]) == (
            "Third.",
            "ben",
            ["First.", "Second."],
        )
        await pages.comment(page.id, "Why, @ben?")
        assert [(m.thread, m.reply, m.surface) for m in await mails(crew)][-1] == ("p1", "tool", "page")
        await crew.pause_seat("ben")
        await pages.delete("p2")
        with pytest.raises(Refused, match="no page"):
            await pages.get("Notes")


async def test_a_stage_turn_gets_page_tools_only_if_it_has_pages_and_none_that_wake_anybody(world):
    world.org()
    async with world.crew() as crew:
        await crew.runs.wait(await crew.start("Fix add.", Options(pipeline="bare")))
        await crew.office.pages.write("Sums", "To add, use a plus.")
        await crew.runs.wait(await crew.start("Fix add.", Options(pipeline="bare")))
    first, second = openings(world, "ben")
    assert set(second.tools) - set(first.tools) == {
        "search_knowledge",
        "get_page",
        "list_pages",
        "query_episodes",
    }
    assert not {"a2a_ask", "comment_on_page", "create_work_item", "run_sandbox"} & set(second.tools)
    assert "To add, use a plus." in second.task and "Fixed the sign." not in second.task
