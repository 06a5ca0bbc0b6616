"""The steps that every stage mode is made of: take a turn, merge it, verify and repair.

A stage is replayed from its start on every resume. Each step asks for its turn or its check by a
stable key and merges give the same commits each time, so the replay is free until it reaches new work.
"""

import asyncio
from collections.abc import Awaitable, Sequence
from dataclasses import dataclass
from typing import Any

from engine.core.tasks import side_by_side
from engine.runs import commands, context
from engine.runs.active import ActiveRun, StageFailed
from engine.runs.assignment import StageTurn
from engine.runs.casting import parts
from engine.runs.kinds import KINDS
from engine.turn.prompt import fill
from store.records import Check, Stage, Turn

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
            "images": [
                {"media_type": a["media_type"], "data": a["data"]} for a in record.attachments if "data" in a
            ],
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

    async def revise(self, step: str, title: str, task: str, about: str, passes: int) -> None:
        """Send work back to the seats that wrote the files named in `about` or, if it names none, to all."""
        org = self.run.org
        authors = {seat: paths for seat, paths in self.run.record.authors.items() if seat in org.seats}
        named = [seat for seat, paths in authors.items() if any(path in about for path in paths)]
        seats = named or list(authors) or parts(org)["builder"][:1]

        def share(seat: str) -> str:
            return (
                instructions("revise_shared", files=", ".join(authors[seat][:50])) if len(seats) > 1 else ""
            )

        turns = [
            self.turn(step, s, title, f"{task}\n\n{share(s)}".strip(), kind="build", revisions=passes)
            for s in seats
        ]
        await self.together(step, turns)

    async def verify(self, step: str) -> None:
        """Verify the merged work. A failure goes back to its authors, twice at most in one attempt."""
        record = self.run.record
        if not record.verify or record.head == record.base or record.verification == "verified":
            return
        for attempt in range(1, self.stage.attempt + 1):
            for repair in range(1, REPAIRS + 2):
                check = await self._check(f"{step}/verify/{attempt}.{repair}")
                if check.status != "failed":
                    return
                if repair <= REPAIRS:
                    task = instructions("repair", failure=commands.describe(check))
                    about = check.output if repair == 1 else ""  # after one miss, every author looks
                    await self.revise(
                        f"{step}/repair/{attempt}.{repair}", f"Repair {repair}", task, about, repair
                    )
        if not any(later.kind == "build" for later in self.run.after(self.stage)):
            raise StageFailed(f"After {REPAIRS} repairs, the work still fails {commands.describe(check)}.")

    async def _check(self, key: str) -> Check:
        run, id = self.run, f"{self.stage.id}/{key}"
        setup = await commands.finished(run, f"{id}/setup")
        check = await commands.finished(run, id) or (setup if setup and setup.status == "failed" else None)
        check = check or await commands.verify(run, id, self.stage.id)
        run.record.verification = (
            "verified" if check.status == "passed" else "failed" if check.status == "failed" else "unverified"
        )
        await run.store.save(run.record)
        return check

    async def _merge(self, step: str, turn: Turn, *, resolve: bool) -> None:
        record, workspace = self.run.record, self.run.equipment.workspace
        merge = await workspace.merge(record.head, turn.commit)
        if merge.conflicts and not resolve:
            return
        head = (
            await self._integrate(step, turn.seat, merge.commit, merge.conflicts)
            if merge.conflicts
            else merge.commit
        )
        record.head, record.verification = head, "unverified"
        record.authors[turn.seat] = list(dict.fromkeys([*record.authors.get(turn.seat, ()), *turn.wrote]))

    async def _integrate(self, step: str, seat: str, commit: str, conflicts: list[str]) -> str:
        """The seat whose work came second resolves the conflict. A marker is never merged."""
        task = instructions("conflict", files=", ".join(conflicts))
        for attempt in range(1, self.stage.attempt + 1):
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
            if turn.outcome != "blocked" and not await self.run.equipment.workspace.markers(
                commit, conflicts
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
                w | {"owner": context.handle_of(self.run.org, w["owner"])} for w in work["workstreams"]
            ]
        for name in ("verify", "setup"):
            # Once there is work to test, the command stands: a repair must not pass by swapping the test.
            tested = name == "verify" and bool(record.verify) and bool(record.authors)
            settled = tested or getattr(record, f"{name}_by") == "operator"
            if work.get(name, "").strip() and not settled and work[name].strip() != getattr(record, name):
                setattr(record, name, work[name].strip())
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
