"""Staying within the model's context window: near it, the conversation closes and a fresh one opens."""

from collections.abc import Sequence
from dataclasses import replace

from engine.core.errors import Failure
from engine.models import size
from engine.models.catalogue import Model
from engine.models.messages import Assistant
from engine.turn import ledger
from engine.turn.phase import ActivePhase
from engine.turn.prompt import BYTES_PER_TOKEN, Section, assemble, fill

LEAST_REPLY = 256  # tokens


def _usable(phase: ActivePhase, model: Model) -> int:
    return model.window - min(phase.plan.max_output or model.max_output, model.window // 4)


def room_for_opening(phase: ActivePhase, model: Model) -> int:
    """Bytes that a conversation's first message may take, leaving room to work in."""
    free = _usable(phase, model) - size.estimate(replace(phase.request(), messages=()))
    return max(0, free) * BYTES_PER_TOKEN * (5 if phase.plan.tools else 9) // 10


def can_reopen(phase: ActivePhase) -> bool:
    conversation = phase.conversation
    return any(isinstance(entry, Assistant) for entry in conversation.entries)


def is_full(phase: ActivePhase) -> bool:
    tokens = size.occupied(phase.request(), phase.chain[0])
    if tokens <= _usable(phase, phase.chain[0]):
        return False
    if can_reopen(phase):
        return True
    if tokens > phase.window - LEAST_REPLY:
        raise Failure(
            "context_exceeded",
            f"The instructions, tools and task take about {tokens:,} tokens, and the window of"
            f" {phase.chain[0].id} is {phase.window:,}. Shorten the task, or grant fewer tools.",
        )
    return False


async def reopen(phase: ActivePhase, summary: str, models: Sequence[Model]) -> None:
    """Open a conversation that fits these models. The task and notes carry over verbatim. No cap is reset."""
    conversation = phase.conversation
    task, *follow_ups = (each.messages[0] for each in conversation.lineage)
    calls = [call for each in conversation.lineage for call in each.all_calls]
    room = min(room_for_opening(phase, model) for model in models) * 3 // 2
    # A vendor that says the window is full knows better than our estimate does.
    room = min(room, size.estimate(phase.request()) * BYTES_PER_TOKEN * 2 // 3)
    latest = next((made for made in reversed(conversation.calls) if made), [])
    standing = (
        m.text
        for each in conversation.lineage
        for m in each.messages[1:]
        if m.kind == "note" or (each is conversation and m.before_round == conversation.next_round)
    )
    sections = [
        Section("task", "Task", task.text, headed=False),
        *(Section(f"follow_up_{n}", "Later", m.text, elastic=True) for n, m in enumerate(follow_ups, 1)),
        Section("reopening", "Where you are", fill("reopening")),
        Section("calls", "Your calls so far", await ledger.render(calls), elastic=True),
        Section("summary", "Summary", summary, elastic=True),
        Section("latest", "Your latest results", ledger.transcript_of(latest), elastic=True),
        Section("notes", "Notes", "\n\n".join(standing), headed=False),
    ]
    prompt = assemble([section.cleaned(phase.turn.services.secrets.clean) for section in sections], room)
    await phase.say(
        [conversation.draft("reopening", prompt.text, outline=prompt.outline, images=task.images)]
    )


async def narrow(phase: ActivePhase) -> None:
    """Begin the conversation again, in the smaller window that its server has turned out to have."""
    services, conversation = phase.turn.services, phase.conversation
    phase.plan = replace(phase.plan, chain=[services.quirks.adjusted(model) for model in phase.chain])
    smallest = min(phase.chain, key=lambda model: model.window)
    phase.surface.window = smallest.window
    _, sections = await phase.plan.opening(phase.surface)
    notes = "\n\n".join(message.text for message in conversation.messages if message.kind == "note")
    sections = [*sections, Section("notes", "Notes", notes, headed=False)]
    prompt = assemble(
        [s.cleaned(services.secrets.clean) for s in sections], room_for_opening(phase, smallest)
    )
    await phase.say([conversation.draft("reopening", prompt.text, outline=prompt.outline)])
