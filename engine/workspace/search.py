"""Searching a work tree with git grep."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from engine.workspace import ignores
from engine.workspace.git import Git, GitError, GitTimeout

GREP_SECONDS = 20
_GREP_BYTES = 8_000_000
_LONGEST_LINE = 500
_MOST_GLOBS = 256
_BRACES = re.compile(r"\{([^{}]*,[^{}]*)\}")
# Only a line that matches has a column, which tells it from the lines around it.
_LINE = re.compile(rb"(--\n)?([^\0]+)\0(\d+)\0(\d+\0)?([^\n]*)\n?")


@dataclass(frozen=True)
class Search:
    pattern: str
    path: str = ""
    glob: str = ""  # with no slash, it matches file names at any depth
    ignore_case: bool = False
    before: int = 0
    after: int = 0
    files_only: bool = False
    limit: int = 200  # of the lines returned

    async def run(self, git: Git, root: Path) -> list[str]:
        """Matches as "path:line:text", the lines around them as "path-line-text", and "--" at a gap."""
        if "\0" in self.pattern + self.path + self.glob:
            raise ValueError("A search cannot hold a NUL character.")
        options = ["-zI", "-l"] if self.files_only else ["-znI", "--column", f"--max-count={self.limit}"]
        options += [f"-B{self.before}", f"-A{self.after}", *(["-i"] if self.ignore_case else [])]
        options += ["-e", self.pattern, "--", *_pathspecs(root, self.path, self.glob)]
        output = await _grep(git.using(LC_ALL="C.UTF-8"), options)
        found = map(os.fsdecode, output.split(b"\0")[:-1]) if self.files_only else _lines(output)
        return list(islice(found, self.limit))


def expand_braces(glob: str) -> list[str]:
    """`*.{js,ts}` as `*.js` and `*.ts`."""
    globs, done = [glob], []
    while globs:
        one = globs.pop()
        if braces := _BRACES.search(one):
            globs += [one[: braces.start()] + part + one[braces.end() :] for part in braces[1].split(",")]
        else:
            done.append(one)
        if len(globs) + len(done) > _MOST_GLOBS:
            raise ValueError("The glob has too many alternatives.")
    return done[::-1]


def _pathspecs(root: Path, path: str, glob: str) -> list[str]:
    path = os.path.relpath(root / path, root)
    if path.split("/")[0] == "..":
        raise ValueError("The path is outside the workspace.")
    if not glob or (root / path).is_file():
        return [f":(literal){path}"]
    folder = ignores.escaped(path)
    return [f":(glob){folder}/{one if '/' in one else f'**/{one}'}" for one in expand_braces(glob)]


async def _grep(git: Git, options: list[str], syntax: str = "-P") -> bytes:
    try:
        return await git.run("grep", syntax, *options, ok=(0, 1), seconds=GREP_SECONDS, most=_GREP_BYTES)
    except GitTimeout:
        raise ValueError(f"The search took more than {GREP_SECONDS} seconds. Narrow it.") from None
    except GitError as error:
        if syntax == "-P" and "USE_LIBPCRE" in str(error):
            return await _grep(git, options, "-E")
        raise ValueError(str(error)) from None


def _lines(output: bytes) -> Iterator[str]:
    for found in _LINE.finditer(output):
        gap, path, number, column, line = found.groups()
        if gap:
            yield "--"
        text = line.decode(errors="replace").removesuffix("\r")
        cut = text if len(text) <= _LONGEST_LINE else f"{text[:_LONGEST_LINE]}…"
        yield (":" if column else "-").join([os.fsdecode(path), number.decode(), cut])
