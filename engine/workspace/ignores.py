"""What stays out of snapshots and diffs unless the operator's git tracks it."""

import os
import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from pathlib import Path

from engine.workspace.disk import outside

_DEPENDENCIES = "node_modules bower_components/ .pnpm-store/ .venv .tox/ .nox/ .eggs/ *.egg-info/ .terraform/"
_CACHES = (
    "__pycache__/ *.pyc .pytest_cache/ .mypy_cache/ .ruff_cache/ .hypothesis/ .coverage .ipynb_checkpoints/ "
    ".gradle/ .next/ .nuxt/ .turbo/ .parcel-cache/ .eslintcache .DS_Store"
)
GENERATED = (*_DEPENDENCIES.split(), *_CACHES.split())
_BUILT = """
    build/ _build/ .build/ cmake-build-*/ CMakeFiles/ dist/ target/ obj/ vendor/ Pods/ .yarn/ .dart_tool/
    .cache/ .svelte-kit/ coverage/ htmlcov/ .nyc_output/ .coverage.* *.tsbuildinfo
    *.o *.a *.so *.dylib *.dll *.exe *.class *.jar
"""
# Only of files that are ignored anyway: a project may well keep sources in `build` or `vendor`.
BUILD_OUTPUT = tuple(_BUILT.split())
# Data and documents in these folders may be what the brief asked for.
OUTPUT_FOLDERS = ("build/", "_build/", "dist/", "target/")
_RESULTS = ".csv .tsv .jsonl .parquet .sqlite .db .xlsx .docx .pptx .pdf .ipynb .zip .tar.gz .tgz .whl"
RESULTS = tuple(_RESULTS.split())

# A virtual environment or a cache, such as Cargo's `target`, is known by these whatever its name.
_TAGS = ("/pyvenv.cfg", "/CACHEDIR.TAG")


def options(folders: Iterable[str]) -> list[str]:
    """For `git ls-files`: what is neither tracked, ignored, generated nor in one of `folders`."""
    return ["--others", "--exclude-standard", *(f"--exclude={pattern}" for pattern in patterns(folders))]


def patterns(folders: Iterable[str]) -> list[str]:
    return [*GENERATED, *(f"/{escaped(folder)}" for folder in folders)]


def escaped(path: str) -> str:
    return re.sub(r"([\\*?\[ ])", r"\\\1", path)


def tagged(paths: list[str]) -> list[str]:
    return [path.rpartition("/")[0] for path in paths if path.endswith(_TAGS)]


def without_tagged(paths: list[str]) -> list[str]:
    return outside(paths, tagged(paths))


def rules_below(file: Path, folders: tuple[str, ...]) -> list[str]:
    """The rules of an ignore file, rewritten to mean the same in a copy of a folder further down."""
    if not file.is_file():
        return []
    rules = []
    for line in os.fsdecode(file.read_bytes()).removeprefix("\ufeff").splitlines():
        sign, pattern = ("!", line[1:]) if line.startswith("!") else ("", line)
        if line.startswith("#") or "/" not in pattern.rstrip("/ "):
            rules.append(line)
        else:
            rules += [f"{sign}/{rest}" for rest in _descend(pattern.removeprefix("/"), folders)]
    return rules


def _descend(pattern: str, folders: tuple[str, ...]) -> list[str]:
    if not folders:
        return [pattern] if pattern else []
    first, _, rest = pattern.partition("/")
    if first == "**":
        return _descend(pattern, folders[1:]) + _descend(rest, folders)
    return _descend(rest, folders[1:]) if fnmatchcase(folders[0], first) else []
