"""The files of a commit that have been read, and where their names and imports lead."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache

from engine.code.generated import generated
from engine.code.syntax import Definition, Import, Source, is_test, language, parse

_INDEXES = ("__init__", "index", "mod", "lib")
_NEVER = re.compile(
    r"/((node_modules|_?vendor(ed)?|third_party|site-packages|dist|\.venv)/|(AGENTS|CLAUDE)\.md$)"
)
_Groups = Mapping[str, Sequence[str]]


def stem(path: str) -> str:
    return path.rpartition("/")[2].partition(".")[0]


def folder(path: str) -> str:
    return path.rpartition("/")[0]


@dataclass(frozen=True)
class PathIndex:
    """The paths that are worth reading, in order, by stem and by folder."""

    paths: list[str] = field(default_factory=list)  # with those that are not
    stems: _Groups = field(default_factory=dict)
    folders: _Groups = field(default_factory=dict)

    def updated(self, paths: list[str]) -> "PathIndex":
        """The same as a new index of these paths, for the cost of those that have come or gone."""
        if paths == self.paths:
            return self
        differing = set(paths).symmetric_difference(self.paths)
        toggled = [path for path in differing if path.isprintable() and not _NEVER.search(f"/{path}")]
        folders = sorted(_regrouped(self.folders, folder, toggled).items(), key=lambda item: item[1][0])
        return PathIndex(paths, _regrouped(self.stems, stem, toggled), dict(folders))


def _regrouped(groups: _Groups, key: Callable[[str], str], toggled: Collection[str]) -> _Groups:
    changes, new = defaultdict(set), dict(groups)
    for path in toggled:
        changes[key(path)].add(path)
    for name, paths in changes.items():
        if group := paths.symmetric_difference(new.pop(name, ())):
            new[name] = tuple(sorted(group))
    return new


class Project:
    def __init__(self, index: PathIndex, clean: Callable[[str], str]) -> None:
        self.clean = clean
        self.texts: dict[str, str] = {}
        self.asked: set[str] = set()
        self.missing: dict[str, None] = {}  # wanted, and not yet read
        self.stems, self.folders = index.stems, index.folders
        self._sources: dict[str, Source] = {}
        self.imported = cache(self._imported)

    def add(self, contents: dict[str, bytes]) -> None:
        for path, content in contents.items():
            if b"\0" not in content[:8000] and not generated(path, content):
                self.texts[path] = self.clean(content.decode(errors="replace"))

    def text(self, path: str) -> str:
        if path not in self.asked:
            self.missing[path] = None
        return self.texts.get(path, "")

    def source(self, path: str) -> Source:
        if not self.text(path):
            return Source([])
        if path not in self._sources:
            self._sources[path] = parse(path, self.texts[path], check=False)
        return self._sources[path]

    def named(self, name: str) -> list[str]:
        """The files for a path that may have more folders in front, or fewer."""
        name = "/" + name.removeprefix("./")
        paths = self.stems.get(stem(name), [])
        inside = sorted((path for path in paths if name.endswith(f"/{path}")), key=len)
        return inside[-1:] or [path for path in paths if path.endswith(name)]

    def module(self, name: str, origin: str = "") -> list[str]:
        """The files of a module, as `origin` would import it."""
        row, here = language(origin), folder(origin)
        if row and row.grammar == "go":
            homes = [name.split("/", n)[-1] for n in range(name.count("/") + 1)] if "." in name else []
            home = next((home for home in homes if home in self.folders), None)
            return (
                [p for p in self.folders.get(home, []) if p.endswith(".go") and not is_test(p)]
                if home
                else []
            )
        if relative := re.fullmatch(r"(\.+)([\w.]*)", name) if not row or row.grammar == "python" else None:
            name = "./" + "../" * (len(relative[1]) - 1) + relative[2].replace(".", "/")
        if name.startswith("."):
            wanted = posixpath.normpath(posixpath.join("/", here, name))
        else:
            parts = [
                part
                for part in re.split(r"::|/" if "/" in name or name.endswith(".h") else r"::|\.", name)
                if part
            ]
            rust = origin.endswith(".rs")
            wanted = "/" + "/".join(parts[1:] if rust and (len(parts) > 1 or name.endswith("::")) else parts)
            wanted = "/src" if rust and wanted == "/" else wanted.replace("/@/", "/")
        wanted = re.sub(r"\.([cm]?js|h|hpp)$", "", wanted).rstrip("/")
        options = [(path, posixpath.splitext(f"/{path}")[0]) for path in self.stems.get(stem(wanted), [])]
        options += [
            (path, f"/{folder(path)}".rstrip("/"))
            for index in _INDEXES
            for path in self.stems.get(index, [])[:5000]
        ]
        found = [
            path
            for path, module in options
            if (module == wanted if name.startswith(".") else wanted and module.endswith(wanted))
            if language(path) and path != origin
            # `import json` does not mean a package's own json.py.
            if name.startswith(".")
            or not origin.endswith(".py")
            or not self._in_package(module.removesuffix(wanted))
        ]
        return sorted(found, key=lambda path: (-len(posixpath.commonprefix([path, origin])), len(path)))[:1]

    def _in_package(self, home: str) -> bool:
        return bool(home) and f"{home[1:]}/__init__.py" in self.folders.get(home[1:], [])

    def _imported(self, path: str, module: str, names: tuple[str, ...]) -> list[str]:
        inner = module + ("" if module.endswith(".") else ".")
        modules = (
            [p for name in names[:30] if name != "*" for p in self.module(inner + name, path)]
            if path.endswith(".py")
            else []
        )
        if len(modules) < len(names) or not names:
            modules += (
                self.module(module, path)
                or self.module(module.rpartition("::")[0] + "::", path)[: "::" in module]
            )
        return modules

    def targets(self, path: str, one: Import) -> list[str]:
        return self.imported(path, one.module, tuple(one.names.values()))

    def imports(self, path: str) -> list[str]:
        return list(
            dict.fromkeys(p for one in self.source(path).imports[:60] for p in self.targets(path, one))
        )

    def visible(self, path: str) -> list[str]:
        """The files whose names this one can use: what it imports, and what those export again."""
        found = dict.fromkeys([path, *self.imports(path)])
        for _ in range(2):
            for other in list(found)[1:60]:
                if stem(other) in _INDEXES or not self.source(other).definitions:
                    found |= dict.fromkeys(self.imports(other))
        if (row := language(path)) and row.shared_folder:
            homes = dict.fromkeys([folder(path), folder(path).replace("src/test", "src/main")])
            found |= dict.fromkeys(p for home in homes for p in self.folders.get(home, []) if language(p))
        if is_test(path):
            found |= dict.fromkeys(p for p in self.stems.get("conftest", []) if path.startswith(folder(p)))
        return list(found)[:80]

    def tests_of(self, path: str) -> list[str]:
        name = stem(folder(path)) if stem(path) in _INDEXES else stem(path)
        stems = (f"test_{name.lstrip('_')}", f"{name}_test", f"{name}_spec", f"{name}Test", name)
        found = [p for one in stems for p in self.stems.get(one, []) if is_test(p) and language(p)]
        return sorted(found, key=lambda test: -len(set(test.split("/")) & set(path.split("/"))))[:1]

    def at(self, path: str, line: int) -> Definition | None:
        """The innermost definition around a line, which counts from 1."""
        around = [found for found in self.source(path).definitions if found.start < line <= found.end]
        return around[-1] if around else None
