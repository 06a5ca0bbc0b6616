"""What a workspace remembers of its commands: which worked, on which files, and which were approved."""

import os
import shutil
from contextlib import suppress
from dataclasses import asdict, dataclass, field

from engine.code import discovery
from engine.core.errors import Broken
from engine.runs.active import ActiveRun
from engine.runs.trees import texts
from engine.turn.ledger import digest
from engine.workspace.environments import is_environment
from engine.workspace.workspace import Workspace
from store.database import Store
from store.records import Chooser, Run, Setting

_ID = "commands"


@dataclass
class Commands:
    verify: str = ""
    verify_by: Chooser = ""
    setup: str = ""
    setup_by: Chooser = ""
    spare_setup: str = ""  # the project's own, which is offered if the tests cannot start


@dataclass
class Memory:
    layout: str = ""  # a digest of what was found in the project, and shared, when these commands worked
    verify: str = ""
    verify_by: Chooser = ""
    setup: str = ""
    latest: str = ""  # the last command that passed, for when none that was found can start
    approved: list[str] = field(default_factory=list)  # setup commands that may use the network
    conditions: str = ""  # a digest of how the verify command was last run
    passes: dict[str, bool] = field(default_factory=dict)  # by commit, of the last two

    @classmethod
    async def of(cls, store: Store) -> "Memory":
        kept = await store.get(Setting, _ID)
        return cls(**kept.value) if kept else cls()

    @property
    def record(self) -> Setting:
        return Setting(id=_ID, value=asdict(self))

    def commands(self, suites: list[discovery.Suite], share: list[str]) -> Commands:
        """For a run whose operator has chosen none."""
        same = self.layout == _layout(suites, share)
        known = same or not suites
        is_needed = self.setup and (known or not share)  # else the operator may have installed it all
        setup: tuple[str, Chooser] = (self.setup, "earlier") if is_needed else ("", "")
        if known and self.verify:
            return Commands(self.verify, self.verify_by if same else "earlier", *setup)
        verify = discovery.together(suite.verify[0] for suite in suites)
        return Commands(verify, "project" if verify else "", *setup)

    async def changes_since_a_pass(self, run: Run, workspace: Workspace) -> list[str] | None:
        """The paths that differ from the nearest files on which the same commands ran, if they passed."""
        if self.conditions != conditions(run):
            return None
        if run.base in self.passes:
            return [] if self.passes[run.base] else None
        with suppress(Broken):  # its run may have been deleted
            found = [(await workspace.changes(one, run.base), passed) for one, passed in self.passes.items()]
            changes, passed = min(found, key=lambda one: (len(one[0]), one[1]))
            return [change.path for change in changes] if passed else None
        return None


async def learn(run: ActiveRun, commit: str, *, passed: bool) -> None:
    """How the run's commands ended on `commit`. Those that passed are kept for the next run."""
    record, known = run.record, await Memory.of(run.store)
    earlier = [*known.passes.items()][-1:] if known.conditions == conditions(record) else []
    known.conditions, known.passes = conditions(record), dict([*earlier, (commit, passed)])
    if passed:
        layout, known.latest = _layout(found := await suites_of(run), record.share), record.verify
        if record.verify_by != "operator" or not found:  # theirs may be meant for one brief
            known.verify = record.verify
            known.verify_by = "project" if record.verify_by == "project" else "earlier"
        elif known.layout != layout:
            known.verify, known.verify_by = "", ""
        known.layout, known.setup = layout, "" if record.setup_by == "operator" else record.setup
    await run.store.save(known.record)


async def suites_of(run: ActiveRun) -> list[discovery.Suite]:
    return await run.once(suites, run.equipment.workspace, run.record.base, *run.record.share)


async def manifests(workspace: Workspace, commit: str) -> dict[str, str]:
    return await texts(workspace, commit, await workspace.from_files(commit, discovery.manifests))


async def suites(workspace: Workspace, commit: str, *share: str) -> list[discovery.Suite]:
    found = await manifests(workspace, commit)
    has_python = shutil.which("python") or any(is_environment(workspace.root / path) for path in share)
    python = "python" if has_python else "python3"
    return list(await workspace.from_files(commit, discovery.suites, found, python))


def _layout(suites: list[discovery.Suite], share: list[str]) -> str:
    return digest(repr((suites, sorted(share))))


def conditions(run: Run) -> str:
    how = run.verify, run.setup, run.verify_network, sorted(run.share), run.env, os.get_exec_path()
    return digest(repr(how))
