"""`steer`, `approve`, `deny`, `pause` and `cancel`. With no engine up, they record and spend nothing."""

from decimal import Decimal

from crewlet_tui.cli import exits
from crewlet_tui.cli.holding import reach
from crewlet_tui.cli.output import Output, indented
from crewlet_tui.cli.place import Place
from crewlet_tui.handover import perform
from engine.core import lock
from store.records import Approval, Json, Turn


async def steer(out: Output, place: Place, handle: str, text: str) -> None:
    done = await _tell(out, place, {"do": "steer", "seat": await place.handle(handle), "text": text})
    out.say(f"Note {done['note']} is queued for @{done['seat']}, who reads it at the next round.")


async def approve(out: Output, place: Place, ref: str, note: str, like: bool, budget: Decimal | None) -> None:
    await _answer(out, place, ref, {"yes": True, "note": note, "like": like, "budget": str(budget or "")})


async def deny(out: Output, place: Place, ref: str, note: str) -> None:
    await _answer(out, place, ref, {"yes": False, "note": note, "like": False, "budget": ""})


async def pause(out: Output, place: Place, ref: str) -> None:
    if ref.startswith("@"):
        done = await _tell(out, place, {"do": "pause", "seat": await place.handle(ref)})
        out.say(f"@{done['seat']} is paused. Go on: {place.command('resume', ref)}")
    else:
        done = await _tell(out, place, {"do": "pause", "run": await _run_id(place, ref)})
        out.say(
            f"Run {done['run']} pauses once what is in flight has finished. Pause again to cut that short."
        )


async def resume_seat(out: Output, place: Place, ref: str) -> int:
    done = await _tell(out, place, {"do": "resume", "seat": await place.handle(ref)})
    out.say(f"@{done['seat']} is no longer paused.")
    return exits.DONE


async def cancel(out: Output, place: Place, ref: str) -> None:
    if ref.startswith(Turn.prefix):
        await _tell(out, place, {"do": "cancel", "turn": ref})
        out.say(f"Turn {ref} is cancelled.")
        return
    done = await _tell(out, place, {"do": "cancel", "run": await _run_id(place, ref)})
    out.say(f"Run {done['run']} is {done['status']}.")


async def _answer(out: Output, place: Place, ref: str, answer: Json) -> None:
    if ref and not ref.lower().startswith(Approval.prefix):
        ref = await _run_id(place, ref)
    done = await _tell(out, place, {"do": "answer", "ref": ref, **answer})
    out.say(f"{done['status'].capitalize()} {done['id']} ({done['kind']}):\n{indented(done['subject'])}")
    if done["like"]:
        out.say(f"Its like is approved too: {done['like']}")
    if done["run_status"] == "paused":
        out.say(f"Go on: {place.command('resume', done['run'])}")
    elif done["run"]:
        out.say(f"Run {done['run']} is {done['run_status']}.")
    elif not lock.is_held(place.state):
        out.say(f"The seat goes on while an engine is up: {place.command('serve')}")


async def _run_id(place: Place, ref: str) -> str:
    async with place.store() as store:
        return (await place.run(store, ref)).id


async def _tell(out: Output, place: Place, command: Json) -> Json:
    async def alone() -> Json:
        async with (await place.launch()).crew(attended=False, handover=False) as crew:
            return await perform(crew, command, live=False)

    done = await reach(place, command, alone)
    out.data(done)
    return done
