"""What the operator does with a run's result. None of it needs the engine, or a model."""

from dataclasses import dataclass, fields

from engine.core.errors import Refused
from engine.workspace.workspace import Change, Workspace
from store.database import Store
from store.records import Artifact, Run, Setting, Stage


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
        await self._catch_up(run)
        _require_change(run)
        return await self._move(run, run.applied if run.applied not in ("", run.head) else run.base, run.head)

    async def undo(self, run: Run) -> list[Change]:
        await self._catch_up(run)
        if not run.applied:
            raise Refused(f"Run {run.id} is not applied, so there is nothing to undo.")
        return await self._move(run, run.applied, run.base)

    async def branch(self, run: Run, name: str) -> str:
        """Returns the commit."""
        await self._catch_up(run)
        _require_change(run)
        commit = await self.workspace.branch(run.base, run.head, name, await self.commit_message(run))
        await self._record(run, "branch", name)
        return commit

    async def commit_message(self, run: Run) -> str:
        subject = run.brief.splitlines()[0].strip()
        subject = subject if len(subject) <= 72 else subject[:71].rsplit(" ", 1)[0] + "…"
        builds = await self.store.find(Stage, "run_id = ? AND kind = 'build' AND status = 'done'", run.id)
        label = " (model-chosen)" * (run.verify_by == "model")
        checked = f"Verified with: {run.verify}{label}" if run.verification == "verified" else ""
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

    async def _move(self, run: Run, start: str, end: str) -> list[Change]:
        """The intent is stored first, so that a crash before the record cannot hide what the files hold."""
        await self.store.save(Setting(id=f"apply/{run.id}", value={"start": start, "end": end}), sync=True)
        changes = await self.workspace.apply(start, end)
        await self._record(run, "applied", _applied(run, end))
        return changes

    async def _catch_up(self, run: Run) -> None:
        """The caller's copy may be from before a resume or a revision."""
        latest = await find_run(self.store, run.id)
        if latest.status == "running":
            raise Refused(f"Run {run.id} is still running. Wait for it, or pause it.")
        if run.workspace != str(self.workspace.root):
            raise Refused(f"Run {run.id} was made in {run.workspace}. Name that folder with --workspace.")
        for field in fields(Run):
            setattr(run, field.name, getattr(latest, field.name))
        if intent := await self.store.get(Setting, f"apply/{run.id}"):
            start, end = intent.value["start"], intent.value["end"]
            if run.applied != _applied(run, end) and await self.workspace.holds(start, end):
                await self._record(run, "applied", _applied(run, end))

    async def _record(self, run: Run, field: str, value: str) -> None:
        """Only that column is written: an engine may have resumed the run meanwhile."""
        setattr(run, field, value)
        await self.store.execute(f"UPDATE runs SET {field} = ? WHERE id = ?", value, run.id)
        self.store.on_commit(await find_run(self.store, run.id))


def _applied(run: Run, commit: str) -> str:
    return "" if commit == run.base else commit


def _require_change(run: Run) -> None:
    if run.head == run.base:
        raise Refused(f"Run {run.id} has changed no files.")
