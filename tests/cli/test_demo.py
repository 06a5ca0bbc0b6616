import asyncio
import subprocess
import sys

import pytest

from crewlet_tui import demo
from store.records import Approval, Charge, Check, Round, Turn


@pytest.mark.parametrize(("note", "mark"), [("", ","), ('use "semicolons"\n$ok', ";")])
async def test_the_demo_plays_to_a_diff_that_works(note, mark, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    reserved, tasks = {}, []
    with demo.launch(pace=0) as (launch, brief, options):
        async with launch.crew() as crew:

            def operate(event):
                if isinstance(event, Approval) and event.status == "open":
                    tasks.append(asyncio.create_task(crew.answer(event.id, yes=True)))
                if note and isinstance(event, Round) and "press s, type" in event.text:
                    tasks.append(asyncio.create_task(crew.steer("ben", note)))
                if isinstance(event, Charge):
                    reserved.setdefault(event.id, event.cost)

            crew.bus.subscribe(operate)
            run = await crew.runs.wait(await crew.start(brief, options))
            await asyncio.gather(*tasks)
            find = crew.store.find
            assert (run.status, run.error, run.verification, run.verdict) == (
                "done",
                "",
                "verified",
                "approve",
            )
            assert [check.status for check in await find(Check, "purpose = 'verify'")] == ["failed", "passed"]
            assert len(await find(Approval, "kind = 'spend'")) == 1 and set(run.authors) == {"ben", "yara"}
            assert len(await find(Turn, "title LIKE 'Debate%'")) == 3
            assert all(0 < c.cost <= reserved[c.id] and "scripted" in c.model for c in await find(Charge))
            assert bool(await find(Round, "text LIKE '%semicolons%Noted%'")) == bool(note)
            await crew.results.apply(run)

            other = await crew.runs.wait(await crew.start("What is tea?"))
            assert "scripted" in other.outcome
        exported = subprocess.check_output([sys.executable, "-m", "shop", "export"], cwd=launch.workspace)
        assert exported.decode().splitlines()[-1] == mark.join(["1003", "Ito Haruki", "4.05", ""])
    assert not launch.workspace.parent.exists() and not list(tmp_path.iterdir())
