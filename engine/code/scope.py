"""Whether a brief is about tests that failed before the run. If it is not, nobody pays to mend them."""

import re
from collections.abc import Collection, Mapping

from engine.code.reports import short_name
from engine.code.syntax import WORD, language, parse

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
    brief: str, failing: Collection[str], tests: Mapping[str, str], changed: Mapping[str, str], mended: bool
) -> bool:
    """`tests` are the files that hold the failing tests, and `changed` the run's other files, by path.

    `mended` says that the run made some other test pass.
    """
    sentences = re.split(r"(?<=[.;!?])\s+|\n|, (?=but)", brief)
    brief = "\n".join(s for s in sentences if not (_SETS_ASIDE.search(s) and re.search("test", s, re.I)))
    names = {short_name(name) for name in failing}
    if _ABOUT_TESTS.search(brief) or names & {word for word in WORD.findall(brief) if "test" in word.lower()}:
        return True
    if _KEEPS_BEHAVIOUR.match(brief):
        return False
    paths = r"\S+\.(py|[cm]?[jt]sx?|rs|go|java|rb|md)\b"
    subject = re.sub(rf"(^\W*|[.:\n] *|\b(and|please) ){_NEW_WORK}\b(?!\()|{paths}", " ", brief, flags=re.I)
    if any(_stems(subject) & _stems(name) for name in names):
        return True
    functions = _functions(changed)
    if named := functions.keys() & set(WORD.findall(subject)):
        bodies = [text for name, text in _functions(tests).items() if name in names]
        callers = {name for name, text in functions.items() if named & set(WORD.findall(text))}
        if bodies:
            return any((named if mended else callers) & set(WORD.findall(body)) for body in bodies)
    is_a_bug_report = not re.match(rf"\W*(please )?{_NEW_WORK}\b(?!\()", brief, re.I)
    return (is_a_bug_report or bool(named)) and not mended and any(map(language, changed))


def _functions(files: Mapping[str, str]) -> dict[str, str]:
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
