"""A document as one HTML page, which runs nothing and asks for nothing."""

from collections.abc import Iterable, Iterator
from html import escape
from importlib.resources import files

from crewlet_tui.export.blocks import Block, Line, Passage, Section, Table
from crewlet_tui.literal import literal
from crewlet_tui.wording import sign

_HEAD = """<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{title}</title>
<style>
{style}</style>
</head>
<body>
"""
_DIFF_LINES = {"+": "added", "-": "removed", "@": "hunk"}


def render(document: Section) -> Iterator[str]:
    style = files(__package__).joinpath("page.css").read_text(encoding="utf-8")
    yield _HEAD.format(title=_text(document.title), style=style)
    yield from _block(document, 1)
    yield "\n</body>\n</html>\n"


def _block(block: Block, level: int) -> Iterator[str]:
    match block:
        case Line(text):
            yield f'<p class="line">{_text(text)}</p>'
        case Passage(text, kind, label):
            caption = f"<figcaption>{_text(label)}</figcaption>" if label else ""
            body = _diff(text) if kind == "diff" else _text(text.rstrip("\n"))
            yield f'<figure>{caption}<pre class="{kind}">\n{body}</pre></figure>'
        case Table(head, rows):
            lines = [_row("th", head), *(_row("td", row) for row in rows)]
            yield f'<div class="table"><table>{"".join(lines)}</table></div>'
        case Section():
            yield from _section(block, level)


def _section(section: Section, level: int) -> Iterator[str]:
    title = _text(section.title)
    if section.status:
        glyph, tone = sign(section.status)
        title += f' <span class="status {tone}">{glyph} {section.status}</span>'
    if section.about:
        title += f' <span class="about">{_text(section.about)}</span>'
    outer, heading = ("details", "summary") if section.folded else ("section", f"h{min(level, 6)}")
    yield f"<{outer}><{heading}>{title}</{heading}>"
    for block in section.blocks:
        yield "\n"
        yield from _block(block, level + 1)
    yield f"</{outer}>"


def _row(tag: str, cells: Iterable[str]) -> str:
    return "<tr>" + "".join(f"<{tag}>{_text(cell)}</{tag}>" for cell in cells) + "</tr>"


def _diff(patch: str) -> str:
    spans, in_hunk = [], False
    for line in _text(patch).rstrip("\n").split("\n"):
        in_hunk = line.startswith("@@") or (in_hunk and not line.startswith("diff "))
        kind = _DIFF_LINES.get(line[:1], "same") if in_hunk else "head"
        spans.append(f'<span class="{kind}">{line}\n</span>')
    return "".join(spans)


def _text(text: str) -> str:
    return escape(literal(text))
