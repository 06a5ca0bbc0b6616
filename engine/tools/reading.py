"""Turning a file of any size or kind into one result that a model can read."""

from typing import BinaryIO

from engine.core.secrets import Secrets
from engine.tools import images
from engine.tools.tool import Output, ToolError

PAGE_BYTES = 31_000  # with its numbers; leaves room, within the result's limit, to say how to go on
_OVERLAP = 4_000  # read past a cut in a long line, so that a secret across it is still masked


def numbered(text: str, first: int = 1) -> str:
    """Each line after its number and a tab. Mask secrets first: one of several lines is not found later."""
    lines = text.removesuffix("\n").split("\n") if text else []
    return "\n".join(f"{number}\t" + line.removesuffix("\r") for number, line in enumerate(lines, first))


def read(file: BinaryIO, name: str, size: int, lines: tuple[int, int | None], secrets: Secrets) -> Output:
    opening = file.read(8_000)
    file.seek(0)
    if images.media_type(opening):
        if size > images.LARGEST:
            raise ToolError(f"{name} is an image of {size:,} bytes, over {images.LARGEST:,}. Scale it down.")
        return Output(f"{name} is an image of {size:,} bytes.", images=[images.encoded(file.read())])
    if b"\0" in opening:
        raise ToolError(f"{name} is a binary file of {size:,} bytes. Inspect it with run_shell.")
    return Output(_page(file, size, *lines, secrets) if size else "[The file is empty.]")


def _page(file: BinaryIO, size: int, first: int, last: int | None, secrets: Secrets) -> str:
    if last is not None and last < first:
        raise ToolError(f"end_line {last} comes before start_line {first}.")
    skipped = _skip(file, first - 1)
    start = file.tell()
    data = file.read(PAGE_BYTES + _OVERLAP)
    if not data:
        file.seek(-1, 2)
        count = skipped + (file.read(1) != b"\n")
        raise ToolError(f"start_line {first} is past the end: the last line is {count}.")
    if last is not None and data.count(b"\n") > last - first:
        data = data[: -len(data.split(b"\n", last - first + 1)[-1]) or None]
    text = secrets.clean(_text(data), keep_lines=True)
    page = numbered(text, first)
    if len(data) <= PAGE_BYTES and len(page) <= PAGE_BYTES:
        return page
    count = min(page.count("\n", 0, PAGE_BYTES), data.count(b"\n", 0, PAGE_BYTES))
    if not count:
        beginning = numbered(text[:-_OVERLAP] if len(data) > PAGE_BYTES else text, first).partition("\n")[0]
        advice = f"Use run_shell for its rest, or start_line={first + 1}."
        return f"{beginning[:PAGE_BYTES]}\n[Line {first} is cut here. {advice}]"
    following = first + count
    left = size - start - len(data) + len(data.split(b"\n", count)[-1])
    more = f"[Lines {first}-{following - 1}; {left:,} bytes follow. Use start_line={following}.]"
    return "\n".join([*page.split("\n")[:count], more])


def _text(data: bytes) -> str:
    return data.decode("utf-8-sig", errors="replace")


def _skip(file: BinaryIO, lines: int) -> int:
    """Move past that many lines, without holding the file in memory. Gives how many there were."""
    left = lines
    while left and (block := file.read(1 << 20)):
        if (count := block.count(b"\n")) >= left:
            file.seek(-len(block.split(b"\n", left)[-1]), 1)
        left -= min(count, left)
    return lines - left
