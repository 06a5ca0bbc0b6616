"""The guides of folders that a seat turns to while it works."""

from collections.abc import Sequence

from engine.tools.tool import Output
from engine.turn import handbook
from engine.turn.phase import ActivePhase
from engine.turn.prompt import fill


async def new_for(phase: ActivePhase, paths: Sequence[str]) -> str:
    """What to add to a tool's result: the guides over these files that its conversation has yet to see."""
    book = await phase.turn.assignment.handbook() if any("/" in path for path in paths) else None
    if not (book and book.has_nested_guides):
        return ""
    conversation = phase.conversation
    beside_it = [call.shown or call.result for made in conversation.calls[-1:] for call in made]
    found = await book.beside(paths, [*conversation.heard(), *beside_it])
    guides = handbook.shown(found, phase.turn.services.secrets, phase.surface.room // 2)
    return guides and f"\n\n## {fill('nested_guides')}\n{guides}"


async def objection(phase: ActivePhase) -> Output | None:
    """To a submission of changes that were made before their guide was read, by an edit or a command.

    In the text protocol every reply is a submission, and an outside agent reads guides for itself.
    """
    assignment = phase.turn.assignment
    if phase.plan.kind != "execute" or phase.record.text_protocol or phase.chain[0].type == "cli-agent":
        return None
    book = await assignment.handbook()
    paths = await assignment.changed_paths(own=True) if book.has_nested_guides else ()
    heard = phase.conversation.heard()
    unread = await book.beside(paths, heard)
    reason = fill("unread_guide", names=", ".join(guide.name for guide in unread[:10]))
    return Output(reason, paths=paths) if unread and not any(reason in text for text in heard) else None
