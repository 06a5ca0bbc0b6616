"""The steps that every stage mode is made of: take a turn, merge it, verify and repair.

A stage is replayed from its start on every resume. Each step asks for its turn or its check by a
stable key and merges give the same commits each time, so the replay is free until it reaches new work.
"""

import asyncio
from collections.abc import Awaitable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from engine.core.tasks import side_by_side
from engine.runs import commands, context
from engine.runs.active import ActiveRun, StageFailed
from engine.runs.assignment import StageTurn, unresolved
from engine.runs.casting import parts
from engine.runs.kinds import KINDS
from engine.turn.ledger import digest
from engine.turn.prompt import fill
from store.records import Check, Setting, Stage, Turn

REPAIRS = 2
MOST_TAGS = 8


def instructions(name: str, **values: object) -> str:
    return fill(name, "engine.runs", **values)


@dataclass
class Steps:
    run: ActiveRun
    stage: Stage

    def __post_init__(self) -> None:
        self._places = asyncio.Semaphore(self.run.org.file.max_concurrency)
        self._resumes = self.stage.attempt - 1

    def attempts(self) -> Iterator[int]:
        """A step has one attempt, and one more for each resume that its own failure led to."""
        attempt = 1
        yield attempt
        while self._resumes:
            self._resumes, attempt = self._resumes - 1, attempt + 1
            yield attempt

    async def turn(
        self,
        step: str,
        seat: str,
        title: str,
        task: str,
        *,
        kind: str = "",
        audience: Sequence[str] = (),
        **more: Any,
    ) -> Turn:
        """`more` goes to StageTurn. A turn that failed is returned like any other."""
        run, stage, record = self.run, self.stage, self.run.record
        kind = kind or stage.kind
        notes = [instructions("operator_note", note=note) for note in self._operator_notes()]
        draft = Turn(
            id="",
            key=f"{stage.id}/{step}/{seat}",
            seat=seat,
            trigger="stage",
            title=title,
            task="\n\n".join([task, instructions("brief", brief=record.brief), *notes]),
            reply="engine",
            run_id=record.id,
            stage_id=stage.id,
            audience=[other for other in audience if other != seat],
            item=record.item,
        )
        settings: dict[str, Any] = {
            "start": record.head,
            "submission": KINDS[kind].submission,
            "review": self._reviewed(kind),
            "owes_change": kind == "build",
            "purpose": "sandbox" if record.job_of else "default",
            "files_written": len({path for paths in record.authors.values() for path in paths}),
            "images": [content for _, content in await run.attached() if "data" in content],
        }
        assignment = StageTurn(
            turn=draft, halt=run.halt, run=record, active=run, stage=stage, stage_kind=kind, **settings | more
        )
        async with self._places:
            return await run.equipment.turns.take(assignment)

    async def together(self, step: str, turns: Sequence[Awaitable[Turn]]) -> list[Turn]:
        """Take turns side by side, then merge them in the order given, whichever finished first."""
        taken = await side_by_side(turns)
        failed = [turn for turn in taken if turn.status in ("failed", "cancelled")]
        for turn in taken:
            self._absorb(turn)
            if turn.wrote:
                await self._merge(step, turn, resolve=not failed)
        await self.run.store.save(self.run.record)
        _require(failed)
        return taken

    async def revise(self, step: str, title: str, task: str, about: str, passes: int) -> list[Turn]:
        seats = await self._authors(step, about)

        def own_task(seat: str) -> str:
            files = ", ".join(self.run.record.authors.get(seat, [])[:50])
            return f"{task}\n\n{instructions('revise_shared', files=files)}" if len(seats) > 1 else task

        turns = [
            self.turn(step, seat, title, own_task(seat), kind="build", revisions=passes) for seat in seats
        ]
        return await self.together(step, turns)

    async def verify(self, step: str) -> None:
        """Verify the merged work. A failure goes back to its authors, twice at most in one attempt."""
        record = self.run.record
        if not record.verify or record.head == record.base or record.verification == "verified":
            return
        for attempt in self.attempts():
            check = await self._repaired(f"{step}/{attempt}")
            if check.status != "failed" or self.run.builds_after(self.stage):
                return
        raise StageFailed(f"The work was sent back for repair, and still fails {commands.describe(check)}.")

    async def _repaired(self, step: str) -> Check:
        check = await self._check(f"{step}/verify/0")
        for repair in range(1, REPAIRS + 1):
            if check.status != "failed":
                break
            task = instructions("repair", failure=commands.describe(check))
            about = check.output if repair == 1 else ""  # after one miss, every author looks
            turns = await self.revise(f"{step}/repair/{repair}", f"Repair {repair}", task, about, repair)
            check = await self._check(f"{step}/verify/{repair}")
            if all(turn.outcome == "blocked" for turn in turns):  # asking again would only cost more
                break
        return check

    async def _check(self, key: str) -> Check:
        """The id names what is tested, so that a recorded pass can never stand for anything else."""
        run, record = self.run, self.run.record
        id = f"{self.stage.id}/{key}/{digest(repr((record.head, record.setup, record.verify)))}"
        setup = await commands.finished(run, f"{id}/setup")
        check = await commands.finished(run, id) or (setup if setup and setup.status == "failed" else None)
        check = check or await commands.verify(run, id, self.stage.id)
        record.verification = (
            "verified" if check.status == "passed" else "failed" if check.status == "failed" else "unverified"
        )
        await run.store.save(record)
        return check

    async def _authors(self, step: str, about: str) -> list[str]:
        """Those who wrote the files named in `about` or, if it names none, all.

        The choice is stored, since the org may have changed by the next replay.
        """
        org, id = self.run.org, f"authors/{self.stage.id}/{step}"
        chosen = await self.run.store.get(Setting, id)
        if chosen is None:
            authors = {seat: paths for seat, paths in self.run.record.authors.items() if seat in org.seats}
            named = [seat for seat, paths in authors.items() if any(path in about for path in paths)]
            chosen = Setting(id=id, value={"seats": named or list(authors) or parts(org)["builder"][:1]})
            await self.run.store.save(chosen)
        return list(chosen.value["seats"])

    async def _merge(self, step: str, turn: Turn, *, resolve: bool) -> None:
        record, workspace = self.run.record, self.run.equipment.workspace
        merge = await workspace.merge(record.head, turn.commit)
        if merge.conflicts and not resolve:
            return
        head = merge.commit
        if merge.conflicts:
            head = await self._integrate(step, turn.seat, head, merge.conflicts)
        record.head, record.verification = head, "unverified"
        record.authors[turn.seat] = list(dict.fromkeys([*record.authors.get(turn.seat, ()), *turn.wrote]))

    async def _integrate(self, step: str, seat: str, commit: str, conflicts: list[str]) -> str:
        """The seat whose work came second resolves the conflict. A marker is never merged."""
        task = instructions("conflict", files=", ".join(conflicts))
        for attempt in self.attempts():
            turn = await self.turn(
                f"{step}/integrate/{attempt}",
                seat,
                "Integrate",
                task,
                kind="integrate",
                start=commit,
                conflicts=conflicts,
            )
            _require([turn] if turn.status in ("failed", "cancelled") else [])
            commit = turn.commit or commit
            touched = list(dict.fromkeys([*conflicts, *turn.wrote]))
            if turn.outcome != "blocked" and not await unresolved(
                self.run.equipment.workspace, commit, touched
            ):
                return commit
        raise StageFailed(
            f"The builders' changes to {', '.join(conflicts)} conflict, and @{seat} did not resolve them."
        )

    def _absorb(self, turn: Turn) -> None:
        """Take the typed results of a turn into the run."""
        record, work = self.run.record, turn.submission
        if "tags" in work:
            tags = dict.fromkeys(tag.strip().casefold() for tag in work["tags"] if tag.strip())
            record.tags = list(tags)[:MOST_TAGS] or ["feature"]
        if work.get("workstreams"):
            record.workstreams = [
                w | {"owner": context.handle_of(self.run.org, w["owner"]), "stage": self.stage.position}
                for w in work["workstreams"]
            ]
        verify = work.get("verify", "")
        # Once there is work to test, the command stands: a repair must not pass by swapping the test.
        if not (record.verify and record.authors) and not commands.cannot_fail(verify):
            self._choose("verify", verify.strip())
        self._choose("setup", work.get("setup", "").strip())

    def _choose(self, name: str, command: str) -> None:
        record = self.run.record
        if command not in ("", getattr(record, name)) and getattr(record, f"{name}_by") != "operator":
            setattr(record, name, command)
            setattr(record, f"{name}_by", "model")
            record.verification = "unverified"

    def _reviewed(self, kind: str) -> bool:
        """Work sent back from a later stage is reviewed as the build itself was."""
        builds = [
            s for s in self.run.stages[: self.stage.position] if s.kind == "build" and kind != self.stage.kind
        ]
        for stage in (self.stage, *builds[-1:]):
            if stage.spec["review"] is not None:
                return bool(stage.spec["review"])
        return KINDS[kind].access == "write"

    def _operator_notes(self) -> list[str]:
        earlier = self.run.stages[: self.stage.position - 1]
        return [
            *self.run.record.notes,
            *(stage.spec["revision"] for stage in earlier if "revision" in stage.spec),
        ]


def _require(failed: Sequence[Turn]) -> None:
    if failed:
        turn = failed[0]
        kind = f" ({turn.error_kind})" if turn.error_kind else ""
        raise StageFailed(f"The turn of @{turn.seat} failed{kind}: {turn.error}")
