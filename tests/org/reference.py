"""Renders the key tables of docs/org-file.md. To rewrite them: `python -m tests.org.reference`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Literal, get_args, get_origin

from engine.org.schema import OrgFile
from engine.org.values import Section

DOC = Path(__file__).parents[2] / "docs" / "org-file.md"
MARK = "<!-- The tables below are written by `python -m tests.org.reference`. -->\n"


def _within(annotation) -> Iterator:
    yield annotation
    for inner in get_args(annotation):
        yield from _within(inner)


def _default(field) -> str:
    if field.is_required():
        return "required"
    if field.default_factory or field.default in (None, ""):
        return ""
    return f"`{str(field.default).lower()}`"


def tables() -> str:
    """One table for each section, under the first path that leads to it."""
    paths, waiting, lines = {OrgFile: ""}, [OrgFile], []
    while waiting:
        section, inner = waiting.pop(0), []
        lines += [f"\n### {f'`{paths[section]}`' if paths[section] else 'Top level'}\n"]
        lines += ["| Key | Default | Meaning |", "|---|---|---|"]
        for name, field in section.model_fields.items():
            kinds, meaning = list(_within(field.annotation)), field.description
            if words := next((get_args(kind) for kind in kinds if get_origin(kind) is Literal), ()):
                meaning += f" Takes {', '.join(f'`{word}`' for word in words if word)}."
            for kind in (kind for kind in kinds if isinstance(kind, type) and issubclass(kind, Section)):
                if kind not in paths:
                    suffix = {list: "[]", dict: ".NAME"}.get(get_origin(field.annotation), "")
                    paths[kind] = f"{paths[section]}.{name}{suffix}".lstrip(".")
                    inner.append(kind)
                else:
                    meaning += f" Keys as in `{paths[kind]}`."
            lines.append(f"| `{name}` | {_default(field)} | {meaning} |")
        waiting = inner + waiting
    return "\n".join(lines) + "\n"


def current_doc() -> str:
    return DOC.read_text(encoding="utf-8").partition(MARK)[0] + MARK + tables()


if __name__ == "__main__":
    DOC.write_text(current_doc(), encoding="utf-8")
