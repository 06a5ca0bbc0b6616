"""What the operator does with a run's result. None of it needs the engine, or a model."""

import os
from dataclasses import dataclass, fields

from engine.core.errors import Refused
from engine.workspace.history import owner_of
from engine.workspace.receipts import Receipt
from engine.workspace.workspace import Change, Workspace
from store import applied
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

    def __post_init__(self) -> None:
        self.workspace.applies.record = self._record

    async def changes(self, run: Run) -> list[Change]:
        return await self.workspace.changes(run.base, run.head)

    async def diff(self, run: Run, *paths: str, binary: bool = False) -> bytes:
        return await self.workspace.diff(run.base, run.head, paths, binary=binary)

    async def apply(self, run: Run) -> list[Change]:
        """Once it has begun to write, it cannot be cancelled: it goes on, and returns what it did."""
        await self._catch_up(run)
        if not run.applied:
            _require_change(run)
        changes = await self.workspace.apply(run.base, run.head, run.id)
        run.applied = run.head
        return changes

    async def undo(self, run: Run) -> list[Change]:
        await self._catch_up(run)
        changes = await self.workspace.undo(run.id)
        run.applied = ""
        return changes

    async def recover(self) -> None:
        """Deal with an apply or an undo that was interrupted. `Receipts.news` then tells what came of it."""
        applies = self.workspace.applies
        if not applies.receipts.interruptions():
            return
        async with self.workspace.at_rest():
            if applies.receipts.old_journal.exists():
                await self._adopt_old_journal()
            for one in applies.receipts.interruptions():
                if (run := await self.store.get(Run, one.run)) and await self._belongs_here(run):
                    await applies.review(run.id, run.base)

    async def branch(self, run: Run, name: str) -> str:
        """Returns the commit."""
        await self._catch_up(run)
        _require_change(run)
        commit = await self.workspace.branch(run.base, run.head, name, await self.commit_message(run))
        run.branch = name
        await applied.set_column(self.store, run.id, "branch", name)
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

    async def _catch_up(self, run: Run) -> None:
        """The caller's copy may be from before a resume or a revision."""
        await self.recover()
        latest = await find_run(self.store, run.id)
        if latest.status == "running":
            raise Refused(f"Run {run.id} is still running. Wait for it, or pause it.")
        if not await self._belongs_here(latest):
            raise Refused(f"Run {run.id} was made in {run.workspace}. Name that folder with --workspace.")
        for field in fields(Run):
            setattr(run, field.name, getattr(latest, field.name))
        async with self.workspace.at_rest():
            receipts = self.workspace.applies.receipts
            if not (receipt := receipts.get(run.id)):
                receipt = await self._old_receipt(run)
                if receipt.commit:
                    receipts.save(receipt)
            if run.applied != receipt.commit:
                run.applied = receipt.commit
                await self._record(receipt)

    async def _belongs_here(self, run: Run) -> bool:
        """Whether it was made in this workspace, under its present name or an earlier one."""
        root, owner = str(self.workspace.root), owner_of(self.workspace.state)
        if run.workspace == root or (owner and owner.workspace == root and run.workspace in owner.earlier):
            return True
        if os.path.exists(run.workspace):
            return False
        files = await self.workspace.files(run.base)  # --state names the history of a folder that is gone
        return 2 * sum(os.path.lexists(self.workspace.root / path) for path in files) >= len(files)

    async def _record(self, receipt: Receipt) -> None:
        await applied.set_column(self.store, receipt.run, "applied", receipt.commit)

    async def _old_receipt(self, run: Run) -> Receipt:
        """Version 0.1 kept none, and could be stopped between writing the files and recording that."""
        commit, intent = run.applied, (await applied.old_intents(self.store)).get(run.id)
        if intent and commit != _applied(run, intent[1]) and await self.workspace.applies.holds([intent]):
            commit = _applied(run, intent[1])
        return _whole_diff(run, commit)

    async def _adopt_old_journal(self) -> None:
        """It names no run, so it is taken for the one whose diff it fits, and whose record is behind."""
        applies, fitting = self.workspace.applies, []
        paths = applies.old_journal_files()
        for id, move in (await applied.old_intents(self.store)).items():
            run = await self.store.get(Run, id)
            if run and paths <= {change.path for change in await self.workspace.changes(*move)}:
                fitting.append((run.applied != _applied(run, move[1]), run.created_at, move, run))
        if not fitting:
            applies.receipts.old_journal.rename(applies.receipts.old_journal.with_suffix(".unknown"))
            return
        *_, move, run = max(fitting, key=lambda one: one[:2])
        if await self._belongs_here(run):
            await applies.adopt(_whole_diff(run, run.applied), [move], _applied(run, move[1]))


def _whole_diff(run: Run, commit: str) -> Receipt:
    return Receipt(run.id, commit, [(run.base, commit)] if commit else [])


def _applied(run: Run, commit: str) -> str:
    return "" if commit == run.base else commit


def _require_change(run: Run) -> None:
    if run.head == run.base:
        raise Refused(f"Run {run.id} has changed no files.")
