import threading
from dataclasses import replace

from tests.runs.rig import BOTH, REFUSAL, clones, heard, play, result, says, shell, staff, taken, writes
from tests.support.vendor import call, say
from tests.support.world import submit

CLASH = {"build_ben": writes({"calc.py": "ben\n"}), "build_cy": writes({"calc.py": "cy\n"})}


async def test_the_seat_listed_second_integrates_even_if_it_finished_first(world):
    cy_is_done = threading.Event()

    def last(seen):
        cy_is_done.set()
        return says()

    staff(world, BOTH)
    play(
        world,
        build_ben=replace(CLASH["build_ben"], gate=cy_is_done),
        build_cy=[say(call("write_file", path="calc.py", content="cy\n")), last],
        conflict=[say(call("read_file", path="calc.py"), submit()), writes({"calc.py": "ben\ncy\n"})],
    )
    run = await world.run()
    both_sides, objection = heard(world, "conflict", "cy").results
    assert both_sides.index("ben") < both_sides.index("=======") < both_sides.index("cy")
    assert "Conflicts remain in calc.py" in objection
    assert (run.status, await result(world, run)) == ("done", {"calc.py": "ben\ncy\n"})


async def test_a_binary_conflict_keeps_both_versions_until_one_is_chosen(world):
    staff(world, BOTH)
    play(
        world,
        build_ben=[shell(r"printf 'b\0' > logo.bin"), says()],
        build_cy=[shell(r"printf 'c\0' > logo.bin"), says()],
        conflict=[says(outcome="no_action"), shell("mv logo.bin~* logo-2.bin"), says()],
    )
    run = await world.run()
    assert "Conflicts remain in logo.bin~" in heard(world, "conflict").all_results[0]
    assert await result(world, run) == {"logo.bin": "b\0", "logo-2.bin": "c\0"}


async def test_an_unresolved_conflict_delivers_no_marker_and_a_resume_has_both_sides(world):
    staff(world, BOTH)
    play(world, **CLASH, conflict=says(outcome="blocked", evidence="Cannot tell."))
    run = await world.run()
    assert run.status == "failed" and "did not resolve" in run.error
    assert await result(world, run) == {"calc.py": "ben\n"}
    play(world, conflict=[shell("sed -i.old '/^[<=>]/d' calc.py && rm calc.py.old"), says()])
    assert await result(world, await world.resume()) == {"calc.py": "ben\ncy\n"}
    assert sorted(taken(world)) == ["build ben", "build cy", "conflict cy", "conflict cy"]


async def test_markers_moved_to_another_file_are_not_delivered(world):
    staff(world, BOTH)
    play(world, **CLASH, conflict=[shell("cp calc.py calc.old && echo both > calc.py"), says()])
    run = await world.run()
    assert (run.status, await result(world, run)) == ("failed", {"calc.py": "ben\n"})


async def test_a_failed_builders_files_are_kept_and_it_goes_on_from_them(world):
    staff(world, BOTH)
    half = say(
        call("write_file", path="half.txt", content="half"), call("write_file", path="no.txt", content="")
    )
    play(world, build_ben=[half, REFUSAL], build_cy=writes({"cy.txt": "cy"}))
    run = await world.run()
    assert (run.status, clones(world)) == ("failed", [])
    assert set(await result(world, run)) == {"half.txt", "no.txt", "cy.txt"}
    play(world, build_ben=[half, shell("echo -n ' and half' >> half.txt; rm no.txt"), says()])
    run = await world.resume()
    assert await result(world, run) == {"half.txt": "half and half", "cy.txt": "cy"}
    assert sorted(taken(world)) == ["build ben", "build cy"]
