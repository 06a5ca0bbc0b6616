"""Whether a brief is about tests that failed before the run. If it is not, nobody pays to mend them."""

import re
from collections.abc import Collection, Mapping

from engine.code.reports import short_name
from engine.code.syntax import WORD, language, parse

Files = Mapping[str, str]  # their text, by path

_TESTS = r"(tests?|specs?|suite|build|ci)"
_ABOUT_TESTS = re.compile(
    rf"\b(failing|broken|red|fix( the| all| our)*) (\w+ )?{_TESTS}\b"
    rf"|\b{_TESTS} (\w+ )?(fails?|failing|failures?|pass|green|red|broken)\b",
    re.I,
)
_SETS_ASIDE = re.compile(
    r"\b(ignore|leave|known|unrelated|already|never mind|still pass|(don't|do not) (fix|touch|worry))\b", re.I
)
_KEEPS_BEHAVIOUR = re.compile(
    r"\W*(please )?(document|rename|refactor|move|reformat"
    r"|\w+ (\w+ ){0,2}(docstring|comment|typo|readme|docs)s?)\b",
    re.I,
)
_NEW_WORK = "(add|implement|create|write|build|update|upgrade|remove|delete|support|change)"
_PLAIN_WORDS = re.compile(
    r"(test|should|return|work|with|when|that|and|the|for|not|from|all|can|has|are|was|new|old|case|value|fix"
    r"|fail|failing|broken|bug|function|does|into|this|one|two)s?"
)


def asks_for(
    brief: str, failing: Collection[str], tests: Files, old_code: Files, new_code: Files, mended: bool
) -> bool:
    """`tests` hold the failing tests, and the code is the files that the run changed.

    `mended` says that the run has made some other test pass.
    """
    sentences = re.split(r"(?<=[.;!?])\s+|\n|, (?=but)", brief)
    brief = "\n".join(s for s in sentences if not (_SETS_ASIDE.search(s) and re.search("test", s, re.I)))
    names = {short_name(name) for name in failing}
    if is_about_tests(brief) or names & {word for word in WORD.findall(brief) if "test" in word.lower()}:
        return True
    if _KEEPS_BEHAVIOUR.match(brief):
        return False
    paths = r"\S+\.(py|[cm]?[jt]sx?|rs|go|java|rb|md)\b"
    subject = re.sub(rf"(^\W*|[.:\n] *|\b(and|please) ){_NEW_WORK}\b(?!\()|{paths}", " ", brief, flags=re.I)
    if any(_stems(subject) & _stems(name) for name in names):
        return True
    before, functions = _functions(old_code), _functions(new_code)
    called = {
        word for name, text in _functions(tests).items() if name in names for word in WORD.findall(text)
    }
    named = functions.keys() & set(WORD.findall(subject))
    if named & called or mended:
        return bool(named & called)
    # The run has nothing to show for itself, so a weaker link will do.
    at_stake = named | {
        name for name, text in functions.items() if text.strip() != before.get(name, "").strip()
    }
    if any(at_stake & set(WORD.findall(text)) for name, text in functions.items() if name in called):
        return True
    return not called if named else is_a_bug_report(brief) and any(map(language, new_code))


def is_about_tests(brief: str) -> bool:
    return bool(_ABOUT_TESTS.search(brief))


def is_a_bug_report(brief: str) -> bool:
    return not re.match(rf"\W*(please )?{_NEW_WORK}\b(?!\()", brief, re.I) and not _KEEPS_BEHAVIOUR.match(
        brief
    )


def _functions(files: Files) -> dict[str, str]:
    found: dict[str, str] = {}
    for path, text in files.items():
        source = parse(path, text, check=False)
        for one in source.definitions:
            if one.kind == "function":
                found[one.short] = found.get(one.short, "") + source.text(one)
    return found


def _stems(text: str) -> set[str]:
    words = (word.lower() for word in re.findall(r"[A-Z][a-z]{2,}|[a-z]{3,}", text))
    return {
        re.sub(r"(?<=\w{3})(ing|ed|es|e|s)$", "", word) for word in words if not _PLAIN_WORDS.fullmatch(word)
    }
