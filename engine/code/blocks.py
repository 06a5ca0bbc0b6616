"""Reading a model's code block, which may hold methods without their class, and placeholders for code."""

import re
import textwrap

from engine.code.syntax import Source, parse, split_lines

_COMMENT = re.compile(
    r"\s*(?:(?:\.\.\.|pass)\s*)?(?:#|//|\{?/\*|<!--|--\s|(?=[\[(]?(?:\.\.\.|…)(?!\w+\W*$)))(.{0,120})$"
)
_THINGS = (
    r"(code|file|class|function|method|import|test|implementation|content|definition|logic|module)(e?s)?"
)
_OMISSION = re.compile(
    rf"^\W*(\.\.\.|…)[^\w]*$|(\.\.\.|…).*\b(rest|existing|unchanged|remaining|other|previous|same|omitted)\b"
    rf"|^\W*(keep )?(all )?(the )?(rest of( the| your)?|existing|remaining|other|previous)( \w+)? {_THINGS}"
    r"(\W*$|.*(\.\.\.|…|unchanged|the same|as before|as is|omitted|here\W*$))"
    r"|^\W*(the )?(rest( is| remains)? )?(unchanged|(the )?same as before)\W*$|omitted for brevity",
    re.I,
)
_WRAPPER = "Wrapper__"


def placeholder(before: str, after: str) -> str:
    """A new line that stands for code which was left out, such as "# ... rest unchanged"."""
    lines = split_lines(after)
    return next((lines[n].strip() for n in _placeholders(before, lines) if lines[n].strip() != "..."), "")


def _placeholders(before: str, lines: list[str]) -> list[int]:
    known = {line.strip() for line in split_lines(before)} - {"..."}
    comments = (
        (n, _COMMENT.match(line.rstrip())) for n, line in enumerate(lines) if line.strip() not in known
    )
    return [
        n
        for n, comment in comments
        if comment and _OMISSION.search(comment[0] if comment[0].lstrip().startswith("...") else comment[1])
    ]


def indentation(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def read_block(path: str, block: str) -> Source:
    """Methods without their class are parsed inside a made-up one, whose members then count as top level."""
    plain = parse(path, block)
    if not plain.error:
        return plain
    wrapped = f"class {_WRAPPER} {{\n{block}}}\n"
    if path.endswith((".py", ".pyi")):
        wrapped = re.sub(
            r"(?m)^(?=[ \t]+(def |async def |@|class |\w+ ?[=:]))", f"class {_WRAPPER}:\n", block, count=1
        )
    for text in (wrapped, textwrap.dedent(block)):
        if not (source := parse(path, text)).error:
            source.top = [
                m for found in source.top for m in (found.members if found.name == _WRAPPER else [found])
            ]
            for found in source.definitions:
                found.name = found.name.removeprefix(f"{_WRAPPER}.")
            return source
    return plain


def without_placeholders(path: str, old: Source, block: str) -> tuple[Source, bool]:
    lines, python = split_lines(block), path.endswith((".py", ".pyi"))
    quoted = parse(path, block).quoted
    marks = [n for n in _placeholders("".join(old.lines), lines) if n not in quoted]
    token = "... #" if python else "#" if path.endswith(".rb") else "//"
    stubs = {
        found.short for found in old.definitions if re.search(r"(?m)(^|:)\s*\.\.\.\s*$", old.text(found))
    }
    names = {found.short for found in old.definitions}
    marked = list(lines)
    for n in marks:
        opens = "".join(lines[:n]).rstrip().endswith(":")
        marked[n] = f"{indentation(lines[n])}{token if opens else token.removeprefix('... ')} {_WRAPPER}\n"
    new = read_block(path, "".join(marked))
    for n, mark in zip(
        [n for n, line in enumerate(new.lines) if line.endswith(f" {_WRAPPER}\n")], marks, strict=True
    ):
        for found in new.definitions:
            trails = len(indentation(new.lines[n])) > len(indentation(new.lines[found.head]))
            inside = found.head < n and (
                n < found.end or (trails and not "".join(new.lines[found.end : n]).strip())
            )
            stub = lines[mark].strip() == "..." and (found.short in stubs or found.short not in names)
            if inside and found.kind != "class" and not stub:
                raise ValueError(f"`{lines[mark].strip()}` leaves part of {found.name} out. Write all of it.")
            if inside and found.kind != "class":
                new.lines[n] = lines[mark]
            elif found.start <= n < found.head:
                found.start = n + 1
    for found in new.definitions:
        one_line = found.kind == "function" and found.short in names - stubs and found.body == found.end
        if one_line and re.search(r"[:{]\s*\.\.\.\s*(\}|#.*)?\s*$", new.text(found)):
            raise ValueError(f"`...` leaves the body of {found.name} out. Write all of it, or omit it.")
    new.lines = ["" if line.endswith(f" {_WRAPPER}\n") else line for line in new.lines]
    return new, bool(marks)
