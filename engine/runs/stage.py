"""The steps that every stage mode is made of: take a turn, merge it, verify and repair.

A stage is replayed from its start on every resume. Each step asks for its turn or its check by a
stable key and merges give the same commits each time, so the replay is free until it reaches new work.
"""

import asyncio
from collections.abc import Awaitable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from engine.code import testing
from engine.core import full_disk
from engine.core.tasks import side_by_side
from engine.models.router import Evidence
from engine.runs import commands, context, pipelines, verification
from engine.runs.active import ActiveRun, StageFailed
from engine.runs.assignment import StageTurn, unresolved
from engine.runs.casting import parts
from engine.runs.evidence import is_proven
from engine.runs.kinds import CrewWork, FirstWork, StageWork
from engine.turn.prompt import Section, fill
from store.records import Check, Setting, Stage, Turn

REPAIRS = 2
MOST_TAGS = 8
CALLED_IN = "Called in the crew: "
_ENGINE_ERRORS = ("error", "unhandled_exception")  # kinds of failure that no provider or model words


def instructions(name: str, **values: object) -> str:
    return fill(name, "engine.runs", **values)


@dataclass
class Steps:
    run: ActiveRun
    stage: Stage

    def __post_init__(self) -> None:
        self.crew_wanted = False  # the builder has handed the job to the full crew
        self.last_check: Check | None = None
        self._places = asyncio.Semaphore(self.run.org.file.max_concurrency)
        self._resumes = self.stage.attempt - 1
        self._assignments: dict[str, StageTurn] = {}  # by turn
        self._failed: list[str] = []  # the failed turns whose results have been taken
        self._repairs: list[Turn] = []

    @property
    def may_grow(self) -> bool:
        record = self.run.record
        return self._starts_small and self.stage.position == 1 and record.attempts <= 1

    @property
    def _starts_small(self) -> bool:
        return self.run.record.pipeline == pipelines.CHANGE and bool(self.run.stages[0].spec["shipped"])

    def tries(self) -> Iterator[int]:
        """A step has one try, and one more for each resume that its own failure led to."""
        number = 1
        yield number
        while self._resumes:
            self._resumes, number = self._resumes - 1, number + 1
            yield number

    async def turn(
        self,
        step: str,
        seat: str,
        title: str,
        task: str,
        *,
        kind: str = "",
        audience: Sequence[str] = (),
        candidate: int = 0,
        news: Sequence[Section] | None = None,
        setbacks: int = 0,
        **more: Any,
    ) -> Turn:
        """With `news`, the seat goes on with its last conversation on this kind of work, if it has had one.

        `more` goes to StageTurn. A turn that failed is returned like any other.
        """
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
            candidate=candidate,
            audience=[other for other in audience if other != seat],
            item=record.item,
        )
        last = record.conversations.get(f"{kind}/{seat}", {}) if news is not None else {}
        plans = any(other.kind in ("intake", "plan", "architect") for other in run.stages)
        settings: dict[str, Any] = {
            "start": record.head,
            "instruction": "\n\n".join([task, *notes]),
            "continues": last.get("turn", ""),
            "seen": last.get("commit", ""),
            "news": news or (),
            "submission": CrewWork if plans else FirstWork if self._starts_small else StageWork,
            "may_grow": self.may_grow and news is None,
            "review": self._reviewed(kind),
            "owes_change": kind == "build",
            "is_question": not run.builds and kind in ("research", "report"),
            "is_followed": bool(run.after(stage)) or bool(audience),
            "evidence": self._evidence(kind, setbacks + last.get("setbacks", 0)),
            "purpose": "sandbox" if record.job_of else "default",
            "files_written": len({path for paths in record.authors.values() for path in paths}),
            "images": [content for _, content in await run.attached() if "data" in content],
        }
        assignment = StageTurn(
            turn=draft, halt=run.halt, run=record, active=run, stage=stage, stage_kind=kind, **settings | more
        )
        await self._go_on_without_the_failed()
        async with self._places:
            turn = await self._take(assignment)
        self._assignments[turn.id] = assignment
        return turn

    async def _take(self, assignment: StageTurn) -> Turn:
        """A full disk is no fault of the turn, which stays open with the files in its clone."""
        turns = self.run.equipment.turns
        try:
            turn = await turns.take(assignment)
            if turn.error_kind not in _ENGINE_ERRORS or not full_disk.says_full(turn.error):
                return turn
        except OSError as error:
            if not full_disk.caused(error):
                raise
        await turns.reopen(assignment.turn)
        raise full_disk.pause()

    async def _go_on_without_the_failed(self) -> None:
        """A resume must not retry them: if one succeeded, the replay would miss the work done since."""
        spared = self.stage.spec.get("spared", [])
        if new := [id for id in self._failed if id not in spared]:
            self.stage.spec["spared"] = [*spared, *new]
            await self.run.store.save(self.stage)

    async def together(
        self, step: str, turns: Sequence[Awaitable[Turn]], *, spare: bool = False
    ) -> list[Turn]:
        """Take turns side by side, then merge them in the order given, whichever finished first.

        A turn that failed fails the stage, unless it can be spared.
        """
        taken = await side_by_side(turns)
        for turn in taken:
            self.absorb(turn)
            await self.adopt(step, turn, resolve=not any(map(failed, taken)))
        await self.run.store.save(self.run.record)
        require(() if spare else taken)
        return taken

    async def adopt(self, step: str, turn: Turn, *, resolve: bool = True) -> None:
        """Make a turn's work the run's, and its conversation the one that its seat goes on with."""
        assignment = self._assignments[turn.id]
        if not failed(turn) and not turn.route.get("external"):
            self.run.record.conversations[f"{assignment.stage_kind}/{turn.seat}"] = {
                "turn": turn.id,
                "commit": turn.commit if turn.wrote else assignment.start,
                "setbacks": assignment.evidence.setbacks + turn.route.get("stumbled", False),
            }
        if turn.wrote:
            await self._merge(step, turn, resolve=resolve)

    async def revise(
        self, step: str, title: str, task: str, about: str, *, spare: bool = False, **more: Any
    ) -> list[Turn]:
        """Send work back to its authors, each in their own conversation."""
        seats = await self._authors(step, about)

        def own_task(seat: str) -> str:
            files = ", ".join(self.run.record.authors.get(seat, [])[:50])
            return f"{task}\n\n{instructions('revise_shared', files=files)}" if len(seats) > 1 else task

        turns = [
            self.turn(step, seat, title, own_task(seat), kind="build", news=(), setbacks=1, **more)
            for seat in seats
        ]
        return await self.together(step, turns, spare=spare)

    async def verify(self, step: str) -> str:
        """Verify the merged work, and return what its authors said of their repairs, if it needed any.

        A failure goes back to them, twice at most in one try.
        """
        record = self.run.record
        settled = record.verification == "verified" or (record.evidence and record.verification != "failed")
        if not record.verify or record.head == record.base or settled:
            return ""
        self._repairs = []
        for number in self.tries():
            check = await self.repaired(f"{step}/{number}", REPAIRS, number=number)
            if record.verification != "failed" or self.run.builds_after(self.stage):
                return "\n\n".join(map(answer, self._repairs))
        last = "".join(f" {answer(turn)}" for turn in self._repairs[-1:])
        raise StageFailed(
            f"The work was sent back for repair, and still fails {commands.describe(check)}.{last}"
        )

    async def repaired(self, step: str, repairs: int, *, number: int = 1, spare: bool = False) -> Check:
        """The last check of the work, after as many repairs as it needs and may have."""
        check, self.last_check = self.last_check or await self._check(number), None
        for repair in range(1, repairs + 1):
            if self.run.record.verification != "failed":
                break
            task = instructions("repair", failure=commands.describe(check))
            about = check.output if repair == 1 else ""  # after one miss, every author looks
            turns = await self.revise(f"{step}/repair/{repair}", f"Repair {repair}", task, about, spare=spare)
            self._repairs += turns
            check = await self._check(number)
            if all(turn.outcome == "blocked" for turn in turns):  # asking again would only cost more
                break
        return check

    def _evidence(self, kind: str, setbacks: int) -> Evidence:
        record, cheap_first = self.run.record, bool(self.stage.spec.get("cheap_first"))
        if kind != "review":
            return Evidence(cheap_first, setbacks)
        # A review follows the builders up, which also lets it read what they cached.
        troubled = any(last["setbacks"] for last in record.conversations.values())
        return Evidence(cheap_first, int(cheap_first and troubled), unproven=not is_proven(record))

    async def _check(self, number: int) -> Check:
        return await verification.judge(self.run, self.stage.id, number)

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
        record.head, record.verification, record.evidence = head, "unverified", {}
        record.authors[turn.seat] = list(dict.fromkeys([*record.authors.get(turn.seat, ()), *turn.wrote]))

    async def _integrate(self, step: str, seat: str, commit: str, conflicts: list[str]) -> str:
        """The seat whose work came second resolves the conflict. A marker is never merged."""
        task = instructions("conflict", files=", ".join(conflicts))
        for number in self.tries():
            turn = await self.turn(
                f"{step}/integrate/{number}",
                seat,
                "Integrate",
                task,
                kind="integrate",
                start=commit,
                conflicts=conflicts,
            )
            require([turn])
            commit = turn.commit or commit
            touched = list(dict.fromkeys([*conflicts, *turn.wrote]))
            if turn.outcome != "blocked" and not await unresolved(
                self.run.equipment.workspace, commit, touched
            ):
                return commit
        raise StageFailed(
            f"The builders' changes to {', '.join(conflicts)} conflict, and @{seat} did not resolve them."
        )

    def absorb(self, turn: Turn) -> None:
        """Take the typed results of a turn into the run."""
        record, takes = self.run.record, self._assignments[turn.id].kind.takes
        work = {name: value for name, value in turn.submission.items() if name in takes}
        self._failed += [turn.id] if failed(turn) else []
        self.crew_wanted |= turn.outcome == "needs_crew"
        if "tags" in work:
            tags = dict.fromkeys(tag.strip().casefold() for tag in work["tags"] if tag.strip())
            record.tags = list(tags)[:MOST_TAGS] or ["feature"]
        if work.get("research_question", "").strip():
            record.tags = list(dict.fromkeys([*(record.tags or ["feature"]), "question"]))
        if work.get("workstreams"):
            record.workstreams = [
                w | {"owner": context.handle_of(self.run.org, w["owner"]), "stage": self.stage.position}
                for w in work["workstreams"]
            ]
        verify = work.get("verify", "")
        # Once there is work to test, the command stands: a repair must not pass by swapping the test.
        stands = record.verify and (record.authors or record.verify_by == "project")
        if not stands and not testing.cannot_fail(verify):
            self._choose("verify", verify.strip())
        self._choose("setup", work.get("setup", "").strip())

    def _choose(self, name: str, command: str) -> None:
        record = self.run.record
        if command not in ("", getattr(record, name)) and getattr(record, f"{name}_by") != "operator":
            setattr(record, name, command)
            setattr(record, f"{name}_by", "model")
            record.verification, record.evidence = "unverified", {}

    def _reviewed(self, kind: str) -> bool:
        """Work sent back from a later stage is reviewed as the build itself was."""
        builds = [
            s for s in self.run.stages[: self.stage.position] if s.kind == "build" and kind != self.stage.kind
        ]
        for stage in (self.stage, *builds[-1:]):
            if stage.spec["review"] is not None:
                return bool(stage.spec["review"])
        return False

    def _operator_notes(self) -> list[str]:
        earlier = self.run.stages[: self.stage.position - 1]
        return [
            *self.run.record.notes,
            *(stage.spec["revision"] for stage in earlier if "revision" in stage.spec),
        ]


def failed(turn: Turn) -> bool:
    return turn.status in ("failed", "cancelled")


def require(turns: Sequence[Turn]) -> None:
    if turn := next(filter(failed, turns), None):
        kind = f" ({turn.error_kind})" if turn.error_kind else ""
        raise StageFailed(f"The turn of @{turn.seat} failed{kind}: {turn.error}", turn=turn.id)


def absences(turns: Sequence[Turn]) -> list[str]:
    return [f"The stage went on without @{t.seat}, whose turn failed: {t.error}" for t in turns if failed(t)]


def said(turn: Turn) -> str:
    """The artifact, and whatever its author said against it or left open."""
    work = turn.submission
    parts = {
        CALLED_IN if turn.outcome == "needs_crew" else "": turn.artifact,
        "Blocked: ": work.get("evidence") if turn.outcome == "blocked" else "",
        "Incomplete: ": turn.summary if turn.outcome == "incomplete" else "",
        "To be researched: ": work.get("research_question"),
        "Open questions: ": work.get("open_questions"),
    }
    return "\n\n".join(f"{label}{text}" for label, text in parts.items() if text)


def answer(turn: Turn) -> str:
    """What an author did about work that was sent back."""
    return f"@{turn.seat} {'revised it' if turn.wrote else 'changed nothing'}: {said(turn)}"


def headed(turns: Sequence[Turn]) -> str:
    return "\n\n".join(f"### @{turn.seat}: {turn.title}\n{said(turn)}" for turn in turns)
