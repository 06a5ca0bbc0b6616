"""What a failed command's output says about its surroundings, as opposed to the code under test."""

import re
from collections.abc import Collection, Iterable

_OFFLINE = re.compile(
    r"connection ?refused|\b(ECONNREFUSED|ENETUNREACH|EAI_AGAIN|ENOTFOUND)\b|network is unreachable"
    r"|name resolution|name or service not known|could ?n.t (resolve|connect)|can.t connect to"
    r"|failed to connect|connection to server .* failed"
    r"|\b(ENOTCACHED|ERR_PNPM_NO_OFFLINE\w+)\b|network (was|access) disabled|(in|for|using) offline mode"
    r"|--offline was specified|the offline mode",
    re.I,
)
# As a shell or Python says it, and not as a failing test may quote it.
_NO_PROGRAM = re.compile(
    r"^\S*sh: (?:line )?\d+: (\S+): (?:command )?not found$|^make\S*: (\S+): No such file"
    r"|^\S+: No module named (pytest|tox|nox|mypy|ruff)$",
    re.M,
)
_NO_MODULE = re.compile(r"No module named '(\w+)'|Cannot find (?:module|package) '([\w@][^']*)'")
_NOT_FETCHED = re.compile(
    r"using offline mode|--offline was specified|disabled by GOPROXY=off|in offline mode|for offline mode"
    r"|node_modules missing|Couldn't find the node_modules state file|but never installed"
)
_LACKS = re.compile(
    r"No such file|ENOENT|[Nn]ot ?[Ff]ound|NOT_FOUND|No module named|ImportError|KeyError|not set\b"
    r"|(Cannot|Could not|Couldn't|Unable to|Failed to) (find|open|read|load|resolve)|does not exist"
    r"|Permission denied|Read-only file system|[Mm]issing|: undefined: |cannot find |no matching files"
)
_ERROR = re.compile(r"error|fatal|fail|cannot|can only", re.I)
_USAGE = re.compile(r"^(npm \S+ )?Usage:.*", re.M | re.S)
# A command that refuses to work without a lock file: the files that would do, and what makes one.
_NEEDS_A_LOCK = (
    (r"\bnpm (ci|clean-install)\b", ("package-lock.json", "npm-shrinkwrap.json"), "npm install"),
    (r"\bpnpm i(nstall)? --frozen-lockfile", ("pnpm-lock.yaml",), "pnpm install"),
    (r"\byarn( install)? --immutable", ("yarn.lock",), "yarn install"),
    (r"\buv sync --(locked|frozen)", ("uv.lock",), "uv sync"),
    (r"\bcargo fetch --locked", ("Cargo.lock",), "cargo fetch"),
)


def is_offline(output: str) -> bool:
    return bool(_OFFLINE.search(output))


def lacks_something(output: str) -> bool:
    return bool(_LACKS.search(output))


def complaints(output: str) -> str:
    """The lines that speak of something missing."""
    return "\n".join(line for line in output.splitlines() if _LACKS.search(line))


def missing_program(output: str) -> str:
    return found[found.lastindex or 0] if (found := _NO_PROGRAM.search(output)) else ""


def cannot_start(exit_code: int | None, output: str, manifests: Iterable[str]) -> bool:
    """Whether a program is missing, or a dependency that one of the project's manifests lists."""
    if exit_code in (126, 127) or _NO_PROGRAM.search(output):
        # `./check.sh` may be what the crew is asked to write.
        script = re.search(r"(?:^|: )([^\s:/][^\s:]*): No such file", output, re.M)
        return not script or "bin/" in script[1] or script[1] == missing_program(output)
    if missing := _NO_MODULE.search(output):
        name = re.escape(missing[1] or missing[2])
        listed = re.compile(rf"""(^\s*["']?|[\[,{{]\s*["']){name}\b""", re.M | re.I)
        own = re.compile(rf"""\bname *= *["']{name.replace("_", "[_-]")}["']""", re.I)  # yet to be written
        return any(listed.search(text) and not own.search(text) for text in manifests)
    return bool(_NOT_FETCHED.search(output))


def wants_a_manifest(output: str) -> bool:
    return bool(re.search(r"package(-lock)?\.json|pyproject\.toml|requirements\.txt|setup\.(py|cfg)", output))


def without_lock_file(command: str, files: Collection[str]) -> str:
    """The command to run in its place, if it needs a lock file and the project has none."""
    for pattern, locks, instead in _NEEDS_A_LOCK:
        if re.search(pattern, command) and not any(path.endswith(locks) for path in files):
            return re.sub(pattern, instead, command)
    return ""


def cause(output: str) -> str:
    """A few lines for the operator: those that name what is missing, or else the errors, or else the last."""
    lines = list(dict.fromkeys(filter(None, map(str.strip, _USAGE.sub("", output).splitlines()))))
    for sign in (_NO_PROGRAM, _NO_MODULE, _NOT_FETCHED, _OFFLINE, _LACKS, _ERROR):
        if found := list(filter(sign.search, lines)):
            return "\n".join(line[:300] for line in found[:4])
    return "\n".join(line[:300] for line in lines[-4:]) or "(nothing)"
