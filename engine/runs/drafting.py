"""The records of a run before it starts: from a brief, as a fork, or as a revision."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import count

from engine.code import discovery
from engine.core.errors import Refused
from engine.org.chart import Org
from engine.org.names import fold, suggest
from engine.org.schema import StageSpec
from engine.runs import attachments, baseline, casting, memory, pipelines
from engine.runs.active import ActiveRun, Equipment, decisions, restore
from engine.runs.kinds import KINDS
from engine.runs.options import Options, checked_text, complete, remember_options
from store.money import nanos
from store.records import Artifact, Check, Json, Note, Run, Stage, Turn
from store.table import Record

CANCELLED = "The run was cancelled."
_UNGATED: Json = {"when_tags": [], "unless_tags": []}


@dataclass(frozen=True)
class Preview:
    """What a brief would start."""

    options: Options  # with every default filled in
    stages: list[Stage]
    commands: memory.Commands


async def preview(equipment: Equipment, brief: str, options: Options, base: str) -> Preview:
    services = equipment.turns.services
    org = services.org()
    options = await complete(options, org, services.store, equipment.workspace)
    available = pipelines.available(org)
    empty = await equipment.workspace.is_empty(base)
    asked = options.pipeline or pipelines.choose(org, brief, empty_workspace=empty)
    if not options.pipeline:  # several builders need a plan, and so does a stop at one
        names = ["", *(fold(spec.name) for spec in available[asked].stages)]
        wants_crew = (len(options.builders) > 1 and options.attempts <= 1) or fold(options.until) not in names
        asked = pipelines.choose(org, brief, empty_workspace=empty, wants_crew=wants_crew)
    name = _named(asked, list(available), "pipeline")
    specs = [StageSpec(kind="build", roles=[options.builder])] if options.builder else available[name].stages
    stages = [
        _stage(org, spec, position, options.builders, shipped=name not in org.file.pipelines)
        for position, spec in enumerate(specs, 1)
    ]
    if options.attempts > 1 and not any(
        s.kind == "build" and s.mode in ("single", "parallel") for s in stages
    ):
        raise Refused(f"Attempts are candidates for a build, and the pipeline {name} has none.")
    until = options.until and _named(options.until, [stage.name for stage in stages], f"stage of {name}")
    for stage in stages:
        # An operator who asks to read the plan gets one, however small the job.
        if stage.name == until and stage.spec["shipped"]:
            stage.spec |= _UNGATED
    builds = any(KINDS[stage.kind].access == "write" for stage in stages)
    commands = await _commands(equipment, options, base, builds)
    return Preview(replace(options, pipeline=name, until=until), stages, commands)


async def _commands(equipment: Equipment, options: Options, base: str, builds: bool) -> memory.Commands:
    """The operator's, or else those that worked here before, or else the project's own."""
    services, commands, share = equipment.turns.services, memory.Commands(), options.share or ()
    if builds:
        suites = await memory.suites(equipment.workspace, base, *share)
        commands = (await memory.Memory.of(services.store)).commands(suites, list(share))
        commands.spare_setup = discovery.together(suite.setup for suite in suites)
    if options.verify is not None:
        commands.verify, commands.verify_by = options.verify, "operator" if options.verify else ""
    if setup := services.org().file.workspace.setup:
        commands.setup, commands.setup_by = setup, "operator"
    return commands


def _built_by(spec: StageSpec, builders: Sequence[str]) -> StageSpec:
    if spec.kind != "build" or not builders:
        return spec
    mode = "parallel" if spec.mode == "single" and len(builders) > 1 else spec.mode
    return spec.model_copy(update={"roles": list(builders), "mode": mode})


async def new_run(equipment: Equipment, brief: str, options: Options) -> tuple[Run, list[Record]]:
    services = equipment.turns.services
    org, brief = services.org(), services.secrets.clean(checked_text(brief, "brief"))
    attached = [await attachments.read(path) for path in options.attach]
    images = any("data" in one.value for one in attached)
    if images and not any(model.vision for model in (await services.models()).values()):
        raise Refused(
            "An image is attached, but none of the org's models can see."
            " If one can, set `vision: true` on it."
        )
    base = await equipment.workspace.snapshot(services.bus.publish)
    history = await equipment.workspace.history()
    planned = await preview(equipment, brief, options, base)
    if options.remember:
        await remember_options(options, org, services.store, equipment.workspace)
    options = planned.options
    run = Run(
        id=await services.store.new_id(Run),
        brief=brief,
        pipeline=options.pipeline or "",
        workspace=str(equipment.workspace.root),
        base=base,
        head=base,
        history=history,
        limit=nanos(options.budget or 0),
        verify=planned.commands.verify,
        verify_by=planned.commands.verify_by,
        setup=planned.commands.setup,
        setup_by=planned.commands.setup_by,
        env=list(options.env),
        share=list(options.share or ()),
        verify_network=bool(options.network),
        attachments=[{"name": p.name, "id": one.id} for p, one in zip(options.attach, attached, strict=True)],
        until=options.until,
        attempts=options.attempts,
        model=options.model,
        origin=options.origin,
        job_of=options.job_of,
        item=options.item,
    )
    return run, [*(_in_run(stage, run) for stage in planned.stages), *attached]


async def fork(equipment: Equipment, source: Run, stage_name: str, note: str) -> tuple[Run, list[Record]]:
    """The stages before the named one are copied, with what they made, and cost nothing."""
    services = equipment.turns.services
    store = services.store
    stages = await store.find(Stage, "run_id = ?", source.id)
    cut = _fork_point(source, stages, stage_name)
    added = [services.secrets.clean(checked_text(note, "note"))] if note.strip() else []
    run = Run(id=await store.new_id(Run), brief=source.brief, pipeline=source.pipeline, forked_from=source.id)
    for field in (
        "workspace",
        "base",
        "history",
        "limit",
        "share",
        "env",
        "verify_network",
        "attachments",
        "item",
        "attempts",
        "model",
    ):
        setattr(run, field, getattr(source, field))
    restore(run, next((stage.before for stage in stages[cut:] if stage.before), decisions(source)))
    run.conversations = {}  # they are the source's, which may be deleted
    copies = {stage.id: _in_run(stage, run) for stage in stages[:cut]}
    fresh = [_in_run(_unstarted(stage), run) for stage in stages[cut:]]
    fresh[0].spec |= _UNGATED

    earlier = {turn.id for turn in await store.find(Turn, "run_id = ?", source.id) if turn.stage_id in copies}
    read = await store.find(Note, "run_id = ? AND status = 'read'", source.id)
    run.notes = [*source.notes, *(one.text for one in read if one.turn_id in earlier), *added]

    made: list[Artifact | Check] = [
        *await store.find(Artifact, "run_id = ?", source.id),
        *await store.find(Check, "run_id = ?", source.id),
    ]
    homes = {"": "", **{id: stage.id for id, stage in copies.items()}}  # the baseline belongs to no stage
    kept = [
        replace(one, id=f"{run.id}<{one.id}", run_id=run.id, stage_id=homes[one.stage_id])
        for one in made
        if one.stage_id in homes
    ]
    tried = [baseline.settled(run)] if any(stage.started_at for stage in stages) else []
    return run, [*copies.values(), *fresh, *kept, *tried]


def _fork_point(source: Run, stages: list[Stage], asked: str) -> int:
    names = [stage.name for stage in stages]
    cut = names.index(_named(asked, names, f"stage of run {source.id}"))
    for stage in () if "revision" in stages[cut].spec else stages[:cut]:
        stopped = stage.error and (stage.status == "skipped" or not stage.spec["optional"])
        if stopped or stage.status in ("pending", "running"):
            raise Refused(
                f"Run {source.id} never finished {stage.name}. Fork from that stage or an earlier one."
            )
    return cut


def _unstarted(stage: Stage) -> Stage:
    planned = {name: getattr(stage, name) for name in ("position", "name", "kind", "mode", "seats")}
    return Stage(id="", run_id="", spec=stage.spec | {"spared": []}, **planned)


def revision(org: Org, run: Run, stages: list[Stage], text: str) -> list[Stage]:
    """One more build, by the seat that wrote the most, and a look at it by the chair of the run's review."""
    authors = sorted(
        (seat for seat in run.authors if seat in org.seats), key=lambda seat: -len(run.authors[seat])
    )
    built = next((stage.spec for stage in reversed(stages) if stage.kind == "build"), {})
    alike = {"review": built.get("review"), "cheap_first": built.get("cheap_first", False)}
    number = 1 + sum("revision" in stage.spec for stage in stages)
    specs = [StageSpec(kind="build", name=f"revise-{number}", roles=authors[:1] or ["builder"], **alike)]
    if review := next((stage for stage in reversed(stages) if stage.mode == "review-loop"), None):
        chair = [seat for seat in review.seats[:1] if seat in org.seats]
        name = _unused("review", stages)
        specs.append(
            StageSpec(
                kind="review",
                mode="review-loop",
                name=name,
                roles=chair,
                max_seats=1,
                cheap_first=alike["cheap_first"],
            )
        )
    added = [_stage(org, spec, len(stages) + n, shipped=False) for n, spec in enumerate(specs, 1)]
    added[0].spec["revision"] = text
    return [_in_run(stage, run) for stage in added]


async def grow(run: ActiveRun) -> list[Stage]:
    """The full crew's stages replace those after the first. The builder's reason is their intake."""
    org, record = run.org, run.record
    record.pipeline = pipelines.full_crew(await run.equipment.workspace.is_empty(record.base))
    specs = pipelines.available(org)[record.pipeline].stages
    first = run.stages[0]
    builders = first.seats if first.spec["roles"] != ["builder"] else []
    builders = [seat for seat in builders if seat in org.seats]
    revisions = run.stages[2:]  # a fork has its source's
    del run.stages[1:]
    for spec in [spec for spec in specs if spec.kind != "intake"] or specs:
        named = spec.model_copy(update={"name": _unused(spec.name, run.stages)})
        shipped = record.pipeline not in org.file.pipelines
        run.stages.append(_in_run(_stage(org, named, len(run.stages) + 1, builders, shipped=shipped), record))
    for stage in revisions:
        moved = replace(stage, position=len(run.stages) + 1, name=_unused(stage.name, run.stages))
        run.stages.append(_in_run(moved, record))
    return run.stages[1:]


def _unused(name: str, stages: list[Stage]) -> str:
    taken = {stage.name for stage in stages}
    return next(one for n in count(1) if (one := name if n == 1 else f"{name}-{n}") not in taken)


def _stage(org: Org, spec: StageSpec, position: int, builders: Sequence[str] = (), *, shipped: bool) -> Stage:
    """`builders` are the operator's choice, if they made one."""
    spec = _built_by(spec, builders)
    building = casting.cast(org, _built_by(StageSpec(kind="build"), builders)) if builders else []
    return Stage(
        id="",
        run_id="",
        position=position,
        name=spec.name,
        kind=spec.kind,
        mode=spec.mode,
        seats=casting.cast(org, spec, building),
        spec=spec.model_dump(mode="json") | {"shipped": shipped},
    )


def _in_run(stage: Stage, run: Run) -> Stage:
    return replace(stage, id=f"{run.id}/{stage.position}", run_id=run.id)


def _named(asked: str, names: list[str], what: str) -> str:
    for name in names:
        if fold(name) == fold(asked):
            return name
    raise Refused(f"There is no {what} called {asked!r}. {suggest(asked, names)}")
