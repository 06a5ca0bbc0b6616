"""Text that a terminal shows and never obeys, with nothing hidden in it."""

import re
import unicodedata

# Letters and marks that draw nothing: fillers, the grapheme joiner, tags and rare variation selectors.
_BLANK = re.compile("[\u034f\u115f\u1160\u17b4\u17b5\u2065\u3164\uffa0\U000e0000-\U000e0fff]")
_HIDDEN_CATEGORIES = frozenset({"Cc", "Cf", "Cs", "Zl", "Zp"})
_JOINERS = "\u200c\u200d"
_SUSPECT = re.compile("[^\t\n -~]")


def literal(text: str) -> str:
    """Newline and tab stay. Other controls become symbols such as ␛, and invisible characters escapes."""
    return _SUSPECT.sub(_show, text.replace("\r\n", "\n"))


def _show(match: re.Match[str]) -> str:
    char = match[0]
    code = ord(char)
    if code < 0x20:
        return chr(0x2400 + code)
    if code == 0x7F:
        return "␡"
    if not _hides(match):
        return char
    return f"\\u{code:04x}" if code <= 0xFFFF else f"\\U{code:08x}"


def _hides(match: re.Match[str]) -> bool:
    char = match[0]
    before = match.string[match.start() - 1 : match.start()]
    if char in _JOINERS:  # emoji and many scripts need one, but only after a character of theirs
        return before.isascii() or _invisible(before)
    if "\ufe00" <= char <= "\ufe0f":  # one selects a glyph; a row of them can carry a message
        return "\ufe00" <= before <= "\ufe0f"
    return _invisible(char)


def _invisible(char: str) -> bool:
    return unicodedata.category(char) in _HIDDEN_CATEGORIES or _BLANK.match(char) is not None
