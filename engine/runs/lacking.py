"""Finding out, by trial, what the operator's folder has that the tests need and the crew's copy lacks.

The trials run the operator's own code in the sandbox with no network. They may be given secrets, so they
leave no record, and nobody sees their output.
"""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from engine.code import symptoms
from engine.code.reports import named
from engine.core.needs import Ask
from engine.runs import commands
from engine.runs.active import ActiveRun
from engine.workspace import ecosystems, ignores, source
from engine.workspace.secrets import is_secret
from store.records import Check

_QUICK_SECONDS = 10  # a slower command is tried again only if its output speaks of something missing
_MOST_TRIALS = 9
_MOST_LENT = 200
_OF_NO_USE = " ".join(name.removesuffix("/") for name in ignores.GENERATED)
_OF_NO_USE += " .idea .vscode .claude *.log *.swp *~ htmlcov coverage"
_PATH = re.compile(r"""(?<![\w./])((?:\.\.)?/[^\s'"`:,)]+)""")
_THE_SHELLS_OWN = ("HOME", "PATH", "PWD", "OLDPWD", "TMPDIR", "SHLVL")


@dataclass(frozen=True)
class Lack:
    share: list[str]
    env: list[str]

    @classmethod
    def of(cls, things: list[str]) -> "Lack":
        """A variable is written `$NAME`."""
        variables = [thing for thing in things if thing[0] == "$" and thing[1:] in os.environ]
        paths = [thing.removesuffix("/") for thing in things if thing not in variables]
        return cls(paths, [name[1:] for name in variables])

    @property
    def names(self) -> str:
        names = [*self.share, *(f"the variable {name}" for name in self.env)]
        return ", ".join(names[:8]) + (f" and {len(names) - 8} more" if names[8:] else "")

    def question(self, choices: str) -> Ask:
        stale = " Changes to its sources then stay unverified, so a command that builds it first is better."
        stale *= any(map(is_built, self.share))
        advice = (
            "With that, more tests pass. Yes shares it, here and in later runs, and the crew's models can"
            f" then read it.{stale} {choices}"
        )
        return Ask("question", f"The crew's copy lacks {self.names}", advice)


def is_built(path: str) -> bool:
    """Whether it is a folder of what was compiled from the sources beside it."""
    return Path(path).name in ("dist", "build", "_build", "out", "lib", "bin", "obj", "target", "classes")


async def find(run: ActiveRun, failed: Check) -> Lack | None:
    """As few things as can be told apart in a few trials, with which fewer tests fail."""
    worth_it = failed.seconds < _QUICK_SECONDS or symptoms.lacks_something(failed.output)
    if not worth_it:
        return None
    root, (likely, others) = run.equipment.workspace.root, await _suspects(run, failed.output)
    if not await run.equipment.sandbox.available():  # nothing would keep a secret from the network
        files = (path for path in likely if path[0] not in "$/" and os.path.isfile(root / path))
        likely, others = [path for path in files if not is_secret(root, path)], []
    if run.record.setup:  # it runs again for each trial, and makes its own dependency folders
        others = []
        likely = [path for path in likely if not ecosystems.is_dependency_folder(root, path.rstrip("/"))]
    if not likely and not others:
        return None
    try:
        return await _fewest(run, failed, likely, others)
    finally:
        await commands.end_trials(run)


async def _fewest(run: ActiveRun, failed: Check, likely: list[str], others: list[str]) -> Lack | None:
    trials = 0

    async def passing(things: list[str]) -> tuple[bool, int]:
        nonlocal trials
        trials, lack = trials + 1, Lack.of(things)
        return _standing(await commands.trial(run, failed, lack.share, lack.env))

    things, best = likely, await passing(likely) if likely else (False, 0)
    if others and not best[0] and (with_all := await passing([*likely, *others])) > best:
        things, best = [*likely, *others], with_all
    if best <= _standing(failed) or await passing([]) >= best:  # a test may fail only now and then
        return None
    size = len(things)
    while len(things) > 1 and size > 1:  # leave out ever smaller pieces, the least likely first
        size = (size + 1) // 2
        for start in reversed(range(0, len(things), size)):
            fewer = things[:start] + things[start + size :]
            if fewer and trials < _MOST_TRIALS and await passing(fewer) >= best:
                things = fewer
    return Lack.of(things)


def _standing(check: Check) -> tuple[bool, int]:
    return check.status == "passed", len(named(check.tests, "passed"))


async def _suspects(run: ActiveRun, output: str) -> tuple[list[str], list[str]]:
    """What the output names, and the rest of what the copy lacks."""
    workspace, record = run.equipment.workspace, run.record
    complaints = symptoms.complaints(output)
    ignored = [
        path
        for path in await workspace.ignored()
        if (name := path.removesuffix("/")) not in record.share and not ecosystems.matches(name, _OF_NO_USE)
    ]
    words = set(re.findall(r"[\w-]+", complaints))
    likely = [path for path in ignored if Path(path).name.lstrip(".").partition(".")[0] in words]
    given = {*_THE_SHELLS_OWN, *record.env, *run.org.file.workspace.env}
    likely += [
        f"${name}" for name in sorted(set(re.findall(r"\w{3,}", output)) - given) if name in os.environ
    ]
    places = {os.path.normpath(workspace.root / path.rstrip(".")) for path in _PATH.findall(complaints)}
    beyond = (path for path in sorted(places) if not Path(path).is_relative_to(workspace.root))
    likely += [path for path in beyond if os.path.exists(path) and path not in record.share]
    others = [path for path in ignored if path not in likely]
    around = await source.owner(workspace.root)
    if around and around.prefix:
        above = [up / "node_modules" for up in workspace.root.parents if up.is_relative_to(around.top)]
        paths = (str(path) for path in (*above, around.top) if path.exists())
        others[:0] = [path for path in paths if path not in (*record.share, *likely)]
    return likely[:_MOST_LENT], others[:_MOST_LENT]
