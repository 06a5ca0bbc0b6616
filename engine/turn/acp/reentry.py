"""What an agent is told when it starts, and what becomes of the calls that an earlier start left open."""

from engine.core.needs import Ask
from engine.turn import calls, ledger, window
from engine.turn.acp.transcript import EXTERNAL
from engine.turn.phase import ActivePhase
from engine.turn.prompt import Section, assemble, fill
from store.records import UNANSWERED, Approval, Message, ToolCall

SERVER = "crewlet"  # the name under which an agent knows our tools


async def settle(phase: ActivePhase) -> list[str]:
    """Answer every open call before the agent is paid to start again.

    Returns the agent's requests that the operator has approved since, each good for one use.
    """
    await interrupt(phase)
    approved = []
    for call in phase.conversation.all_calls:
        if call.status not in UNANSWERED:
            continue
        if call.origin != EXTERNAL and (call.status == "running" or phase.record.ending != "submitted"):
            await calls.answer(phase, call)
        elif subject := await _settle_request(phase, call):
            approved.append(subject)
    return approved


async def interrupt(phase: ActivePhase) -> None:
    """The agent is gone, so nothing will report on the calls of its own that were running."""
    cut = [c for c in phase.conversation.all_calls if c.origin == EXTERNAL and c.status == "running"]
    for call in cut:
        call.status, call.result = "interrupted", fill("interrupted")
    if cut:
        await phase.turn.services.store.save(*cut)


async def opening(phase: ActivePhase) -> str:
    """The first prompt. An agent that starts again is told what has already happened."""
    conversation = phase.conversation
    task, *others = conversation.messages
    if conversation.rounds:
        task = await _reopening(phase, task)
    setting = Section("tools", "Your tools", fill("tools", __package__, server=SERVER))
    preamble = assemble([setting]).text if phase.surface.tools else ""
    notes = [message.text for message in others if message.kind == "note"]
    return "\n\n".join(filter(None, [phase.record.system, preamble, task.text, *notes]))


async def _settle_request(phase: ActivePhase, call: ToolCall) -> str:
    """The call was waiting for permission, or came after the submission, so it never ran."""
    turn = phase.turn
    its_own = ("turn_id = ? AND key LIKE ? AND status != 'withdrawn'", call.turn_id, f"{call.id}/%")
    if phase.record.ending == "submitted":
        await turn.services.needs.withdraw(*its_own)
    asked = await turn.services.store.last(Approval, *its_own)
    answer = asked and await turn.ask(asked.key, Ask(asked.kind, asked.subject, asked.reason, asked.like))
    if answer and answer.status == "denied":
        call.status, call.result = "denied", fill("denied", note=answer.answer or "none")
    else:
        call.status, call.result = "error", fill("not_run", __package__)
    await turn.services.store.save(call)
    return answer.subject if answer and answer.status == "approved" else ""


async def _reopening(phase: ActivePhase, task: Message) -> Message:
    conversation = phase.conversation
    # A call that parked the turn may lie in an earlier round than the last, and its answer is news.
    latest = [call for made in [made for made in conversation.calls if made][-3:] for call in made]
    prompt = assemble(
        [
            Section("task", "Task", task.text, headed=False),
            Section("reopening", "Where you are", f"{fill('restarted', __package__)} {fill('ledger')}"),
            Section("calls", "Your calls so far", await ledger.render(conversation.all_calls), elastic=True),
            Section("said", "What you said", conversation.prose(), elastic=True),
            Section("latest", "Your latest results", ledger.transcript_of(latest), elastic=True),
        ],
        window.room_for_opening(phase, phase.plan.chain[0]) * 3 // 2,
    )
    text = phase.turn.services.secrets.clean(prompt.text)
    message = conversation.draft("reopening", text, outline=prompt.outline, images=task.images)
    await phase.say([message])
    return message
