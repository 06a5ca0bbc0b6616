"""HTML on standard input to Markdown on standard output: `python readable.py CHARSET`.

It is a process of its own because a malformed page can take minutes to parse, and a thread cannot be stopped.
"""

import sys

from bs4 import BeautifulSoup
from markdownify import MarkdownConverter

_UNREADABLE = ["script", "style", "noscript", "template", "svg", "nav", "img"]


def readable(html: bytes, charset: str) -> str:
    page = BeautifulSoup(html, "html.parser", from_encoding=charset or None)
    for element in page.find_all(_UNREADABLE):
        element.extract()
    try:
        return MarkdownConverter(heading_style="atx", escape_underscores=False).convert_soup(page).strip()
    except RecursionError:  # tags that are never closed nest without end
        return page.get_text(" ", strip=True)


if __name__ == "__main__":
    sys.stdout.buffer.write(readable(sys.stdin.buffer.read(), sys.argv[1]).encode(errors="replace"))
