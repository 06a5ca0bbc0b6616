"""Markdown as lines, with code highlighted. HTML stays text, and a link shows its address."""

import re
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import TYPE_CHECKING

from crewlet_tui.console.text.code import highlight
from crewlet_tui.console.text.lines import Line, Span, clean, hang, indent, width_of, wrap

# The parser is imported on first use, which is off the event loop.
if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.tree import SyntaxTreeNode as Node

CODE_PIECE = 40  # lines
_FENCE = re.compile(r"`{3,}(?=[^`]*$)|~{3,}")
_INLINE = {"strong": "bold", "em": "italic", "s": "strike", "link": "underline"}


def markdown(text: str, width: int) -> list[Line]:
    """Laid out piece by piece, so that text which grows at its end costs only its last piece."""
    lines: list[Line] = []
    pieces = list(_pieces(text))
    for at, (piece, joined) in enumerate(pieces, 1):
        lay_out = _piece if at == len(pieces) else _finished_piece
        lines += [[]] * bool(lines and not joined) + lay_out(piece, width)
    return lines


def _pieces(text: str) -> Iterator[tuple[str, bool]]:
    """Cut after blank lines. Each piece says whether it carries on the code block before it."""
    held: list[str] = []
    opener, fence, joined = "", "", False
    for line in text.strip("\n").split("\n"):
        after_gap = held and not held[-1].strip() and line[:1].strip()
        if after_gap and (not fence or len(held) > CODE_PIECE):
            yield "\n".join([*held, fence]), joined
            held, joined = [opener] * bool(fence), bool(fence)
        held.append(line)
        if fence and line.strip().startswith(fence) and not line.strip().strip(fence[0]):
            fence = ""
        elif not fence and (opened := _FENCE.match(line)):
            opener, fence = line, opened[0]
    yield "\n".join(held), joined


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    # An entity could spell a character that `clean` has already looked for.
    parser = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
    return parser.disable(["entity", "reference", "image"])


def _piece(text: str, width: int) -> list[Line]:
    from markdown_it.tree import SyntaxTreeNode

    return _blocks(SyntaxTreeNode(_parser().parse(clean(text))), width)


_finished_piece = lru_cache(maxsize=1024)(_piece)


def _blocks(parent: "Node", width: int, spaced: bool = True) -> list[Line]:
    lines: list[Line] = []
    for node in parent.children:
        lines += [[]] * bool(lines and spaced) + _block(node, width)
    return lines


def _block(node: "Node", width: int) -> list[Line]:
    match node.type:
        case "fence" | "code_block":
            return indent(
                wrap(highlight(node.content.removesuffix("\n"), node.info.partition(" ")[0]), width - 2), "│ "
            )
        case "bullet_list" | "ordered_list":
            lines = []
            for item in node.children:
                mark = f"{item.info}. " if item.info else "• "
                lines += hang((mark, "muted"), _blocks(item, width - len(mark), spaced=False) or [[]])
            return lines
        case "blockquote":
            return indent(_blocks(node, width - 2), "┃ ")
        case "hr":
            return [[("─" * width, "line")]]
        case "table":
            return _table(node, width)
    return wrap(_spans(node, "bold keyword" if node.type == "heading" else ""), width)


def _spans(node: "Node", tone: str) -> Iterator[Span]:
    for child in node.children:
        if child.type in ("softbreak", "hardbreak"):
            yield "\n", ""
        elif child.type in ("text", "code_inline"):
            yield clean(child.content), "code" if child.type == "code_inline" else tone
        elif child.markup == "__":  # far more often __init__.py than emphasis
            yield from [("__", tone), *_spans(child, tone), ("__", tone)]
        else:
            yield from _spans(child, f"{tone} {_INLINE.get(child.type, '')}")
        if child.type == "link" and child.markup != "autolink":
            yield f" ({clean(str(child.attrs['href']))})", "muted"


def _table(node: "Node", width: int) -> list[Line]:
    rows = [
        [list(_spans(cell, "bold" if part.type == "thead" else "")) for cell in row.children]
        for part in node.children
        for row in part.children
    ]
    widths = [max(map(width_of, column)) + 2 for column in zip(*rows, strict=True)]
    if sum(widths) - 2 > width and rows[1:]:  # too wide for columns, so each row becomes a list
        lines: list[Line] = []
        for row in rows[1:]:
            lines += [[]] * bool(lines)
            for heading, cell in zip(rows[0], row, strict=True):
                lines += wrap([*heading, (": ", "muted"), *cell], width)
        return lines
    lines = [
        [
            s
            for cell, room in zip(row, widths, strict=True)
            for s in (*cell, (" " * (room - width_of(cell)), ""))
        ]
        for row in rows
    ]
    return [lines[0], [("─" * (sum(widths) - 2), "line")], *lines[1:]]
