"""The round loop, shared by every phase.

Each step is decided from the record alone, so a phase that is re-entered after a crash, a pause or
a budget stop carries on exactly where it was.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import takewhile
from typing import Protocol

from engine.core.errors import Failure
from engine.models.retries import ToolsRefused
from engine.turn import calls, text_protocol, window
from engine.turn.asking import ask_model
from engine.turn.phase import ActivePhase
from engine.turn.prompt import fill
from store.records import Message, MessageKind, ToolCall

FINISHING_CORRECTIVES = 2
EMPTY_CORRECTIVES = 1
REPEATS_CORRECTED = 3
REPEATS_ENDED = 5
ERRING_ROUNDS = 3
_COMMANDS = ("run_shell", "shell_output")


class Advisers(Protocol):
    """The two side questions that the loop may put to a model. Each is a phase of its own."""

    async def more_rounds(self, phase: ActivePhase) -> int: ...

    async def summarise(self, phase: ActivePhase) -> str: ...


async def converse(phase: ActivePhase, advisers: Advisers) -> str:
    """Run rounds until the phase ends, and return its ending."""
    phase.on_trial = phase.chain[0].free and await phase.turn.services.quirks.may_need_text(phase.chain[0])
    while True:
        await _answer_calls(phase)
        if ending := await _decide(phase, advisers):
            return ending
        phase.turn.halt.check()
        if window.is_full(phase):
            await window.reopen(phase, await advisers.summarise(phase), phase.chain[:1])
        await _read_notes(phase)
        try:
            await ask_model(phase)
        except Failure as failure:
            if await _starts_again(phase, failure):
                return "restarted"
            if failure.kind == "prompt_cut":
                await window.narrow(phase)
            elif failure.kind == "context_exceeded" and window.can_reopen(phase):
                # It may be a fallback model, with a smaller window, that has no room.
                await window.reopen(phase, await advisers.summarise(phase), phase.chain)
            else:
                raise


async def _starts_again(phase: ActivePhase, failure: Failure) -> bool:
    """Whether the executor should open a new conversation, now that more is known of its model."""
    if phase.plan.kind != "execute":
        return False
    refused = isinstance(failure, ToolsRefused)
    return failure.kind == "prompt_cut" or (refused and await _turns_to_text(phase))


async def _turns_to_text(phase: ActivePhase) -> bool:
    known, model = phase.turn.services.quirks, phase.chain[0]
    if phase.plan.kind != "execute" or phase.record.text_protocol or not await known.may_need_text(model):
        return False
    await known.use_text(model)
    return True


async def _answer_calls(phase: ActivePhase) -> None:
    conversation, closing = phase.conversation, phase.surface.closing
    last = closing.name if closing else ""
    # The submission goes last, so that it is checked against everything its round did.
    for call in sorted(conversation.unanswered, key=lambda call: call.name == last):
        failed = [c.name for c in conversation.calls[-1] if c.status == "error" and c.name != last]
        if call.name == last and failed and phase.plan.kind == "execute":
            await calls.refuse(phase, call, fill("too_soon", tool=failed[0]))
        else:
            await calls.answer(phase, call)


async def _decide(phase: ActivePhase, advisers: Advisers) -> str:
    """The phase's ending or, once anything that the model must be told is committed, ""."""
    record, conversation = phase.record, phase.conversation
    if record.ending == "submitted":
        return "submitted"
    used = len(conversation.rounds)
    if conversation.messages[-1].before_round > used or conversation.rounds[-1].discarded:
        return ""  # the last round has been judged, or is to be asked again
    if not conversation.calls[-1]:
        return await _after_prose(phase)
    if _keeps_erring(phase) and await _stumble(phase):
        return "restarted"
    say: dict[MessageKind, str] = {}
    if _gives_nothing_new(phase):
        return "repeating"
    repeats = _repeats(conversation.calls[max(record.first_round - 1, used - REPEATS_ENDED) :])
    if repeats >= REPEATS_ENDED:
        return "repeating"
    if repeats >= REPEATS_CORRECTED:
        say["repetition"] = fill("repetition", times=repeats)
    if used >= record.cap:
        granted = await advisers.more_rounds(phase) if record.cap < record.ceiling else 0
        if not granted:
            return "exhausted"
        record.cap += granted
        say["extension"] = fill("extension", rounds=granted)
    await _tell(phase, say.items())
    return ""


def _gives_nothing_new(phase: ActivePhase) -> bool:
    """Code blocks that changed nothing, or twice did not fit. A small model only repeats them from there."""

    def missed(made: list[ToolCall]) -> bool:
        return any(call.name == "update_file" for call in made) and made[-1].status == "error"

    misses = list(takewhile(missed, reversed(phase.conversation.calls)))
    allowed = 0 if phase.plan.expected == "edit" else 1  # a fresh attempt follows
    return len(misses) > allowed or (bool(misses) and all(call.status == "ok" for call in misses[0][:-1]))


def _keeps_erring(phase: ActivePhase) -> bool:
    """A command that exits with an error is an observation, and no misuse of a tool."""
    latest = phase.conversation.calls[-ERRING_ROUNDS:]
    return len(latest) == ERRING_ROUNDS and all(
        any(call.status == "error" and not (call.name in _COMMANDS and call.started_at) for call in made)
        for made in latest
    )


async def _stumble(phase: ActivePhase) -> bool:
    """Go on with a better model. True if there is none, and the text protocol is the thing to try."""
    turn = phase.turn
    if phase.plan.kind != "execute" or turn.record.route.get("stumbled"):
        return False
    route = await turn.record_route(stumbled=True)
    await turn.services.store.save(turn.record)
    same = route.chain[0] == phase.chain[0]
    phase.plan = replace(phase.plan, chain=route.chain, effort=route.effort)
    return same and route.chain[0].free and await _turns_to_text(phase)


async def _after_prose(phase: ActivePhase) -> str:
    """A round with no call finishes only a question, or a phase that has no closing tool."""
    record, conversation, closing = phase.record, phase.conversation, phase.surface.closing
    idle = sum(round.number >= record.first_round for round in conversation.idle_rounds())
    at_cap = len(conversation.rounds) >= record.cap
    if closing is None or phase.plan.prose_answers:
        if conversation.rounds[-1].text.strip() or idle > EMPTY_CORRECTIVES or at_cap:
            return "answered"
        await _tell(phase, [("corrective", fill("empty"))])
        return ""
    shows_code = phase.plan.expected == "edits" and text_protocol.has_code(conversation.rounds[-1].text)
    if (shows_code or idle > 1) and await _turns_to_text(phase):
        return "restarted"
    # A small model that was asked for one block, and gave none, is better asked afresh.
    if idle > FINISHING_CORRECTIVES or (record.text_protocol and phase.plan.expected == "edit"):
        return "declined"
    if at_cap:  # only the call that reports the work is missing, which is no question for the judge
        if record.cap >= record.ceiling or record.grace >= FINISHING_CORRECTIVES:
            return "declined"
        record.cap, record.grace = record.cap + 1, record.grace + 1
    reminder = phase.turn.assignment.guidance(True) if record.text_protocol and phase.plan.expected else ""
    await _tell(phase, [("corrective", reminder or fill("finishing", tool=closing.name))])
    return ""


def _repeats(rounds: list[list[ToolCall]]) -> int:
    """How often in a row the last call, or the last round's set of calls, has got the same result."""
    signed = [tuple((call.name, call.arguments, call.result) for call in made) for made in rounds]
    return max(_streak(signed), _streak([call for made in signed for call in made]))


def _streak(items: Sequence[object]) -> int:
    return len(list(takewhile(lambda item: item == items[-1], reversed(items))))


async def _read_notes(phase: ActivePhase) -> None:
    """Notes enter here and nowhere else: every call of the last round has its answer."""
    if phase.plan.reads_notes:
        with phase.turn.services.notes.reading(phase.record, phase.conversation.next_round) as notes:
            if drafts := _drafts(phase, [("note", fill("note", note=note.text)) for note in notes]):
                await phase.say(drafts, *notes)


async def _tell(phase: ActivePhase, messages: Iterable[tuple[MessageKind, str]]) -> None:
    if drafts := _drafts(phase, messages):
        await phase.say(drafts, phase.record)


def _drafts(phase: ActivePhase, messages: Iterable[tuple[MessageKind, str]]) -> list[Message]:
    return [phase.conversation.draft(kind, text, after=i) for i, (kind, text) in enumerate(messages)]
