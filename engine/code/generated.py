"""Files that a program wrote, which nobody reads line by line."""

import re

_NAME = re.compile(
    r"(\.lock[b]?|\.lockfile|[-.]lock\.(json|ya?ml|hcl)|[.-]min\.(m?js|css)|\.(m?js|css|ts)\.map|\.pb\.go|_pb2\.pyi?"
    r"|npm-shrinkwrap\.json|go(\.work)?\.sum|Package\.resolved|pylock\.toml)$"
)
_HEADER = re.compile(rb"(?m)^\s*(#|//|/?\*|<!--|--|;).*(@generated\b|DO NOT EDIT)")


def generated(path: str, head: bytes = b"") -> bool:
    """`head` is the start of the file. A few kilobytes are enough."""
    if _NAME.search(path):
        return True
    lines = head[:4000].split(b"\n")
    minified = path.endswith((".js", ".mjs", ".css")) and max(map(len, lines)) > 1000
    return minified or any(_HEADER.match(line) for line in lines[:10])
