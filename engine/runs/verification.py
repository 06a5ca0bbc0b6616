"""Judging a run's work in a way that its authors cannot game.

The verify command runs on fresh checkouts of up to three trees: the work; the work with the operator's
own tests put back; and the old code with the run's tests.
"""

import posixpath
import re
from dataclasses import dataclass

from engine.code import testing
from engine.code.reports import Results, named
from engine.code.syntax import language
from engine.runs import briefing, commands
from engine.runs.active import ActiveRun
from engine.turn.ledger import digest
from engine.workspace.workspace import Change
from store.records import Check, CheckPurpose, Json

_NOTHING_TO_RUN = (4, 5)  # pytest's, for a test that does not exist and for no tests at all
_LARGEST_SCRIPT = 200_000
_ABOUT_TESTS = re.compile(
    r"\b(failing|broken|red|fix( the| all| our)*) (\w+ )?(tests?|specs?|suite|build|ci)\b"
    r"|\b(tests?|specs?|suite|build|ci) (\w+ )?(fails?|failing|failures?|pass|green|broken)\b",
    re.I,
)
_NEW_WORK = (
    "(add|implement|create|write|build|document|rename|refactor|update|upgrade|move|remove|delete|support"
    "|change)"
)
_PLAIN_WORDS = re.compile(
    r"(test|should|return|work|with|when|that|and|the|for|not|from|all|can|has|are|was|new|old|case|value)s?"
)


async def judge(run: ActiveRun, stage_id: str, key: str) -> Check:
    """Set the run's verification and evidence, and return the check of the work as it is.

    The id of a check names what it tests, so that a recorded pass can never stand for anything else.
    """
    record = run.record
    id = f"{stage_id}/{key}/{digest(repr((record.head, record.setup, record.verify)))}"
    check = await commands.verify(run, id, stage_id, "verify", record.head)
    if check.purpose == "setup" or check.status == "denied":
        record.verification, record.evidence = "failed" if check.status == "failed" else "unverified", {}
    else:
        await _Judge(run, stage_id, check).rule()
    await run.store.save(record)
    return check


@dataclass
class _Judge:
    run: ActiveRun
    stage_id: str
    check: Check

    async def rule(self) -> None:
        record, check = self.run.record, self.check
        failing = named(check.tests, "failed") if check.status == "failed" else set()
        old = failing & named((await self._on("baseline", record.base)).tests, "failed") if failing else set()
        evidence: Json = {"proven": False, "fixed": [], "changed_tests": [], "broken": [], "worthless": False}
        evidence |= {"new_failures": sorted(failing - old), "old_failures": sorted(old)}
        record.verification, record.evidence = "failed", evidence
        if check.status == "failed" and (not failing or failing - old):
            return
        changes = await self.run.once(self.run.equipment.workspace.changes, record.base, record.head)
        files = set(await self.run.once(self.run.equipment.workspace.files, record.base))
        scripts = await self._scripts(files | {change.path for change in changes})
        of_tests = [change for change in changes if await self._is_of_tests(change, scripts)]
        evidence |= await self._proof(of_tests)
        if old and _asked_for(record.brief, old, bool(evidence["fixed"]), changes):
            return
        evidence |= await self._with_own_tests(of_tests, changes, files)
        own = testing.is_own_command(record.verify, files | {change.path for change in changes})
        evidence["worthless"] = record.verify_by == "model" and not (evidence["proven"] or own)
        if evidence["changed_tests"]:
            record.verification = "tests_changed"
        else:
            record.verification = "unverified" if old or evidence["worthless"] else "verified"

    async def _on(self, purpose: CheckPurpose, commit: str) -> Check:
        """Each tree is tested once in a run."""
        run, record = self.run, self.run.record
        if commit == record.base and (tried := await briefing.baseline(run)):
            return tried
        tree = await run.equipment.workspace.tree(commit)
        if tree == self.check.tree:
            return self.check
        id = f"{record.id}/{purpose}/{digest(repr((tree, record.setup, record.verify, record.reopened)))}"
        return await commands.verify(run, id, self.stage_id, purpose, commit)

    async def _proof(self, of_tests: list[Change]) -> Json:
        """What fails on the old code, given the run's tests, and passes on the new."""
        record, now = self.run.record, self.check.tests
        written = [change.path for change in of_tests if change.status != "deleted"]
        tried = [check] if (check := await briefing.baseline(self.run)) else []
        if written or not tried:
            old_code = await self.run.equipment.workspace.overlay(record.base, record.head, written)
            tried.append(await self._on("old_code" if written else "baseline", old_code))
        tried = [check for check in tried if check.purpose != "setup"]
        failed = {name for check in tried for name in named(check.tests, "failed")}
        passed = {name for check in tried for name in named(check.tests, "passed")} - failed
        # A module that could not be imported is one failure, which stands for the tests in it.
        modules = tuple(f"{name}{joint}" for name in failed for joint in ("::", "."))
        fixed = {n for n in named(now, "passed") - passed if n in failed or n.startswith(modules)}
        fixed = fixed or failed - now.keys()  # some runners name only their failures
        mended = self.check.status == "passed" and any(check.status == "failed" for check in tried)
        return {"fixed": sorted(fixed), "proven": bool(fixed) or mended}

    async def _with_own_tests(self, of_tests: list[Change], changes: list[Change], files: set[str]) -> Json:
        """The operator's tests, settings and scripts as they were in the snapshot, against the new code."""
        record, check = self.run.record, self.check
        altered = [change.path for change in of_tests if change.status != "added"]
        added = [
            change.path
            for change in of_tests
            if change.status == "added"
            and testing.is_collected(change.path)
            and change.path not in record.verify
        ]
        added = added if any(map(testing.is_test, files)) else []
        baseline = await briefing.baseline(self.run)
        if altered or added:
            restored = await self.run.equipment.workspace.overlay(
                record.head, record.base, [*altered, *added]
            )
            check = await self._on("own_tests", restored)
        broken = named(check.tests, "failed") - named(self.check.tests, "failed")
        suspects = [*altered, *filter(testing.is_setting, added)]
        nothing_to_run = check.exit_code in _NOTHING_TO_RUN and "pytest" in record.verify
        fails = check.status == "failed" and self.check.status == "passed" and not nothing_to_run
        if broken or (fails and suspects):
            return {
                "changed_tests": suspects or added,
                "broken": sorted(broken),
                "fixed": [],
                "proven": False,
            }
        if baseline and (
            silenced := _silenced(baseline.tests, check.tests)
        ):  # tests that live among the code
            paths = [change.path for change in changes]
            return {"changed_tests": paths, "broken": sorted(silenced), "fixed": [], "proven": False}
        return {}

    async def _is_of_tests(self, change: Change, scripts: set[str]) -> bool:
        path = change.path
        if testing.is_manifest(path):
            before, after = [await self._text(c, path) for c in (self.run.record.base, self.run.record.head)]
            return testing.changes_how_tests_run(path, before, after)
        return testing.is_test(path) or testing.is_setting(path) or path in scripts

    async def _scripts(self, files: set[str]) -> set[str]:
        """The programs that the command runs, and those that they run in turn."""
        record = self.run.record
        runners = {"make": "Makefile", "just": "justfile", "npm|pnpm|yarn|bun": "package.json"}
        manifests = [path for word, path in runners.items() if re.search(rf"\b({word})\b", record.verify)]
        found, unread = set[str](), [*testing.scripts_in(record.verify, files), *manifests]
        while unread and len(found) < 50:
            if (path := unread.pop()) not in found:
                found.add(path)
                if not language(path):
                    text = await self._text(record.base, path)
                    unread += testing.scripts_in(text, files, posixpath.dirname(path))
        # In `python app.py`, a program that the brief is about is the work, and no test of it.
        return {
            path
            for path in found
            if re.search("check|test|verif", path, re.I) or posixpath.basename(path) not in record.brief
        }

    async def _text(self, commit: str, path: str) -> str:
        content = await self.run.equipment.workspace.read(commit, path)
        return (content or b"")[:_LARGEST_SCRIPT].decode(errors="replace")


def _silenced(before: Results, now: Results) -> set[str]:
    """The tests that failed, and now neither pass nor fail."""
    ran = {name.partition("[")[0] for name, ended in now.items() if ended != "skipped"}
    return {
        name
        for name in named(before, "failed")
        # Only these runners name every test, and name it the same way whether it passes or fails.
        if now.get(name) == "skipped"
        or ("::" in name and ".py::" not in name and name.partition("[")[0] not in ran)
    }


def _asked_for(brief: str, failing: set[str], mended_others: bool, changes: list[Change]) -> bool:
    """Whether the brief is about tests that failed before the run. If not, nobody pays to mend them."""
    subject = _words(re.sub(rf"(^|[.:\n] *|\band ){_NEW_WORK}\b", " ", brief, flags=re.I))
    if _ABOUT_TESTS.search(brief) or any(subject & _words(re.split(r"::|\.", name)[-1]) for name in failing):
        return True
    is_a_bug_report = not re.match(rf"\W*(please )?{_NEW_WORK}\b", brief, re.I)
    return is_a_bug_report and not mended_others and any(language(change.path) for change in changes)


def _words(text: str) -> set[str]:
    words = (word.lower() for word in re.findall(r"[A-Z]?[a-z]{3,}", text))
    return {
        re.sub(r"(?<=\w{3})(ing|ed|es|e|s)$", "", word) for word in words if not _PLAIN_WORDS.fullmatch(word)
    }
