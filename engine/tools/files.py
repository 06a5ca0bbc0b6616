"""Tools that read, search and change the files of a turn's clone."""

import asyncio
import os
import re
import threading
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Literal

from pydantic import Field
from pydantic.json_schema import SkipJsonSchema

from engine.code import blocks, rewrite
from engine.core.errors import Refused
from engine.core.imports import load
from engine.core.secrets import MASK
from engine.tools import edits, reading
from engine.tools.tool import Arguments, Context, Output, Tool, ToolError, tool
from engine.workspace.paths import PathRefused, Place, confine
from engine.workspace.search import expand_braces

LARGEST_EDIT = 20_000_000  # bytes
MOST_NAMES = 1_000
MOST_MATCHES = 200
_READ_ON_THE_LOOP = 64_000  # bytes; below this, a thread costs more than the read
_CUT_WORD = re.compile(r"[!-~]{0,200}…$")
Change = Callable[[bytes | None], tuple[bytes, str]]  # from a file's bytes to its new ones, and what to say
_one_change_at_a_time = threading.Lock()  # workers share a clone, and two edits of a file must both land


class Read(Arguments):
    path: str
    start_line: int | None = None
    end_line: int | None = None


class Write(Arguments):
    path: str
    content: str


class Edit(Arguments):
    path: str
    old: str
    new: str
    replace_all: bool = False


class Folder(Arguments):
    path: str = ""


class Glob(Arguments):
    pattern: str
    path: str = ""


class Grep(Arguments):
    pattern: str
    path: str = ""
    glob: str = ""
    ignore_case: bool = False
    context: int = Field(0, ge=0)
    before: int | None = Field(None, ge=0)
    after: int | None = Field(None, ge=0)
    files_only: bool = False
    limit: SkipJsonSchema[int] = Field(0, ge=0)  # honoured, but not worth its tokens in every conversation


class Todo(Arguments):
    content: str
    status: Literal["pending", "in_progress", "completed"] = "pending"


class Todos(Arguments):
    todos: list[Todo]


async def read_file(context: Context, arguments: Read) -> Output:
    """Read a text file or an image. Paths are relative to the workspace. Each line follows its number."""
    if (arguments.start_line or 0) < 0:
        raise ToolError("start_line counts from 1. For the end of a file, use tail in run_shell.")
    last = arguments.end_line or 0
    lines = max(arguments.start_line or 1, 1), last if last > 0 else None
    of_a_skill = arguments.path.startswith("skill:")
    async with (_skill_file if of_a_skill else _place)(context, arguments.path) as place:
        with place.open() as file:
            size = os.fstat(file.fileno()).st_size
            read = partial(reading.read, file, place.name, size, lines, context.secrets)
            output = read() if size <= _READ_ON_THE_LOOP else await asyncio.to_thread(read)
    return output if of_a_skill else replace(output, paths=[place.name])


async def write_file(context: Context, arguments: Write) -> Output:
    """Create or overwrite a file, making its folders."""

    def change(before: bytes | None) -> tuple[bytes, str]:
        after = arguments.content.encode()
        if before is None:
            return after, f"Created {arguments.path} ({len(after):,} bytes)."
        old = before.decode(errors="replace")
        if line := blocks.placeholder(old, arguments.content):
            raise ToolError(
                f"Not written: the line `{line}` would replace the code that it stands for."
                " Write the whole file, or change a part with edit_file."
            )
        lost = rewrite.left_out(arguments.path, old, arguments.content)
        removed = f" That removed: {', '.join(lost[:30])}." if lost else ""
        lines = f"{len(arguments.content.splitlines()):,} lines, in place of {len(old.splitlines()):,}"
        return after, f"Wrote {arguments.path} ({lines}).{removed}"

    return await change_file(context, arguments.path, change)


async def edit_file(context: Context, arguments: Edit) -> Output:
    """Replace the exact text `old`, which must occur once unless replace_all is set."""
    if not arguments.old or arguments.old == arguments.new:
        raise ToolError("`old` must not be empty or the same as `new`. To create a file, use write_file.")

    def change(before: bytes | None) -> tuple[bytes, str]:
        if before is None:
            raise FileNotFoundError
        after, account = edits.replace(
            before, arguments.old, arguments.new, everywhere=arguments.replace_all, secrets=context.secrets
        )
        return after, f"Edited {arguments.path}{account}"

    return await change_file(context, arguments.path, change)


async def change_file(context: Context, path: str, change: Change) -> Output:
    async with _place(context, path, write=True) as place:
        return await asyncio.to_thread(_rewrite, place, change)


async def list_dir(context: Context, arguments: Folder) -> str:
    """List a folder."""

    def names(place: Place) -> list[str]:
        with place.folder() as folder, os.scandir(folder) as entries:
            return [e.name + "/" * e.is_dir(follow_symlinks=False) for e in entries if e.name != ".git"]

    async with _place(context, arguments.path) as place:
        return _listing(await asyncio.to_thread(names, place)) or "[The folder is empty.]"


async def glob(context: Context, arguments: Glob) -> str:
    """Find files by a pattern such as *.py or src/**/test_*. Skips ignored files."""
    pattern = arguments.pattern
    async with _place(context, arguments.path) as folder:
        folder.root.joinpath(*folder.parts).lstat()  # a wrong path is an error, not an empty result
    async with _place(context, os.path.join(arguments.path, re.split(r"[^/]*[*?[{]", pattern)[0])):
        clone = await context.clone()
        inside = f"{folder.name}/" if folder.parts else ""
        root = "|".join(re.escape(f"{top}/{inside}") for top in (clone.path, clone.source))
        patterns = expand_braces(re.sub(rf"^(\./|{root})", "/", pattern))
        spec = (await load("pathspec")).PathSpec.from_lines("gitignore", patterns)
        files = [name.removeprefix(inside) for name in await clone.files() if name.startswith(inside)]
    found = await asyncio.to_thread(lambda: _listing([inside + name for name in spec.match_files(files)]))
    return found or "No files match."


async def grep(context: Context, arguments: Grep) -> str:
    """Search files by regular expression. Gives path:line:text. Skips ignored files."""
    most = min(arguments.limit or MOST_MATCHES, MOST_MATCHES)
    before, after = (arguments.context if n is None else n for n in (arguments.before, arguments.after))
    async with _place(context, arguments.path) as place:
        clone = await context.clone()
        if place.root != clone.path:
            raise ToolError(f"{place.name} is shared, and grep skips it. Search it with run_shell.")
        place.root.joinpath(*place.parts).lstat()  # a wrong path is an error, not an empty result
        found = await clone.grep(
            arguments.pattern,
            path=place.name,
            glob=arguments.glob,
            ignore_case=arguments.ignore_case,
            before=min(before, most // 2),  # or the match itself would be past the limit
            after=min(after, most),
            files_only=arguments.files_only,
            limit=most + 1,
        )
    more = ["[There are more matches. Narrow the search.]"] if len(found) > most else []
    # Where a long line was cut, what is left of a secret would not be masked.
    lines = [_CUT_WORD.sub("…", context.secrets.clean(line)) if line[-1] == "…" else line for line in found]
    return "\n".join([*lines[:most], *more]) or "No matches."


async def todo_write(context: Context, arguments: Todos) -> str:
    """Replace your checklist, for work of several steps."""
    marks = {"pending": " ", "in_progress": ">", "completed": "x"}
    return "\n".join(f"[{marks[t.status]}] {t.content}" for t in arguments.todos) or "The list is empty."


@asynccontextmanager
async def _place(context: Context, path: str, *, write: bool = False) -> AsyncIterator[Place]:
    """A confined path. What goes wrong with it inside the block is put in terms that a model can act on."""
    clone = await context.clone()
    try:
        yield confine(clone, path, write=write)
    except FileNotFoundError:
        raise ToolError(f"{path} does not exist. Find files with glob or list_dir.") from None
    except OSError as error:
        raise ToolError(f"{path}: {error.strerror}.") from None
    except (PathRefused, Refused, ValueError) as error:
        raise ToolError(str(error)) from None


@asynccontextmanager
async def _skill_file(context: Context, path: str) -> AsyncIterator[Place]:
    """A file of a skill that is kept outside the workspace."""
    real = await context.skill_file(path) if context.skill_file else ""
    if not os.path.isfile(real):
        raise ToolError(f"{path} is not among the files of that skill.")
    yield Place(Path("/"), Path(real).parts[1:], path)


def _rewrite(place: Place, change: Change) -> Output:
    with _one_change_at_a_time:
        try:
            with place.open() as file:
                before = file.read(LARGEST_EDIT + 1)
        except FileNotFoundError:
            before = None
        if before and len(before) > LARGEST_EDIT:
            raise ToolError(f"{place.name} is over {LARGEST_EDIT:,} bytes. Change it with run_shell.")
        after, summary = change(before)
        if after.count(MASK.encode()) > (before or b"").count(MASK.encode()):
            raise ToolError(
                f"{MASK} stands for a value that you cannot see, and writing it would lose that value. "
                "Use edit_file on the text around it."
            )
        place.write(after)
    return Output(summary, diff=edits.unified_diff(place.name, before, after), paths=[place.name])


def _listing(names: list[str]) -> str:
    more = (
        [f"[And {len(names) - MOST_NAMES:,} more. Narrow it with glob.]"] if len(names) > MOST_NAMES else []
    )
    return "\n".join([*sorted(names)[:MOST_NAMES], *more])


TOOLS: list[Tool] = [
    tool(read_file, "read", result_limit=32_000),
    tool(write_file, "write"),
    tool(edit_file, "write"),
    tool(list_dir, "read"),
    tool(glob, "read"),
    tool(grep, "read"),
    tool(todo_write, "read"),
]
