"""The loopback vendor's replies as it bills them, and its prompt cache."""

import hashlib
import itertools
from dataclasses import dataclass, replace
from decimal import Decimal

from tests.support.vendor_script import FRAMING_TOKENS, Part, Say, Seen

SHORTEST_PREFIX = 1_024
LOOKBACK = 20  # blocks before a breakpoint at which Anthropic looks for an earlier entry
_serials = itertools.count(1)  # shared, so that two vendors in one conversation never repeat an id


@dataclass
class Answer:
    seen: Seen
    say: Say
    serial: int
    parts: list[Part]
    stop: str  # end, tool_use, or one of STOPS
    output: int
    cache_read: int = 0
    cache_write: int = 0

    @property
    def calls(self):
        return [part for part in self.parts if part.kind == "call"]

    @property
    def thinking_tokens(self):
        return min(self.output, sum(part.tokens for part in self.parts if part.thinks))

    def cost(self, price):
        counts = {
            "input": self.seen.input_tokens - self.cache_read - self.cache_write,
            "output": self.output,
            "cache_read": self.cache_read,
            "cache_write": self.cache_write,
        }
        cost = sum(n * Decimal(str(price.get(kind, price["input"]))) for kind, n in counts.items())
        return cost * Decimal(self.say.tier[1]) / 10**6


def write(seen, say, call_prefix, *, half=False):
    """What the model gets to write of `say`."""
    serial = next(_serials)
    parts = [Part("assistant", "thinking", say.thinking)] if say.thinking else []
    parts += [Part("assistant", "redacted")] if say.redacted else []
    parts += [Part("assistant", "text", say.text)] if say.text else []
    for at, call in enumerate(say.calls):
        parts.append(Part("assistant", "call", call.arguments, f"{call_prefix}_{serial:05}_{at}", call.name))
    size = sum(part.tokens for part in parts)
    wanted = max(1, size) if say.output_tokens is None else say.output_tokens
    output = min(wanted // 2 if half else wanted, seen.max_output or wanted)
    stop = say.stop or ("tool_use" if say.calls else "end")
    if output < wanted:
        parts, stop = list(_cut(parts, size * output // wanted)), "max_tokens"
    return Answer(seen, say, serial, parts, stop, output)


def _cut(parts, room):
    for part in parts:
        if room <= 0:
            return
        kept = part.text.encode(errors="replace")[: max(0, room * 4 - len(part.name))]
        yield replace(part, text=kept.decode(errors="ignore"))
        room -= part.tokens


class Cache:
    def __init__(self):
        self._held = set()

    def use(self, seen):
        """The tokens that a request reads from the cache, and those that it writes."""
        digest, size, prefixes = hashlib.sha1(f"{seen.wire} {seen.model}".encode()), 0, {}
        within = []  # OpenAI matches tokens, so a prefix may end in the middle of a block
        for at, part in enumerate(seen.parts):
            partial, text = digest.copy(), part.text.encode(errors="replace")
            for end in range(512, len(text), 512) if part.kind == "text" else ():
                partial.update(text[end - 512 : end])
                within += [(partial.digest(), size + end // 4)] if size + end // 4 >= SHORTEST_PREFIX else []
            digest.update(part.identity)
            size += part.tokens + FRAMING_TOKENS
            if size >= SHORTEST_PREFIX:
                prefixes[at] = digest.digest(), size
        if seen.wire != "anthropic":
            every = [*prefixes.values(), *within]
            return self._read(every, every) // 128 * 128, 0
        marks = [at for at in prefixes if seen.parts[at].breakpoint]
        reachable = [prefixes[at] for at in prefixes if any(0 <= mark - at <= LOOKBACK for mark in marks)]
        read = self._read(reachable, [prefixes[mark] for mark in marks])
        return read, prefixes[marks[-1]][1] - read if marks else 0

    def _read(self, reachable, stored):
        read = max((size for digest, size in reachable if digest in self._held), default=0)
        self._held.update(digest for digest, _ in stored)
        return read
