"""The definitions and imports of a source file. Lines count from 0, and a span's end is the line after it."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from posixpath import splitext
from typing import TYPE_CHECKING, Literal, NamedTuple

if TYPE_CHECKING:
    from ast_grep_py import SgNode

Kind = Literal["function", "class", "value", "statement"]


class Language(NamedTuple):
    """The kinds are the grammar's node kinds, as regular expressions. A class is whatever has members."""

    grammar: str
    suffixes: str
    functions: str
    classes: str
    values: str
    imports: str
    shared_folder: bool = False  # files of one folder see each other without an import


_SCRIPT = (
    "(generator_)?function_(declaration|signature)|method_definition",
    "(abstract_)?class_declaration|internal_module",
    r"(lexical|variable|interface|type_alias|enum)_declaration|(public_)?field_definition|assignment_expression",
    "import_statement",
)
_C = (
    "function_definition|preproc_function_def",
    "class_specifier|namespace_definition",
    "(field_)?declaration|type_definition|preproc_def|(struct|enum|union)_specifier",
    "preproc_include",
)
LANGUAGES = (
    Language("python", ".py .pyi", "function_definition", "class_definition", "assignment", r"\w*import\w*"),
    Language("javascript", ".js .jsx .mjs .cjs", *_SCRIPT),
    Language("typescript", ".ts .mts .cts", *_SCRIPT),
    Language("tsx", ".tsx", *_SCRIPT),
    Language(
        "go", ".go", "(function|method)_declaration", "", "(type|var|const)_declaration", "import_spec", True
    ),
    Language(
        "rust", ".rs", "function(_signature)?_item|macro_definition", "(impl|trait|mod)_item",
        "(struct|enum|union|type|const|static)_item", "use_declaration",
    ),
    Language(
        "java", ".java", "(method|constructor)_declaration", "(class|interface|record)_declaration",
        "(field|constant|enum|local_variable)_declaration", "import_declaration", True,
    ),
    Language("c", ".c", *_C, True),
    Language("cpp", ".h .cc .cpp .cxx .hh .hpp", *_C, True),
    Language("ruby", ".rb", "(singleton_)?method", "class|module", "assignment", ""),
)  # fmt: skip
SUFFIXES = {suffix: row for row in LANGUAGES for suffix in row.suffixes.split()}
_WRAPPERS = {"decorated_definition", "export_statement", "expression_statement", "template_declaration"}
_LEADING = re.compile(r"\w*comment|decorator|attribute_item")
_LOADS = re.compile(
    r"""(const|let|var)\s[^=]+=\s*require\(['"][^()]+\)[\w.;]*$|require(_relative)?[ (]['"]"""
    r"""|export\s[^=()]*\sfrom\s+['"]|(pub\S* )?mod \w+;"""
)
_TEST_CALL = re.compile(r"""(?:RSpec\.)?(describe|context|suite|it|test)(?:\.\w+)?[ (]\s*(['"`])(.+?)\2""")
_KEYWORDS = {
    "import",
    "export",
    "from",
    "use",
    "pub",
    "crate",
    "mod",
    "static",
    "type",
    "const",
    "let",
    "var",
}
_TEST_PATH = re.compile(
    r"(^|/)(tests?|specs?|__tests__)/|(^|/)(test_[^/]*|conftest\.py|tests?\.\w+)$|([._](test|spec)|Tests?)\.\w+$"
)
WORD = re.compile(r"[^\W\d]\w*")


@dataclass(eq=False)
class Definition:
    name: str  # with its classes' names before it, as in Schema.load
    short: str
    kind: Kind
    start: int  # with its comment and decorators
    head: int  # its own first line
    body: int  # after its signature
    code: int  # after its docstring
    end: int
    parent: Definition | None = field(default=None, repr=False)
    members: list[Definition] = field(default_factory=list)


class Import(NamedTuple):
    start: int
    end: int
    text: str
    module: str
    names: dict[str, str]  # the name here, and the name in the module


@dataclass
class Source:
    lines: list[str]
    top: list[Definition] = field(default_factory=list)  # with the statements that define nothing
    imports: list[Import] = field(default_factory=list)
    quoted: set[int] = field(default_factory=set)  # lines that begin inside a string
    error: str = ""  # why it does not parse

    @property
    def definitions(self) -> list[Definition]:
        return [found for found in _walk(self.top) if found.kind != "statement"]

    def text(self, found: Definition) -> str:
        return "".join(self.lines[found.start : found.end])


def language(path: str) -> Language | None:
    return SUFFIXES.get(splitext(path)[1])


def is_test(path: str) -> bool:
    return bool(_TEST_PATH.search(path))


def split_lines(text: str) -> list[str]:
    """Unlike `splitlines`, this counts lines as git and the parser do."""
    return re.findall(r"[^\n]*\n|[^\n]+", text)


def parse(path: str, text: str, *, check: bool = True) -> Source:
    """A file in no known language has lines and nothing else. `check` fills in `error` and `quoted`."""
    source = Source(split_lines(text))
    if row := language(path):
        from ast_grep_py import SgRoot  # 45 MB of grammars, which most commands never need

        text = text.removeprefix("\ufeff").encode(errors="replace").decode()
        root = SgRoot(text, row.grammar).root()
        source.top = _members(root.named_children(), row, source, None)
        if check:
            source.error = _error(root, row, text)
            strings = root.find_all(pattern="$A", regex="^[rRbBfF#]*[\"'`](?s:.*)\n")
            spans = (_span(node) for node in strings if "string" in node.kind())
            source.quoted = {line for start, end in spans for line in range(start + 1, end)}
    return source


def _error(root: SgNode, row: Language, text: str) -> str:
    if row.grammar == "python":  # the grammar forgives wrong indentation
        try:
            ast.parse(text)
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            return f"line {getattr(error, 'lineno', 1)}: {getattr(error, 'msg', error)}"
        return ""
    # The parser stands an empty node in for a missing token.
    missing = (node for node in root.find_all(regex="^$") if not node.is_named())
    bad = root.find(kind="ERROR") or next(missing, None)
    return f"line {_span(bad)[0] + 1}: invalid syntax" if bad else ""


def _walk(definitions: list[Definition]) -> Iterator[Definition]:
    for found in definitions:
        yield found
        yield from _walk(found.members)


def _span(node: SgNode) -> tuple[int, int]:
    where = node.range()
    return where.start.line, where.end.line + (1 if where.end.column else 0)


def _members(
    nodes: list[SgNode], row: Language, source: Source, parent: Definition | None
) -> list[Definition]:
    found: list[Definition] = []
    lead, last = None, parent.code if parent else 0
    for node in nodes:
        start, end = _span(node)
        if _LEADING.fullmatch(node.kind()):
            if start >= last and not re.match(r"#!|//!", node.text()):
                lead = lead if lead is not None and start == last else start
            last = max(last, end)
            continue
        first = lead if lead is not None and start <= last else start
        lead, last = None, end
        if node.kind() == "import_declaration" and row.imports == "import_spec":
            source.imports += map(_import, node.find_all(kind=row.imports))
        elif re.fullmatch(row.imports, node.kind()) or _LOADS.match(node.text()):
            source.imports.append(_import(node))
        else:
            found.append(_definition(node, first, row, source, parent))
    return found


def _definition(
    outer: SgNode, start: int, row: Language, source: Source, parent: Definition | None
) -> Definition:
    node, end = outer, _span(outer)[1]
    while node.kind() in _WRAPPERS and (inner := [c for c in node.named_children() if c.kind() != "comment"]):
        node = inner[-1]
    kinds: dict[Kind, str] = {"function": row.functions, "class": row.classes, "value": row.values}
    kind: Kind = next((k for k, known in kinds.items() if re.fullmatch(known, node.kind())), "statement")
    name, block = _name(node) if kind != "statement" else "", node.field("body")
    if "call" in node.kind() and (test := _TEST_CALL.match(node.text())):
        kind, name = "function" if test[1] in ("it", "test") else "class", test[3]
        block = node.find(any=[{"kind": "body_statement" if row.grammar == "ruby" else "statement_block"}])
    kind = kind if name else "statement"
    head = _span(node if outer.kind() == "decorated_definition" else outer)[0]
    while head < end - 1 and re.fullmatch(r"\s*@\w+(\(.*\))?\s*", source.lines[head]):
        head += 1
    inside = block.named_children() if block else []
    body = code = head + 1
    if block and (opener := block if block.text().startswith("{") else block.prev()):
        while opener.kind() == "comment" and (earlier := opener.prev()):
            opener = earlier
        body = code = _span(opener)[0] + 1
    if row.grammar == "python" and inside and re.match(r"""[ru]?['"]""", inside[0].text()):
        code = _span(inside.pop(0))[1]
    owner = parent.name.split(" for ")[-1].removeprefix("impl ") if parent else ""
    if receiver := node.field("receiver") if row.grammar == "go" else None:
        owner = WORD.findall(receiver.text().split("[")[0])[-1]
    qualified = f"{owner}.{name}" if owner and name else name
    short = name if " " in name else re.split(r"\.|::", name)[-1]
    found = Definition(qualified, short, kind, start, head, body, code, end, parent)
    if kind == "class" and inside and _span(inside[0])[0] >= body:
        # A comment above the first member may lie outside the block.
        before = [c for c in node.named_children() if c.kind() == "comment" and _span(c)[0] >= code]
        nodes = sorted([*before, *inside], key=_span)
        found.members = _members(nodes, row, source, found)
    elif kind == "statement":
        found.members = [_definition(n, _span(n)[0], row, source, parent) for n in _nested(node, row, 6)]
    return found


def _nested(node: SgNode, row: Language, depth: int) -> Iterator[SgNode]:
    """Functions and classes under an `if`, an include guard or a module's wrapper function."""
    for child in node.named_children() if depth else ():
        if re.fullmatch(f"{row.functions}|{row.classes}|decorated_definition", child.kind()):
            yield child
        elif _span(child)[1] - _span(child)[0] > 1:
            yield from _nested(child, row, depth - 1)


def _name(node: SgNode) -> str:
    if node.kind() == "impl_item":
        names = (part.text().split("<")[0] for part in (node.field("trait"), node.field("type")) if part)
        return f"impl {' for '.join(names)}"
    if node.kind().endswith("_declaration") and not node.field("name"):
        parts = (
            c for c in node.named_children() if re.search("_(spec|spec_list|alias|declarator)$", c.kind())
        )
        node = next(parts, node)
        node = node.named_children()[0] if node.kind().endswith("_list") and node.named_children() else node
    if node.kind() == "qualified_identifier":
        return node.text()
    if named := node.field("name") or node.field("left") or node.field("property"):
        return named.text()
    inner = node.field("declarator")
    return (_name(inner) or inner.text()) if inner else ""


def _import(node: SgNode) -> Import:
    text = re.sub(r"(?m)\s(#|//) .*", "", node.text())
    if quoted := re.search(r"""['"<]([^'">]+)['">]""", text):
        module, rest = quoted[1], re.split(r"""=|['"<]|^#|^require""", text)[0]
    else:
        named = re.search(r"(?:from|import|use|mod)\s+(?:static\s+)?([\w.:]+)", text)
        module, rest = named[1] if named else "", re.sub(r"^from\s+\S+", "", text)
    pairs = re.findall(r"([\w$]+|\*)(?![\w.:])(?:\s+as\s+(\w+))?", rest)
    return Import(
        *_span(node), node.text(), module, {new or old: old for old, new in pairs if old not in _KEYWORDS}
    )
