"""Apply and undo, all or nothing, and what becomes of one that was interrupted.

The caller holds the folder's lock.
"""

import asyncio
import json
import stat
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, closing, suppress
from dataclasses import asdict, replace
from pathlib import Path

from engine.core.errors import Refused
from engine.core.tasks import side_by_side
from engine.workspace.apply import plan, with_permissions
from engine.workspace.disk import obstacle, past_cancelling, remove, temporary, to_the_end
from engine.workspace.journal import Edited, Journal, Step, is_folder, look
from engine.workspace.receipts import Interruption, Move, Outcome, Receipt, Receipts
from engine.workspace.repository import Change, Entry, Repository, set_entries
from engine.workspace.threeway import named, same, store_files
from engine.workspace.tracked import tracked


async def _unrecorded(receipt: Receipt) -> None:
    pass


class Applies:
    def __init__(self, repository: Repository, root: Path, state: Path) -> None:
        self._repository, self._root, self._state = repository, root, state
        self.receipts = Receipts(state)
        # Told of each new receipt while the journal still stands, so that a crash cannot part the two.
        self.record: Callable[[Receipt], Awaitable[None]] = _unrecorded

    async def apply(self, run: str, base: str, head: str) -> list[Change]:
        """After a revision of an applied run, only the revision is left to apply."""
        receipt = self.receipts.get(run) or Receipt(run)
        if receipt.unfinished:
            moves = [*receipt.reversal, (base, head)]
        else:
            moves = [(receipt.commit if receipt.commit not in ("", head) else base, head)]
        return await self._make(receipt, moves, head)

    async def undo(self, run: str) -> list[Change]:
        receipt = self.receipts.get(run)
        if not receipt or not (receipt.commit or receipt.writes):
            if any(one.run == run for one in self.receipts.interruptions()):
                return []  # it has just been rolled back
            raise Refused(f"Run {run} is not applied, so there is nothing to undo.")
        return await self._make(receipt, receipt.reversal, "")

    async def holds(self, moves: Sequence[Move]) -> bool:
        """Whether the folder already has all of these changes."""
        try:
            return not (await plan(self._repository, self._root, self._state, moves)).steps
        except Refused:
            return False

    async def recover(self) -> None:
        """Roll back an interrupted apply if nobody has touched its files since, and else put it on record."""
        if self.receipts.journal.exists():
            await past_cancelling(self._recover())

    async def review(self, run: str, base: str) -> None:
        """Notice that the operator has finished an unfinished apply by hand, or taken it out."""
        receipt = self.receipts.get(run)
        if receipt and receipt.unfinished:
            await self._judge(receipt, [(base, receipt.aim)] if receipt.aim else receipt.reversal, [])

    def old_journal_files(self) -> set[str]:
        rows = json.loads(self.receipts.old_journal.read_bytes())["steps"]
        return {path for path, before, after in rows if not stat.S_ISDIR((before or after)[0])}

    async def adopt(self, receipt: Receipt, moves: list[Move], aim: str) -> None:
        """Put on record what a journal of version 0.1 seems to have written, and change none of it.

        It lists every step with its bytes, but not which were taken, so it is never rolled back unasked.
        """
        rows = json.loads(self.receipts.old_journal.read_bytes())["steps"]
        async with temporary(self._repository.path) as folder:
            sides = [side for _, *both in rows for side in both]
            files = [folder / str(number) for number in range(len(sides))]
            for file, side in zip(files, sides, strict=True):
                file.write_bytes(side[1].encode("latin-1") if side else b"")
            ids = await store_files(self._repository.git, files)
        found = [side and Entry(side[0], id) for side, id in zip(sides, ids, strict=True)]
        written, in_order = [], True
        for (path, *_), before, after in zip(rows, found[::2], found[1::2], strict=True):
            if not obstacle(self._root, path):
                with suppress(FileNotFoundError):
                    (self._root / path).with_name(".crewlet-tui-draft").unlink()
            if in_order and not is_folder(before or after):
                now = look(self._root, path)
                now = None if is_folder(now) else now
                in_order = not same(now, before)  # nothing was written past the first step not taken
                written += [Step(path, before, after)] if same(now, after) else []
        await self._judge(await self._after(receipt, written, aim), moves, [])
        self.receipts.old_journal.unlink()

    async def _make(self, receipt: Receipt, moves: list[Move], aim: str) -> list[Change]:
        planned = await plan(self._repository, self._root, self._state, moves, receipt.empty)
        steps = with_permissions(planned.steps, self._old_permissions() | receipt.modes)
        written = await self._after(receipt, steps, aim)
        changes = await self._repository.changes(*written.writes[-1])
        done = replace(written, empty=[*receipt.empty, *planned.empty]).reaching(aim)
        about = {
            "before": asdict(receipt),
            "done": asdict(done),
            "moves": moves,
            "paths": planned.paths,
            "staged": planned.staged,
        }
        self.receipts.folder.mkdir(mode=0o700, exist_ok=True)
        async with self._contents(steps) as contents:
            with closing(Journal.begin(self.receipts.journal, self._root, steps, about)) as journal:
                await past_cancelling(self._carry_out(journal, contents))
        return changes

    async def _carry_out(self, journal: Journal, contents: Path) -> None:
        try:
            await to_the_end(journal.carry_out, contents)
        except (Edited, OSError) as error:
            await to_the_end(journal.tidy)
            await to_the_end(journal.roll_back, contents)
            cause = f"{error} is being edited" if isinstance(error, Edited) else str(error)
            if await self._close(journal) == "unfinished":
                raise Refused(f"It stopped part of the way: {cause}. Try again.") from None
            self.receipts.dismiss(journal.about["done"]["run"])
            saved = f" One of your saves is in {named(journal.set_aside)}." if journal.set_aside else ""
            raise Refused(f"Nothing was changed: {cause}. Try again.{saved}") from None
        await self._finish(journal)

    async def _finish(self, journal: Journal, *, late: bool = False) -> None:
        done = Receipt.parse(journal.about["done"])
        await self._save(done)
        if late or self.receipts.saved(done.run):
            self._report(done.run, done.commit, "complete", [])
        else:
            self.receipts.dismiss(done.run)
        self.receipts.journal.unlink()

    async def _recover(self) -> None:
        journal = Journal.reopen(self.receipts.journal, self._root)
        if journal is None:
            self.receipts.journal.unlink()
            return
        with closing(journal):
            await to_the_end(journal.tidy)
            if len(journal.taken) == len(journal.steps):
                await self._finish(journal, late=True)
                return
            staged = await tracked(journal.root, set(journal.about["paths"]))
            if staged.digest == journal.about["staged"] and await asyncio.to_thread(journal.is_untouched):
                async with self._contents([journal.steps[index] for index in journal.taken]) as contents:
                    await to_the_end(journal.roll_back, contents)
            await self._close(journal)

    async def _close(self, journal: Journal) -> Outcome:
        """Put on record whatever of an apply that stopped is still in the folder."""
        before, done = (Receipt.parse(journal.about[name]) for name in ("before", "done"))
        steps = await asyncio.to_thread(_still_written, journal)
        partial = replace(await self._after(before, steps, done.commit), empty=[*before.empty, *done.empty])
        outcome = await self._judge(partial, journal.about["moves"], journal.set_aside)
        self.receipts.journal.unlink()
        return outcome

    async def _judge(self, partial: Receipt, moves: list[Move], saved: list[str]) -> Outcome:
        """`partial` ends with the part of `moves` that was written."""
        outcome: Outcome = "unfinished"
        receipt = partial
        if await self.holds(moves):
            outcome, receipt = "complete", partial.reaching(partial.aim)
        elif await self.holds(partial.reversal[: partial.unfinished]):
            outcome, receipt = "rolled back", partial.settled
        self._report(partial.run, partial.aim, outcome, saved)
        await self._save(receipt)
        return outcome

    async def _save(self, receipt: Receipt) -> None:
        await to_the_end(self.receipts.save, receipt)
        await self.record(receipt)

    def _report(self, run: str, aim: str, outcome: Outcome, saved: list[str]) -> None:
        self.receipts.report(Interruption(run, "apply" if aim else "undo", outcome, saved))

    async def _after(self, receipt: Receipt, steps: list[Step], aim: str) -> Receipt:
        """The receipt once these steps are taken, on the way to `aim`."""
        files = [step for step in steps if not is_folder(step.before or step.after)]
        before, after = await side_by_side(
            [
                self._commit({step.path: step.before for step in files}),
                self._commit({step.path: step.after for step in files}),
            ]
        )
        modes = {path: old.mode for path, old, new, _ in steps if old and not (new and new.mode == old.mode)}
        return replace(
            receipt,
            writes=[*receipt.writes, (before, after)],
            modes=modes | receipt.modes,
            unfinished=receipt.unfinished + 1,
            aim=aim,
        )

    async def _commit(self, files: Mapping[str, Entry | None]) -> str:
        async with temporary(self._repository.path) as folder:
            git = self._repository.git.in_tree(folder, folder / "index")
            await set_entries(git, {path: entry for path, entry in files.items() if entry})
            return await self._repository.commit(await git.line("write-tree"), [], "Files of an apply")

    @asynccontextmanager
    async def _contents(self, steps: list[Step]) -> AsyncIterator[Path]:
        """A folder with every version in the steps under its id. git streams them, however large."""
        folder = self._repository.path / "contents"
        await to_the_end(remove, folder)
        folder.mkdir(mode=0o700)
        try:
            ids = {side.id for step in steps for side in (step.before, step.after) if side and side.id}
            git = self._repository.git.in_tree(folder, folder / "index")
            await set_entries(git, {id: Entry(stat.S_IFREG | 0o644, id) for id in ids})
            await git.run("checkout-index", "--all")
            yield folder
        finally:
            await past_cancelling(asyncio.to_thread(remove, folder))

    def _old_permissions(self) -> dict[str, int]:
        """Of what version 0.1 removed."""
        noted = self._repository.path / "permissions.json"
        return dict(json.loads(noted.read_bytes())) if noted.exists() else {}


def _still_written(journal: Journal) -> list[Step]:
    """The steps taken, but for those that the operator has since reverted or written again for themselves."""

    def counts(index: int, step: Step) -> bool:
        now = look(journal.root, step.path)
        return journal.is_ours(index) or not (same(now, step.before) or same(now, step.after))

    return [
        step for index, step in enumerate(journal.steps) if index in journal.taken and counts(index, step)
    ]
