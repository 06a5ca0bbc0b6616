"""How many tokens a request holds, before the vendor has counted them."""

from collections.abc import Sequence
from typing import NamedTuple

from engine.models.catalogue import Model
from engine.models.messages import Assistant, Request, Result, Usage, User
from engine.models.replay import MIXED, earlier_preamble, encode, preamble


class _Size(NamedTuple):
    most: int
    likely: int


# What vendors add to the text: instructions on tool use, and marks round each part.
_REQUEST = _Size(1000, 300)
_PART = _Size(48, 16)
_IMAGE = _Size(40_000, 2000)  # one small GPT model counts an image at tens of thousands


def bound(request: Request, model: Model, hidden: int = 0) -> int:
    """No fewer tokens than the vendor will count: no token is shorter than a byte.

    `hidden` is the most that the server adds to a request of its own accord.
    """
    last, usage, newer = _last_counted(request)
    if last is None or (last.provider, last.model) != (model.key, model.id):
        return hidden + _most(request, request.messages)
    counted = usage.input + usage.output + _PART.most * (2 + len(last.calls))
    if last.binding != preamble(request).binding:
        return counted + _most(request, newer)
    return counted + sum(_size(message).most for message in newer)


def occupied(request: Request, model: Model) -> int:
    """The tokens that count against the model's window.

    A guessed window is no reason to summarise what the server itself adds, which no summary can shorten.
    """
    tokens = estimate(request)
    return min(tokens, _most(request, request.messages)) if model.window_guessed else tokens


def estimate(request: Request) -> int:
    """A little more than the vendor is likely to count."""
    last, usage, newer = _last_counted(request)
    head = preamble(request)
    opening = _REQUEST.likely + len(head.text) // 3
    added = sum(_size(message).likely for message in newer)
    if last is None:
        return opening + added
    binding = last.binding.removesuffix(MIXED)
    if binding != head.binding:
        earlier = earlier_preamble(binding)
        added += max(len(head.text) - len(earlier.text), 0) // 3 if earlier else opening
    return usage.input + usage.output + added


def _most(request: Request, messages: Sequence[User | Assistant | Result]) -> int:
    opening = len(preamble(request).text) + _REQUEST.most + _PART.most * len(request.tools)
    return opening + sum(_size(message).most for message in messages)


def _last_counted(request: Request) -> tuple[Assistant | None, Usage, Sequence[User | Assistant | Result]]:
    """The last reply that came with usage, that usage, and the messages after it."""
    for index in range(len(request.messages), 0, -1):
        message = request.messages[index - 1]
        if isinstance(message, Assistant) and message.usage and message.usage.input:
            return message, message.usage, request.messages[index:]
    return None, Usage(), request.messages


def _size(message: User | Assistant | Result) -> _Size:
    if "size" not in message.memo:
        message.memo["size"] = _measure(message)
    size: _Size = message.memo["size"]
    return size


def _measure(message: User | Assistant | Result) -> _Size:
    if isinstance(message, Assistant):
        calls = [[call.id, call.name, call.arguments] for call in message.calls]
        text, parts, images = encode([message.text, message.reasoning, calls]), 1 + len(calls), 0
        # Hidden reasoning is counted again when it is sent back.
        hidden = max(len(encode(message.raw)) - len(text), message.usage.output if message.usage else 0)
    else:
        text, parts, images, hidden = encode(message.text), 1, len(message.images), 0
        if isinstance(message, Result):
            text += encode(message.call_id)
    # Prose and code run at three bytes a token or more, but many tokenizers give each digit its own.
    digits = len(text) - len(text.translate(None, b"0123456789"))
    return _Size(
        len(text) + hidden + parts * _PART.most + images * _IMAGE.most,
        (len(text) + 2 * digits) // 3 + parts * _PART.likely + images * _IMAGE.likely,
    )
