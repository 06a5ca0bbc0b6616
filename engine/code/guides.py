"""The guides that a project keeps for coding agents, with the files that they import."""

import os
import posixpath
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from engine.code.documents import Documents
from engine.workspace.disk import parents

NAMES = ("AGENTS.md", "AGENTS.override.md", "CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md")
# Deeper down, `docs/agents.md` is a page about agents.
NAMES_AT_THE_TOP = (*NAMES, "AGENTS.MD", "Agents.md", "agents.md", "CLAUDE.MD", "Claude.md", "claude.md")
_DEEPEST = 5  # imports in a chain
_MOST_FILES = 60
_MOST_MENTIONS = 200  # in a file
_NOT_PROSE = re.compile(
    r"^[ \t>]*(?P<fence>`{3,}+|~{3,}+)[^`\n]*+$[\s\S]*?(?:^[ \t>]*(?P=fence)[`~]*[ \t]*$|\Z)"
    r"|<!--[\s\S]*?(?:-->|\Z)"
    r"|(?<!`)(?P<ticks>`++)(?:[^\n]|\n(?!\n)){1,1000}?(?<!`)(?P=ticks)(?!`)",
    re.M,
)
_IMPORT = re.compile(r"""(?<![^\s(\[*_"'])@((?:\\ |[^\s\]]){1,500})""")
_PUNCTUATION = ".,;:!?)*_\"'。、，）"


class Guide(NamedTuple):
    name: str  # its path from the workspace
    text: str


async def at_the_top(documents: Documents) -> list[Guide]:
    """Those of the workspace's own folder, after those above it."""
    first: dict[str, Guide] = {}
    for guide in await _read(documents, documents.levels, NAMES_AT_THE_TOP):
        first.setdefault(guide.text, guide)
    return list(first.values())


async def beside(documents: Documents, paths: Iterable[str]) -> list[Guide]:
    """Those in the folders between the workspace and these files, outermost first."""
    folders = {folder for path in paths for folder in parents(path)}
    return await _read(documents, [documents.prefix + folder for folder in sorted(folders)], NAMES)


async def _read(documents: Documents, folders: Sequence[str], names: Sequence[str]) -> list[Guide]:
    homes = {posixpath.join(folder, name): folder for folder in folders for name in names}
    found: dict[str, Guide] = {}  # by folder and text, so that a cycle of imports ends
    order: dict[str, tuple[int, ...]] = {}  # an import follows its guide
    asked: dict[str, tuple[int, ...]] = {path: (n,) for n, path in enumerate(homes)}
    for _ in range(_DEEPEST + 1):
        real = await documents.resolve(asked)
        texts = await documents.read(real.values())
        imports: dict[str, tuple[int, ...]] = {}
        for path in (path for path in asked if real.get(path) in texts):
            text = texts[real[path]].strip()
            # A linked guide is named where it applies. Its imports count from either place.
            places = dict.fromkeys([*map(posixpath.dirname, (real[path], path)), homes.get(path)])
            if len(found) < _MOST_FILES and (key := f"{homes.get(path)}\0{text}") not in found:
                found[key] = Guide(documents.name(path if path in homes else real[path]), text)
                order[key] = asked[path]
                for n, name in enumerate(_imports(text)):
                    for place in (place for place in places if place is not None):
                        imports.setdefault(posixpath.join(place, name), (*asked[path], n))
        if not (asked := imports):
            break
    return _worth_reading([found[key] for key in sorted(found, key=order.__getitem__)])


def _worth_reading(guides: list[Guide]) -> list[Guide]:
    """Without those that only point at others, and those that another has imported already."""
    kept: dict[tuple[str, str], Guide] = {}
    for guide in guides:
        if _IMPORT.sub("", guide.text).strip() and not _is_a_lost_link(guide.text):
            folder = posixpath.dirname(guide.name).removesuffix(".claude").rstrip("/")
            kept.setdefault((folder, guide.text), guide)
    return list(kept.values())


def _imports(text: str) -> list[str]:
    if _is_a_lost_link(text):
        return [text.lstrip("@")]
    mentions = _IMPORT.findall(_NOT_PROSE.sub(" ", text))[:_MOST_MENTIONS] if "@" in text else []
    names = (mention.replace("\\ ", " ").replace("\\", "/").partition("#")[0] for mention in mentions)
    return [os.path.expanduser(name) for each in names if (name := each.rstrip(_PUNCTUATION))]


def _is_a_lost_link(text: str) -> bool:
    """Where links cannot be made, git checks one out as a file that holds its target."""
    return bool(re.fullmatch(r"[\w./-]{1,200}\.md", text))
