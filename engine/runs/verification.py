"""Judging a run's work in a way that its authors cannot game.

The verify command runs on fresh checkouts of up to four trees: the work; the work with the operator's
own tests put back; the old code with the run's tests; and the snapshot.
"""

import asyncio
from dataclasses import dataclass, replace
from typing import Literal

from engine.code import discovery, reports, scope, splice, symptoms, testing
from engine.code.reports import named
from engine.code.syntax import language
from engine.runs import briefing, commands, lacking, memory
from engine.runs.active import ActiveRun
from engine.runs.baseline import did_without_a_lock_file
from engine.runs.trees import Trees, texts
from engine.turn.ledger import digest
from store.records import Check, CheckPurpose, Json

_MOST_LOOKED_UP = 50  # failing tests, and files that hold them


async def judge(run: ActiveRun, stage_id: str, number: int) -> Check:
    """Set the run's verification and evidence, and return the check of the work as it is.

    `number` counts the operator's tries. A new one repeats what failed, as they may have mended its cause.
    """
    record, checks = run.record, _Checks(run, stage_id, number)
    if run.baseline:
        run.briefed.set()  # after a resume, no prompt may have been made
        await run.baseline
    if record.setup_by == "model":  # as a rule it has no network with which to make a lock file
        files = await run.equipment.workspace.files(record.head)
        record.setup = symptoms.without_lock_file(record.setup, files) or record.setup
    check = await checks.on("verify", record.head, await checks.patience())
    if check.purpose == "setup" and await did_without_a_lock_file(run, check):
        check = await checks.on("verify", record.head, await checks.patience())
    if check.purpose == "setup" or check.status == "denied":
        record.verification, record.evidence = "failed" if check.status == "failed" else "unverified", {}
    else:
        record.verification, record.evidence = await _Judge(run, checks, check).rule()
    await run.store.save(record)
    return check


@dataclass
class _Checks:
    """Tests each tree once. A check's id names what it tests, so a pass can never stand for anything else."""

    run: ActiveRun
    stage_id: str
    number: int

    async def on(self, purpose: CheckPurpose, commit: str, seconds: float | None = None) -> Check:
        run, record = self.run, self.run.record
        how = digest(repr((record.setup, record.verify, record.verify_network)))
        id = f"{record.id}/{purpose}/{commit}/{how}/{self.number}"
        if recorded := await commands.finished(run, id):
            return recorded
        tree, first = await run.equipment.workspace.tree(commit), await self.before_the_run()
        same = await run.store.last(
            Check,
            "run_id = ? AND tree = ? AND purpose != 'setup'"
            " AND (status = 'passed' AND id LIKE ? OR status = 'failed' AND id LIKE ?)",
            *(record.id, tree, f"%/{how}/%", f"%/{how}/{self.number}"),
        )
        same = first if first and first.tree == tree else same
        if same is None:
            return await commands.verify(run, id, self.stage_id, purpose, commit, seconds)
        if purpose == "verify":  # readers find the check of the work by its commit
            same = replace(same, id=id, stage_id=self.stage_id, purpose=purpose, commit=commit)
            await run.store.save(same)
        return same

    async def before_the_run(self) -> Check | None:
        """The first baseline, unless a model has since chosen a setup that it lacked."""
        first = await briefing.baseline(self.run)
        setup = first and await commands.finished(self.run, f"{first.id}/setup")
        return first if (setup.command if setup else "") == self.run.record.setup else None

    async def patience(self) -> float | None:
        """Seconds. Once all of the tests have been timed, code that loops for ever is stopped early."""
        first = await self.before_the_run()
        is_timed = first and (first.status == "passed" or reports.ran_to_the_end(first.tests, first.output))
        return 120 + 10 * first.seconds if first and is_timed and self.number == 1 else None


@dataclass
class _Judge:
    run: ActiveRun
    checks: _Checks
    check: Check

    async def rule(self) -> tuple[Literal["verified", "tests_changed", "failed", "unverified"], Json]:
        record, failing = self.run.record, _failures(self.check)
        old = failing & _failures(await self.checks.on("baseline", record.base)) if failing else set()
        evidence: Json = {"proven": False, "fixed": [], "changed_tests": [], "broken": [], "worthless": False}
        evidence |= {"new_failures": sorted(failing - old), "old_failures": sorted(old), "unseen": []}
        if self.check.status == "failed" and not failing and await self._never_passed():
            return "unverified", evidence | {"old_failures": [record.verify]}
        if self.check.status == "failed" and (not failing or failing - old):
            return "failed", evidence
        trees = await Trees.of(self.run.equipment.workspace, record)
        evidence |= await self._proof(trees)
        if old and await self._asked_for(trees, old, bool(evidence["fixed"])):
            return "failed", evidence
        own = await self.checks.on("own_tests", await trees.with_own_tests())
        baseline = await self.checks.before_the_run()
        ran = [own, baseline] if baseline and baseline.tests else [own]
        had_tests = not all(reports.nothing_ran(one.tests, one.output) for one in ran)
        is_own = had_tests and testing.is_own_command(record.verify, trees.files)
        evidence["worthless"] = record.verify_by in ("model", "earlier") and not (
            evidence["proven"] or is_own
        )
        if (had_tests or trees.edits_a_script) and (changed := self._changed_tests(trees, own, baseline)):
            return "tests_changed", evidence | changed | {"shown_by": own.id}
        evidence["unseen"] = await self._unseen(trees, evidence["proven"])
        return "unverified" if old or evidence["worthless"] or evidence["unseen"] else "verified", evidence

    async def _unseen(self, trees: Trees, proven: bool) -> list[str]:
        record, unseen = self.run.record, set[str]()
        if record.verify_by == "project":
            unseen |= {*discovery.left_out(await memory.suites_of(self.run), record.verify, trees.code)}
        if not proven:
            packages = tuple(path[: path.rfind("/") + 1] for path in record.share if lacking.is_built(path))
            unseen |= {path for path in trees.code if language(path) and path.startswith(packages)}
        return sorted(unseen)

    async def _never_passed(self) -> bool:
        """Whether a command that the engine chose failed before the run, and is not what the run is for."""
        record, first = self.run.record, await self.checks.before_the_run()
        about_it = scope.is_about_tests(record.brief) or scope.is_a_bug_report(record.brief)
        is_aside = record.verify_by == "earlier" or (record.verify_by == "project" and not about_it)
        if not is_aside or first is None or first.status != "failed" or _failures(first):
            return False
        # What fails may be a step after the tests, such as a linter.
        return named(first.tests, "passed") <= named(self.check.tests, "passed")

    async def _proof(self, trees: Trees) -> Json:
        """What fails on the old code, given the run's tests, and passes on the new."""
        commit, now = await trees.old_code(), self.check.tests
        purpose: CheckPurpose = "baseline" if commit == self.run.record.base else "old_code"
        # A new test may hang on the old code, if that is the fault.
        old = await self.checks.on(purpose, commit, 60 + 10 * self.check.seconds)
        if old.purpose == "setup":
            return {}
        baseline = await self.checks.before_the_run() or old
        failed, passed_before = _failures(old), named(baseline.tests, "passed") | named(old.tests, "passed")
        # Tests that could not be loaded or compiled have no names there, nor have those in a new source file.
        unloaded = old.status == "failed" and (not failed or bool(failed - now.keys()))
        unloaded |= any(
            splice.has_rust_tests(p, text) for p, text in trees.code.items() if p not in trees.files
        )
        fixed = {
            name
            for name in named(now, "passed")
            if name in failed or (unloaded and name not in passed_before)
        }
        fixed = fixed or failed - now.keys()  # some runners name only their failures
        mended = (old.status, self.check.status) == ("failed", "passed")
        return {"fixed": sorted(fixed), "proven": bool(fixed) or mended}

    async def _asked_for(self, trees: Trees, failing: set[str], mended: bool) -> bool:
        record, workspace = self.run.record, self.run.equipment.workspace
        names = sorted(filter(None, map(reports.short_name, failing)))[:_MOST_LOOKED_UP]
        paths = (await workspace.containing(record.base, names))[:_MOST_LOOKED_UP] if names else []
        tests = await texts(workspace, record.base, paths)
        return await asyncio.to_thread(
            scope.asks_for, record.brief, failing, tests, trees.before, trees.code, mended
        )

    def _changed_tests(self, trees: Trees, own: Check, baseline: Check | None) -> Json:
        """`own` ran the operator's tests, settings and scripts as they were, against the new code."""
        undone = {change.path for change in trees.put_back} | trees.restored.keys()
        suspects = sorted(undone - trees.new_tests)
        broken = {name for name in _failures(own) - _failures(self.check) if not trees.is_in_a_new_file(name)}
        if broken and undone:
            return {"changed_tests": suspects or sorted(undone), "broken": sorted(broken)}
        if own.status == "failed" and not _failures(own):
            if own.tests:  # something else failed, such as a floor on coverage that more tests now reach
                grown = {c.path for c in trees.put_back if testing.is_module(c.path) and not c.removed}
                suspects = [path for path in suspects if path not in grown]
            return {"changed_tests": suspects} if suspects else {}
        if own.status != "passed" or baseline is None:
            return {}
        # The code itself can skip a test, or end the process before it.
        silenced = sorted(reports.silenced(baseline.tests, baseline.output, own.tests))
        if not silenced and reports.unittest_ran_less(own.command, baseline.output, own.output):
            silenced = sorted(_failures(baseline)) or ["unittest"]
        paths = sorted(trees.code) or sorted(change.path for change in trees.changes)
        return {"changed_tests": paths, "broken": silenced, "fixed": [], "proven": False} if silenced else {}


def _failures(check: Check) -> set[str]:
    return named(check.tests, "failed") if check.status == "failed" else set()
