"""One round's call to the model, committed in the same transaction as its charge."""

import json
import time
from dataclasses import replace

from engine.budget.meter import Payer
from engine.core.errors import Failure
from engine.models import quirks
from engine.models.door import Answer
from engine.models.messages import Call, Reply, Request, Usage
from engine.turn import text_protocol
from engine.turn.phase import ActivePhase
from engine.turn.prompt import fill
from store.records import Round, ToolCall
from store.table import Record

CUT_OFF_RETRIES = 2
_UNFINISHED = {
    "max_tokens": "The reply was cut off at the model's output cap, so none of its calls ran.",
    "refusal": "The model declined the request.",
    "paused": "The vendor paused the reply, which it should do only for server tools.",
    "context_exceeded": "The conversation does not fit the model's context window.",
    "prompt_cut": "The server did not read the whole prompt.",
}


async def ask_model(phase: ActivePhase) -> None:
    """Add a round to the conversation. One that did not finish is recorded, and is retried or raises."""
    turn, record, conversation = phase.turn, phase.record, phase.conversation
    payer = Payer(
        turn.seat.handle, record.turn_id, record.id, record.kind, turn.assignment.run, phase.plan.slice
    )
    request, failure = phase.request(), None

    def keep(answer: Answer) -> list[Record]:
        nonlocal failure
        reply = _with_written_calls(phase, _unless_prompt_cut(phase, request, answer.reply))
        round = _round(phase, replace(answer, reply=reply))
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
            for position, call in enumerate(() if round.discarded else reply.message.calls, 1)
        ]
        conversation.add_round(round, calls)
        if not round.discarded:
            return [round, *calls]
        cut_off = round.stop == "max_tokens" and not answer.starved
        if cut_off and conversation.cut_off_streak() <= CUT_OFF_RETRIES:
            told = conversation.draft("corrective", fill("cut_off", tokens=f"{round.output_tokens:,}"))
            conversation.add([told])
            return [round, told, _with_another_round(phase)]
        failure = Failure(round.stop, f"{_UNFINISHED[round.stop]} {reply.detail}".strip())
        if answer.starved or round.stop in ("context_exceeded", "prompt_cut"):  # the caller asks again
            return [round, _with_another_round(phase)]
        record.status, record.ended_at = "failed", time.time()
        record.error_kind, record.error = failure.kind, str(failure)
        return [round, record]

    answer = await turn.services.door.call(
        phase.chain, request, payer, turn.halt, keep, round=conversation.next_round
    )
    if answer.starved and payer.stop:
        raise payer.stop
    if failure:
        raise failure


def _with_another_round(phase: ActivePhase) -> Record:
    phase.record.cap, phase.record.ceiling = phase.record.cap + 1, phase.record.ceiling + 1
    return phase.record


def _unless_prompt_cut(phase: ActivePhase, request: Request, reply: Reply) -> Reply:
    """An answer to part of the prompt is no answer."""
    model = next(model for model in phase.chain if model.key == reply.message.provider)
    usage = reply.message.usage
    if usage and quirks.was_cut(model, request, usage.input):
        return Reply(reply.message, "prompt_cut", phase.turn.services.quirks.narrow(model, usage.input))
    return reply


def _with_written_calls(phase: ActivePhase, reply: Reply) -> Reply:
    """A model may have written its calls into its text, which must not pass for an answer."""
    message, conversation = reply.message, phase.conversation
    if phase.record.text_protocol and message.calls:  # the server took them out of the text
        message = replace(message, text=text_protocol.with_calls(message.text, message.calls), raw=[])
        return replace(reply, message=message)
    if reply.stop != "end" or not phase.surface.tools:
        return reply
    written, said = text_protocol.calls_in(message.text, phase.surface.tools)
    if written and said and conversation.has_native_calls():
        # From a model that knows how to call, JSON amid prose is an example. Only markup is a call.
        written, said = text_protocol.calls_in(message.text, ())
    if phase.record.text_protocol:
        if not written and phase.plan.expected:
            written = text_protocol.implied_calls(said, phase.plan.expected)
    elif written:  # it goes back as the real calls that it meant, which also shows it how
        message = replace(message, text=said, raw=[])
    prefix = f"{text_protocol.ID_PREFIX}{len(conversation.entries)}"
    calls = [Call(f"{prefix}_{n}", *call) for n, call in enumerate(written, 1)]
    return replace(reply, message=replace(message, calls=calls))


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
