"""Finding the pages or memories that share most words with a text."""

import json
import re
from itertools import islice

from store.database import Store
from store.table import R, table

MOST_TERMS = 48
# Thai and Lao, Burmese, Khmer, kana, Han, and Hangul, whose particles are joined to their words.
_UNSPACED = re.compile(
    "[\\u0e00-\\u0eff\\u1000-\\u109f\\u1780-\\u17ff\\u3040-\\u30ff\\u3400-\\u9fff\\uac00-\\ud7a3]+"
)
_COMMON = frozenset(
    re.findall(
        r"\w+",
        "a about all also an and any are as at be been but by can could did do does for from had has have how"
        " i if in into is it its me my no not of on or our please s should so t that the their them then"
        " there these they this to us was we were what when where which who why will with would you your",
    )
)


async def search(
    store: Store, kind: type[R], text: str, where: str, *parameters: object, limit: int
) -> list[R]:
    """The records that share most with the text, best first. Its words are quoted, so none is syntax."""
    text, mapping = text[:20_000].lower(), table(kind)
    if _UNSPACED.search(text):  # the index takes a whole clause for one word, so the records are read
        shared = "SELECT count(*) FROM json_each(?) WHERE title LIKE value OR body LIKE value"
        patterns = json.dumps([f"%{piece}%" for piece in _pieces(text)])
        return await store.find(
            kind,
            f"{where} AND ({shared})",
            *parameters,
            patterns,
            patterns,
            order=f"({shared}) DESC, rowid DESC",
            limit=limit,
        )
    words = dict.fromkeys(re.findall(r"[^\s!-/:-@\[-`{-~\x00-\x1f]+", text))
    terms = islice((word for word in words if word not in _COMMON), MOST_TERMS)
    query = store.scrub(" OR ".join(f'"{term}"' for term in terms))
    if not query:
        return []
    index = f"{mapping.name}_text"
    hits = f"SELECT rowid AS hit, bm25({index}, 3, 1) AS score FROM {index} WHERE {index} MATCH ?"
    rows = await store.rows(
        f"{mapping.select} JOIN ({hits}) ON hit = {mapping.name}.rowid WHERE {where}"
        f" ORDER BY score, hit DESC LIMIT {limit}",
        query,
        *parameters,
    )
    return [mapping.record(row) for row in rows]


def _pieces(text: str) -> list[str]:
    """The words that are set apart, and each pair of neighbouring characters in the rest."""
    words = [word for word in re.findall(r"[^\W_]{2,}", _UNSPACED.sub(" ", text)) if word not in _COMMON]
    pairs = [run[at : at + 2] for run in _UNSPACED.findall(text) for at in range(max(1, len(run) - 1))]
    return [*dict.fromkeys(words)][:MOST_TERMS] + [*dict.fromkeys(pairs)][: 2 * MOST_TERMS]
