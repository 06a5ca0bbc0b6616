"""A seat's first turn at a place in the chart begins with that place's onboarding pages."""

from collections.abc import Sequence

from engine.core.errors import Failure
from engine.tools.tool import Tool
from engine.turn import briefing
from engine.turn.assignment import Backdrop
from engine.turn.phase import Opening, Plan
from engine.turn.phases import Phases
from engine.turn.prompt import Section, fill
from engine.turn.submissions import Onboarded, closing
from engine.turn.surface import Surface
from store.records import Phase, Setting


async def onboard(phases: Phases, backdrop: Backdrop, tools: Sequence[Tool]) -> None:
    """It has its own rounds and cannot fail the turn. A seat left unmarked tries again next turn."""
    turn = phases.turn
    store, settings = turn.services.store, turn.org.file.turn_engine
    marker = Setting(id=f"onboarded/{turn.seat.handle}", value={"chain": [turn.org.name, *turn.seat.path]})
    if not settings.onboarding_max_tool_rounds or await store.get(Setting, marker.id) == marker:
        return
    pages = await backdrop.onboarding_pages(turn.seat)
    if not pages or await store.get(Phase, f"{turn.record.id}.e1"):
        return

    async def opening(surface: Surface) -> Opening:
        instructions = Section("onboarding_phase", "Onboarding", fill("onboarding"))
        return [briefing.identity(turn.org, turn.seat), instructions, *briefing.catalogue(surface)], pages

    plan = Plan(
        id=f"{turn.record.id}.o",
        kind="onboarding",
        chain=(await turn.route("default")).chain,
        opening=opening,
        tools=tools,
        closing=closing(Onboarded),
        cap=settings.onboarding_max_tool_rounds,
        ceiling=settings.onboarding_max_tool_rounds_ceiling if settings.extension_enabled else 0,
    )
    try:
        conversation = await phases.run(plan)
    except Failure:
        return
    if conversation.phase.ending == "submitted":
        await store.save(marker)
