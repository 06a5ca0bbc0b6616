"""`update_file`: merges a code block of the text protocol into its file, and keeps what it leaves out."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import PurePath

from engine.code import rewrite
from engine.code.syntax import is_test, language, parse
from engine.tools.files import LARGEST_EDIT, change_file
from engine.tools.tool import Arguments, Context, Output, Tool, ToolError, tool
from engine.workspace.clone import Clone
from engine.workspace.paths import PathRefused, confine


class Block(Arguments):
    path: str
    content: str


def update_tool(shown: Callable[[], Awaitable[list[str]]]) -> Tool:
    """`shown` gives the files that the model has seen: small models often leave out a path, or invent one."""

    async def update_file(context: Context, block: Block) -> Output:
        """Merge a code block into a file."""
        path = await asyncio.to_thread(_home, await context.clone(), block, await shown())
        if not path:
            return Output("A code block was ignored: it names no file, and matches none.")

        def change(before: bytes | None) -> tuple[bytes, str]:
            if before is None:
                return block.content.encode(), f"Created {path}."
            text = before.decode(errors="surrogateescape")
            if " ".join(block.content.split()) in " ".join(text.split()) and language(path):
                return before, f"That code is the same as what {path} already has."
            try:
                merged = rewrite.merge(path, text, block.content)
            except ValueError as error:
                raise ToolError(str(error)) from None
            after = merged.text.encode(errors="surrogateescape")
            if after == before:
                return after, f"That code is the same as what {path} already has."
            names = {"Replaced": merged.replaced, "Added": merged.added, "Ignored": merged.ignored}
            told = (f" {verb}: {', '.join(listed)}." for verb, listed in names.items() if listed)
            return after, f"Updated {path}.{''.join(told)}{' The rest is kept.' if merged.kept else ''}"

        return await change_file(context, path, change)

    return tool(update_file, "write", text_only=True)


def _home(clone: Clone, block: Block, shown: list[str]) -> str:
    files = {}
    for path in dict.fromkeys([*shown, block.path]):
        with suppress(OSError, PathRefused, ValueError), confine(clone, path).open() as file:
            files[path] = file.read(LARGEST_EDIT).decode(errors="replace")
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
