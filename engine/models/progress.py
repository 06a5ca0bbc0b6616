"""How far a reply has got, and from that the most that it has used if it is cut short now."""

import math
import time
from collections.abc import Collection
from typing import Literal

from engine.models.messages import OnDelta, Usage

# Above the usual speeds of hosted models, for the time in which a model may be thinking unseen.
TOKENS_PER_SECOND = 150
SMALL_MODEL_SPEEDUP = 2
STOP_SECONDS = 2  # how long a vendor may go on writing after the connection closes
_BYTES_PER_TOKEN = 3
_LONGEST_GAP = 1.0  # seconds between two pieces of an answer, past which the model may have been thinking


class Progress:
    """Called with each piece of text that is to be shown."""

    def __init__(self, on_delta: OnDelta) -> None:
        self.input: Usage | None = None  # if the vendor has said how it counted the request
        self.surcharges: Collection[str] | None = None  # and how it is serving it
        self._answer_bytes = 0  # text and tool input
        self._reasoning_bytes = 0
        self._on_delta = on_delta
        self._opened_at = time.monotonic()
        self._last_piece_at = -math.inf
        self._answering_seconds = 0.0

    def __call__(self, kind: Literal["text", "reasoning"], text: str) -> None:
        if kind == "reasoning":
            self._reasoning_bytes += _bytes(text)
        elif text:
            self.count(text)
        self._on_delta(kind, text)

    @property
    def streamed(self) -> bool:
        return bool(self._answer_bytes or self._reasoning_bytes)

    def count(self, piece: str) -> None:
        """A piece of the answer. Tool input is counted here without being shown."""
        now = time.monotonic()
        if (gap := now - self._last_piece_at) < _LONGEST_GAP:
            self._answering_seconds += gap
        self._last_piece_at = now
        self._answer_bytes += _bytes(piece)

    def output(self, speedup: float) -> int:
        """Tokens. `speedup` is how much faster than usual this model may be."""
        speed, seconds = TOKENS_PER_SECOND * speedup, time.monotonic() - self._opened_at
        # What streams of reasoning is often only a summary.
        reasoning = max(self._reasoning_bytes / _BYTES_PER_TOKEN, speed * (seconds - self._answering_seconds))
        written = self._answer_bytes / _BYTES_PER_TOKEN + reasoning
        return math.ceil(written + STOP_SECONDS * max(speed, written / max(seconds, STOP_SECONDS)))


def _bytes(text: str) -> int:
    return len(text.encode(errors="replace"))
