"""Code as spans, by what each token is."""

from collections.abc import Iterator

from pygments.token import Token

from crewlet_tui.console.text.lines import Span

_CODE = {
    Token.Comment: "muted italic",
    Token.Keyword: "keyword",
    Token.Operator.Word: "keyword",
    Token.Name.Tag: "keyword",
    Token.Name.Function: "bold",
    Token.Name.Class: "bold",
    Token.Name.Builtin: "code",
    Token.Name.Decorator: "code",
    Token.Literal: "string",
    Token.Generic.Inserted: "done",
    Token.Generic.Deleted: "error",
}


def highlight(code: str, language: str) -> Iterator[Span]:
    """A lexer is slow to load, so the first use of a language belongs off the event loop."""
    from pygments.lexers import get_lexer_by_name
    from pygments.util import ClassNotFound

    try:
        lexer = get_lexer_by_name(language, stripnl=False, ensurenl=False)
    except ClassNotFound:
        yield code, ""
        return
    for token, text in lexer.get_tokens(code):
        yield text, next((_CODE[kind] for kind in reversed(token.split()) if kind in _CODE), "")
