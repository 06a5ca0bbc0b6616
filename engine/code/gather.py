"""The code that a model would ask for first, found before its first call."""

import asyncio
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from itertools import accumulate, groupby
from weakref import WeakKeyDictionary

from engine.code.generated import generated
from engine.code.project import PathIndex, Project, folder, stem
from engine.code.relevance import CALLED_BY_THE_TEST, CONSTRUCTORS, Clues, Relevance
from engine.code.syntax import SUFFIXES, WORD, Definition, Source, is_test, language
from engine.workspace.workspace import Workspace

_POOL = 600  # the files that are read and searched for the brief's words
_GREP_UP_TO = 15_000  # beyond this many files, git grep takes seconds
_LIMITS = {"each": 600_000, "total": 5_000_000}
_SUSPECTS = 4
_STUBS = (".pyi", ".d.ts")
_LOG = re.compile("change(log|s)|history|news", re.I)
_SET_UP = re.compile(r"setUp(Class)?|setup(_method)?")
_latest: WeakKeyDictionary[Workspace, PathIndex] = WeakKeyDictionary()  # the next is derived from it


@dataclass(frozen=True)
class Excerpt:
    path: str
    lines: int
    parts: list[tuple[int, str]]  # the first line's number, from 1, and the exact text
    test: bool


@dataclass(frozen=True)
class Suspect:
    """A function that may be at fault."""

    path: str
    name: str
    header: str
    body: str  # without its docstring
    score: float

    @property
    def code(self) -> str:
        return self.header + self.body

    @property
    def is_one_line(self) -> bool:
        return len(self.body.strip().splitlines()) == 1


@dataclass(frozen=True)
class Gathered:
    excerpts: list[Excerpt]
    outline: str
    suspects: list[Suspect]  # likeliest first


async def gather(
    workspace: Workspace, commit: str, brief: str, failure: str, room: int, clean: Callable[[str], str]
) -> Gathered:
    """The same arguments give the same bytes. `room` covers the parts, their paths and the outline."""
    entries = await workspace.regular_files(commit)
    index = await asyncio.to_thread(_latest.get(workspace, PathIndex()).updated, list(entries))
    _latest[workspace] = index
    project, clues = Project(index, clean), await asyncio.to_thread(Clues, brief, failure)
    symbols = [symbol for symbol in clues.symbols if len(symbol) > 3]
    search = symbols and _POOL < len(entries) <= _GREP_UP_TO
    holders = set(await workspace.containing(commit, symbols)) if search else set()
    wanted = await asyncio.to_thread(_pool, project, clues, holders)
    for _ in range(4):  # imports may lead out of the pool
        contents = await workspace.read_many({path: entries[path] for path in wanted}, **_LIMITS)
        project.asked.update(wanted)
        project.missing.clear()
        await asyncio.to_thread(project.add, contents)
        relevance = await asyncio.to_thread(Relevance, project, clues)
        if not (wanted := list(project.missing)[:100]):
            break
    return await asyncio.to_thread(_present, project, relevance, room)


def _pool(project: Project, clues: Clues, holders: set[str]) -> list[str]:
    """The likeliest files, judged by their paths alone."""
    named = {
        path
        for name in [*clues.paths, *(name for name, _ in clues.frames)]
        for path in project.named(name)[:2]
    }
    near = {folder(path) for path in named}
    terms = clues.terms[:20]
    words = re.compile("|".join(map(re.escape, terms)) or "$^")
    shared = {
        home: len(words.findall(home.lower())) + (home in near) - home.count("/") / 100
        for home in project.folders
    }
    # Where no file stands out, each ranks as its folder does, so only the best of those folders count.
    marked, wanted, room = near | {folder(path) for path in holders}, set(), _POOL
    for home in sorted(shared, key=lambda home: -shared[home]):
        paths = project.folders[home]
        if room > 0:
            room -= sum(path[path.rfind(".") :].lower() in SUFFIXES for path in paths)
        elif home not in marked:
            names = "\n".join(paths).replace(f"{home}/", "/").lower()
            if not any(term in names for term in terms):
                continue
        wanted.add(home)
    ranks = {}
    for home in filter(wanted.__contains__, project.folders):
        for path in project.folders[home]:
            name = path[len(home) :].lower()
            rank = 100 * (path in named) + 10 * (path in holders) + 2 * len(words.findall(name))
            ranks[path] = -(rank + shared[home] + (2 if name[name.rfind(".") :] in SUFFIXES else 0))
    return [path for path in sorted(ranks, key=ranks.__getitem__)[:_POOL] if not generated(path)]


def _size(text: str) -> int:
    return len(text.encode())


def _lines_of(source: Source, found: Definition) -> set[int]:
    """A definition under its classes' headers. A large class is only its header and fields."""
    lines = set(range(found.start, found.end))
    if found.members and len(lines) > 25:
        fields = [
            n for member in found.members if member.kind == "value" for n in range(member.start, member.end)
        ]
        lines = {*range(found.head, found.body), *(fields if len(fields) < 15 else ())}
    while parent := found.parent:
        lines.update(range(parent.head, parent.body))
        lines.update(
            n for one in parent.members if _SET_UP.fullmatch(one.short) for n in range(one.start, one.end)
        )
        found = parent
    return lines


def _long_docstring(source: Source, found: Definition) -> set[int]:
    """Its lines after the first paragraph. A small model would copy them, slowly."""
    span = range(found.body, found.code - 1)
    if not span or len(source.lines[found.code - 1].strip()) > 3:  # the closing quotes must stand alone
        return set()
    rest = range(next((n for n in span if not source.lines[n].strip()), span.stop), span.stop)
    return set(rest) if sum(len(source.lines[n]) for n in rest) > 200 else set()


def _with_imports(source: Source, lines: set[int], every: bool) -> set[int]:
    used = set(WORD.findall("".join(source.lines[n] for n in lines))) | {"*"}
    imports = (one for one in source.imports if every or not one.names or used & set(one.names))
    return lines | {
        n for one in imports if every or one.end - one.start < 15 for n in range(one.start, one.end)
    }


def _present(project: Project, relevance: Relevance, room: int) -> Gathered:
    ample = room >= 15_000
    outline_room = min(2500, room // (16 if ample else 20))
    shown: dict[str, set[int]] = {}
    costs: dict[str, int] = {}

    def show(path: str, lines: set[int]) -> bool:
        lines = lines | shown.get(path, set())
        cost = _size(path) + 20 + _size("".join(project.source(path).lines[n] for n in lines))
        if fits := bool(lines) and sum(costs.values()) - costs.get(path, 0) + cost <= room - outline_room:
            shown[path], costs[path] = lines, cost
        return fits

    def show_start(path: str, start: int, most: int) -> None:
        lines = project.source(path).lines
        sizes = accumulate(map(_size, lines[start:]))
        show(path, {n for n, size in enumerate(sizes, start) if size <= most})

    wants: list[tuple[float, str, Definition | None]] = [(s, p, d) for (p, d), s in relevance.scores.items()]
    wants += [(score, path, None) for path, score in relevance.files.items()]
    wants = [want for want in wants if project.texts.get(want[1]) and (ample or not want[1].endswith(_STUBS))]
    wants.sort(key=lambda want: -want[0])

    def bar(path: str, found: Definition | None) -> float:
        """A slow model pays for every byte, so with little room a longer text must matter more."""
        source = project.source(path)
        own = _lines_of(source, found) - _long_docstring(source, found) if found else set()
        size = sum(_size(source.lines[n]) for n in own)
        return wants[0][0] * (0.24 if ample else 0.42 if not found else min(0.22 + size / 4000, 0.56))

    best: dict[str, float] = {}
    functions: dict[str, Suspect] = {}
    for score, path, found in (want for want in wants if want[0] >= bar(*want[1:])):
        source = project.source(path)
        best.setdefault(path, score)
        if found:
            lines = _lines_of(source, found)
            if ample and score >= 0.7 and _size(source.text(found)) <= room // 8:
                lines.update(range(found.start, found.end))
            if not ample:
                lines -= _long_docstring(source, found)
            weight = score * (1.5 if relevance.files.get(path, 0) >= 0.8 else 1)
            for one in () if is_test(path) else (found, *found.members):
                if one.kind == "function" and one.end - 1 in lines:
                    header, body = source.lines[one.start : one.body], source.lines[one.code : one.end]
                    own = one is found or one.short in CONSTRUCTORS
                    suspect = Suspect(
                        path, one.name, "".join(header), "".join(body), weight * (1 if own else 0.5)
                    )
                    functions[one.name] = max(
                        suspect, functions.get(one.name, suspect), key=lambda s: s.score
                    )
            fits = show(path, _with_imports(source, lines, every=False)) or show(path, lines)
            if not fits and score >= 0.75 and _size(source.text(found)) > room - outline_room:
                show_start(path, found.start, (room - outline_room - sum(costs.values())) * 3 // 4)
            continue
        for line in relevance.lines.get(path, []):
            show(path, set(range(len(source.lines))[max(line - 5, 0) : line + 5]))
        if score >= 0.8 and not source.definitions:
            log = _LOG.fullmatch(stem(path))  # its newest entries show the form
            if log or not show(path, set(range(len(source.lines)))):
                show_start(path, 0, min(800, room // 8) if log else room // 4)
    for path, score in best.items():
        source = project.source(path)
        named = relevance.files.get(path, 0) >= 0.8
        alone = named and path not in shown
        limit = room // (
            2
            if alone or (named and ample)
            else 4
            if named or (ample and score >= 0.45)
            else 8
            if score >= 0.45
            else 30
        )
        size = _size(project.texts[path])
        whole = size <= limit or costs.get(path, 0) >= 0.8 * size
        if not (whole and not _LOG.fullmatch(stem(path)) and show(path, set(range(len(source.lines))))):
            if alone:
                for found in source.top[:8]:
                    show(path, _with_imports(source, _lines_of(source, found), every=False))
            if ample and score >= 0.45 and path in shown:
                show(path, _with_imports(source, set(), every=True))
    spare = room - outline_room - sum(costs.values())
    for path, lines in shown.items():  # blank lines between two parts join them
        text = project.source(path).lines
        for n in sorted(lines):
            gap = next((k for k in range(2, 4) if n + k in lines), 0)
            between = "".join(text[n + 1 : n + gap])
            if not between.strip() and len(between) <= spare:
                lines.update(range(n + 1, n + gap))
                spare -= len(between)
    excerpts = [_excerpt(path, project.source(path), shown[path]) for path in best if path in shown]
    matches = sorted((p for p in relevance.matches if language(p)), key=lambda path: -relevance.matches[path])
    others = [path for path in dict.fromkeys([*(want[1] for want in wants), *matches]) if path not in shown]
    others.sort(key=is_test)
    outline = _outline(project, others, outline_room if shown else min(2500, room // 5))
    return Gathered(excerpts, outline, _suspects([*functions.values()], relevance.clues.symbols))


def _suspects(functions: list[Suspect], named: list[str]) -> list[Suspect]:
    """A one-line wrapper, or what only the test leads to, is less likely at fault than what it calls."""

    def likelihood(one: Suspect) -> float:
        called = (other.name.rpartition(".")[2] for other in functions if other.name != one.name)
        calls = any(f"{name}(" in one.body for name in called)
        weight = 1.3 if one.name.rpartition(".")[2] in named else 1.0
        if calls and (one.is_one_line or (weight, one.score) == (1, CALLED_BY_THE_TEST)):
            weight *= 0.6
        return one.score * weight + min(len(one.code), 500) / 2500

    ranked = sorted(functions, key=likelihood, reverse=True)[:_SUSPECTS]
    # One that the brief names leaves room only for strong rivals.
    share = 0.6 if ranked and ranked[0].name.rpartition(".")[2] in named else 0.3
    return [one for one in ranked if likelihood(one) >= share * likelihood(ranked[0])]


def _excerpt(path: str, source: Source, lines: set[int]) -> Excerpt:
    runs = (
        [n for _, n in run] for _, run in groupby(enumerate(sorted(lines)), lambda pair: pair[1] - pair[0])
    )
    parts = [(run[0] + 1, "".join(source.lines[run[0] : run[-1] + 1])) for run in runs]
    return Excerpt(path, len(source.lines), parts, is_test(path))


def _outline(project: Project, others: list[str], room: int) -> str:
    counts: Counter[str] = Counter()
    for home, paths in project.folders.items():
        counts["/".join(home.split("/")[:2]) or "."] += len(paths)
    folders = [f"{home}/ ({count})" for home, count in counts.most_common(max(room // 100, 2))]
    more = [f"and {len(counts) - len(folders)} more folders"] if len(counts) > len(folders) else []
    lines = [", ".join(sorted(folders) + more)]
    for path in others[:12]:
        names = list(
            dict.fromkeys(f.name for f in project.source(path).top if f.kind in ("function", "class"))
        )
        lines.append(f"{path}: {', '.join(names[:8])}{', …' if names[8:] else ''}" if names else path)
    lines.insert(4, ", ".join(path for path in project.folders.get("", [])[:20] if stem(path)))
    kept = ""
    for line in map(project.clean, lines):
        kept += f"{line}\n" if line and _size(kept + line) < room else ""
    return kept.rstrip()
