"""Merging a model's code block into a file, without losing what the block leaves out."""

import re
import textwrap
from collections import Counter
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from pathlib import PurePosixPath

from engine.code.blocks import indentation, placeholder, read_block, without_placeholders
from engine.code.syntax import WORD, Definition, Import, Source, is_test, language, parse, split_lines

_RECEIVER = re.compile(r"\(\s*&?(mut )?(self|cls)\b")
# Definitions that share a name and are not versions of each other.
_VARIANT = re.compile(r"\.(?:setter|deleter)\b|\boverload\b|\b[gs]et (?=\w+\()")
_DECORATOR = re.compile(r"\s*(@|#\[)")


@dataclass
class Merged:
    text: str
    replaced: list[str] = field(default_factory=list)
    added: list[str] = field(default_factory=list)
    kept: list[str] = field(default_factory=list)  # definitions that the block left out
    ignored: list[str] = field(default_factory=list)  # examples and copied tests, by name or first line


def left_out(path: str, before: str, after: str) -> list[str]:
    """The definitions that writing `after` removes. A removed class stands for its members."""
    names = {found.name for found in parse(path, after, check=False).definitions}
    lost = (found for found in parse(path, before, check=False).definitions if found.name not in names)
    return list(dict.fromkeys(found.name for found in lost if not found.parent or found.parent.name in names))


def home(block: str, files: dict[str, str]) -> str:
    """The one file that defines most of what the block defines. Source goes before a test that it copies."""
    ranks = {}
    for path, text in files.items():
        new = read_block(path, block)
        names = {found.short for found in new.definitions}
        shared = [found for found in parse(path, text, check=False).definitions if found.short in names]
        if shared:
            code = {found.short for found in shared if found.kind != "value"}
            lines = {line.strip() for line in new.lines} & {line.strip() for line in split_lines(text)}
            ranks[path] = (bool(code), not is_test(path), len(code), len(lines))
    best = [path for path, rank in ranks.items() if rank == max(ranks.values())]
    return best[0] if len(best) == 1 else ""


def merge(path: str, before: str, block: str) -> Merged:
    """Raises ValueError with advice for the model. It parses, so call it in a thread."""
    if not block.strip():
        raise ValueError(f"The block for {path} is empty.")
    ending = "\r\n" if before.count("\r\n") * 2 > before.count("\n") else "\n"
    block = block.removeprefix("\ufeff").replace("\r\n", "\n").rstrip("\n") + "\n"
    old = parse(path, before.removeprefix("\ufeff"))
    if not language(path) or not before.strip():
        if line := placeholder(before, block):
            raise ValueError(f"`{line}` leaves part of {path} out. Send the whole file.")
        if len(old.lines) > 5 and len(block) * 2 < len(before):
            raise ValueError(f"The block would drop most of {path}. Send the whole file.")
        return Merged(block.replace("\n", ending))
    new, partial = without_placeholders(path, old, block)
    if new.error and not old.error:
        raise ValueError(f"The block for {path} does not parse ({new.error}). Send complete definitions.")
    merger = _Merger(path, old, new, partial)
    merged = merger.run(ending)
    merged.text = ("\ufeff" if before.startswith("\ufeff") else "") + merged.text
    lost, error = left_out(path, before, merged.text), "" if old.error else parse(path, merged.text).error
    if lost or error:
        problem = f"it would remove {', '.join(lost)}" if lost else f"the result does not parse ({error})"
        raise ValueError(
            f"The block does not fit {path}: {problem}. Send whole definitions, in their classes."
        )
    return merged


def likeness(one: str, other: str) -> float:
    first, second = (re.findall(r"\w+|\S", text)[:1000] for text in (one, other))
    return SequenceMatcher(None, first, second, autojunk=False).ratio()


def _abridged(docstring: list[str], before: list[str]) -> bool:
    """Whether it is missing, cut short or much shorter than it was."""
    now, was = (" ".join(WORD.findall("".join(lines))) for lines in (docstring, before))
    return was.startswith(now) or len(now) < 0.7 * len(was)


def _header(source: Source, found: Definition) -> str:
    return "".join(source.lines[found.head : found.body])


def _bare(source: Source, found: Definition) -> str:
    return textwrap.dedent("".join(source.lines[found.head : found.end]).replace("\r\n", "\n")).strip()


class _Merger:
    def __init__(self, path: str, old: Source, new: Source, partial: bool) -> None:
        self.path, self.old, self.new = path, old, new
        self.result = Merged("")
        self.edits: list[tuple[int, int, list[str]]] = []
        self.import_edits: list[tuple[int, int, list[str]]] = []  # these go first where edits meet
        self.pairs: dict[Definition, Definition] = {}  # the block's, and the file's
        self.dropped = ""  # the text of what was ignored
        code = {found.name for found in old.top if found.kind in ("function", "class")}
        lines = {line.strip() for line in old.lines} - {""}
        most = len(lines & {line.strip() for line in new.lines}) * 2 >= len(lines) - 1
        self.whole = not partial and (code <= {found.name for found in new.top} if code else most)

    def run(self, ending: str) -> Merged:
        self._scope(self.new.top, None)
        self._imports()
        if self.result.ignored and not self.edits and not self.pairs:
            raise ValueError(
                f"The block defines nothing for {self.path}. Send the whole function, or the whole file."
            )
        seen = set(self.pairs.values())
        around = {found.parent for found in seen}
        self.result.kept = [
            found.name
            for found in self.old.definitions
            if found not in seen | around and (not found.parent or found.parent in seen | around)
        ]
        text, at = "", 0
        for start, end, lines in sorted(self.import_edits + self.edits, key=lambda edit: edit[:2]):
            if start < at:
                raise ValueError(
                    f"The block changes one place in {self.path} twice. Send each definition once."
                )
            text += "".join(self.old.lines[at:start])
            text += ending if text and not text.endswith("\n") else ""
            text += "".join(lines).replace("\r\n", "\n").replace("\n", ending)
            at = end
        self.result.text = text + "".join(self.old.lines[at:])
        return self.result

    def _scope(self, items: list[Definition], parent: Definition | None) -> None:
        olds = parent.members if parent else self.old.top
        # Equal text pairs first, so that a new overload does not take the place of an old one.
        for exact in (True, False):
            for item in items:
                if item not in self.pairs and (match := self._match(item, olds, exact, not parent)):
                    self.pairs[item] = match
        for n, item in enumerate(items):
            later = [self.pairs[other] for other in items[n + 1 :] if other in self.pairs]
            earlier = [self.pairs[other] for other in items[:n] if other in self.pairs]
            if item in self.pairs:
                self._replace(item, self.pairs[item])
            elif item.kind == "statement" and _bare(self.new, item) in ("", "...", "pass"):
                continue
            elif self._stray(item, items, parent, bool(later)):
                self.result.ignored.append(item.name or _bare(self.new, item).split("\n")[0])
                self.dropped += self.new.text(item)
            else:
                self._add(item, parent, earlier, later)

    def _match(self, item: Definition, olds: list[Definition], exact: bool, loose: bool) -> Definition | None:
        old, new, taken = self.old, self.new, set(self.pairs.values())
        if item.kind == "statement":
            free = [found for found in olds if found.kind == "statement" and found not in taken]
            scores = {found: likeness(_bare(old, found), _bare(new, item)) for found in free}
            best = max(free, key=scores.__getitem__, default=None)
            if best and (scores[best] == 1 or (not exact and self.whole and scores[best] >= 0.5)):
                return best
            return None
        same = [
            found for found in olds if found.short == item.short and (not loose or found.name == item.name)
        ]
        if method := loose and self._is_method(item):
            same = [found for found in same if _RECEIVER.search(_header(old, found))]
        if not same:
            same = [found for found in old.definitions if found.name == item.name and not method]
        if not same and loose and item.kind == "function" and item.short == item.name:
            same = [
                found
                for found in old.definitions
                if (found.short, found.kind) == (item.short, "function") and found.parent
                if method or (not self.whole and likeness(_header(old, found), _header(new, item)) > 0.9)
            ]
        variant = _VARIANT.findall("".join(new.lines[item.start : item.body]))
        ranks = {}
        for found in same:
            alike = variant == _VARIANT.findall("".join(old.lines[found.start : found.body]))
            if (
                found not in taken
                and (alike or not variant)
                and (not exact or _bare(old, found) == _bare(new, item))
            ):
                signature = likeness(_header(old, found), _header(new, item))
                ranks[found] = (
                    signature + likeness(_bare(old, found), _bare(new, item)) + (0.1 if alike else 0)
                )
        best = max(ranks, key=ranks.__getitem__, default=None)
        rivals = [
            found
            for found in ranks
            if best and found.parent != best.parent and ranks[found] > ranks[best] - 0.1
        ]
        if best and rivals and not exact:
            names = ", ".join(found.name for found in [best, *rivals][:5])
            raise ValueError(f"{item.name} could be any of {names}. Send it under its class's first line.")
        return best

    def _is_method(self, item: Definition) -> bool:
        header = _header(self.new, item)
        return item.kind == "function" and bool(
            item.parent or _RECEIVER.search(header) or self.path.endswith(".java")
        )

    def _stray(
        self, item: Definition, items: list[Definition], parent: Definition | None, amid: bool
    ) -> bool:
        if parent:
            return False
        if item.kind in ("function", "class"):
            demo = item.name == "main" and not self.whole and not self.path.endswith(".py")
            test = re.match(r"test_|Test[A-Z_]|tests$", item.short) or re.match(
                r"(it|test|describe)\b", _bare(self.new, item)
            )
            return demo or (bool(test) and not is_test(self.path) and not self.path.endswith(".rs"))
        last = self.old.top[-1] if self.old.top else None
        script = not last or (
            last.kind == "statement" and not re.match(r"if\b|export|try|package|['\"]", _bare(self.old, last))
        )
        if self.whole and (script or amid):
            return False
        if item.kind == "statement":
            return not _bare(self.new, item).startswith("export ")
        users = [
            other for other in items if other is not item and item.short in WORD.findall(self.new.text(other))
        ]
        needed = any(
            other in self.pairs
            or (other.kind in ("function", "class") and not self._stray(other, items, None, False))
            for other in users
        )
        if needed or item.short.isupper() or item.short in WORD.findall("".join(self.old.lines)):
            return not needed and not item.short.isupper() and bool(users)
        text = _bare(self.new, item)
        calls = set(re.findall(r"(\w+)\(", text)) & {
            found.short for found in self.old.definitions + self.new.definitions
        }
        declares = re.search(
            r"=>|^(export|pub|type|struct|enum|interface|module\.exports|exports)\b|\bfunction\b", text
        )
        return not declares and bool(users or calls)

    def _shifted(self, item: Definition, start: int, end: int, indent: str) -> list[str]:
        """The block's lines at the file's depth. One in a string moves only to where the file has it."""
        was, known, lines = (
            indentation(self.new.lines[item.head]),
            {line.rstrip() for line in self.old.lines},
            [],
        )
        for n, line in enumerate(self.new.lines[start:end], start):
            moved = indent + line.removeprefix(was) if line.strip() else line
            fixed = (
                n in self.new.quoted
                and n >= item.code
                and (line.rstrip() in known or moved.rstrip() not in known)
            )
            lines.append(line if fixed or was == indent else moved)
        return lines

    def _replace(self, item: Definition, found: Definition) -> None:
        old, indent, count = self.old, indentation(self.old.lines[found.head]), len(self.edits)

        def put(start: int, end: int, lines: list[str]) -> None:
            if lines and [line.rstrip() for line in lines] != [
                line.rstrip() for line in old.lines[start:end]
            ]:
                self.edits.append((start, end, lines))

        def part(start: int, end: int) -> list[str]:
            return self._shifted(item, start, end, indent)

        def decorators(source: Source, one: Definition) -> int:
            return next(
                (n for n in range(one.start, one.head) if _DECORATOR.match(source.lines[n])), one.head
            )

        # The comment, the decorators and the docstring each stay unless the block has its own.
        was, now = decorators(old, found), decorators(self.new, item)
        if not re.match(
            rf"\W*(file: *)?(\S*/)?{re.escape(PurePosixPath(self.path).name)}\W*$",
            self.new.lines[item.start],
            re.I,
        ):
            put(found.start, was, part(item.start, now))
        put(was, found.head, part(now, item.head))
        header = part(item.head, item.body)
        if exported := re.match(r"\s*((export( default)?|pub(\(\w+\))?) )", old.lines[found.head]):
            header[0] = (
                header[0] if re.match(r"\s*(export|pub)\b", header[0]) else exported[0] + header[0].lstrip()
            )
        if found.kind == item.kind == "class" and found.members:
            if not set(WORD.findall("".join(header))) <= set(WORD.findall(_header(old, found))):
                put(found.head, found.body, header)
            put(found.body, found.code, part(item.body, item.code))
            if not item.members and item.end == item.body and not re.search(r"\.\.\.|pass", header[-1]):
                put(found.head, found.end, header)
        else:
            doc, before = part(item.body, item.code), old.lines[found.body : found.code]
            if item.end > item.body and _abridged(doc, before):
                doc = before
            put(found.head, found.end, header + doc + part(item.code, item.end))
        if len(self.edits) > count:
            self.result.replaced.append(found.name or _bare(old, found).split("\n")[0])
        if found.kind == "class" and found.members:
            self._scope(item.members, found)
        else:
            self.pairs.update(
                {inner: same for inner in item.members for same in found.members if same.name == inner.name}
            )

    def _add(
        self, item: Definition, parent: Definition | None, earlier: list[Definition], later: list[Definition]
    ) -> None:
        old = self.old
        if not parent and self._is_method(item):
            classes = [found for found in old.definitions if found.kind == "class" and found.members]
            owners = [found.parent for found in earlier + later if found.parent] or (
                classes if len(classes) == 1 else []
            )
            if not owners:
                raise ValueError(
                    f"{item.name} is a new method of no known class. Send it under its class's first line."
                )
            parent = owners[0]
        olds = parent.members if parent else old.top
        earlier, later = (
            [o for f in side for o in olds if o.start <= f.start < o.end] for side in (earlier, later)
        )
        code = [found for found in olds if found.kind in ("function", "class")]
        gap = ["\n"] * (
            0 if item.kind in ("value", "statement") else 2 if self.path.endswith(".py") and not parent else 1
        )
        lines = self._shifted(
            item, item.start, item.end, indentation(old.lines[olds[0].head]) if parent else ""
        )
        uses = set(WORD.findall(_bare(self.new, item))) & {found.short for found in olds}
        if item.kind == "value" and code and not earlier and not uses:
            at, lines = (
                code[0].start,
                [*lines, "\n", *([] if parent or not self.path.endswith(".py") else ["\n"])],
            )
        elif later and not earlier:
            at, lines = later[0].start, lines + (gap or ["\n"])
        else:
            anchor = earlier[-1:] or code[-1:] or olds[-1:]
            at, lines = anchor[0].end if anchor else len(old.lines), gap + lines
        self.edits.append((at, at, lines))
        self.result.added.append(
            f"{parent.name}.{item.short}" if parent else item.name or lines[len(gap)].strip()
        )

    def _imports(self) -> None:
        old, known = (
            self.old,
            [
                one
                for one in self.old.imports
                if not indentation(self.old.lines[one.start]) or self.path.endswith(".go")
            ],
        )
        bound = {name for one in known for name in one.names} - {"*"}
        defined = {found.short for found in old.top + self.new.top}
        body = Counter(WORD.findall("".join(self.new.text(item) for item in self.new.top)))
        dropped = Counter(WORD.findall(self.dropped))
        for one in self.new.imports:
            names = set(one.names) or set(WORD.findall(one.module)[-1:])
            if any(
                one.module == other.module and set(one.names) <= set(other.names) for other in old.imports
            ):
                continue
            fresh = {
                name for name in names - bound - defined if not dropped[name] or body[name] > dropped[name]
            }
            covered = (
                o
                for o in known
                if o.names and set(o.names) <= names and (self.whole or o.module == one.module)
            )
            if (other := next(covered, None)) and not names & defined:
                self.edits.append((other.start, other.end, self.new.lines[one.start : one.end]))
                self.result.replaced.append(other.text)
            elif fresh:
                text = one.text.rstrip()
                for name in sorted(names - fresh):
                    entry = rf"(\w+ as )?(?<![\w.]){re.escape(name)}\b"
                    text = re.sub(rf"{entry},\s*|,\s*{entry}", "", text, count=1)
                self._add_import(text, known)
            else:
                self.result.ignored.append(one.text)

    def _add_import(self, text: str, known: list[Import]) -> None:
        lines = self.old.lines
        if known and "__future__" not in text:
            at, indent = known[-1].end, indentation(lines[known[-1].start])
        else:
            opening = [
                found.end
                for found in self.old.top[:1]
                if re.match(r"""r?['"]|package\b""", _bare(self.old, found))
            ]
            first = [*(found.start for found in self.old.top[:1]), *(one.start for one in known[:1])]
            at, indent = opening[0] if opening else min(first, default=len(lines)), ""
        keyword = "import " if self.path.endswith(".go") and not indent else ""
        self.import_edits.append((at, at, [f"{indent}{keyword}{text}\n"]))
        self.result.added.append(text)
