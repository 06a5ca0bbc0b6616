"""What the operator does with a run's result. None of it needs the engine, or a model."""

from dataclasses import dataclass

from engine.core.errors import Refused
from engine.workspace.workspace import Change, Workspace
from store.database import Store
from store.records import Artifact, Run, Stage


async def find_run(store: Store, ref: str) -> Run:
    """`ref` is an id, with or without `#`, or `last`."""
    ref = ref.strip().removeprefix("#")
    run = await (store.last(Run) if ref.lower() == "last" else store.get(Run, ref))
    if run is None:
        raise Refused("There are no runs yet." if ref.lower() == "last" else f"There is no run {ref!r}.")
    return run


@dataclass(frozen=True)
class Results:
    store: Store
    workspace: Workspace

    async def changes(self, run: Run) -> list[Change]:
        return await self.workspace.changes(run.base, run.head)

    async def diff(self, run: Run, *paths: str, binary: bool = False) -> bytes:
        return await self.workspace.diff(run.base, run.head, paths, binary=binary)

    async def apply(self, run: Run) -> list[Change]:
        """After a revision of an applied run, only the revision is left to apply."""
        self._require_result(run)
        start = run.applied if run.applied not in ("", run.head) else run.base
        changes = await self.workspace.apply(start, run.head)
        run.applied = run.head
        await self.store.save(run)
        return changes

    async def undo(self, run: Run) -> list[Change]:
        if not run.applied:
            raise Refused(f"Run {run.id} is not applied, so there is nothing to undo.")
        self._require_result(run)
        changes = await self.workspace.apply(run.applied, run.base)
        run.applied = ""
        await self.store.save(run)
        return changes

    async def branch(self, run: Run, name: str) -> str:
        """Returns the commit."""
        self._require_result(run)
        commit = await self.workspace.branch(run.base, run.head, name, await self.commit_message(run))
        run.branch = name
        await self.store.save(run)
        return commit

    async def commit_message(self, run: Run) -> str:
        subject = run.brief.splitlines()[0].strip()
        subject = subject if len(subject) <= 72 else subject[:71].rsplit(" ", 1)[0] + "…"
        builds = await self.store.find(Stage, "run_id = ? AND kind = 'build' AND status = 'done'", run.id)
        checked = f"Verified with: {run.verify}" if run.verification == "verified" else ""
        return "\n\n".join(filter(None, [subject, *(stage.summary for stage in builds), checked])) + "\n"

    async def artifact(self, run: Run, stage: str = "") -> Artifact:
        """The main artifact of the named stage, or else the latest."""
        found = await self.store.last(
            Artifact, "run_id = ? AND path = '' AND ? IN ('', title)", run.id, stage
        )
        if found is None:
            raise Refused(
                f"Run {run.id} has no artifact{f' from a stage called {stage!r}' if stage else ' yet'}."
            )
        return found

    async def edit(self, artifact: Artifact, body: str) -> None:
        """Stages that start later get this version."""
        if not body.strip():
            raise Refused("The edited artifact is empty, so the old one stands.")
        if body.strip() != artifact.body.strip():
            artifact.body, artifact.edited = self.store.scrub(body), True
            await self.store.save(artifact)

    def _require_result(self, run: Run) -> None:
        if run.status == "running":
            raise Refused(f"Run {run.id} is still running. Wait for it, or pause it.")
        if run.head == run.base:
            raise Refused(f"Run {run.id} has changed no files.")
        if run.workspace != str(self.workspace.root):
            raise Refused(f"Run {run.id} was made in {run.workspace}. Name that folder with --workspace.")
