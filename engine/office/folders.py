"""The Markdown files in the folders that units name under `knowledge`. They are only ever read."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from engine.core.text import gist
from engine.office.text import LONGEST_TITLE
from engine.org.chart import Org

MOST_FILES = 2_000  # in one folder
LARGEST_FILE = 1_000_000  # bytes
_TITLE = re.compile(r"\A---\n(?:.+\n)*?title: *[\"']?(.+?)[\"']? *$|^# +(.+)", re.M)


@dataclass
class File:
    stamp: str
    units: list[str] = field(default_factory=list)


def scan(org: Org) -> tuple[dict[str, File], list[str]]:
    """The files by path, and what had to be left out. An entry that is no folder is ignored."""
    files: dict[str, File] = {}
    problems = []
    for unit in org.units.values():
        for entry in unit.spec.knowledge:
            folder = org.path.parent / os.path.expanduser(entry)
            if not entry.strip() or not os.path.isdir(folder):
                continue
            found = list(islice(_markdown(folder.resolve()), MOST_FILES + 1))
            if len(found) > MOST_FILES:
                problems.append(
                    f"Only the first {MOST_FILES:,} Markdown files in {folder} are read as pages."
                )
            for path, stat in found[:MOST_FILES]:
                if stat.st_size > LARGEST_FILE:
                    problems.append(
                        f"{path} is larger than {LARGEST_FILE:,} bytes, so it is not read as a page."
                    )
                else:
                    files.setdefault(str(path), File(f"{stat.st_mtime_ns}/{stat.st_size}")).units.append(
                        unit.name
                    )
    return files, problems


def read(path: str) -> tuple[str, str]:
    """The title and the text."""
    text = Path(path).read_text(encoding="utf-8-sig", errors="replace")
    heading = _TITLE.search(text[:4_000])
    return gist((heading[1] or heading[2]) if heading else Path(path).stem, LONGEST_TITLE), text


def _markdown(folder: Path) -> Iterator[tuple[Path, os.stat_result]]:
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if not name.startswith(".") and name != "node_modules")
        for name in sorted(names):
            path = Path(parent, name)
            if path.suffix.lower() in (".md", ".markdown") and not name.startswith("."):
                with suppress(OSError):
                    # A link must not bring a file from elsewhere before a model.
                    if path.is_file() and path.resolve().is_relative_to(folder):
                        yield path, path.stat()
