"""A run's changes, sorted into those to the code and those to the tests, and the trees that mix the two."""

import asyncio
import posixpath
import re
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property

from engine.code import splice, testing
from engine.code.syntax import WORD, language
from engine.workspace.workspace import Change, Workspace
from store.records import Run

_LARGEST_FILE, _MOST_READ = 1_000_000, 50_000_000  # bytes
_MOST_SCRIPTS = 50
_RUNNERS = {"make|just": testing.MAKEFILES, "npm|pnpm|yarn|bun": ("package.json",)}
_BUILDS = re.compile(r"build|compile|gen|install|setup|configure", re.I)


@dataclass
class Trees:
    workspace: Workspace
    run: Run
    files: Collection[str]  # in the snapshot
    had_tests: bool
    changes: list[Change]
    before: dict[str, str]  # the text of the changed files
    after: dict[str, str]
    tests: list[Change] = field(default_factory=list)  # files that are all tests, or settings for them
    edits_a_script: bool = False  # one of the operator's, that judges the project
    restored: dict[str, str] = field(default_factory=dict)  # files that hold both: new code, old tests
    brought_back: dict[str, str] = field(default_factory=dict)  # the same: old code, new tests

    @classmethod
    async def of(cls, workspace: Workspace, run: Run) -> "Trees":
        changes = await workspace.changes(run.base, run.head)
        paths = [change.path for change in changes if not change.binary]
        before, after = [await texts(workspace, commit, paths) for commit in (run.base, run.head)]
        files, had_tests = await workspace.from_files(run.base, _files_and_tests)
        trees = cls(workspace, run, files, had_tests, changes, before, after)
        await asyncio.to_thread(trees._sort, await trees._scripts(), await trees._unused())
        return trees

    @cached_property
    def code(self) -> dict[str, str]:
        tests = {change.path for change in self.tests}
        return {path: text for path, text in (self.before | self.after).items() if path not in tests}

    @cached_property
    def new_tests(self) -> set[str]:
        """The added files of tests. In a project that had none, their helpers and settings too."""
        added = {change.path for change in self.tests if change.status == "added"} - {*testing.MAKEFILES}
        return {path for path in added if testing.is_module(path) or not self.had_tests}

    @cached_property
    def put_back(self) -> list[Change]:
        """The files of tests that are undone for the operator's own tests to run. New data stays."""
        added = {change.path for change in self.tests if change.status == "added"} - {*testing.MAKEFILES}
        staying = {path for path in added if testing.is_data(path)} | self._listed
        return [change for change in self.tests if change.path not in staying]

    def is_in_a_new_file(self, test: str) -> bool:
        return any(testing.stem(path) in re.split(r"[./:]", test) for path in self._listed)

    @cached_property
    def _listed(self) -> set[str]:
        """The new tests that the command or the build names, and so cannot do without."""
        builds = [text for path, text in self.code.items() if testing.is_build_file(path)]
        words = set(re.findall(r"[\w-]+", " ".join([self.run.verify, *builds]))) - {"test", "tests"}
        return {path for path in self.new_tests if path in self.run.verify or testing.stem(path) in words}

    async def with_own_tests(self) -> str:
        """The new code, with the tests as they were in the snapshot."""
        return await self._overlay(self.run.head, self.run.base, self.put_back, self.restored)

    async def old_code(self) -> str:
        """The snapshot's code, with the tests as the run left them."""
        return await self._overlay(self.run.base, self.run.head, self.tests, self.brought_back)

    async def _overlay(self, commit: str, source: str, whole: list[Change], spliced: dict[str, str]) -> str:
        if not whole and not spliced:
            return commit
        contents = {path: text.encode(errors="surrogateescape") for path, text in spliced.items()}
        return await self.workspace.overlay(commit, source, [change.path for change in whole], contents)

    def _sort(self, scripts: set[str], unused: set[str]) -> None:
        come_and_gone = [change.path for change in self.changes if change.status != "modified"]
        for change in self.changes:
            path = change.path
            before, after = self.before.get(path, ""), self.after.get(path, "")
            judges = path in scripts and not self._is_the_work(path)
            self.edits_a_script |= judges and change.status != "added"
            judges |= path in unused or testing.weakens_a_helper(path, before, after)
            if judges or testing.is_test(path, before + after) or testing.is_setting(path):
                self.tests.append(change)
            elif testing.is_build_file(path):
                if change.status == "modified":
                    counts = testing.changes_how_tests_run(before, after, come_and_gone)
                else:
                    counts = path in testing.MAKEFILES
                self.tests += [change] if counts else []
            elif splice.may_hold_tests(path) and (change.status == "modified" or not language(path)):
                if (text := splice.with_tests(path, after, before, is_run=path in scripts)) != after:
                    self.restored[path] = text
                if (text := splice.with_tests(path, before, after, is_run=path in scripts)) != before:
                    self.brought_back[path] = text

    async def _scripts(self) -> set[str]:
        """The programs that the command runs, and those that they run in turn."""
        command, files = self.run.verify, {*self.files, *(change.path for change in self.changes)}
        found, unread = set[str](), [(command, "")]
        while unread and len(found) < _MOST_SCRIPTS:
            text, folder = unread.pop()
            started = (paths for word, paths in _RUNNERS.items() if re.search(rf"\b({word})\b", text))
            named = re.findall(r"(?:\bcd|-C|--prefix|--dir|--cwd)[ =]+([\w./-]+)", text)
            homes = {"", folder, *(posixpath.join(folder, name) for name in named)}
            places = (posixpath.join(home, name) for names in started for name in names for home in homes)
            manifests = {path for path in map(posixpath.normpath, places) if path in files}
            for path in {*testing.scripts_in(text, files, folder), *manifests} - found:
                found.add(path)
                if not language(path):
                    content = await self.workspace.read(self.run.base, path) or b""
                    script = content.decode(errors="replace")
                    script = testing.recipes(path, script, text) if path in manifests else script
                    unread.append((script, posixpath.dirname(path)))
        runners = {name for names in _RUNNERS.values() for name in names}
        return {path for path in found if posixpath.basename(path) not in runners}

    async def _unused(self) -> set[str]:
        """Code with a test's name and no sign of a test is one all the same, if nothing else uses it."""
        found = set()
        for path in (change.path for change in self.changes if testing.is_module(change.path)):
            stem, text = testing.stem(path), self.before.get(path, "") + self.after.get(path, "")
            if language(path) and not testing.is_test(path, text) and stem not in self.run.brief:
                commit = self.run.base if path in self.files else self.run.head
                users = set(filter(language, await self.workspace.containing(commit, [stem]))) - {path}
                found |= set() if users else {path}
        return found

    def _is_the_work(self, path: str) -> bool:
        """In `python app.py`, a program that the brief is about is no test of itself. Nor is a build step."""
        name, brief = posixpath.basename(path), self.run.brief
        functions = re.findall(
            r"\b(?:def|function) (\w+)", self.before.get(path, "") if language(path) else ""
        )
        about = ({*functions} - {"main", "run", "test", "check", "fail"}) & set(WORD.findall(brief))
        builds = bool(_BUILDS.search(name)) and name not in self.run.verify
        if builds and not testing.is_check(path):
            return True
        return (name in brief or bool(about)) and not testing.is_a_gate(
            path, self.before.get(path, ""), brief
        )


def _files_and_tests(files: list[str]) -> tuple[frozenset[str], bool]:
    return frozenset(files), any(map(testing.is_module, files))


async def texts(workspace: Workspace, commit: str, paths: Collection[str]) -> dict[str, str]:
    files = await workspace.regular_files(commit)
    wanted = {path: files[path] for path in paths if path in files}
    found = await workspace.read_many(wanted, each=_LARGEST_FILE, total=_MOST_READ)
    return {path: content.decode(errors="surrogateescape") for path, content in found.items()}
