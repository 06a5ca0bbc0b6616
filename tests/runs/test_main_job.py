import pytest

from engine.runs.options import Options
from store.money import nanos
from store.records import Stage
from tests.support.vendor import WIRES
from tests.support.world import BROKEN, FIXED, VERIFY, agreeable


@pytest.mark.parametrize("wire", WIRES)
async def test_a_verified_fix_reaches_the_workspace_only_when_applied(world, wire):
    world.org(wire)
    world.vendor.script = agreeable
    async with world.crew() as crew:
        run = await crew.runs.wait(await crew.start("Fix add.", Options(pipeline="solo", verify=VERIFY)))
        assert (run.status, run.error, run.verification) == ("done", "", "verified")
        assert (world.workspace / "calc.py").read_text() == BROKEN
        await crew.results.apply(run)
        assert (world.workspace / "calc.py").read_text() == FIXED
        spent = next(g.spent for g in await crew.meter.gauges(run) if g.limit.name == "run")
    assert spent == nanos(world.vendor.bill)


@pytest.mark.parametrize("pipeline", ["product-build", "code-change", "quick-answer", "change", "answer"])
async def test_every_shipped_pipeline_runs_on_a_single_seat(world, pipeline):
    world.vendor.script = agreeable
    run = await world.run(pipeline=pipeline)
    assert (run.status, run.error) == ("done", "")
    left = [stage.name for stage in await world.find(Stage, "status != 'done'")]
    assert left == (["research"] if pipeline == "product-build" else [])  # nobody had a question


async def test_no_part_of_a_secret_shows_where_a_long_guide_is_cut(world, monkeypatch):
    monkeypatch.setenv("DEPLOY_TOKEN", "Zq" * 40)
    (world.workspace / "AGENTS.md").write_text(f"{'Zq' * 40} " * 4_000)
    world.vendor.script = agreeable
    await world.run()
    system = world.vendor.requests[0].system
    assert "characters left out" in system and "Zq" not in system
