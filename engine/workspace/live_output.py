"""A running command's output in pieces: plain, masked, a few in a second, and bounded in size."""

import asyncio
import codecs
import re
from collections.abc import Callable

from engine.core.secrets import Secrets
from engine.core.text import LEFT_OUT, plain, redraws_line

OnOutput = Callable[[str], None]

INTERVAL = 0.25  # seconds between pieces
LONGEST_PIECE = 50_000  # characters
SEAM = 4_000  # characters dropped beside a cut, which may have split a secret so that it is not masked
# An escape sequence that has not ended, or a carriage return that may be half of a line end.
_UNFINISHED = re.compile(r"\r?\x1b(\[[0-?]*[ -/]*|[\]PX^_][^\x07\x1b\n]*\x1b?|[ -/]*)\Z|\r\Z")
_LONGEST_ESCAPE = 1_000


class LiveOutput:
    """Pieces only add to what came before, so a line that is redrawn starts a new line."""

    def __init__(self, secrets: Secrets, on_output: OnOutput) -> None:
        self._secrets = secrets
        self._on_output = on_output
        self._decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        self._raw = ""
        self._held = ""  # plain text that may be the start of a secret
        self._cut = False
        self._mid_line = False
        self._timer: asyncio.TimerHandle | None = None

    def feed(self, data: bytes) -> None:
        self._raw += self._decoder.decode(data)
        if len(self._raw) > LONGEST_PIECE:
            self._raw, self._held, self._cut = self._raw[-LONGEST_PIECE:], "", True
        self._timer = self._timer or asyncio.get_running_loop().call_later(INTERVAL, self.flush)

    def flush(self, *, last: bool = False) -> None:
        """Secrets are masked before and after the text is made plain, which can both break and join one."""
        if self._timer:
            self._timer.cancel()
        self._timer = None
        raw = self._raw + self._decoder.decode(b"", final=True) if last else self._raw
        unfinished = None if last else _UNFINISHED.search(raw, max(0, len(raw) - _LONGEST_ESCAPE))
        end = unfinished.start() if unfinished else len(raw)
        ready, held = self._mask(raw[:end], last)
        self._raw = held + raw[end:]
        new_line = "\n" if self._mid_line else ""
        if self._cut:
            self._cut, text = False, f"{new_line}{LEFT_OUT}\n{self._secrets.clean(plain(ready))[SEAM:]}"
        else:
            text = self._held + (new_line if redraws_line(ready) else "") + plain(ready)
        self._mid_line = not text.endswith("\n") if text else self._mid_line
        piece, self._held = self._mask(text, last)
        if piece:
            self._on_output(piece)

    def _mask(self, text: str, last: bool) -> tuple[str, str]:
        """What can be passed on, masked, and what must wait for more."""
        end = len(text) if last else self._secrets.safe_end(text)
        return self._secrets.clean(text[:end]), text[end:]
