"""One round's call to the model, committed in the same transaction as its charge."""

import json
import time

from engine.budget.meter import Payer
from engine.core.errors import Failure
from engine.models.door import Answer
from engine.models.messages import Usage
from engine.turn.phase import ActivePhase
from store.records import Round, ToolCall
from store.table import Record

_UNFINISHED = {
    "max_tokens": "The reply was cut off at the model's output cap, so none of its calls ran.",
    "refusal": "The model declined the request.",
    "paused": "The vendor paused the reply, which it should do only for server tools.",
    "context_exceeded": "The conversation does not fit the model's context window.",
}


async def ask_model(phase: ActivePhase) -> None:
    """Add a round to the conversation. One that did not finish is recorded, and raises."""
    turn, record, conversation = phase.turn, phase.record, phase.conversation
    payer = Payer(
        turn.seat.handle, record.turn_id, record.id, record.kind, turn.assignment.run, phase.plan.slice
    )

    def keep(answer: Answer) -> list[Record]:
        round = _round(phase, answer)
        calls = [
            ToolCall(
                id=f"{round.id}.{position}",
                turn_id=round.turn_id,
                phase_id=round.phase_id,
                round=round.number,
                call_id=call.id,
                name=call.name,
                arguments=turn.services.secrets.clean(call.arguments),
            )
            for position, call in enumerate(() if round.discarded else answer.reply.message.calls, 1)
        ]
        conversation.add_round(round, calls)
        if not round.discarded:
            return [round, *calls]
        if answer.starved or round.stop == "context_exceeded":  # it will be asked again, and uses up no round
            record.cap, record.ceiling = record.cap + 1, record.ceiling + 1
        else:
            record.status, record.ended_at = "failed", time.time()
            record.error_kind, record.error = round.stop, _why(answer)
        return [round, record]

    answer = await turn.services.door.call(
        phase.plan.chain, phase.request(), payer, turn.halt, keep, round=conversation.next_round
    )
    if answer.starved and payer.stop:
        raise payer.stop
    if answer.reply.stop in _UNFINISHED:
        raise Failure(answer.reply.stop, _why(answer))


def _why(answer: Answer) -> str:
    return f"{_UNFINISHED[answer.reply.stop]} {answer.reply.detail}".strip()


def _round(phase: ActivePhase, answer: Answer) -> Round:
    message, number = answer.reply.message, phase.conversation.next_round
    usage = message.usage or Usage()
    clean = phase.turn.services.secrets.clean
    raw = json.dumps(message.raw, ensure_ascii=False)  # as the store will hold it, so that a resume agrees
    return Round(
        id=f"{phase.record.id}.{number}",
        turn_id=phase.record.turn_id,
        phase_id=phase.record.id,
        number=number,
        text=clean(message.text),
        reasoning=clean(message.reasoning),
        raw=message.raw if (masked := clean(raw)) == raw else json.loads(masked),
        wire=message.wire,
        binding=message.binding,
        provider=message.provider,
        model=message.model,
        stop=answer.reply.stop,
        discarded=answer.reply.stop in _UNFINISHED,
        attempts=answer.attempts,
        input_tokens=usage.input,
        output_tokens=usage.output,
        cache_read_tokens=usage.cache_read,
        cache_write_tokens=usage.cache_write,
        cost=answer.cost,
        estimated=answer.estimated,
        started_at=answer.started_at,
        seconds=answer.seconds,
    )
