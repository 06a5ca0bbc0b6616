"""What a test run's output says: which tests failed, where, and why."""

import re

_ESCAPE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_TEST = re.compile(
    r"^_{2,} (?:ERROR at \w+ of )?(\S.*?) _{2,}$|^(?:FAILED|ERROR) \S+?::(\S+)|^(?:FAIL|ERROR): (\w+)"
    r"|^\s*--- FAIL: (\w+)|^---- (\S+) stdout"
    r"|^\s*(?:●|✖|not ok \d+ -?|FAIL .* >|\d+\)) ?(.+?)(?: \([\d.]+ ?ms\))?$"
    r"|^\[ERROR\] +([\w.]+).*(?:<<<|:\d+ )"
)
_CAUSE = re.compile(
    r"^[E>] |^\s*>\s*\d+ \||^\s*[\w.]*(Error|Exception)\b|\bpanic(ked at|:)|^\s*error(\[\w+\])?:"
    r"|^\s*\S+\.go:\d+:"
    r"|(?i:^\s*[-+]?\s*(assert(ion)?|expected|received|actual|left|right|got|want)\b)|^\s*self\.assert"
)
_SUMMARY = re.compile(
    r"\b\d+ (failed|failing|errors?)\b|^FAILED \(|^Tests run:|\] Tests run:|^. fail +\d|^FAIL\s"
)
_FRAME = re.compile(r'File "([^"]+)", line (\d+)|(?<![\w./@-])([\w./@-]+\.\w{1,4}):(\d+)')
_FOREIGN = re.compile(
    r"site-packages/|node_modules/|/lib/python\d|\.cargo/|/rustc/|/pkg/mod/|\bnode:|<frozen|org\.junit"
)
_NOISE = re.compile(
    r"^[\s=_~^.-]*$|^(\S+ )?[.FEsxX]+\s*(\[ *\d+%\])?$|^=+ [\w ]*(starts|FAILURES|ERRORS|info) =+$"
    r"|\bPASSED\b|\.\.\. ok$"
    r"|^-+ generated xml|^(platform|rootdir|configfile|plugins|cachedir|testpaths|collect(ed|ing))\b"
    r"|^\s*(ok|PASS|--- PASS:|=== RUN|✓|✔)\s"
    r"|^\s*(Compiling|Finished|Running|Download\w+|duration_ms:|# Subtest:"
    r"|\[INFO\]|TAP version|note: run with)"
)
_ASIDE = re.compile(r"(?ms)^=+ (warnings summary|slowest[^\n=]*) =+$.*?(?=^=|\Z)")


def _lines(output: str) -> list[str]:
    if len(output) > 400_000:
        output = f"{output[:300_000]}\n{output[-100_000:]}"
    lines = (line.rstrip()[:400] for line in _ASIDE.sub("", _ESCAPE.sub("", output)).split("\n"))
    return [
        line
        for line in lines
        if not _NOISE.search(line) and (not _FOREIGN.search(line) or _CAUSE.search(line))
    ]


def failed_tests(output: str) -> list[str]:
    """As the runner names them, first failure first."""
    found = (match[match.lastindex or 0] for line in _lines(output) if (match := _TEST.match(line)))
    return list(dict.fromkeys(re.sub(r"\[.*", "", name).strip() for name in found))


def frames(output: str) -> list[tuple[str, int]]:
    """Paths and line numbers, but for those of installed libraries."""
    found = (match for line in _lines(output) for match in _FRAME.finditer(line))
    return list(dict.fromkeys((match[1] or match[3], int(match[2] or match[4])) for match in found))


def causes(output: str) -> list[str]:
    return [line for line in _lines(output) if _CAUSE.search(line)]


def failure_digest(output: str, room: int) -> str:
    """The lines that say most about the failure, in their order, within `room` bytes."""
    lines, ranks = _lines(output), {}
    failures, cause = 0, -9
    summary = [n for n, line in enumerate(lines) if _SUMMARY.search(line)][-1:]
    for n, line in enumerate(lines):
        named = bool(_TEST.match(line))
        failures += named
        cause = n if _CAUSE.search(line) else cause
        level = 0 if named or cause == n else 1 if n - cause <= 4 or _FRAME.search(line) else 4
        # Before any named failure, the end of the output says most.
        ranks[n] = (
            (-1, 0)
            if n in summary
            else (level + min(max(failures, 1), 3), n if failures or not level else -n)
        )
    kept, seen = [], set()
    for n in sorted(ranks, key=ranks.__getitem__):
        size = len(lines[n].encode(errors="replace")) + 1
        if size > room and ranks[n][0] > 4:
            break
        if size <= room and (lines[n] not in seen or ranks[n][0] == 1):
            kept.append(n)
            seen.add(lines[n])
            room -= size
    return "\n".join(lines[n] for n in sorted(kept))
