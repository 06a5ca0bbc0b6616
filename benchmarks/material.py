"""Projects and histories of any size. Their text is cut from Python's own library, for variety."""

import itertools
import json
import random
import sysconfig
import time
from functools import cache
from pathlib import Path

from store.database import Store
from store.records import Charge, Message, Phase, Round, Run, Stage, ToolCall, Turn

TURN_ROUNDS = 25
_STAGE_TURNS = 4


@cache
def _source():
    files = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    return "".join(file.read_text(encoding="ascii", errors="ignore") for file in files)


def text(seed, size):
    at = random.Random(seed).randrange(len(_source()) - size)
    return _source()[at : at + size] + "\n"


def project(folder, files=0):
    """The eight files of 2 KB that the model servers ask for, and `files` more of 8 KB."""
    for n in range(8):
        (folder / f"file_{n}.txt").write_text(text(n, 2000))
    for n in range(files):
        path = folder / f"package_{n // 25}" / f"module_{n}.py"
        path.parent.mkdir(exist_ok=True)
        path.write_text(text(n, 8000))


async def history(site, runs, rounds):
    """Add finished runs of `rounds` each, shaped like the round workload's."""
    async with await Store.open(site.state) as store:
        for _ in range(runs):
            id = await store.new_id(Run)
            clock = itertools.count(time.time() - 10**6, 5.0)
            run = Run(id=id, brief=f"Read the files, take {id}.", pipeline="job", status="done")
            run.workspace, run.created_at = str(site.workspace), next(clock)
            for position in range(1, rounds // (TURN_ROUNDS * _STAGE_TURNS) + 1):
                await store.save(*await _stage(store, run, position, clock))
            run.ended_at = next(clock)
            await store.save(run)


async def _stage(store, run, position, clock):
    seats = [f"s{n}" for n in range(_STAGE_TURNS)]
    stage = Stage(
        id=f"{run.id}/{position}", run_id=run.id, position=position, name=f"step{position}", kind="test",
        mode="parallel", seats=seats, status="done", started_at=next(clock),
    )  # fmt: skip
    records = [run, stage]
    for seat in seats:
        id, now = await store.new_id(Turn), next(clock)
        turn = Turn(
            id=id, key=id, seat=seat, trigger="stage", title="Read", task=run.brief, reply="engine",
            run_id=run.id, stage_id=stage.id, status="done", created_at=now, started_at=now,
        )  # fmt: skip
        phase = Phase(id=f"{id}.1", turn_id=id, kind="execute", status="done", system=text(id, 4000))
        where = {"turn_id": id, "phase_id": phase.id}
        records += [
            turn,
            phase,
            Message(id=f"{id}.1.m1", **where, before_round=1, kind="task", text=run.brief),
        ]
        for number in range(1, TURN_ROUNDS + 1):
            records += _round(turn, where, number, next(clock), await store.new_id(Charge))
        turn.ended_at = stage.ended_at = next(clock)
    return records


def _round(turn, where, number, at, charge_id):
    id = f"{where['phase_id']}.{number}"
    said = text(f"said {id}", 250)
    raw = [{"type": "text", "text": said}]
    return [
        Round(id=id, **where, number=number, text=said, raw=raw, cost=10**6, started_at=at, seconds=4),
        ToolCall(
            id=f"{id}.1", **where, round=number, call_id=id, name="read_file", status="ok", effect="read",
            arguments=json.dumps({"path": f"module_{id}.py"}), result=text(id, 2000),
            started_at=at + 4, seconds=0.5,
        ),
        Charge(
            id=charge_id, seat=turn.seat, run_id=turn.run_id, turn_id=turn.id, purpose="execute", slice="",
            provider="default", model="m", status="settled", cost=10**6, tokens=9000, created_at=at,
        ),
    ]  # fmt: skip
