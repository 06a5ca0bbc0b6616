"""Prompts: text files filled in, joined from sections, and outlined."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from importlib.resources import files

from engine.models import size
from engine.models.messages import Request, User
from store.records import Json

BYTES_PER_TOKEN = 3  # of prose and code, at the least


@dataclass(frozen=True, slots=True)
class Section:
    key: str
    title: str
    body: str
    headed: bool = True
    elastic: bool = False  # its middle may be left out to fit a small window
    most: int = 0  # bytes, whatever the window; 0 is no limit
    shared: bool = False  # the same for every seat of a run, so it comes first, where vendors cache it

    def cleaned(self, clean: Callable[[str], str]) -> "Section":
        """Masked before it is cut, or the part of a secret on one side of the cut would show."""
        body = clean(self.body)
        return replace(
            self, title=clean(self.title), body=head_and_tail(body, self.most) if self.most else body
        )


@dataclass(frozen=True, slots=True)
class Prompt:
    text: str
    outline: list[Json]


def fill(name: str, package: str = "engine.turn", /, **values: object) -> str:
    """The file prompts/NAME.md of `package`. The values are inserted as they are, braces and all."""
    return _template(package, name).format(**values)


@cache
def _template(package: str, name: str) -> str:
    return files(package).joinpath("prompts", f"{name}.md").read_text(encoding="utf-8").strip()


def bullets(lines: Iterable[str]) -> str:
    return "\n".join(f"- {line}" for line in lines)


def weigh(text: str) -> int:
    """The room that a text takes, in bytes of prose. Digits and control characters take more than theirs."""
    tokens, framing = (size.estimate(Request("", (), [User(each)])) for each in (text, ""))
    return (tokens - framing) * BYTES_PER_TOKEN


def assemble(sections: Sequence[Section], room: int | None = None) -> Prompt:
    """Join the sections that have a body, within `room` bytes as far as the elastic ones allow.

    The shared ones get two thirds of it at most, whatever follows them, so that they stay the same.
    """
    shared, own = ([s for s in sections if s.body.strip() and s.shared is wanted] for wanted in (True, False))
    if room is not None:
        shared = _fit(shared, room * 2 // 3)
        own = _fit(own, room - sum(weigh(section.body) for section in shared))
    kept = [*shared, *own]
    parts = [(f"## {s.title}\n" if s.headed else "") + s.body.strip() for s in kept]
    parts = [part + "\n\n" for part in parts[:-1]] + parts[-1:]
    outline = [
        {"key": s.key, "title": s.title, "bytes": len(part.encode()), "headed": s.headed, "shared": s.shared}
        for s, part in zip(kept, parts, strict=True)
    ]
    return Prompt("".join(parts), outline)


def shared_length(text: str, outline: Sequence[Json]) -> int:
    """The characters that the shared sections take at the start of an assembled text."""
    size = sum(entry["bytes"] for entry in outline if entry.get("shared"))
    return len(text.encode()[:size].decode(errors="ignore")) if size else 0


def _fit(sections: list[Section], room: int) -> list[Section]:
    """Share the room evenly among the elastic sections, so that the short ones stay whole."""
    sizes = [weigh(section.body) for section in sections]
    room -= sum(sizes[i] for i, section in enumerate(sections) if not section.elastic)
    elastic = sorted((i for i, section in enumerate(sections) if section.elastic), key=sizes.__getitem__)
    fitted = list(sections)
    for done, i in enumerate(elastic):
        share = max(200, room // (len(elastic) - done))
        if sizes[i] > share:
            fitted[i] = replace(sections[i], body=head_and_tail(sections[i].body, share))
        room -= min(share, sizes[i])
    return fitted


def head_and_tail(text: str, room: int, *, characters: int | None = None, hint: str = "") -> str:
    """The text within `room` (see `weigh`) and `characters`, with a line where its middle was.

    `hint` may name `{offset}`, the first character left out.
    """
    keep = min(len(text), room, characters or room)
    if keep == len(text) and weigh(text) <= room:
        return text
    keep = max(0, keep - 50 - len(hint))
    while True:
        head, tail = text[: keep - keep // 3], text[len(text) - keep // 3 :]
        gap = f"\n[{len(text) - keep:,} characters left out.{hint.format(offset=len(head))}]\n"
        weight = weigh(head + gap + tail)
        if weight <= room or not keep:
            return head + gap + tail
        keep = min(keep - 1, keep * room // weight)


def shortened(text: str, characters: int) -> str:
    """`head_and_tail` by length: four bytes of room are allowed for each character."""
    return head_and_tail(text, 4 * characters, characters=characters)
