"""`update_file`: merges a code block of the text protocol into its file, and keeps what it leaves out."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import PurePath

from engine.code import fragments, rewrite
from engine.code.gather import Suspect
from engine.code.syntax import is_test, language, parse
from engine.tools.files import LARGEST_EDIT, change_file
from engine.tools.tool import Arguments, Context, Output, Tool, ToolError, tool
from engine.workspace.clone import Clone
from engine.workspace.paths import PathRefused, confine


class Block(Arguments):
    path: str
    content: str


def update_tool(
    shown: Callable[[], Awaitable[list[str]]], suspects: Callable[[], Awaitable[list[Suspect]]]
) -> Tool:
    """`shown` gives the files that the model has seen: small models often leave out a path, or invent one.

    `suspects` gives the functions that a block of loose lines may belong to.
    """

    async def update_file(context: Context, block: Block) -> Output:
        """Merge a code block into a file."""
        files = await asyncio.to_thread(_read, await context.clone(), [*await shown(), block.path])
        function = await asyncio.to_thread(_function_for, block, files, await suspects())
        path = function.path if function else await asyncio.to_thread(_home, block, files)
        if not path:
            return Output("A code block was ignored: it names no file, and matches none.")

        def change(before: bytes | None) -> tuple[bytes, str]:
            if before is None:
                return block.content.encode(), f"Created {path}."
            text = before.decode(errors="surrogateescape")
            if function and (placed := fragments.place(path, text, function.name, block.content)):
                return _encoded(placed.text), f"Updated {path}. Changed lines of {function.name}."
            if language(path) and _quotes(block, text) and not rewrite.home(block.content, {path: text}):
                return before, f"That code is the same as what {path} already has."
            try:
                merged = rewrite.merge(path, text, block.content)
            except ValueError as error:
                raise ToolError(str(error)) from None
            after = _encoded(merged.text)
            if after == before:
                return after, f"That code is the same as what {path} already has."
            names = {"Replaced": merged.replaced, "Added": merged.added, "Ignored": merged.ignored}
            told = (f" {verb}: {', '.join(listed)}." for verb, listed in names.items() if listed)
            return after, f"Updated {path}.{''.join(told)}{' The rest is kept.' if merged.kept else ''}"

        return await change_file(context, path, change)

    return tool(update_file, "write", text_only=True)


def _encoded(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def _quotes(block: Block, text: str) -> bool:
    return " ".join(block.content.split()) in " ".join(text.split())


def _read(clone: Clone, paths: list[str]) -> dict[str, str]:
    files = {}
    for path in dict.fromkeys(paths):
        with suppress(OSError, PathRefused, ValueError), confine(clone, path).open() as file:
            files[path] = file.read(LARGEST_EDIT).decode(errors="replace")
    return files


def _function_for(block: Block, files: dict[str, str], suspects: list[Suspect]) -> Suspect | None:
    """The one that loose lines fit best. A quotation, even of the old code, is no change."""
    if not suspects or rewrite.home(block.content, files):
        return None
    if any(_quotes(block, text) for text in [*files.values(), *(one.code for one in suspects)]):
        return None
    fits = {
        one: placed.likeness
        for one in suspects
        if one.path in files and (block.path == one.path or block.path not in files)
        if fragments.is_fragment(one.path, block.content)
        if (placed := fragments.place(one.path, files[one.path], one.name, block.content))
    }
    return max(fits, key=fits.__getitem__, default=None)


def _home(block: Block, files: dict[str, str]) -> str:
    by_content = rewrite.home(block.content, files)
    if block.path in files:
        # A block goes to the file that defines what it defines, whichever was named before it.
        fits = rewrite.home(block.content, {block.path: files[block.path]})
        return block.path if fits or not by_content else by_content
    alike = [path for path in files if block.path and PurePath(path).name == PurePath(block.path).name]
    sources = [path for path in files if language(path) and not is_test(path)]
    if not (by_content or block.path) and len(sources) == 1:
        new = parse(sources[0], block.content).top
        return sources[0] if any(found.kind in ("function", "class") for found in new) else ""
    return by_content or (alike[0] if len(alike) == 1 else block.path)
