"""The org file, the workspace and the state folder that a command was given."""

import shlex
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from crewlet_tui.cli import signals
from crewlet_tui.cli.exits import as_misuse
from crewlet_tui.launch import SAMPLE_ORG, Launch
from engine.core import lock
from engine.core.errors import Misuse
from engine.workspace import history
from store.database import Store
from store.peek import is_used
from store.records import Run

if TYPE_CHECKING:
    from engine.org.chart import Org
    from engine.workspace.workspace import Workspace

BUNDLED = "sample"


@dataclass(frozen=True)
class Place:
    """Its fields are as they were typed."""

    typed_org: str
    typed_workspace: Path | None
    typed_state: Path | None

    @cached_property
    def org_file(self) -> Path:
        path = Path(self.typed_org).expanduser()
        if self.typed_org == BUNDLED and not path.is_file():
            return SAMPLE_ORG
        if not path.exists():
            raise Misuse(f"The org file {path} does not exist. `crewlet-tui init` writes one.")
        return path

    @cached_property
    def org(self) -> "Org":
        from engine.org.load import load

        with as_misuse(), signals.interrupting():
            return load(self.org_file)

    @cached_property
    def root(self) -> Path:
        return (self.typed_workspace or Path()).expanduser().resolve()

    @cached_property
    def state(self) -> Path:
        owner = self._owner
        if self.typed_state:
            return self.typed_state.expanduser().resolve()
        state = history.find(_data_folder(), owner)
        if state.exists():
            history.claim(state, owner)
        return state.resolve()

    @cached_property
    def _owner(self) -> history.Owner:
        org_file = None if self.org_file == SAMPLE_ORG else self.org_file
        if not self.root.exists():
            raise Misuse(f"The workspace {self.root} does not exist.")
        return history.Owner.of(org_file, self.root)

    @cached_property
    def pointers(self) -> list[str]:
        """Where to look, if there is no history here but there is some close by."""
        if self.typed_state or is_used(self.state):
            return []
        return [
            f"This folder has no history, but {made_in} has."
            f" To use that, add --workspace {shlex.quote(str(made_in))}"
            if made_in in self.root.parents
            else f"There is a history that was made in {made_in}, and may be this project's."
            f" To use it, add --state {shlex.quote(str(state))}"
            for state, made_in in islice(history.nearby(_data_folder(), self._owner), 3)
        ]

    async def workspace(self) -> "Workspace":
        from engine.workspace.workspace import Workspace

        workspace = Workspace(self.root, self.state)
        with as_misuse():
            await workspace.check()
        return workspace

    def unchecked_launch(self, approve: frozenset[str]) -> Launch:
        """For the console, whose first frame does not wait for git. The engine checks the workspace too."""
        launch = Launch(
            org=self.org, workspace=self.root, state=self.state, approve=approve, pointers=self.pointers
        )
        if not self.typed_state:
            history.claim(self.state, self._owner)
        return launch

    async def launch(self, approve: frozenset[str] = frozenset()) -> Launch:
        launch = self.unchecked_launch(approve)
        await self.workspace()
        return launch

    @asynccontextmanager
    async def store(self) -> AsyncIterator[Store]:
        """It takes no lock, so it works beside a running engine."""
        async with await Store.open(self.state) as store:
            yield store

    async def run(self, store: Store, ref: str) -> Run:
        from engine.runs.results import find_run

        with as_misuse():
            return self.as_it_stands(await find_run(store, ref))

    def as_it_stands(self, run: Run) -> Run:
        if run.status == "running" and not lock.is_held(self.state):
            run.status, run.paused_for = "paused", "crash"
            run.error = "Its process died."
        return run

    async def handle(self, ref: str) -> str:
        from engine.org import watch

        held = lock.is_held(self.state)
        try:
            org = self.org
        except Misuse:
            if held:  # that engine still has the last good org
                return ref.removeprefix("@")
            raise
        with as_misuse():
            handle = org.seat(ref).handle
        if held:
            await watch.noticed(self.org_file)
        return handle

    def command(self, name: str, *arguments: str) -> str:
        """A command on the same org, workspace and state folder, ready to paste."""
        words = ["crewlet-tui", name, self.typed_org, *arguments]
        for option, path in (("--workspace", self.typed_workspace), ("--state", self.typed_state)):
            words += [option, str(path)] if path else []
        return shlex.join(words)


def _data_folder() -> Path:
    from platformdirs import user_data_path

    return user_data_path("crewlet-tui")
