"""Search over briefs, messages, narration, tool calls and artifacts. The second migration keeps the index."""

import asyncio
import re
import sqlite3
import threading
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

from store import schema
from store.database import Store
from store.errors import explain

Kind = Literal["brief", "narration", "tool_call", "artifact", "message"]
MOST_WORDS = 16
LONGEST_WORD = 200
_COMMON = 500  # a short word that begins this many trigrams is found sooner by reading
_BEFORE, _AFTER = 30, 170  # characters of a snippet, around the first word

_SOURCES: dict[Kind, str] = {
    "narration": "SELECT r.id, t.run_id, t.id, r.id, t.seat, r.started_at"
    " FROM rounds r JOIN turns t ON t.id = r.turn_id WHERE r.rowid = ?",
    "tool_call": "SELECT c.id, t.run_id, t.id, r.id, t.seat, max(c.started_at, r.started_at + r.seconds)"
    " FROM tool_calls c JOIN turns t ON t.id = c.turn_id"
    " JOIN rounds r ON r.id = c.phase_id || '.' || c.round WHERE c.rowid = ?",
    "artifact": "SELECT id, run_id, '', '', '', created_at FROM artifacts WHERE rowid = ?",
    "brief": "SELECT id, id, '', '', '', created_at FROM runs WHERE rowid = ?",
    "message": "SELECT id, '', turn_id, '', seat, created_at FROM mails WHERE rowid = ?",
}
# Few enough to read, so they have no index.
_UNINDEXED: dict[Kind, str] = {
    "brief": "(SELECT rowid AS row, brief AS text FROM runs)",
    "message": "(SELECT rowid AS row, text FROM mails)",
}


@dataclass(frozen=True, slots=True)
class Hit:
    """`id` is the record's. A brief or an artifact has no turn, round or seat."""

    kind: Kind
    id: str
    run_id: str
    turn_id: str
    round_id: str
    seat: str
    snippet: str
    at: float


def words_of(text: str) -> list[str]:
    """What a search for `text` looks for."""
    printable = re.sub("[\0\ud800-\udfff]", " ", text)
    return list(dict.fromkeys(word[:LONGEST_WORD] for word in printable.split()))[:MOST_WORDS]


async def search(store: Store, text: str, limit: int = 50) -> list[Hit]:
    """The newest records that contain every word of `text`, in any case, even inside a longer word."""
    if not (words := words_of(text)):
        return []
    unwanted = threading.Event()
    try:
        return await asyncio.to_thread(_search, store.path, words, limit, unwanted)
    except sqlite3.Error as error:
        raise explain(error, store.path) from error
    finally:
        unwanted.set()


def _search(path: Path, words: list[str], limit: int, unwanted: threading.Event) -> list[Hit]:
    """A connection of its own holds up no other read, and stops when the operator types on."""
    hits = []
    with closing(sqlite3.connect(path, timeout=schema.LOCK_WAIT_SECONDS)) as connection:
        connection.set_progress_handler(unwanted.is_set, 20_000)
        connection.text_factory = partial(bytes.decode, errors="replace")  # JSON can spell half a character
        connection.execute("BEGIN")  # one view, though a batch is indexed meanwhile
        for kind, source in _SOURCES.items():
            for row, text in _matches(connection, kind, words, limit):
                for id, run, turn, round, seat, at in connection.execute(source, (row,)):
                    hits.append(Hit(kind, id, run, turn, round, seat, _snippet(text, words[0]), at))
    return sorted(hits, key=lambda hit: hit.at, reverse=True)[:limit]


def _matches(connection: sqlite3.Connection, kind: Kind, words: list[str], limit: int) -> sqlite3.Cursor:
    """The index only narrows the rows down. Whether one matches is decided on its text."""
    tests, patterns = zip(*map(_test, words), strict=True)
    contains = " AND ".join(tests)
    source = _UNINDEXED.get(kind, f"{kind}_text")
    query = "" if kind in _UNINDEXED else _query(connection, kind, words)
    newest = f"SELECT row, text FROM {source} WHERE {contains}"
    if not query:
        return connection.execute(f"{newest} ORDER BY row DESC LIMIT ?", (*patterns, limit))
    return connection.execute(
        f"SELECT * FROM ({newest} AND row > (SELECT last FROM {kind}_indexed) ORDER BY row DESC LIMIT ?)"
        f" UNION ALL SELECT * FROM (SELECT row, t.text FROM (SELECT rowid AS found FROM {kind}_index(?))"
        f" CROSS JOIN {source} t ON row = found WHERE {contains} ORDER BY found DESC LIMIT ?) LIMIT ?",
        (*patterns, limit, query, *patterns, limit, limit),
    )


def _test(word: str) -> tuple[str, str]:
    """LIKE is the faster, but knows the case of ASCII letters only."""
    if all(letter.isascii() or letter.lower() == letter.upper() for letter in word):
        return r"text LIKE ? ESCAPE '\'", "%" + re.sub(r"[%_\\]", r"\\\g<0>", word) + "%"
    cases = ("".join({c for c in (letter, letter.lower(), letter.upper()) if len(c) == 1}) for letter in word)
    return "text GLOB ?", "*" + "".join("^" if case == "^" else f"[{case}]" for case in cases) + "*"


def _query(connection: sqlite3.Connection, kind: Kind, words: list[str]) -> str:
    """An FTS5 query for every row that could match, or "" if the index cannot tell."""
    terms = [_quoted(word[i : i + 3]) for word in words for i in range(len(word) - 2)]
    for word in words:
        # One or two characters are a whole word in Chinese. Short Latin ones narrow little down.
        if len(word) < 3 and (not word.isascii() or (len(word) == 2 and not terms)):
            start = word.lower()
            trigrams = connection.execute(
                f"SELECT term FROM {kind}_trigrams WHERE term >= ? AND term <= ? LIMIT {_COMMON}",
                (start, start + "\U0010ffff"),
            ).fetchall()
            if len(trigrams) < _COMMON:  # the padded word keeps the list from being empty
                terms.append(f"({' OR '.join(_quoted(t) for (t,) in [*trigrams, (word.ljust(3),)])})")
    return " AND ".join(dict.fromkeys(terms))


def _quoted(trigram: str) -> str:
    return '"' + trigram.replace('"', '""') + '"'


def _snippet(text: str, word: str) -> str:
    at = max(0, text.lower().find(word.lower()))
    start, end = max(0, at - _BEFORE), at + _AFTER
    start = max(start, text.find(" ", start, at)) if start else 0
    return "…" * bool(start) + " ".join(text[start:end].split()) + "…" * bool(text[end : end + 3].strip())
