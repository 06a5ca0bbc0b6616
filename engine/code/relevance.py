"""How much a job needs each file and definition. 1 is for what the brief or the failure names outright."""

import math
import re
from collections import Counter
from functools import lru_cache

from engine.code import failures
from engine.code.project import Project, folder, stem
from engine.code.syntax import WORD, Definition, is_test, language

Item = tuple[str, Definition]

CALLED_BY_THE_TEST = 0.9
_COMMON = re.compile(
    "the|and|for|that|this|with|from|when|should|must|not|but|are|was|has|have|does|doesn|into|than|then|them|they|its"
    "|also|only|any|all|each|can|will|would|which|what|where|how|why|there|their|instead|now|please|make|add|fix|bug"
    "|fail(s|ing|ed|ure)?|tests?|pass(es)?|wrong|broken|returns?|gives?|gets?|new|use|code|file|function|method|self"
    "|assert|def|like|one|some|such|too|you|out|been|being|more|other|about|after|before|still|just|work|works|change"
)
_DOCUMENT = re.compile("readme|changelog|contributing|news", re.I)
CONSTRUCTORS = ("__init__", "constructor", "initialize", "new", "__call__")


@lru_cache(maxsize=50_000)
def _roots(word: str) -> tuple[str, ...]:
    parts = (part.lower() for part in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_]+|\d+", word))
    return tuple(
        re.sub(r"(?<=\w{3})(ing|ed|ies|es|e|y|(?<!s)s)$", "", p)
        for p in parts
        if len(p) > 2 and not _COMMON.fullmatch(p)
    )


def terms(text: str) -> list[str]:
    """Words without their endings, and the words inside names."""
    return list(dict.fromkeys(root for word in WORD.findall(text) for root in _roots(word)))


class Clues:
    """What the brief and the failure say, cut to a bounded amount."""

    def __init__(self, brief: str, failure: str) -> None:
        self.brief = brief = brief if len(brief) < 12_000 else f"{brief[:9000]}\n{brief[-3000:]}"
        tokens = list(dict.fromkeys(token.rstrip("./:-") for token in re.findall(r"[\w./:@-]+", brief)))
        self.paths = [t.split(":")[0] for t in tokens if re.search(r"\w[./]\w|^[A-Z]+$|file$", t)][:80]
        marked = set(
            WORD.findall(" ".join(re.findall(r"`[^`\n]+`|\w+\(|\w+ (?=module|function|method|class)", brief)))
        )
        inner = set(re.findall(r"(?<=[a-z,] )[A-Z][a-z]\w+|\w+(?=(?:\.|::)\w)|(?<=\w[.:])\w+", brief))
        self.symbols = [
            word
            for word in dict.fromkeys(WORD.findall(brief))
            if word in marked | inner or re.search(r"_|[a-z][A-Z]", word)
        ][:40]
        self.terms = terms(brief)[:60]
        self.tests = failures.failed_tests(failure)[:8]
        self.frames = [*failures.frames(failure)[:60], *failures.frames(brief)[:20]]
        self.causes = "\n".join(failures.causes(failure)[:8])


class Relevance:
    def __init__(self, project: Project, clues: Clues) -> None:
        self.project, self.clues = project, clues
        self.files: dict[str, float] = {}  # wanted as a whole
        self.scores: dict[Item, float] = {}
        self.lines: dict[str, list[int]] = {}  # named by a frame, outside every definition
        self.failing: list[Item] = []
        self._lower = {path: text.lower() for path, text in project.texts.items()}
        self._weights: dict[str, float] = {}
        self._visible: dict[str, list[str]] = {}
        self.matches = {
            path: sum(self.weight(t) * ((t in text) + 2 * (t in stem(path).lower())) for t in clues.terms)
            / (1 + math.log1p(len(text) / 50_000))
            for path, text in self._lower.items()
        }
        self._failure()
        self._named()
        self._words()
        self._neighbours()

    def weight(self, term: str) -> float:
        if term not in self._weights:
            count = sum(term in text for text in self._lower.values())
            self._weights[term] = math.log(1 + len(self._lower) / count) if count else 0
        return self._weights[term]

    def _raise(self, item: Item, score: float) -> None:
        self.scores[item] = max(score, self.scores.get(item, 0))

    def _want(self, path: str, score: float) -> None:
        self.files[path] = max(score, self.files.get(path, 0))

    def _defining(self, word: str, paths: list[str]) -> list[Item]:
        holders = [path for path in paths if word in self.project.text(path)][:25]
        return [
            (p, found) for p in holders for found in self.project.source(p).definitions if found.short == word
        ]

    def _fit(self, items: list[Item], wanted: list[str]) -> dict[Item, float]:
        """How well each definition matches, best first. Words that most of them hold count little."""
        texts = {
            item: self.project.source(item[0]).text(item[1]).lower() for item in items if not item[1].members
        }
        rarity = {
            t: math.log(1 + len(texts) / n)
            for t in wanted
            if (n := sum(t in text for text in texts.values()))
        }
        fits = {}
        for item, text in texts.items():
            name = terms(item[1].name)
            inside = sum(weight for t, weight in rarity.items() if t in text) / (
                1 + math.log1p(len(text) / 2000)
            )
            titled = sum(rarity.get(t, 1) for t in name if t in wanted)
            fits[item] = inside + 2 * titled * sum(t in wanted for t in name) / (len(name) or 1)
        return {item: fits[item] for item in sorted(fits, key=lambda item: -fits[item]) if fits[item]}

    def _best(self, items: list[Item], wanted: list[str], score: float, most: int) -> list[Item]:
        fits = self._fit(items, wanted)
        best = list(fits)[:most]
        for n, item in enumerate(best):
            self._raise(item, score * (fits[item] / fits[best[0]]) ** 2 * 0.85**n)
        return best

    def _all(self, paths: list[str]) -> list[Item]:
        return [(path, found) for path in paths for found in self.project.source(path).definitions]

    def _failure(self) -> None:
        project, clues = self.project, self.clues
        frames = [(paths[0], line) for name, line in clues.frames if len(paths := project.named(name)) == 1]
        framed = list(dict.fromkeys(path for path, _ in frames))
        hits = [(path, found) for path, line in frames if (found := project.at(path, line))]
        tests = [path for path in project.texts if is_test(path)]
        for name in clues.tests:
            short = re.split(r" [›>] " if " " in name else r"::|\.", name)[-1]
            named = self._defining(short, framed) or self._defining(short, tests)
            named.sort(key=lambda item: (item not in hits, item[1].name not in name.replace("::", ".")))
            self.failing += [item for item in named[:1] if item not in self.failing and not item[1].members]
        self.failing = (self.failing or list(dict.fromkeys(item for item in hits if is_test(item[0]))))[:4]
        inner = [item for item in dict.fromkeys(hits) if item not in self.failing and not is_test(item[0])][
            :12
        ]
        # Python prints the innermost frame last, and the others first.
        for n, item in enumerate(inner[::-1] if inner and inner[0][0].endswith(".py") else inner):
            self._raise(item, max(0.95 * 0.7**n, 0.3))
            self._follow(item, 0.6 * 0.6**n, clues.terms, 1)
        for path, line in frames[:10]:
            if not project.at(path, line) and path in project.texts:
                self.lines.setdefault(path, []).append(line - 1)
                self._want(path, 0.6)
        for n, (path, test) in enumerate(self.failing):
            score = 0.4 * 0.7 ** (n - 1) if n else 1
            self._raise((path, test), score)
            source = project.source(path)
            failed = "".join(
                "".join(source.lines[line - 1 : line])
                for p, line in frames
                if p == path and test.start < line <= test.end
            )
            wanted = [*clues.terms, *terms(f"{test.name} {failed} {clues.causes}")][:90]
            self._follow(
                (path, test),
                score * (0.6 if inner else CALLED_BY_THE_TEST),
                wanted,
                3,
                f"{failed} {clues.brief}",
            )
            # A test is often named after what it tests, however many calls away that is.
            title = set(terms(test.short))
            near = [
                p
                for p in project.visible(path)
                if not is_test(p) and any(t in self._lower.get(p, "") for t in title)
            ]
            titled = [
                o for o in self._all(near) if title and title <= set(terms(o[1].name)) and not o[1].members
            ]
            for item in titled if len(titled) <= 2 else ():
                self._raise(item, score * 0.55)

    def _follow(self, item: Item, score: float, wanted: list[str], depth: int, focus: str = "") -> None:
        """Score what a definition uses. The names in `focus`, such as a failed assertion, matter most."""
        if not depth or score < 0.15:
            return
        (path, found), project = item, self.project
        source = project.source(path)
        code = "".join(source.lines[found.start : found.body] + source.lines[found.code : found.end])
        code = re.sub(r"""(?m)"[^"\n]*"|'[^'\n]*'|(#|//) .*""", "", code)
        words = list(dict.fromkeys(WORD.findall(code)))[:120]
        bare, attributes = set(re.findall(r"(?<![.\w])\w+", code)), set(re.findall(r"(?:\.|::)(\w+)", code))
        if path not in self._visible:
            self._visible[path] = [p for p in project.visible(path) if is_test(path) or not is_test(p)]
        bound = {name: (one, old) for one in source.imports for name, old in one.names.items()}
        open_scope = "*" in bound or not path.endswith((".py", ".js", ".ts", ".tsx"))
        family = {*words, *(WORD.findall(source.lines[found.parent.head]) if found.parent else ())}
        used: dict[Item, float] = {}
        for word in words:
            one, name = bound.get(word, (None, word))
            options = [
                (p, other)
                for p, other in self._defining(name, self._visible[path])
                if other is not found and (other.kind != "value" or not other.parent or p == path)
                if (word in attributes and (p != path or other.parent))
                or (
                    word in bare
                    and not other.parent
                    and (p == path or one or open_scope or stem(p) == "conftest")
                )
                or (path.endswith((".java", ".rb")) and p == path)
            ]
            if one and not options and not path.endswith(".py"):  # a module that is itself the function
                options = [
                    o
                    for o in self._all(project.targets(path, one))
                    if re.match(r"module\.exports\b|export default", project.source(o[0]).lines[o[1].head])
                ]
            direct = [o for o in options if o[0] == path or (one and o[0] in project.targets(path, one))]
            owned = [o for o in options if "." in o[1].name and o[1].name.split(".")[0] in family]
            plain = [o for o in options if not o[1].parent]
            options = (
                (owned if word in attributes else []) or (direct if word in bare else []) or plain or options
            )
            for option in options if len(options) <= 3 else ():
                titled = terms(word) and set(terms(word)) <= set(terms(found.name))
                pointed = not focus or titled or re.search(rf"\b{word}\b", focus)
                guess = "." in option[1].name and option not in owned
                used[option] = (
                    (1 if pointed else 0.6)
                    * (0.7 if guess else 1)
                    * (1.2 if titled and focus else 1)
                    / len(options) ** 0.5
                )
        # A test exercises something, so the likeliest of what it calls gets the full score.
        top = max((share for (p, _), share in used.items() if not is_test(p)), default=1) if focus else 1.1
        for other, share in used.items():
            helper = is_test(other[0])
            worth = score * min(share / top, 1) * (1 if helper or focus else min(1, (3 / len(used)) ** 0.5))
            if worth > self.scores.get(other, 0) and other not in self.failing:
                self._enter(other, worth, wanted, depth - 1, helper)

    def _enter(self, item: Item, score: float, wanted: list[str], depth: int, helper: bool = False) -> None:
        """A large class stands for its constructor and the members that match."""
        path, found = item
        self._raise(item, score)
        reached = [item]
        if found.members and found.end - found.start > 25:
            members = [(path, member) for member in found.members if member.kind == "function"]
            own = [term for term in wanted if term not in terms(found.name)]
            reached = self._best(members, own, score * 0.9, 4)
            for member in members:
                if member[1].short in CONSTRUCTORS:
                    self._raise(member, score * (0.5 if reached else 0.9))
        for other in reached:
            self._follow(other, self.scores[other] * (0.9 if helper else 0.7), wanted, depth)

    def _named(self) -> None:
        project, clues = self.project, self.clues
        for token in clues.paths:
            paths = project.named(token)
            if not paths and "." in token:
                paths = project.module(token) or project.module(token.rpartition(".")[0])
            for path in paths if len(paths) <= 2 else ():
                self._want(path, 1)
        for path in project.folders.get("", []):
            if _DOCUMENT.fullmatch(stem(path)) and re.search(rf"\b{stem(path)}\b", clues.brief, re.I):
                self._want(path, 0.8)
        taken = {stem(path) for path in self.files} | {
            part for path in self.files for part in path.split("/")
        }
        ranked = sorted(
            (p for p in project.texts if language(p)),
            key=lambda p: (p not in self.files, is_test(p), -self.matches[p]),
        )
        for word in clues.symbols:
            options = self._defining(word, ranked)
            options = [o for o in options if not is_test(o[0]) or word.lower().startswith("test")]
            owned = [o for o in options if "." in o[1].name and o[1].name.split(".")[0] in clues.symbols]
            options = (
                [o for o in owned or options if o[0] in self.files]
                or owned
                or [o for o in options if not o[1].parent]
                or options
            )
            if word in taken and not any(o[0] in self.files for o in options):
                continue
            for option in options if len(options) <= 3 else ():
                guess = option[1].parent and not owned and option[0] not in self.files
                self._enter(option, (0.5 if guess else 0.95) / len(options) ** 0.5, clues.terms, 1)
            modules = [p for p in project.stems.get(word, []) if language(p)]
            if not options and len(modules) == 1:
                self._want(modules[0], 0.9)
        if any(not any(word in text for text in project.texts.values()) for word in clues.symbols):
            self._examples()

    def _examples(self) -> None:
        """The brief names something new, so a typical definition of each named file shows how to write it."""
        for path in [path for path, score in self.files.items() if score >= 0.9][:3]:
            top = [found for found in self.project.source(path).top if found.kind in ("function", "class")]
            for found in sorted(top, key=lambda found: found.end - found.start)[len(top) // 2 :][:1]:
                for part in (found, *found.members):
                    self._raise((path, part), 0.6)

    def _words(self) -> None:
        """Where something is named, words only choose inside its files. Otherwise they are all there is."""
        wanted = self.clues.terms
        for path in [path for path in self.files if self.files[path] > 0.8][:12]:
            self._best(self._all([path]), wanted, 0.5 if any(p == path for p, _ in self.scores) else 0.9, 6)
        anchors = [path for path, score in self._strongest().items() if score >= 0.45 and not is_test(path)]
        ranked = sorted(
            (p for p in self.matches if self.matches[p] and language(p) and not is_test(p)),
            key=lambda p: -self.matches[p],
        )
        if anchors:
            self._best(self._all(anchors[:6]), wanted, 0.3 if self.failing else 0.45, 3)
            covered = {t for t in wanted if any(t in self._lower.get(path, "") for path in anchors)}
            rare = [
                t for t in wanted if t not in covered and self.weight(t) > math.log(len(self._lower) / 3 + 1)
            ]
            titled = [
                o
                for o in self._all([p for p in ranked[:8] if any(t in self._lower[p] for t in rare)])
                if set(terms(o[1].short)) & set(rare)
            ]
            self._best(titled, rare, 0.3, 2)
            return
        for item in self._best(self._all(ranked[:10]), wanted, 0.8, 5)[:2]:
            self._follow(item, self.scores[item] * 0.55, wanted, 1)
        if (
            not self.scores
            and not self.files
            and (best := max(self.matches, key=self.matches.__getitem__, default=""))
            and self.matches[best]
        ):
            self._want(best, 0.5)

    def _strongest(self) -> dict[str, float]:
        best = dict(self.files)
        for (path, _), score in self.scores.items():
            best[path] = max(score, best.get(path, 0))
        return dict(sorted(best.items(), key=lambda pair: -pair[1]))

    def _neighbours(self) -> None:
        """The few imports, and the tests, of the files most likely to change."""
        project = self.project
        strong = [(p, score) for p, score in self._strongest().items() if score >= 0.7 and not is_test(p)]
        for path, score in strong[:3]:
            imports = [p for p in project.imports(path) if folder(p) == folder(path) or stem(p) != "__init__"]
            for other in imports if len(imports) <= 2 and not self.failing else ():
                self._want(other, score * 0.5)
            best = [
                item for item in sorted(self.scores, key=lambda item: -self.scores[item]) if item[0] == path
            ][:2]
            for item in best:
                self._follow(item, self.scores[item] * 0.55, self.clues.terms, 1)
            if self.failing or not language(path):
                continue
            names = [found.name.split(".")[0] for _, found in best[:1]]
            users = Counter(
                {
                    p: text.count(name)
                    for name in names
                    for p, text in project.texts.items()
                    if is_test(p) and language(p)
                }
            )
            for test in project.tests_of(path) or [p for p, count in users.most_common(1) if count]:
                self._want(test, score * 0.5)
                wanted = [*terms(" ".join(found.name for _, found in best)), *self.clues.terms]
                tests = [item for item in self._all([test]) if item[1].kind == "function"]
                tests = [
                    t for t in tests if any(name in project.source(test).text(t[1]) for name in names)
                ] or tests
                for item in self._best(tests, wanted, score * 0.5, 2) or tests[:1]:
                    self._raise(item, score * 0.25)
