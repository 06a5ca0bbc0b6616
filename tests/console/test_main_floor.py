"""The floor, for any org at any size."""

import random
import threading
from itertools import combinations

import pytest
from rich.cells import cell_len

from crewlet_tui.console.floor.desks import Meeting, Picture, picture
from crewlet_tui.console.floor.drawing import Drawing
from crewlet_tui.console.floor.plan import plan
from crewlet_tui.console.scene import Scene
from crewlet_tui.launch import SAMPLE_ORG
from engine.core.events import Activity
from engine.org.load import load
from engine.runs.options import Options
from store.records import Phase, Turn
from tests.support.console import console, screen_text, sees
from tests.support.vendor import say
from tests.support.world import submit

NAMES = ("Ada Ng", "Bartholomew Featherstonehaugh", "山田 太郎", "Zoë 🦊", "Ben")


def company(world, seats, units, rng=None, **keys):
    rng = rng or random.Random(0)
    roles = [{"name": f"{rng.choice(NAMES)} {at}", "handle": f"s{at}"} for at in range(seats)]
    rooms = [
        {"name": f"{rng.choice(NAMES)} unit {at}", "roles": roles[1 + at :: units]} for at in range(units)
    ]
    world.org(roles=roles[:1], units=rooms, **keys)
    return load(world.org_file)


def rows(canvas):
    return ["".join(text for text, _ in canvas.runs(y)) for y in range(len(canvas.cells))]


def turn(seat, **fields):
    given = {"trigger": "operator", "status": "running"} | fields
    return Turn(
        id=f"t{seat}{given['status']}", key="", seat=seat, title="Look", task="", reply="none", **given
    )


@pytest.mark.parametrize(("seats", "units"), [(1, 1), (9, 3), (40, 1), (200, 20)])
def test_every_seat_has_its_own_place_and_every_row_its_width(world, seats, units):
    rng = random.Random(seats)
    org = company(world, seats, units, rng)
    desks, handles = picture(org, Scene()).desks, list(org.seats)
    for _ in range(25):
        width, height = rng.randint(14, 200), rng.randint(1, 60)
        debaters = tuple(rng.sample(handles, rng.choice([0, min(seats, 4)])))
        layout = plan(org, debaters, width, height)
        meeting = Meeting("Debate", debaters, debaters[0], "長い話 " * 60) if debaters else None
        links = (tuple(rng.sample(handles, 2)),) if seats > 1 else ()
        drawn = rows(Drawing(layout).draw(Picture(desks, meeting, links), handles[0]))
        assert {cell_len(row) for row in drawn} == {width}
        assert set(layout.spots) == set(handles)
        assert all(0 <= s.x < s.right <= width and s.bottom <= layout.height for s in layout.spots.values())
        assert not any(a.overlaps(b) for a, b in combinations(list(layout.spots.values())[:50], 2))


def test_a_desk_shows_its_tool_its_workers_its_queue_and_a_line_to_whoever_asked(world):
    world.org(roles=[{"name": name} for name in ("Ada", "Ben")])
    org, scene = load(world.org_file), Scene()
    asked = turn("ben", trigger="ask", sender="ada")
    scene.feed(asked)
    scene.feed(turn("ben", status="queued"))
    scene.feed(Phase(id="w", turn_id=asked.id, kind="worker", title="scout"))
    scene.feed(Activity(asked.id, "p", "ben", "working", "delegate", 3))
    drawn = "\n".join(rows(Drawing(plan(org, (), 80, 30)).draw(picture(org, scene), "")))
    for text in ("◉ Ada", "listening", "● Ben", "Look · round 3", "↳ ◐ scout", "1 queued", "├──┤ "):
        assert text in drawn

    asked.status, asked.error_kind = "failed", "rate_limit"
    scene.feed(asked)
    assert picture(org, scene).desks["ben"].doing == "failed: rate limit"
    assert not (scene.workers or scene.doing or picture(org, scene).links)


@pytest.mark.parametrize("size", [(80, 24), (160, 48)])
async def test_debaters_sit_in_the_meeting_room_with_the_last_line_spoken(world, size):
    stage = {"kind": "debate", "mode": "debate", "roles": ["ada", "ben"], "rounds": 1}
    world.org(roles=[{"name": n} for n in ("Ada", "Ben", "Cy")], pipelines={"talk": {"stages": [stage]}})
    gate = threading.Event()
    world.vendor.script = lambda seen: say("Hm.\nUse CSV.", submit(artifact="CSV."), gate=gate)
    async with console(world, size, "Which format?", Options(pipeline="talk")) as (app, _):
        await sees(app, "Meeting room · Debate, round 1", "◉ Ada", "Ada: “Use CSV.”")
        assert set(app.main.floor._drawing.plan.chairs) == {"ada", "ben"}
        gate.set()
        await sees(app, "Run #1 is done.")
        assert "Ada: “" not in screen_text(app)


async def test_the_floor_follows_the_org_file_and_reaches_the_last_of_200_seats(world):
    async with console(world, (80, 24)) as (app, pilot):
        company(world, 200, 20)
        await sees(app, "○" * 10)
        await pilot.resize_terminal(80, 18)
        for _ in range(40):
            app.main.floor.move(0, 1)
        await pilot.pause()
        assert app.org.seats[app.seat].unit.endswith(("17", "18", "19"))
        assert app.main.floor.scroll_y > 0


def test_cards_take_the_spare_rows_of_their_rooms_before_they_cut_their_text():
    org, scene = load(SAMPLE_ORG), Scene()
    scene.feed(working := turn("ben"))
    scene.feed(Activity(working.id, "p", "ben", "working", "run_shell pytest -q", 3))
    drawn = "\n".join(rows(Drawing(plan(org, (), 67, 36)).draw(picture(org, scene), "")))
    assert "run_shell" in drawn
    assert "pytest" in drawn
    assert "-q" in drawn
