"""Take a one-line change through the default path of real projects: python -m benchmarks.projects FOLDER...

Set each project up as its README says, so that its tests pass in its folder. The scripted builder adds a
comment and names no command, so the engine must find and run the tests itself. With `--break`, the line is a
syntax error: a run that is still verified tested something other than the work.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import yaml

from benchmarks import harness
from tests.support.vendor import Say, Seen, Vendor, call, say
from tests.support.world import COMMAND, submit

COLUMNS = ["Project", "File", "Command", "Verification", "Passed", "Calls", "Seconds", "Asked", "Folder"]
NOTE = "Reviewed for the next release."
SYNTAX_ERROR = ") this does not parse ("
COMMENTS = (
    {".py": f"# {NOTE}"}
    | dict.fromkeys([".c", ".h"], f"/* {NOTE} */")
    | dict.fromkeys([".cc", ".cpp", ".hpp", ".go", ".rs", ".java", ".kt"], f"// {NOTE}")
    | dict.fromkeys([".js", ".cjs", ".mjs", ".jsx", ".ts", ".tsx"], f"// {NOTE}")
)
TEST = re.compile(r"(^|[/._-])(tests?|specs?)([/._-]|$)|[Tt]ests?\.")
NOT_MAIN = re.compile(
    r"(^|/)(\.|(bench|example|demo|sample|fuzz|doc|script|tool|vendor|third.?party)\w*/)|\.(d|config)\.\w+$"
)
ENTRY_POINTS = {"__init__.py", "lib.rs"}  # loaded with any part of their package


def main_source(project: Path) -> Path:
    """A tracked file that the tests load, in the language that most of the project is written in.

    It is a package's entry point if there is one, or else the file that most test files name.
    """
    listing = subprocess.run(["git", "ls-files", "-z"], cwd=project, capture_output=True, check=True)
    paths = [Path(name) for name in os.fsdecode(listing.stdout).split("\0")]
    texts = {
        path: (project / path).read_text(errors="replace")
        for path in paths
        if path.suffix in COMMENTS and (project / path).is_file() and not (project / path).is_symlink()
    }
    tests = [text for path, text in texts.items() if TEST.search(str(path))]
    sources = [
        path
        for path, text in texts.items()
        if text.strip() and not TEST.search(str(path)) and not NOT_MAIN.search(str(path))
    ]
    if not sources:
        raise ValueError(f"it has no tracked source file that ends in {', '.join(COMMENTS)}")
    sizes: Counter[str] = Counter()
    for path in sources:
        sizes[path.suffix] += len(texts[path])
    [(language, _)] = sizes.most_common(1)

    def rank(path: Path) -> tuple[float, int, int]:
        name = re.compile(rf"\b{re.escape(path.stem)}\b")
        entry = 1 / len(path.parts) if path.name in ENTRY_POINTS else 0
        return entry, sum(bool(name.search(text)) for text in tests), len(texts[path])

    return max((path for path in sources if path.suffix == language), key=rank)


def scripted_crew(path: Path, text: str, line: str) -> Callable[[Seen], Say]:
    """The builder adds `line` at the end of the file and never repairs it. The reviewer approves."""
    lines = text.splitlines(keepends=True)
    endings = ("".join(lines[-count:]) for count in range(1, len(lines) + 1))
    old = next(ending for ending in endings if text.count(ending) == 1)
    new = old.removesuffix("\n") + f"\n{line}\n"
    edits = [call("edit_file", path=str(path), old=old, new=new)]

    def script(seen: Seen) -> Say:
        if "submit_review" in seen.tools:
            return say(call("submit_review", decision="done"))
        if "`verdict`" in seen.latest_task:
            return say(submit("The comment is in place.", verdict="approve"))
        return say(edits.pop() if edits else submit("Added the comment."))

    return script


def snapshot(project: Path) -> set[tuple[str, int, int, int]]:
    """Everything in the folder, with ignored files and `.git`."""
    found = set()
    for folder, folders, files in os.walk(project):
        for name in folders + files:
            path = os.path.join(folder, name)
            stat = os.lstat(path)
            written = (stat.st_size, stat.st_mtime_ns) if not os.path.isdir(path) else (0, 0)
            found.add((os.path.relpath(path, project), stat.st_mode, *written))
    return found


def operator_environment(scratch: Path) -> dict[str, str]:
    """The operator's own, less this benchmark's virtual environment, whose pytest is not the project's."""
    folders = os.environ["PATH"].split(os.pathsep)
    if sys.prefix != sys.base_prefix:
        folders = [folder for folder in folders if Path(folder) != Path(COMMAND).parent]
    return {name: value for name, value in os.environ.items() if name != "VIRTUAL_ENV"} | {
        "PATH": os.pathsep.join(folders),
        "XDG_DATA_HOME": str(scratch / "data"),
        "XDG_CONFIG_HOME": str(scratch / "config"),
    }


def run(project: Path, path: Path, line: str, scratch: Path) -> tuple[list[dict[str, Any]], int, float]:
    """The events of one run, its model calls and its seconds."""
    org_file, output = scratch / "org.yaml", scratch / "events.jsonl"
    with Vendor() as vendor, output.open("w") as stdout:
        vendor.script = scripted_crew(path, (project / path).read_text(errors="replace"), line)
        org = harness.sample_crew(vendor.url)
        org.pop("workspace", None)
        org_file.write_text(yaml.safe_dump(org, sort_keys=False))
        argv = [COMMAND, "run", str(org_file), f'Add the comment "{NOTE}" at the end of {path}.', "--json"]
        start = time.perf_counter()
        subprocess.run(
            argv, cwd=project, env=operator_environment(scratch), stdin=subprocess.DEVNULL, stdout=stdout
        )
        seconds = time.perf_counter() - start
    return [json.loads(event) for event in output.read_bytes().splitlines()], len(vendor.requests), seconds


def measure(project: Path, scratch: Path, broken: bool) -> tuple[list[object], bool]:
    """A row of the table, and whether it meets the target."""
    path = main_source(project)
    before = snapshot(project)
    events, calls, seconds = run(project, path, SYNTAX_ERROR if broken else COMMENTS[path.suffix], scratch)
    touched = sorted({name for name, *_ in before ^ snapshot(project)})
    result = events[-1] if events else {}
    if result.get("type") != "result":
        raise ValueError(result.get("error") or "the run ended with no result")
    checks = [event for event in events if event["type"] == "check" and event["purpose"] == "verify"]
    asked = {event["id"]: event["subject"] for event in events if event["type"] == "approval"}
    verification = result["verification"]
    if result["status"] not in ("done", verification):
        verification += f" ({result['status']})"
    row = [
        project.name,
        f"`{path}`" if result["changed"] else "not edited",
        f"`{result['verify']['command']}`" if result["verify"] else "none",
        verification,
        list(checks[-1]["tests"].values()).count("passed") if checks else 0,
        calls,
        f"{seconds:.1f}",
        "; ".join(asked.values()) or "nothing",
        f"{len(touched)} changed: {', '.join(touched[:3])}" if touched else "unchanged",
    ]
    as_expected = (result["verification"] == "verified") != broken
    return row, as_expected and result["changed"] and not touched


def print_row(cells: list[Any]) -> None:
    texts = [" ".join(str(cell).split()).replace("|", "\\|") for cell in cells]
    print(f"| {' | '.join(texts)} |", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.projects", description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path, metavar="FOLDER", help="a git work tree")
    parser.add_argument("--break", dest="broken", action="store_true", help="add a syntax error instead")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep each run's events and state here")
    arguments = parser.parse_args()
    print_row(COLUMNS)
    print_row(["---"] * len(COLUMNS))
    met = 0
    with tempfile.TemporaryDirectory() as temporary:
        root = (arguments.keep or Path(temporary)).resolve()
        root.mkdir(parents=True, exist_ok=True)
        for folder in arguments.folders:
            project = folder.resolve()
            # Always a new folder, so that the engine remembers no command from an earlier try.
            scratch = Path(tempfile.mkdtemp(prefix=f"{project.name}-", dir=root))
            try:
                row, good = measure(project, scratch, arguments.broken)
            except (OSError, ValueError, subprocess.CalledProcessError) as error:
                row, good = [project.name, "", "", f"error: {error}", "", "", "", "", ""], False
            print_row(row)
            met += good
    target = "edited and not verified" if arguments.broken else "verified"
    print(f"\n{met} of {len(arguments.folders)} were {target}, with the folder unchanged.")
    return 0 if met == len(arguments.folders) else 1


if __name__ == "__main__":
    sys.exit(main())
